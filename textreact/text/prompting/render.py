"""Render steps and tool signatures for the prompt."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from textreact.text.markup import defuse
from textreact.text.parsing.grammar import get_terminal
from textreact.text.parsing.values import rewrite_ambiguous_escapes
from textreact.text.schema.shapes import (
    Schema,
    get_fields,
    get_ordered_fields,
    get_parameters_shape,
    get_required,
    get_shapes,
    get_tuple_items,
)
from textreact.text.types import Action, Dialect, ToolSpec

_TYPE_NAMES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_CONSTRAINTS = (
    *("format", "pattern", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
    *("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf", "examples"),
)
# Text that parses as itself in square brackets: not a literal, a keyword argument or markup.
_BARE_TEXT = re.compile(r'(?!\w+\s*[=:])\w[^\[\]"<`\\\x00-\x1f]*(?<!\s)')


def render_step(
    thought: str,
    actions: Iterable[Action],
    dialect: Dialect,
    specs: Mapping[str, ToolSpec],
    number: int = 1,
) -> str:
    """Render `thought`, if any, and `actions`. Only the bracket dialect shows `number`."""
    lines = _render_thought_lines(thought, dialect, number)
    for action in actions:
        values = {name: render_literal(value) for name, value in action.args.items()}
        bare = _get_bare_argument(action, specs.get(action.tool))
        lines.append(_render_action(action.tool, values, dialect, number, bare))
    return "\n".join(lines)


def render_call(action: Action) -> str:
    """Render `action` in the call dialect, without its label."""
    return render_step("", [action], "call", {}).removeprefix("Action: ")


def render_final(thought: str, answer: str, dialect: Dialect, number: int = 1) -> str:
    if dialect == "json":
        ending = "Action: " + render_literal({"action": "Final Answer", "action_input": answer})
    elif dialect == "bracket" and _BARE_TEXT.fullmatch(answer):
        ending = f"Action {number}: Finish[{answer}]"
    else:
        ending = f"Final Answer: {answer}"
    return "\n".join([*_render_thought_lines(thought, dialect, number), ending])


def render_observation(text: str, dialect: Dialect, number: int = 1) -> str:
    """Prefix `text`, which the caller has already escaped, with the observation label."""
    return f"{_render_label('Observation', dialect, number)} {text}"


def render_usage(spec: ToolSpec, dialect: Dialect) -> str:
    """Render a call of `spec` with a placeholder for each required argument."""
    shape = get_parameters_shape(spec.parameters)
    values = {
        name: f"<{_SignatureRenderer(spec.parameters).render_type(schema, name)}>"
        for name, schema in get_ordered_fields(shape).items()
        if name in get_required(shape)
    }
    bare = get_text_parameter(spec)
    return _render_action(spec.name, values, dialect, None, bare and f"<{bare}>")


def render_signature(spec: ToolSpec) -> str:
    """Render the description as a comment, then `name(a: int, b?: str)`, then indented notes.

    The description comes first because a small model calls the name that follows the matching
    words.
    """
    signature = _SignatureRenderer(spec.parameters)
    head = f"{spec.name}({signature.render_members(get_parameters_shape(spec.parameters), '')})"
    comments = [f"# {line.rstrip()}" for line in spec.description.splitlines() if line.strip()]
    return "\n".join([*comments, head, *(f"  {note}" for note in signature.notes)])


def render_literal(value: Any) -> str:
    """Render `value` as JSON that contains no chat token and parses back exactly."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    text = get_terminal("CHAT_TOKEN").sub(
        lambda found: f"\\u{ord(found[0][0]):04x}{found[0][1:]}", text
    )
    return rewrite_ambiguous_escapes(text)


def render_keyword(name: str) -> str:
    """Render `name` as the keyword of an argument."""
    return name if name.isascii() and name.isidentifier() else render_literal(name)


def get_text_parameter(spec: ToolSpec) -> str | None:
    """Return the parameter that `tool[unquoted text]` binds, if it is the only one and a string."""
    shape = get_parameters_shape(spec.parameters)
    if len(get_fields(shape)) != 1 or not get_required(shape):
        return None
    [(name, schema)] = get_fields(shape).items()
    kinds = [
        option.get("enum") or option.get("type") for option in get_shapes(schema, spec.parameters)
    ]
    return name if kinds == ["string"] else None


