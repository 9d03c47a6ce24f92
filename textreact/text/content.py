"""Convert message content, which may hold images and other blocks, to text."""

import json
from typing import Any

from textreact.text.prompting.templates import render_macro

_MEDIA_TYPES = ("image", "image_url", "audio", "input_audio", "video", "file", "document")
# The fields of LangChain's, OpenAI's, Anthropic's and MCP's blocks. A dict with any other field is
# ordinary data, and reducing it to a text or a placeholder would lose that field.
_COMMON_FIELDS = {"type", "cache_control"}
_MIME_TYPE_FIELDS = ("mime_type", "mimeType", "media_type", "format")
_REFERENCE_FIELDS = ("filename", "url", "file_id")
_PAYLOAD_FIELDS = ("base64", "data", "file_data")
_OPTION_FIELDS = ("source_type", "detail", "index", "annotations", "extras")
_MEDIA_FIELDS = {*_MIME_TYPE_FIELDS, *_REFERENCE_FIELDS, *_PAYLOAD_FIELDS, *_OPTION_FIELDS}


def format_content(content: str | list[Any]) -> str:
    """Return a `ToolMessage`'s content as text, with a placeholder for each media block.

    A list of content blocks becomes one line for each block. Any other list becomes JSON.
    """
    if isinstance(content, str):
        return content
    if is_block_list(content):
        return "\n".join(_get_block_text(block) or "" for block in content)
    items = [format_media_block(item) or item for item in content]
    return json.dumps(items, ensure_ascii=False, default=str)


def is_block_list(content: list[Any]) -> bool:
    """Return whether `content` has only text and media blocks, and is not a list of strings."""
    return any(isinstance(item, dict) for item in content) and all(
        _get_block_text(item) is not None for item in content
    )


def format_media_block(block: Any) -> str | None:
    """Return the placeholder for an image, audio, video or file block; None for other values."""
    if not isinstance(block, dict) or block.get("type") not in _MEDIA_TYPES:
        return None
    fields = _get_own_fields(block)
    # OpenAI nests the fields under the block's type, and Anthropic under "source".
    for key in (block["type"], "source"):
        if isinstance(fields.get(key), dict):
            fields |= _get_own_fields(fields.pop(key))
    if "image_url" in fields:
        fields["url"] = fields.pop("image_url")
    if not fields.keys() <= _MEDIA_FIELDS:
        return None
    details = [str(fields[key]) for key in _MIME_TYPE_FIELDS + _REFERENCE_FIELDS if fields.get(key)]
    if not details and not fields.keys() & {"base64", "file_data"}:
        return None
    # A data URL is reduced to its MIME type.
    details = [
        text[5:].partition(",")[0].removesuffix(";base64") if text.startswith("data:") else text
        for text in details
    ]
    kind = block["type"].removeprefix("input_").removesuffix("_url")
    return render_macro("tool_results", "media", kind, details)


def _get_block_text(block: Any) -> str | None:
    if isinstance(block, str):
        return block
    if isinstance(block, dict) and block.get("type") == "text":
        is_text = _get_own_fields(block).keys() == {"text"} and isinstance(block["text"], str)
        return block["text"] if is_text else None
    return format_media_block(block)


def _get_own_fields(block: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of `block`, except common ones and an id that LangChain generated."""
    return {
        key: value
        for key, value in block.items()
        if key not in _COMMON_FIELDS and not (key == "id" and str(value).startswith("lc_"))
    }
