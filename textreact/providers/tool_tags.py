"""Write and read tool calls as text, for chat templates whose calls the server cannot parse."""

import json
import re
from collections.abc import Sequence
from enum import Enum
from typing import Any
from uuid import uuid4

from langchain_core.messages.tool import ToolCall, ToolCallChunk, tool_call_chunk

from textreact.text.markup import defuse_tokens
from textreact.text.parsing.native import parse_native_content
from textreact.text.toolset import Toolset
from textreact.text.types import ToolSpec

OPEN_TAG, CLOSE_TAG, CALL_TOKEN = "<tool_call>", "</tool_call>", "<|tool_call|>"
CALL_MARKERS = (OPEN_TAG, CALL_TOKEN)
THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
# A small model that is only told to make no call still copies the calls in its history.
NO_CALL_GRAMMAR = (
    "start: TEXT\n"
    rf"TEXT: /[^<\s](?s:.*)/ & ~/(?s:.*){OPEN_TAG}(?s:.*)/ & ~/\[\s*\{{(?s:.*)/"
)
_MARKER = re.compile("|".join(map(re.escape, CALL_MARKERS)))
_SEPARATOR = re.compile(rf"(?:\s|{_MARKER.pattern}|{CLOSE_TAG})*")


class CallFormat(Enum):
    """How a model was trained to write its calls."""

    TAGGED_LIST = f"{OPEN_TAG}{{}}{CLOSE_TAG}"  # SmolLM2
    TAGGED_OBJECTS = f"{OPEN_TAG}\n{{}}\n{CLOSE_TAG}"  # Hermes, SmolLM3
    TOKEN_AND_LIST = f"{CALL_TOKEN}{{}}"  # Granite 3

    @classmethod
    def detect(cls, chat_template: str) -> "CallFormat":
        return cls.TOKEN_AND_LIST if CALL_TOKEN in chat_template else cls.TAGGED_OBJECTS

    def write(self, calls: Sequence[ToolCall]) -> str:
        objects = [{"name": call["name"], "arguments": call["args"]} for call in calls]
        values: list[Any] = objects if self is CallFormat.TAGGED_OBJECTS else [objects]
        return "\n".join(self.value.format(dump_json(value)) for value in values)


class ToolCallExtractor:
    """Split a streamed reply into text and calls, withholding text that may turn out to be one."""

    def __init__(self, tools: Sequence[dict[str, Any]]) -> None:
        self._tools = tools
        self._withheld = ""
        self.has_text = False
        self.has_marker = False

    def feed(self, text: str) -> str:
        """Add `text` to the reply, and return the part that is certainly not a call."""
        text = self._withheld + text
        end = self._find_possible_call(text) if self._tools else len(text)
        self._withheld = text[end:]
        self.has_text = self.has_text or bool(text[:end].strip())
        return text[:end]

    def close(self) -> tuple[str, list[ToolCallChunk]]:
        """Return the remaining text and the calls. Marked text that is unreadable is one call."""
        text = self._withheld
        if text.startswith(THINK_OPEN):
            text = text.partition(THINK_CLOSE)[2].lstrip()
        marker = _MARKER.search(text)
        self.has_marker = bool(marker)
        start = marker.start() if marker else 0
        calls = _read_json_calls(text[start:]) if text else None
        if calls is None and (marker or not self.has_text):
            calls = self._parse_calls(text[start:])
        if not marker and not calls:
            return text, []
        # LangChain would complete truncated JSON. After its marker, the text stays invalid.
        named_arguments = [("", text[start:])] if calls is None else calls
        return text[:start], [
            tool_call_chunk(name=name, args=arguments, id=f"call_{uuid4().hex}", index=index)
            for index, (name, arguments) in enumerate(named_arguments)
        ]

    def _find_possible_call(self, text: str) -> int:
        stripped = text.lstrip()
        if not self.has_text and (
            stripped.startswith(("[", "{", "`")) or THINK_OPEN.startswith(stripped[:7])
        ):
            return len(text) - len(stripped)
        for match in re.finditer("<", text):
            rest = text[match.start() : match.start() + len(CALL_TOKEN)]
            if any(marker.startswith(rest[: len(marker)]) for marker in CALL_MARKERS):
                return match.start()
        return len(text)

    def _parse_calls(self, text: str) -> list[tuple[str, str]] | None:
        """Read calls that are not strict JSON."""
        functions = [tool["function"] for tool in self._tools]
        specs = [ToolSpec(f["name"], "", f.get("parameters", {})) for f in functions]
        actions = parse_native_content(text, Toolset(specs)).actions if text else ()
        return [(action.tool, json.dumps(action.args)) for action in actions] or None


def _read_json_calls(text: str) -> list[tuple[str, str]] | None:
    """Read strict JSON calls as written, so that the caller can report a wrong name or argument."""
    calls = []
    position = 0
    try:
        while position == 0 or _MARKER.search(text, position):
            separator = _SEPARATOR.match(text, position)
            assert separator
            value, position = json.JSONDecoder().raw_decode(text, separator.end())
            for call in value if isinstance(value, list) else [value]:
                calls.append((str(call["name"]), json.dumps(call["arguments"])))
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return calls


def dump_json(value: object) -> str:
    """Serialise `value` for a prompt, without chat control tokens."""
    return defuse_tokens(json.dumps(value, ensure_ascii=False))
