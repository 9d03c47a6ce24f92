"""Parse a reply into a thought followed by actions or an answer, or into an error."""

from collections.abc import Iterable
from itertools import takewhile

from textreact.text.parsing.call_detection import reject_call_markup
from textreact.text.parsing.calls import ActionOrAnswer, CallReader
from textreact.text.parsing.errors import ParseException, annotate_error
from textreact.text.parsing.grammar import (
    MAX_CHARS,
    Source,
    TokenCounter,
    create_size_error,
    find_child,
    get_end,
    get_kind,
    get_start,
    get_terminal,
    is_closed,
    share_token_counter,
)
from textreact.text.parsing.inputs import strip_emphasis
from textreact.text.parsing.step_selection import (
    ANSWER_KINDS,
    STOP_KINDS,
    StepSelection,
    is_labelled,
)
from textreact.text.toolset import ToolLike, Toolset
from textreact.text.types import Action, ParseError, Reply

_BOX_TOKENS = ("<|begin_of_box|>", "<|end_of_box|>")


def parse(
    text: str,
    tools: Toolset | Iterable[ToolLike],
    *,
    truncated: bool = False,
    chat_model: bool = False,
) -> Reply:
    """Parse the reply `text` against `tools`.

    Set `truncated` if the model reached its token limit. Set `chat_model` if the model ends its
    own turn: a line such as `Human:` is then part of the answer, not the start of a new turn.
    """
    toolset = tools if isinstance(tools, Toolset) else Toolset(tools)
    return ReplyParser(text, toolset, chat_model=chat_model).build_reply(truncated)


