"""Parse a streamed reply incrementally into thought, action and answer deltas."""

import re
from typing import Literal

from textreact.text.parsing.grammar import MAX_CHARS, get_end, get_kind, get_terminal
from textreact.text.parsing.parser import ReplyParser
from textreact.text.parsing.step_selection import is_labelled
from textreact.text.toolset import Toolset
from textreact.text.types import Delta, Reply

DeltaKind = Literal["thought", "action", "answer"]

_COST_PER_TOKEN = 40  # A token of the grammar takes about as long as 40 characters.
_REPARSE_COST_DIVISOR = 1 << 21
_MAX_PARTIAL_LENGTH = 160  # No unfinished label or token is longer.
# Text that cannot complete a label, a tag or a call when it continues a line.
_PLAIN_TEXT = re.compile(r"(?:[^\W_]|[ ,.;!?'’%$/、，。！？])*")
# A step is complete only after the end of a label, a tag or a line.
_TERMINATOR = re.compile(r"[\n:：>]")


class StreamParser:
    """An incremental parser. `close` returns what `parse` returns for the concatenated chunks.

    The accumulated text is reparsed only after a chunk that may change its structure, and at
    growing intervals once it is long, so the total time is a constant multiple of one parse.
    `chat_model` is as in `parse`.
    """

    def __init__(self, toolset: Toolset, *, chat_model: bool = False) -> None:
        self.done = False
        """Whether the step is complete, so that generation can be stopped."""
        self._toolset = toolset
        self._chat_model = chat_model
        self._text = ""
        self._pending_chunks: list[str] = []
        self._parser: ReplyParser | None = None
        self._size = 0
        self._next_parse_size = 0
        self._emitted = {"thought": "", "action": "", "answer": ""}
        self._stable_end = 0
        """The index at which the incomplete suffix started, when deltas were last computed."""
        self._open_kind: DeltaKind | None = None
        """The kind of the text that continues at `_stable_end`, if it is known."""

    def feed(self, chunk: str) -> list[Delta]:
        """Append `chunk`, and return the deltas that no later chunk can change."""
        self._pending_chunks.append(chunk)
        self._size += len(chunk)
        self.done = self.done or self._size > MAX_CHARS
        if self.done or self._size < self._next_parse_size:
            return []
        has_terminator = _TERMINATOR.search(self._append_pending_chunks())
        if self._open_kind == "action" and not has_terminator:
            return []
        text = self._text
        until = _find_terminal("INCOMPLETE_SUFFIX", text, max(len(text) - _MAX_PARTIAL_LENGTH, 0))
        if not has_terminator:
            if until == self._stable_end:
                return []
            is_extension = until == len(text) and _PLAIN_TEXT.fullmatch(text, self._stable_end)
            if self._open_kind and is_extension:
                return self._extend_open_text(self._open_kind)
        return self._reparse(until)

    def close(self, truncated: bool = False) -> tuple[list[Delta], Reply]:
        """Return the remaining deltas and the reply. Set `truncated` at the token limit."""
        parser = self._parse()
        reply = parser.build_reply(truncated)
        return self._emit_remaining(parser, reply), reply

    def _append_pending_chunks(self) -> str:
        """Move the pending chunks to `_text`, and return their text."""
        added = "".join(self._pending_chunks)
        self._text += added
        self._pending_chunks = []
        return added

    def _extend_open_text(self, kind: DeltaKind) -> list[Delta]:
        start, self._stable_end = len(self._text[: self._stable_end].rstrip()), len(self._text)
        self._next_parse_size = self._size + self._size**2 // _REPARSE_COST_DIVISOR
        return self._emit_delta(kind, self._emitted[kind] + self._text[start:].rstrip())

    def _reparse(self, until: int) -> list[Delta]:
        """Return the deltas of the text before index `until`, or all if the step is complete."""
        parser = self._parse()
        cost = self._size + _COST_PER_TOKEN * parser.token_count
        self._next_parse_size = self._size + cost**2 // _REPARSE_COST_DIVISOR
        self.done = parser.is_complete() and not parser.may_be_reasoning()
        if self.done:
            return self._emit_remaining(parser, parser.build_reply(truncated=False))
        deltas = self._emit_delta("thought", parser.get_thought(until))
        if parser.step and get_kind(parser.step[0]) == "answer" and not parser.may_be_reasoning():
            held = _find_terminal(
                "AMBIGUOUS_LABEL", parser.text, get_end(parser.step[0].children[0])
            )
            answer = parser.get_answer(min(until, held))
            answer = answer[: _find_terminal("POSSIBLE_CALL", answer, 0)].rstrip()
            deltas += self._emit_delta("answer", answer)
        self._stable_end, self._open_kind = until, self._find_open_kind(parser, until)
        return deltas

    def _find_open_kind(self, parser: ReplyParser, until: int) -> DeltaKind | None:
        """Return "action" inside a labelled action, or the kind that was emitted up to `until`."""
        if parser.step and get_kind(parser.step[0]) == "action" and is_labelled(parser.step[0]):
            return "action" if parser.step[0].children[1:-1] else None
        if parser.selection.rest or until < len(parser.text):
            return None
        kind: DeltaKind = "answer" if parser.step else "thought"
        tokens = parser.step[0].children[:-1] if parser.step else parser.selection.before
        if not tokens or get_kind(tokens[-1]) not in ("ANSWER", "PROSE"):
            return None
        text = parser.get_answer() if parser.step else parser.get_thought(until)
        is_open = text and text == self._emitted[kind] and parser.text.rstrip().endswith(text)
        return kind if is_open else None

    def _parse(self) -> ReplyParser:
        self._append_pending_chunks()
        if self._parser is None or len(self._parser.text) < self._size:
            self._parser = ReplyParser(self._text, self._toolset, chat_model=self._chat_model)
        return self._parser

    def _emit_remaining(self, parser: ReplyParser, reply: Reply) -> list[Delta]:
        deltas = self._emit_delta("thought", reply.thought)
        if reply.actions:
            texts = [parser.text[get_end(p.children[0]) : get_end(p)].strip() for p in parser.step]
            deltas += self._emit_delta("action", "\n".join(texts))
        return deltas + self._emit_delta("answer", reply.final or "")

    def _emit_delta(self, kind: DeltaKind, text: str) -> list[Delta]:
        sent = self._emitted[kind]
        if len(text) <= len(sent) or not text.startswith(sent):
            return []
        self._emitted[kind] = text
        return [Delta(kind, text[len(sent) :])]


def _find_terminal(name: str, text: str, position: int) -> int:
    found = get_terminal(name).search(text, position)
    return found.start() if found else len(text)
