"""What a style asks a provider to send."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage


@dataclass(frozen=True)
class Request:
    """One call of a model. `prompt` is a string for a completion model, and else messages."""

    prompt: str | list[BaseMessage]
    stop: Sequence[str] = ()
    tools: Sequence[dict[str, Any]] = ()
    tool_choice: str | None = None
    grammar: str | None = None
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    exact: bool = False
    """Send it whole or not at all: the history must not be trimmed to fit."""
    prefix_length: int = 0
    """How many leading messages of `prompt` are the same for every conversation."""
    prefix_text: str = ""
    """The start of the next message, if that is also the same for every conversation."""
