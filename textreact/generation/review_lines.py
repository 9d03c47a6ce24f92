"""Render the lines of a review's case: the conversation, the proposed calls and their tools."""

from collections.abc import Iterator, Sequence

from langchain_core.messages import BaseMessage

from textreact.messages import NOTICE, REPAIR, MessageGroup, get_metadata, iter_groups_backwards
from textreact.text.markup import defuse_tokens
from textreact.text.prompting.render import render_call
from textreact.text.prompting.templates import load_prompt_data
from textreact.text.truncation import truncate_middle

MAX_LINE_CHARS = 1500
MAX_HISTORY_CHARS = 4000
"""Older messages are left out, except the instructions and the latest question."""


def render_history(history: Sequence[BaseMessage]) -> list[str]:
    lines: list[str] = []
    char_count, has_question = 0, False
    for group in iter_groups_backwards(history):
        head = group.head
        if head.name in (REPAIR, NOTICE) or "error" in get_metadata(head):
            continue
        is_required = head.type == "system" or (head.type == "human" and not has_question)
        has_question = has_question or head.type == "human"
        group_lines = _iter_lines_backwards(group)
        while (is_required or char_count < MAX_HISTORY_CHARS) and (line := next(group_lines, "")):
            lines.append(line)
            char_count += len(line)
    return lines[::-1]


def render_line(label: str, **fields: str) -> str:
    """Each field loses its line breaks, so that a result cannot pose as a user's line."""
    shortened = {name: truncate_middle(text, MAX_LINE_CHARS) for name, text in fields.items()}
    texts = {name: " / ".join(filter(None, text.splitlines())) for name, text in shortened.items()}
    return defuse_tokens(load_prompt_data("review")["labels"][label].format(**texts))


def _iter_lines_backwards(group: MessageGroup) -> Iterator[str]:
    for action, text in reversed(list(zip(group.actions, group.observations, strict=True))):
        yield render_line("result", call=render_call(action), text=text)
    if not group.calls and group.head.type in load_prompt_data("review")["labels"]:
        yield render_line(group.head.type, text=group.head.text)
