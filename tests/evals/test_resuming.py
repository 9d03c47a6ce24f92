"""Resuming and extending the run directory of a comparison."""

import json
import shutil
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage

from tests.evals.mock_models import SUMS, create_dual_mode_model, solve_sum
from textreact import ScriptedModel, compare
from textreact.evals.experiment import Arm, Episode, Experiment
from textreact.evals.report import write_report
from textreact.evals.run_directory import RunDirectory
from textreact.evals.runner import run_experiment


class NamedModel(ScriptedModel):
    model_name: str


def create_named_model(name, decide=solve_sum):
    return NamedModel(create_dual_mode_model(decide).replies, model_name=name)


def get_correct_counts(summary):
    return {name: arm["correct"] for name, arm in summary["arms"].items()}


@pytest.fixture
def stored_run(tmp_path):
    """A run directory that version 0.1.0 wrote for `SUMS[:3]`."""
    return shutil.copytree(Path(__file__).parent / "stored_run", tmp_path / "run")


def test_a_format_1_run_opens_whole_and_its_report_has_the_same_scores(stored_run):
    directory = RunDirectory(stored_run)
    assert {(q.text, int(q.expected)) for q in directory.read_questions()} == set(SUMS[:3])
    for record in map(json.loads, (stored_run / "episodes.jsonl").read_text().splitlines()):
        episode = directory.read_episode(*map(record.pop, ("arm", "question", "repeat")))
        del record["ended"]
        assert record.items() <= vars(episode).items()
    expected = json.loads((stored_run / "summary.json").read_text())
    summary = write_report(stored_run)
    assert get_correct_counts(summary) == {"text": 3, "function": 2}
    for name, arm in expected["arms"].items():
        assert arm.items() <= summary["arms"][name].items()
    for key in ("difference", "interval", "p_corrected", "winner"):
        assert summary["pairs"][0][key] == expected["pairs"][0][key]


def test_resuming_a_format_1_run_is_refused_since_its_scorer_differs(stored_run):
    before = {file.name: file.read_bytes() for file in stored_run.iterdir()}
    with pytest.raises(ValueError, match="earlier version .* prompts and scorer differ"):
        compare(SUMS[:3], model=create_dual_mode_model(solve_sum), out=stored_run, examples=[])
    assert {file.name: file.read_bytes() for file in stored_run.glob("[!.]*")} == before


def test_a_format_1_run_resumes_if_its_settings_are_the_same(stored_run):
    directory = RunDirectory(stored_run)
    manifest = directory.manifest
    arms = [Arm(name, lambda _: Episode(False), s) for name, s in manifest["arms"].items()]
    questions = list(directory.read_questions())
    experiment = Experiment("Sums", questions, arms, repeats=2, settings=manifest["settings"])
    summary = run_experiment(experiment, stored_run)
    assert (summary["scored"], get_correct_counts(summary)) == (12, {"text": 3, "function": 2})


def test_an_answer_that_changed_outside_a_smaller_sample_is_refused(tmp_path):
    model = create_dual_mode_model(solve_sum)
    compare(SUMS[:3], model=model, out=tmp_path)
    compare(SUMS[:3], model=model, out=tmp_path, limit=1)
    first = next(RunDirectory(tmp_path).read_questions()).text
    edited = [(text, answer if text == first else 0) for text, answer in SUMS[:3]]
    with pytest.raises(ValueError, match="the questions differ"):
        compare(edited, model=model, out=tmp_path)


@pytest.mark.parametrize("names_first_model", [True, False])
def test_a_model_is_added_without_repeating_an_episode(tmp_path, names_first_model):
    first, second = create_named_model("a"), create_named_model("b", lambda *_: "100")
    compare(SUMS[:2], model=first, out=tmp_path, price="1,2")
    models = [first, second] if names_first_model else second
    summary = compare(SUMS[:2], model=models, out=tmp_path, price="b=3,4")
    expected = {"text@a": 2, "function@a": 2, "text@b": 1, "function@b": 1}
    assert summary["finished"] and get_correct_counts(summary) == expected
    prices = RunDirectory(tmp_path).manifest["prices"]
    assert (prices["text@a"]["input"], prices["text@b"]["input"]) == (1, 3)
    assert get_correct_counts(compare(SUMS[:2], model=first, out=tmp_path)) == expected
    assert (len(first.requests), len(second.requests)) == (8, 4)


def test_a_second_model_of_the_same_name_is_numbered(tmp_path):
    first, second = create_named_model("a"), create_named_model("a", lambda *_: "0")
    for models in (first, [first, second], first):
        summary = compare(SUMS[:1], model=models, arms="text", out=tmp_path)
    assert get_correct_counts(summary) == {"text@a#1": 1, "text@a#2": 0}
    assert len(first.requests) == 2


def test_an_arm_is_added_only_with_the_same_shared_settings(tmp_path):
    model = create_dual_mode_model(solve_sum)
    compare(SUMS[:1], model=model, arms="text", out=tmp_path)
    with pytest.raises(ValueError, match="instructions"):
        compare(SUMS[:1], model=model, arms="function", instructions="Be brief.", out=tmp_path)
    summary = compare(SUMS[:1], model=model, arms="function", out=tmp_path)
    assert get_correct_counts(summary) == {"text": 1, "function": 1}
    assert len(model.requests) == 4


def test_the_default_model_is_not_added_when_model_is_omitted(tmp_path):
    compare(SUMS[:1], model=create_named_model("a"), arms="text", out=tmp_path)
    with pytest.raises(ValueError, match="model is not given"):
        compare(SUMS[:1], out=tmp_path)


def test_the_manifest_lists_each_served_model_version(tmp_path):
    versions = iter(["m-2026-01", "m-2026-01", "m-2026-02"])
    model = ScriptedModel(
        lambda _: AIMessage("100", response_metadata={"model_name": next(versions)})
    )
    for limit in (2, 3):
        compare(SUMS, model=model, arms="function", limit=limit, out=tmp_path)
    served_models = RunDirectory(tmp_path).manifest["served_models"]
    assert served_models == {"function": ["m-2026-01", "m-2026-02"]}


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("questions.jsonl", lambda text: text[:-20]),
        ("questions.jsonl", lambda text: text.partition("\n")[2]),
        ("manifest.json", lambda text: text.replace('"arms"', '"other"')),
        ("episodes.jsonl", lambda text: text.replace('"correct"', '"other"')),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, damage):
    options = {"model": create_dual_mode_model(lambda *_: "100"), "arms": "text", "out": tmp_path}
    compare(SUMS[:2], **options)
    (tmp_path / name).write_text(damage((tmp_path / name).read_text()))
    with pytest.raises(ValueError, match=name):
        write_report(tmp_path)
    with pytest.raises(ValueError, match=name):
        compare(SUMS[:2], **options)
    if name == "questions.jsonl":
        (tmp_path / name).unlink()
        assert compare(SUMS[:2], **options)["scored"] == 2
