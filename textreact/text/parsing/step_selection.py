"""Select the step among the parts of a reply.

The parts before it are the thought. The parts after it are ignored.
"""

from typing import Any

from textreact.text.parsing.calls import CallReader, NotACallError
from textreact.text.parsing.errors import ParseException
from textreact.text.parsing.grammar import (
    Source,
    find_child,
    get_end,
    get_kind,
    get_start,
    get_terminal,
    parse_source,
)
from textreact.text.parsing.illustrations import remove_illustrations

ANSWER_KINDS = ("answer", "likely_answer")
STEP_KINDS = ("action", *ANSWER_KINDS)
STOP_KINDS = ("OBSERVATION", "END")
_IGNORED_KINDS = ("SPACE", "FENCE", "MARKUP", "NO_ACTION")


class StepSelection:
    """A reply's parts, split into `before` the step, the `step` itself, and the `rest`."""

    def __init__(self, source: Source, calls: CallReader) -> None:
        self._text = source.text
        self._calls = calls
        all_parts: list[Any] = parse_source(source, "reply").children
        self._parts = parts = [
            part for part in remove_illustrations(all_parts) if get_kind(part) not in _IGNORED_KINDS
        ]
        self._last_step = max(
            (i for i, p in enumerate(parts) if self._is_at_line_start(p)), default=-1
        )
        self._next_action = self._find_following_actions()
        self.is_ambiguous = False
        """Whether a later action may or may not depend on this step's result."""
        first = self._find_step_start()
        last = self._find_step_end(first)
        self.start = get_start(parts[first]) if first < len(parts) else len(self._text)
        self.before = [part for part in all_parts if get_start(part) < self.start]
        self.step = [part for part in parts[first:last] if get_kind(part) in STEP_KINDS]
        self.rest = parts[last:]

    def _find_step_start(self) -> int:
        """Return the index of the first part after the thought."""
        has_begun = in_thought = False
        for index, part in enumerate(self._parts):
            if get_kind(part) in STEP_KINDS and not self._is_mention(index, in_thought):
                return index
            if get_kind(part) == "END" and has_begun:
                return index
            if get_kind(part) == "OBSERVATION" and index > self._last_step and has_begun:
                return index
            has_begun = has_begun or get_kind(part) in ("THOUGHT", "PROSE")
            in_thought = in_thought or get_kind(part) == "THOUGHT"
        return len(self._parts)

    def _is_mention(self, index: int, in_thought: bool) -> bool:
        """Whether the part at `index` has the syntax of a step, but is only quoted in prose."""
        part, following = self._parts[index], self._parts[index + 1 : index + 2]
        after = get_kind(following[0]) if following else "END"
        is_followed = index < self._last_step and after not in STOP_KINDS
        if get_kind(part) in ANSWER_KINDS:
            return get_kind(part) == "likely_answer" and is_followed
        continues_sentence = after == "PROSE" and following[0].lstrip("`*\"',;) ")[:1].islower()
        element = find_child(part, "tool_element")
        if element and find_child(element, "TOOL_TEXT"):  # <note>text</note> may be a section.
            return after in ("PROSE", "THOUGHT", *ANSWER_KINDS) or self._next_action[index]
        if is_labelled(part):
            is_fenced = (
                continues_sentence and "```" in self._text[get_end(part) : get_start(following[0])]
            )
            return is_fenced and is_followed and index > 0
        if not self._is_at_line_start(part):
            after_sentence = self._get_line_prefix(part).endswith(tuple(".!?。|;"))
            if continues_sentence or (is_followed and (after == "PROSE" or not after_sentence)):
                return True
        elif (
            is_followed
            and (continues_sentence or (in_thought and self._next_action[index]))
            or is_followed
            and part.children[0].strip()
        ):
            return True
        return get_label_kind(part) == "UNLABELLED" and not self._is_call(part, after)

    def _is_call(self, part: Any, after: str) -> bool:
        """Whether the unlabelled `part` is intended as a call, valid or not."""
        is_code = find_child(part, "json_call") is None
        if is_code and after == "PROSE":
            return False
        try:
            self._calls.read(part)
        except ParseException as exception:
            is_unknown_function = is_code and exception.error.kind == "unknown-tool"
            is_marked = "```tool_" in self._text[max(get_start(part) - 16, 0) : get_start(part)]
            return is_marked or not (is_unknown_function or isinstance(exception, NotACallError))
        return True

    def _find_step_end(self, first: int) -> int:
        """Return the index after the step's last part."""
        parts, last = self._parts, first + 1
        if first == len(parts) or get_kind(parts[first]) in STOP_KINDS:
            return first
        while get_kind(parts[first]) == "action":
            index = last
            while index < len(parts) and get_kind(parts[index]) in ("THOUGHT", "PROSE"):
                index += 1
            if (
                index == len(parts)
                or get_kind(parts[index]) != "action"
                or not self._is_same_step(last, index)
            ):
                break
            last = index + 1
        return last

    def _is_same_step(self, last: int, index: int) -> bool:
        """Whether the action at `index` belongs to the step that ends before index `last`."""
        part, between = self._parts[index], self._parts[last:index]
        prose = " ".join(piece for piece in between if get_kind(piece) == "PROSE")
        if get_label_kind(part) == "UNLABELLED" and not self._is_call(part, "END"):
            return False
        if not any(map(str.isalpha, prose)):
            return True
        if not self._is_at_line_start(part):
            return False
        is_parallel, is_dependent = (
            bool(get_terminal(name).search(prose))
            for name in ("PARALLEL_REFERENCE", "RESULT_REFERENCE")
        )
        if is_parallel == is_dependent and (get_kind(between[0]) == "THOUGHT" or len(prose) < 30):
            self.is_ambiguous = not self._is_followed_by_answer(index)
        return is_parallel and not is_dependent

    def _is_followed_by_answer(self, index: int) -> bool:
        """Whether an answer follows the part at `index` with no observation in between."""
        for part in self._parts[index:]:
            if get_kind(part) in (*STOP_KINDS, *ANSWER_KINDS):
                return get_kind(part) in ANSWER_KINDS
            if get_kind(part) == "action" and get_terminal("FINISH").search(
                self._text, get_start(part), min(get_end(part), get_start(part) + 60)
            ):
                return True
        return False

    def _find_following_actions(self) -> list[bool]:
        """Return, for each part, whether an `Action:` follows it before any stop marker."""
        follows, found = [], False
        for part in reversed(self._parts):
            follows.append(found)
            found = get_kind(part) not in STOP_KINDS and (found or get_label_kind(part) == "ACTION")
        return follows[::-1]

    def _is_at_line_start(self, part: Any) -> bool:
        if get_label_kind(part) == "UNLABELLED":
            return not any(
                map(
                    str.isalpha,
                    self._get_line_prefix(part).rpartition(">")[2].removeprefix("```json"),
                )
            )
        return is_labelled(part)

    def _get_line_prefix(self, part: Any) -> str:
        return (
            self._text[max(get_start(part) - 80, 0) : get_start(part)].rpartition("\n")[2].strip()
        )


def get_label_kind(part: Any) -> str:
    return get_kind(part.children[0]) if get_kind(part) in STEP_KINDS else ""


def is_labelled(part: Any) -> bool:
    """Whether `part` starts with an unambiguous step label or call tag."""
    return get_label_kind(part) in ("FINAL", "ACTION", "CALL_TAG", "TOOL_TAG_AHEAD")
