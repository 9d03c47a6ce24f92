"""Decoding grammar rules for arguments of the types in a JSON schema.

Ranges, lengths and patterns are left to validation. A mask for `maximum: 100` would silently turn
150 into 15, whereas validation reports the error to the model.
"""

import json
import string
from typing import Any

from textreact.text.decoding.cfg import (
    Chars,
    Grammar,
    Node,
    choose,
    concatenate,
    make_optional,
    repeat,
)
from textreact.text.parsing.values import rewrite_ambiguous_escapes
from textreact.text.prompting.render import render_keyword, render_literal
from textreact.text.schema.shapes import (
    Schema,
    get_fields,
    get_ordered_fields,
    get_parameters_shape,
    get_required,
    get_shapes,
    get_tuple_items,
)

MAX_DIGITS = 40
MAX_INDENT = 24
# Any order without repeats takes a rule for each subset of the fields.
MAX_TRACKED_FIELDS = 5

CONTROLS = "".join(map(chr, range(32)))
DIGIT = Chars(string.digits)
NAME_CHARS = string.ascii_letters + string.digits + "_"
_HEX = Chars(string.hexdigits)
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
    "array": (list,),
    "object": (dict,),
}


class ValueRules:
    """Rules for the values of schemas. With `python`, also 'text', True, False and None."""

    def __init__(self, grammar: Grammar, *, python: bool) -> None:
        self.grammar = grammar
        self.python = python
        space = make_optional(choose(" ", concatenate("\n", repeat(Chars(" \t"), 0, MAX_INDENT))))
        self.opening = {mark: grammar.add_token("open", mark, space) for mark in "([{"}
        self.closing = {mark: grammar.add_token("close", space, mark) for mark in ")]}"}
        self.comma = grammar.add_token("comma", ",", space)
        self.colon = grammar.add_token("colon", make_optional(" "), ":", make_optional(" "))
        self.equals = grammar.add_token("equals", make_optional(" "), "=", make_optional(" "))
        self.scalars = self._build_scalars()
        self.any_value = grammar.declare("any")
        self._root: Schema = {}
        self._references: dict[str, Node] = {}
        grammar.definitions[self.any_value] = choose(
            *(self._build_shape({"type": kind}) for kind in _PYTHON_TYPES if kind != "integer")
        )

    def build_tool_object(self, parameters: Schema) -> Node:
        """Build a tool's arguments as a JSON object."""
        return self._build_object(self._set_root_schema(parameters), open_ended=False)

    def build_tool_arguments(self, parameters: Schema, *, positional: bool) -> Node:
        """Build a tool's arguments in Python syntax: positional ones first, then keywords."""
        shape = self._set_root_schema(parameters)
        name = concatenate(Chars(string.ascii_letters + "_"), repeat(Chars(NAME_CHARS), 0, 63))
        extra = self._build_extra_member(
            shape, self.grammar.add_token("key", name), self.equals, open_ended=False
        )
        values = self._build_field_values(shape)
        named = {
            name: concatenate(render_keyword(name), self.equals, value)
            for name, value in values.items()
        }
        members = _MemberRules(self.grammar, self.comma, named, get_required(shape), extra)
        names = list(values)
        if not positional or not names or self._may_be_object(get_fields(shape)[names[0]]):
            return members.build_members(names, first=True)
        # The parser rejects positional values where the declared and the shown order differ.
        pairs = enumerate(zip(names, get_ordered_fields(shape), strict=True))
        count = next((index for index, (left, right) in pairs if left != right), len(names))
        rest = members.build_members(names[count:], first=not count)
        for index in reversed(range(count)):
            by_position = concatenate(self.comma if index else "", values[names[index]], rest)
            by_name = members.build_members(names[index:], first=not index)
            rest = self.grammar.add_rule("arguments", choose(by_position, by_name))
        return rest

    def build_constant(self, value: Any) -> Node:
        if isinstance(value, list):
            return self._build_group(
                "[", self._join_items([self.build_constant(v) for v in value]), "]"
            )
        if isinstance(value, dict):
            pairs = [
                concatenate(self.build_constant(k), self.colon, self.build_constant(v))
                for k, v in value.items()
            ]
            return self._build_group("{", self._join_items(pairs), "}")
        spellings = [
            render_literal(value),
            rewrite_ambiguous_escapes(json.dumps(value, default=str)),
        ]
        if self.python and isinstance(value, str | int | None) and "\\" not in repr(value):
            spellings.append(repr(value))
        return self.grammar.add_token("constant", choose(*spellings))

    def _set_root_schema(self, parameters: Schema) -> Schema:
        self._root, self._references = parameters, {}
        return get_parameters_shape(parameters)

    def _may_be_object(self, schema: Any) -> bool:
        # The parser reads a single positional object as all the arguments, not as the first.
        return any(s.get("type") in ("object", None) for s in get_shapes(schema, self._root))

    def _build_value(self, schema: Any) -> Node:
        options = get_shapes(schema, self._root)
        if not any("$ref" in option for option in options):
            return self.grammar.add_rule("value", choose(*map(self._build_shape, options)))
        key = repr(options)
        if key not in self._references:
            ref = self._references[key] = self.grammar.declare("value")
            self.grammar.definitions[ref] = choose(*map(self._build_shape, options))
        return self._references[key]

    def _build_shape(self, shape: Schema) -> Node:
        kind = str(shape.get("type"))
        choices = [
            v for v in shape.get("enum", ()) if type(v) in _PYTHON_TYPES.get(kind, [type(v)])
        ]
        if choices:
            return choose(*map(self.build_constant, choices))
        if kind == "array":
            return self._build_array(shape)
        if kind == "object":
            return self._build_object(shape, open_ended=not get_fields(shape))
        return self.scalars.get(kind, self.any_value)

    def _build_array(self, shape: Schema) -> Node:
        if leading := get_tuple_items(shape):
            items = self._join_items([self._build_value(item) for item in leading])
        else:
            item = self._build_value(shape.get("items"))
            items = make_optional(item, repeat(concatenate(self.comma, item)))
        return self._build_group("[", items, "]")

    def _build_object(self, shape: Schema, *, open_ended: bool) -> Node:
        extra = self._build_extra_member(
            shape, self.scalars["string"], self.colon, open_ended=open_ended
        )
        values = self._build_field_values(shape)
        named = {
            k: concatenate(self.build_constant(k), self.colon, value) for k, value in values.items()
        }
        members = _MemberRules(self.grammar, self.comma, named, get_required(shape), extra)
        return self._build_group("{", members.build_members(list(named), first=True), "}")

    def _build_field_values(self, shape: Schema) -> dict[str, Node]:
        # The parser reads null as an omission. Without it, the model would have to invent a value.
        return {
            name: self._build_value(
                s if name in get_required(shape) else {"anyOf": [s, {"type": "null"}]}
            )
            for name, s in get_fields(shape).items()
        }

    def _build_extra_member(
        self, shape: Schema, key: Node, sign: Node, *, open_ended: bool
    ) -> Node:
        """Build a member with an arbitrary name, or return "" if `shape` allows none."""
        schema = shape.get("additionalProperties", open_ended)
        if schema is False and not shape.get("patternProperties"):
            return ""
        return concatenate(
            key, sign, self._build_value(None if shape.get("patternProperties") else schema)
        )

    def _build_group(self, opening: str, inside: Node, closing: str) -> Node:
        return self.grammar.add_rule("group", self.opening[opening], inside, self.closing[closing])

    def _join_items(self, items: list[Node]) -> Node:
        return concatenate(*items[:1], *(concatenate(self.comma, item) for item in items[1:]))

    def _build_scalars(self) -> dict[str, Node]:
        token = self.grammar.add_token
        whole = choose("0", concatenate(DIGIT.exclude("0"), repeat(DIGIT, 0, MAX_DIGITS - 1)))
        integer = token("integer", make_optional("-"), whole)
        fraction = make_optional(".", repeat(DIGIT, 1, MAX_DIGITS))
        exponent = make_optional(Chars("eE"), make_optional(Chars("+-")), repeat(DIGIT, 1, 3))
        quotes = "\"'" if self.python else '"'
        return {
            "string": token(
                "string", choose(*(self._build_string(mark, quotes) for mark in quotes))
            ),
            "integer": integer,
            "number": token("number", integer, fraction, exponent),
            "boolean": choose(self.build_constant(True), self.build_constant(False)),
            "null": self.build_constant(None),
        }

    def _build_string(self, mark: str, quotes: str) -> Node:
        pair = repeat(_HEX, 2, 2)
        whole = concatenate(
            choose(
                concatenate(_HEX.exclude("dD"), _HEX), concatenate(Chars("dD"), Chars("01234567"))
            ),
            pair,
        )
        high = concatenate(Chars("dD"), Chars("89abAB"), pair)
        low = concatenate(Chars("dD"), Chars("cdefCDEF"), pair)
        code = concatenate("u", choose(whole, concatenate(high, "\\u", low)))
        # \b and \f are not admitted, because the parser reads them literally.
        escape = self.grammar.add_token("escape", "\\", choose(Chars(quotes + "\\/nrt"), code))
        return concatenate(
            mark, repeat(choose(Chars(CONTROLS + "\\" + mark, negated=True), escape)), mark
        )


