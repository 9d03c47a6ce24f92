"""Load a scorer, and apply it to a run to produce an episode."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from textreact.agent.results import Run
from textreact.evals.experiment import PROVIDER_ERROR, Episode, Question
from textreact.evals.matching import Verdict, match_answer
from textreact.evals.matching.metrics import compute_strict_f1, match_exactly, match_last_number
from textreact.evals.tasks.model_scorer import (
    JudgeUnavailableError,
    ModelScorer,
    UnreadableVerdictError,
)
from textreact.providers.registry import load_model
from textreact.tools.loading import load_object

Scorer = Callable[[str, str], bool | float]
PASS_MARK = 0.5
JUDGE_PREFIX = "judge:"
RULES_VERSION = 2
"""Part of a built-in scorer's name, so that a run cannot resume under different rules."""

_Score = Verdict | float
_Matcher = Callable[[str, str, str], _Score]
"""A function of the answer, one expected answer and the question."""

_MATCHERS: dict[str, tuple[_Matcher, str]] = {
    "auto": (
        match_answer,
        "An answer is right only if it has one reading, the expected one. An answer that may be "
        "right but cannot be verified is counted as unclear, and not as right.",
    ),
    "number": (match_last_number, "An answer is right if its last number is the expected one."),
    "exact": (
        lambda answer, expected, _: match_exactly(answer, expected),
        "An answer is right if it equals the expected one, apart from case, articles and "
        "punctuation outside numbers.",
    ),
    "f1": (
        lambda answer, expected, _: compute_strict_f1(answer, expected),
        f"An answer is right if the F1 of its words is {PASS_MARK} or more.",
    ),
}


@dataclass(frozen=True)
class AnswerJudge:
    """Scores a run's answer against the accepted answers, a list in the question's `data`.

    Attributes:
        name: Identifies the scorer in the manifest.
        description: The scoring rule, as a note for the report.
        score: A function of the answer and the question.
        requires_bare_answer: Whether the arms should be told to answer without a sentence.
    """

    name: str
    description: str
    score: Callable[[str, Question], _Score]
    requires_bare_answer: bool = False

    def validate_questions(self, questions: Sequence[Question]) -> None:
        """Raise ValueError if the scorer fails on an expected answer. No model is called."""
        if isinstance(self.score, ModelScorer):
            return
        for question in questions:
            try:
                self.score(question.data[0], question)
            except Exception as error:
                raise ValueError(
                    f"The scorer {self.name} fails on question {question.id}, whose answer is "
                    f"{question.expected!r}: {type(error).__name__}: {error}"
                ) from error

    def __call__(self, question: Question, run: Run) -> Episode:
        try:
            score = self.score(run.answer, question) if run.answer else 0.0
        except JudgeUnavailableError as error:
            return Episode.from_run(run, correct=False, status=PROVIDER_ERROR, error=str(error))
        except UnreadableVerdictError as error:
            cause = str(error)
            return Episode.from_run(run, correct=False, score=0.0, failure="unclear", error=cause)
        except Exception as error:
            cause = f"The scorer raised {type(error).__name__}: {error}"
            return Episode.from_run(run, correct=False, failure="scorer_error", error=cause)
        value = _get_value(score)
        failure = "unclear" if score is Verdict.UNCLEAR else None
        return Episode.from_run(run, correct=value >= PASS_MARK, score=value, failure=failure)


def load_judge(scorer: str | Scorer, base_url: str | None = None) -> AnswerJudge:
    """Return the judge for a scorer's name or function. `base_url` is for `judge:MODEL`."""
    if isinstance(scorer, str) and scorer in _MATCHERS:
        matcher, description = _MATCHERS[scorer]
        name = f"{scorer} (version {RULES_VERSION})"
        return AnswerJudge(name, description, _select_best(matcher), requires_bare_answer=True)
    if isinstance(scorer, str) and scorer.startswith(JUDGE_PREFIX):
        return _load_model_judge(scorer, base_url)
    function = load_object(scorer) if isinstance(scorer, str) and ".py" in scorer else scorer
    if not callable(function):
        choices = ", ".join([*_MATCHERS, f"{JUDGE_PREFIX}MODEL", "file.py:function"])
        raise ValueError(f'There is no scorer "{scorer}". Choose from: {choices}.')
    name = getattr(function, "__name__", type(function).__name__)
    with suppress(OSError, TypeError):  # The function has no Python source file.
        name += f" ({hashlib.sha256(inspect.getsource(function).encode()).hexdigest()[:8]})"
    description = f"The scorer is {name}, and a score of {PASS_MARK} or more is right."
    return AnswerJudge(
        name, description, _select_best(lambda answer, expected, _: function(answer, expected))
    )


def _load_model_judge(scorer: str, base_url: str | None) -> AnswerJudge:
    model_name = scorer.removeprefix(JUDGE_PREFIX).strip()
    if not model_name:
        raise ValueError(f"scorer={scorer!r} names no model; expected '{JUDGE_PREFIX}MODEL'")
    description = (
        f"Answers are graded by the model {model_name}, which can be mistaken. A reply that is "
        "not one verdict is counted as unclear, and not as right."
    )
    return AnswerJudge(scorer, description, ModelScorer(load_model(model_name, base_url=base_url)))


def _select_best(matcher: _Matcher) -> Callable[[str, Question], _Score]:
    """Return a scorer that gives the best of `matcher`'s results over the accepted answers."""

    def score_answer(answer: str, question: Question) -> _Score:
        scores = [matcher(answer, expected, question.text) for expected in question.data]
        return max(scores, key=lambda score: (_get_value(score), score is Verdict.UNCLEAR))

    return score_answer


def _get_value(score: _Score) -> float:
    if isinstance(score, Verdict):
        return float(score is Verdict.CORRECT)
    if not 0 <= score <= 1:
        raise ValueError(f"score={score!r} must be True, False or a number from 0 to 1")
    return float(score)
