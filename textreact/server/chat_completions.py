"""OpenAI's Chat Completions format."""

from typing import Any, Literal

from langchain_core.messages import BaseMessage, ToolCall
from pydantic import BaseModel, Field

from textreact.server.errors import ApiError
from textreact.server.history import (
    Content,
    create_message,
    create_result,
    create_step,
    parse_call,
)
from textreact.server.wire import (
    FunctionTool,
    JsonObject,
    ModelReply,
    ModelRequest,
    OutputFormat,
    ResponseWriter,
    StopSequences,
    TokenLimit,
    ToolMode,
    WireRequest,
    dump_arguments,
    format_event,
)


class ChatFunctionCall(BaseModel):
    name: str
    arguments: str | JsonObject = ""


class ChatToolCall(BaseModel):
    id: str
    function: ChatFunctionCall


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content = None
    tool_calls: list[ChatToolCall] | None = None
    tool_call_id: str | None = None

    def to_message(self) -> BaseMessage:
        if self.role == "tool":
            return create_result(self.tool_call_id or "", self.content)
        if self.role == "assistant" and self.tool_calls:
            calls = [
                parse_call(c.id, c.function.name, c.function.arguments) for c in self.tool_calls
            ]
            return create_step(calls, self.content)
        return create_message(self.role, self.content)


class ChatTool(BaseModel):
    type: Literal["function"] = "function"
    function: FunctionTool


class ChatOutputFormat(OutputFormat):
    json_schema: OutputFormat | None = None


class ChatRequest(WireRequest):
    messages: list[ChatMessage] = Field(min_length=1)
    tools: list[ChatTool] | None = None
    tool_choice: Any = None
    parallel_tool_calls: bool | None = None
    response_format: ChatOutputFormat | None = None
    stop: str | StopSequences | None = None
    max_tokens: TokenLimit = None
    max_completion_tokens: TokenLimit = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stream_options: JsonObject | None = None
    n: Literal[1] | None = None
    functions: Any = None

    def to_model_request(self) -> ModelRequest:
        self.reject_fields("use tools", "functions")
        tool_mode, allowed_tool_names = self._parse_tool_choice()
        output_format, max_tokens = self.response_format, self.max_completion_tokens
        return ModelRequest(
            messages=[message.to_message() for message in self.messages],
            tools=[tool.function for tool in self.tools or ()],
            tool_mode=tool_mode,
            allowed_tool_names=allowed_tool_names,
            allows_parallel_calls=self.parallel_tool_calls is not False,
            output_format=output_format and (output_format.json_schema or output_format),
            stop=[self.stop] if isinstance(self.stop, str) else self.stop,
            sampling=self.get_sampling(
                max_tokens or self.max_tokens, "seed", "presence_penalty", "frequency_penalty"
            ),
        )

    def create_writer(self, model_name: str) -> "ChatWriter":
        return ChatWriter(model_name, bool((self.stream_options or {}).get("include_usage")))

    def _parse_tool_choice(self) -> tuple[ToolMode, list[str] | None]:
        match self.tool_choice or "auto":
            case "auto" | "none" | "required" as mode:
                return mode, None
            case {"function": {"name": str(name)}}:
                return "required", [name]
            case {"allowed_tools": {"mode": "auto" | "required" as mode, "tools": list(tools)}}:
                return mode, [ChatTool.model_validate(tool).function.name for tool in tools]
        raise ApiError(f"tool_choice={self.tool_choice!r:.80} is not valid", param="tool_choice")


class ChatWriter(ResponseWriter):
    def __init__(self, model_name: str, includes_usage: bool) -> None:
        super().__init__(model_name)
        self._includes_usage = includes_usage

    def build_body(self, reply: ModelReply) -> JsonObject:
        message: JsonObject = {"role": "assistant", "content": reply.text}
        if reply.calls:
            message |= {"content": None, "tool_calls": list(map(_format_call, reply.calls))}
        choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
        return self._build_object("chat.completion", choices=[choice], usage=_format_usage(reply))

    def write_start(self) -> str:
        return self._write_delta({"role": "assistant", "content": ""})

    def write_keep_alive(self) -> str:
        return ": keep-alive\n\n"

    def write_text(self, text: str) -> str:
        return self._write_delta({"content": text})

    def write_end(self, reply: ModelReply) -> str:
        events = [
            self._write_delta({"tool_calls": [{"index": index, **_format_call(call)}]})
            for index, call in enumerate(reply.calls)
        ]
        events.append(self._write_delta({}, reply.finish_reason))
        if self._includes_usage:
            events.append(self._write_chunk(choices=[], usage=_format_usage(reply)))
        return "".join(events) + "data: [DONE]\n\n"

    def write_error(self, error: ApiError) -> str:
        return format_event(error.to_openai(), is_named=False)

    def _write_delta(self, delta: JsonObject, finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._write_chunk(choices=[choice])

    def _write_chunk(self, **fields: Any) -> str:
        return format_event(self._build_object("chat.completion.chunk", **fields), is_named=False)

    def _build_object(self, kind: str, **fields: Any) -> JsonObject:
        identity = {"id": f"chatcmpl-{self.unique_id}", "object": kind, "created": self.created}
        return {**identity, "model": self.model_name, **fields}


def _format_call(call: ToolCall) -> JsonObject:
    function = {"name": call["name"], "arguments": dump_arguments(call)}
    return {"id": call["id"], "type": "function", "function": function}


def _format_usage(reply: ModelReply) -> JsonObject:
    return {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
    }
