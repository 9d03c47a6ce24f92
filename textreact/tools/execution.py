"""The graph node that runs one tool call, with a timeout, and turns failures into messages."""

import asyncio
import inspect
import json
import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from textreact.concurrency import run_with_timeout, start_thread
from textreact.messages import StepMetadata
from textreact.tools.annotations import get_effect
from textreact.tools.event_loop import run_coroutine
from textreact.tools.invocation import ToolInvoker, supports_async, supports_sync
from textreact.tools.results import (
    UnknownOutcomeError,
    build_error_message,
    build_result_message,
    normalize_message,
    render_result,
    update_metadata,
)
from textreact.tools.signatures import get_function, get_parameters

logger = logging.getLogger(__name__)
# How sqlite3, signal, tkinter, greenlet and asyncio report use from the wrong thread.
_THREAD_ERROR = re.compile(r"\b(same|main|different|another|loop in) thread\b")


@dataclass(frozen=True)
class Finish(ToolOutputMixin):
    """A tool returns this to end the run with `answer`."""

    answer: str


class ToolExecutor(Runnable[Any, Any]):
    """Run the one call in `[call]`, and return `{"messages": [result]}` or the tool's `Command`.

    A sync tool runs on a worker thread, or on the caller's thread if `timeout` is None. An async
    tool runs on the caller's event loop under `ainvoke`, and on a shared one under `invoke`.
    """

    def __init__(self, tools: Sequence[BaseTool], timeout: float | None) -> None:
        self._invokers = {tool.name: ToolInvoker(tool) for tool in tools}
        self._timeout = timeout
        self._injector = ToolNode(
            [
                _InjectionProbe(name=tool.name, description="", tool=tool)
                for tool in tools
                if _has_hidden_parameters(tool)
            ]
        )

    def invoke(self, input: list[Any], config: RunnableConfig | None = None, **_: Any) -> Any:
        tool, call = self._prepare_call(input[0], config)
        invoker = self._invokers[tool.name]
        run = partial(invoker.invoke, call, config)
        if not supports_sync(tool):
            future = run_coroutine(invoker.ainvoke(call, config), self._timeout)
        elif self._timeout is None:
            return self._build_update(tool, call, run)
        else:
            future = run_with_timeout(self._timeout, run)
        return self._build_update(tool, call, future.result if future and future.done() else None)

    async def ainvoke(
        self, input: list[Any], config: RunnableConfig | None = None, **_: Any
    ) -> Any:
        tool, call = self._prepare_call(input[0], config)
        invoker = self._invokers[tool.name]
        run = partial(invoker.invoke, call, config)
        future: asyncio.Future[Any]
        if supports_async(tool):
            future = asyncio.ensure_future(invoker.ainvoke(call, config))
        elif self._timeout is None:
            return self._build_update(tool, call, run)
        else:
            future = asyncio.wrap_future(start_thread(run))
        try:
            await asyncio.wait([future], timeout=self._timeout)
            return self._build_update(tool, call, future.result if future.done() else None)
        finally:
            future.cancel()

    def _prepare_call(
        self, stored: dict[str, Any], config: RunnableConfig | None
    ) -> tuple[BaseTool, ToolCall]:
        """Return the tool, and a copy of the call with its exact and its injected arguments."""
        tool = self._invokers[stored["name"]].tool
        call = ToolCall(name=tool.name, args={}, id=stored["id"], type="tool_call")
        injected = {}
        if tool.name in self._injector.tools_by_name:
            injected = self._injector.invoke([call], config)["messages"][0].artifact
        call["args"] = stored["args"] | json.loads(stored["exact_args"]) | injected
        return tool, call

    def _build_update(
        self, tool: BaseTool, call: ToolCall, get_output: Callable[[], Any] | None
    ) -> Any:
        """Return the state update for a call. `get_output` is None if the call timed out."""
        try:
            if get_output is None:
                raise UnknownOutcomeError(render_result("timed_out", tool.name, self._timeout))
            output = get_output()
        except GraphBubbleUp:
            raise
        except (Exception, asyncio.CancelledError) as error:
            return {"messages": [self._describe_error(tool, call, error)]}
        if isinstance(output, Command):
            return output
        if isinstance(output, list):
            return [
                item if isinstance(item, Command) else Command(update={"messages": [item]})
                for item in output
            ]
        if isinstance(output, ToolMessage):
            message = normalize_message(output)
        else:
            answer = output.answer if isinstance(output, Finish) else output
            message = build_result_message(call, answer)
        if (tool.return_direct or isinstance(output, Finish)) and message.status != "error":
            update_metadata(message, StepMetadata(ends_run=True))
        return {"messages": [message]}

    def _describe_error(self, tool: BaseTool, call: ToolCall, error: BaseException) -> ToolMessage:
        if isinstance(error, CancelledError | asyncio.CancelledError):
            error = UnknownOutcomeError(render_result("cancelled", tool.name))
        message = build_error_message(call, error, get_effect(tool) == "read_only")
        if self._timeout is not None and supports_sync(tool) and _THREAD_ERROR.search(str(error)):
            advice = render_result("wrong_thread", tool.name)
            logger.warning("%s\n%s", message.content, advice)
            message.content = f"{message.content}\n{advice}"
        return message


def _has_hidden_parameters(tool: BaseTool) -> bool:
    names = set(get_parameters(get_function(tool)))
    if not isinstance(tool.args_schema, dict):
        names |= set(inspect.signature(tool.get_input_schema()).parameters)
    return not names <= tool.args.keys()


class _InjectionProbe(BaseTool):
    """Has the signature of `tool`, and returns the arguments that `ToolNode` injects into it.

    `ToolNode` does not run the tool itself, because it always uses a thread pool, and it replaces
    any argument named `runtime`.
    """

    tool: BaseTool

    @property
    def func(self) -> Callable[..., Any] | None:
        function = get_function(self.tool)
        return function if inspect.isroutine(function) else None

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.tool.get_input_schema(config)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return ToolMessage("", artifact=self._run(**input["args"]), tool_call_id=input["id"])

    def _run(self, /, **injected: Any) -> dict[str, Any]:
        return {name: value for name, value in injected.items() if name not in self.tool.args}
