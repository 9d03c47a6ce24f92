"""Extract calls from a JSON object, under the key names of any framework or model family."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from textreact.text.parsing.binding import bind_value
from textreact.text.parsing.errors import ParseException
from textreact.text.parsing.grammar import get_terminal
from textreact.text.schema.coercion import to_json_value
from textreact.text.toolset import ToolBinder

# Keys are compared in lower case, without spaces, hyphens and underscores.
_NAME_KEYS = ("action", "tool", "toolname", "actionname", "function", "functionname", "name")
_INPUT_KEYS = (
    *("actioninput", "toolinput", "arguments", "parameters", "args", "params", "input", "inputs"),
    *("toolargs", "toolarguments", "actionargs", "kwargs"),
)
_NESTING_KEYS = (
    *("toolcalls", "toolcall", "functioncall", "function", "tooluse", "tool"),
    *("actions", "action", "command"),
)
_THOUGHT_KEYS = ("thought", "thoughts", "reasoning", "reason")
_METADATA_KEYS = (
    *_THOUGHT_KEYS,
    "id",
    "type",
    "index",
    "toolcallid",
    "callid",
    "observation",
    "finalanswer",
)
_ANSWER_KEYS = (
    "answer",
    "finalanswer",
    "text",
    "response",
    "result",
    "output",
    "message",
    "content",
)


@dataclass(frozen=True)
class JsonCall:
    members: dict[str, Any]

    def find_key(self, *names: str) -> str | None:
        """Return the key of `members` whose normalized form comes first in `names`."""
        spellings = {_normalize_key(key): key for key in self.members}
        return next((spellings[name] for name in names if name in spellings), None)

    def get_value(self, *names: str) -> Any:
        key = self.find_key(*names)
        return None if key is None else self.members[key]

    def get_thought(self) -> str:
        thought = self.get_value(*_THOUGHT_KEYS)
        return str(thought) if isinstance(thought, str) else ""

    def get_name(self) -> str | None:
        """Return the tool name, "Final Answer", or None if the object is not a call."""
        name = self.get_value(*_NAME_KEYS)
        if isinstance(name, str) and not get_terminal("NO_INPUT").fullmatch(name):
            return name
        return "Final Answer" if self.find_key("finalanswer") else None

    def has_call_keys(self) -> bool:
        """Whether the keys identify a call, unlike those of {"name": "Ana", "age": 31}."""
        return self.find_key(*_INPUT_KEYS, "action", "tool", "finalanswer") is not None

    def iterate_calls(self) -> Iterator["JsonCall"]:
        nested = self.get_value(*_NESTING_KEYS)
        if isinstance(nested, dict | list) and not isinstance(self.get_value(*_NAME_KEYS), str):
            for inner in nested if isinstance(nested, list) and nested else [nested]:
                yield from JsonCall(inner if isinstance(inner, dict) else {}).iterate_calls()
        else:
            yield self

    def bind_arguments(self, tool: ToolBinder) -> dict[str, Any]:
        input_key, rest = self.find_key(*_INPUT_KEYS), self._get_other_members()
        if input_key is None:
            return {
                k: v
                for k, v in rest.items()
                if k in tool.types or _normalize_key(k) not in _METADATA_KEYS
            }
        if outside := [key for key in rest if _normalize_key(key) not in _METADATA_KEYS]:
            raise ParseException(
                "argument_outside_input", name=outside[0][:80], input_key=input_key
            )
        return bind_value(tool, self.members[input_key])

    def get_answer(self) -> str:
        key = self.find_key("finalanswer", *_INPUT_KEYS, *_ANSWER_KEYS)
        return "" if key is None else to_answer_text(self.members[key])

    def _get_other_members(self) -> dict[str, Any]:
        used = (self.find_key(*_NAME_KEYS), self.find_key(*_INPUT_KEYS))
        return {key: value for key, value in self.members.items() if key not in used}


def is_wrapped_answer(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and len(value) == 1
        and _normalize_key(next(iter(value))) in _ANSWER_KEYS
    )


def to_answer_text(value: Any) -> str:
    """Return `value` as an answer: a string unchanged, and other data as JSON."""
    if is_wrapped_answer(value):
        [value] = value.values()
    if value == {} or to_json_value(value) is None:
        return ""
    is_data = isinstance(value, dict | list)
    return json.dumps(to_json_value(value), ensure_ascii=False) if is_data else str(value)


def _normalize_key(key: str) -> str:
    return re.sub("[ _-]", "", key).lower()
