"""The generic provider for any LangChain model. Subclasses add client-specific behaviour."""

import time
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal
from weakref import finalize

from langchain_core.language_models import BaseChatModel, BaseLanguageModel, BaseLLM
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from pydantic import SecretStr

from textreact.concurrency import start_thread
from textreact.messages import add_turn
from textreact.providers.connections import ConnectionMonitor
from textreact.request import Request

Model = BaseLanguageModel[Any]
Feature = Literal["stop", "system", "temperature", "tool_choice", "grammar", "usage", "streaming"]
"""An optional part of a request. If the server rejects it, the request is retried without it."""

SERVER_INFO_TIMEOUT_SECONDS = 5.0
DEFAULT_REPLY_TOKENS = 1024


@dataclass(frozen=True)
class ModelCapabilities:
    """Properties of a model that LangChain's interface does not expose."""

    chat: bool = True
    """False for a completion model, which takes a single string."""
    tools: bool = True
    """False if the model is known not to support tool calling."""
    prompt_tokens: int | None = None
    """The maximum prompt size: the context size minus the tokens reserved for the reply."""
    drops_overflow: bool = False
    """True if the server truncates an oversized prompt without reporting an error."""
    grammar_syntax: Literal["lark", "gbnf"] | None = None
    """The syntax of the decoding grammars that the server accepts, if any."""
    emulates_tools: bool = False
    """True if tool calling is emulated with a system prompt."""
    needs_timeout: bool = True
    """False if the provider reports every failure, so that a slow reply is not an outage."""
    parallel_requests: int | None = None
    """The number of concurrent requests that gives the highest throughput, if it is known."""


@dataclass
class CapabilityCache:
    """Facts discovered about one model object, shared by every agent that uses it."""

    server_info: Mapping[str, Any] | None = None
    unsupported_features: frozenset[Feature] = frozenset()
    prompt_tokens: int | None = None
    has_replied: bool = False


@dataclass
class ProviderRequest:
    """A `Request` translated into arguments for the model's client."""

    prompt: str | list[BaseMessage]
    kwargs: dict[str, Any]
    model_overrides: dict[str, Any] = field(default_factory=dict)
    """Fields to set on a copy of the model. The user's model object is never modified."""
    features: set[Feature] = field(default_factory=set)
    """The optional features that this request uses."""


# Keyed by id(model): models are unhashable, so a WeakKeyDictionary cannot hold them.
_capability_caches: dict[int, CapabilityCache] = {}


