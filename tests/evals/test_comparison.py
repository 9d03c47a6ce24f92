import json
import signal
import subprocess
import sys
from collections import Counter

import pytest
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage

from tests.embedded.fake_engine import install
from tests.evals.mock_models import SUMS, create_dual_mode_model, solve_sum
from tests.evals.shop_scenarios import SCENARIOS
from tests.scripts import call
from textreact import compare
from textreact.evals.comparison import ComparisonOptions, build_experiment
from textreact.evals.run_directory import RunDirectory

KILLED_MIDWAY = """
import os, signal, sys
from tests.evals.mock_models import SUMS, solve_sum, create_dual_mode_model
from textreact import compare

def kill_process(done, total):
    if done == 5:
        os.kill(os.getpid(), signal.SIGKILL)

compare(SUMS, model=create_dual_mode_model(solve_sum), out=sys.argv[1], progress=kill_process)
"""


def test_the_report_states_that_default_examples_differ_between_modes(tmp_path):
    summary = compare(SUMS[:1], model=create_dual_mode_model(solve_sum), out=tmp_path)
    assert any("each arm has its mode's default" in note for note in summary["notes"])


def test_both_styles_run_every_question(tmp_path):
    def fail_with_functions(mode, messages):
        return solve_sum(mode, messages) if mode == "text" else "101"

    summary = compare(
        SUMS, model=create_dual_mode_model(fail_with_functions), out=tmp_path, concurrency=3
    )
    text, function = summary["arms"]["text"], summary["arms"]["function"]
    assert (text["n"], text["correct"], text["model_calls"], text["tool_calls"]) == (8, 8, 16, 8)
    assert (function["correct"], function["failures"]) == (1, {"wrong_answer": 7})
    assert summary["pairs"][0]["p"] == pytest.approx(2 / 2**7)
    assert summary["verdict"].startswith("text beats function by 87.5 points")


@pytest.mark.parametrize(
    ("step", "count", "failure"),
    [
        (call("abacus", beads=3), "invalid_calls", "repair_limit"),
        (AIMessage(""), "format_errors", "empty_reply"),
        (call("calculator", expression="1"), "loops", "loop"),
    ],
)
def test_failures_are_counted_alike_in_both_styles(tmp_path, no_backoff, step, count, failure):
    summary = compare(SUMS[:1], model=create_dual_mode_model(lambda *_: step), out=tmp_path)
    text, function = summary["arms"].values()
    assert text["failures"] == function["failures"] == {failure: 1}
    assert text[count] == function[count]


def test_a_provider_error_is_not_a_wrong_answer(tmp_path, no_backoff):
    def disconnect_for_functions(mode, messages):
        return solve_sum(mode, messages) if mode == "text" else ConnectionError("refused")

    summary = compare(
        SUMS[:3], model=create_dual_mode_model(disconnect_for_functions), out=tmp_path
    )
    assert (summary["arms"]["function"]["n"], summary["pairs"]) == (0, [])
    assert "refused" in summary["unfinished"]


def test_a_killed_run_resumes_with_nothing_lost_or_repeated(tmp_path, pytestconfig):
    command = [sys.executable, "-c", KILLED_MIDWAY, tmp_path]
    killed = subprocess.run(command, cwd=pytestconfig.rootpath)
    assert killed.returncode == -signal.SIGKILL
    model = create_dual_mode_model(solve_sum)
    assert compare(SUMS, model=model, out=tmp_path)["finished"]
    assert len(model.requests) == 2 * (16 - 5)
    records = map(json.loads, (tmp_path / "episodes.jsonl").open())
    assert set(Counter((r["arm"], r["question"]) for r in records).values()) == {1}


def test_a_larger_limit_asks_only_the_new_questions(tmp_path):
    model = create_dual_mode_model(solve_sum)
    compare(SUMS, model=model, out=tmp_path, limit=3)
    assert compare(SUMS, model=model, out=tmp_path)["scored"] == 16
    assert len(model.requests) == 32
    with pytest.raises(ValueError, match="max_steps was 10 and is now 3"):
        compare(SUMS, model=model, out=tmp_path, max_steps=3)


def test_arms_are_every_style_on_every_model(tmp_path):
    models = [create_dual_mode_model(solve_sum), create_dual_mode_model(lambda *_: "no idea")]
    summary = compare(SUMS[:1], model=models, arms="text:bracket,function", out=tmp_path)
    assert {name: arm["correct"] for name, arm in summary["arms"].items()} == {
        "text:bracket@ScriptedModel#1": 1,
        "function@ScriptedModel#1": 1,
        "text:bracket@ScriptedModel#2": 0,
        "function@ScriptedModel#2": 0,
    }
    description = RunDirectory(tmp_path).manifest["descriptions"]["text:bracket@ScriptedModel#1"]
    assert "bracket dialect; decoding is free, as this model takes no grammar" in description


def test_a_primer_arm_alone_gets_the_primer_and_the_report_says_so(tmp_path):
    primed = []

    def record_primer(mode, messages):
        primed.append(any("Renew Ina" in message.text for message in messages))
        return "100"

    compare(
        SUMS[:1],
        model=create_dual_mode_model(record_primer),
        arms="text,text:primer",
        examples=[],
        out=tmp_path,
    )
    assert primed == [False, True]
    assert "default primer" in RunDirectory(tmp_path).manifest["descriptions"]["text:primer"]
    assert "instructions and limits" in (tmp_path / "report.html").read_text("utf-8")