class _MemberRules:
    """Builds named members in any order.

    Up to MAX_TRACKED_FIELDS members, each required one occurs exactly once. Above that, optional
    members may repeat. Above that many required members, only the member count is enforced.
    Validation reports the remaining errors, whereas a fixed order would silently lose a member.
    """

    def __init__(
        self,
        grammar: Grammar,
        comma: Node,
        named: dict[str, Node],
        required: list[str],
        extra: Node,
    ) -> None:
        self.grammar = grammar
        self.comma = comma
        self.named = named
        self.required = set(required)
        self.extra = extra
        self._rules: dict[tuple[tuple[str, ...], Node, Node], Node] = {}

    def build_members(self, names: list[str], *, first: bool = False) -> Node:
        """Build the members `names`, each after a comma unless it is `first` in its brackets."""
        required_count = len(self.required.intersection(names))
        if required_count > MAX_TRACKED_FIELDS:
            member = self._build_member_choice(names)
            max_count = None if self.extra else len(names) - 1
            others = repeat(concatenate(self.comma, member), required_count - 1, max_count)
            return concatenate("" if first else self.comma, member, others)
        untracked = [n for n in names if n not in self.required and len(names) > MAX_TRACKED_FIELDS]
        member = self._build_member_choice(untracked)
        max_count = None if self.extra else len(untracked)
        run = self.grammar.add_rule(
            "run", repeat(concatenate(self.comma, member) if member else "", 0, max_count)
        )
        tracked = tuple(name for name in names if name not in untracked)
        later = concatenate(run, self._build_remaining(tracked, run, self.comma))
        if not first:
            return later
        return choose(
            self._build_remaining(tracked, run, ""),
            *([concatenate(member, later)] if member else []),
        )

    def _build_member_choice(self, names: list[str]) -> Node:
        options = [self.named[name] for name in names] + [self.extra] * bool(self.extra)
        return self.grammar.add_rule("member", choose(*options))

    def _build_remaining(self, names: tuple[str, ...], run: Node, comma: Node) -> Node:
        if (names, run, comma) not in self._rules:
            options = [] if self.required.intersection(names) else [concatenate()]
            for name in names:
                others = self._build_remaining(
                    tuple(n for n in names if n != name), run, self.comma
                )
                options.append(concatenate(comma, self.named[name], run, others))
            self._rules[names, run, comma] = self.grammar.add_rule("members", choose(*options))
        return self._rules[names, run, comma]
