"""Paired comparisons between arms, their correction for multiple testing, and the verdict."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from textreact.evals import statistics

PRIMARY, SECONDARY = "primary", "secondary"

Marks = Sequence[tuple[bool | None, ...]]
"""For each question, whether each repeat is correct, or None if it is not scored."""
Pair = dict[str, Any]
Arms = Mapping[str, Mapping[str, Any]]
"""The summary of each arm, by name."""


def compare_arms(arms: Arms, marks: Mapping[str, Marks]) -> list[Pair]:
    """Compare every two arms, and correct the p-values within each family of tests."""
    pairs = [pair for a, b in combinations(arms, 2) if (pair := _compare_pair(a, b, marks))]
    primary = _select_model_pairs(arms, pairs) or pairs
    secondary = [pair for pair in pairs if pair not in primary]
    for family, members in ((PRIMARY, primary), (SECONDARY, secondary)):
        p_values = statistics.apply_holm_correction([pair["p"] for pair in members])
        for pair, p_value in zip(members, p_values, strict=True):
            leader = pair["a"] if pair["difference"] > 0 else pair["b"]
            pair["family"], pair["family_size"] = family, len(members)
            pair["p_corrected"] = p_value
            pair["winner"] = leader if p_value < statistics.ALPHA else None
            pair["sentence"] = _describe_pair(pair, pair["a"], pair["b"])
    return primary + secondary


def build_model_verdicts(arms: Arms, pairs: list[Pair]) -> dict[str, str]:
    """Return a verdict for each model, or nothing unless several models have several arms."""
    models = _group_by_model(arms)
    if len(models) < 2 or all(len(names) == 1 for names in models.values()):
        return {}
    verdicts = {}
    for model, names in models.items():
        labels = {name: name.removesuffix(f"@{model}") for name in names}
        sentences = [
            _describe_pair(pair, labels[pair["a"]], labels[pair["b"]])
            for pair in _select_model_pairs(arms, pairs)
            if pair["a"] in names
        ] or [_describe_arm(labels[name], arms[name]) for name in names]
        verdicts[model] = " ".join(sentences)
    return verdicts


def build_overall_verdict(arms: Arms, pairs: list[Pair]) -> str:
    scored = [name for name, arm in arms.items() if arm["n"]]
    if not scored:
        return "No episode has been scored."
    if len(pairs) == 1:
        return str(pairs[0]["sentence"])
    best = max(scored, key=lambda name: arms[name]["accuracy"])
    if not pairs:
        names = [best, *(name for name, arm in arms.items() if arm["unsupported"])]
        return " ".join(_describe_arm(name, arms[name]) for name in names)
    rivals = {p["b" if p["a"] == best else "a"]: p for p in pairs if best in (p["a"], p["b"])}
    beaten = [rival for rival, pair in rivals.items() if pair["winner"] == best]
    tied = [rival for rival, pair in rivals.items() if not pair["winner"]]
    verdict = f"No arm scores above {best} ({arms[best]['accuracy']:.1%})."
    if beaten:
        verdict += f" It beats {_join_names(beaten, 'and')}."
    if tied:
        verdict += f" The data cannot tell it apart from {_join_names(tied, 'or')}."
    return verdict


def _group_by_model(arms: Arms) -> dict[str, list[str]]:
    models = defaultdict(list)
    for name, arm in arms.items():
        if arm["model"]:
            models[arm["model"]].append(name)
    return models


def _select_model_pairs(arms: Arms, pairs: list[Pair]) -> list[Pair]:
    """With several models, return each model's text-against-function pairs.

    If the run has no such pair, return all pairs that share a model.
    """
    if len(_group_by_model(arms)) < 2:
        return []
    same_model = [pair for pair in pairs if arms[pair["a"]]["model"] == arms[pair["b"]]["model"]]
    return [p for p in same_model if arms[p["a"]]["mode"] != arms[p["b"]]["mode"]] or same_model


def _compare_pair(a: str, b: str, marks: Mapping[str, Marks]) -> Pair | None:
    """Compare the episodes that both arms have scored, or return None if there are none."""
    totals, means = [], []
    for repeats_a, repeats_b in zip(marks[a], marks[b], strict=True):
        repeats = zip(repeats_a, repeats_b, strict=True)
        if differences := [x - y for x, y in repeats if x is not None and y is not None]:
            totals.append(sum(differences))
            means.append(fmean(differences))
    if not totals:
        return None
    difference, interval = statistics.compute_difference(means)
    return {
        "a": a,
        "b": b,
        "questions": len(totals),
        "a_better": sum(total > 0 for total in totals),
        "b_better": sum(total < 0 for total in totals),
        "difference": difference,
        "interval": list(interval),
        "p": statistics.compute_paired_p_value(totals),
    }


def _describe_pair(pair: Pair, first: str, second: str) -> str:
    difference, (low, high) = pair["difference"], pair["interval"]
    if difference < 0:
        first, second, difference, low, high = second, first, -difference, -high, -low
    p_value = "p < 0.001" if pair["p_corrected"] < 0.001 else f"p = {pair['p_corrected']:.3f}"
    if pair["family_size"] > 1:
        p_value = f"corrected {p_value}"
    evidence = (
        f"on {pair['questions']:,} question{'s' * (pair['questions'] != 1)} "
        f"(95% interval {100 * low:+.1f} to {100 * high:+.1f}; {p_value})."
    )
    if pair["winner"]:
        return f"{first} beats {second} by {100 * difference:.1f} points {evidence}"
    lead = f"{first} is {100 * difference:.1f} points ahead" if difference else "they are level"
    return f"The data cannot tell {first} and {second} apart: {lead} {evidence}"


def _describe_arm(name: str, arm: Mapping[str, Any]) -> str:
    if arm["unsupported"]:
        return f"{name} is unsupported."
    if not arm["n"]:
        return f"{name} has no scored episode."
    return f"{name} got {arm['correct']:,} of {arm['n']:,} right ({arm['accuracy']:.1%})."


def _join_names(names: list[str], conjunction: str) -> str:
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else names[0]
