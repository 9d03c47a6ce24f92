from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.evals.arms import create_arm, create_experiment
from textreact.evals import statistics
from textreact.evals.runner import run_experiment


@pytest.mark.parametrize(("correct_count", "n"), [(0, 10), (1, 1), (7, 10), (270, 500), (20, 20)])
def test_one_repeat_gives_wilson_interval(correct_count, n):
    accuracy, interval = statistics.compute_accuracy([[k < correct_count] for k in range(n)])
    assert accuracy == correct_count / n
    assert interval == pytest.approx(
        binomtest(correct_count, n).proportion_ci(method="wilson"), abs=1e-12
    )


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (6, 0), (3, 3), (5, 15), (900, 1000)])
def test_one_repeat_gives_mcnemar_exact_test(wins, losses):
    p = statistics.compute_paired_p_value([1] * wins + [-1] * losses + [0] * 7)
    assert p == pytest.approx(binomtest(wins, wins + losses).pvalue)


def test_p_value_matches_enumerated_sign_flips():
    differences = [3, 2, 2, -1, 0, 3, 1, -2, 3]
    totals = [
        abs(np.dot(signs, differences)) for signs in product((1, -1), repeat=len(differences))
    ]
    assert statistics.compute_paired_p_value(differences) == pytest.approx(
        np.mean(np.array(totals) >= sum(differences))
    )


def test_identical_repeats_add_no_evidence(tmp_path):
    arms = create_arm("a", lambda n: n < 7), create_arm("b", lambda n: n < 3)
    once = run_experiment(create_experiment(*arms), tmp_path)
    repeated = run_experiment(create_experiment(*arms, repeats=5), tmp_path)
    assert repeated["pairs"] == once["pairs"]
    assert repeated["arms"]["a"]["interval"] == pytest.approx(once["arms"]["a"]["interval"])


@pytest.mark.parametrize(("n", "win", "loss"), [(20, 0.1, 0.02), (50, 0.2, 0.2), (100, 0.3, 0.1)])
def test_difference_interval_has_nominal_coverage(n, win, loss):
    draws = np.random.default_rng(0).choice([1, -1, 0], (600, n), p=[win, loss, 1 - win - loss])
    intervals = [statistics.compute_difference(draw.tolist())[1] for draw in draws]
    assert np.mean([low <= win - loss <= high for low, high in intervals]) > 0.93


def test_holm_correction():
    assert statistics.apply_holm_correction([0.04, 0.01, 0.03, 0.9]) == pytest.approx(
        [0.09, 0.04, 0.09, 0.9]
    )


def test_pass_k():
    results = [[True, True, True], [True, True, False], [False]]
    assert statistics.compute_pass_k(results, 2) == pytest.approx((1 + 1 / 3) / 2)
    assert statistics.compute_pass_k(results, 4) is None


@pytest.mark.parametrize(
    ("correct_count", "verdict"),
    [
        ([30, 30], "The data cannot tell a and b apart: they are level on 30 questions"),
        ([27, 30], "The data cannot tell b and a apart: b is 10.0 points ahead on 30 questions"),
        (
            [24, 30],
            "b beats a by 20.0 points on 30 questions (95% interval +2.7 to +34.8; p = 0.031",
        ),
        # The same six wins are not significant after correction for three comparisons.
        ([24, 30, 20], "above b (100.0%). It beats c. The data cannot tell it apart from a."),
        ([6], "a got 6 of 30 right (20.0%)."),
    ],
)
def test_verdicts(tmp_path, correct_count, verdict):
    arms = [
        create_arm(name, lambda n, k=k: n < k)
        for name, k in zip("abc", correct_count, strict=False)
    ]
    assert verdict in run_experiment(create_experiment(*arms, count=30), tmp_path)["verdict"]
