"""Render a growing history as prompt turns, without rendering its old part again at every step.

Without the cache, a step's cost grows with the history and soon exceeds the rest of the step's.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from langchain_core.messages import BaseMessage, SystemMessage, ToolMessage

from textreact.messages import (
    MessageGroup,
    add_turn,
    build_example_messages,
    find_question_index,
    get_metadata,
    group_messages,
    is_question,
    remove_old_repairs,
)
from textreact.text.content import format_content
from textreact.text.prompting.examples import Example
from textreact.text.prompting.quoting import quote_observation

MAX_CACHED_HISTORIES = 128
GroupRenderer = Callable[[MessageGroup, str, int], list[BaseMessage]]
"""Renders a group, given the text of its question and the number of its step."""


@dataclass
class _RenderedHistory:
    turns: list[BaseMessage]
    messages: list[BaseMessage] = field(default_factory=list)
    contents: list[object] = field(default_factory=list)
    """The content of `messages` when they were rendered: their owner may edit them in place."""
    question: str = ""
    step_number: int = 1

    def extend(self, render_group: GroupRenderer, messages: Sequence[BaseMessage]) -> None:
        for group in group_messages(messages):
            if is_question(group.head):
                self.question, self.step_number = group.head.text, 1
            for turn in render_group(group, self.question, self.step_number):
                add_turn(self.turns, turn)
            self.step_number += bool(group.calls)

    def can_extend(self, history: list[BaseMessage], contents: list[object]) -> bool:
        count = len(self.messages)
        has_more_results = len(history) > count and history[count].type == "tool"
        is_prefix = history[:count] == self.messages and contents[:count] == self.contents
        if has_more_results or not is_prefix:
            return False
        if not any(map(is_question, history[count:])):
            return True
        # Repairs are dropped from the prompt once another question follows them.
        start = find_question_index(self.messages)
        return remove_old_repairs(history[start:]) == history[start:]


class HistoryRenderer:
    def __init__(
        self, render_group: GroupRenderer, system: str, example_turns: Sequence[BaseMessage]
    ) -> None:
        """`system` and `example_turns` come before every history."""
        self._render_group = render_group
        self._prefix: list[BaseMessage] = [SystemMessage(system)] if system else []
        for turn in example_turns:
            add_turn(self._prefix, turn)
        self._cache: dict[str | None, _RenderedHistory] = {}
        self._lock = threading.Lock()

    def render(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        key, history = messages[0].id, list(messages)
        contents: list[object] = [message.content for message in history]
        with self._lock:
            rendered = self._cache.pop(key, None)
        if rendered and rendered.can_extend(history, contents):
            rendered.extend(self._render_group, history[len(rendered.messages) :])
        else:
            rendered = _RenderedHistory(list(self._prefix))
            rendered.extend(self._render_group, remove_old_repairs(history))
        rendered.messages, rendered.contents = history, contents
        turns = list(rendered.turns)
        with self._lock:
            self._cache[key] = rendered
            if len(self._cache) > MAX_CACHED_HISTORIES:
                del self._cache[next(iter(self._cache))]
        return turns

    def find_prefix(self, turns: Sequence[BaseMessage]) -> tuple[int, str]:
        """Return the `prefix_length` and `prefix_text` of a request for the rendered `turns`."""
        for index, (fixed, turn) in enumerate(zip(self._prefix, turns, strict=False)):
            if turn is not fixed:  # `add_turn` has merged part of the conversation into it.
                return index, str(fixed.text) if turn.type == fixed.type else ""
        return len(self._prefix), ""


def render_examples(render_group: GroupRenderer, examples: Sequence[Example]) -> list[BaseMessage]:
    rendered = _RenderedHistory([])
    rendered.extend(render_group, build_example_messages(examples))
    return rendered.turns


def quote_result(result: ToolMessage) -> str:
    is_json = get_metadata(result).get("is_json", False)
    return quote_observation(format_content(result.content), is_json=is_json)
