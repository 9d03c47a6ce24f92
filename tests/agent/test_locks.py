"""One run at a time on a thread."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from tests.agent.thread_worker import create_courier, open_saver
from tests.scripts import call, create_scripted_agent
from textreact import Agent, ScriptedModel, ThreadBusyError

TIMEOUT_SETTING = "textreact.agent.invocation.LOCK_TIMEOUT_SECONDS"


def test_second_decision_is_refused_and_other_threads_are_not(ask):
    started, release, payments = threading.Event(), threading.Event(), []

    def pay() -> None:
        payments.append(1)
        started.set()
        release.wait(30)

    settings = {"approve": ["pay"], "checkpointer": InMemorySaver()}
    agent = create_scripted_agent("text", [call("pay"), "other", "ok"], [pay], **settings)
    agent.run("Pay.", "t")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, agent, Command(resume="approve"), "t")
        assert started.wait(30)
        with pytest.raises(ThreadBusyError, match="thread_id='t'"):
            ask(agent, Command(resume="approve"), "t")
        assert ask(agent, "Hi", "u").answer == "other"
        release.set()
    assert (first.result().answer, payments) == ("ok", [1])


def test_simultaneous_questions_are_all_kept(ask):
    agent = Agent(ScriptedModel(lambda _: "Final Answer: ok"), checkpointer=InMemorySaver())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda question: ask(agent, question, "t"), "abcd"))
    messages = agent.last_run("t").messages
    assert sorted(message.text for message in messages[::2]) == list("abcd")


def test_abandoned_stream_releases_the_thread():
    agent = create_scripted_agent("text", ["one two", "ok"], checkpointer=InMemorySaver())
    for _ in agent.stream("Hi", "t"):
        break
    assert agent.run("Again", "t").answer == "ok"


@asynccontextmanager
async def open_async_saver(address, is_pooled):
    if not address.startswith("postgresql:"):
        async with AsyncSqliteSaver.from_conn_string(address) as saver:
            yield saver
        return
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from psycopg_pool import AsyncConnectionPool

    if is_pooled:
        options = {"min_size": 1, "max_size": 1, "kwargs": {"autocommit": True}, "open": False}
        async with AsyncConnectionPool(address, **options) as pool:
            yield AsyncPostgresSaver(pool)
    else:
        async with AsyncPostgresSaver.from_conn_string(address) as saver:
            yield saver


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.server)])
def address(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "threads.sqlite")
    request.getfixturevalue("shared_saver")  # Deletes the thread afterwards.
    return request.getfixturevalue("postgres")


def test_lock_holds_across_processes_until_its_owner_is_killed(address, tmp_path, monkeypatch):
    log = tmp_path / "log"
    command = [sys.executable, "-m", "tests.agent.thread_worker", "text", address, log, "input"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[2]}

    async def ask_async(is_pooled):
        async with open_async_saver(address, is_pooled) as saver:
            return await create_courier("text", saver, log).arun("Stop.", "t")

    with subprocess.Popen(command, **pipes) as worker, open_saver(address) as saver:
        try:
            assert worker.stdout.readline() == b"sending\n"
            monkeypatch.setattr(TIMEOUT_SETTING, 0.1)
            with pytest.raises(ThreadBusyError):
                create_courier("text", saver, log).run("Stop.", "t")
            for is_pooled in (False, True):
                with pytest.raises(ThreadBusyError):
                    asyncio.run(ask_async(is_pooled))
        finally:
            worker.kill()
        monkeypatch.setattr(TIMEOUT_SETTING, 30)
        assert create_courier("text", saver, log).run("Stop.", "t").answer == "All sent."
        assert asyncio.run(ask_async(True)).answer == "All sent."
    assert log.read_text() == "a\n"
