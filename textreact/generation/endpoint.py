"""Request one reply from a model, with retries for outages and unsupported features."""

import asyncio
import time
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass
from typing import Any

from langchain_core.exceptions import (
    ContextOverflowError,
    ModelInvalidRequestError,
    ModelTimeoutError,
)
from langchain_core.language_models import BaseLLM
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.constants import TAG_NOSTREAM

from textreact.generation.collector import Completion, FinishReasonCallback, ReplyCollector
from textreact.providers.base import Feature, Model
from textreact.providers.connections import ConnectionMonitor
from textreact.providers.detection import create_provider, get_capabilities
from textreact.providers.errors import NO_TOOLS, ProviderFailure
from textreact.providers.streaming import astream_model, stream_model
from textreact.request import Request
from textreact.styles.base import Style
from textreact.styles.trimming import build_request_within_limit, estimate_request_tokens
from textreact.text.redaction import redact_secrets
from textreact.text.types import Delta

RETRY_SECONDS = (1.0, 4.0, 15.0)
MAX_RETRY_SECONDS = 65.0
# After each context overflow, the prompt limit is this fraction of the rejected prompt's size.
OVERFLOW_FRACTIONS = (0.75, 0.75, 0.5, 0.5, 0.25, 0.25)
MAX_STALE_CONNECTIONS = 100
FEATURE_DESCRIPTIONS: dict[Feature, str] = {
    "stop": "a stop sequence",
    "system": "a system message",
    "temperature": "a temperature",
    "tool_choice": "tool_choice",
    "grammar": "the grammar",
    "usage": "stream_options",
    "streaming": "streaming",
}


@dataclass(frozen=True)
class Retry:
    """The deltas so far are discarded, and the request is sent again after `seconds`."""

    cause: str
    seconds: float = 0.0


Progress = Delta | Retry | Completion


