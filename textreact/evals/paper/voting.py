"""Self-consistency, and the two methods that switch between it and ReAct."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from textreact.evals.experiment import Episode, Question
from textreact.evals.scoring import normalise
from textreact.evals.summary import TOTALS

_COST_FIELDS = (*TOTALS, "seconds")


def select_majority(samples: Sequence[Episode]) -> Episode:
    """Select the most frequent normalised answer, or the earliest in a tie. Blanks are ignored."""
    answers = [normalise(sample.answer or "") for sample in samples]
    winner, votes = next(iter(Counter(filter(None, answers)).most_common(1)), ("", 0))
    chosen = samples[answers.index(winner)]
    takes = [take for sample in samples for take in sample.extra["takes"]]
    return replace(
        _merge_episodes(
            samples, chosen, f"{votes} of {len(samples)} samples give: {chosen.answer}"
        ),
        extra={"votes": votes, "samples": len(samples), "takes": takes},
    )


def combine_react_first(
    question: Question, react: Episode, voted: Episode, *, steps: int
) -> Episode:
    if react.answer and len(react.extra["actions"]) <= steps:
        return _merge_episodes([react], react, f"ReAct answered within {steps} steps.")
    return _merge_episodes(
        [react, voted], voted, f"ReAct had no answer within {steps} steps: CoT-SC's."
    )


def combine_vote_first(question: Question, voted: Episode, react: Episode) -> Episode:
    if 2 * voted.extra["votes"] >= voted.extra["samples"]:
        return _merge_episodes([voted], voted, "The majority has at least half of the votes.")
    return _merge_episodes(
        [voted, react], react, "The majority has under half of the votes: ReAct's."
    )


def _merge_episodes(episodes: Sequence[Episode], chosen: Episode, reason: str) -> Episode:
    """Return the outcome of `chosen`, with the summed cost of `episodes`."""
    costs: dict[str, Any] = {name: sum(getattr(e, name) for e in episodes) for name in _COST_FIELDS}
    transcript = "\n".join([f"{reason}\n", *(episode.transcript for episode in episodes)])
    return replace(chosen, transcript=transcript, extra={}, **costs)
