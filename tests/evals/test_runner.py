import json
import threading
from collections import Counter
from dataclasses import replace

import pytest

from tests.evals.arms import PROVIDER_ERROR, create_arm, create_experiment
from textreact.evals.experiment import DerivedArm, Episode
from textreact.evals.report import write_report
from textreact.evals.run_directory import RunDirectory, lock_run_directory
from textreact.evals.runner import MAX_CONSECUTIVE_ERRORS, run_experiment


def test_a_questions_arms_run_together_and_take_turns_first(tmp_path):
    calls = []
    run_experiment(
        create_experiment(*(create_arm(name, calls=calls) for name in "abc"), count=6), tmp_path
    )
    assert [question for _, question in calls] == [str(n // 3) for n in range(18)]
    assert Counter(name for name, _ in calls[::3]) == {"a": 2, "b": 2, "c": 2}


def test_arms_that_are_not_interleaved_run_one_after_another(tmp_path):
    calls = []
    arms = [create_arm(name, calls=calls) for name in "ab"]
    run_experiment(create_experiment(*arms, count=2, interleaved=False), tmp_path)
    assert calls == [("a", "0"), ("a", "1"), ("b", "0"), ("b", "1")]


def test_a_finished_run_is_not_run_again(tmp_path):
    calls = []
    first = run_experiment(create_experiment(create_arm("a", calls=calls)), tmp_path)
    assert run_experiment(create_experiment(create_arm("a", calls=calls)), tmp_path) == first
    assert len(calls) == 10


def test_an_provider_error_is_unscored_and_alone_retried(tmp_path):
    summary = run_experiment(
        create_experiment(
            create_arm("a"), create_arm("b", lambda n: PROVIDER_ERROR if n == 3 else True)
        ),
        tmp_path,
    )
    b = summary["arms"]["b"]
    assert (b["n"], b["accuracy"], b["outages"], b["failures"]) == (9, 1.0, 1, {})
    assert (summary["pairs"][0]["questions"], summary["pairs"][0]["difference"]) == (9, 0)
    assert not summary["finished"] and "503 from the server" in summary["unfinished"]
    calls = []
    summary = run_experiment(
        create_experiment(create_arm("a", calls=calls), create_arm("b", calls=calls)), tmp_path
    )
    assert calls == [("b", "3")]
    assert summary["finished"] and summary["arms"]["b"]["outages"] == 0


def test_consecutive_provider_errors_stop_only_their_arm(tmp_path):
    summary = run_experiment(
        create_experiment(create_arm("a", lambda n: PROVIDER_ERROR), create_arm("b"), count=20),
        tmp_path,
    )
    assert summary["arms"]["a"]["outages"] == MAX_CONSECUTIVE_ERRORS
    assert summary["arms"]["b"]["n"] == 20


def test_questions_that_always_fail_do_not_block_the_rest(tmp_path):
    experiment = create_experiment(
        create_arm("a", lambda n: PROVIDER_ERROR if n < MAX_CONSECUTIVE_ERRORS else True), count=20
    )
    run_experiment(experiment, tmp_path)
    assert run_experiment(experiment, tmp_path)["scored"] == 20 - MAX_CONSECUTIVE_ERRORS


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interruption_keeps_every_episode_that_ended(tmp_path, concurrency, error):
    def raise_at_eight(n):
        if n == 8:
            raise error
        return True

    calls = []
    with pytest.raises(error):
        run_experiment(
            create_experiment(create_arm("a", raise_at_eight, calls)),
            tmp_path,
            concurrency=concurrency,
        )
    assert "unfinished" in (tmp_path / "report.html").read_text()
    assert run_experiment(create_experiment(create_arm("a", calls=calls)), tmp_path)["finished"]
    assert Counter(question for _, question in calls) == Counter([*"0123456789", "8"])


def test_concurrency_is_reached_and_bounded(tmp_path):
    barrier, threads = threading.Barrier(4, timeout=20), set()

    def wait_for_others(n):
        threads.add(threading.get_ident())
        barrier.wait()
        return True

    summary = run_experiment(
        create_experiment(create_arm("a", wait_for_others), count=12), tmp_path, concurrency=4
    )
    assert (summary["scored"], len(threads)) == (12, 4)


def test_a_truncated_record_is_run_again(tmp_path):
    run_experiment(create_experiment(create_arm("a")), tmp_path)
    log = tmp_path / "episodes.jsonl"
    log.write_bytes(log.read_bytes()[:-20])
    assert write_report(tmp_path)["scored"] == 9
    run_experiment(create_experiment(create_arm("a")), tmp_path)
    assert [json.loads(line)["question"] for line in log.open()] == list("0123456789")


def test_a_damaged_record_is_named(tmp_path):
    run_experiment(create_experiment(create_arm("a")), tmp_path)
    log = tmp_path / "episodes.jsonl"
    log.write_bytes(b"oops\n" + log.read_bytes())
    with pytest.raises(ValueError, match="Line 1 of .* is damaged"):
        write_report(tmp_path)


def test_more_questions_and_repeats_extend_a_run(tmp_path):
    calls = []
    run_experiment(create_experiment(create_arm("a", calls=calls), count=3), tmp_path)
    assert (
        run_experiment(create_experiment(create_arm("a", calls=calls), repeats=2), tmp_path)[
            "scored"
        ]
        == 20
    )
    assert (
        run_experiment(create_experiment(create_arm("a", calls=calls), count=4), tmp_path)["scored"]
        == 4
    )
    assert len(calls) == 20


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"arms": [create_arm("a", steps=2)]}, "arms.a.steps was 1 and is now 2"),
        ({"settings": {"seed": 1}}, "settings.seed"),
        ({"questions": create_experiment(create_arm("a")).questions[::-1]}, "the questions differ"),
    ],
)
def test_different_settings_are_refused_and_change_nothing(tmp_path, change, cause):
    original = create_experiment(create_arm("a", steps=1))
    run_experiment(original, tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.glob("[a-z]*")}
    with pytest.raises(ValueError, match=cause):
        run_experiment(replace(original, **change), tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.glob("[a-z]*")} == before


