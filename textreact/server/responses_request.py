"""A request in OpenAI's Responses format."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel, Field, field_validator

from textreact.server.errors import ApiError
from textreact.server.history import (
    Content,
    create_message,
    create_result,
    create_step,
    parse_call,
)
from textreact.server.responses_writer import ResponsesWriter
from textreact.server.wire import (
    FunctionTool,
    JsonObject,
    ModelRequest,
    OutputFormat,
    TokenLimit,
    ToolMode,
    WireRequest,
)

_STATELESS = "this server stores nothing, so send the whole conversation in input"
_CUSTOM_TOOL_SCHEMA = {
    "type": "object",
    "properties": {"input": {"type": "string"}},
    "required": ["input"],
}


class NamespacedName(BaseModel):
    name: str = ""
    namespace: str | None = None

    @property
    def qualified_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name


class ResponsesTool(NamespacedName):
    type: str
    description: str | None = None
    parameters: JsonObject | None = None
    tools: list["ResponsesTool"] = []

    def flatten(self) -> Iterator["ResponsesTool"]:
        """Yield the tools that the client runs. Any other type is a tool that OpenAI hosts."""
        if self.type in ("function", "custom"):
            yield self
        for tool in self.tools if self.type == "namespace" else ():
            yield from tool.model_copy(update={"namespace": self.name}).flatten()

    def to_function(self) -> FunctionTool:
        schema = _CUSTOM_TOOL_SCHEMA if self.type == "custom" else self.parameters
        return FunctionTool(
            name=self.qualified_name, description=self.description, parameters=schema
        )

    def get_call_fields(self) -> JsonObject:
        """Return the fields that identify this tool in an output item."""
        kind = "custom_tool_call" if self.type == "custom" else "function_call"
        return {"type": kind, **self.model_dump(include={"name", "namespace"}, exclude_none=True)}


class MessageItem(BaseModel):
    type: Literal["message"]
    role: Literal["system", "developer", "user", "assistant"]
    content: Content = None

    def to_message(self) -> BaseMessage:
        return create_message(self.role, self.content)


class CallItem(NamespacedName):
    type: Literal["function_call", "custom_tool_call"]
    call_id: str
    arguments: str | JsonObject = ""
    input: str = ""

    def to_message(self) -> BaseMessage:
        arguments = self.arguments if self.type == "function_call" else {"input": self.input}
        return create_step([parse_call(self.call_id, self.qualified_name, arguments)])


class CallOutputItem(BaseModel):
    type: Literal["function_call_output", "custom_tool_call_output"]
    call_id: str
    output: Content = None

    def to_message(self) -> BaseMessage:
        return create_result(self.call_id, self.output)


InputItem = Annotated[MessageItem | CallItem | CallOutputItem, Field(discriminator="type")]


class TextOptions(BaseModel):
    format: OutputFormat | None = None


class ResponsesRequest(WireRequest):
    previous_response_id: Any = None
    conversation: Any = None
    prompt: Any = None
    background: Any = None
    input: list[InputItem] = []
    instructions: str | None = None
    tools: list[ResponsesTool] | None = None
    tool_choice: Any = None
    parallel_tool_calls: bool | None = None
    text: TextOptions | None = None
    max_output_tokens: TokenLimit = None

    @field_validator("input", mode="before")
    @classmethod
    def normalize_input(cls, value: Any) -> Any:
        """Expand a string to a message, add the default type, and remove reasoning items."""
        items = [{"role": "user", "content": value}] if isinstance(value, str) else value
        if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
            return value
        if any(item.get("type") == "item_reference" for item in items):
            message = f"item_reference is not supported: {_STATELESS}"
            raise ApiError(message, code="unsupported_parameter", param="input")
        return [{"type": "message", **item} for item in items if item.get("type") != "reasoning"]

    def to_model_request(self) -> ModelRequest:
        self.reject_fields(
            _STATELESS, "previous_response_id", "conversation", "prompt", "background"
        )
        tool_mode, allowed_tool_names = self._parse_tool_choice()
        return ModelRequest(
            messages=self._build_messages(),
            tools=[tool.to_function() for tool in self._flatten_tools()],
            tool_mode=tool_mode,
            allowed_tool_names=allowed_tool_names,
            allows_parallel_calls=self.parallel_tool_calls is not False,
            output_format=self.text.format if self.text else None,
            sampling=self.get_sampling(self.max_output_tokens),
        )

    def create_writer(self, model_name: str) -> ResponsesWriter:
        settings = {
            "tools": [tool.model_dump(exclude_unset=True) for tool in self.tools or ()],
            "tool_choice": self.tool_choice or "auto",
            "parallel_tool_calls": self.parallel_tool_calls is not False,
        }
        call_fields = {t.qualified_name: t.get_call_fields() for t in self._flatten_tools()}
        return ResponsesWriter(model_name, settings, call_fields)

    def _flatten_tools(self) -> list[ResponsesTool]:
        return [tool for entry in self.tools or () for tool in entry.flatten()]

    def _build_messages(self) -> list[BaseMessage]:
        """Convert the items. The calls of one reply are separate items, and become one message."""
        messages = [create_message("system", self.instructions)] if self.instructions else []
        for item in self.input:
            message = item.to_message()
            match [*messages[-1:], message]:
                case AIMessage() as first, AIMessage() as last if (
                    first.tool_calls or last.tool_calls
                ):
                    text = "\n".join(filter(None, (first.text, last.text)))
                    messages[-1] = create_step(first.tool_calls + last.tool_calls, text)
                case _:
                    messages.append(message)
        return messages

    def _parse_tool_choice(self) -> tuple[ToolMode, list[str] | None]:
        match self.tool_choice or "auto":
            case "auto" | "none" | "required" as mode:
                return mode, None
            case {"type": "function" | "custom"} as tool:
                return "required", [NamespacedName.model_validate(tool).qualified_name]
            case {"mode": "auto" | "required" as mode, "tools": list(entries)}:
                tools = [t for e in entries for t in ResponsesTool.model_validate(e).flatten()]
                return mode, [tool.qualified_name for tool in tools]
        message = f"tool_choice={self.tool_choice!r:.80} is not supported"
        raise ApiError(message, param="tool_choice")
