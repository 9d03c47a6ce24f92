"""Gemini, through langchain-google-genai."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel

from textreact.providers.base import Feature, Provider, ProviderRequest
from textreact.providers.credentials import GEMINI, NO_KEY, READ_TIMEOUT_SECONDS, read_environment
from textreact.request import Request

# The agent writes its reasoning as text and calls the model at every step, so the default is the
# current stable model with the lowest default thinking level.
DEFAULT_MODEL = "gemini-3.5-flash-lite"


def load_chat_model(
    name: str, base_url: str | None, temperature: float | None, max_tokens: int | None
) -> BaseChatModel:
    vertex_setting = read_environment("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
    # In Vertex mode the client reads credentials from the environment, whatever the URL is.
    uses_vertex = not base_url and (vertex_setting or "").lower() in ("true", "1", "yes")
    server = replace(GEMINI, requires_key=not uses_vertex).resolve_server(base_url)
    from langchain_google_genai import ChatGoogleGenerativeAI

    settings: dict[str, Any] = {} if temperature is None else {"temperature": temperature}
    model = ChatGoogleGenerativeAI(
        model=name or DEFAULT_MODEL,
        api_key=None if uses_vertex and server.key == NO_KEY else server.key,
        base_url=server.url,
        additional_headers=server.headers,
        vertexai=uses_vertex,
        max_tokens=max_tokens,
        timeout=READ_TIMEOUT_SECONDS,
        **settings,
    )
    # Gemini 3 and later can loop at temperature 0. The client leaves their temperature unset,
    # except for aliases such as "gemini-flash-latest".
    if temperature is None and model.temperature is not None:
        model.temperature = None if name.endswith("-latest") else 0.0
    return model


class GeminiProvider(Provider):
    requires_finish_reason = True
    has_client_retries = False
    http_client_paths = ("client._api_client._httpx_client",)

    def get_headers(self) -> Mapping[str, Any]:
        return self.model.additional_headers or {}

    def build_request(self, request: Request, disabled: Collection[Feature]) -> ProviderRequest:
        result = super().build_request(replace(request, grammar=None), disabled)
        # `max_retries` counts attempts. The client's retries ignore the server's retry delay.
        result.kwargs["max_retries"] = 1
        return result
