import json

import pytest

from tests.evals.mock_models import create_dual_mode_model
from tests.scripts import call
from textreact import compare
from textreact.evals.run_directory import RunDirectory
from textreact.evals.tasks import builtin, gsm8k, hotpotqa
from textreact.evals.tasks.registry import load_task
from textreact.tools.calculator import calculator


def test_the_built_in_answers_follow_from_its_tools():
    price, stock, supplier = ({n: p[i] for n, p in builtin.PRODUCTS.items()} for i in range(3))
    expected = [
        *(613 * 29, 9184 // 56, supplier["hammock"], price["tent"], stock["compass"]),
        *(17 * price["lantern"], price["stove"] * stock["stove"], price["tent"] - price["hammock"]),
        *(stock["lantern"] - 68, supplier[min("kettle", "compass", key=price.get)]),
    ]
    assert [q.expected for q in load_task("builtin").questions[:10]] == list(map(str, expected))


def test_the_built_in_task_is_the_default(tmp_path):
    summary = compare(model=create_dual_mode_model(lambda *_: "Tokyo"), out=tmp_path)
    assert [(arm["correct"], arm["n"]) for arm in summary["arms"].values()] == [(1, 12), (1, 12)]


def test_hotpotqa_searches_the_official_file_and_reports_f1(tmp_path):
    context = [
        ["Tom &amp; Co", ["Tom & Co is a shop.", " It is in Upper Ghent."]],
        ["B", ["Bees."]],
    ]
    row = {"question": "Where?", "answer": "Upper Ghent", "type": "bridge", "context": context}
    (tmp_path / hotpotqa.OFFICIAL_FILE).write_text(json.dumps([row]))

    def search_then_answer(mode, messages):
        if "is a shop" not in messages[-1].text:
            return call("search", query="shop")
        return "upper Ghent." if mode == "text" else "Ghent"

    model = create_dual_mode_model(search_then_answer)
    text, function = compare("hotpotqa", data=tmp_path, model=model, out=tmp_path / "run")[
        "arms"
    ].values()
    assert (text["correct"], function["correct"]) == (1, 0)
    assert function["score"] == pytest.approx(2 / 3)
    transcript = RunDirectory(tmp_path / "run").read_episode("text", "0").transcript
    assert "Tom & Co: Tom & Co is a shop. It is in Upper Ghent." in transcript


def test_hotpotqas_pooled_layout(shared):
    questions, pages, checksums = hotpotqa.load_data(shared / "data")
    assert (len(questions), len(pages)) == (500, 4937)
    assert list(checksums) == ["questions.jsonl", "corpus.jsonl"]


def test_gsm8k_is_the_pinned_file_and_every_answer_is_a_number(shared):
    task = load_task("gsm8k", shared / "data")
    assert (len(task.questions), task.settings["sha256"]["test.jsonl"]) == (1319, gsm8k.SHA256)
    for step in (step for example in task.examples for step in example.steps):
        assert [calculator.invoke(step.actions[0].args)] == step.observations


def test_data_of_another_shape_is_refused(tmp_path):
    (tmp_path / "test.jsonl").write_text('{"problem": "1 + 1"}')
    with pytest.raises(ValueError, match="do not have the format of gsm8k"):
        compare("gsm8k", data=tmp_path, out=tmp_path / "run")
