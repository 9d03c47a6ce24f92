"""What the three wire formats share: the request to the model, its reply, and the base classes."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from secrets import token_hex
from typing import Annotated, Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from pydantic import BaseModel, Field

from textreact.generation.collector import EmptyReplyError
from textreact.messages import get_metadata
from textreact.providers.finish_reasons import classify_finish
from textreact.server.call_ids import encode_thought
from textreact.server.errors import ApiError
from textreact.server.history import check_tool_results, demote_system_messages

MAX_TOOL_COUNT = 512
MAX_STOP_COUNT = 32

JsonObject = dict[str, Any]
ToolMode = Literal["auto", "none", "required"]
StopSequences = Annotated[list[str], Field(max_length=MAX_STOP_COUNT)]
TokenLimit = Annotated[int | None, Field(ge=1)]


class FunctionTool(BaseModel):
    name: str = Field(min_length=1)
    description: str | None = None
    parameters: JsonObject | None = None

    def to_schema(self) -> JsonObject:
        parameters = self.parameters or {"type": "object", "properties": {}}
        if parameters.get("type", "object") != "object":
            raise ApiError(
                f"The schema of {self.name!r:.80} must have the type 'object', "
                f"but has {parameters['type']!r:.80}"
            )
        return {"name": self.name, "description": self.description or "", "parameters": parameters}


class OutputFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"] = "json_schema"
    name: str = "answer"
    output_schema: JsonObject | None = Field(None, alias="schema")

    def to_response_format(self) -> JsonObject | None:
        if self.type == "text":
            return None
        schema = self.output_schema or {"type": "object", "additionalProperties": True}
        tool = FunctionTool(name=self.name, parameters=schema).to_schema()
        return {"json_schema": {"name": tool["name"], "schema": tool["parameters"]}}


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """A request in any wire format, as `TextToolModel` takes it."""

    messages: list[BaseMessage]
    tools: Sequence[FunctionTool]
    tool_mode: ToolMode
    allowed_tool_names: Sequence[str] | None
    """The subset of `tools` that `tool_choice` names. None allows all."""
    allows_parallel_calls: bool
    output_format: OutputFormat | None
    stop: list[str] | None = None
    reports_stop_sequence: bool = False
    """Whether the response must say which of `stop` ended the answer."""
    sampling: JsonObject = field(default_factory=dict)
    """A value of None selects the model's default."""

    def build_arguments(self) -> JsonObject:
        """Validate the request, and return the keyword arguments for `ainvoke` or `astream`."""
        check_tool_results(self.messages)
        tools = [{"type": "function", "function": t.to_schema()} for t in self._select_tools()]
        # A reply that must be a call has no answer for the format to apply to.
        output_format = None if self.tool_mode == "required" else self.output_format
        response_format = output_format and output_format.to_response_format()
        is_plain = not (tools or response_format)
        return {
            "input": self.messages if is_plain else demote_system_messages(self.messages),
            "tools": tools,
            "tool_choice": self.tool_mode,
            "parallel_tool_calls": self.allows_parallel_calls,
            "response_format": response_format,
            "stop": self.stop,
            "reports_stop_sequence": self.reports_stop_sequence,
            "accepts_truncation": True,
            **{name: value for name, value in self.sampling.items() if value is not None},
        }

    def _select_tools(self) -> Sequence[FunctionTool]:
        if len(self.tools) > MAX_TOOL_COUNT:
            message = f"tools has {len(self.tools)} entries; the limit is {MAX_TOOL_COUNT}"
            raise ApiError(message, param="tools")
        if self.allowed_tool_names is None:
            return self.tools
        if unknown := set(self.allowed_tool_names) - {tool.name for tool in self.tools}:
            message = f"tool_choice names {min(unknown)!r:.80}, which is not a function in tools"
            raise ApiError(message, param="tool_choice")
        return [tool for tool in self.tools if tool.name in self.allowed_tool_names]


@dataclass(frozen=True, kw_only=True)
class ModelReply:
    text: str
    calls: list[ToolCall]
    finish_reason: Literal["stop", "length", "tool_calls", "content_filter"]
    stop_sequence: str | None
    input_tokens: int
    """Includes `cached_tokens`."""
    cached_tokens: int
    output_tokens: int

    @classmethod
    def from_message(cls, message: AIMessage, text: str) -> "ModelReply":
        """`message` is a whole reply or the last chunk of one, and `text` is the whole answer."""
        calls = [call.copy() for call in message.tool_calls]
        for call in calls[:1]:
            call["id"] = encode_thought(call["id"] or "", get_metadata(message)["thought"])
        stop_sequence = message.response_metadata.get("stop_sequence")
        is_truncated = classify_finish([message.response_metadata])[0] == "truncated"
        answer_reason: Any = "length" if is_truncated and not stop_sequence else "stop"
        usage: Any = message.usage_metadata or {}
        return cls(
            text=str(text),
            calls=calls,
            finish_reason="tool_calls" if calls else answer_reason,
            stop_sequence=stop_sequence,
            input_tokens=usage.get("input_tokens", 0),
            cached_tokens=usage.get("input_token_details", {}).get("cache_read") or 0,
            output_tokens=usage.get("output_tokens", 0),
        )

    @classmethod
    def from_error(cls, error: EmptyReplyError, text: str) -> "ModelReply":
        """Convert a safety block or a token limit. `text` is what has been streamed before it."""
        reply = cls.from_message(AIMessage("", usage_metadata=error.usage), text)
        is_blocked = error.finish_kind == "blocked"
        return replace(reply, finish_reason="content_filter" if is_blocked else "length")


class ResponseWriter(ABC):
    """Writes one response. Each `write_` method returns server-sent events."""

    def __init__(self, model_name: str) -> None:
        self.model_name, self.unique_id, self.created = model_name, token_hex(12), int(time.time())

    @abstractmethod
    def build_body(self, reply: ModelReply) -> JsonObject:
        """Return the response to a request without `stream`."""

    @abstractmethod
    def write_start(self) -> str: ...

    @abstractmethod
    def write_keep_alive(self) -> str: ...

    @abstractmethod
    def write_text(self, text: str) -> str: ...

    @abstractmethod
    def write_end(self, reply: ModelReply) -> str:
        """Write everything in `reply` except its text, which `write_text` has written."""

    @abstractmethod
    def write_error(self, error: ApiError) -> str: ...


class WireRequest(BaseModel, ABC):
    """The body of a request. Unknown fields are ignored."""

    stream: bool | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)

    @abstractmethod
    def to_model_request(self) -> ModelRequest: ...

    @abstractmethod
    def create_writer(self, model_name: str) -> ResponseWriter: ...

    def reject_fields(self, reason: str, *names: str) -> None:
        """Raise `ApiError` if any of the fields `names` is set."""
        for name in names:
            if getattr(self, name):
                message = f"{name} is not supported: {reason}"
                raise ApiError(message, code="unsupported_parameter", param=name)

    def get_sampling(self, max_tokens: int | None, *other_names: str) -> JsonObject:
        names = ("temperature", "top_p", *other_names)
        return {"max_tokens": max_tokens, **{name: getattr(self, name) for name in names}}


def format_event(data: JsonObject, *, is_named: bool = True) -> str:
    """Format a server-sent event. It is ASCII, since some clients split lines at U+2028."""
    name = f"event: {data['type']}\n" if is_named else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def dump_arguments(call: ToolCall) -> str:
    return json.dumps(call["args"], ensure_ascii=False)
