"""Detect tools whose state carries over from one episode to the next.

Every episode must start from the same state. If it does, the same call after the same earlier
side effects returns the same result in every episode.
"""

import hashlib
import json
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from textreact.evals.experiment import Episode
from textreact.tools.annotations import get_effect

TOOL_RESULTS = "tool_results"
"""The key in `Episode.extra` of a list of [tool name, call checksum, result checksum]."""
SCENARIO_ADVICE = "Use Scenario, which creates a new environment for every episode."

_EXCEPTION = "exception"


class ToolResultRecorder(BaseCallbackHandler):
    """Records a checksum of each call and result of the tools in one episode."""

    run_inline = True

    def __init__(self) -> None:
        self._read_only_tools: set[str] = set()
        self._history_checksum = ""
        self._running: dict[UUID, tuple[str, str]] = {}
        self._results: list[list[str]] = []

    def attach_to_tool(self, tool: BaseTool) -> BaseTool:
        """Return a copy of `tool` that reports to this recorder."""
        if get_effect(tool) == "read_only":
            self._read_only_tools.add(tool.name)
        callbacks = tool.callbacks or []
        handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks
        return tool.model_copy(update={"callbacks": [*handlers, self]})

    def add_results(self, episode: Episode) -> Episode:
        recorded = {TOOL_RESULTS: list(self._results)} if self._results else {}
        return replace(episode, extra=episode.extra | recorded)

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any
    ) -> None:
        name = serialized["name"]
        checksum = _compute_checksum([self._history_checksum, name, kwargs["inputs"] or input_str])
        self._running[run_id] = name, checksum
        if name not in self._read_only_tools:
            self._history_checksum = checksum

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        result = output.content if isinstance(output, ToolMessage) else output
        self._results.append([*self._running.pop(run_id), _compute_checksum(result)])

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._results.append([*self._running.pop(run_id), _EXCEPTION])


class SharedStateDetector:
    """Compares the recorded tool results of all episodes in a run."""

    def __init__(self) -> None:
        self._results: dict[str, str] = {}

    def check_episode(self, episode: Episode) -> None:
        """Raise ValueError if a call in `episode` had a different result in an earlier episode."""
        for tool_name, call, result in episode.extra.get(TOOL_RESULTS, ()):
            if result == _EXCEPTION and call not in self._results:
                continue  # It may be transient, so it does not become the expected result.
            if self._results.setdefault(call, result) != result:
                raise ValueError(
                    f"The tool {tool_name!r} returned different results for the same call in two "
                    "episodes, so the episodes appear to share state that cannot be reset, and "
                    f"the scores would be wrong. {SCENARIO_ADVICE} If no tool has side effects, "
                    "declare each with annotate_tool(read_only=True)."
                )


def _compute_checksum(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
