"""The question type and the answer scorer of the toolsets."""

import re
from dataclasses import dataclass

MAX_ANSWER_CHARS = 300
_NUMBER = re.compile(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?(?!\d)")
_HEDGE = re.compile(r"\b(not|cannot|unable|unknown|error|sorry|or)\b|n't\b", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    """`expected` lists what the answer must state; `min_calls` is the tool calls needed."""

    text: str
    expected: tuple[str | float, ...]
    min_calls: int


def is_correct(question: Question, answer: str | None) -> bool:
    """Whether the answer is short, does not hedge, and states every expected value in full."""
    if not answer or len(answer) > MAX_ANSWER_CHARS or _HEDGE.search(answer):
        return False
    return all(_contains_value(answer, value) for value in question.expected)


def _contains_value(answer: str, value: str | float) -> bool:
    if isinstance(value, str):
        return re.search(rf"(?<!\w){re.escape(value)}(?!\w)", answer, re.IGNORECASE) is not None
    return any(float(number.replace(",", "")) == value for number in _NUMBER.findall(answer))
