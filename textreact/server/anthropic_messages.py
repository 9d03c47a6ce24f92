"""Anthropic's Messages format."""

from collections.abc import Iterator
from typing import Any, Literal

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from pydantic import BaseModel, Field

from textreact.server.errors import ApiError
from textreact.server.history import Content, create_message, create_result, create_step
from textreact.server.wire import (
    FunctionTool,
    JsonObject,
    ModelReply,
    ModelRequest,
    OutputFormat,
    ResponseWriter,
    StopSequences,
    TokenLimit,
    WireRequest,
    dump_arguments,
    format_event,
)

# Claude Code sends this as a system block that changes with every request.
BILLING_HEADER = "x-anthropic-billing-header"
_STOP_REASONS = {
    "stop": "end_turn",
    "length": "max_tokens",
    "tool_calls": "tool_use",
    "content_filter": "refusal",
}
_NON_CONTENT_TYPES = ("tool_use", "tool_result", "thinking", "redacted_thinking")


class ToolUseBlock(BaseModel):
    id: str
    name: str
    input: JsonObject

    def to_call(self) -> ToolCall:
        return ToolCall(name=self.name, args=self.input, id=self.id)


class ToolResultBlock(BaseModel):
    tool_use_id: str
    content: Content = None
    is_error: bool | None = None

    def to_message(self) -> ToolMessage:
        return create_result(self.tool_use_id, self.content, is_error=bool(self.is_error))


class AnthropicMessage(BaseModel):
    role: Literal["system", "user", "assistant"]
    content: str | list[JsonObject]

    def to_messages(self) -> Iterator[BaseMessage]:
        if isinstance(self.content, str):
            yield create_message(self.role, self.content)
            return
        for block in self._filter_blocks("tool_result"):
            yield ToolResultBlock.model_validate(block).to_message()
        parts = [block for block in self.content if block.get("type") not in _NON_CONTENT_TYPES]
        if blocks := self._filter_blocks("tool_use"):
            yield create_step([ToolUseBlock.model_validate(b).to_call() for b in blocks], parts)
        elif parts:
            yield create_message(self.role, parts)

    def _filter_blocks(self, kind: str) -> list[JsonObject]:
        return [b for b in self.content if isinstance(b, dict) and b.get("type") == kind]


class AnthropicTool(FunctionTool):
    type: str | None = None
    """Any value except "custom" names a tool that Anthropic defines."""
    parameters: JsonObject | None = Field(None, alias="input_schema")


class AnthropicToolChoice(BaseModel):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class AnthropicOutputConfig(BaseModel):
    format: OutputFormat | None = None


class MessagesRequest(WireRequest):
    messages: list[AnthropicMessage] = Field(min_length=1)
    system: Content = None
    tools: list[AnthropicTool] | None = None
    tool_choice: AnthropicToolChoice | None = None
    output_config: AnthropicOutputConfig | None = None
    output_format: OutputFormat | None = None
    stop_sequences: StopSequences | None = None
    max_tokens: TokenLimit = None

    def to_model_request(self) -> ModelRequest:
        choice, system = self.tool_choice or AnthropicToolChoice(), self.system
        if isinstance(system, list):
            system = [b for b in system if not str(b.get("text")).startswith(BILLING_HEADER)]
        messages = [create_message("system", system)] if system else []
        messages += [message for turn in self.messages for message in turn.to_messages()]
        return ModelRequest(
            messages=messages,
            tools=[tool for tool in self.tools or () if tool.type in (None, "custom")],
            tool_mode="required" if choice.type == "any" or choice.type == "tool" else choice.type,
            allowed_tool_names=[choice.name] if choice.type == "tool" else None,
            allows_parallel_calls=not choice.disable_parallel_tool_use,
            output_format=(self.output_config and self.output_config.format) or self.output_format,
            stop=self.stop_sequences,
            reports_stop_sequence=True,
            sampling=self.get_sampling(self.max_tokens),
        )

    def create_writer(self, model_name: str) -> "MessagesWriter":
        return MessagesWriter(model_name)


class MessagesWriter(ResponseWriter):
    _has_text = False

    def build_body(self, reply: ModelReply) -> JsonObject:
        content = [{"type": "text", "text": reply.text}] if reply.text else []
        content += map(_format_call, reply.calls)
        return self._build_message(content, _format_usage(reply)) | _format_stop(reply)

    def write_start(self) -> str:
        message = self._build_message([], {"input_tokens": 0, "output_tokens": 0})
        return _write_event("message_start", message=message)

    def write_keep_alive(self) -> str:
        return _write_event("ping")

    def write_text(self, text: str) -> str:
        start = "" if self._has_text else _write_block_start(0, {"type": "text", "text": ""})
        self._has_text = True
        delta = {"type": "text_delta", "text": text}
        return start + _write_event("content_block_delta", index=0, delta=delta)

    def write_end(self, reply: ModelReply) -> str:
        events = [_write_event("content_block_stop", index=0)] if self._has_text else []
        for index, call in enumerate(reply.calls, len(events)):
            delta = {"type": "input_json_delta", "partial_json": dump_arguments(call)}
            events += [
                _write_block_start(index, _format_call(call) | {"input": {}}),
                _write_event("content_block_delta", index=index, delta=delta),
                _write_event("content_block_stop", index=index),
            ]
        end = _write_event("message_delta", delta=_format_stop(reply), usage=_format_usage(reply))
        return "".join([*events, end, _write_event("message_stop")])

    def write_error(self, error: ApiError) -> str:
        return format_event(error.to_anthropic())

    def _build_message(self, content: list[JsonObject], usage: JsonObject) -> JsonObject:
        return {
            "id": f"msg_{self.unique_id}",
            "type": "message",
            "role": "assistant",
            "model": self.model_name,
            "content": content,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": usage,
        }


def _write_event(kind: str, **fields: Any) -> str:
    return format_event({"type": kind, **fields})


def _write_block_start(index: int, block: JsonObject) -> str:
    return _write_event("content_block_start", index=index, content_block=block)


def _format_call(call: ToolCall) -> JsonObject:
    return {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}


def _format_stop(reply: ModelReply) -> JsonObject:
    reason = "stop_sequence" if reply.stop_sequence else _STOP_REASONS[reply.finish_reason]
    return {"stop_reason": reason, "stop_sequence": reply.stop_sequence}


def _format_usage(reply: ModelReply) -> JsonObject:
    """In this format, `input_tokens` excludes the cached tokens."""
    return {
        "input_tokens": reply.input_tokens - reply.cached_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": reply.output_tokens,
    }
