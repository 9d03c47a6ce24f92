"""The tools of one conversation, with a log of every change that they make to its state."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import wraps
from threading import Lock
from typing import Any

from langchain_core.tools import StructuredTool

State = dict[str, Any]
"""Maps a record's key to its value. The value None, like an absent key, means no record."""


@dataclass(frozen=True)
class Write:
    """A tool call that changed the state: the text that it returned, and the new values."""

    result: str
    changes: State


class Environment:
    """Wraps `tools` so that they run one at a time, and compares `read_state()` around each call.

    A tool that changes the state must return a string, by which the scorer finds the call's turn.
    """

    def __init__(
        self, tools: Sequence[Callable[..., Any] | StructuredTool], read_state: Callable[[], State]
    ) -> None:
        self.read_state = read_state
        self.initial_state = deepcopy(read_state())
        self.writes: list[Write] = []
        self._lock = Lock()
        self.tools = [
            tool.model_copy(update={"func": self._log_writes(tool.func)})
            if isinstance(tool, StructuredTool)
            else self._log_writes(tool)
            for tool in tools
        ]

    def _log_writes(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call_tool(*args: Any, **kwargs: Any) -> Any:
            with self._lock:
                before = deepcopy(self.read_state())
                result = function(*args, **kwargs)
                after = deepcopy(self.read_state())
                keys = [key for key in before | after if before.get(key) != after.get(key)]
                if keys:
                    self.writes.append(Write(result, {key: after.get(key) for key in keys}))
                return result

        return call_tool


def append_record(state: State, prefix: str, value: Any) -> None:
    """Store `value` under the first unused key of `prefix/1`, `prefix/2` and so on."""
    record_count = sum(key.startswith(f"{prefix}/") for key in state)
    state[f"{prefix}/{record_count + 1}"] = value
