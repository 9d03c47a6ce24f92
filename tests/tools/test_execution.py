import asyncio
import sqlite3
import subprocess
import sys
import threading
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler, Callbacks
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import (
    BaseTool,
    InjectedToolArg,
    InjectedToolCallId,
    StructuredTool,
    Tool,
    ToolException,
    tool,
)
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send
from pydantic import BaseModel

from tests.scripts import call, create_scripted_agent
from tests.tools.calls import get_result_message
from textreact import annotate_tool
from textreact.tools.conversion import as_tool
from textreact.tools.execution import ToolExecutor


def observe(ask, mode, function, settings=None, **args):
    return get_result_message(ask, mode, function, args, **(settings or {})).content


def test_an_exception_becomes_an_observation(ask, mode):
    def divide() -> float:
        return 1 / 0

    assert observe(ask, mode, divide) == "Error: ZeroDivisionError: division by zero"


def test_a_tool_cannot_exit_the_process(ask):
    def exit_process() -> None:
        sys.exit(3)

    assert "tried to exit" in observe(ask, "text", exit_process)


def test_stop_iteration_is_an_ordinary_failure(ask):
    def find_first() -> int:
        return next(iter([]))

    assert observe(ask, "text", find_first, {"tool_timeout": 10}) == "Error: StopIteration()"


def test_hung_tools_time_out(ask, mode):
    release = threading.Event()

    def wait_forever() -> None:
        release.wait()

    async def sleep() -> None:
        await asyncio.sleep(600)

    for function in (wait_forever, sleep):
        message = get_result_message(ask, mode, function, tool_timeout=0.05)
        assert "timed out after 0.05 seconds. The outcome is unknown" in message.content
        assert message.status == "error"
        assert message.response_metadata["textreact"]["unknown_outcome"]
    message = get_result_message(ask, mode, annotate_tool(read_only=True)(sleep), tool_timeout=0.05)
    assert message.content == "Error: sleep timed out after 0.05 seconds"
    release.set()


