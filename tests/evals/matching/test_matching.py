import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textreact.evals.matching import Verdict, match_answer

CASES = tomllib.loads(Path(__file__).with_name("answers.toml").read_text("utf-8"))["cases"]


def is_accepted(answer, case):
    return match_answer(answer, case["expected"], case["question"]) is Verdict.CORRECT


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["expected"])
def test_only_correct_answers_are_accepted(case):
    assert [answer for answer in case["correct"] if not is_accepted(answer, case)] == []
    assert [answer for answer in case["rejected"] if is_accepted(answer, case)] == []


def test_shared_answers_have_no_false_positive_and_half_are_accepted(shared):
    lines = (shared / "scoring/answers.jsonl").read_text("utf-8").splitlines()
    cases = [json.loads(line) for line in lines]
    accepted = [case for case in cases if is_accepted(case["answer"], case)]
    assert [case for case in accepted if not case["correct"]] == []
    assert 2 * len(accepted) >= sum(case["correct"] for case in cases)


@pytest.mark.parametrize(
    ("answer", "expected", "verdict"),
    [
        ("12.5 kg", "5 kg", Verdict.WRONG),
        ("non-refundable", "refundable", Verdict.WRONG),
        ("Sorry, I am unable to answer this one.", "1", Verdict.WRONG),
        ("No, it is not.", "yes", Verdict.WRONG),
        ("Lyon", "Paris", Verdict.WRONG),
        ("Paris or Lyon", "Paris", Verdict.UNCLEAR),
        ("William Shakespeare", "Shakespeare", Verdict.UNCLEAR),
        ("Shakespeare", "William Shakespeare", Verdict.UNCLEAR),
        ("green, red", "red, green", Verdict.UNCLEAR),
        ("3.14159", "3.14", Verdict.UNCLEAR),
        ("5000 g", "5 kg", Verdict.UNCLEAR),
        ("It is in stock.", "yes", Verdict.UNCLEAR),
    ],
)
def test_unclear_answers_are_distinguished_from_wrong_ones(answer, expected, verdict):
    assert match_answer(answer, expected) is verdict


@pytest.mark.parametrize("word", ["ei", "değil", "siyo", "όχι", "לא", "ไม่", "nem", "bukan", "¬"])
def test_an_unknown_word_is_never_ignored(word):
    templates = ["{} Paris", "Paris {}", "Paris, {}", "{}. Paris", "The capital is {} Paris."]
    for template in templates:
        verdict = match_answer(template.format(word), "Paris", "What is the capital?")
        assert verdict is Verdict.UNCLEAR


FRAGMENTS = [
    "5",
    "kg",
    "$",
    "-",
    "(",
    ")",
    ",",
    ".",
    "\n",
    "is",
    "the",
    "so",
    "but",
    "which",
    "ſix",
]
TEXTS = st.text(max_size=12) | st.lists(st.sampled_from(FRAGMENTS), max_size=8).map(" ".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(answer=TEXTS, expected=TEXTS, question=TEXTS)
def test_any_text_gets_a_verdict_and_matches_itself(answer, expected, question):
    assert match_answer(f"{answer} {expected} {answer}", expected, question) in Verdict
    assert match_answer(expected, expected, question) is Verdict.CORRECT


@pytest.mark.parametrize("answer", ["9" * 10_000, "1" + ",000" * 5_000, "*" * 10_000, "1e999999"])
def test_oversized_values_are_wrong(answer):
    assert match_answer(answer, "9") is Verdict.WRONG
