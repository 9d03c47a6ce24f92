"""Assign parsed values to the parameters of a tool."""

import re
from typing import Any

from textreact.text.parsing.errors import MESSAGES, ParseException
from textreact.text.parsing.grammar import get_terminal
from textreact.text.parsing.values import Arguments, UnquotedText, read_arguments, read_value
from textreact.text.toolset import ToolBinder

_FIRST_NAME = re.compile(r"""[\s(-]*+["']?([\w\\-]++)["']?[ \t]*+(=(?!=)|[:：＝])\s*+""")
_LATER_NAME = re.compile(r"[^=\n]*?, ?\w+=(?!=)")
_OBJECT = re.compile(r"""[\s*]*+[{｛]\{?\s*+(?:\\?["'“‘]|[\w\\]++\s*+[:=]|/[/*]|\}\s*\Z)""")
_UNKNOWN_SEPARATOR = re.compile(r" \| |[|;\n] ?(?=\d[\d:/.-]*+\Z)")
_QUOTES = tuple("\"'“‘")


def bind_text(tool: ToolBinder, text: str, *, in_parens: bool = False) -> dict[str, Any]:
    """Bind `text` as an argument list, or else verbatim as a single string argument."""
    text = text.strip()
    if not text or (not tool.types and get_terminal("NO_INPUT").fullmatch(text)):
        return {}
    if not tool.takes_text:
        return _assign_parameters(tool, read_arguments(text))
    is_structured = _is_structured(tool, text, in_parens)
    try:
        arguments = read_arguments(text)
    except ParseException as exception:
        return (
            _bind_named_text(tool, text, exception)
            if is_structured
            else bind_single_argument(tool, UnquotedText(text))
        )
    if is_structured or _are_values(tool, arguments, text):
        return _assign_parameters(tool, arguments)
    _check_single_text(tool, text)
    return bind_single_argument(tool, text if text.lower() != "none" or not in_parens else None)


def bind_value(tool: ToolBinder, value: Any) -> dict[str, Any]:
    """Bind an `action_input` value, which may be JSON encoded a second time as a string."""
    if not isinstance(value, str):
        return _assign_parameters(tool, Arguments([value]))
    may_be_nothing = not value or not tool.required or isinstance(value, UnquotedText)
    if may_be_nothing and get_terminal("NO_INPUT").fullmatch(value):
        return {}
    if not tool.takes_text:
        return bind_text(tool, value)
    if _OBJECT.match(value) and isinstance(inner := read_value(value), dict):
        return inner
    first = _FIRST_NAME.match(value)
    if first and first[1] in tool.types and value.startswith(_QUOTES, first.end()):
        return bind_text(tool, value)
    return bind_single_argument(tool, value)


def bind_single_argument(tool: ToolBinder, value: Any) -> dict[str, Any]:
    return {str(tool.main_parameter): value}


def _is_structured(tool: ToolBinder, text: str, in_parens: bool) -> bool:
    """Whether `text` starts as an argument list rather than as a single string."""
    if (_OBJECT.match(text) and not text.endswith((")", "]"))) or (
        in_parens and text.startswith(_QUOTES)
    ):
        return True
    first = _FIRST_NAME.match(text)
    if first is None or (" =" in first[0] and "\n" in text and not in_parens):
        return False  # Lines of code often begin with an assignment.
    if first[1].replace("\\", "") in tool.types:
        return True
    is_quoted = first[0].endswith("=") and text.startswith(_QUOTES, first.end())
    return first[2] == "=" and (in_parens or (is_quoted and not re.search("[\n;]", text)))


def _are_values(tool: ToolBinder, arguments: Arguments, text: str) -> bool:
    """Whether `text`, which parses as `arguments`, is intended as an argument list."""
    values, others = arguments.positional, list(tool.types.values())[1:]
    if arguments.named:
        is_known = bool(others and arguments.named.keys() & tool.types.keys())
        return is_known or bool(values and _LATER_NAME.match(text) and "\n" not in text)
    if len(values) == 1:
        if isinstance(values[0], list):
            return {type(item) for item in values[0]} == {str} or tool.is_main_type("array")
        return not isinstance(values[0], UnquotedText)
    if not re.search("[,，]", text):
        return False
    if not any(isinstance(value, UnquotedText) for value in values):
        return bool(others) or text.startswith(_QUOTES)
    # In "Paris, France", the second half is no value for a parameter such as `limit`.
    return bool(others) and ("string" in others[0] or not _is_word(values[1]))


def _check_single_text(tool: ToolBinder, text: str) -> None:
    """Reject unsupported argument syntax, such as `Oslo | 2030-01-02` and `--city Oslo`."""
    names = [name for name, types in tool.types.items() if "string" in types]
    if names[1:] and (separator := _UNKNOWN_SEPARATOR.search(text)):
        raise ParseException("ambiguous_value", text=text[separator.end() :][:80], name=names[1])
    if text.startswith((f"<{tool.main_parameter}>", f"--{tool.main_parameter} ")):
        raise ParseException("unknown_syntax")


def _bind_named_text(tool: ToolBinder, text: str, exception: ParseException) -> dict[str, Any]:
    """Bind `name=unquoted text` to the tool's only parameter, or else raise `exception`."""
    first = _FIRST_NAME.match(text)
    if first and [first[1]] == list(tool.types):
        rest = text[first.end() :]
        if (
            rest
            and not rest.startswith((*_QUOTES, "|", ">"))
            and not re.search(r"[,\n] ?\w+[=:]", rest)
        ):
            return bind_single_argument(tool, rest)
    raise exception


def _assign_parameters(tool: ToolBinder, arguments: Arguments) -> dict[str, Any]:
    values, names = arguments.positional, list(tool.types)
    if len(values) == 1 and not arguments.named:
        [value] = values
        if type(value) is str and not tool.main_parameter and _OBJECT.match(value):
            value = read_value(value)
        if isinstance(value, dict):
            is_main = tool.is_main_type("object") and value.keys().isdisjoint(names)
            return (
                bind_single_argument(tool, value) if is_main and (value or tool.required) else value
            )
        if isinstance(value, list) and not tool.is_main_type("array", None):
            values = value
        elif tool.main_parameter:
            return bind_single_argument(tool, value)
    if len(values) > len(names):
        raise ParseException(
            "too_many_values",
            tool=tool.name,
            parameter_count=len(names),
            value_count=len(values),
            names=", ".join(names) or MESSAGES["phrases"]["no_arguments"],
        )
    assigned = dict(zip(names, values, strict=False))
    for name, value in list(assigned.items())[1:]:
        if _is_word(value) and name not in tool.required and "string" in tool.types[name]:
            raise ParseException("ambiguous_value", text=value[:80], name=name)
    if duplicates := assigned.keys() & arguments.named.keys():
        raise ParseException("duplicate_argument", name=min(duplicates))
    alternative = dict(zip(tool.declared_names, values, strict=False))
    is_distinct = alternative != assigned and alternative.keys().isdisjoint(arguments.named)
    if is_distinct and _is_valid(tool, alternative | arguments.named):
        raise ParseException("ambiguous_order")
    return assigned | arguments.named


def _is_valid(tool: ToolBinder, args: dict[str, Any]) -> bool:
    try:
        tool.bind(args)
    except ParseException:
        return False
    return True


def _is_word(value: Any) -> bool:
    constants = ("true", "false", "none", "null")
    return isinstance(value, UnquotedText) and value[0].isalpha() and value.lower() not in constants
