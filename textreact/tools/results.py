"""Convert what a tool returns or raises to a `ToolMessage` whose content is text."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, MappingView, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import ToolException
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from textreact.messages import StepMetadata
from textreact.text.content import format_content, format_media_block, is_block_list
from textreact.text.prompting.templates import render_macro
from textreact.text.redaction import find_environment_secrets, redact_secrets
from textreact.text.schema.errors import format_validation_error

MAX_ITERATOR_ITEMS = 100_000
"""How many items are read from an iterator, which may be infinite."""
_MAX_INTEGER_BITS = 14_000  # `str` and `json` reject an int of more than 4,300 digits.


class UnknownOutcomeError(ToolException):
    """The call started, and it is not known whether it took effect."""


def render_result(macro: str, *arguments: object) -> str:
    return render_macro("tool_results", macro, *arguments)


def create_error(macro: str, *arguments: object) -> ToolException:
    """Create an error whose message is `macro` of the template `tool_results`."""
    return ToolException(render_result(macro, *arguments))


def truncate_items(items: list[Any]) -> list[Any]:
    """Replace the items after `MAX_ITERATOR_ITEMS` with a note."""
    if len(items) <= MAX_ITERATOR_ITEMS:
        return items
    return [*items[:MAX_ITERATOR_ITEMS], render_result("more_items", MAX_ITERATOR_ITEMS)]


def build_result_message(call: ToolCall, value: Any, artifact: Any = None) -> ToolMessage:
    """Return a message with `value` as text or JSON. Binary data and media go in the artifact."""
    binary_values: list[bytes] = []
    try:
        data = _to_json_value(value, binary_values)
    except RecursionError:  # `value` contains itself.
        data = repr(value)
    if format_media_block(data):
        data = [data]
    message = ToolMessage(
        data if isinstance(data, str) else "",
        artifact=(binary_values or None) if artifact is None else artifact,
        tool_call_id=call["id"],
        name=call["name"],
    )
    if isinstance(data, list) and (is_block_list(data) or any(map(format_media_block, data))):
        message.content = data
    elif not isinstance(data, str):
        _set_json_content(message, data)
    return normalize_message(message)


def build_error_message(call: ToolCall, error: BaseException, is_read_only: bool) -> ToolMessage:
    message = ToolMessage("", tool_call_id=call["id"], name=call["name"], status="error")
    if isinstance(error, ValidationError):
        cause = format_validation_error(error)
    else:
        cause = (
            str(error) if isinstance(error, ToolException) else f"{type(error).__name__}: {error}"
        )
    if isinstance(error, UnknownOutcomeError) and not is_read_only:
        cause = render_result("unknown_outcome", cause)
        update_metadata(message, StepMetadata(unknown_outcome=True))
    message.content = render_result("error", cause)
    return normalize_message(message)


def normalize_message(message: ToolMessage) -> ToolMessage:
    """Replace the content of `message` with storable text, without secrets if it is an error."""
    blocks = message.content
    text = format_content(blocks)
    # langchain-mcp-adapters and `mcp_tools` put MCP's `structuredContent` under this key.
    is_structured = isinstance(message.artifact, dict) and "structured_content" in message.artifact
    if isinstance(blocks, list) and any(map(format_media_block, blocks)):
        if message.artifact is None:
            message.artifact = blocks
        elif is_structured:
            message.artifact = message.artifact | {"content": blocks}
    if is_structured and text in ("", "[]"):
        _set_json_content(message, message.artifact["structured_content"])
        text = str(message.content)
    if message.status == "error":
        text = redact_secrets(text, find_environment_secrets())
    message.content = text.encode(errors="replace").decode()  # Providers reject lone surrogates.
    return message


def update_metadata(message: ToolMessage, metadata: StepMetadata) -> None:
    message.response_metadata.setdefault("textreact", {}).update(metadata)


def _set_json_content(message: ToolMessage, data: Any) -> None:
    message.content = json.dumps(data, ensure_ascii=False, default=str)
    update_metadata(message, StepMetadata(is_json=True))


def _to_json_value(value: Any, binary_values: list[bytes]) -> Any:
    """Return `value` in JSON's types, and append bytes that are not UTF-8 to `binary_values`."""
    if isinstance(value, int) and value.bit_length() > _MAX_INTEGER_BITS:
        return str(Decimal(value))
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            binary_values.append(bytes(value))
            return render_result("binary", len(binary_values[-1]))
    if isinstance(value, BaseModel):
        return _to_json_value(value.model_dump(), binary_values)
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        # As in `repr`, a field with repr=False stays hidden: it may be a credential.
        value = {field.name: getattr(value, field.name) for field in fields if field.repr}
    if isinstance(value, Mapping) or (isinstance(value, Sequence) and hasattr(value, "keys")):
        return {
            str(_to_json_value(key, binary_values)): _to_json_value(item, binary_values)
            for key, item in dict(value).items()
        }
    if isinstance(value, Iterator):
        value = truncate_items(list(islice(value, MAX_ITERATOR_ITEMS + 1)))
    elif isinstance(value, set | frozenset):
        with suppress(TypeError):
            value = sorted(value)
    elif hasattr(value, "tolist"):  # NumPy's `str` omits the middle of an array.
        return _to_json_value(value.tolist(), binary_values)
    if isinstance(value, Sequence | Set | MappingView) and not isinstance(value, str):
        return [_to_json_value(item, binary_values) for item in value]  # type: ignore[union-attr]
    return to_jsonable_python(value, fallback=str)
