"""Ollama, through langchain-ollama."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import httpx
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from textreact.providers.base import (
    Feature,
    ModelCapabilities,
    Provider,
    ProviderRequest,
    compute_prompt_limit,
)
from textreact.providers.credentials import (
    CONNECT_TIMEOUT_SECONDS,
    NO_KEY,
    READ_TIMEOUT_SECONDS,
    ProviderDefaults,
    require_extra,
)
from textreact.request import Request

DEFAULTS = ProviderDefaults(
    "https://ollama.com", (), ("OLLAMA_API_KEY",), requires_key=False, default_port=11434
)
# Enough for ten steps with typical observations. The server allocates all of it up front.
DEFAULT_CONTEXT_TOKENS = 16_384
SMALLEST_DEFAULT_CONTEXT = 4096
# The client accepts these keyword arguments only as model fields, and has none for the penalties.
SAMPLING_FIELDS = {
    "temperature": "temperature",
    "max_tokens": "num_predict",
    "top_p": "top_p",
    "seed": "seed",
    "presence_penalty": "presence_penalty",
    "frequency_penalty": "frequency_penalty",
}


def load_chat_model(
    name: str, base_url: str | None, temperature: float, max_tokens: int | None
) -> BaseChatModel:
    require_extra("ollama")
    server = DEFAULTS.resolve_server(base_url)
    from langchain_ollama import ChatOllama

    bearer = {"authorization": f"Bearer {server.key}"} if base_url or server.key != NO_KEY else {}
    login = {header.lower(): value for header, value in server.headers.items()}
    timeout = httpx.Timeout(READ_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS)
    return ChatOllama(
        model=name,
        base_url=server.url,
        client_kwargs={"headers": bearer | login, "timeout": timeout},
        temperature=temperature,
        num_predict=max_tokens,
    )


def get_configured_context() -> int | None:
    setting = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip()
    return int(setting) if setting.isdecimal() else None


class OllamaProvider(Provider):
    """Sets `num_ctx` on every request, and reports it so that the prompt is trimmed to fit.

    On overflow, Ollama silently drops the oldest messages, starting with the question.
    """

    requires_finish_reason = True
    http_client_paths = ("_client._client", "_async_client._client")

    def get_capabilities(self) -> ModelCapabilities:
        capabilities, server_info = super().get_capabilities(), self.get_server_info()
        return replace(
            capabilities,
            tools=capabilities.tools and "tools" in (server_info.get("capabilities") or ["tools"]),
            prompt_tokens=compute_prompt_limit(self._get_context_tokens(), self.model.num_predict),
            drops_overflow=True,
        )

    def get_headers(self) -> Mapping[str, Any]:
        headers: Mapping[str, Any] = self.model._client._client.headers
        return headers

    def build_request(self, request: Request, disabled: Collection[Feature]) -> ProviderRequest:
        # Stop sequences in a request would replace the Modelfile's, which end the turn.
        request = replace(request, stop=(), grammar=None, tool_choice=None)
        result = super().build_request(request, disabled)
        for keyword in SAMPLING_FIELDS.keys() & result.kwargs.keys():
            result.model_overrides[SAMPLING_FIELDS[keyword]] = result.kwargs.pop(keyword)
        result.model_overrides["num_ctx"] = context_tokens = self._get_context_tokens()
        if "options" in result.kwargs:  # `options` replaces every setting of the model object.
            result.kwargs["options"] = {"num_ctx": context_tokens, **result.kwargs["options"]}
        return result

    def build_runnable(
        self, request: Request, provider_request: ProviderRequest
    ) -> Runnable[Any, Any]:
        # Ollama ignores `tool_choice`, so the only way to forbid calls is to omit the tools.
        tools = () if request.tool_choice == "none" else request.tools
        return super().build_runnable(replace(request, tools=tools), provider_request)

    def _fetch_server_info(self) -> Mapping[str, Any]:
        response = self.model._client.show(self.model.model)
        details = response.modelinfo or {}
        num_ctx_match = re.search(r"^num_ctx\s+(\d+)", response.parameters or "", re.MULTILINE)
        return {
            "capabilities": response.capabilities,
            "max_context": details.get(f"{details.get('general.architecture')}.context_length"),
            "num_ctx": int(num_ctx_match[1]) if num_ctx_match else None,
        }

    def _get_context_tokens(self) -> int:
        """Return `num_ctx`, which the server silently caps at the model's training context."""
        server_info = self.cache.server_info or {}
        user_setting = self.bound_kwargs.get("options", {}).get("num_ctx") or self.model.num_ctx
        default = (
            DEFAULT_CONTEXT_TOKENS if server_info.get("max_context") else SMALLEST_DEFAULT_CONTEXT
        )
        requested: int = (
            user_setting or server_info.get("num_ctx") or get_configured_context() or default
        )
        return min(requested, server_info.get("max_context") or requested)
