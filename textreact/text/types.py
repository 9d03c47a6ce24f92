"""Data types shared by the parser, the prompt and the decoding grammar."""

from dataclasses import dataclass
from typing import Any, Literal

Dialect = Literal["call", "action-input", "bracket", "json"]
ErrorKind = Literal[
    "empty",
    "no-action",
    "truncated",
    "malformed",
    "unknown-tool",
    "missing-argument",
    "unknown-argument",
    "bad-type",
    "too-large",
    "ungrounded",
    "ungrounded-answer",
    "unrequested",
    "false-claim",
    "tool-search",
]
GROUNDING_ERRORS = ("ungrounded", "ungrounded-answer")


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model sees it. `parameters` is a JSON schema of type object."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Action:
    """A call of the tool named `tool` with the arguments `args`."""

    tool: str
    args: dict[str, Any]


@dataclass(frozen=True)
class ParseError:
    """An invalid reply: `message` describes the error, and `expected` the valid input."""

    kind: ErrorKind
    message: str
    position: int = 0
    expected: str = ""
    tool: str | None = None

    @property
    def is_from_check(self) -> bool:
        """Whether the reply's form was right, and a check refused its content."""
        return self.kind in (*GROUNDING_ERRORS, "unrequested", "false-claim")

    def __str__(self) -> str:
        return f"{self.message} Expected {self.expected}." if self.expected else self.message


@dataclass(frozen=True)
class Reply:
    """A parsed reply. Exactly one of `actions`, `final` and `error` is set."""

    thought: str = ""
    actions: tuple[Action, ...] = ()
    final: str | None = None
    error: ParseError | None = None
    text: str = ""
    """The reply text up to the end of its step."""


@dataclass(frozen=True)
class Delta:
    """A text increment of a streamed reply."""

    kind: Literal["thought", "action", "answer"]
    text: str
