"""Turn the events of one generation into the chunks of one LangChain message."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import AIMessage, AIMessageChunk, ToolCall
from langchain_core.messages.ai import add_usage
from langchain_core.messages.tool import tool_call_chunk

from textreact.generation.endpoint import Retry
from textreact.generation.generator import GenerationEvent, GenerationResult
from textreact.messages import FORMAT_VERSION, StepMetadata, get_exact_calls, get_metadata


@dataclass
class ResponseAssembler:
    stop: Sequence[str]
    streams_answer: bool
    """Emit the answer as it is written. From its first chunk on, it cannot be repaired."""
    allows_parallel_calls: bool
    answer_tool: str | None
    """A call of this tool stands for an answer: its arguments, as JSON."""
    model_name: str
    returns_transcript: bool = False
    """Add the result's messages to the metadata, if the reply is returned without a change."""

    def __post_init__(self) -> None:
        self._buffer = ""
        self._emitted_chars = 0

    def handle_event(self, event: GenerationEvent) -> list[AIMessageChunk]:
        if isinstance(event, GenerationResult):
            if event.failure:
                raise event.failure.exception
            return [self._build_last_chunk(event)]
        if isinstance(event, Retry):
            self._discard_buffer(event.cause)
        elif self.streams_answer and event.kind == "answer":
            return self._emit_answer(event.text)
        return []

    def _emit_answer(self, text: str) -> list[AIMessageChunk]:
        self._buffer += text
        # The end of the buffer may be the start of a stop sequence.
        held_chars = max(map(len, self.stop), default=1) - 1
        ready = self._cut_at_stop(self._buffer)[: max(len(self._buffer) - held_chars, 0)]
        self._buffer = self._buffer[len(ready) :]
        self._emitted_chars += len(ready)
        return [AIMessageChunk(content=ready)] if ready else []

    def _cut_at_stop(self, answer: str) -> str:
        """Stop sequences apply to the answer only. Sent to the model, they would cut actions."""
        return answer[: min((answer.index(s) for s in self.stop if s in answer), default=None)]

    def _discard_buffer(self, cause: str) -> None:
        if self._emitted_chars:
            raise IncompleteStreamError(f"The answer streamed so far is unfinished. {cause}")
        self._buffer = ""

    def _build_last_chunk(self, result: GenerationResult) -> AIMessageChunk:
        replies = [message for message in result.messages if isinstance(message, AIMessage)]
        reply, usages = replies[-1], [r.usage_metadata for r in replies if r.usage_metadata]
        text = self._cut_at_stop(result.answer or "")[self._emitted_chars :]
        calls = get_exact_calls(reply)[: None if self.allows_parallel_calls else 1]
        if calls and calls[0]["name"] == self.answer_tool:
            text, calls = _dump_arguments(calls[0]), []
        calls = [call for call in calls if call["name"] != self.answer_tool]
        # The raw text is not kept: the caller may edit the message, and the model must see that.
        thought = get_metadata(reply)["thought"]
        metadata = {"model_name": self.model_name, **reply.response_metadata}
        metadata["textreact"] = StepMetadata(version=FORMAT_VERSION, thought=thought)
        metadata.pop("model_provider", None)  # LangChain would read the content in its format.
        if calls:
            metadata.pop("normalized_finish_reason", None)
            metadata["finish_reason"] = "tool_calls"
        elif found := [stop for stop in self.stop if stop in (result.answer or "")]:
            metadata["stop_sequence"] = min(found, key=(result.answer or "").index)
        is_unchanged = len(calls) == len(reply.tool_calls) and "stop_sequence" not in metadata
        if self.returns_transcript and is_unchanged:
            metadata["transcript"] = result.messages
        return AIMessageChunk(
            content=text,
            tool_call_chunks=[
                tool_call_chunk(
                    name=call["name"], args=_dump_arguments(call), id=call["id"], index=index
                )
                for index, call in enumerate(calls)
            ],
            response_metadata=metadata,
            usage_metadata=reduce(add_usage, usages) if usages else None,
            chunk_position="last",
        )


def _dump_arguments(call: ToolCall) -> str:
    return json.dumps(call["args"], ensure_ascii=False)
