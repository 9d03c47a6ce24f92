import json
from collections import Counter

import pytest
from langchain_core.messages import AIMessage

from tests.evals.mock_models import create_dual_mode_model
from tests.scripts import call, render_reply
from textreact import Action, ScriptedModel, compare
from textreact.evals.arms import ArmFactory, parse_arm_name
from textreact.evals.tasks import bfcl
from textreact.evals.tasks.bfcl_rules import CallExpectation, find_call_error
from textreact.evals.tasks.sampling import sample_questions

BOOK = {
    "name": "hotel.book",
    "description": "Book a room.",
    "parameters": {
        "type": "dict",
        "required": ["city"],
        "properties": {
            "city": {"type": "string"},
            "budget": {"type": "float"},
            "nights": {"type": "array", "items": {"type": "integer"}},
            "guest": {"type": "dict"},
        },
    },
}
ACCEPTED = {
    "city": ["New York, NY"],
    "budget": [90.0, ""],
    "nights": ["", [1, 2]],
    "guest": ["", {"name": ["Al"], "age": ["", 30]}],
}


@pytest.mark.parametrize(
    ("args", "is_correct"),
    [
        ({}, True),
        ({"city": "new-york ny", "budget": 90, "nights": [1, 2], "guest": {"name": "AL"}}, True),
        ({"city": "New York"}, False),
        ({"budget": "90"}, False),
        ({"nights": [2, 1]}, False),
        ({"guest": {"age": 30}}, False),
        ({"pets": 1}, False),
    ],
)
def test_the_rules_for_arguments(args, is_correct):
    expectation = CallExpectation({"book": BOOK}, [("book", ACCEPTED)])
    verdict = find_call_error(expectation, [Action("book", {"city": "New York, NY"} | args)])
    assert verdict == (None if is_correct else "wrong_arguments")


def test_parallel_calls_match_in_any_order_and_once_each():
    expectation = CallExpectation(
        {"book": BOOK}, [("book", {"city": ["Oslo"]}), ("book", {"city": ["Rome"]})]
    )
    oslo, rome = call("book", city="Oslo"), call("book", city="Rome")
    assert find_call_error(expectation, [rome, oslo]) is None
    assert find_call_error(expectation, [oslo, oslo]) == "wrong_arguments"
    assert find_call_error(expectation, [oslo]) == "wrong_number_of_calls"
    assert find_call_error(expectation, [oslo, call("fly")]) == "wrong_tool"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "bfcl/possible_answer").mkdir(parents=True)
    for category in bfcl.CATEGORIES:
        row = {
            "id": category,
            "question": [[{"role": "user", "content": "A room"}]],
            "function": [BOOK],
        }
        key = {"id": category, "ground_truth": [{"hotel.book": ACCEPTED}]}
        (tmp_path / f"bfcl/BFCL_v4_{category}.json").write_text(json.dumps(row))
        (tmp_path / f"bfcl/possible_answer/BFCL_v4_{category}.json").write_text(json.dumps(key))
    return tmp_path


@pytest.mark.parametrize(
    ("step", "failures", "errors_on_irrelevance"),
    [
        (call("hotel_book", city="New York, NY"), {"needless_call": 1}, 0),
        ("No tool fits.", {"no_call": 4}, 0),
        (call("fly", to="Oslo"), {"invalid_call": 5}, 0),
        (AIMessage("Hm", response_metadata={"finish_reason": "length"}), {"format_error": 4}, 1),
    ],
)
def test_one_reply_is_judged(data, step, failures, errors_on_irrelevance):
    model = create_dual_mode_model(lambda *_: step)
    summary = compare("bfcl", data=data, model=model, out=data / "run")
    assert len(model.requests) == 10
    for arm in summary["arms"].values():
        assert (arm["failures"], arm["limits"]) == (failures, 0)
        assert arm["groups"]["irrelevance"]["format_errors"] == errors_on_irrelevance


def test_samples_are_spread_over_the_categories_and_nested(shared):
    questions = bfcl.load_task(shared / "data").questions
    sizes = Counter(question.group for question in questions)
    sample = sample_questions(questions, 100, seed=0)
    for group, count in Counter(question.group for question in sample).items():
        assert abs(count - 100 * sizes[group] / 1240) < 1.5
    assert (
        sample_questions(questions, 20, seed=0)
        == sample[:20]
        != sample_questions(questions, 20, seed=1)
    )


def select_first_accepted(value):
    if isinstance(value, list):
        return [select_first_accepted(item) for item in value]
    if not isinstance(value, dict):
        return value
    options = {name: [o for o in options if o != ""] for name, options in value.items()}
    return {name: select_first_accepted(some[0]) for name, some in options.items() if some}


def test_the_answer_key_is_correct_in_both_styles(shared, tmp_path):
    questions = sample_questions(bfcl.load_task(shared / "data").questions, 30, seed=0)

    def replay_ground_truth(mode, messages):
        expectation = next(q.data.expectation for q in questions if q.text in messages[-1].text)
        return [
            Action(tool, select_first_accepted(args)) for tool, args in expectation.calls
        ] or "None fits."

    summary = compare(
        "bfcl",
        data=shared / "data",
        limit=30,
        model=create_dual_mode_model(replay_ground_truth),
        out=tmp_path,
    )
    assert [arm["correct"] for arm in summary["arms"].values()] == [30, 30]


def test_the_live_categories_keep_their_history_and_accept_their_ground_truth(bfcl_wheel, mode):
    task = bfcl.load_live_task(None)
    assert len(task.questions) == 2251
    model = ScriptedModel([])
    arm = ArmFactory(task, "").create_arm(mode, model, parse_arm_name(mode))
    with_history = [question for question in task.questions if len(question.data.messages) > 1]
    for question in sample_questions(with_history, 8, seed=0):
        calls = question.data.expectation.calls
        step = [Action(tool, select_first_accepted(args)) for tool, args in calls] or "None fits."
        model.replies = lambda _, step=step: render_reply(step, mode)
        assert arm.function(question).correct != question.data.expectation.accepts_any_call
        sent = "\n".join(message.text for message in model.requests[-1].messages)
        assert question.data.messages[0].text.strip()[:30] in sent
