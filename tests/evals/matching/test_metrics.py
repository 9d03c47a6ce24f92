import pytest

from textreact.evals.matching import Verdict
from textreact.evals.matching.metrics import compute_strict_f1, match_exactly, match_last_number
from textreact.evals.scoring import compute_f1, is_exact_match


@pytest.mark.parametrize(
    ("expected", "correct", "rejected"),
    [
        (
            "17777",
            [
                "The result is 17,777.",
                "**17777.00**",
                "17777 is the product of 613 and 29.",
                "613 * 30 is 18390. Taking 613 from that leaves 17777.",
                "17,777 (that is 613 × 29)",
            ],
            [
                "-17777",
                "17776, 17778, 17777",
                "17775 17776 17777",
                "17776 or 17777",
                "between 17000 and 17777",
                "17000-17777",
                "- 17776\n- 17777",
                "1. 17776\n2. 17777",
                "17776 apples, 17777 apples",
                "It could be 17776. It could be 17777.",
                "It is not 17777.",
                "I had 17777, but the answer is 12.",
            ],
        ),
        ("3.14", ["3.14159", "3,14"], ["3.1", "3.15", "314"]),
        ("1.25 kg", ["1.254 kg"], ["1.25 g"]),
        ("1.25 million", ["1250000"], ["1250001"]),
        ("3", ["Three."], ["twenty-three", "two or three", "125 cm³"]),
        ("1", ["1"], ["Sorry, I am unable to answer this one."]),
    ],
)
def test_last_number(expected, correct, rejected):
    accepted = [
        answer
        for answer in correct + rejected
        if match_last_number(answer, expected, "What is 613 times 29?") is Verdict.CORRECT
    ]
    assert accepted == correct


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("-1.5", "15"),
        ("1/2", "12"),
        ("C++", "C"),
        ("A-", "A"),
        ("<", ">"),
        ("$5", "5%"),
        ("the", "A"),
    ],
)
def test_exact_and_f1_keep_what_the_official_metrics_drop(answer, expected):
    assert is_exact_match(answer, expected) and compute_f1(answer, expected) == 1
    assert not match_exactly(answer, expected) and compute_strict_f1(answer, expected) < 1


@pytest.mark.parametrize("match", [is_exact_match, match_exactly])
def test_exact_match_ignores_case_articles_and_punctuation(match):
    assert match("The  U.S. Navy!", "us navy") and match("1,000.", "1000")
    assert not match("us navy ship", "us navy")


@pytest.mark.parametrize("compute", [compute_f1, compute_strict_f1])
def test_f1(compute):
    assert compute("Chief of Protocol", "the chief") == pytest.approx(0.5)
    assert compute("yes it is", "yes") == compute("", "Paris") == 0
