"""The parts of an experiment: questions, the arms that answer them, and the resulting episodes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textreact.agent.results import Run

PROVIDER_ERROR = "provider_error"
UNSUPPORTED = "unsupported"
"""The `failure` of a provider error which shows that the model cannot run the arm at all."""
INVALID_CALLS = ("unknown-tool", "missing-argument", "unknown-argument", "bad-type", "ungrounded")
"""The error kinds of a reply that was parsed, but whose call was rejected."""

_USAGE_FIELDS = (
    "model_calls",
    "tool_calls",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "seconds",
)


@dataclass(frozen=True)
class Question:
    """One item of an experiment.

    Attributes:
        id: A name that is unique in the experiment.
        text: The question, as the report shows it.
        expected: The expected answer, as the report shows it.
        group: A category whose accuracy the report shows separately.
        data: Any value that the arms or the scorer need. It is not stored.
    """

    id: str
    text: str
    expected: str
    group: str = ""
    data: Any = None


@dataclass(frozen=True)
class Episode:
    """One arm's attempt at one question. It is unscored if `status` is "provider_error"."""

    correct: bool
    status: str = "answered"
    answer: str | None = None
    transcript: str = ""
    error: str | None = None
    failure: str | None = None
    """Why it is not correct, if `status` does not say: "unclear" or "wrong_tool", for example."""
    score: float | None = None
    """Partial credit from 0 to 1, such as F1."""
    format_errors: int = 0
    invalid_calls: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    extra: dict[str, Any] = field(default_factory=dict)
    """Any JSON data to store with the episode."""
    side_effects: int | None = None
    """Side effects that the user did not ask for, or None if the task does not count them."""
    served_models: list[str] = field(default_factory=list)
    """The model versions that the server reported."""

    @classmethod
    def from_run(cls, run: "Run", *, correct: bool, **overrides: Any) -> "Episode":
        """Create the episode of a single turn. `overrides` are fields of `Episode`."""
        return cls.from_runs([run], correct=correct, **overrides)

    @classmethod
    def from_runs(cls, runs: Sequence["Run"], *, correct: bool, **overrides: Any) -> "Episode":
        """Create the episode of a conversation, given one run for each turn.

        The status is that of the last turn that was not answered, if there is one.
        """
        errors = [step.error for run in runs for step in run.steps if step.error]
        invalid_calls = sum(error in INVALID_CALLS for error in errors)
        status_run = next((run for run in reversed(runs) if run.status != "answered"), runs[-1])
        fields: dict[str, Any] = {
            "status": status_run.status,
            "error": status_run.error,
            "answer": runs[-1].answer,
            "transcript": "\n\n".join(run.transcript for run in runs),
            "format_errors": len(errors) - invalid_calls,
            "invalid_calls": invalid_calls,
            "served_models": sorted(set(_iter_served_models(runs[-1]))),
            **{name: sum(getattr(run.usage, name) for run in runs) for name in _USAGE_FIELDS},
        }
        return cls(correct=correct, **fields | overrides)

    @property
    def outcome(self) -> str:
        """One of "outage", "correct", or the kind of failure."""
        if self.status == PROVIDER_ERROR:
            return "outage"
        if self.correct:
            return "correct"
        return self.failure or ("wrong_answer" if self.status == "answered" else self.status)


@dataclass(frozen=True)
class Arm:
    """One of the alternatives that an experiment compares.

    Attributes:
        name: A name that is unique in the experiment.
        function: Runs one episode. With `concurrency` above 1, it is called from several threads.
        settings: JSON data that must be the same when the run is resumed.
        description: A sentence for the report.
    """

    name: str
    function: Callable[[Question], Episode]
    settings: dict[str, Any] = field(default_factory=dict)
    description: str = ""


@dataclass(frozen=True)
class DerivedArm:
    """An arm that calls no model: `combine(question, *episodes)` gets those of the arms `parts`."""

    name: str
    combine: Callable[..., Episode]
    parts: tuple[str, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    description: str = ""


@dataclass(frozen=True)
class Experiment:
    """The questions and arms that `run_experiment` runs, `repeats` times each."""

    title: str
    questions: Sequence[Question]
    arms: Sequence[Arm | DerivedArm]
    repeats: int = 1
    settings: dict[str, Any] = field(default_factory=dict)
    """JSON data that must be the same when the run is resumed."""
    notes: Sequence[str] = ()
    """Sentences for the top of the report."""
    published: dict[str, dict[str, float]] = field(default_factory=dict)
    """Other authors' figures for the report: accuracy from 0 to 1, by column heading and arm."""
    interleaved: bool = True
    """True runs all arms on a question before the next question. False runs one arm at a time."""
    prices: dict[str, dict[str, float]] = field(default_factory=dict)
    """The prices of a million tokens, by arm."""
    model_labels: dict[str, str] = field(default_factory=dict)
    """The name by which the user chose each arm's model, by arm."""
    renamed_arms: dict[str, str] = field(default_factory=dict)
    """New names for arms that the run directory already holds, by their stored name."""

    concurrency: int = 1
    """How many episodes run at a time, unless the caller of `run_experiment` chooses."""
    extensible_settings: Sequence[str] = ()
    """The keys of `settings` that an added arm may introduce, or add entries to."""

    def __post_init__(self) -> None:
        if self.repeats < 1:
            raise ValueError(f"repeats={self.repeats} must be at least 1")
        for kind, names in (
            ("question", [question.id for question in self.questions]),
            ("arm", [arm.name for arm in self.arms]),
        ):
            if not names:
                raise ValueError(f"{kind}s is empty; an experiment needs at least one {kind}")
            name, count = Counter(names).most_common(1)[0]
            if count > 1:
                raise ValueError(f"The {kind} {name!r} is given {count} times")


def _iter_served_models(run: "Run") -> Iterator[str]:
    for message in run.messages:
        metadata = message.response_metadata
        if name := metadata.get("model_name") or metadata.get("model"):
            fingerprint = metadata.get("system_fingerprint")
            yield f"{name} ({fingerprint})" if fingerprint else str(name)
