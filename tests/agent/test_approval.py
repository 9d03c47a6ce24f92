import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.scripts import add, call, create_scripted_agent, get_sent_text


@pytest.fixture
def paid():
    return []


@pytest.fixture
def paused(mode, ask, paid):
    def pay(euros: int) -> str:
        paid.append(euros)
        return f"paid {euros}"

    steps = [[call("pay", euros=500), call("add", a=1, b=2)], "ok"]
    agent = create_scripted_agent(
        mode, steps, [pay, add], approve=["pay"], checkpointer=InMemorySaver()
    )
    run = ask(agent, "Pay up", "t")
    assert (run.status, run.answer, run.pending) == ("paused", None, [call("pay", euros=500)])
    assert paid == []
    return agent


def test_approve(paused, ask, paid):
    assert paused.last_run("t").pending == [call("pay", euros=500)]
    run = ask(paused, Command(resume="approve"), "t")
    assert (run.answer, run.steps[0].observations, paid) == ("ok", ["paid 500", "3"], [500])


def test_edit(paused, ask, paid):
    ask(paused, Command(resume=[{"type": "edit", "args": {"euros": 7}}]), "t")
    assert paid == [7]
    assert "500" not in get_sent_text(paused)


def test_reject(paused, ask, paid):
    run = ask(paused, Command(resume={"type": "reject", "message": "Too much."}), "t")
    assert (paid, run.usage.tool_calls, run.steps[0].observations[1]) == ([], 1, "3")
    assert "Too much." in get_sent_text(paused)


@pytest.mark.parametrize(
    "decision", ["yes", ["approve", "approve"], {"type": "edit", "args": {"euros": "many"}}]
)
def test_invalid_decision_pauses_again(paused, ask, paid, decision):
    run = ask(paused, Command(resume=decision), "t")
    assert (run.status, paid) == ("paused", [])
    assert run.error
    assert ask(paused, Command(resume="approve"), "t").answer == "ok"


def test_new_question_drops_the_pending_call(paused, ask, paid):
    assert (ask(paused, "Never mind", "t").answer, paid) == ("ok", [])


def test_stream_ends_in_the_pause(mode):
    agent = create_scripted_agent(
        mode, [call("add", a=1, b=2)], approve="add", checkpointer=InMemorySaver()
    )
    run = list(agent.stream("Go"))[-1].run
    assert (run.status, run.pending) == ("paused", [call("add", a=1, b=2)])


def test_integers_past_64_bits_are_stored_and_stay_exact(mode):
    steps = [call("add", a=2**70, b=1), "ok"]
    agent = create_scripted_agent(mode, steps, approve="add", checkpointer=InMemorySaver())
    agent.run("Go", "t")
    step = agent.run(Command(resume="approve"), "t").steps[0]
    assert (step.actions, step.observations) == ([steps[0]], [str(2**70 + 1)])


def test_pause_is_kept_by_an_agent_that_guards_nothing(paused, mode, paid):
    agent = create_scripted_agent(mode, ["ok"], paused.tools, checkpointer=paused.checkpointer)
    assert agent.run(None, "t").pending == [call("pay", euros=500)]
    assert (agent.run(Command(resume="reject"), "t").answer, paid) == ("ok", [])
