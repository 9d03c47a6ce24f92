"""The one StateGraph that every style runs on."""

import re
from collections.abc import Callable, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NotRequired, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.channels import UntrackedValue
from langgraph.channels.delta import DeltaChannel
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph

# DeltaChannel needs a reducer of batches, and LangGraph's for messages has no public name.
from langgraph.graph.message import _messages_delta_reducer
from langgraph.types import Command

from textreact.agent.approval import request_approval
from textreact.agent.limits import Limits, find_reached_limit
from textreact.agent.results import Event, Status
from textreact.agent.scheduling import CallScheduler
from textreact.agent.tool_node import ToolCallNode, build_tool_task
from textreact.generation.endpoint import Retry
from textreact.generation.generator import GenerationEvent, GenerationResult, ReplyGenerator
from textreact.generation.turn import read_turn
from textreact.messages import get_metadata
from textreact.styles.base import Style
from textreact.text.toolset import Toolset
from textreact.tools.execution import ToolExecutor


class AgentState(TypedDict):
    # Checkpoints store only what each step adds. With `add_messages` they grow quadratically.
    messages: Annotated[
        list[AnyMessage], DeltaChannel(_messages_delta_reducer, snapshot_frequency=1000)
    ]
    status: NotRequired[Status]
    answer: NotRequired[str | None]
    error: NotRequired[str | None]


class _InternalState(AgentState):
    is_first_attempt: Annotated[bool, UntrackedValue]
    """Never written. It makes LangGraph omit this key when it stores a `ToolTask`."""


@dataclass(eq=False)
class ModelNode(Runnable[AgentState, Command[Any]]):
    """Asks for the next reply, and routes the run by it."""

    generator: ReplyGenerator
    style: Style
    limits: Limits
    scheduler: CallScheduler

    def invoke(
        self, input: AgentState, config: RunnableConfig | None = None, **_: Any
    ) -> Command[Any]:
        step = _ModelStep(self, input)
        if not step.command:
            with closing(self.generator.stream(self.style, step.turn, step.is_last)) as events:
                for event in events:
                    step.handle_event(event)
        assert step.command
        return step.command

    async def ainvoke(
        self, input: AgentState, config: RunnableConfig | None = None, **_: Any
    ) -> Command[Any]:
        step = _ModelStep(self, input)
        if not step.command:
            events = self.generator.astream(self.style, step.turn, step.is_last)
            async with aclosing(events):
                async for event in events:
                    step.handle_event(event)
        assert step.command
        return step.command


class _ModelStep:
    """One visit to the model node. `command` is set once its outcome is known."""

    def __init__(self, node: ModelNode, state: AgentState) -> None:
        self._scheduler, self._state = node.scheduler, state
        self._write: Callable[[Event], None] = get_stream_writer()
        self.turn = read_turn(
            state["messages"],
            detects_repeats=bool(node.limits.max_repeats),
            repeatable_tools=node.scheduler.repeatable_tools,
        )
        self._limit = find_reached_limit(node.limits, self.turn, node.scheduler)
        self.is_last = self._limit is not None
        self.command: Command[Any] | None = None
        for latest in self.turn.recent_replies[:1]:
            if latest.results and all(get_metadata(r).get("ends_run") for r in latest.results):
                answer = "\n".join(latest.observations)
                self.command = _end_run([AIMessage(answer)], "answered", answer)
        if self._limit and not (self.command or node.limits.final_call):
            self.command = _end_run([], self._limit[0], None, self._limit[1])

    def handle_event(self, event: GenerationEvent) -> None:
        if isinstance(event, GenerationResult):
            self.command = self._route(event)
        elif isinstance(event, Retry):
            self._write(Event("repair", event.cause))
        elif event.kind == "thought" or (event.kind == "answer" and not self.is_last):
            # Past a limit, an answer is only a best effort. `EventReader` reports the actions.
            self._write(Event(event.kind, event.text))

    def _route(self, result: GenerationResult) -> Command[Any]:
        if failure := result.failure:
            return _end_run(result.messages, failure.status, result.answer, failure.message)
        if self._limit:
            return _end_run(result.messages, self._limit[0], result.answer, self._limit[1])
        reply = result.messages[-1]
        if not (isinstance(reply, AIMessage) and reply.tool_calls):
            return _end_run(result.messages, "answered", result.answer)
        update = {} if self._state.get("status") == "unfinished" else {"status": "unfinished"}
        if guarded := {call["name"] for call in reply.tool_calls} & set(self._scheduler.guarded):
            get_metadata(reply)["guarded"] = sorted(guarded)
            return Command(update={**update, "messages": result.messages}, goto="approval")
        return _dispatch_batch(self._scheduler, self._state["messages"], result.messages, update)


def build_graph(
    model_node: ModelNode, executor: ToolExecutor, toolset: Toolset
) -> StateGraph[Any, Any, AgentState, AgentState]:
    scheduler = model_node.scheduler
    graph: StateGraph[Any, Any, AgentState, AgentState] = StateGraph(
        _InternalState, input_schema=AgentState, output_schema=AgentState
    )
    graph.add_node("model", model_node, destinations=("approval", "tools", "model", END))
    graph.add_node("tools", ToolCallNode(executor, scheduler), destinations=("schedule", "model"))
    graph.add_node(
        "schedule", partial(_dispatch_next_batch, scheduler), destinations=("tools", "model")
    )
    # Present even if no tool is guarded: a thread may have been paused by another agent.
    approve = partial(_run_approval, scheduler, toolset)
    graph.add_node("approval", approve, destinations=("tools", "model"))
    return graph.add_edge(START, "model")


def _dispatch_next_batch(scheduler: CallScheduler, state: AgentState) -> Command[Any]:
    return _dispatch_batch(scheduler, state["messages"], [], {})


def _run_approval(scheduler: CallScheduler, toolset: Toolset, state: AgentState) -> Command[Any]:
    *history, reply = state["messages"]
    assert isinstance(reply, AIMessage)
    edited, results = request_approval(reply, scheduler, toolset)
    return _dispatch_batch(scheduler, history, [edited, *results], {})


def _dispatch_batch(
    scheduler: CallScheduler,
    history: Sequence[BaseMessage],
    new_messages: list[BaseMessage],
    update: dict[str, str],
) -> Command[Any]:
    batch = scheduler.plan_batch([*history, *new_messages])
    tasks = [
        build_tool_task(call, "model" if batch.is_last else "schedule") for call in batch.calls
    ]
    messages = [*new_messages, *batch.skipped]
    return Command(
        update={**update, "messages": messages} if messages else None, goto=tasks or "model"
    )


def _end_run(
    messages: list[BaseMessage], status: Status, answer: str | None, error: str | None = None
) -> Command[Any]:
    texts = {"answer": _to_storable(answer), "error": _to_storable(error)}
    return Command(update={"messages": messages, "status": status, **texts}, goto=END)


def _to_storable(text: str | None) -> str | None:
    """PostgreSQL stores a state's strings as JSON, where it refuses NUL and lone surrogates."""
    return text and re.sub("[\0\ud800-\udfff]", "\ufffd", text)
