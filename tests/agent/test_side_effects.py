"""A side effect happens at most once, and in the written order."""

import asyncio
import itertools
import threading
import time

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from tests.scripts import add, call, create_scripted_agent, get_last_turn, get_sent_text
from textreact import annotate_tool
from textreact.generation.validation import MAX_CALLS_PER_REPLY

PAY = call("pay", euros=50)


def create_pay(payments, **annotations):
    def pay(euros: int, currency: str = "EUR") -> str:
        payments.append(euros)
        return f"receipt {len(payments)}"

    return annotate_tool(**annotations)(pay) if annotations else pay


@pytest.mark.parametrize(
    "steps",
    [[PAY, PAY], [[PAY] * 100], [PAY, call("pay", euros=50, currency="EUR")]],
    ids=["two replies", "one reply", "explicit default"],
)
def test_undeclared_call_runs_once(mode, ask, steps):
    payments = []
    agent = create_scripted_agent(mode, [*steps, "Paid."], [create_pay(payments)])
    run = ask(agent, "Pay 50 EUR.")
    assert (payments, run.answer, run.usage.tool_calls) == ([50], "Paid.", 1)
    assert run.steps[-2].observations[-1].startswith("Not run again")
    assert run.steps[-2].observations[-1].endswith("receipt 1")
    assert "failed" not in get_sent_text(agent)


@pytest.mark.parametrize(("max_repeats", "status"), [(3, "loop"), (None, "step_limit")])
def test_error_of_a_held_call_names_the_annotation(mode, max_repeats, status):
    payments = []
    agent = create_scripted_agent(mode, [PAY] * 12, [create_pay(payments)], max_repeats=max_repeats)
    run = agent.run("Pay 50.")
    assert (payments, run.status) == ([50], status)
    assert "pay" in run.error and "annotate_tool(repeatable=True)" in run.error


def test_undeclared_call_runs_again_only_after_a_new_call(mode):
    payments, check = [], call("add", a=1, b=2)
    steps = [PAY, check, PAY, check, PAY, "ok"]
    create_scripted_agent(mode, steps, [create_pay(payments), add]).run("Pay 50.")
    assert payments == [50, 50]


def test_next_question_may_repeat_a_call(mode):
    payments = []
    tools = [create_pay(payments)]
    agent = create_scripted_agent(mode, [PAY, "ok"] * 2, tools, checkpointer=InMemorySaver())
    agent.run("Pay 50.", "t")
    agent.run("Again.", "t")
    assert payments == [50, 50]


@pytest.mark.parametrize("annotation", ["read_only", "repeatable"])
def test_declared_call_repeats(mode, ask, annotation):
    payments = []
    tools = [create_pay(payments, **{annotation: True})]
    run = ask(create_scripted_agent(mode, [*[PAY] * 5, [PAY, PAY], "ok"], tools), "Pay 50.")
    assert (run.status, len(payments)) == ("answered", 7)


def test_repeatable_call_with_a_constant_result_is_not_a_loop(mode):
    @annotate_tool(repeatable=True)
    def move() -> str:
        return "moved"

    run = create_scripted_agent(mode, [*[call("move")] * 6, "ok"], [move]).run("Go")
    assert (run.status, run.usage.tool_calls) == ("answered", 6)


def test_destructive_call_never_repeats_without_approval(mode):
    payments = []
    tools = [create_pay(payments, destructive=True, repeatable=True), add]
    run = create_scripted_agent(mode, [PAY, call("add", a=1, b=2), *[PAY] * 4], tools).run(
        "Pay 50."
    )
    assert (payments, run.status) == ([50], "loop")
    assert "approve=['pay']" in run.error


def test_each_repeat_of_a_guarded_call_needs_its_own_approval(mode, ask):
    payments = []
    settings = {"approve": ["pay"], "checkpointer": InMemorySaver()}
    agent = create_scripted_agent(mode, [[PAY] * 3, PAY, "ok"], [create_pay(payments)], **settings)
    assert ask(agent, "Pay 50.", "t").pending == [PAY]
    edit = {"type": "edit", "args": {"euros": 5}}
    assert (ask(agent, Command(resume=edit), "t").pending, payments) == ([PAY], [5])
    assert (ask(agent, Command(resume="approve"), "t").answer, payments) == ("ok", [5, 50])


def test_writes_run_in_written_order_between_parallel_reads(mode, ask):
    log, barrier = [], threading.Barrier(2)

    def write(index: int) -> None:
        time.sleep(0.03 / index)
        log.append(index)

    @annotate_tool(read_only=True)
    def read(index: int) -> list:
        barrier.wait(10)
        return list(log)

    names = ["write", "write", "read", "read", "write"]
    step = [call(name, index=index) for index, name in enumerate(names, 1)]
    run = ask(create_scripted_agent(mode, [step, "ok"], [write, read]), "Go")
    assert (log, run.steps[0].observations[2:4]) == ([1, 2, 5], ["[1, 2]"] * 2)


@pytest.mark.parametrize("surplus", [0, 1])
def test_reply_has_a_maximum_number_of_calls(surplus):
    payments = []
    step = [call("pay", euros=index) for index in range(MAX_CALLS_PER_REPLY + surplus)]
    agent = create_scripted_agent("function", [step, "ok"], [create_pay(payments)], max_steps=1)
    agent.run("Go")
    assert payments == ([] if surplus else list(range(MAX_CALLS_PER_REPLY)))
    assert (f"limit is {MAX_CALLS_PER_REPLY}" in get_last_turn(agent)) == bool(surplus)


