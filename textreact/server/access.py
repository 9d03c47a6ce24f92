"""Decide who may use the server."""

from collections.abc import Collection
from dataclasses import dataclass, field
from ipaddress import ip_address
from secrets import compare_digest

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from textreact.server.errors import ApiError, report_error

HEALTH_PATH = "/health"


@dataclass(frozen=True)
class AccessMiddleware:
    """Requires `api_key` if it is set, and otherwise a loopback client and `Host` header."""

    app: ASGIApp
    api_key: str | None = field(repr=False)
    allowed_origins: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http":
            request = Request(scope)
            if error := self._check_origin(request) or self._check_client(request):
                app = report_error(error).to_response(request)
        await app(scope, receive, send)

    def _check_origin(self, request: Request) -> ApiError | None:
        origin = request.headers.get("origin")
        if origin is None or origin in self.allowed_origins:
            return None
        message = f"Origin {origin!r:.80} is not allowed. To allow it, use --allow-origin."
        return ApiError(message, 403, "origin_not_allowed")

    def _check_client(self, request: Request) -> ApiError | None:
        if self.api_key:
            if request.scope["path"] == HEALTH_PATH or _has_key(request, self.api_key):
                return None
            message = "The API key is missing or wrong. Send it as a Bearer token or as x-api-key."
            return ApiError(message, 401, "invalid_api_key")
        # After DNS rebinding, a web page connects from loopback, but under its own host name.
        host = request.headers.get("host", "")
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        for address in name.strip("[]"), request.client.host if request.client else "localhost":
            if not is_loopback(address):
                message = (
                    f"{address!r:.80} is not a loopback address, so the server needs --api-key."
                )
                return ApiError(message, 403, "host_not_allowed")
        return None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _has_key(request: Request, api_key: str) -> bool:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    keys = (token if scheme.lower() == "bearer" else "", request.headers.get("x-api-key", ""))
    return any(compare_digest(key.encode("latin-1"), api_key.encode()) for key in keys)
