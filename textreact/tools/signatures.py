"""Inspect a tool's function: which parameters the model supplies, and which are injected."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, get_args

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, BaseRunManager
from langchain_core.tools import BaseTool


def get_function(tool: BaseTool) -> Callable[..., Any] | None:
    """Return the function that `tool` wraps, or None for a tool that is defined by a class."""
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None)


def get_parameters(function: Callable[..., Any] | None) -> dict[str, Parameter]:
    """Return the parameters of `function`, except `*args` and `**kwargs`."""
    if function is None:
        return {}
    try:
        signature = inspect.signature(function, eval_str=True)
    except NameError:  # An annotation names a type that is imported only for type checking.
        signature = inspect.signature(function)
    except ValueError:  # Some built-in functions have no signature.
        return {}
    return {
        name: parameter
        for name, parameter in signature.parameters.items()
        if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    }


def contains_type(annotation: Any, *types: type) -> bool:
    """Return whether `annotation` or one of its arguments is a subclass or instance of `types`."""
    if isinstance(annotation, types) or set(getattr(annotation, "__mro__", ())) & set(types):
        return True
    return any(contains_type(argument, *types) for argument in get_args(annotation))


def is_callback_parameter(parameter: Parameter) -> bool:
    """Return whether `parameter` is LangChain's `callbacks` or `run_manager`, not a namesake."""
    if parameter.name not in ("callbacks", "run_manager"):
        return False
    if parameter.annotation is Parameter.empty:
        return parameter.default is None
    return contains_type(
        parameter.annotation, BaseCallbackHandler, BaseCallbackManager, BaseRunManager
    )
