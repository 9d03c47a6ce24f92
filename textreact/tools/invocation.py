"""Invoke one tool through LangChain without losing an argument or a part of the result."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import (
    BaseTool,
    InjectedToolArg,
    InjectedToolCallId,
    StructuredTool,
    Tool,
    ToolException,
)

from textreact.tools.event_loop import run_coroutine
from textreact.tools.results import (
    MAX_ITERATOR_ITEMS,
    build_result_message,
    create_error,
    truncate_items,
)
from textreact.tools.signatures import (
    contains_type,
    get_function,
    get_parameters,
    is_callback_parameter,
)


def is_async_generator_tool(tool: BaseTool) -> bool:
    function = get_function(tool)
    return bool(function) and inspect.isasyncgenfunction(inspect.unwrap(function))  # type: ignore[arg-type]


def supports_sync(tool: BaseTool) -> bool:
    if isinstance(tool, StructuredTool | Tool):
        return tool.func is not None and not is_async_generator_tool(tool)
    return True


def supports_async(tool: BaseTool) -> bool:
    if isinstance(tool, StructuredTool | Tool):
        return tool.coroutine is not None or is_async_generator_tool(tool)
    return type(tool)._arun is not BaseTool._arun


class ToolInvoker:
    """Invokes `tool`, whose signature it inspects only once."""

    def __init__(self, tool: BaseTool) -> None:
        self.tool = tool
        self._parameters: tuple[Any, dict[str, inspect.Parameter]] = (None, {})

    def invoke(self, call: ToolCall, config: RunnableConfig | None) -> Any:
        """Return a `ToolMessage`, or the `Finish` or `Command` that the tool returned."""
        tool = self.tool
        method = self._bind_function(tool.func, call) if type(tool) is StructuredTool else tool._run

        @functools.wraps(method)
        def run(*args: Any, **kwargs: Any) -> Any:
            with _convert_control_exceptions():
                value = method(*args, **kwargs)
                if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
                    future = run_coroutine(_resolve_async(value), None)
                    value = future and future.result()
                return _convert_result(tool, call, value)

        return _replace_method(tool, "_run", run).invoke(call, config)

    async def ainvoke(self, call: ToolCall, config: RunnableConfig | None) -> Any:
        tool = self.tool
        method: Callable[..., Any] = tool._arun
        if type(tool) is StructuredTool:
            method = self._bind_function(tool.coroutine or tool.func, call)

        @functools.wraps(method)
        async def run(*args: Any, **kwargs: Any) -> Any:
            with _convert_control_exceptions():
                return _convert_result(tool, call, await _resolve_async(method(*args, **kwargs)))

        overridden = _replace_method(tool, "_arun", run)
        if type(overridden) is StructuredTool and not overridden.coroutine:
            overridden.coroutine = overridden.func  # An async generator function.
        return await overridden.ainvoke(call, config)

    def _bind_function(self, function: Any, call: ToolCall) -> Callable[..., Any]:
        """Replace `StructuredTool._run`, which reserves `self`, `config` and `run_manager`."""
        inspected, parameters = self._parameters
        if inspected is not function:
            parameters = get_parameters(function)
            self._parameters = function, parameters

        def run(*args: Any, **arguments: Any) -> Any:
            for name, parameter in parameters.items():
                if parameter.annotation is RunnableConfig:
                    arguments[name] = ensure_config()
                elif name == "callbacks" and is_callback_parameter(parameter):
                    arguments.setdefault(name, ensure_config().get("callbacks"))
                elif contains_type(parameter.annotation, InjectedToolCallId):
                    arguments[name] = call["id"]
                elif name in arguments and _is_shadowed(self.tool, parameter):
                    raise create_error("reserved_argument", self.tool.name, name)
            return function(*args, **arguments)

        return run


def _replace_method(tool: BaseTool, name: str, method: Callable[..., Any]) -> BaseTool:
    """Return a copy of `tool` in which `method` replaces the subclass hook `_run` or `_arun`.

    The hook is the only point that sees a result before LangChain converts it with `str`. The copy
    still validates arguments, notifies callbacks and applies the tool's error handlers.
    """
    # A cached property that inspects the signature. Read on `tool`, every copy inherits its value.
    getattr(tool, "_injected_args_keys", None)
    copy = tool.model_copy()
    vars(copy)[name] = method
    return copy


def _is_shadowed(tool: BaseTool, parameter: inspect.Parameter) -> bool:
    """Return whether `parameter` is injected, but has the name of one of the model's arguments."""
    return contains_type(parameter.annotation, InjectedToolArg) and parameter.name in tool.args


async def _resolve_async(value: Any) -> Any:
    if inspect.isawaitable(value):
        value = await value
    if not isinstance(value, AsyncIterator):
        return value
    items = []
    async for item in value:
        items.append(item)
        if len(items) > MAX_ITERATOR_ITEMS:
            break
    return truncate_items(items)


def _convert_result(tool: BaseTool, call: ToolCall, value: Any) -> Any:
    if tool.response_format == "content":
        return value if _is_tool_output(value) else build_result_message(call, value)
    if not isinstance(value, tuple) or len(value) != 2 or _is_tool_output(value[0]):
        return value
    return build_result_message(call, *value), None


def _is_tool_output(value: Any) -> bool:
    """Return whether `value` is a `ToolMessage`, `Command` or `Finish`, or a list of them."""
    items = value if isinstance(value, list) and value else [value]
    return all(isinstance(item, ToolOutputMixin) for item in items)


@contextmanager
def _convert_control_exceptions() -> Iterator[None]:
    """`SystemExit` would end the process, and an asyncio future cannot hold `StopIteration`."""
    try:
        yield
    except SystemExit as error:
        raise create_error("exited", str(error)) from error
    except StopIteration as error:
        raise ToolException(repr(error)) from error
