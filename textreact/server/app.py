"""The routes of the server."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from textreact.providers.detection import get_capabilities
from textreact.server.access import HEALTH_PATH, AccessMiddleware
from textreact.server.anthropic_messages import MessagesRequest
from textreact.server.chat_completions import ChatRequest
from textreact.server.errors import ApiError, diagnose_schemas, report_error
from textreact.server.handler import GenerationHandler, RequestQueue, read_body
from textreact.server.responses_request import ResponsesRequest
from textreact.server.transcript_cache import TranscriptCache
from textreact.server.wire import JsonObject, WireRequest
from textreact.text_tool_model.model import TextToolModel

DEFAULT_CONCURRENCY = 256
MAX_QUEUE_LENGTH = 256
_REQUEST_TYPES: dict[str, type[WireRequest]] = {
    "/v1/chat/completions": ChatRequest,
    "/v1/responses": ResponsesRequest,
    "/v1/messages": MessagesRequest,
}


def create_app(
    model: TextToolModel,
    *,
    model_name: str | None = None,
    api_key: str | None = None,
    allowed_origins: Sequence[str] = (),
    concurrency: int | None = None,
) -> Starlette:
    """Create the ASGI application of `textreact serve`.

    Without `api_key`, it accepts only loopback clients. A request from a web page is refused
    unless its origin is in `allowed_origins`. At most `concurrency` requests use `model` at a time.
    """
    name = model_name or model.model_name
    concurrency = concurrency or get_capabilities(model.model).parallel_requests
    queue = RequestQueue(concurrency or DEFAULT_CONCURRENCY, MAX_QUEUE_LENGTH)
    card = _build_model_card(name)
    page = {"object": "list", "data": [card], "has_more": False, "first_id": name, "last_id": name}

    async def count_tokens(request: Request) -> JSONResponse:
        try:
            with queue.admit_request():
                body = await read_body(request, MessagesRequest)
            arguments = body.to_model_request().build_arguments()
            with diagnose_schemas(arguments):
                count = model.get_num_tokens_from_messages(arguments["input"], arguments["tools"])
        except Exception as error:
            return report_error(error).to_response(request)
        return JSONResponse({"input_tokens": count})

    transcripts = TranscriptCache()
    routes = [
        Route(path, GenerationHandler(body_type, model, name, queue, transcripts), methods=["POST"])
        for path, body_type in _REQUEST_TYPES.items()
    ]
    routes += [
        Route("/v1/messages/count_tokens", count_tokens, methods=["POST"]),
        Route("/v1/models", JSONResponse(page), methods=["GET"]),
        Route("/v1/models/{name:path}", JSONResponse(card), methods=["GET"]),
        Route(HEALTH_PATH, JSONResponse({"status": "ok"}), methods=["GET"]),
    ]
    middleware = [Middleware(AccessMiddleware, api_key, allowed_origins)]
    if allowed_origins:
        cors = Middleware(
            CORSMiddleware, allowed_origins, allow_methods=["GET", "POST"], allow_headers=["*"]
        )
        middleware.insert(0, cors)
    return Starlette(
        routes=routes, middleware=middleware, exception_handlers={HTTPException: _reject_route}
    )


def _build_model_card(name: str) -> JsonObject:
    """Return the union of OpenAI's and Anthropic's fields."""
    created = int(time.time())
    return {
        "id": name,
        "object": "model",
        "type": "model",
        "display_name": name,
        "owned_by": "textreact",
        "lifecycle": "active",
        "created": created,
        "created_at": datetime.fromtimestamp(created, UTC).isoformat(),
    }


async def _reject_route(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, HTTPException)
    message = (
        f"No route for {request.method} {request.scope['path']!r:.80}. "
        f"Send a POST request to one of {', '.join(_REQUEST_TYPES)}."
    )
    return report_error(ApiError(message, error.status_code, "unknown_route")).to_response(request)
