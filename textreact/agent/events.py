"""Derive the events of `Agent.stream` from the items of the graph's stream."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langgraph.types import Interrupt

from textreact.agent.results import Event, Run
from textreact.messages import MessageGroup
from textreact.text.content import format_content
from textreact.text.prompting.render import render_call


class EventReader:
    """Emits one action event and one observation event for each call, in the written order.

    Both are read from the state, so a call that a resumed run finds there is not reported again.
    """

    def __init__(self) -> None:
        self.state: Mapping[str, Any] = {}
        self.interrupts: list[Interrupt] = []
        self._reply_id: str | None = None
        self._observation_count = 0
        self._has_streamed_answer = False

    def set_initial_state(self, state: Mapping[str, Any]) -> None:
        """Treat the calls and results in `state` as reported."""
        self._read_state(state)

    def read_item(self, mode: str, item: Any) -> list[Event]:
        if mode == "values":
            # Each task's interrupts come in an item of their own.
            self.interrupts += item.get("__interrupt__", ())
            is_initial = not self.state
            events = self._read_state(item)
            return [] if is_initial else events
        if not isinstance(item, Event):
            return []
        self._has_streamed_answer = item.kind == "answer"
        return [item]

    def build_final_events(self, run: Run) -> list[Event]:
        # A tool's direct answer, and prose that was accepted as one, have not been streamed.
        needs_answer = run.status == "answered" and not self._has_streamed_answer
        return [*([Event("answer", run.answer or "")] * needs_answer), Event("done", run=run)]

    def _read_state(self, state: Mapping[str, Any]) -> list[Event]:
        self.state = state
        if not (step := _find_latest_step(state.get("messages", ()))):
            return []
        events = []
        if step.head.id != self._reply_id:
            self._reply_id, self._observation_count = step.head.id, 0
            for call, action in zip(step.calls, step.actions, strict=True):
                separator = "" if call is step.calls[-1] else "\n"
                events.append(_build_event("action", render_call(action) + separator, call))
        for call, result in step.pair_leading_results()[self._observation_count :]:
            events.append(_build_event("observation", format_content(result.content), call))
            self._observation_count += 1
        return events


def _find_latest_step(messages: Sequence[BaseMessage]) -> MessageGroup | None:
    """Return the newest reply that has calls. A tool's `Command` may have added other messages."""
    results: list[ToolMessage] = []
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            results.append(message)
        elif isinstance(message, AIMessage) and message.tool_calls:
            return MessageGroup(message, results[::-1])
    return None


def _build_event(kind: Literal["action", "observation"], text: str, call: ToolCall) -> Event:
    # The arguments are copied, because the graph has yet to store and run the call.
    return Event(kind, text, tool=call["name"], args=deepcopy(call["args"]), call_id=call["id"])
