"""Styles for a caller that restricts the kind of reply, as `tool_choice` does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from textreact.messages import NOTICE
from textreact.request import Request
from textreact.styles.base import Reader, ReaderWrapper, Style
from textreact.styles.text import TextStyle
from textreact.text.decoding import Allow
from textreact.text.prompting.templates import render_notice
from textreact.text.types import Delta, ParseError, Reply


@dataclass(frozen=True)
class ChoiceStyle:
    """The text style, restricted to actions or to an answer."""

    style: TextStyle
    allow: Allow

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        if self.allow == "answer":
            return self.style.request(messages, last=True)
        names = [] if self.style.listed_specs else [spec.name for spec in self.style.toolset.specs]
        demand = HumanMessage(render_notice("action_demand", names), name=NOTICE)
        request = self.style.request([*messages, demand], last=False)
        return replace(request, grammar=self.style.build_grammar("action", ""))

    def reader(self, messages: Sequence[BaseMessage]) -> Reader:
        return _ChoiceReader(self.style.reader(messages), self.allow)

    def repair(self, reply: Reply, error: ParseError) -> str:
        return self.style.repair(reply, error)


@dataclass(frozen=True)
class _ChoiceReader:
    reader: Reader
    allow: Allow

    @property
    def done(self) -> bool:
        return self.reader.done

    def feed(self, chunk: AIMessage) -> list[Delta]:
        deltas = self.reader.feed(chunk)
        return [] if self.allow == "action" else deltas

    def close(self, message: AIMessage, truncated: bool) -> tuple[list[Delta], Reply]:
        deltas, reply = self.reader.close(message, truncated)
        has_no_action = reply.error.kind == "no-action" if reply.error else not reply.actions
        if self.allow == "action" and has_no_action:
            problem = render_notice("action_required")
        elif self.allow == "answer" and reply.actions:
            problem = render_notice("action_forbidden")
        else:
            return deltas, reply
        return [], Reply(reply.thought, error=ParseError("malformed", problem), text=reply.text)


@dataclass(frozen=True)
class KeywordStyle:
    """Adds the caller's keyword arguments for the model to each request of `style`."""

    style: Style
    kwargs: Mapping[str, Any]

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        return replace(self.style.request(messages, last), kwargs=self.kwargs)

    def reader(self, messages: Sequence[BaseMessage]) -> Reader:
        return self.style.reader(messages)

    def repair(self, reply: Reply, error: ParseError) -> str:
        return self.style.repair(reply, error)


@dataclass(frozen=True)
class TruncationStyle(KeywordStyle):
    """Returns an answer that the token limit cut off, instead of repairing it.

    If the caller set `max_tokens`, a reply cut off before its answer becomes an empty answer.
    """

    def reader(self, messages: Sequence[BaseMessage]) -> Reader:
        return _TruncationReader(self.style.reader(messages), "max_tokens" in self.kwargs)


@dataclass(frozen=True)
class _TruncationReader(ReaderWrapper):
    accepts_empty_answer: bool

    def close(self, message: AIMessage, truncated: bool) -> tuple[list[Delta], Reply]:
        deltas, reply = self.reader.close(message, truncated)
        if truncated and reply.error:
            answer = self.reader.close(message, False)[1].final
            if answer or self.accepts_empty_answer:
                reply = Reply(reply.thought, final=answer or "", text=reply.text)
        return deltas, reply


@dataclass(frozen=True)
class PlainStyle:
    """No tools: the messages are sent unchanged, and the whole reply is the answer."""

    stop: Sequence[str]
    kwargs: Mapping[str, Any]
    sends_stop: bool = True
    """If False, the reader detects `stop`, because a server does not report which one matched."""

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        stop = self.stop if self.sends_stop else ()
        return Request(list(messages), stop, kwargs=self.kwargs, exact=True)

    def reader(self, messages: Sequence[BaseMessage]) -> Reader:
        return _PlainReader(() if self.sends_stop else self.stop)

    def repair(self, reply: Reply, error: ParseError) -> str:
        return error.message


@dataclass
class _PlainReader:
    stop: Sequence[str]
    done: bool = False
    _tail: str = ""

    def feed(self, chunk: AIMessage) -> list[Delta]:
        if self.stop:
            self._tail = self._tail[-max(map(len, self.stop)) :] + chunk.text
            self.done = any(stop in self._tail for stop in self.stop)
        return [Delta("answer", chunk.text)]

    def close(self, message: AIMessage, truncated: bool) -> tuple[list[Delta], Reply]:
        return [], Reply(final=message.text, text=message.text)
