"""Convert exceptions to HTTP errors, in the shape that OpenAI's or Anthropic's clients expect."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from traceback import format_tb
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from langchain_core import exceptions
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse

from textreact.text.redaction import redact_secrets

logger = logging.getLogger("textreact.server")

MAX_MESSAGE_CHARS = 1000
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}
# The first match applies: OutputParserException is a ValueError.
_STATUSES: list[tuple[type[Exception], int, str]] = [
    (exceptions.ContextOverflowError, 400, "context_length_exceeded"),
    (exceptions.ModelInvalidRequestError, 400, "invalid_request"),
    (exceptions.ModelRateLimitError, 429, "rate_limit_exceeded"),
    (exceptions.ModelTimeoutError, 504, "upstream_timeout"),
    (exceptions.OutputParserException, 502, "invalid_model_output"),
    (exceptions.ModelError, 502, "upstream_error"),
    (ValueError, 400, "invalid_request"),
]


@dataclass(eq=False)
class ApiError(Exception):
    """An error whose `message` may be sent to the client."""

    message: str
    status: int = 400
    code: str = "invalid_request"
    param: str | None = None

    @property
    def type(self) -> str:
        default = "api_error" if self.status >= 500 else "invalid_request_error"
        return _ERROR_TYPES.get(self.status, default)

    def to_openai(self) -> dict[str, Any]:
        fields = {"type": self.type, "code": self.code, "param": self.param}
        return {"error": {"message": self.message, **fields}}

    def to_anthropic(self) -> dict[str, Any]:
        return {"type": "error", "error": {"type": self.type, "message": self.message}}

    def to_response(self, request: Request) -> JSONResponse:
        is_anthropic = "anthropic-version" in request.headers or request.scope["path"].startswith(
            "/v1/messages"
        )
        # The generation layer has retried already, and the SDKs would repeat all of its attempts.
        headers = {"x-should-retry": "false"} if self.status >= 500 else {}
        body = self.to_anthropic() if is_anthropic else self.to_openai()
        return JSONResponse(body, self.status, headers)


def report_error(error: Exception) -> ApiError:
    """Convert and log `error`. Its message is not logged, because it may quote the prompt."""
    converted = _convert_error(error)
    stack = "".join(["\n", *format_tb(error.__traceback__)]) if converted.status == 500 else ""
    logger.warning("%d %s (%s)%s", converted.status, converted.code, type(error).__name__, stack)
    return converted


@contextmanager
def diagnose_schemas(arguments: dict[str, Any]) -> Iterator[None]:
    """If the block fails and a schema in the model's `arguments` is invalid, report that schema.

    A check in advance would reject the many schemas that are usable but not strictly valid.
    """
    try:
        yield
    except (TypeError, AttributeError):
        schemas = {t["function"]["name"]: t["function"]["parameters"] for t in arguments["tools"]}
        if response_format := arguments["response_format"]:
            schemas[response_format["json_schema"]["name"]] = response_format["json_schema"][
                "schema"
            ]
        for name, schema in schemas.items():
            try:
                Draft202012Validator.check_schema(schema)
            except SchemaError as error:
                problem = f"{error.json_path}: {error.message:.200}"
                raise ApiError(f"The schema of {name!r:.80} is not valid at {problem}") from None
        raise


def _convert_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case ValidationError():
            # Of the alternatives of a union, the one with the longest path matched furthest.
            detail = max(error.errors(), key=lambda detail: len(detail["loc"]))
            path = ".".join(str(key) for key in detail["loc"] if "[" not in str(key))
            message = f"{path or 'body'}: {detail['msg']} (received {detail['input']!r:.80})"
            return ApiError(message, param=path or None)
        case exceptions.ModelAuthenticationError() | exceptions.ModelPermissionDeniedError():
            # The upstream message may quote part of the key, which redaction cannot recognise.
            message = "The upstream server rejected the credentials of `textreact serve`."
            return ApiError(message, 502, "upstream_authentication")
    for error_type, status, code in _STATUSES:
        if isinstance(error, error_type):
            return ApiError(redact_secrets(str(error))[:MAX_MESSAGE_CHARS], status, code)
    return ApiError(f"Internal error: {type(error).__name__}", 500, "server_error")
