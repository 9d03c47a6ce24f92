"""Confidence intervals and significance tests, with the question as the sampling unit."""

from collections import Counter
from collections.abc import Sequence
from math import comb, sqrt
from statistics import fmean, pvariance

try:
    import numpy as np
    from scipy import special  # Importing scipy.stats would double the start-up time.
except ImportError as error:
    raise ImportError("Experiments require: pip install 'textreact[eval]'") from error

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))

Interval = tuple[float, float]


def compute_accuracy(questions: Sequence[Sequence[bool]]) -> tuple[float, Interval]:
    """Return the mean accuracy and its Wilson interval. Each question is a list of its repeats.

    Repeats of a question are correlated, so the interval uses Kish's effective sample size.
    """
    means = [fmean(repeats) for repeats in questions]
    p, n = fmean(means), float(len(means))
    if 0 < p < 1:
        episodes, variance = sum(map(len, questions)), pvariance(means)
        n = min(episodes, n * p * (1 - p) / variance) if variance else episodes
    center = (p + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z * sqrt(p * (1 - p) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return p, (max(0.0, min(p, center - margin)), min(1.0, max(p, center + margin)))


def compute_difference(differences: Sequence[float]) -> tuple[float, Interval]:
    """Return the mean of paired `differences` (-1 to 1) and its Bonett-Price interval.

    One pseudo-observation for each arm preserves coverage when the arms seldom disagree.
    """
    padded = [*differences, 1.0, -1.0]
    center, margin = fmean(padded), Z * sqrt(pvariance(padded) / len(padded))
    return fmean(differences), (max(-1.0, center - margin), min(1.0, center + margin))


def compute_paired_p_value(differences: Sequence[int]) -> float:
    """Return the two-sided p-value of the exact sign-flip test.

    `differences` holds, for each question, the first arm's count of correct answers minus the
    second arm's. With one repeat every value is -1, 0 or 1, and this is McNemar's exact test.
    """
    probabilities = np.ones(1)  # Indexed by the sum of the positive differences.
    for size, count in Counter(abs(difference) for difference in differences if difference).items():
        distribution = np.zeros(size * count + 1)
        cumulative = special.bdtr(np.arange(count + 1), count, 0.5)  # Binomial CDF.
        distribution[::size] = np.diff(cumulative, prepend=0)
        probabilities = np.convolve(probabilities, distribution)
    smaller_side = (sum(map(abs, differences)) - abs(sum(differences))) // 2
    return min(1.0, 2 * float(probabilities[: smaller_side + 1].sum()))


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` corrected for multiple comparisons by Holm's method, in input order."""
    corrected, running_max = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running_max = max(running_max, min(1.0, p_values[index] * (len(p_values) - rank)))
        corrected[index] = running_max
    return corrected


def compute_pass_k(questions: Sequence[Sequence[bool]], k: int) -> float | None:
    """Return the probability that `k` attempts at a question are all correct."""
    probabilities = [comb(sum(q), k) / comb(len(q), k) for q in questions if len(q) >= k]
    return fmean(probabilities) if probabilities else None


def compute_median_and_p95(values: Sequence[float]) -> tuple[float, float]:
    median, p95 = np.percentile(values, [50, 95])
    return float(median), float(p95)
