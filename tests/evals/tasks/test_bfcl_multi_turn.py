"""Set TEXTREACT_TEST_ALL_BFCL=1 to replay all 800 conversations instead of a sample."""

import inspect
import os

import pytest
from langchain_core.messages import AIMessage

from tests.evals.mock_models import create_dual_mode_model
from tests.scripts import call, render_reply
from textreact import Action, ScriptedModel, compare
from textreact.evals.arms import ArmFactory, parse_arm_name
from textreact.evals.tasks import bfcl_multi_turn
from textreact.evals.tasks.bfcl_simulation import Simulation, parse_call
from textreact.evals.tasks.sampling import sample_questions

SAMPLE_SIZE = None if os.environ.get("TEXTREACT_TEST_ALL_BFCL") else 4


@pytest.fixture(scope="module")
def task(bfcl_wheel):
    return bfcl_multi_turn.load_task(None)


@pytest.fixture
def run_script(task, mode):
    """Run a question on a model that replies with `steps`, and then with `default` forever."""
    model = ScriptedModel([])
    arm = ArmFactory(task, "").create_arm(mode, model, parse_arm_name(mode))

    def run(question, steps, default="Done."):
        replies = iter(steps)
        model.replies = lambda _: render_reply(next(replies, default), mode)
        model.requests.clear()
        return arm.function(question)

    return run


def get_question(task, question_id):
    return next(question for question in task.questions if question.id == question_id)


def iter_ground_truth_steps(task, question):
    """Yield one step with all calls of a turn, then that turn's answer."""
    apis = Simulation(task.package, question.data.row).apis.values()

    def create_action(call):
        method = next(getattr(api, call.name) for api in apis if hasattr(api, call.name))
        names = inspect.signature(method).parameters
        return Action(call.name, dict(zip(names, call.args, strict=False)) | call.kwargs)

    for sources in question.data.ground_truth:
        if sources:
            yield [create_action(parse_call(source)) for source in sources]
        yield "Done."


def test_the_ground_truth_is_correct(task, run_script):
    questions = sample_questions(task.questions, SAMPLE_SIZE, seed=0)
    corrected = ("multi_turn_miss_func_49", "multi_turn_base_173")
    questions += [get_question(task, question_id) for question_id in corrected]
    episodes = {q.id: run_script(q, iter_ground_truth_steps(task, q)) for q in questions}
    assert {key: (e.outcome, e.error) for key, e in episodes.items() if not e.correct} == {}
    assert len(task.questions) == 800


def test_empty_replies_are_never_correct(task, run_script, no_backoff):
    questions = sample_questions(task.questions, SAMPLE_SIZE, seed=0)
    outcomes = {run_script(question, [], default=AIMessage("")).outcome for question in questions}
    assert outcomes == {"no_call"}


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        (
            lambda steps: [[*steps[0], call("touch", file_name="findings_report")], *steps[1:]],
            "wrong_state",
        ),
        (lambda steps: [*steps[:2], call("pwd"), "Done."], "missing_result"),
        (lambda steps: [call("pwd")] * 21 + steps[2:], "step_limit"),
    ],
)
def test_deviations_from_the_ground_truth(task, run_script, edit, outcome):
    question = get_question(task, "multi_turn_base_38")
    steps = edit(list(iter_ground_truth_steps(task, question)))
    assert run_script(question, steps).outcome == outcome


def test_a_withheld_function_is_offered_from_its_turn(task):
    environment = task.create_environment(get_question(task, "multi_turn_miss_func_1"))
    offered = [any(t.name == "mv" for t in environment.start_turn(index)) for index in range(4)]
    assert offered == [False, False, True, True]


def test_arguments_are_not_evaluated(task):
    environment = task.create_environment(get_question(task, "multi_turn_base_38"))
    echo = next(tool for tool in environment.start_turn(0) if tool.name == "echo")
    assert echo.invoke({"content": "' + str(6 * 7) + '"}).count("str(6 * 7)") == 1


def test_compare_runs_one_category(task, tmp_path):
    model = create_dual_mode_model(lambda *_: "No.")
    summary = compare(
        "bfcl-multi-turn", group="multi_turn_base", limit=1, model=model, out=tmp_path
    )
    for arm in summary["arms"].values():
        assert (list(arm["groups"]), arm["failures"]) == (["multi_turn_base"], {"no_call": 1})