def _render_label(word: str, dialect: Dialect, number: int | None) -> str:
    return f"{word} {number}:" if dialect == "bracket" and number is not None else f"{word}:"


def _render_thought_lines(thought: str, dialect: Dialect, number: int) -> list[str]:
    text = defuse(thought.strip())
    return [f"{_render_label('Thought', dialect, number)} {text}"] if text else []


def _get_bare_argument(action: Action, spec: ToolSpec | None) -> str | None:
    if spec is None or list(action.args) != [get_text_parameter(spec)]:
        return None
    [value] = action.args.values()
    return value if isinstance(value, str) and _BARE_TEXT.fullmatch(value) else None


def _render_action(
    tool: str, values: dict[str, str], dialect: Dialect, number: int | None, bare: str | None
) -> str:
    keywords = ", ".join(f"{render_keyword(name)}={value}" for name, value in values.items())
    members = ", ".join(f"{render_literal(name)}: {value}" for name, value in values.items())
    forms = {
        "call": f"{tool}({keywords})",
        "action-input": f"{tool}\nAction Input: {{{members}}}",
        "bracket": f"{tool}[{bare or keywords}]",
        "json": f'{{"action": {render_literal(tool)}, "action_input": {{{members}}}}}',
    }
    return f"{_render_label('Action', dialect, number)} {forms[dialect]}"


class _SignatureRenderer:
    """Renders the types of one schema, and collects descriptions and constraints in `notes`.

    A referenced object or array is defined once, in a note, and then referred to by name.
    """

    def __init__(self, root: Schema) -> None:
        self.root = root
        self.notes: list[str] = []
        self.defined: set[str] = set()

    def render_members(self, shape: Schema, prefix: str) -> str:
        members = []
        for name, schema in get_ordered_fields(shape).items():
            kind = self.render_type(schema, prefix + name)
            defaults = [s["default"] for s in get_shapes(schema, self.root) if "default" in s]
            if name in get_required(shape):
                members.append(f"{render_keyword(name)}: {kind}")
            elif defaults:
                members.append(f"{render_keyword(name)}: {kind} = {render_literal(defaults[0])}")
            else:
                members.append(f"{render_keyword(name)}?: {kind}")
        if shape.get("additionalProperties"):
            members.append(
                f"**extra: {self.render_type(shape['additionalProperties'], prefix + '*')}"
            )
        return ", ".join(members)

    def render_type(self, schema: Any, path: str) -> str:
        options = get_shapes(schema, self.root)
        annotations = [
            " ".join(str(s["description"]).split()) for s in options if s.get("description")
        ]
        annotations += [
            f"({key} {render_literal(s[key])})" for s in options for key in _CONSTRAINTS if key in s
        ]
        if annotations:
            self.notes.append(f"{path}: {' '.join(dict.fromkeys(annotations))}")
        return " | ".join(dict.fromkeys(self._render_reference(option, path) for option in options))

    def _render_reference(self, shape: Schema, path: str) -> str:
        if "$ref" not in shape or shape.get("type") not in ("object", "array"):
            return self._render_shape(shape, path)
        name = str(shape["$ref"].rpartition("/")[2].strip("#") or "Arguments")
        if shape["$ref"] not in self.defined:
            self.defined.add(shape["$ref"])
            position = len(self.notes)
            self.notes.insert(position, f"{name} = {self._render_shape(shape, name)}")
        return name

    def _render_shape(self, shape: Schema, path: str) -> str:
        kind = shape.get("type")
        if shape.get("enum"):
            return " | ".join(map(render_literal, shape["enum"]))
        if kind == "object" and get_fields(shape):
            return f"{{{self.render_members(shape, path + '.')}}}"
        if kind == "object":
            values = self.render_type(shape.get("additionalProperties"), path + ".*")
            return "dict" if values == "any" else f"dict[str, {values}]"
        if kind == "array" and (items := get_tuple_items(shape)):
            types = [self.render_type(item, f"{path}[{index}]") for index, item in enumerate(items)]
            return f"[{', '.join(types)}]"
        if kind == "array":
            values = self.render_type(shape.get("items"), path + "[]")
            return "list" if values == "any" else f"list[{values}]"
        return _TYPE_NAMES.get(str(kind), str(kind or "any"))
