"""Classify the latest event of a run, for the template's `opening` macro."""

import re
from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from textreact.messages import (
    NOTICE,
    REPAIR,
    MessageGroup,
    get_metadata,
    has_failed,
    iter_groups_backwards,
)

MAX_CALCULATION_CHARS = 200
_TERM = r"(?:[\d.]+|[a-z]+(?=\())"  # A number, or the name of a function.
_CALCULATION = re.compile(rf"[-(]*{_TERM}(?:[-+*/^(), ]+{_TERM})+\)*=-?[\d.,]+")


def classify_latest_event(messages: Sequence[BaseMessage]) -> tuple[str, str]:
    """Return "question", "result", "calculation", "failure", "repeat", "guess" or "repair".

    "guess" is the repair of an answer with an invented value. The second value is the result of a
    calculation, and empty for any other event.
    """
    groups = iter_groups_backwards(messages)
    latest = next(groups)
    if is_failed_step(next(groups, latest) if latest.head.name == NOTICE else latest):
        return "failure", ""
    if latest.head.name == REPAIR:
        is_guess = get_metadata(next(groups, latest).head).get("error") == "ungrounded-answer"
        return "guess" if is_guess else "repair", ""
    if latest.calls:
        return (
            ("calculation", latest.observations[0]) if _is_calculation(latest) else ("result", "")
        )
    return "repeat" if latest.head.name == NOTICE else "question", ""


def is_failed_step(step: MessageGroup) -> bool:
    return bool(step.calls) and all(has_failed(result) for _, result in step.pair_results())


def _is_calculation(step: MessageGroup) -> bool:
    """Whether the step is one call that took only numbers and operators, and returned a number."""
    arguments = " ".join(map(str, step.calls[0]["args"].values()))
    equation = f"{arguments}={step.observations[0]}"
    is_short = len(equation) <= MAX_CALCULATION_CHARS
    return len(step.calls) == 1 and is_short and bool(_CALCULATION.fullmatch(equation))
