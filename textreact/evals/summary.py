"""Compute a run's summary from its directory. A provider error counts only under `outages`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from textreact.evals import statistics, verdicts
from textreact.evals.experiment import PROVIDER_ERROR, Episode
from textreact.evals.prices import Price, compute_cost, get_model_label
from textreact.evals.run_directory import FORMAT, RunDirectory

TOTALS = (
    "format_errors",
    "invalid_calls",
    "model_calls",
    "tool_calls",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
)
LIMIT_STATUSES = ("step_limit", "repair_limit", "context_limit")


@dataclass
class _ArmResults:
    """Accumulates the episodes of one arm, a question at a time."""

    marks: list[tuple[bool | None, ...]] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    groups: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    seconds: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    side_effects: list[int] = field(default_factory=list)
    outage_cause: str | None = None
    lacks_token_counts: bool = False

    def add_question(self, group: str, episodes: list[Episode | None]) -> None:
        self.marks.append(tuple(self._add_episode(group, e) if e else None for e in episodes))

    def _add_episode(self, group: str, episode: Episode) -> bool | None:
        """Return whether `episode` is correct, or None if it is not scored."""
        self.statuses[episode.status] += 1
        if episode.status == PROVIDER_ERROR:
            self.outage_cause = episode.error
            return None
        self.totals.update({name: getattr(episode, name) for name in TOTALS})
        self.seconds.append(episode.seconds)
        self.lacks_token_counts |= bool(episode.model_calls and not episode.input_tokens)
        if episode.score is not None:
            self.scores.append(episode.score)
        if episode.side_effects is not None:
            self.side_effects.append(episode.side_effects)
        if not episode.correct:
            self.failures[episode.outcome] += 1
        if group:
            self.groups[group].update(
                n=1,
                correct=int(episode.correct),
                format_errors=episode.format_errors,
                invalid_calls=episode.invalid_calls,
            )
        return episode.correct

    def compute_figures(self, repeat_count: int, price: Price | None) -> dict[str, Any]:
        rows = ([mark for mark in row if mark is not None] for row in self.marks)
        questions = [row for row in rows if row]
        accuracy, interval = statistics.compute_accuracy(questions) if questions else (None, None)
        median, p95 = statistics.compute_median_and_p95(self.seconds) if questions else (None, None)
        attempt_counts = range(1, repeat_count + 1)
        return {
            "n": len(self.seconds),
            "correct": sum(map(sum, questions)),
            "unclear": self.failures["unclear"],
            "accuracy": accuracy,
            "interval": interval and list(interval),
            "score": fmean(self.scores) if self.scores else None,
            "pass_k": {str(k): statistics.compute_pass_k(questions, k) for k in attempt_counts},
            "side_effects": sum(self.side_effects) if self.side_effects else None,
            **{name: self.totals[name] for name in TOTALS},
            "cost": compute_cost(price, self.totals) if price else None,
            "loops": self.statuses["loop"],
            "limits": sum(self.statuses[status] for status in LIMIT_STATUSES),
            "outages": self.statuses[PROVIDER_ERROR],
            "outage_cause": self.outage_cause,
            "median_seconds": median,
            "p95_seconds": p95,
            "failures": dict(self.failures.most_common()),
            "groups": {group: dict(counts) for group, counts in sorted(self.groups.items())},
        }


def build_summary(run_directory: RunDirectory, prices: Mapping[str, Price]) -> dict[str, Any]:
    """Return the content of summary.json. `prices` is keyed by arm name."""
    manifest, repeat_count = run_directory.manifest, run_directory.repeats
    unsupported, served_models = manifest.get("unsupported", {}), manifest.get("served_models", {})
    results = {arm: _ArmResults() for arm in run_directory.arms}
    question_count = 0
    for question in run_directory.read_questions():
        question_count += 1
        for arm, result in results.items():
            episodes = run_directory.read_episodes(arm, question.id)
            result.add_question(
                question.group, [None if arm in unsupported else e for e in episodes]
            )
    arms = {
        arm: {
            "model": get_model_label(arm, manifest["arms"][arm]) or None,
            "mode": manifest["arms"][arm].get("mode"),
            "unsupported": unsupported.get(arm),
            **result.compute_figures(repeat_count, prices.get(arm)),
        }
        for arm, result in results.items()
    }
    pairs = verdicts.compare_arms(arms, {arm: result.marks for arm, result in results.items()})
    model_verdicts = verdicts.build_model_verdicts(arms, pairs)
    planned = question_count * repeat_count * len(arms.keys() - unsupported.keys())
    scored = sum(arm["n"] for arm in arms.values())
    return {
        "format": FORMAT,
        "title": manifest["title"],
        "finished": 0 < scored == planned,
        "unfinished": _describe_unfinished_run(arms, scored, planned) if scored < planned else None,
        "questions": question_count,
        "repeats": repeat_count,
        "planned": planned,
        "scored": scored,
        "verdict": "\n".join(f"{model}: {text}" for model, text in model_verdicts.items())
        or verdicts.build_overall_verdict(arms, pairs),
        "model_verdicts": model_verdicts,
        "notes": [*manifest["notes"], *_build_notes(arms, results, served_models)],
        "published": manifest["published"],
        "prices": dict(prices),
        "arms": arms,
        "pairs": pairs,
    }


def _build_notes(
    arms: verdicts.Arms, results: Mapping[str, _ArmResults], served_models: Mapping[str, list[str]]
) -> Iterator[str]:
    for name, arm in arms.items():
        if arm["unsupported"]:
            yield f"{name} is unsupported: {arm['unsupported']}"
        if len(versions := served_models.get(name, ())) > 1:
            yield f"The served model of {name} changed during the run: {', '.join(versions)}."
    if unclear_count := sum(arm["unclear"] for arm in arms.values()):
        yield (
            f"Unclear answers ({unclear_count:,}) count as not right, although some may be. "
            "Read them before you rely on a small difference."
        )
    if any(result.lacks_token_counts for result in results.values()):
        yield "The model did not always report its tokens, so their totals are too low."


def _describe_unfinished_run(arms: verdicts.Arms, scored: int, planned: int) -> str:
    notice = (
        f"This run is unfinished: {scored:,} of {planned:,} episodes are scored, and each pair is "
        "compared on the questions that both its arms have. The same command resumes it."
    )
    if failed_arms := [arm for arm in arms.values() if arm["outages"]]:
        outage_count = sum(arm["outages"] for arm in failed_arms)
        cause = failed_arms[0]["outage_cause"]
        notice += f" Provider errors left {outage_count:,} unscored: {cause}"
    return notice
