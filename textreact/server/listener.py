"""Open the listening socket, and configure uvicorn."""

import socket

import uvicorn
from starlette.types import ASGIApp

from textreact.server.access import is_loopback

SHUTDOWN_TIMEOUT_SECONDS = 30
# Longer than the idle timeout of common clients and load balancers, so that they close first.
IDLE_TIMEOUT_SECONDS = 75


def open_listener(host: str, port: int, api_key: str | None) -> socket.socket:
    if not (api_key or is_loopback(host)):
        raise ValueError(
            f"--host {host!r} is not a loopback address, so it requires an API key: "
            "set TEXTREACT_SERVE_API_KEY or --api-key."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    # Accepted connections inherit this. Without it, a short event can be delayed by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def format_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def create_server(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        ws="none",
        lifespan="off",
        timeout_keep_alive=IDLE_TIMEOUT_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    return uvicorn.Server(config)
