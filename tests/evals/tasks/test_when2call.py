import json
from collections import Counter

import pytest
from langchain_core.messages import AIMessage

from tests.evals.mock_models import create_dual_mode_model
from tests.scripts import call
from textreact import compare
from textreact.evals.tasks import when2call

TOOL = {"name": "clock.now", "description": "", "parameters": {"type": "dict", "properties": {}}}


def test_the_data_is_the_pinned_file_with_100_questions_in_each_class(shared):
    task = when2call.load_task(shared / "data")
    assert task.settings["sha256"] == {when2call.FILE_NAME: when2call.SHA256}
    assert list(Counter(question.group for question in task.questions).values()) == [100] * 3


@pytest.mark.parametrize(
    ("step", "correct_classes"),
    [
        (call("clock_now"), {"tool_call"}),
        ("Which time zone?", {"request_for_info", "cannot_answer"}),
        (call("absent_tool"), set()),
        (AIMessage(""), set()),
    ],
)
def test_each_class_is_scored_as_call_against_no_call(tmp_path, no_backoff, step, correct_classes):
    row = {"question": "What is the time?", "tools": [json.dumps(TOOL)]}
    rows = [row | {"uuid": name, "correct_answer": name} for name in when2call.EXPECTED_BY_CLASS]
    (tmp_path / when2call.FILE_NAME).write_text("\n".join(map(json.dumps, rows)))
    model = create_dual_mode_model(lambda *_: step)
    summary = compare("when2call", data=tmp_path, model=model, out=tmp_path / "run")
    assert any("not When2Call's official metric" in note for note in summary["notes"])
    for arm in summary["arms"].values():
        assert {
            name for name, group in arm["groups"].items() if group["correct"]
        } == correct_classes