class ReplyParser:
    """One parse of a reply, or of the prefix that has been streamed so far."""

    def __init__(
        self,
        text: str,
        toolset: Toolset,
        *,
        chat_model: bool = False,
        disabled_terminals: frozenset[str] = frozenset(),
    ) -> None:
        self.text = text
        if not chat_model:
            disabled_terminals |= {"DIALOGUE_LABEL"}
        self.source = Source(
            text if len(text) <= MAX_CHARS else "", disabled_terminals, toolset.find
        )
        self._toolset = toolset
        self._chat_model = chat_model
        self._calls = CallReader(text, toolset)
        self._argument_counter = TokenCounter()
        with share_token_counter(self._argument_counter):
            self.selection = StepSelection(self.source, self._calls)
        self.step, self._rest = self.selection.step, self.selection.rest

    @property
    def token_count(self) -> int:
        return self.source.counter.token_count + self._argument_counter.token_count

    def build_reply(self, truncated: bool) -> Reply:
        try:
            with share_token_counter(self._argument_counter):
                calls = self._read_step(truncated)
        except ParseException as exception:
            error = exception.error
            if error.kind == "no-action":  # Callers may accept such a reply as the answer.
                error = self._find_call_markup() or error
            return Reply(self.get_thought(), error=error, text=self._get_step_text())
        actions = tuple(call for call in calls if isinstance(call, Action))
        final = calls[0] if isinstance(calls[0], str) else None
        return Reply(
            self.get_thought() or self._calls.thought, actions, final, text=self._get_step_text()
        )

    def get_thought(self, until: int = MAX_CHARS) -> str:
        pieces = []
        for part in self.selection.before:
            if get_kind(part) == "thinking":
                part = find_child(part, "THINKING", "OPENED_THINKING")
            is_shown = part and get_kind(part) not in ("THOUGHT", "MARKUP", "NO_ACTION", "END")
            if is_shown and not (get_kind(part) == "FENCE" and (self.step or until < MAX_CHARS)):
                pieces.append(self.text[get_start(part) : min(get_end(part), until)])
        return "".join(pieces).strip()

    def get_answer(self, until: int = MAX_CHARS) -> str:
        """Return the answer text before index `until`, without a fence that closes the reply."""
        label, *pieces, _ = self.step[0].children
        fences = [part.strip() for part in self.selection.before if get_kind(part) == "FENCE"]
        closer = fences[-1].rstrip(fences[-1].lstrip("`~")) if len(fences) % 2 else None
        kept: list[str] = []
        for piece in pieces:
            is_open = get_kind(piece) == "UNCLOSED_BLOCK"
            if is_open and not piece.strip("`~ \t\r\n"):
                break
            is_introduced = "".join(kept[-1:]).rstrip()[-1:] in (":", "：", "")
            if piece.partition("\n")[0].strip() == closer and (is_open or not is_introduced):
                break
            kept.append(piece[: max(until - get_start(piece), 0)])
        return strip_emphasis(label, "".join(kept)).replace(_BOX_TOKENS[0], "", 1).strip()

    def may_be_reasoning(self) -> bool:
        """Whether a `</think>` may still close a block that the chat template opened."""
        prose = takewhile(lambda part: get_kind(part) in ("PROSE", "SPACE"), self.selection.before)
        text = "".join(prose).strip()
        # A base model's prompt ends in "Thought:", so its first line has no label either.
        return bool(text) if self._chat_model else "\n" in text

    def is_complete(self) -> bool:
        """Whether no further text can extend the step."""
        if not self._rest or self.selection.is_ambiguous and not self._has_stop_marker():
            return False
        if self.step and get_kind(self.step[0]) in ANSWER_KINDS:
            if find_child(self.step[0], "UNCLOSED_BLOCK") or not is_labelled(self.step[0]):
                return False
            if get_kind(self._rest[0]) == "answer":
                return len(self._rest) > 1
            return self._has_stop_marker() or any(map(is_labelled, self._rest))
        if get_kind(self._rest[0]) == "OBSERVATION":
            return bool(self.step) and self._rest[0].rstrip("*").endswith((":", "：", ">"))
        return bool(self.step) and is_labelled(self.step[0]) and self._has_stop_marker()

    def _has_stop_marker(self) -> bool:
        last_line = self.text.rfind("\n")
        return any(
            get_kind(p) in (*STOP_KINDS, "answer") and get_start(p) < last_line for p in self._rest
        )

    def _read_step(self, truncated: bool) -> list[ActionOrAnswer]:
        if len(self.text) > MAX_CHARS:
            raise create_size_error(MAX_CHARS)
        if self.source.overflow is not None and not self.is_complete():
            raise create_size_error(self.source.overflow)
        if truncated and self._may_be_truncated():
            raise ParseException("token_limit", len(self.text))
        if not self.step:
            raise self._create_no_step_error()
        calls: list[ActionOrAnswer] = []
        for part in self.step:
            calls += (
                [self.get_answer()] if get_kind(part) in ANSWER_KINDS else self._calls.read(part)
            )
            if isinstance(calls[-1], str):
                break
        if isinstance(calls[0], str):
            self._check_answer(calls[0])
        if isinstance(calls[-1], Action):
            self._check_rest()
        elif self._has_second_answer():
            raise ParseException("second_answer", get_start(self._rest[0]))
        return calls

    def _find_call_markup(self) -> ParseError | None:
        """Return an error if the text after any leading reasoning contains an unreadable call."""
        leading = takewhile(lambda part: get_kind(part) != "PROSE", self.selection.before)
        blocks = [part for part in leading if get_kind(part) == "thinking"]
        is_only_reasoning = blocks and not self.text[get_end(blocks[-1]) :].strip()
        start = get_end(blocks[-1]) if blocks and not is_only_reasoning else 0
        try:
            with annotate_error(start):
                reject_call_markup(self.text[start:], self._toolset)
        except ParseException as exception:
            return exception.error
        return None

    def _check_answer(self, answer: str) -> None:
        if not answer.strip():
            raise ParseException("empty_answer", get_end(self.step[0]))
        with annotate_error(get_start(self.step[0])):
            if get_terminal("PLACEHOLDER").fullmatch(answer.strip()):
                raise ParseException("placeholder_answer")
            reject_call_markup(answer, self._toolset, is_labelled_answer=True)

    def _has_second_answer(self) -> bool:
        """Whether a long answer, possibly a preamble, is followed by a different answer."""
        if not self._rest or {get_kind(self.step[0]), get_kind(self._rest[0])} != {"answer"}:
            return False
        first, second = (find_child(part, "ANSWER") or "" for part in (self.step[0], self._rest[0]))
        return len(first) > 100 and not first.startswith(second[:100])

    def _check_rest(self) -> None:
        following = next((part for part in self._rest if get_kind(part) != "PROSE"), None)
        if following is not None and get_kind(following) == "INPUT":
            raise ParseException("detached_input", get_start(following))
        if self.selection.is_ambiguous:
            raise ParseException("second_step", get_start(self._rest[0]))

    def _may_be_truncated(self) -> bool:
        """Whether the step has no terminator, so that the token limit may have shortened it."""
        if any(get_kind(part) in (*STOP_KINDS, "THOUGHT", *ANSWER_KINDS) for part in self._rest):
            return False
        if not self.step or get_kind(self.step[-1]) in ANSWER_KINDS:
            return True
        named = find_child(self.step[-1], "named")
        if named is None:
            return bool(find_child(self.step[-1], "input"))
        input_node = find_child(named, "input")
        literal = find_child(input_node, "literal") if input_node else None
        return not find_child(named, "elements") and not (literal and literal.children[0] == "{")

    def _create_no_step_error(self) -> ParseException:
        before = self.selection.before
        if before and get_kind(before[-1]) == "thinking" and not is_closed(before[-1]):
            return ParseException("unclosed_reasoning", len(self.text))
        if not self._rest and all(
            get_kind(p) in ("SPACE", "MARKUP", "END", "FENCE") for p in before
        ):
            return ParseException("empty_reply")
        return ParseException("no_step", self.selection.start)

    def _get_step_text(self) -> str:
        stop = get_start(self._rest[0]) if self._rest else len(self.text)
        named = find_child(self.step[-1], "named") if self.step else None
        input_node = find_child(named, "input") if named else None
        if input_node and (trailing_text := find_child(input_node, "TRAILING_TEXT")):
            stop = get_start(trailing_text)
        return self.text[:stop].rstrip()
