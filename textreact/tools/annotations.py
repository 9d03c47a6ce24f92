"""Declare whether a tool has side effects. The agent schedules and repeats calls accordingly."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, cast

from langchain_core.tools import BaseTool

from textreact.tools.signatures import get_function

T = TypeVar("T", bound=BaseTool | Callable[..., Any])
Effect = Literal["read_only", "repeatable", "undeclared", "destructive"]

READ_ONLY_KEY = "readOnlyHint"
DESTRUCTIVE_KEY = "destructiveHint"
REPEATABLE_KEY = "idempotentHint"
INSTRUCTIONS_KEY = "server_instructions"
METADATA_ATTRIBUTE = "__textreact_metadata__"
"""The attribute that holds a plain function's annotations."""


def annotate_tool(
    *, read_only: bool = False, repeatable: bool = False, destructive: bool = False
) -> Callable[[T], T]:
    """Return a decorator that declares the side effects of a function or a LangChain tool.

    Args:
        read_only: The tool changes nothing. Its calls may repeat, and run in parallel.
        repeatable: The same call may run again, as with `next_page()`.
        destructive: The same call runs again only with a new approval, and the commands `ask` and
            `chat` ask before every call. Takes precedence over `repeatable`.

    A function or method stays callable as before. A LangChain tool is copied, with the annotations
    in its `metadata` under MCP's keys. The decorator works above or below `@tool`.
    """
    if read_only and destructive:
        raise ValueError("read_only=True and destructive=True contradict each other")
    hints = {READ_ONLY_KEY: read_only, REPEATABLE_KEY: repeatable, DESTRUCTIVE_KEY: destructive}

    def annotate(tool: T) -> T:
        if isinstance(tool, BaseTool):
            return cast(T, tool.model_copy(update={"metadata": (tool.metadata or {}) | hints}))
        if isinstance(tool, staticmethod | classmethod):
            return cast(T, type(tool)(cast(Any, annotate)(tool.__func__)))
        if inspect.ismethod(tool) or not hasattr(tool, "__dict__"):
            tool = cast(T, _wrap_function(tool))
        setattr(tool, METADATA_ATTRIBUTE, hints)
        return tool

    return annotate


def get_effect(tool: BaseTool) -> Effect:
    """Classify `tool` by its annotations. As in MCP, `readOnlyHint` overrides the other hints."""
    hints = getattr(get_function(tool), METADATA_ATTRIBUTE, {}) | (tool.metadata or {})
    if hints.get(READ_ONLY_KEY) is True:
        return "read_only"
    if hints.get(DESTRUCTIVE_KEY) is True:
        return "destructive"
    return "repeatable" if hints.get(REPEATABLE_KEY) is True else "undeclared"


def append_tool_instructions(instructions: str, tools: Iterable[BaseTool]) -> str:
    """Return `instructions`, followed by those of each MCP server that one of `tools` is from."""
    texts = dict.fromkeys((tool.metadata or {}).get(INSTRUCTIONS_KEY) for tool in tools)
    return "\n\n".join(filter(None, [instructions, *texts]))


def _wrap_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return an equivalent of a bound method or built-in function that accepts attributes."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    return functools.wraps(function)(acall if inspect.iscoroutinefunction(function) else call)
