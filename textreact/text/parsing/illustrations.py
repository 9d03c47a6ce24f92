"""Find the code blocks of a reply that only show the syntax of a step, and must not be run."""

import re
from itertools import takewhile
from typing import Any, Literal

from textreact.text.parsing.grammar import find_child, get_kind, get_terminal

BlockClass = Literal["step", "illustration", "ambiguous"]

_MAX_CONTEXT_CHARS = 300


def remove_illustrations(parts: list[Any]) -> list[Any]:
    """Return `parts` without the code blocks that are illustrations.

    The result ends before an ambiguous block, because a later step may depend on that block.
    """
    kept: list[Any] = []
    has_thought_label, index = False, 0
    while index < len(parts):
        part, end = parts[index], index + 1
        if get_kind(part) == "FENCE":
            end = _find_block_end(parts, index)
            block_class = _classify_block(parts, index, end, has_thought_label)
            if block_class == "ambiguous":
                break
            if block_class == "illustration":
                index = end
                continue
        elif get_kind(part) == "action" and "```" in (find_child(part, "CALL_PREFIX") or ""):
            end = _find_block_end(parts, index)  # The label precedes the fence.
        kept += parts[index:end]
        has_thought_label = has_thought_label or get_kind(part) == "THOUGHT"
        index = end
    return kept


def _classify_block(parts: list[Any], start: int, end: int, has_thought_label: bool) -> BlockClass:
    """Classify the block `parts[start:end]` by the prose before and after it."""
    block = parts[start:end]
    steps = [part for part in block if get_kind(part) in ("action", "answer", "likely_answer")]
    if not steps:
        return "step"
    preceding = takewhile(_is_prose, (parts[index] for index in range(start - 1, -1, -1)))
    last_line = "".join(reversed(list(preceding))).strip().rpartition("\n")[2][-_MAX_CONTEXT_CHARS:]
    following = list(takewhile(_is_prose, (parts[index] for index in range(end, len(parts)))))
    conclusion = "".join(following).strip()[:_MAX_CONTEXT_CHARS]
    is_action = get_kind(steps[0]) == "action"
    if not is_action or any(get_kind(part) in ("OBSERVATION", "END") for part in block):
        conclusion = ""  # A stream stops before this text.
    has_colon = last_line.rstrip("*_").endswith((":", "："))
    has_intent = has_thought_label or bool(get_terminal("INTENT").search(last_line))
    context = re.split(r"(?<=\w\w)[.!?] ", last_line)[-1] if has_intent else last_line
    if get_terminal("DISCLAIMER").search(conclusion) or (
        (has_colon or not has_intent) and get_terminal("EXAMPLE_INTRODUCTION").search(context)
    ):
        next_kinds = map(get_kind, parts[end + len(following) : end + len(following) + 1])
        return "ambiguous" if {"OBSERVATION", "FENCE"} & set(next_kinds) else "illustration"
    label = get_kind(steps[0].children[0])
    if conclusion and label in ("CALL_TAG", "TOOL_TAG_AHEAD"):
        return "ambiguous"  # A native call ends the model's turn.
    if has_intent or not is_action or not last_line or "```tool_" in block[0]:
        return "step"
    return "step" if label == "UNLABELLED" and not has_colon and not conclusion else "ambiguous"


def _is_prose(part: Any) -> bool:
    return get_kind(part) in ("PROSE", "SPACE")


def _find_block_end(parts: list[Any], start: int) -> int:
    """Return the index after the fence that closes the block which `parts[start]` opens."""
    opening = parts[start].strip() if get_kind(parts[start]) == "FENCE" else "```"
    marker = opening[: len(opening) - len(opening.lstrip("`~"))]
    for index in range(start + 1, len(parts)):
        if get_kind(parts[index]) == "FENCE" and parts[index].strip().endswith(marker):
            return index + 1
    return len(parts)
