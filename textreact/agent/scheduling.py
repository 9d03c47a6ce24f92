"""Decide which calls of a reply run next, so that a side effect happens at most once and in order.

Every decision is read from the history, so any process can continue a step.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool

from textreact.messages import (
    MessageGroup,
    build_error_result,
    find_question_index,
    get_exact_calls,
    get_metadata,
    group_messages,
    has_run,
    iter_groups_backwards,
)
from textreact.text.content import format_content
from textreact.text.prompting.templates import render_notice
from textreact.text.schema.shapes import get_fields, get_parameters_shape
from textreact.text.types import ToolSpec
from textreact.tools.annotations import Effect, get_effect


@dataclass(frozen=True)
class Batch:
    skipped: list[ToolMessage]
    """Results for the calls before `calls` that must not run."""
    calls: list[ToolCall]
    """Consecutive read-only calls, or one other call."""
    is_last: bool


class CallScheduler:
    def __init__(
        self,
        tools: Sequence[BaseTool],
        specs: Sequence[ToolSpec],
        guarded: Collection[str],
        thread_bound_tools: Collection[str],
    ) -> None:
        """`guarded` names the tools whose every call needs approval.

        `thread_bound_tools` run on the caller's thread, and so one call at a time.
        """
        self.guarded, self.thread_bound_tools = guarded, thread_bound_tools
        self.effects: Mapping[str, Effect] = {tool.name: get_effect(tool) for tool in tools}
        self.repeatable_tools = {n for n, effect in self.effects.items() if effect == "repeatable"}
        self._defaults = {spec.name: _get_defaults(spec) for spec in specs}

    def can_repeat(self, tool_name: str) -> bool:
        return self.effects.get(tool_name) in ("read_only", "repeatable")

    def is_same_call(self, first: ToolCall, second: ToolCall) -> bool:
        """An omitted argument equals its default."""
        if first["name"] != second["name"]:
            return False
        defaults = self._defaults.get(first["name"], {})
        return bool(defaults | first["args"] == defaults | second["args"])

    def plan_batch(self, history: Sequence[BaseMessage]) -> Batch:
        """Return the next calls of the reply at the end of `history`."""
        step = next(iter_groups_backwards(history))
        pending, skipped = step.get_pending_calls(), []
        while pending and (result := self._skip_call(pending[0], step, history)):
            skipped.append(result)
            del pending[0]
        calls = list(takewhile(self._can_run_in_parallel, pending)) or pending[:1]
        return Batch(skipped, calls, is_last=len(calls) == len(pending))

    def _is_read_only(self, call: ToolCall) -> bool:
        return self.effects.get(call["name"]) == "read_only"

    def _can_run_in_parallel(self, call: ToolCall) -> bool:
        return self._is_read_only(call) and call["name"] not in self.thread_bound_tools

    def _skip_call(
        self, call: ToolCall, step: MessageGroup, history: Sequence[BaseMessage]
    ) -> ToolMessage | None:
        """Return the result that stands in for `call`, or None if it may run."""
        if self._is_read_only(call):
            return None
        needs_check = not (self.can_repeat(call["name"]) or call["name"] in self.guarded)
        if needs_check and (earlier := self._find_binding_result(call, history)):
            text = render_notice("held_repeat", format_content(earlier.content))
            held = build_error_result(call, text, {"skipped": "repeat"})
            return held.model_copy(update={"status": earlier.status})
        # The earlier call may still be running, so a later one could overtake it.
        if any(
            _is_unknown(r) and self.effects.get(r.name or "") != "read_only" for r in step.results
        ):
            return build_error_result(call, render_notice("blocked_call"), {"skipped": "blocked"})
        return None

    def _find_binding_result(
        self, call: ToolCall, history: Sequence[BaseMessage]
    ) -> ToolMessage | None:
        """Return the result of an earlier, equal call that keeps `call` from running."""
        start = find_question_index(history)
        for earlier, result in _iter_interrupted_calls(history[:start]):
            if self.is_same_call(call, earlier):
                return result
        # Most calls are new, and this test is much cheaper than pairing every call with its result.
        replies = (message for message in history[start:] if isinstance(message, AIMessage))
        calls = (other for reply in replies for other in get_exact_calls(reply))
        if sum(self.is_same_call(call, other) for other in calls) == 1:
            return None
        binding: ToolMessage | None = None
        seen: list[ToolCall] = []
        for earlier, result in _iter_started_calls(history[start:]):
            if self.is_same_call(call, earlier):
                if _is_unknown(result) or self.effects.get(call["name"]) == "destructive":
                    return result
                binding = result
            elif not any(self.is_same_call(earlier, other) for other in seen):
                binding = None
                seen.append(earlier)
        return binding


def _iter_started_calls(turn: Sequence[BaseMessage]) -> Iterator[tuple[ToolCall, ToolMessage]]:
    *earlier, current = group_messages(turn)
    pending_ids = {call["id"] for call in current.get_pending_calls()}
    pairs = [pair for group in earlier for pair in group.pair_results()]
    pairs += [pair for pair in current.pair_results() if pair[0]["id"] not in pending_ids]
    return (pair for pair in pairs if has_run(pair[1]))


def _iter_interrupted_calls(
    earlier_turns: Sequence[BaseMessage],
) -> Iterator[tuple[ToolCall, ToolMessage]]:
    """Yield the calls with an unknown outcome since the last answer.

    The user has not been told of these, so the new question is not a decision to repeat them.
    """
    for group in iter_groups_backwards(earlier_turns):
        if group.head.type == "ai" and not (group.calls or "error" in get_metadata(group.head)):
            return
        yield from (pair for pair in group.pair_results() if _is_unknown(pair[1]))


def _is_unknown(result: ToolMessage) -> bool:
    return get_metadata(result).get("unknown_outcome", False)


def _get_defaults(spec: ToolSpec) -> dict[str, Any]:
    fields = get_fields(get_parameters_shape(spec.parameters))
    return {
        name: s["default"] for name, s in fields.items() if isinstance(s, dict) and "default" in s
    }
