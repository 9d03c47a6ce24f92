"""The graph node that runs one tool call, and never repeats one that may have taken effect."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any, NotRequired, TypedDict

from langchain_core.messages import ToolCall, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.types import Command, Send

from textreact.agent.caller_thread import CALLER_THREAD_KEY
from textreact.agent.scheduling import CallScheduler
from textreact.messages import build_unknown_result
from textreact.tools.execution import ToolExecutor

IS_RECOVERY_KEY = "__textreact_is_recovery"
"""Set in `configurable` when a run continues with no new decision, whatever is stored."""


class ToolTask(TypedDict):
    call: dict[str, Any]
    next_node: str
    is_first_attempt: NotRequired[bool]
    """Named after an untracked channel of the state, so it is missing from a stored task."""


def build_tool_task(call: ToolCall, next_node: str) -> Send:
    """Each call is a task of its own, so that it is stored as soon as it has finished."""
    # A checkpointer cannot store every JSON value, so the arguments travel as text.
    stored_call = {**call, "args": {}, "exact_args": json.dumps(call["args"])}
    return Send("tools", ToolTask(call=stored_call, next_node=next_node, is_first_attempt=True))


@dataclass(eq=False)
class ToolCallNode(Runnable[Any, Any]):
    executor: ToolExecutor
    scheduler: CallScheduler

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        task = _read_task(input)
        if not self._may_run(task, config):
            return _report_unknown_outcome(task)
        run = partial(self.executor.invoke, [task["call"]], config)
        caller_thread = (config or {})["configurable"].get(CALLER_THREAD_KEY)
        is_bound = task["call"]["name"] in self.scheduler.thread_bound_tools
        return _build_commands(
            task, caller_thread.call(run) if caller_thread and is_bound else run()
        )

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        task = _read_task(input)
        if not self._may_run(task, config):
            return _report_unknown_outcome(task)
        return _build_commands(task, await self.executor.ainvoke([task["call"]], config))

    def _may_run(self, task: ToolTask, config: RunnableConfig | None) -> bool:
        name = task["call"]["name"]
        is_safe = self.scheduler.can_repeat(name) and name not in self.scheduler.guarded
        return task.get("is_first_attempt", False) or is_safe or _has_resume_value(config or {})


def _read_task(stored: ToolTask | list[dict[str, Any]]) -> ToolTask:
    """In a thread of format 1, a task may be a list that holds the call."""
    return ToolTask(call=stored[0], next_node="schedule") if isinstance(stored, list) else stored


def _has_resume_value(config: RunnableConfig) -> bool:
    """Whether the task is being resumed after the tool's own `interrupt`.

    LangGraph has no public way to tell.
    """
    configurable = config["configurable"]
    if configurable.get(IS_RECOVERY_KEY):
        return False
    scratchpad = configurable["__pregel_scratchpad"]
    by_id = configurable.get("__pregel_resume_map")
    return bool(by_id or scratchpad.resume) or scratchpad.get_null_resume(False) is not None


def _report_unknown_outcome(task: ToolTask) -> Any:
    call = ToolCall(name=task["call"]["name"], args={}, id=task["call"]["id"])
    return _build_commands(task, {"messages": [build_unknown_result(call)]})


def _build_commands(task: ToolTask, output: Any) -> Any:
    if isinstance(output, dict):
        return Command(update=output, goto=task["next_node"])
    outputs = output if isinstance(output, list) else [output]
    commands = [o if isinstance(o, Command) else Command(update=o) for o in outputs]
    update = None
    if not any(map(_contains_result, commands)):  # The call would stay pending, and run again.
        call = task["call"]
        update = {"messages": [ToolMessage("", tool_call_id=call["id"], name=call["name"])]}
    return [*commands, Command(update=update, goto=task["next_node"])]


def _contains_result(command: Command[Any]) -> bool:
    messages = dict(command.update or {}).get("messages", [])
    messages = convert_to_messages(messages if isinstance(messages, list) else [messages])
    return any(message.type == "tool" for message in messages)
