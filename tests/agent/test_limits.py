import itertools
import time

import pytest
from langchain_core.exceptions import ModelAuthenticationError, ModelRateLimitError
from langchain_core.messages import AIMessage

from tests.scripts import call, create_scripted_agent, get_last_turn, get_sent_text
from textreact import Agent, ScriptedModel, annotate_tool


def build_finished_message(reason, text="", **fields):
    return AIMessage(text, response_metadata={"finish_reason": reason}, **fields)


def test_invented_observation_never_enters_the_history(ask):
    invention = "Action: add(2, 3)\nObservation: bogus\nFinal Answer: bogus" + " and on" * 50
    agent = create_scripted_agent("text", [AIMessage(invention), "five"])
    run = ask(agent, "2 + 3?")
    assert (run.answer, run.steps[0].observations) == ("five", ["5"])
    assert "bogus" not in get_sent_text(agent) + run.transcript + repr(run.messages)
    assert run.usage.output_tokens > 0


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        (call("subtract", a=1, b=2), "add"),
        (call("add", a=1), "b"),
        (call("add", a="one", b=2), "int"),
        (call("add", a=1, b=2, c=3), "c"),
        ([call("add", a=1, b=2), call("subtract")], "subtract"),
    ],
)
def test_wrong_call_runs_nothing_and_is_repaired(mode, mistake, hint):
    agent = create_scripted_agent(mode, [mistake, "ok"])
    run = agent.run("Go")
    assert (run.answer, run.usage.tool_calls, run.usage.repairs) == ("ok", 0, 1)
    assert hint in get_last_turn(agent)
    assert not any(getattr(m, "tool_calls", None) for m in agent.model.requests[-1].messages)


@pytest.mark.parametrize(
    ("mode", "reply"),
    [
        ("text", AIMessage("Action: add(a=1, b=2")),
        ("text", build_finished_message("length", "Action: add\nAction Input: 1, 2")),
        ("text", build_finished_message("length", "Final Answer: It is not")),
        ("text", build_finished_message("MALFORMED_FUNCTION_CALL")),
        ("function", build_finished_message("MALFORMED_FUNCTION_CALL")),
        ("function", build_finished_message("length", "It is not")),
        ("function", build_finished_message("stop")),
        (
            "function",
            AIMessage(
                "", invalid_tool_calls=[{"name": "add", "args": '{"a": 1, "b": 2', "id": "1"}]
            ),
        ),
    ],
)
def test_broken_reply_runs_nothing_and_is_repaired(mode, reply):
    run = create_scripted_agent(mode, [reply, "ok"]).run("Go")
    assert (run.answer, run.usage.tool_calls, run.usage.repairs) == ("ok", 0, 1)


def test_native_call_in_text_mode_is_run():
    native = AIMessage("", tool_calls=[{"name": "add", "args": {"a": 1, "b": 2}, "id": "1"}])
    assert create_scripted_agent("text", [native, "ok"]).run("Go").steps[0].observations == ["3"]


def test_repairs_are_bounded(mode):
    run = create_scripted_agent(mode, [call("nope")] * 9).run("Go")
    assert (run.status, run.answer, run.usage.model_calls) == ("repair_limit", None, 4)
    assert "nope" in run.error


def test_prose_is_asked_about_once_and_then_kept():
    agent = create_scripted_agent("text", [AIMessage("It is Paris.")] * 2)
    events = list(agent.stream("Capital?"))
    run = events[-1].run
    assert (run.status, run.answer, run.usage.model_calls) == ("answered", "It is Paris.", 2)
    assert "Final Answer" in get_last_turn(agent)
    assert [event.text for event in events if event.kind == "answer"] == ["It is Paris."]


def test_unlabelled_prose_is_the_best_effort_after_a_failure():
    run = create_scripted_agent(
        "text", [AIMessage("It is Paris."), build_finished_message("SAFETY")]
    ).run("Capital?")
    assert (run.status, run.answer) == ("empty_reply", "It is Paris.")


def test_thought_without_action_is_not_an_answer():
    run = create_scripted_agent("text", [AIMessage("Thought: I should look it up.")] * 4).run(
        "Capital?"
    )
    assert (run.status, run.answer) == ("repair_limit", None)