def test_the_embedded_models_arms_match_their_descriptions(tmp_path, monkeypatch):
    engine = install(monkeypatch, lambda request: "Final Answer: 100")
    template = tmp_path / "mine.txt"
    template.write_text("My tools: {{ tools }}")
    options = {"model": "local", "arms": "text,text:unconstrained,function", "max_tokens": 99}
    compare(SUMS[:1], tool_template=template, out=tmp_path / "run", concurrency=1, **options)
    assert [
        (bool(r["grammar"]), r["messages"][0]["content"].startswith("My tools: ["), r["max_tokens"])
        for r in engine.requests
    ] == [(True, False, 99), (False, False, 99), (False, False, 99), (False, True, 99)]
    descriptions = RunDirectory(tmp_path / "run").manifest["descriptions"]
    assert (
        "constrained by a grammar" in descriptions["text"]
        and "emulated" in descriptions["function"]
    )
    assert "mine.txt" in descriptions["function:template"]
    template.write_text("No slot")
    with pytest.raises(ValueError, match="has no {{ tools }} slot"):
        compare(SUMS[:1], tool_template=template, out=tmp_path / "other", **options)


def test_a_users_scorer_from_a_file(tmp_path):
    (tmp_path / "mine.py").write_text("def near(a, e):\n    return abs(int(a) - int(e)) < 2\n")
    model = create_dual_mode_model(lambda mode, messages: "101" if mode == "text" else "dunno")
    summary = compare(SUMS, model=model, scorer=f"{tmp_path}/mine.py:near", out=tmp_path / "run")
    assert summary["arms"]["text"]["correct"] == 3
    assert summary["arms"]["function"]["failures"] == {"scorer_error": 8}


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("hotpot", {}, "neither a file nor one of the tasks"),
        (SUMS, {"arms": "text:xml"}, "unknown arm .text:xml"),
        (SUMS, {"arms": ""}, "at least one arm"),
        (SUMS, {"limit": 0}, "at least 1"),
        ("builtin", {"group": "two tools"}, "not one of the task.s groups"),
        (SUMS, {"scorer": "bleu"}, 'no scorer "bleu"'),
        (SUMS, {"scorer": lambda answer: True}, "fails on question 1"),
        (SUMS, {"scorer": lambda answer, expected: 7}, "from 0 to 1"),
        ([("Who?", "Me")], {"scorer": "number"}, "not one number"),
        (SUMS, {"temperature": 1}, "on the model object"),
        (SUMS, {"tool_template": "any.jinja"}, "only to the embedded model"),
        ("bfcl", {"tools": "calculator"}, "has its own tools"),
        ("gsm8k", {"data": "nowhere"}, "'nowhere' is not a directory"),
    ],
)
def test_bad_settings_cost_no_model_call_and_leave_no_directory(tmp_path, task, options, cause):
    model = create_dual_mode_model(solve_sum)
    with pytest.raises(ValueError, match=cause):
        compare(task, model=model, out=tmp_path / "run", **options)
    assert not model.requests and not (tmp_path / "run").exists()


def test_an_arm_without_tool_calling_is_unsupported_and_the_others_finish(tmp_path):
    def reject_tools(mode, messages):
        error = RuntimeError("This model does not support tools")
        return solve_sum(mode, messages) if mode == "text" else error

    rejecting = create_dual_mode_model(reject_tools)
    completion_model = FakeListLLM(responses=[" I know.\nFinal Answer: 100"])
    models = [create_dual_mode_model(solve_sum), rejecting, completion_model]
    summary = compare(SUMS, model=models, out=tmp_path)
    unsupported = RunDirectory(tmp_path).manifest["unsupported"]
    assert list(unsupported) == ["function@ScriptedModel#2", "function@FakeListLLM"]
    assert summary["scored"] == 4 * 8 and len(rejecting.requests) == 2 * 8 + 1
    with pytest.raises(ValueError, match="Every arm is unsupported"):
        compare(SUMS, model=completion_model, arms="function", out=tmp_path / "other")


@pytest.mark.parametrize(("scorer", "is_bare"), [(None, True), (lambda a, e: True, False)])
def test_every_arm_is_asked_for_a_bare_answer_if_the_scorer_needs_one(tmp_path, scorer, is_bare):
    model = create_dual_mode_model(lambda *_: "100")
    compare(SUMS[:1], model=model, instructions="Be careful.", scorer=scorer, out=tmp_path)
    for request in model.requests:
        prompt = request.messages[0].text
        assert "Be careful." in prompt and ("bare final answer" in prompt) == is_bare


def test_the_embedded_model_runs_episodes_in_parallel_unless_tools_may_have_side_effects(
    monkeypatch,
):
    install(monkeypatch, lambda request: "Final Answer: 100")

    def get_concurrency(task, tools=None):
        return build_experiment(task, ComparisonOptions(model="local", tools=tools), {}).concurrency

    def send_mail(text: str) -> str:
        return "sent"

    assert get_concurrency(SUMS) > 1
    assert get_concurrency(SUMS, [send_mail]) == get_concurrency(SCENARIOS) == 1
