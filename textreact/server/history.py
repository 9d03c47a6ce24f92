"""Convert the content and the turns of a request to LangChain messages."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
)
from pydantic_core import from_json

from textreact.messages import NOTICE, StepMetadata
from textreact.server.call_ids import decode_thought
from textreact.server.errors import ApiError

Content = str | list[dict[str, Any]] | None

_DATA_URL = re.compile(r"data:image/[\w.+-]+;base64,[A-Za-z0-9+/]+=*")
_MESSAGE_TYPES: dict[str, type[BaseMessage]] = {
    "system": SystemMessage,
    "developer": SystemMessage,
    "user": HumanMessage,
    "assistant": AIMessage,
}


def create_message(role: str, content: Content) -> BaseMessage:
    return _MESSAGE_TYPES[role](convert_content(content))


def convert_content(content: Content) -> Any:
    """Return a string if `content` is only text, and otherwise Chat Completions parts."""
    if not isinstance(content, list):
        return content or ""
    parts = [_convert_part(part) for part in content]
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


def parse_call(call_id: str, name: str, arguments: str | dict[str, Any]) -> ToolCall:
    try:
        args = from_json(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except ValueError:
        args = None
    if not isinstance(args, dict):
        raise ApiError(f"The arguments of {name!r:.80} are not a JSON object: {arguments!r:.80}")
    return ToolCall(name=name, args=args, id=call_id)


def create_step(calls: Sequence[ToolCall], content: Content = None) -> AIMessage:
    """Create an assistant message, with the thought that the id of one of `calls` carries."""
    thought = "".join(decode_thought(call["id"] or "") for call in calls)
    metadata = {"textreact": StepMetadata(thought=thought)}
    return AIMessage(convert_content(content), tool_calls=calls, response_metadata=metadata)


def create_result(call_id: str, content: Content, *, is_error: bool = False) -> ToolMessage:
    """Create a tool's result. Clients serialise a structured value, so JSON is taken for one."""
    message = ToolMessage(
        convert_content(content), tool_call_id=call_id, status="error" if is_error else "success"
    )
    if message.text.startswith(("{", "[")) and message.text.endswith(("}", "]")):
        with suppress(ValueError):
            from_json(message.text)
            message.response_metadata["textreact"] = StepMetadata(is_json=True)
    return message


def demote_system_messages(messages: Iterable[BaseMessage]) -> list[BaseMessage]:
    """Convert system messages after the start of the conversation to notices.

    The text style would move them to the system prompt, which would invalidate the prefix cache.
    """
    converted: list[BaseMessage] = []
    for message in messages:
        is_late = message.type == "system" and converted and converted[-1].type != "system"
        converted.append(HumanMessage(message.content, name=NOTICE) if is_late else message)
    return converted


def check_tool_results(messages: Iterable[BaseMessage]) -> None:
    """Reject a result that the prompt would omit, or would pair with the wrong call."""
    pending_ids: list[str | None] = []
    for message in messages:
        result_id = getattr(message, "tool_call_id", None)
        if result_id is None:
            pending_ids = [call["id"] for call in getattr(message, "tool_calls", ())]
        elif pending_ids.count(result_id) == 1:
            pending_ids.remove(result_id)
        else:
            raise ApiError(
                f"The tool result with the id {result_id!r:.80} must match exactly one call in the "
                "assistant message directly before it."
            )


def _convert_part(part: dict[str, Any]) -> dict[str, Any]:
    match part:
        case {"type": "text" | "input_text" | "output_text", "text": str(text)} | {
            "type": "refusal",
            "refusal": str(text),
        }:
            return {"type": "text", "text": text}
        case {"type": "image", "source": {"media_type": media_type, "data": data}}:
            return _create_image_part(f"data:{media_type};base64,{data}")
        case {"image_url": str(url) | {"url": str(url)}} | {"source": {"url": str(url)}}:
            return _create_image_part(url)
    raise ApiError(f"A content part must be text or a base64 image, but one is {part!r:.80}")


def _create_image_part(url: str) -> dict[str, Any]:
    # Some providers' clients fetch a URL or open a path from this process.
    if not _DATA_URL.fullmatch(url):
        raise ApiError(f"An image must be sent as base64 data, but one is {url!r:.80}")
    return {"type": "image_url", "image_url": {"url": url}}