class Endpoint:
    """Sends requests to `model` with retries.

    Unsupported features and the context limit are cached per model object.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.provider = create_provider(model)
        self.capabilities = get_capabilities(model)

    def require_tools(self) -> None:
        """Raise `ValueError` if the model is known not to support tool calling."""
        if not self.capabilities.tools:
            raise ValueError(NO_TOOLS)

    def stream(
        self,
        style: Style,
        messages: Sequence[BaseMessage],
        last: bool = False,
        *,
        deadline: float | None = None,
    ) -> Generator[Progress, None, None]:
        """Yield the reply's deltas and any retries, and finally its `Completion`.

        At `deadline`, a `time.monotonic` value, close the connection and raise `ModelTimeoutError`.
        """
        attempts = _RequestAttempts(self, style, messages, last, deadline)
        while True:
            collector = attempts.prepare_attempt()
            try:
                with closing(stream_model(*attempts.build_stream_arguments())) as chunks:
                    for chunk in chunks:
                        yield from collector.add_chunk(chunk)
                outcome = attempts.handle_reply()
            except Exception as error:
                outcome = attempts.handle_error(error)
            if not isinstance(outcome, Retry):
                yield from outcome
                return
            yield outcome
            time.sleep(outcome.seconds)

    async def astream(
        self,
        style: Style,
        messages: Sequence[BaseMessage],
        last: bool = False,
        *,
        deadline: float | None = None,
    ) -> AsyncGenerator[Progress, None]:
        """The async version of `stream`."""
        attempts = _RequestAttempts(self, style, messages, last, deadline)
        while True:
            collector = attempts.prepare_attempt()
            try:
                async with aclosing(astream_model(*attempts.build_stream_arguments())) as chunks:
                    async for chunk in chunks:
                        for delta in collector.add_chunk(chunk):
                            yield delta
                outcome = attempts.handle_reply()
            except Exception as error:
                outcome = attempts.handle_error(error)
            if not isinstance(outcome, Retry):
                for progress in outcome:
                    yield progress
                return
            yield outcome
            await asyncio.sleep(outcome.seconds)


class _RequestAttempts:
    """The retry logic for one reply, shared by `stream` and `astream`.

    What it infers from an error is cached only after a later attempt succeeds.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        style: Style,
        messages: Sequence[BaseMessage],
        last: bool,
        deadline: float | None,
    ) -> None:
        self._style, self._messages, self._last, self._deadline = style, messages, last, deadline
        self._provider, self._cache = endpoint.provider, endpoint.provider.cache
        # The server may have been down when the capabilities were first read.
        if endpoint.capabilities.drops_overflow and self._provider.get_server_info(deadline):
            endpoint.capabilities = self._provider.get_capabilities()
        self._capabilities = endpoint.capabilities
        self._disabled_features = self._unsupported_features = self._cache.unsupported_features
        self._inferred_prompt_limit = self._cache.prompt_tokens
        self._outage_count = self._overflow_count = self._stale_connection_count = 0

    def prepare_attempt(self) -> ReplyCollector:
        self._monitor = ConnectionMonitor(self._provider.get_http_clients(), self._deadline)
        self._monitor.check_deadline()
        self._request = self._build_request()
        self._provider_request = self._provider.build_request(
            self._request, self._disabled_features
        )
        self._collector = ReplyCollector(
            self._request, self._style.reader(self._messages), self._provider.requires_finish_reason
        )
        return self._collector

    def build_stream_arguments(self) -> tuple[Any, ...]:
        """Return the arguments for `stream_model` or `astream_model`."""
        config = merge_configs(ensure_config(), self._provider.bound_config)
        if isinstance(self._provider.model, BaseLLM):
            config = merge_configs(config, {"callbacks": [FinishReasonCallback(self._collector)]})
        if not self._request.tools:  # Keep the raw transcript out of LangGraph's message stream.
            config["tags"] = [*config.get("tags", ()), TAG_NOSTREAM]
        request = self._provider_request
        runnable = self._provider.build_runnable(self._request, request)
        arguments = {"input": request.prompt, "config": config, **request.kwargs}
        return runnable, arguments, self._monitor, self._collector.should_stop

    def handle_reply(self) -> list[Delta | Completion] | Retry:
        deltas, completion = self._collector.finish()
        if self._capabilities.chat and _is_reasoning_only(completion.message, self._request.stop):
            # A stop sequence can match inside the reasoning, and a grammar can forbid its end tag.
            for feature in sorted(self._provider_request.features & {"stop", "grammar"}):
                self._unsupported_features |= {feature}
                return self._retry_without(feature, "The reply ended before any text")
        else:
            self._cache.unsupported_features |= self._unsupported_features
        # An overflow may be due to this request's own `max_tokens`, which other requests lack.
        if self._overflow_count and "max_tokens" not in self._provider_request.kwargs:
            self._cache.prompt_tokens = self._inferred_prompt_limit
        self._cache.has_replied = True
        return [*deltas, completion]

    def handle_error(self, error: Exception) -> list[Delta | Completion] | Retry:
        """Return a retry or a reply to repair. If neither can help, raise the redacted error."""
        self._monitor.check_deadline()
        failure, note = ProviderFailure(error, self._provider.get_secrets()), ""
        if failure.is_malformed_call:  # First, since the error quotes arbitrary model output.
            return [self._collector.finish_malformed_call(failure.format_message())]
        if failure.is_overflow:
            if not self._request.exact and self._overflow_count < len(OVERFLOW_FRACTIONS):
                return self._retry_with_shorter_prompt(failure)
        elif self._request.tools and failure.lacks_tools:
            note = NO_TOOLS
        elif feature := failure.find_rejected_feature(self._provider_request.features):
            if failure.is_feature_unsupported(feature):
                self._unsupported_features |= {feature}
            return self._retry_without(feature, failure.format_message())
        elif failure.is_stale and self._stale_connection_count < MAX_STALE_CONNECTIONS:
            self._stale_connection_count += 1
            return Retry("The connection had expired; opening another")
        elif self._is_retryable(failure):
            if (seconds := failure.get_retry_delay()) is None:
                seconds = RETRY_SECONDS[self._outage_count]
            if seconds <= MAX_RETRY_SECONDS:
                return self._retry_after(seconds, format_failure(failure.to_redacted_error()))
            note = f"The server asks to wait {seconds:.0f} seconds."
        if (redacted := failure.to_redacted_error(note, self._monitor.body_tail)) is error:
            raise error
        raise redacted from None

    def _build_request(self) -> Request:
        limits = (self._capabilities.prompt_tokens, self._inferred_prompt_limit)
        limit = min(filter(None, limits), default=None)
        request = build_request_within_limit(self._style, self._messages, self._last, limit)
        if request.tools and not self._capabilities.tools:
            raise ModelInvalidRequestError(NO_TOOLS)
        may_be_truncated = request.exact and self._capabilities.drops_overflow
        if may_be_truncated and limit and (tokens := estimate_request_tokens(request)) > limit:
            raise ContextOverflowError(
                f"The prompt needs about {tokens} tokens, but the model's limit is {limit}"
            )
        return request

    def _is_retryable(self, failure: ProviderFailure) -> bool:
        if self._outage_count >= len(RETRY_SECONDS) or not failure.is_transient:
            return False
        if self._provider.has_client_retries:  # Clients do not retry once a stream has started.
            return self._collector.has_chunks
        # A server that has replied before may be restarting. Otherwise the address is wrong.
        return self._cache.has_replied or not failure.is_unreachable

    def _retry_after(self, seconds: float, cause: str) -> Retry:
        remaining = self._monitor.remaining_seconds
        if remaining is not None and seconds >= remaining:
            raise ModelTimeoutError(
                f"A retry in {seconds:.0f} s would pass the deadline (model_timeout). {cause}"
            ) from None
        self._outage_count += 1
        return Retry(f"{cause} (retrying in {seconds:.0f} s)", seconds)

    def _retry_with_shorter_prompt(self, failure: ProviderFailure) -> Retry:
        fraction = OVERFLOW_FRACTIONS[self._overflow_count]
        self._overflow_count += 1
        self._inferred_prompt_limit = max(1, int(estimate_request_tokens(self._request) * fraction))
        try:
            self._build_request()
        except ContextOverflowError:  # Nothing can be removed, so report the server's error.
            raise failure.to_redacted_error() from None
        return Retry("The prompt was too long for the model; shortening it")

    def _retry_without(self, feature: Feature, cause: str) -> Retry:
        self._disabled_features |= {feature}
        return Retry(f"{cause} (retrying without {FEATURE_DESCRIPTIONS[feature]})")


def _is_reasoning_only(message: AIMessage, stop_sequences: Sequence[str]) -> bool:
    """Return whether the reply ended inside the model's reasoning, visible or hidden."""
    if message.tool_calls or message.invalid_tool_calls:
        return False
    if text := message.text.strip():
        return text.startswith("<think>") and "</think>" not in text
    # Without reasoning, an empty reply is at most whitespace, a stop sequence and an end token.
    max_tokens = len(message.text) + max(map(len, stop_sequences), default=0) + 1
    return not message.usage_metadata or message.usage_metadata["output_tokens"] > max_tokens


def format_failure(error: Exception) -> str:
    """Return the type and message of `error`, without credentials in URLs."""
    return redact_secrets(f"{type(error).__name__}: {error}")
