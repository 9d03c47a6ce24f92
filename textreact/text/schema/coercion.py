"""Convert values to the types in a JSON schema, where the conversion is lossless."""

import math
import re
from decimal import Decimal
from typing import Any

from textreact.text.parsing.elements import ElementText, interpret_element
from textreact.text.parsing.errors import ParseException
from textreact.text.parsing.grammar import MAX_DEPTH, create_size_error
from textreact.text.parsing.values import UnquotedText, read_value
from textreact.text.schema.shapes import (
    Schema,
    get_fields,
    get_required,
    get_shapes,
    get_tuple_items,
)

_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]*+(?:_[0-9]{3})*+)(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]{1,3})?"
)
_MAX_DIGITS = 4000  # Python refuses to print an integer of more than 4,300 digits.
_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_TYPES |= {str: "string", UnquotedText: "string", type(None): "null"}
_NOT_CONVERTIBLE = object()


def to_json_value(value: Any) -> Any:
    """Convert `value` to JSON data without a schema."""
    return SchemaCoercer({}).coerce_value(value, {})


class SchemaCoercer:
    """Coerces values to the subschemas of `root`. Validation reports the other values."""

    def __init__(self, root: Schema) -> None:
        self.root = root
        self._shapes: dict[int, tuple[Any, list[Schema]]] = {}

    def get_shapes(self, schema: Any) -> list[Schema]:
        if not schema:
            return [{}]
        if id(schema) not in self._shapes:
            # The entry holds a reference to `schema`, so that its id is not reused.
            self._shapes[id(schema)] = schema, get_shapes(schema, self.root)
        return self._shapes[id(schema)][1]

    def coerce_value(self, value: Any, schema: Any, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise create_size_error(0)
        if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
            raise ParseException("non_finite_number", value=value)
        if isinstance(value, Decimal):
            value = UnquotedText(value)
        options = self.get_shapes(schema)
        if isinstance(value, ElementText):
            value = interpret_element(value, {option.get("type") for option in options})
        literal = _parse_literal(value) if isinstance(value, UnquotedText) else value
        if isinstance(value, UnquotedText) and any(
            value in option.get("enum", ()) for option in options
        ):
            return str(value)
        is_rounded = isinstance(literal, float) and Decimal(str(value)) != Decimal(str(literal))
        if is_rounded and any(_has_type("", o) and "enum" not in o for o in options):
            return format(Decimal(value), "f")
        if matches := [option for option in options if _has_type(literal, option)]:
            best = (
                min(matches, key=lambda o: _count_mismatches(literal, o))
                if matches[1:]
                else matches[0]
            )
            return self._coerce_children(literal, best, depth)
        for option in sorted(options, key=lambda o: o.get("type") == "array"):
            if (converted := _convert_type(value, literal, option)) is not _NOT_CONVERTIBLE:
                return self._coerce_children(converted, option, depth)
        # A float stays text, or validation would accept 6.0000000000000001 as the integer 6.
        return self._coerce_children(value if isinstance(literal, float) else literal, {}, depth)

    def coerce_members(
        self, value: dict[str, Any], shape: Schema, depth: int = 0
    ) -> dict[str, Any]:
        known, extra = get_fields(shape), shape.get("additionalProperties")
        # Unless the schema allows additional properties, the tool would silently drop them.
        # A nested object that declares no property is free-form.
        is_closed = extra is False or (extra is None and bool(shape.get("properties") or not depth))
        if is_closed and "properties" in shape and "patternProperties" not in shape:
            for name in value:
                if name not in known:
                    key = "unknown_argument" if known else "no_parameters"
                    raise ParseException(key, name=name[:80], names=", ".join(known))
        members = {}
        for name, item in value.items():
            schema = known.get(name, extra)
            coerced = self.coerce_value(item, schema, depth + 1)
            if coerced is not None or any(_has_type(None, s) for s in self.get_shapes(schema)):
                members[name] = coerced
        return members

    def _coerce_children(self, value: Any, shape: Schema, depth: int) -> Any:
        if isinstance(value, dict):
            return self.coerce_members(value, shape, depth)
        if isinstance(value, list):
            leading = dict(enumerate(get_tuple_items(shape)))
            rest = shape.get("items")
            return [
                self.coerce_value(item, leading.get(i, rest), depth + 1)
                for i, item in enumerate(value)
            ]
        if isinstance(value, str) and value not in shape.get("enum", [value]):
            matches = [name for name in shape["enum"] if str(name).casefold() == value.casefold()]
            return matches[0] if len(matches) == 1 else value
        return value


def _parse_literal(text: str) -> Any:
    if len(text) <= _MAX_DIGITS and _NUMBER.fullmatch(text):
        if text.lstrip("+-").replace("_", "").isdigit():
            return int(text)
        if math.isfinite(number := float(text)):
            return number
    return _CONSTANTS.get(text.lower(), str(text))


def _has_type(value: Any, shape: Schema) -> bool:
    actual = _TYPES.get(type(value))
    return shape.get("type", actual) in (actual, "number" if actual == "integer" else actual)


def _count_mismatches(value: Any, shape: Schema) -> int:
    """Count the differences between `value` and the union branch `shape`."""
    if not isinstance(value, dict):
        return int(value not in shape.get("enum", [value]))
    known = get_fields(shape)
    tags = {name: s for name, s in known.items() if name in value and isinstance(s, dict)}
    return (
        sum(name not in known for name in value if known)
        + sum(name not in value for name in get_required(shape))
        + sum(value[n] not in s.get("enum", [s.get("const", value[n])]) for n, s in tags.items())
    )


def _convert_type(value: Any, literal: Any, shape: Schema) -> Any:
    expected_type = shape.get("type")
    if literal is None or (isinstance(value, list | dict) and expected_type != "array"):
        return _NOT_CONVERTIBLE
    if expected_type == "string":
        return _NOT_CONVERTIBLE if isinstance(value, bool) else str(value)
    if expected_type in ("object", "array") and isinstance(value, str):
        if value.lstrip()[:1] in ("{", "["):
            value = read_value(value)
            if not isinstance(value, list | dict):
                return _NOT_CONVERTIBLE
        elif not value or "," in value or ";" in value:
            return _NOT_CONVERTIBLE  # Ambiguous: one item or several.
    if expected_type == "array":
        return value if isinstance(value, list) else [value]
    if isinstance(value, str) and expected_type != "null":
        literal = _parse_literal(value.strip())
    if expected_type == "integer" and isinstance(literal, float):
        exact = Decimal(str(value))
        return int(exact) if exact == int(exact) else _NOT_CONVERTIBLE
    literal = value if expected_type == "object" else literal
    return literal if _has_type(literal, shape) else _NOT_CONVERTIBLE