class Provider:
    """Translates requests for one LangChain model, and reports its capabilities."""

    http_client_paths: tuple[str, ...] = ()
    """The attribute paths from the model to its httpx clients, for which there is no public API."""

    def __init__(self, model: Any) -> None:
        self.model, self.bound_kwargs, self.bound_config = unwrap_model(model)
        self.cache = _capability_caches.setdefault(id(self.model), new_cache := CapabilityCache())
        if self.cache is new_cache:
            finalize(self.model, _capability_caches.pop, id(self.model), None)

    def get_capabilities(self) -> ModelCapabilities:
        if isinstance(self.model, BaseLLM):
            return ModelCapabilities(chat=False, tools=False)
        profile = getattr(self.model, "profile", None) or {}
        has_tools = getattr(type(self.model), "bind_tools", None) is not BaseChatModel.bind_tools
        return ModelCapabilities(tools=has_tools, prompt_tokens=profile.get("max_input_tokens"))

    @property
    def requires_finish_reason(self) -> bool:
        """True if a stream that ends without a finish reason is incomplete."""
        return False

    @property
    def has_client_retries(self) -> bool:
        """True if the model's client retries failed requests itself."""
        return bool(getattr(self.model, "max_retries", None))

    def get_headers(self) -> Mapping[str, Any]:
        """Return the custom HTTP headers that the client sends."""
        return getattr(self.model, "default_headers", None) or {}

    def get_secrets(self) -> list[str]:
        """Return the credentials to redact from error messages."""
        keys = [v.get_secret_value() for v in vars(self.model).values() if isinstance(v, SecretStr)]
        markers = ("auth", "key", "token", "secret", "cookie")
        return keys + [
            str(value).rpartition(" ")[2]
            for name, value in self.get_headers().items()
            if any(marker in name.lower() for marker in markers)
        ]

    def get_http_clients(self) -> list[Any]:
        """Return the model's httpx clients. A model may have only a sync or an async one."""
        clients = []
        for path in self.http_client_paths:
            with suppress(AttributeError):
                clients.append(attrgetter(path)(self.model))
        return [client for client in clients if client is not None]

    def get_server_info(self, deadline: float | None = None) -> Mapping[str, Any]:
        """Return the result of `_fetch_server_info`. A failure or a timeout is not cached."""
        if self.cache.server_info is None:
            latest = time.monotonic() + SERVER_INFO_TIMEOUT_SECONDS
            monitor = ConnectionMonitor(self.get_http_clients(), min(deadline or latest, latest))

            def fetch_with_deadline() -> Mapping[str, Any]:
                with closing(monitor), monitor.activate():
                    return self._fetch_server_info()

            with suppress(Exception):
                future = start_thread(fetch_with_deadline)
                self.cache.server_info = future.result(monitor.remaining_seconds)
        return self.cache.server_info or {}

    def _fetch_server_info(self) -> Mapping[str, Any]:
        return {}

    def build_request(self, request: Request, disabled: Collection[Feature]) -> ProviderRequest:
        """Translate `request` for the client, omitting the features in `disabled`."""
        result = ProviderRequest(request.prompt, {**self.bound_kwargs, **request.kwargs})

        def use_feature(feature: Feature, is_requested: object = True) -> bool:
            if is_requested and feature not in disabled:
                result.features.add(feature)
            return feature in result.features

        if use_feature("stop", request.stop):
            result.kwargs["stop"] = list(request.stop)
        if use_feature("grammar", request.grammar):
            result.kwargs["grammar"] = request.grammar
        use_feature("tool_choice", request.tools and request.tool_choice)
        messages = [] if isinstance(request.prompt, str) else request.prompt
        if any(message.type == "system" for message in messages) and not use_feature("system"):
            result.prompt = _convert_system_messages(messages)
        if not use_feature("temperature"):
            result.kwargs.pop("temperature", None)
            result.model_overrides["temperature"] = None
        if not use_feature("streaming"):
            result.model_overrides["disable_streaming"] = True
        return result

    def build_runnable(
        self, request: Request, provider_request: ProviderRequest
    ) -> Runnable[Any, Any]:
        """Return the model to stream from, with its overrides applied and its tools bound."""
        model = self._configure_model(provider_request)
        if request.tools:
            has_choice = "tool_choice" in provider_request.features
            choice = {"tool_choice": request.tool_choice} if has_choice else {}
            model = model.bind_tools(request.tools, **choice)
        runnable: Runnable[Any, Any] = model
        return runnable

    def _configure_model(self, provider_request: ProviderRequest) -> Any:
        fields = getattr(type(self.model), "model_fields", ())
        overrides = {k: v for k, v in provider_request.model_overrides.items() if k in fields}
        return self.model.model_copy(update=overrides) if overrides else self.model


def unwrap_model(model: Any) -> tuple[Any, dict[str, Any], RunnableConfig]:
    """Return the model inside any `bind` and `with_config` wrappers, their kwargs and config."""
    if not isinstance(model, RunnableBindingBase):
        return model, {}, {}
    inner, kwargs, config = unwrap_model(model.bound)
    return inner, {**kwargs, **model.kwargs}, merge_configs(config, model.config)


def compute_prompt_limit(context_tokens: int | None, reply_tokens: int | None) -> int | None:
    """Return `context_tokens` minus a reserve for the reply of at most a quarter of it."""
    if not reply_tokens or reply_tokens < 0:  # Some clients use a negative value for "no limit".
        reply_tokens = DEFAULT_REPLY_TOKENS
    return context_tokens and context_tokens - min(reply_tokens, context_tokens // 4)


def _convert_system_messages(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Convert system messages to user messages, and merge adjacent user messages."""
    converted: list[BaseMessage] = []
    for message in messages:
        is_system = message.type == "system"
        add_turn(converted, HumanMessage(f"{message.text}\n") if is_system else message)
    return converted