@pytest.mark.parametrize("cycle", [1, 2])
def test_loop_is_named_and_stopped(mode, cycle):
    calls = [call("add", a=n % cycle, b=1) for n in range(cycle + 3)]
    agent = create_scripted_agent(mode, [*calls, "my guess"])
    run = agent.run("Go")
    assert (run.status, run.answer) == ("loop", "my guess")
    assert "already made that call" in get_last_turn(agent, cycle + 1)


def test_polling_is_not_a_loop(mode):
    ticks = itertools.count()

    @annotate_tool(read_only=True)
    def wait() -> str:
        return "waited"

    @annotate_tool(read_only=True)
    def progress() -> int:
        return next(ticks)

    run = create_scripted_agent(
        mode, [*[call("wait"), call("progress")] * 4, "ok"], [wait, progress]
    ).run("Go")
    assert run.status == "answered"


def test_step_limit_asks_for_a_best_effort(mode, ask):
    agent = create_scripted_agent(
        mode, [call("add", a=1, b=1), call("add", a=1, b=2), "3?"], max_steps=2
    )
    run = ask(agent, "Go")
    assert (run.status, run.answer, run.usage.model_calls) == ("step_limit", "3?", 3)
    assert "best answer" in get_last_turn(agent)


def test_no_action_runs_past_the_step_limit(mode):
    run = create_scripted_agent(mode, [call("add", a=1, b=n) for n in range(5)], max_steps=2).run(
        "Go"
    )
    assert (run.status, run.answer, run.usage.tool_calls) == ("step_limit", None, 2)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (build_finished_message("MAX_TOKENS"), "token limit"),
        (build_finished_message("SAFETY"), "safety"),
    ],
)
def test_empty_reply_names_its_cause_and_is_not_retried(mode, reply, cause):
    run = create_scripted_agent(mode, [call("add", a=1, b=1), reply]).run("Go")
    assert (run.status, run.answer, len(run.steps)) == ("empty_reply", None, 1)
    assert cause in run.error


def test_rate_limit_is_retried(mode, ask, no_backoff):
    assert ask(create_scripted_agent(mode, [ModelRateLimitError("429"), "ok"]), "Go").answer == "ok"


def test_bad_key_is_not_retried_and_keeps_the_steps(mode, ask):
    agent = create_scripted_agent(
        mode, [call("add", a=1, b=1), ModelAuthenticationError("bad key"), "ok"]
    )
    run = ask(agent, "Go")
    assert (run.status, run.answer, run.steps[0].observations) == ("provider_error", None, ["2"])
    assert "bad key" in run.error


def test_silent_model_times_out(ask):
    model = ScriptedModel(lambda messages: time.sleep(0.5) or "Final Answer: late")
    run = ask(Agent(model, model_timeout=0.05), "Go")
    assert (run.status, run.answer) == ("provider_error", None)
    assert "No reply in 0.05 seconds" in run.error


def test_best_effort_is_not_streamed_as_an_answer(mode):
    events = list(
        create_scripted_agent(mode, [call("add", a=1, b=1), "2?"], max_steps=1).stream("Go")
    )
    assert "answer" not in {event.kind for event in events}
    assert events[-1].run.answer == "2?"


def test_call_markup_in_function_modes_content_is_run():
    markup = AIMessage('<tool_call>{"name": "add", "arguments": {"a": 1, "b": 2}}</tool_call>')
    run = create_scripted_agent("function", [markup, "ok"]).run("Go")
    assert (run.steps[0].observations, run.answer) == (["3"], "ok")


def test_call_markup_of_an_unknown_family_is_never_an_answer(mode):
    run = create_scripted_agent(mode, [AIMessage("<<invoke>>add<<with>>a: 1<<end>>")] * 4).run("Go")
    assert (run.status, run.answer) == ("repair_limit", None)


def test_chat_models_answer_may_hold_a_dialogue():
    answer = "Dialogue\n\nHuman: hi\nAssistant: hello"
    assert create_scripted_agent("text", [answer]).run("Write one.").answer == answer