def test_a_run_that_scored_nothing_is_replaced(tmp_path):
    run_experiment(
        create_experiment(create_arm("a", lambda n: PROVIDER_ERROR, model="misspelt")), tmp_path
    )
    assert run_experiment(create_experiment(create_arm("a", model="right")), tmp_path)["finished"]


def test_a_directory_in_use_is_refused_but_can_be_reported(tmp_path):
    with lock_run_directory(tmp_path, create_experiment(create_arm("a"))):
        with pytest.raises(ValueError, match="Another process"):
            run_experiment(create_experiment(create_arm("a")), tmp_path)
        assert not write_report(tmp_path)["finished"]


@pytest.mark.parametrize("name", ["questions.jsonl", "manifest.json"])
def test_a_directory_of_other_files_is_not_modified(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for _ in range(2):
        with pytest.raises(ValueError, match="holds other files|not the manifest"):
            run_experiment(create_experiment(create_arm("a")), tmp_path)
    assert [file.read_text() for file in tmp_path.glob("[a-z]*")] == ["{}"]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": 2}')
    with pytest.raises(ValueError, match="has format 2"):
        write_report(tmp_path)


def test_a_derived_arm_waits_for_its_parts_and_reads_their_extras(tmp_path):
    def count_votes(n):
        return PROVIDER_ERROR if n == 9 else Episode(False, extra={"votes": n})

    def fall_back(question, first, second):
        return second if first.extra["votes"] < 4 else first

    hybrid = DerivedArm("a then b", fall_back, ("a", "b"))
    summary = run_experiment(
        create_experiment(create_arm("a", count_votes), create_arm("b"), hybrid), tmp_path
    )
    assert (summary["arms"]["a then b"]["correct"], summary["arms"]["a then b"]["n"]) == (4, 9)
    assert RunDirectory(tmp_path).read_episode("a then b", "5").extra == {"votes": 5}
