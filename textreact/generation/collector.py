"""Assemble a streamed reply, and check how it finished."""

import json
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import IncompleteStreamError, ModelError
from langchain_core.messages import AIMessage, AIMessageChunk, message_chunk_to_message
from langchain_core.messages.ai import UsageMetadata, add_ai_message_chunks
from langchain_core.messages.tool import invalid_tool_call, tool_call
from langchain_core.outputs import LLMResult

from textreact.providers.errors import UnknownFinishReasonError
from textreact.providers.finish_reasons import REASON_KEYS, FinishKind, classify_finish
from textreact.request import Request
from textreact.styles.base import Reader
from textreact.styles.trimming import estimate_request_tokens, estimate_text_tokens
from textreact.text.prompting.templates import render_macro
from textreact.text.types import Delta, ParseError, Reply

# Usage arrives at the end of a stream, so this much text is read after a complete step in case
# the reply is about to end.
MAX_EXCESS_CHARS = 40


class EmptyReplyError(ModelError):
    """The provider returned no usable reply, for a reason that a retry would not change."""

    def __init__(
        self,
        message: str,
        finish_kind: FinishKind | None = None,
        usage: UsageMetadata | None = None,
    ) -> None:
        super().__init__(message)
        self.finish_kind, self.usage = finish_kind, usage


@dataclass(frozen=True)
class Completion:
    """The model's complete message, and the style's parse of it."""

    message: AIMessage
    reply: Reply


class ReplyCollector:
    """Feeds the chunks of one reply to `reader`, and builds the `Completion`."""

    def __init__(self, request: Request, reader: Reader, requires_finish_reason: bool) -> None:
        self._request, self._reader = request, reader
        self._requires_finish_reason = requires_finish_reason
        self._chunks: list[AIMessage] = []
        self._excess_chars = 0

    @property
    def has_chunks(self) -> bool:
        return bool(self._chunks)

    def should_stop(self) -> bool:
        """Return whether the step is complete and the model keeps generating after it."""
        return self._excess_chars > MAX_EXCESS_CHARS

    def add_chunk(self, chunk: AIMessage | str) -> list[Delta]:
        self._chunks.append(AIMessageChunk(content=chunk) if isinstance(chunk, str) else chunk)
        if self._reader.done:
            self._excess_chars += len(self._chunks[-1].text)
            return []
        return self._reader.feed(self._chunks[-1])

    def finish(self) -> tuple[list[Delta], Completion]:
        """Return the remaining deltas and the completion. Raise if the reply is unusable."""
        message, exact_message = _merge_chunks(self._chunks)
        # Text after a complete step is discarded, so its finish reason is irrelevant.
        kind = "complete" if self._reader.done else self._check_finish_reason(message)
        deltas, reply = self._reader.close(exact_message, kind == "truncated")
        if kind == "malformed_call" or (kind == "unexpected_call" and not reply.actions):
            return [], Completion(message, _mark_malformed(reply))
        if kind == "truncated" and not (reply.text.strip() or message.text.strip()):
            cause = "The model reached its token limit before it wrote a reply"
            raise EmptyReplyError(cause, kind, message.usage_metadata)
        if self.should_stop() and not message.usage_metadata:
            input_tokens = estimate_request_tokens(self._request)
            output_tokens = estimate_text_tokens(message.text)
            message.usage_metadata = UsageMetadata(
                input_tokens=input_tokens,
                output_tokens=output_tokens,
                total_tokens=input_tokens + output_tokens,
            )
        return deltas, Completion(message, reply)

    def finish_malformed_call(self, detail: str) -> Completion:
        """Return the completion for a tool call that the server rejected with `detail`."""
        message, _ = _merge_chunks(self._chunks)
        _, reply = self._reader.close(message, False)
        return Completion(message, _mark_malformed(reply, detail))

    def _check_finish_reason(self, message: AIMessage) -> FinishKind | None:
        kind, name = classify_finish([chunk.response_metadata for chunk in self._chunks])
        metadata = message.response_metadata
        if block_reason := (metadata.get("prompt_feedback") or {}).get("block_reason"):
            kind, name = "blocked", block_reason
        detail = metadata.get("finish_message") or message.additional_kwargs.get("refusal")
        description = f"{name}: {detail}" if detail else name
        if kind == "blocked":
            cause = f"The provider's safety filter blocked the reply ({description})"
            raise EmptyReplyError(cause, kind, message.usage_metadata)
        if kind == "aborted":
            raise IncompleteStreamError(f"the provider aborted it ({description})")
        if kind == "unknown":
            raise UnknownFinishReasonError(
                f"The reply may be incomplete: it ended with finish_reason={description!r}."
            )
        if kind is None and self._requires_finish_reason:
            raise IncompleteStreamError("the stream ended without a finish reason")
        return kind


class FinishReasonCallback(BaseCallbackHandler):
    """Passes on the finish reason of a `BaseLLM`, whose stream contains only strings."""

    run_inline = True

    def __init__(self, collector: ReplyCollector) -> None:
        self._collector = collector

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        info = response.generations[0][0].generation_info or {}
        reasons = {key: info[key] for key in REASON_KEYS if info.get(key)}
        self._collector.add_chunk(AIMessageChunk(content="", response_metadata=reasons))


def _mark_malformed(reply: Reply, detail: str = "") -> Reply:
    message = render_macro("provider_errors", "malformed_call", detail).strip()
    return replace(reply, actions=(), final=None, error=ParseError("malformed", message))


def _merge_chunks(chunks: list[AIMessage]) -> tuple[AIMessage, AIMessage]:
    """Return the merged message, and a copy whose call arguments have not been rounded."""
    streamed = [chunk for chunk in chunks if isinstance(chunk, AIMessageChunk)]
    if not streamed:  # A model without streaming support yields one complete message.
        message = chunks[0] if chunks else AIMessage("")
        return message, message
    merged = add_ai_message_chunks(*streamed)
    converted = message_chunk_to_message(merged)
    assert isinstance(converted, AIMessage)
    exact_calls = []
    for call in merged.tool_call_chunks:
        try:
            args = json.loads(call["args"] or "{}", strict=False, parse_float=_parse_float)
        except (ValueError, ArithmeticError, RecursionError):
            # LangChain completes truncated JSON, which would run a call that was never finished.
            converted.tool_calls = []
            converted.invalid_tool_calls = [invalid_tool_call(name=call["name"], args=call["args"])]
        else:
            exact_calls.append(tool_call(name=call["name"] or "", args=args, id=call["id"]))
    if converted.invalid_tool_calls or not exact_calls:
        return converted, converted
    return converted, converted.model_copy(update={"tool_calls": exact_calls})


def _parse_float(literal: str) -> float | Decimal:
    """Return a `Decimal` if converting `literal` to a float would change its value."""
    exact, rounded = Decimal(literal), float(literal)
    return rounded if Decimal(repr(rounded)) == exact else exact
