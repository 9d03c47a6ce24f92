"""Stream events and tracing callbacks, through the sync and the async driver."""

import asyncio
import threading
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import InjectedStore, ToolRuntime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from tests.scripts import add, call, create_scripted_agent
from textreact import annotate_tool


def select_call_events(events):
    return [(e.kind, e.tool, e.args, e.text.strip()) for e in events if e.call_id]


def list_call_ids(events, kind):
    return [event.call_id for event in events if event.kind == kind]


def test_each_call_has_one_action_and_one_observation_in_written_order(mode, collect_events):
    second_finished = threading.Event()

    @annotate_tool(read_only=True)
    def echo(index: int) -> int:
        second_finished.set() if index == 2 else second_finished.wait(5)
        return index

    steps = [[call("echo", index=1), call("echo", index=2)], call("add", a=2**70, b=0), "ok"]
    events = collect_events(create_scripted_agent(mode, steps, [echo, add]), "Go")
    assert select_call_events(events) == [
        ("action", "echo", {"index": 1}, "echo(index=1)"),
        ("action", "echo", {"index": 2}, "echo(index=2)"),
        ("observation", "echo", {"index": 1}, "1"),
        ("observation", "echo", {"index": 2}, "2"),
        ("action", "add", {"a": 2**70, "b": 0}, f"add(a={2**70}, b=0)"),
        ("observation", "add", {"a": 2**70, "b": 0}, str(2**70)),
    ]
    stored_ids = [m.tool_call_id for m in events[-1].run.messages if m.type == "tool"]
    assert list_call_ids(events, "action") == list_call_ids(events, "observation") == stored_ids
    assert len(set(stored_ids)) == 3
    action_texts = [event.text for event in events if event.kind == "action"]
    assert "".join(action_texts[:2]) == "echo(index=1)\necho(index=2)"


@pytest.mark.parametrize("has_checkpointer", [False, True])
def test_events_of_a_call_arrive_before_the_next_call_finishes(has_checkpointer):
    received = {"action": threading.Event(), "observation": threading.Event()}

    def wait_for(kind: str) -> bool:
        return received[kind].wait(5)

    steps = [[call("wait_for", kind="action"), call("wait_for", kind="observation")], "ok"]
    checkpointer = InMemorySaver() if has_checkpointer else None
    agent = create_scripted_agent("text", steps, [wait_for], checkpointer=checkpointer)
    for event in agent.stream("Go"):
        if event.kind in received:
            received[event.kind].set()
    assert event.run.steps[0].observations == ["true", "true"]


def test_refused_reply_has_no_action_event(collect_events):
    steps = [call("subtract", a=1), call("add", a=1, b=2), "ok"]
    events = collect_events(create_scripted_agent("text", steps), "Go")
    assert [event.tool for event in events if event.kind == "action"] == ["add"]
    assert [event.kind for event in events].count("repair") == 1


def test_events_pair_across_an_approval(mode, collect_events):
    steps = [[call("add", a=1, b=1), call("add", a=2, b=2)], "ok"]
    agent = create_scripted_agent(mode, steps, approve=["add"], checkpointer=InMemorySaver())
    before = collect_events(agent, "Go", "t")
    decisions = [{"type": "edit", "args": {"a": 5, "b": 5}}, "reject"]
    after = collect_events(agent, Command(resume=decisions), "t")
    assert list_call_ids(before, "action") == list_call_ids(after, "observation")
    assert list_call_ids(before, "observation") == list_call_ids(after, "action") == []
    assert select_call_events(after)[0] == ("observation", "add", {"a": 5, "b": 5}, "10")


def test_earlier_calls_are_not_reported_again(mode, collect_events):
    steps = [call("add", a=1, b=1), ValueError("outage"), "2", "Goodbye."]
    agent = create_scripted_agent(mode, steps, checkpointer=InMemorySaver())
    assert len(select_call_events(collect_events(agent, "Go", "t"))) == 2
    for run_input, answer in ((None, "2"), ("Thanks", "Goodbye.")):
        events = collect_events(agent, run_input, "t")
        assert (select_call_events(events), events[-1].run.answer) == ([], answer)


def test_editing_an_events_arguments_does_not_change_the_call():
    for event in create_scripted_agent("text", [call("add", a=1, b=2), "ok"]).stream("Go"):
        if event.kind == "action":
            event.args.clear()
    assert event.run.steps[0].actions == [call("add", a=1, b=2)]


def save_name(store: Annotated[BaseStore, InjectedStore], runtime: ToolRuntime[str]) -> None:
    store.put(("users",), runtime.context, {"call_id": runtime.tool_call_id})


async def asave_name(store: Annotated[BaseStore, InjectedStore], runtime: ToolRuntime[str]) -> None:
    await store.aput(("users",), runtime.context, {"call_id": runtime.tool_call_id})


class TraceRecorder(BaseCallbackHandler):
    run_inline = True

    def __init__(self):
        self.names, self.run_ids, self.labels = [], [], []

    def record(self, name, /, run_id, tags=None, metadata=None, **_):
        self.names.append(name)
        self.run_ids.append(run_id)
        if name.endswith("start"):
            self.labels.append(("web" in tags, metadata["user"]))

    def on_chat_model_start(self, *_, **details):
        self.record("model_start", **details)

    def on_llm_end(self, *_, **details):
        self.record("model_end", **details)

    def on_tool_start(self, *_, **details):
        self.record("tool_start", **details)

    def on_tool_end(self, *_, **details):
        self.record("tool_end", **details)


@pytest.mark.parametrize("tool", [save_name, asave_name])
@pytest.mark.parametrize("method", ["run", "arun", "stream", "astream"])
def test_messages_config_context_and_store_reach_model_and_tools(mode, method, tool):
    async def collect_all(events):
        return [event async for event in events]

    store, trace = InMemoryStore(), TraceRecorder()
    steps = ["Hello.", call(tool.__name__), "ok"]
    agent = create_scripted_agent(mode, steps, [tool], store=store, checkpointer=InMemorySaver())
    agent.run("Hi", "t")
    config = {"callbacks": [trace], "tags": ["web"], "metadata": {"user": 7}}
    output = getattr(agent, method)([("user", "Save my name.")], "t", config, "Ada")
    if method.startswith("a"):
        output = asyncio.run(output if method == "arun" else collect_all(output))
    run = list(output)[-1].run if method.endswith("stream") else output

    assert store.get(("users",), "Ada").value == {"call_id": run.messages[-2].tool_call_id}
    model_call = ["model_start", "model_end"]
    assert trace.names == [*model_call, "tool_start", "tool_end", *model_call]
    assert trace.run_ids[::2] == trace.run_ids[1::2]
    assert trace.labels == [(True, 7)] * 3
