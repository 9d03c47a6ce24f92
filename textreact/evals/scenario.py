"""Multi-turn tasks for `compare`, scored on the final state of an environment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat

from textreact.agent.results import Run


@dataclass(frozen=True)
class ScenarioResult:
    """What a scenario's `check` returns when it also counts side effects.

    Attributes:
        score: True, False or a number from 0 to 1. Only True or 1 counts as correct.
        unrequested_side_effects: How many side effects the user did not ask for, or None if they
            were not counted. The count is reported beside accuracy and does not change `score`.
    """

    score: bool | float
    unrequested_side_effects: int | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.score, SupportsFloat) and 0 <= float(self.score) <= 1):
            raise ValueError(f"score={self.score!r} must be True, False or a number from 0 to 1")
        count = self.unrequested_side_effects
        if count is not None and not (isinstance(count, int) and count >= 0):
            raise ValueError(f"unrequested_side_effects={count!r} must be an integer of 0 or more")


@dataclass(frozen=True)
class Scenario:
    """A conversation of one or more user turns, in an environment that the tools can change.

    Attributes:
        turns: The user's messages, in order. Each is sent after the previous run has ended.
        create_environment: Called once for every episode. Returns a new object whose `tools`
            attribute lists the functions or LangChain tools that the agent may call.
        check: Called as `check(environment, runs)` after the last turn, with one `Run` for each
            turn. Returns True, False, a score from 0 to 1, or a `ScenarioResult`.
        id: A unique name. The default is the scenario's position in its list, counted from 1.
        group: A category whose accuracy the report shows separately.
    """

    turns: Sequence[str]
    create_environment: Callable[[], Any]
    check: Callable[[Any, list[Run]], bool | float | ScenarioResult]
    id: str | None = None
    group: str | None = None

    def __post_init__(self) -> None:
        is_list = isinstance(self.turns, Sequence) and not isinstance(self.turns, str)
        if not (
            is_list and self.turns and all(isinstance(t, str) and t.strip() for t in self.turns)
        ):
            raise ValueError(f"turns={self.turns!r} must be a list of non-empty strings")
        for name in ("create_environment", "check"):
            if not callable(value := getattr(self, name)):
                raise ValueError(f"{name}={value!r} must be callable")