def test_the_process_exits_with_a_tool_still_hung():
    program = """
import asyncio, time
from tests.scripts import call, create_scripted_agent
def hang() -> None:
    time.sleep(600)
agent = create_scripted_agent("text", [call("hang"), "ok"] * 2, [hang], tool_timeout=0.05)
print(agent.run("Go").answer, asyncio.run(agent.arun("Go")).answer)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert done.stdout.split() == [b"ok", b"ok"]


def test_an_async_only_tool(ask, mode):
    async def compute_double(n: int) -> int:
        return 2 * n

    assert observe(ask, mode, compute_double, n=4) == "8"


class Place(BaseModel):
    city: str


def test_a_nested_argument_arrives_as_its_class(ask, mode):
    def visit(place: Place, days: int = 2) -> str:
        return f"{place.city} {days}"

    assert observe(ask, mode, visit, place={"city": "Oslo"}) == "Oslo 2"


def test_injected_state_and_runtime(ask, mode):
    @tool
    def recall(n: int, state: Annotated[dict, InjectedState], runtime: ToolRuntime) -> str:
        """Recall a message."""
        return f"{state['messages'][n].text} {len(runtime.state['messages'])}"

    assert observe(ask, mode, recall, n=0) == "Go 2"


def test_classic_tools(ask, mode):
    class Shout(BaseTool):
        name: str = "shout"
        description: str = "Shout."

        def _run(self, words: str) -> str:
            return words.upper()

    assert observe(ask, mode, Shout(), words="hi") == "HI"
    assert observe(ask, mode, Tool("flip", lambda text: text[::-1], "Flip."), input="ab") == "ba"


def _load(config: str) -> str:
    return f"read {config}"


async def _aload(config: str) -> str:
    return f"read {config}"


@pytest.mark.parametrize(
    "load",
    [
        _load,
        _aload,
        StructuredTool(
            name="load",
            func=lambda **arguments: _load(**arguments),
            args_schema={"type": "object", "properties": {"config": {"type": "string"}}},
        ),
    ],
)
def test_an_argument_named_config_reaches_the_tool(ask, mode, load):
    assert observe(ask, mode, load, config="a.toml") == "read a.toml"


def test_a_tool_that_asks_for_the_runs_config_gets_it(ask):
    def get_node(config: RunnableConfig) -> str:
        return config["metadata"]["langgraph_node"]

    assert observe(ask, "text", get_node) == "tools"


def create_input(name, **args):
    return [{"name": name, "args": args, "id": "1", "type": "tool_call", "exact_args": "{}"}]


def execute(function, timeout=5, **args):
    tool = as_tool(function)
    update = ToolExecutor([tool], timeout).invoke(create_input(tool.name, **args))
    return update["messages"][0]


def test_a_cancelled_tool_has_an_unknown_outcome(ask):
    async def pay() -> None:
        raise asyncio.CancelledError

    assert "pay was cancelled. The outcome is unknown" in observe(ask, "text", pay)


def test_async_tools_share_one_open_event_loop_under_run():
    loops = []

    async def record() -> None:
        loops.append(asyncio.get_running_loop())

    for _ in range(2):
        create_scripted_agent("text", [call("record"), "ok"], [record]).run("Go")
    assert loops[0] is loops[1] and loops[0].is_running()


def test_an_async_tool_may_run_another_async_tool_synchronously():
    async def get_inner() -> str:
        return "inner"

    async def get_outer() -> str:
        return execute(get_inner).content

    assert execute(get_outer).content == "inner"


def test_a_blocked_event_loop_is_replaced(monkeypatch):
    monkeypatch.setattr("textreact.tools.event_loop.BLOCKED_LOOP_SECONDS", 0.05)
    release = threading.Event()

    async def wait_forever() -> None:
        release.wait()

    async def get_status() -> str:
        return "ready"

    assert "timed out" in execute(wait_forever, timeout=0.2).content
    assert execute(get_status).content == "ready"
    release.set()


def test_a_thread_bound_tool_runs_without_a_timeout_or_names_that_setting(ask, mode, caplog):
    connection = sqlite3.connect(":memory:")

    def query(runtime: ToolRuntime) -> int:
        return connection.execute("SELECT 7").fetchone()[0]

    assert observe(ask, mode, query, {"tool_timeout": None}) == "7"
    assert not caplog.text
    assert "tool_timeout=None" in observe(ask, mode, query)
    assert "same thread" in caplog.text and "tool_timeout=None" in caplog.text
    connection.close()


@pytest.mark.parametrize("handle_tool_error", [False, True])
def test_an_environment_secret_is_redacted_from_an_error(ask, monkeypatch, handle_tool_error):
    monkeypatch.setenv("SHOP_API_KEY", "sk-123456789")

    def fail() -> None:
        raise ToolException("Bad key sk-123456789")

    failing = as_tool(fail).model_copy(update={"handle_tool_error": handle_tool_error})
    assert observe(ask, "text", failing).endswith("Bad key ***")


class ToolEventRecorder(BaseCallbackHandler):
    def __init__(self):
        self.events = []

    def on_tool_start(self, serialized, input_str, *, inputs, **kwargs):
        self.events.append(inputs)

    def on_tool_end(self, output, **kwargs):
        self.events.append(output.content)


@pytest.mark.parametrize("load", [_load, _aload])
def test_callbacks_see_each_call_start_and_end(ask, load):
    own, traced = ToolEventRecorder(), ToolEventRecorder()
    observe(ask, "text", as_tool(load).model_copy(update={"callbacks": [own]}), config="a")
    executor = ToolExecutor([as_tool(load)], 5)
    executor.invoke(create_input(load.__name__, config="a"), {"callbacks": [traced]})
    assert own.events == traced.events == [{"config": "a"}, "read a"]


def test_a_class_tool_keeps_its_state_and_gets_its_run_manager():
    class Counter(BaseTool):
        name: str = "count"
        description: str = "Count."
        total: int = 0

        def _run(self, step: int, run_manager=None) -> bool:
            self.total += step
            return run_manager is not None

    counter = Counter()
    assert (execute(counter, step=2).content, counter.total) == ("true", 2)


def test_injection_works_beside_a_reserved_parameter_name():
    def save(
        args: str,
        runtime: str,
        store: Annotated[object, InjectedStore],
        call_id: Annotated[str, InjectedToolCallId],
        callbacks: Callbacks = None,
    ) -> Command:
        store.put(("notes",), call_id, {"text": args + runtime})
        return Command(update={"messages": [("ai", type(callbacks).__name__)]})

    store = InMemoryStore()
    graph = StateGraph(MessagesState).add_node("tools", ToolExecutor([as_tool(save)], 5))
    sent = Send("tools", create_input("save", args="a", runtime="b"))
    graph.add_conditional_edges("__start__", lambda state: sent)
    state = graph.compile(store=store).invoke({"messages": []})
    assert state["messages"][0].content == "CallbackManager"
    assert store.get(("notes",), "1").value == {"text": "ab"}


def test_an_argument_that_the_function_reserves_is_an_error_and_not_dropped(ask):
    def deploy(runtime: Annotated[object, InjectedToolArg()] = None, **arguments):
        return arguments

    schema = {"type": "object", "properties": {"runtime": {"type": "string"}}}
    deploying = StructuredTool(name="deploy", func=deploy, args_schema=schema)
    assert "deploy was not called" in observe(ask, "text", deploying, runtime="node")
