import asyncio
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from langchain_core.exceptions import ModelAuthenticationError
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from tests.agent.thread_worker import create_courier, open_saver
from tests.scripts import call, create_scripted_agent, get_sent_text, render_reply
from textreact.text.prompting.templates import render_notice

TESTS = Path(__file__).parents[1]
FIRST, FOLLOW_UP = "How warm is Oslo?", "And is Munich warmer?"
OSLO = [call("weather", city="Oslo"), "It is cold."]
MUNICH = [call("weather", city="Munich"), "Yes."]


def weather(city: str) -> str:
    return {"Oslo": "4 degrees", "Munich": "11 degrees"}[city]


def create_forecaster(mode, steps, saver, **settings):
    return create_scripted_agent(mode, steps, [weather], checkpointer=saver, **settings)


def check_follow_up(agent, run):
    assert (run.answer, run.usage.model_calls, run.usage.tool_calls) == ("Yes.", 2, 1)
    earlier = [FIRST, "4 degrees", "It is cold.", FOLLOW_UP, "11 degrees"]
    indices = [get_sent_text(agent).index(text) for text in earlier]
    assert indices == sorted(indices)
    if agent.mode == "function":
        assert "Action" not in get_sent_text(agent)
    else:
        assert "tool" not in {message.type for message in agent.model.requests[-1].messages}


@pytest.fixture(params=["text", "function"])
def next_mode(request):
    return request.param


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "threads.sqlite")


def test_follow_up_in_memory(mode, next_mode, ask):
    saver = InMemorySaver()
    ask(create_forecaster(mode, OSLO, saver), FIRST, "t")
    agent = create_forecaster(next_mode, MUNICH, saver)
    check_follow_up(agent, ask(agent, FOLLOW_UP, "t"))


def test_follow_up_in_sqlite_from_sync_to_async(mode, next_mode, file):
    async def ask_follow_up():
        async with AsyncSqliteSaver.from_conn_string(file) as saver:
            agent = create_forecaster(next_mode, MUNICH, saver)
            check_follow_up(agent, await agent.arun(FOLLOW_UP, "t"))

    with open_saver(file) as saver:
        create_forecaster(mode, OSLO, saver).run(FIRST, "t")
    asyncio.run(ask_follow_up())
    with open_saver(file) as saver:
        assert create_forecaster(mode, [], saver).last_run("t").answer == "Yes."


@pytest.mark.parametrize(
    ("before", "after"),
    [("call", "bracket"), ("bracket", "json"), ("json", "action-input"), ("action-input", "call")],
)
def test_earlier_steps_are_shown_in_the_new_dialect(before, after):
    saver = InMemorySaver()
    create_forecaster("text", OSLO, saver, dialect=before).run(FIRST, "t")
    agent = create_forecaster("text", MUNICH, saver, dialect=after)
    check_follow_up(agent, agent.run(FOLLOW_UP, "t"))
    assert render_reply(OSLO[0], "text", before) not in get_sent_text(agent)


def test_threads_do_not_mix_and_each_turn_has_its_own_limits(mode):
    agent = create_forecaster(mode, [*OSLO, "Hello.", *MUNICH], InMemorySaver(), max_steps=2)
    agent.run(FIRST, "t")
    agent.run("Hi", "other")
    assert FIRST not in get_sent_text(agent)
    run = agent.run(FOLLOW_UP, "t")
    assert (run.status, "Hello." in get_sent_text(agent)) == ("answered", False)


def test_thread_resumes_after_provider_error(mode, ask):
    steps = [OSLO[0], *[ModelAuthenticationError("bad key")] * 2, OSLO[1]]
    agent = create_forecaster(mode, steps, InMemorySaver())
    assert ask(agent, FIRST, "t").status == "provider_error"
    assert ask(agent, None, "t").status == "provider_error"
    run = ask(agent, None, "t")
    assert (run.answer, run.error, run.usage.tool_calls) == ("It is cold.", None, 1)


