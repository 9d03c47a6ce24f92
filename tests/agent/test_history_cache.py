"""A warm agent reads only new checkpoints, and sees the same thread as a new agent."""

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from tests.agent.thread_worker import open_saver
from tests.scripts import call, create_scripted_agent, get_sent_text

CONFIG = {"configurable": {"thread_id": "t"}}


def create_agent(saver):
    turn = [[call("add", a=index, b=1) for index in range(12)], "ok"]
    return create_scripted_agent("text", turn * 8, checkpointer=saver)


def read_stored_messages(agent):
    return agent.graph.get_state(CONFIG).values["messages"]


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def saver(request, tmp_path):
    if request.param == "sqlite":
        with open_saver(str(tmp_path / "threads.sqlite")) as saver:
            yield saver
    else:
        is_in_memory = request.param == "memory"
        yield InMemorySaver() if is_in_memory else request.getfixturevalue("shared_saver")


def test_cached_history_follows_other_writers(saver):
    agent, other = create_agent(saver), create_agent(saver)
    for writer in (agent, agent, other, agent):
        run = writer.run("Go", "t")
        assert run.messages == read_stored_messages(agent)
    edits = [HumanMessage("Edited", id=run.messages[0].id), RemoveMessage(run.messages[-1].id)]
    other.graph.update_state(CONFIG, {"messages": edits})
    assert agent.run("Go", "t").messages == read_stored_messages(agent)
    assert "Edited" in get_sent_text(agent)


def test_cached_history_follows_a_fork_and_a_deletion():
    saver = InMemorySaver()
    agent = create_agent(saver)
    agent.run("First", "t")
    after_first = agent.graph.get_state(CONFIG).config
    agent.run("Abandoned", "t")
    agent.last_run("t")
    agent.graph.invoke({"messages": [("user", "Forked")]}, after_first)
    questions = [m.text for m in agent.run("Last", "t").messages if m.type == "human"]
    assert questions == ["First", "Forked", "Last"]
    saver.delete_thread("t")
    agent.run("New", "t")
    assert [m.text for m in agent.run("Next", "t").messages if m.type == "human"] == ["New", "Next"]


def test_editing_a_runs_messages_does_not_change_the_thread(ask):
    agent = create_agent(InMemorySaver())
    for edit in (
        lambda messages: None,
        lambda messages: setattr(messages[0], "content", "Edited"),
        lambda messages: messages[1].tool_calls[0]["args"].clear(),
        lambda messages: messages.clear(),
    ):
        edit(ask(agent, "Go", "t").messages)
        assert agent.last_run("t").messages == read_stored_messages(agent)


def test_decoding_work_does_not_grow_with_the_thread(ask):
    class CountingSerializer(JsonPlusSerializer):
        load_count = 0

        def loads_typed(self, data):
            self.load_count += 1
            return super().loads_typed(data)

    serializer = CountingSerializer()
    agent, load_counts = create_agent(InMemorySaver(serde=serializer)), []
    for _ in range(6):
        serializer.load_count = 0
        ask(agent, "Go", "t")
        load_counts.append(serializer.load_count)
    assert load_counts[-1] == load_counts[2]
