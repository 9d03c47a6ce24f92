"""Fit a history into the model's context. The instructions and the question always stay."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TypeVar

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, BaseMessage

from textreact.messages import (
    REPAIR,
    MessageGroup,
    find_question_index,
    get_metadata,
    group_messages,
    is_question,
)
from textreact.request import Request
from textreact.styles.base import Style
from textreact.text.content import format_content
from textreact.text.prompting.templates import render_notice
from textreact.text.truncation import truncate_middle

MessageT = TypeVar("MessageT", bound=BaseMessage)

MIN_TRUNCATED_CHARS = 200
# Trimming several steps at a time keeps the prompt's start, and so the prefix cache, for longer.
STRIDE = 4
# Earlier turns are dropped in blocks of at most this fraction of the messages that remain.
MAX_BLOCK_FRACTION = 0.25
TOKENS_PER_TURN = 5
_TOKEN = re.compile(r"[a-z]{1,6}|[A-Z][a-z]{0,4}|\s{2,8}|[^ ]")


def build_request_within_limit(
    style: Style, messages: Sequence[BaseMessage], last: bool, max_prompt_tokens: int | None
) -> Request:
    if not max_prompt_tokens:
        return style.request(messages, last)
    messages, request = _drop_earlier_turns(style, messages, last, max_prompt_tokens)
    while excess := _count_excess_tokens(request, max_prompt_tokens):
        shorter = _shorten_history(messages, excess)
        if shorter == list(messages):
            raise ContextOverflowError(
                f"The instructions, tools and question need about {max_prompt_tokens + excess} "
                f"tokens, and the model has room for {max_prompt_tokens}"
            )
        messages = shorter
        request = style.request(messages, last)
    return request


def truncate_results(messages: Sequence[BaseMessage], max_chars: int | None) -> list[BaseMessage]:
    """Return `messages` with each tool result cut to `max_chars` characters."""
    if max_chars is None:
        return list(messages)
    return [
        _truncate_result(message, max_chars)
        if len(message.content) > max_chars and message.type == "tool"
        else message
        for message in messages
    ]


@lru_cache(maxsize=4096)
def estimate_text_tokens(text: str) -> int:
    """The estimate is high: digits, punctuation and non-Latin scripts count one by one."""
    return len(_TOKEN.findall(text)) + (len(text.encode(errors="replace")) - len(text)) // 2


def estimate_request_tokens(request: Request) -> int:
    return sum(estimate_text_tokens(text) + TOKENS_PER_TURN for text in _list_texts(request))


def _count_excess_tokens(request: Request, max_tokens: int) -> int:
    upper_bound = sum(2 * len(text) + TOKENS_PER_TURN for text in _list_texts(request))
    if request.exact or upper_bound <= max_tokens:
        return 0
    return max(estimate_request_tokens(request) - max_tokens, 0)


def _estimate_message_tokens(messages: Iterable[BaseMessage]) -> int:
    return sum(estimate_text_tokens(_get_text(message)) for message in messages)


def _list_texts(request: Request) -> list[str]:
    prompt = request.prompt
    texts = [prompt] if isinstance(prompt, str) else [*map(_get_text, prompt)]
    return [*texts, json.dumps(request.tools)] if request.tools else texts


def _get_text(message: BaseMessage) -> str:
    text = message.content if isinstance(message.content, str) else message.text
    if isinstance(message, AIMessage) and message.tool_calls:
        return text + str(message.tool_calls)
    return text


def _drop_earlier_turns(
    style: Style, messages: Sequence[BaseMessage], last: bool, max_tokens: int
) -> tuple[Sequence[BaseMessage], Request]:
    """Drop the oldest turns if removing their results is not enough, and build the request.

    The work depends on `max_tokens` and not on the length of `messages`.
    """
    question_index = find_question_index(messages)
    starts = _list_start_indices(messages, question_index, max_tokens)
    if starts[0] == 0:
        request = style.request(messages, last)
        if len(starts) == 1 or not _count_excess_tokens(request, max_tokens):
            return messages, request
    earlier = [_remove_result(message) for message in messages[starts[0] : question_index]]
    current = messages[question_index:]
    system = [(i, m) for i, m in enumerate(messages[:question_index]) if m.type == "system"]
    old_results = [result for group in group_messages(current)[:-1] for result in group.results]
    old_result_tokens = _estimate_message_tokens(old_results)

    def build_history(start: int) -> list[BaseMessage]:
        return [*(m for i, m in system if i < start), *earlier[start - starts[0] :], *current]

    def is_short_enough(start: int) -> bool:
        # The current question's results are removed only if they outweigh the earlier turns.
        if (
            old_results
            and _estimate_message_tokens(earlier[start - starts[0] :]) <= old_result_tokens
        ):
            return True
        return not _count_excess_tokens(style.request(build_history(start), last), max_tokens)

    start = starts[bisect_left(starts, True, hi=len(starts) - 1, key=is_short_enough)]
    history = build_history(start) if start else messages
    request = style.request(history, last)
    return (messages, style.request(messages, last)) if request.exact else (history, request)


def _list_start_indices(
    messages: Sequence[BaseMessage], question_index: int, max_tokens: int
) -> list[int]:
    """Return the indices at which a history may start, ascending. No earlier start can fit.

    Each is the first question of a block whose size is a power of two. So the start, and with it
    the model's prefix cache, stays the same for several turns.
    """
    starts, later_question, token_count = [question_index], question_index, 0
    for index in reversed(range(question_index)):
        message = messages[index]
        if (
            message.type != "tool"
            and message.name != REPAIR
            and "error" not in get_metadata(message)
        ):
            token_count += estimate_text_tokens(message.text) + TOKENS_PER_TURN
        if not is_question(message):
            continue
        shift = max(int((question_index - later_question) * MAX_BLOCK_FRACTION).bit_length() - 1, 0)
        if later_question < question_index and index >> shift != later_question >> shift:
            starts.append(later_question)
            if token_count > max_tokens:
                return starts[::-1]
        later_question = index
    return [0, *starts[::-1]] if question_index else [0]


def _remove_result(message: MessageT) -> MessageT:
    if message.type == "tool" and len(message.text) > len(marker := _render_marker()):
        return message.model_copy(update={"content": marker})
    return message


@cache
def _render_marker() -> str:
    return render_notice("removed_result")


def _shorten_history(messages: Sequence[BaseMessage], excess: int) -> list[BaseMessage]:
    """Remove old observations first, then earlier turns and steps, then cut the newest results."""
    groups = group_messages(messages)
    question = messages[find_question_index(messages)]
    newest = next((group for group in reversed(groups) if group.head.type == "ai"), None)
    if newest and not newest.results:
        newest = None
    old = [
        group
        for group in groups[:-1]
        if group is not newest and group.head is not question and group.head.type != "system"
    ]
    marker = _render_marker()
    if large := [g for g in old if any(len(result.text) > len(marker) for result in g.results)]:
        for group in _select_groups_to_remove(large, excess):
            group.results = [_remove_result(result) for result in group.results]
    elif old:
        removed_ids = {id(group) for group in _select_groups_to_remove(old, excess)}
        groups = [group for group in groups if id(group) not in removed_ids]
    elif newest:
        newest.results = [
            _truncate_result(result, len(result.text) // 2)
            if len(result.text) > 2 * MIN_TRUNCATED_CHARS
            else result
            for result in newest.results
        ]
    # Providers require a conversation to start with a question.
    start = next((index for index, group in enumerate(groups) if is_question(group.head)), 0)
    groups = [g for index, g in enumerate(groups) if index >= start or g.head.type == "system"]
    return [message for group in groups for message in (group.head, *group.results)]


def _select_groups_to_remove(candidates: list[MessageGroup], excess: int) -> list[MessageGroup]:
    for count, group in enumerate(candidates, 1):
        excess -= _estimate_message_tokens(group.results or [group.head])
        if excess <= 0 and (count % STRIDE == 0 or len(candidates) <= 2 * STRIDE):
            return candidates[:count]
    return candidates


def _truncate_result(result: MessageT, max_chars: int) -> MessageT:
    text = truncate_middle(format_content(result.content), max_chars)
    return result.model_copy(update={"content": text})
