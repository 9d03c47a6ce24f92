"""Convert functions to LangChain tools, and tools to the specification that a model sees."""

import functools
import inspect
import re
from collections.abc import Callable
from inspect import Parameter
from typing import Any, cast

from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ValidationError

from textreact.text.schema.errors import format_validation_error
from textreact.text.types import ToolSpec
from textreact.tools.annotations import METADATA_ATTRIBUTE
from textreact.tools.signatures import get_function, get_parameters, is_callback_parameter

ToolLike = BaseTool | Callable[..., Any]

# LangChain infers no field, or a wrong one, from a parameter with one of these names.
_RESERVED_NAMES = {"args", "kwargs", "callbacks", "run_manager", "Config", *dir(BaseModel)}


def as_tool(tool: ToolLike) -> BaseTool:
    """Return `tool` as a LangChain tool whose schema has every parameter of its function."""
    if isinstance(tool, BaseTool):
        return _restore_reserved_parameters(tool)
    if not callable(tool) or not hasattr(tool, "__name__"):
        raise TypeError(f"tool={tool!r} is neither a named function nor a LangChain tool")
    created = _create_aliased_tool(tool) if _find_reserved_names(tool) else _create_tool(tool)
    created.metadata = getattr(tool, METADATA_ATTRIBUTE, None)
    return created


def get_tool_spec(tool: BaseTool) -> ToolSpec:
    function = convert_to_openai_tool(tool)["function"]
    parameters = {"type": "object", "properties": {}, **function.get("parameters", {})}
    if isinstance(tool, Tool) and tool.args_schema is None:
        parameters.update(properties={"input": {"type": "string"}}, required=["input"])
    return ToolSpec(tool.name, function.get("description", ""), parameters)


def _create_tool(function: Callable[..., Any]) -> StructuredTool:
    key = "coroutine" if inspect.iscoroutinefunction(function) else "func"
    options: dict[str, Any] = {key: function}
    if not inspect.getdoc(function):
        return StructuredTool.from_function(description="", **options)
    try:
        return StructuredTool.from_function(
            parse_docstring=True, error_on_invalid_docstring=False, **options
        )
    except ValueError:  # The docstring names a parameter that the function lacks.
        return StructuredTool.from_function(**options)


def _is_exposed(parameter: Parameter) -> bool:
    """Return False for LangChain's callbacks, and for a private default such as `_cache={}`."""
    if parameter.name.startswith("_") and parameter.default is not Parameter.empty:
        is_scalar = isinstance(parameter.default, str | int | float | None)
        return is_scalar and parameter.annotation is not Parameter.empty
    return not is_callback_parameter(parameter)


def _find_reserved_names(function: Callable[..., Any] | None) -> set[str]:
    return {
        name
        for name, parameter in get_parameters(function).items()
        if _is_exposed(parameter)
        and (
            name in _RESERVED_NAMES or name[0] == "_" or parameter.kind is Parameter.POSITIONAL_ONLY
        )
    }


def _restore_reserved_parameters(tool: BaseTool) -> BaseTool:
    """Infer the schema of a `@tool` function again if LangChain lost one of its parameters."""
    function = get_function(tool)
    # An inferred schema has the tool's name. A schema that the developer wrote is kept.
    is_inferred = getattr(tool.args_schema, "__name__", None) == tool.name
    if not function or not is_inferred or not (names := _find_reserved_names(function)):
        return tool
    if names <= tool.args.keys() and "v__positional_only" not in tool.args:
        return tool
    aliased = _create_aliased_tool(function)
    fields = ("args_schema", "func", "coroutine")
    return tool.model_copy(update={field: getattr(aliased, field) for field in fields})


def _create_aliased_tool(function: Callable[..., Any]) -> StructuredTool:
    """Create a tool whose schema is inferred and validated under aliases of the parameter names."""
    parameters = [p for p in get_parameters(function).values() if _is_exposed(p)]
    aliases = {parameter.name: f"parameter_{index}_" for index, parameter in enumerate(parameters)}
    names = {alias: name for name, alias in aliases.items()}
    stub_tool = _create_tool(_create_stub(function, parameters, aliases))
    model = cast(type[BaseModel], stub_tool.tool_call_schema)  # It omits injected parameters.
    schema = get_tool_spec(stub_tool).parameters
    properties = schema["properties"]

    def bind(arguments: dict[str, Any]) -> Callable[[], Any]:
        try:
            validated = model(**{aliases.get(name, name): arguments[name] for name in arguments})
        except ValidationError as error:
            text = format_validation_error(error)
            raise ToolException(re.sub("|".join(names), lambda m: names[m[0]], text)) from error
        arguments = arguments | {names[alias]: getattr(validated, alias) for alias in properties}
        positional = [arguments.pop(p.name) for p in parameters if p.kind is p.POSITIONAL_ONLY]
        return functools.partial(function, *positional, **arguments)

    @functools.wraps(function)
    def call(**arguments: Any) -> Any:
        return bind(arguments)()

    @functools.wraps(function)
    async def acall(**arguments: Any) -> Any:
        return await bind(arguments)()

    is_async = inspect.iscoroutinefunction(function)
    return StructuredTool(
        name=stub_tool.name,
        description=stub_tool.description,
        args_schema={
            "type": "object",
            "properties": {names[alias]: value for alias, value in properties.items()},
            "required": [names[alias] for alias in schema.get("required", [])],
        },
        func=None if is_async else call,
        coroutine=acall if is_async else None,
    )


def _create_stub(
    function: Callable[..., Any], parameters: list[Parameter], aliases: dict[str, str]
) -> Callable[..., Any]:
    """Return a function with the signature and docstring of `function`, under `aliases`."""

    def call_stub() -> None: ...

    renamed = [p.replace(name=aliases[p.name], kind=Parameter.KEYWORD_ONLY) for p in parameters]
    call_stub.__name__ = function.__name__
    call_stub.__signature__ = inspect.Signature(renamed)  # type: ignore[attr-defined]
    call_stub.__annotations__ = {
        p.name: p.annotation for p in renamed if p.annotation is not p.empty
    }
    description, heading, section = (inspect.getdoc(function) or "").partition("Args:")
    section = re.sub(r"(?m)^( +)(\w+)(?= *[:(])", lambda m: m[1] + aliases.get(m[2], m[2]), section)
    call_stub.__doc__ = description + heading + section
    return call_stub