def test_resuming_a_finished_thread_asks_nothing(mode):
    agent = create_forecaster(mode, OSLO, InMemorySaver())
    agent.run(FIRST, "t")
    assert (agent.run(None, "t").answer, len(agent.model.requests)) == ("It is cold.", 2)
    with pytest.raises(ValueError, match="not waiting for a decision"):
        agent.run(Command(resume="approve"), "t")


@pytest.mark.parametrize("question", [None, Command(resume="approve")])
def test_thread_that_does_not_exist_is_not_resumed(ask, question):
    with pytest.raises(ValueError, match="no thread 'typo'"):
        ask(create_forecaster("text", [], InMemorySaver()), question, "typo")


def test_thread_loads_under_strict_msgpack(mode, caplog):
    saver = InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=None))
    agent = create_forecaster(mode, [*OSLO, *MUNICH], saver, approve=["weather"])
    for question in (FIRST, FOLLOW_UP):
        agent.run(question, "t")
        run = agent.run(Command(resume="approve"), "t")
    check_follow_up(agent, run)
    assert not [record for record in caplog.records if record.name.startswith("langgraph")]


def test_as_a_subgraph_it_shares_the_thread_of_its_parent(mode):
    agent = create_forecaster(mode, [*OSLO, *MUNICH], None)
    parent = StateGraph(MessagesState).add_node("agent", agent.graph).add_edge(START, "agent")
    graph = parent.compile(InMemorySaver())
    for question in (FIRST, FOLLOW_UP):
        state = graph.invoke({"messages": [("user", question)]}, {"thread_id": "t"})
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"] * 2
    assert get_sent_text(agent).count("4 degrees") == 1


def run_worker(mode, address, log, kill_point, *approve):
    command = [
        sys.executable,
        "-m",
        "tests.agent.thread_worker",
        mode,
        address,
        log,
        kill_point,
        *approve,
    ]
    return subprocess.run(command, cwd=TESTS.parent, timeout=120).returncode


def check_resumed(agent, log, interrupted=None):
    assert agent.last_run("t").status == "unfinished"
    run = agent.run(None, "t")
    assert sorted(log.read_text().split()) == ["a", "b", "c"]
    expected = [
        render_notice("unknown_outcome") if p == interrupted else f"sent {p}" for p in "abc"
    ]
    assert [step.observations for step in run.steps] == [expected[:2], expected[2:], []]
    assert (run.answer, run.usage.tool_calls) == ("All sent.", 3)
    assert agent.last_run("t").messages == run.messages


@pytest.mark.parametrize(("mode", "kill_point"), [("text", "model"), ("function", "c")])
def test_killed_run_resumes_without_repeating_a_tool(mode, kill_point, file, tmp_path):
    log = tmp_path / "log"
    assert run_worker(mode, file, log, kill_point) == -signal.SIGKILL
    with open_saver(file) as saver:
        check_resumed(create_courier(mode, saver, log), log, kill_point)


@pytest.fixture(scope="module")
def half_sent(tmp_path_factory):
    """A directory whose process was killed during the second call of a reply."""
    directory = tmp_path_factory.mktemp("killed")
    assert (
        run_worker("text", directory / "threads.sqlite", directory / "log", "b") == -signal.SIGKILL
    )
    return directory


def test_call_in_flight_at_a_kill_is_unknown_and_does_not_run_again(
    mode, half_sent, file, tmp_path
):
    shutil.copytree(half_sent, tmp_path, dirs_exist_ok=True)
    with open_saver(file) as saver:
        check_resumed(create_courier(mode, saver, tmp_path / "log"), tmp_path / "log", "b")


def test_new_question_after_a_kill_sees_what_was_done(mode, half_sent, file, tmp_path):
    shutil.copytree(half_sent, tmp_path, dirs_exist_ok=True)
    with open_saver(file) as saver:
        agent = create_courier(mode, saver, tmp_path / "log")
        run = agent.run("Stop. What did you send?", "t")
        assert agent.last_run("t").messages == run.messages
    assert (tmp_path / "log").read_text() == "a\nb\n"
    assert "sent a" in get_sent_text(agent)
    assert get_sent_text(agent).count("interrupted") == 1


