"""Look up tools by name, and validate arguments against their schemas."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import regex
from jsonschema import Draft7Validator, Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import UnknownType, best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from textreact.text.parsing.errors import MESSAGES, ParseException
from textreact.text.schema.coercion import SchemaCoercer
from textreact.text.schema.shapes import (
    get_fields,
    get_ordered_fields,
    get_parameters_shape,
    get_required,
)
from textreact.text.types import Action, ParseError, ToolSpec

ToolLike = ToolSpec | Mapping[str, Any]
PATTERN_TIMEOUT_SECONDS = 0.5


class Toolset:
    """An index of `ToolSpec`s or OpenAI-style tool objects, reusable for many replies."""

    def __init__(self, tools: Iterable[ToolLike]) -> None:
        self.specs = tuple(map(_to_tool_spec, tools))
        self._tools: dict[str, ToolBinder] = {}
        self._by_normalized_name: dict[str, list[ToolBinder]] = {}
        for spec in self.specs:
            if spec.name in self._tools:
                raise ValueError(f"Two tools are named {spec.name!r}.")
            self._tools[spec.name] = tool = ToolBinder(spec)
            self._by_normalized_name.setdefault(_normalize_name(spec.name), []).append(tool)

    def find(self, name: str) -> "ToolBinder | None":
        """Return the tool `name`, or the only tool whose name differs in case or punctuation."""
        if name in self._tools:
            return self._tools[name]
        matches = self._by_normalized_name.get(_normalize_name(name), [])
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def name_pattern(self) -> re.Pattern[str]:
        """Matches any tool's name as a whole word."""
        names = "|".join(map(re.escape, sorted(self._tools, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"(?<!\w)(?:{names})(?!\w)", re.IGNORECASE)

    def create_unknown_tool_error(self, name: str) -> ParseException:
        key = "unknown_tool" if self._tools else "no_tools"
        return ParseException(key, name=name[:80], names=", ".join(self._tools))

    def bind(self, name: str, args: dict[str, Any]) -> Action | ParseError:
        """Coerce and validate `args` for the tool `name`. `args` may contain `Decimal` values."""
        tool = self.find(name)
        if tool is None:
            return self.create_unknown_tool_error(name).error
        try:
            return tool.bind(args)
        except ParseException as exception:
            return replace(exception.error, tool=tool.name)


class ToolBinder:
    """Coerces and validates arguments against one tool's schema."""

    def __init__(self, spec: ToolSpec) -> None:
        self.name = spec.name
        self._schema = spec.parameters
        self._coercer = SchemaCoercer(spec.parameters)

    @cached_property
    def _shape(self) -> dict[str, Any]:
        return get_parameters_shape(self._schema)

    @cached_property
    def types(self) -> dict[str, set[str | None]]:
        """The JSON types of each parameter, in positional order. None means any type."""
        return {
            name: {shape.get("type") for shape in self._coercer.get_shapes(schema)}
            for name, schema in get_ordered_fields(self._shape).items()
        }

    @cached_property
    def declared_names(self) -> list[str]:
        """The parameters in the order of the schema's `properties`."""
        return list(get_fields(self._shape))

    @cached_property
    def required(self) -> list[str]:
        return get_required(self._shape)

    @cached_property
    def main_parameter(self) -> str | None:
        """The parameter that a single value binds to: the only required one, or else the first."""
        names = self.required or list(self.types)[:1]
        return names[0] if len(set(names)) == 1 else None

    @cached_property
    def takes_text(self) -> bool:
        """Whether a single string is a sufficient argument list."""
        return self.is_main_type("string", None)

    def is_main_type(self, *types: str | None) -> bool:
        name = self.main_parameter
        return name is not None and not self.types[name].isdisjoint(types)

    def bind(self, args: dict[str, Any]) -> Action:
        """Return the call with `args` coerced, or raise `ParseException` if they are invalid."""
        coerced = self._coercer.coerce_members(args, self._shape)
        try:
            error = next(self._validator.iter_errors(coerced), None)
        except (Unresolvable, UnknownType, RecursionError) as cause:
            problem = str(cause).partition("\n")[0][:80]
            raise ValueError(f"The schema of {self.name!r} is not valid: {problem}") from None
        if error is not None:
            raise _convert_validation_error(best_match([error]))
        return Action(self.name, coerced)

    @cached_property
    def _validator(self) -> Any:
        # An empty registry prevents a $ref from causing a network request.
        return _Validator(self._schema, registry=Registry())


def _validate_items(validator: Any, items: Any, value: Any, schema: Any) -> Any:
    draft = Draft7Validator if isinstance(items, list) else Draft202012Validator
    return draft.VALIDATORS["items"](validator, items, value, schema)


def _validate_type(validator: Any, types: Any, value: Any, schema: Any) -> Any:
    if value is None and schema.get("nullable") is True:
        return ()
    return Draft202012Validator.VALIDATORS["type"](validator, types, value, schema)


def _validate_pattern(validator: Any, pattern: Any, value: Any, schema: Any) -> Any:
    # A pattern in another syntax, or one that backtracks for too long, is left to the tool.
    with suppress(regex.error, TimeoutError):
        if isinstance(value, str) and not regex.search(
            pattern, value, timeout=PATTERN_TIMEOUT_SECONDS
        ):
            return [ValidationError(f"{value!r} does not match {pattern!r}")]
    return ()


# Tool schemas mix drafts: draft 7 tuples and OpenAPI's `nullable` are both common.
_KEYWORDS = {"items": _validate_items, "type": _validate_type, "pattern": _validate_pattern}
_Validator = validators.extend(Draft202012Validator, _KEYWORDS)  # type: ignore[no-untyped-call]


def _convert_validation_error(error: ValidationError) -> ParseException:
    path = ".".join(map(str, error.absolute_path))
    key = f"schema_{error.validator}"
    return ParseException(
        key if key in MESSAGES else "schema_other",
        location=MESSAGES["phrases"]["location"].format(path=path[:80]) if path else "",
        message=error.message if len(error.message) < 200 else f"...{error.message[-150:]}",
        keyword=error.validator,
        constraint=json.dumps(error.validator_value, ensure_ascii=False, default=str)[:200],
    )


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold() or name


def _to_tool_spec(tool: ToolLike) -> ToolSpec:
    if isinstance(tool, ToolSpec):
        return tool
    function = tool.get("function", tool) if isinstance(tool, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise ValueError(f'A tool needs a "name" and "parameters", but one is {tool!r:.80}.')
    keys = ("parameters", "input_schema", "inputSchema")
    schema = next(filter(None, map(function.get, keys)), {"type": "object", "properties": {}})
    if not isinstance(schema, dict) or not isinstance(schema.get("properties") or {}, dict):
        raise ValueError(f"The parameters of {function['name']!r} are not a JSON schema.")
    return ToolSpec(function["name"], function.get("description") or "", schema)
