"""The protocol of a style: what to send for a history, and what a reply means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from langchain_core.messages import AIMessage, BaseMessage

from textreact.request import Request as Request
from textreact.text.types import Delta, ParseError, Reply


class Reader(Protocol):
    """Reads one reply as it streams in."""

    @property
    def done(self) -> bool:
        """Whether the step is complete, so that generation can stop."""

    def feed(self, chunk: AIMessage) -> list[Delta]:
        """Return the thought, action and answer text that `chunk` adds."""

    def close(self, message: AIMessage, truncated: bool) -> tuple[list[Delta], Reply]:
        """Return the remaining deltas and the meaning of the whole `message`."""


@dataclass(frozen=True)
class ReaderWrapper:
    """Streams through `reader`. A subclass adds `close`, to change or record the reply."""

    reader: Reader

    @property
    def done(self) -> bool:
        return self.reader.done

    def feed(self, chunk: AIMessage) -> list[Delta]:
        return self.reader.feed(chunk)


class Style(Protocol):
    """Pass an implementation as `Agent(mode=...)` to run it on the agent's graph."""

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        """Build the request. With `last`, a limit was reached and the model must answer."""

    def reader(self, messages: Sequence[BaseMessage]) -> Reader:
        """Create the reader of the reply to `messages`."""

    def repair(self, reply: Reply, error: ParseError) -> str:
        """Return what to tell the model about a reply that could not be used."""