def test_storage_grows_linearly(tmp_path):
    def read(page: int) -> str:
        return f"{page:04} " * 200

    def measure_size(steps):
        path = tmp_path / f"{steps}.sqlite"
        script = [*(call("read", page=page) for page in range(steps)), "Done."]
        with open_saver(str(path)) as saver:
            saver.conn.execute("PRAGMA synchronous = OFF")
            agent = create_scripted_agent(
                "text", script, [read], max_steps=steps + 1, checkpointer=saver
            )
            assert agent.run("Read.").usage.tool_calls == steps
        return path.stat().st_size

    few, many = measure_size(25), measure_size(100)
    assert many <= 4.1 * few
    assert many <= 100 * 15_000_000 / 500


def test_thread_of_the_first_format_still_opens(mode):
    """The dump is never regenerated: it stands for the threads that users have."""
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as db:
        db.executescript((TESTS / "stored" / "thread-1.sql").read_text())
        agent = create_forecaster(mode, MUNICH[1:], SqliteSaver(db), approve=["weather"])
        assert agent.last_run("t").pending == MUNICH[:1]
        check_follow_up(agent, agent.run(Command(resume="approve"), "t"))


@pytest.mark.server
def test_postgres_lets_a_worker_finish_the_run_of_a_killed_one(postgres, shared_saver, tmp_path):
    log = tmp_path / "log"
    assert run_worker("text", postgres, log, "b") == -signal.SIGKILL
    check_resumed(create_courier("function", shared_saver, log), log, "b")


@pytest.mark.server
def test_postgres_approval_works_beside_other_threads(postgres, shared_saver, tmp_path):
    log = tmp_path / "log"
    with ThreadPoolExecutor() as pool:
        other, turn = pool.submit(run_worker, "text", postgres, log, "never", "send"), 0
        while not other.done():
            turn += 1
            agent = create_forecaster("text", [*OSLO, *MUNICH], shared_saver)
            agent.run(FIRST, f"chat {turn}")
            check_follow_up(agent, agent.run(FOLLOW_UP, f"chat {turn}"))
    agent = create_courier("text", shared_saver, log, approve=["send"])
    assert (other.result(), len(agent.last_run("t").pending), log.exists()) == (0, 2, False)
    assert agent.run(Command(resume=["approve", "reject"]), "t").status == "paused"
    assert agent.run(Command(resume="approve"), "t").answer == "All sent."
    assert log.read_text().split() == ["a", "c"]


@pytest.mark.server
def test_postgres_stores_any_text_and_number(shared_saver, mode):
    def echo(text: str, number: int) -> str:
        return f"{text} {number}"

    steps = [call("echo", text="a\0b 雪", number=2**70), "a\0b"]
    agent = create_scripted_agent(mode, steps, [echo], checkpointer=shared_saver)
    run = agent.run("Say a\0b", "t")
    assert run.answer == "a\ufffdb"
    assert run.steps[0].observations == [f"a\0b 雪 {2**70}"]
    assert (agent.last_run("t").steps, agent.last_run("t").answer) == (run.steps, run.answer)


@pytest.mark.parametrize("deleted_count", [1, 8])
def test_thread_with_deleted_checkpoints_is_refused(ask, deleted_count):
    saver = InMemorySaver()
    agent = create_forecaster("text", [*OSLO, *MUNICH, "Hello."], saver)
    agent.run(FIRST, "t")
    agent.run(FOLLOW_UP, "t")
    checkpoints = saver.storage["t"][""]
    for checkpoint_id in sorted(checkpoints)[:deleted_count]:
        del checkpoints[checkpoint_id]
    for action in (lambda: ask(agent, "Hi", "t"), lambda: agent.last_run("t")):
        with pytest.raises(ValueError, match="'t' cannot be opened.*older checkpoints"):
            action()


def test_thread_that_was_stored_only_at_exit_opens():
    agent = create_forecaster("text", [*OSLO, *MUNICH], InMemorySaver())
    agent.graph.invoke({"messages": [("user", FIRST)]}, {"thread_id": "t"}, durability="exit")
    check_follow_up(agent, agent.run(FOLLOW_UP, "t"))
