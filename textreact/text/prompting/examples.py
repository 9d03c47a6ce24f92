"""Worked examples, which each style renders in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from textreact.text.types import Action


@dataclass(frozen=True)
class ExampleStep:
    """One step of an `Example`: a thought, its actions, and one observation for each action."""

    thought: str
    actions: Sequence[Action]
    observations: Sequence[str]


@dataclass(frozen=True)
class Example:
    """A worked question for the prompt. `thought` is the one that precedes `answer`."""

    question: str
    steps: Sequence[ExampleStep] = ()
    answer: str = ""
    thought: str = ""

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        steps = [
            ExampleStep(
                step["thought"],
                [Action(**action) for action in step["actions"]],
                step["observations"],
            )
            for step in data.get("steps", ())
        ]
        return cls(**{**data, "steps": steps})
