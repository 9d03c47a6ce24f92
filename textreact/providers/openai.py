"""OpenAI and OpenAI-compatible servers, through langchain-openai."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel, BaseLLM

from textreact.providers.base import (
    DEFAULT_REPLY_TOKENS,
    Feature,
    ModelCapabilities,
    Provider,
    ProviderRequest,
    compute_prompt_limit,
)
from textreact.providers.completions import CompletionsChatModel
from textreact.providers.credentials import (
    CONNECT_TIMEOUT_SECONDS,
    READ_TIMEOUT_SECONDS,
    ProviderDefaults,
    require_extra,
)
from textreact.providers.ollama import SMALLEST_DEFAULT_CONTEXT, get_configured_context
from textreact.request import Request

DEFAULTS = ProviderDefaults(
    "https://api.openai.com", ("OPENAI_API_BASE", "OPENAI_BASE_URL"), ("OPENAI_API_KEY",)
)
# The path of the GBNF field in the request body, by the `owned_by` value in `/models`.
# Lark is never sent: it aborts a llama-server that was built without llguidance.
GRAMMAR_PATHS = {
    "llamacpp": ("grammar",),
    "vllm": ("structured_outputs", "grammar"),
    "sglang": ("ebnf",),
}
CONSTRAINT_FIELDS = {
    "grammar",
    "json_schema",
    "response_format",
    "structured_outputs",
    "ebnf",
    "regex",
}


def load_chat_model(
    name: str, base_url: str | None, temperature: float, max_tokens: int | None
) -> BaseChatModel:
    settings = _build_client_settings(base_url)
    from langchain_openai import ChatOpenAI

    # The default of 120 s would end a slow prompt read before `model_timeout`, in async code only.
    settings["stream_chunk_timeout"] = None
    return ChatOpenAI(
        model=name, temperature=temperature, max_completion_tokens=max_tokens, **settings
    )


def load_completion_model(
    name: str, base_url: str | None, temperature: float, max_tokens: int | None
) -> BaseLLM:
    settings = _build_client_settings(base_url)
    from langchain_openai import OpenAI

    # The client's default of 256 tokens would truncate replies.
    tokens = max_tokens or DEFAULT_REPLY_TOKENS
    return OpenAI(model=name, temperature=temperature, max_tokens=tokens, **settings)


def _build_client_settings(base_url: str | None) -> dict[str, Any]:
    require_extra("openai")
    server = DEFAULTS.resolve_server(base_url)
    from openai import Timeout

    return {
        "api_key": server.key,
        "base_url": f"{url}/v1" if (url := server.url) and not urlsplit(url).path else url,
        "default_headers": server.headers,
        "timeout": Timeout(READ_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS),
    }


class OpenAIProvider(Provider):
    """The behaviour common to the chat and completion endpoints."""

    has_client_retries = False
    http_client_paths = ("client._client._client", "async_client._client._client")

    @property
    def requires_finish_reason(self) -> bool:
        return getattr(self.model, "require_finish_signal", None) is not False

    def get_capabilities(self) -> ModelCapabilities:
        capabilities, server_info = super().get_capabilities(), self.get_server_info()
        context, is_ollama = server_info.get("context"), "is_ollama" in server_info
        if is_ollama:  # Ollama's context size can be neither set nor read through this API.
            context = get_configured_context() or SMALLEST_DEFAULT_CONTEXT
        return replace(
            capabilities,
            tools=capabilities.tools and server_info.get("tools", True),
            prompt_tokens=compute_prompt_limit(context, self.model.max_tokens)
            or capabilities.prompt_tokens,
            drops_overflow=is_ollama,
            grammar_syntax="gbnf" if self._get_grammar_path() else None,
        )

    def build_request(self, request: Request, disabled: Collection[Feature]) -> ProviderRequest:
        path = self._get_grammar_path()
        result = super().build_request(
            request if path else replace(request, grammar=None), disabled
        )
        if path and "grammar" in result.features:
            body = result.kwargs.pop("grammar")
            for name in reversed(path):
                body = {name: body}
            # The `extra_body` of a call replaces the model's, so they are merged here.
            user_body = result.kwargs.get("extra_body") or self._get_extra_body()
            result.kwargs["extra_body"] = body | user_body
        if "usage" not in disabled:
            result.features.add("usage")
        return result

    def _get_client(self) -> Any:
        return self.model.client._client

    def _fetch_server_info(self) -> Mapping[str, Any]:
        from openai import APIStatusError

        client = self._get_client().with_options(max_retries=0)
        if client.base_url.host.endswith((".openai.com", ".azure.com")):
            return {}
        try:
            entries = client.get("/models", cast_to=object)["data"]
        except APIStatusError as error:
            if error.status_code == 503:  # The server is still loading its model.
                raise
            return {}
        if _is_ollama_model_list(entries):
            return {"is_ollama": True}
        matches = [entry for entry in entries if entry.get("id") == self.model.model_name]
        entry = (matches or entries or [{}])[0]  # llama-server accepts any model name.
        server_info = {"owner": entry.get("owned_by")}
        if matches or len(entries) == 1:
            meta = entry.get("meta") or {}
            server_info["context"] = entry.get("max_model_len") or meta.get("n_ctx")
        if server_info["owner"] == "llamacpp":
            # If the chat template has no tool support, the server silently ignores `tools`.
            with suppress(APIStatusError, KeyError):
                properties = client.get(str(client.base_url.join("../props")), cast_to=object)
                server_info["tools"] = properties["chat_template_caps"]["supports_tools"]
        return server_info

    def _get_extra_body(self) -> dict[str, Any]:
        return dict(self.bound_kwargs.get("extra_body") or self.model.extra_body or {})

    def _get_grammar_path(self) -> tuple[str, ...] | None:
        """Return None if there is no grammar field, or if the user's settings conflict with it."""
        settings = {*self._get_extra_body(), *self.model.model_kwargs, *self.bound_kwargs}
        if settings & CONSTRAINT_FIELDS or getattr(self.model, "use_responses_api", None):
            return None
        return GRAMMAR_PATHS.get((self.cache.server_info or {}).get("owner", ""))


class OpenAIChatProvider(OpenAIProvider):
    def _configure_model(self, provider_request: ProviderRequest) -> Any:
        provider_request.model_overrides["stream_usage"] = (
            "usage" in provider_request.features and self.model.stream_usage is not False
        )
        for root, resource in ("root_client", "client"), ("root_async_client", "async_client"):
            if client := getattr(self.model, root):
                provider_request.model_overrides[root] = client = client.with_options(max_retries=0)
                provider_request.model_overrides[resource] = client.chat.completions
        return super()._configure_model(provider_request)


class OpenAICompletionsProvider(OpenAIProvider):
    def _configure_model(self, provider_request: ProviderRequest) -> Any:
        llm = super()._configure_model(provider_request)
        return CompletionsChatModel(
            llm=llm,
            reports_usage="usage" in provider_request.features,
            callbacks=llm.callbacks,
            tags=llm.tags,
            metadata=llm.metadata,
        )


def _is_ollama_model_list(entries: list[dict[str, Any]]) -> bool:
    """Ollama lists `[HOST/][NAMESPACE/]NAME:TAG` as owned by NAMESPACE, by default "library"."""

    def is_owned_by_namespace(entry: dict[str, Any]) -> bool:
        *path, name = str(entry.get("id")).split("/")
        return ":" in name and path[-1:] == [entry.get("owned_by")]

    if any(entry.get("owned_by") == "library" for entry in entries):
        return True
    return bool(entries) and all(map(is_owned_by_namespace, entries))
