"""Everything that `run`, `arun`, `stream` and `astream` do besides driving the graph."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from langchain_core.messages import (
    BaseMessage,
    MessageLikeRepresentation,
    convert_to_messages,
)
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Interrupt, StateSnapshot
from pydantic import BaseModel

from textreact.agent.events import EventReader
from textreact.agent.history_cache import HistoryCache
from textreact.agent.interrupts import check_resume_value, find_approval_request
from textreact.agent.locks import alock_thread, lock_thread
from textreact.agent.results import Event, Run, read_run
from textreact.agent.scheduling import CallScheduler
from textreact.agent.tool_node import IS_RECOVERY_KEY
from textreact.generation.validation import parse_typed_answer
from textreact.messages import build_error_result, is_question, iter_groups_backwards
from textreact.text.prompting.templates import render_notice
from textreact.text.types import Action, Dialect

RunInput = str | Sequence[MessageLikeRepresentation] | Command[Any] | None
"""A question; messages that end in one; a `Command(resume=...)`; or None to continue a thread."""

MAX_QUESTION_CHARS = 4_000_000
LOCK_TIMEOUT_SECONDS = 10.0
_UNFINISHED = {"status": "unfinished", "answer": None, "error": None}
_CANNOT_RESUME = "A tool's interrupt requires a checkpointer, but checkpointer is None"
# LangGraph has no public way to give one run another checkpointer.
_CHECKPOINTER_KEY = "__pregel_checkpointer"


@dataclass
class CompiledAgent:
    graph: CompiledStateGraph[Any, Any, Any, Any]
    checkpointer: BaseCheckpointSaver[Any] | None
    scheduler: CallScheduler
    dialect: Dialect
    output_type: type[BaseModel] | None
    history_cache: HistoryCache = field(init=False)

    def __post_init__(self) -> None:
        channel = self.graph.channels["messages"]
        assert isinstance(channel, DeltaChannel)
        self.history_cache = HistoryCache(channel)


class Invocation:
    def __init__(
        self,
        agent: CompiledAgent,
        run_input: RunInput,
        thread_id: str | None,
        config: RunnableConfig | None = None,
        context: Any = None,
    ) -> None:
        self._agent, self._context = agent, context
        self._start_time = time.perf_counter()
        self._event_reader = EventReader()
        self.paused_run: Run | None = None
        """Set by `open` if the thread awaits a decision and has none. The graph must not run."""
        self._input: Any = run_input
        if not (run_input is None or isinstance(run_input, Command)):
            self._input = {"messages": _build_input_messages(run_input), **_UNFINISHED}
        thread_id = thread_id or (config or {}).get("configurable", {}).get("thread_id")
        self._check_thread(thread_id)
        self._thread_id = (thread_id or uuid4().hex) if agent.checkpointer else None
        configurable = {"thread_id": self._thread_id, IS_RECOVERY_KEY: run_input is None}
        self._config = (
            merge_configs(config, {"configurable": configurable}) if self._thread_id else config
        )
        # After a wait, a decision could apply to another call than the one that the user saw.
        self._lock_timeout = 0 if isinstance(run_input, Command) else LOCK_TIMEOUT_SECONDS

    @contextmanager
    def open(self) -> Iterator[dict[str, Any]]:
        """Lock the thread, and yield the graph's keyword arguments."""
        saver, config = self._agent.checkpointer, self._config
        if not (saver and config and self._thread_id):
            yield self._build_arguments()
            return
        with lock_thread(saver, self._thread_id, self._lock_timeout):
            if latest := saver.get_tuple(config):
                config = self._set_saver(self._agent.history_cache.preload_thread(saver, latest))
            if self._needs_snapshot(latest):
                self._resume_from_snapshot(self._agent.graph.get_state(config))
            yield self._build_arguments()

    @asynccontextmanager
    async def aopen(self) -> AsyncIterator[dict[str, Any]]:
        saver, config = self._agent.checkpointer, self._config
        if not (saver and config and self._thread_id):
            yield self._build_arguments()
            return
        async with alock_thread(saver, self._thread_id, self._lock_timeout):
            if latest := await saver.aget_tuple(config):
                preloaded = await self._agent.history_cache.apreload_thread(saver, latest)
                config = self._set_saver(preloaded)
            if self._needs_snapshot(latest):
                self._resume_from_snapshot(await self._agent.graph.aget_state(config))
            yield self._build_arguments()

    def read_stored_run(self) -> Run | None:
        saver, config = self._agent.checkpointer, self._config
        assert saver and config
        if not (latest := saver.get_tuple(config)):
            return None
        config = self._set_saver(self._agent.history_cache.preload_thread(saver, latest))
        snapshot = self._agent.graph.get_state(config)
        if not snapshot.values.get("messages"):
            return None
        return self.build_run(snapshot.values, snapshot.interrupts)

    def handle_stream_item(self, mode: str, item: Any) -> list[Event]:
        return self._event_reader.read_item(mode, item)

    def build_final_events(self) -> list[Event]:
        reader = self._event_reader
        run = self.paused_run or self.build_run(reader.state, reader.interrupts)
        return reader.build_final_events(run)

    def build_run(self, state: Mapping[str, Any], interrupts: Sequence[Interrupt]) -> Run:
        fields: dict[str, Any] = {"thread_id": self._thread_id, "dialect": self._agent.dialect}
        if interrupts:
            request = find_approval_request(interrupts, state["messages"]) or {}
            error = request.get("error") if self._thread_id else _CANNOT_RESUME
            state = {**state, "status": "paused", "error": error}
            fields["pending"] = [Action(c["name"], c["args"]) for c in request.get("calls", ())]
            fields["interrupts"] = list(interrupts)
        elif state["status"] == "answered" and self._agent.output_type:
            fields["output"] = parse_typed_answer(self._agent.output_type, state["answer"])
        return read_run(state, time.perf_counter() - self._start_time, **fields)

    def _check_thread(self, thread_id: str | None) -> None:
        is_resuming = not isinstance(self._input, dict)
        if not self._agent.checkpointer:
            for is_needed, cause in (
                (thread_id, f"thread_id={thread_id!r}"),
                (guarded := sorted(self._agent.scheduler.guarded), f"approve={guarded!r}"),
                (is_resuming, "Resuming a run"),
            ):
                if is_needed:
                    raise ValueError(f"{cause} requires a checkpointer, but checkpointer is None")
        if is_resuming and not thread_id:
            raise ValueError("Resuming a run requires its thread_id, but thread_id is None")

    def _set_saver(self, saver: BaseCheckpointSaver[Any]) -> RunnableConfig:
        self._config = merge_configs(self._config, {"configurable": {_CHECKPOINTER_KEY: saver}})
        return self._config

    def _build_arguments(self) -> dict[str, Any]:
        arguments = {"input": self._input, "config": self._config, "context": self._context}
        # A call must be stored before it starts, or a crash could hide that it ran.
        return {**arguments, "durability": "sync"} if self._thread_id else arguments

    def _needs_snapshot(self, latest: CheckpointTuple | None) -> bool:
        """A snapshot decodes the whole thread, which a question after a finished run can skip."""
        if not isinstance(self._input, dict):
            return True
        return bool(latest and latest.checkpoint["channel_values"].get("status") == "unfinished")

    def _resume_from_snapshot(self, snapshot: StateSnapshot) -> None:
        if isinstance(self._input, dict):
            self._input["messages"][:0] = self._close_unfinished_step(snapshot)
            return
        self._event_reader.set_initial_state(snapshot.values)
        if not snapshot.created_at:
            raise ValueError(f"There is no thread {self._thread_id!r} to resume")
        if self._input and self._input.resume is not None:
            check_resume_value(self._input.resume, snapshot.interrupts, self._thread_id)
        elif self._input is None and snapshot.values.get("status") == "provider_error":
            self._input = Command(update=_UNFINISHED, goto="model")
        elif self._input is None and snapshot.interrupts:
            self.paused_run = self.build_run(snapshot.values, snapshot.interrupts)

    def _close_unfinished_step(self, snapshot: StateSnapshot) -> list[BaseMessage]:
        """Return results for the step that a new question makes LangGraph drop."""
        tasks = [task for task in snapshot.tasks if task.name == "tools"]
        results = [m for task in tasks if task.result for m in task.result.get("messages", ())]
        # The snapshot's values include `results`, but the checkpoint does not.
        step = next(iter_groups_backwards(snapshot.values["messages"]))
        # A call in flight is left without a result, which stands for an unknown outcome.
        in_flight_count = sum(not task.result for task in tasks)
        text = render_notice("dropped_call")
        for call in step.get_pending_calls()[in_flight_count:]:
            results.append(build_error_result(call, text, {"skipped": "dropped"}))
        return results


def _build_input_messages(question: str | Sequence[MessageLikeRepresentation]) -> list[BaseMessage]:
    messages = convert_to_messages([question] if isinstance(question, str) else question)
    latest = next((message for message in reversed(messages) if is_question(message)), None)
    if latest is None:
        raise ValueError(f"question has {len(messages)} messages, and none is from the user")
    if isinstance(latest.content, str) and not latest.content.strip():
        raise ValueError("The question is empty")
    if (length := len(latest.text)) > MAX_QUESTION_CHARS:
        raise ValueError(f"question has {length:,} characters; the limit is {MAX_QUESTION_CHARS:,}")
    return [m if m.id else m.model_copy(update={"id": uuid4().hex}) for m in messages]
