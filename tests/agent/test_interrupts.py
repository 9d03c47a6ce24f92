"""Tools that call LangGraph's `interrupt`."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, interrupt

from tests.scripts import call, create_scripted_agent
from textreact import annotate_tool

CALLS = [
    call("send", text="first"),
    call("ask_user", question="Name?"),
    call("read_log"),
    call("ask_user", question="City?"),
    call("send", text="last"),
]
OBSERVATIONS = ["sent", "Ada", "log", "Oslo", "sent"]
ANSWERS = {"Name?": "Ada", "City?": "Oslo"}


@annotate_tool(read_only=True)
def ask_user(question: str) -> str:
    return interrupt(question)


def create_agent(steps, log, saver, mode="text"):
    def send(text: str) -> str:
        log.append(text)
        return "sent"

    @annotate_tool(read_only=True)
    def read_log() -> str:
        log.append("read")
        return "log"

    return create_scripted_agent(mode, steps, [send, ask_user, read_log], checkpointer=saver)


def build_resume_command(interrupts):
    return Command(resume={pause.id: ANSWERS[pause.value] for pause in interrupts})


def test_several_interrupts_are_resumed_at_once(mode, ask):
    log = []
    agent = create_agent([CALLS, "ok"], log, InMemorySaver(), mode)
    run = ask(agent, "Go", "t")
    assert (run.status, run.pending, run.error) == ("paused", [], None)
    assert sorted(pause.value for pause in run.interrupts) == ["City?", "Name?"]
    assert run.steps[0].observations == ["sent"]
    assert "unknown" not in run.transcript
    run = ask(agent, build_resume_command(run.interrupts), "t")
    assert (run.answer, run.interrupts, run.steps[0].observations) == ("ok", [], OBSERVATIONS)
    assert log == ["first", "read", "last"]


@pytest.mark.parametrize("order", [("Name?", "City?"), ("City?", "Name?")])
def test_streamed_interrupts_are_resumed_one_at_a_time(collect_events, order):
    log = []
    agent = create_agent([CALLS, "ok"], log, InMemorySaver())
    events = collect_events(agent, "Go", "t")
    for index, question in enumerate(order):
        run = events[-1].run
        assert run.status == "paused"
        assert sorted(pause.value for pause in run.interrupts) == sorted(order[index:])
        command = build_resume_command(p for p in run.interrupts if p.value == question)
        events += collect_events(agent, command, "t")
    observations = [event for event in events if event.kind == "observation"]
    assert [event.text for event in observations] == OBSERVATIONS
    assert [e.call_id for e in observations] == [e.call_id for e in events if e.kind == "action"]
    assert log == ["first", "read", "last"]


def test_interrupts_are_resumed_after_reopening_the_database(tmp_path):
    log, path = [], str(tmp_path / "threads.sqlite")
    with SqliteSaver.from_conn_string(path) as saver:
        expected = {
            p.id: p.value for p in create_agent([CALLS], log, saver).run("Go", "t").interrupts
        }
    with SqliteSaver.from_conn_string(path) as saver:
        agent = create_agent(["ok"], log, saver)
        for run in (agent.last_run("t"), agent.run(None, "t")):
            assert {pause.id: pause.value for pause in run.interrupts} == expected
        run = agent.run(build_resume_command(run.interrupts), "t")
    assert (run.steps[0].observations, log) == (OBSERVATIONS, ["first", "read", "last"])


@pytest.mark.parametrize(
    ("resume", "cause"), [("Ada", "2 pending interrupts"), ({"0" * 32: "Ada"}, "id '0+'")]
)
def test_invalid_resume_value_leaves_the_thread_paused(resume, cause):
    agent = create_agent([CALLS, "ok"], [], InMemorySaver())
    interrupts = agent.run("Go", "t").interrupts
    with pytest.raises(ValueError, match=cause):
        agent.run(Command(resume=resume), "t")
    assert agent.run(build_resume_command(interrupts), "t").steps[0].observations == OBSERVATIONS


def test_repeated_resume_does_not_answer_the_next_interrupt():
    def confirm() -> str:
        return interrupt("Read it?") + interrupt("Delete it?")

    steps = [call("confirm"), "ok"]
    agent = create_scripted_agent("text", steps, [confirm], checkpointer=InMemorySaver())
    command = Command(resume={agent.run("Go", "t").interrupts[0].id: "yes"})
    agent.run(command, "t")
    with pytest.raises(ValueError, match="pending ids"):
        agent.run(command, "t")
    assert [pause.value for pause in agent.last_run("t").interrupts] == ["Delete it?"]


@pytest.mark.parametrize("value", [{"calls": 3, "error": "x"}, {"calls": [{"id": "phone"}]}])
def test_tools_value_is_not_read_as_an_approval_request(value):
    def confirm() -> str:
        return interrupt(value)

    agent = create_scripted_agent(
        "text", [call("confirm")], [confirm], checkpointer=InMemorySaver()
    )
    run = agent.run("Go")
    assert (run.pending, run.error, run.interrupts[0].value) == ([], None, value)


def test_interrupt_without_a_checkpointer_names_the_cause():
    run = create_agent([CALLS], [], None).run("Go")
    assert run.status == "paused" and "requires a checkpointer" in run.error