def test_timed_out_call_is_unknown_and_is_neither_repeated_nor_overtaken(mode, ask):
    release, log = threading.Event(), []

    def pay(euros: int) -> None:
        log.append("pay")
        release.wait(30)

    def send_receipt() -> None:
        log.append("send")

    steps = [[PAY, call("send_receipt")], call("add", a=1, b=2), PAY, "ok"]
    agent = create_scripted_agent(mode, steps, [pay, send_receipt, add], tool_timeout=1)
    run = ask(agent, "Pay 50.")
    release.set()
    assert (log, run.answer) == (["pay"], "ok")
    assert "unknown" in run.steps[0].observations[0]
    assert run.steps[0].observations[1].startswith("Not run")
    assert "failed" not in get_sent_text(agent)


@pytest.mark.parametrize("follow_up", [None, "Did it work?"])
def test_cancelled_call_is_unknown_and_is_not_repeated(mode, follow_up):
    payments, started = [], threading.Event()

    async def pay(euros: int) -> str:
        payments.append(euros)
        started.set()
        await asyncio.sleep(30 if len(payments) == 1 else 0)
        return "paid"

    steps = [[PAY, call("pay", euros=7)], PAY, "Unsure.", PAY, "Paid."]
    agent = create_scripted_agent(mode, steps, [pay, add], checkpointer=InMemorySaver())

    async def cancel_and_continue():
        task = asyncio.create_task(agent.arun("Pay 50.", "t"))
        await asyncio.to_thread(started.wait, 30)
        task.cancel()
        await asyncio.wait([task])
        return await agent.arun(follow_up, "t")

    assert (asyncio.run(cancel_and_continue()).answer, payments) == ("Unsure.", [50])
    assert get_sent_text(agent, 1).count("The outcome of this call is unknown") == 1
    assert "Not run, because" in get_sent_text(agent, 1)
    assert (agent.run("Pay it again.", "t").answer, payments) == ("Paid.", [50, 50])


@pytest.mark.parametrize("by_id", [False, True])
def test_tool_that_interrupts_is_resumed(mode, ask, by_id):
    def confirm() -> str:
        return f"{interrupt('First?')} {interrupt('Second?')}"

    steps = [call("confirm"), "ok"]
    agent = create_scripted_agent(mode, steps, [confirm], checkpointer=InMemorySaver())
    assert ask(agent, "Go", "t").status == ask(agent, None, "t").status == "paused"
    for value in "ab":
        [pause] = agent.graph.get_state({"configurable": {"thread_id": "t"}}).interrupts
        run = ask(agent, Command(resume={pause.id: value} if by_id else value), "t")
    assert run.steps[0].observations == ["a b"]


def test_crash_after_a_tools_interrupt_does_not_replay_the_decision():
    payments = []

    def pay(euros: int) -> None:
        interrupt("Sure?")
        payments.append(euros)
        raise KeyboardInterrupt

    agent = create_scripted_agent("text", [PAY, "ok"], [pay], checkpointer=InMemorySaver())
    agent.run("Pay 50.", "t")
    with pytest.raises(KeyboardInterrupt):
        agent.run(Command(resume="yes"), "t")
    agent.run(None, "t")
    assert payments == [50]


def test_calls_in_the_input_history_are_never_run(mode):
    payments = []
    earlier = AIMessage("", tool_calls=[{"name": "pay", "args": {"euros": 50}, "id": "1"}])
    agent = create_scripted_agent(mode, [PAY, "ok"], [create_pay(payments)])
    assert (agent.run(["Pay 50.", earlier]).answer, payments) == ("ok", [])


def test_tool_that_returns_a_command_without_a_result_runs_once(mode):
    counter = itertools.count()

    def update() -> Command:
        next(counter)
        return Command(update={"answer": None})

    steps = [[call("update"), call("add", a=1, b=2)], "ok"]
    run = create_scripted_agent(mode, steps, [update, add]).run("Go")
    assert (run.steps[0].observations, next(counter)) == (["", "3"], 1)


def test_library_proposes_no_other_target(mode):
    def delete_note(name: str) -> None:
        """Delete a note."""
        raise LookupError("No such note. The notes are: plan.txt, taxes_2026.txt, todo.txt")

    steps = [call("delete_note", name="taxes_2025.txt"), "ok"]
    agent = create_scripted_agent(mode, steps, [delete_note, add], examples=None)
    agent.run("Delete the note taxes_2025.txt.")
    assert get_sent_text(agent).count("taxes_2026.txt") == 1


@pytest.mark.parametrize(
    "text", ["Failed: 0, Passed: 120", "Invalid votes: 120", "Error: in a log"]
)
@pytest.mark.parametrize("status", ["success", "error"])
def test_only_the_status_marks_a_failure(text, status):
    @tool
    def report() -> ToolMessage:
        """Report."""
        call_id = agent.last_run("t").messages[-1].tool_calls[0]["id"]
        return ToolMessage(text, tool_call_id=call_id, status=status)

    steps = [call("report"), "ok"]
    agent = create_scripted_agent("text", steps, [report], checkpointer=InMemorySaver())
    agent.run("Go", "t")
    assert get_last_turn(agent) == f"Observation: {text}" + "\nThat failed." * (status == "error")
