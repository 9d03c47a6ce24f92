"""Read arguments that are written as XML elements."""

import os.path
import re
import textwrap
from typing import Any

from lark import Token, Tree

from textreact.text.parsing.errors import ParseException
from textreact.text.parsing.grammar import (
    find_child,
    get_kind,
    get_start,
    get_terminal,
    is_closed,
)
from textreact.text.parsing.values import UnquotedText, read_value

_LEADING_NEWLINE = re.compile(r"[ \t]*+\r?\n")
_TRAILING_NEWLINE = re.compile(r"\r?\n([ \t]*+)\Z")
_CDATA = re.compile(r"\s*+<!\[CDATA\[((?:(?!\]\]>).)*+)\]\]>\s*+", re.DOTALL)
_ATTRIBUTE = re.compile(r"""([\w-]++)=(["'])(.*?)\2""", re.DOTALL)


class ElementText(UnquotedText):
    """The content of an element. The schema decides whether it is a string or structured data."""


def read_elements(node: Tree[Token], reply: str) -> dict[str, Any]:
    """Return the arguments in the attributes of `node`'s tag and in its child elements."""
    if not is_closed(node):
        raise ParseException("unclosed_action")
    call_indent = _get_line_indent(reply, get_start(node))
    attributes = node.children[0] if get_kind(node.children[0]) == "TOOL_TAG" else ""
    pairs: list[tuple[str, Any]] = [
        (name, ElementText(text)) for name, _, text in _ATTRIBUTE.findall(str(attributes))
    ]
    children: list[Any] = node.children[1:-1]
    for element in (child for child in children if get_kind(child) == "element"):
        tag = element.children[0]
        indent = _get_line_indent(reply, get_start(tag) + len(tag) - len(tag.lstrip()))
        name, text = _split_field(tag) if tag.type == "FIELD" else _split_parameter(element)
        pairs.append((name, _convert_content(name, text, tag, indent, call_indent)))
    return _to_unique_dict(pairs)


def interpret_element(text: ElementText, types: set[str | None]) -> Any:
    """Return the value of `text` for a schema that admits `types` (None means any type)."""
    admits_string = not types.isdisjoint(("string", None))
    admits_array, admits_object = (not types.isdisjoint((t, None)) for t in ("array", "object"))
    has_prefix = get_terminal("TAG_PREFIX").search(text)
    if (has_prefix or not admits_string) and (children := _split_children(text)) is not None:
        names = {name for name, _ in children}
        if admits_array and len(names) < 2 and (not admits_object or names == {"item"}):
            return [value for _, value in children]
        if admits_object:
            return _to_unique_dict(children)
    if has_prefix:
        raise ParseException("unreadable_elements")
    if {"[": admits_array, "{": admits_object}.get(text.lstrip()[:1]):
        value = read_value(text)
        if isinstance(value, list | dict) and not (admits_string and _has_unquoted_word(value)):
            return value
    if admits_string and types.isdisjoint(("null", None)) and text.lower() in ("null", "none"):
        return str(text)  # An element has no other way to write that string.
    return UnquotedText(text if admits_string else text.strip())


def _split_field(tag: str) -> tuple[str, str]:
    found = get_terminal("FIELD").match(tag)
    if found is None or not found["end"]:
        raise ParseException("unclosed_action")
    return found["name"], found["text"]


def _split_children(text: str) -> list[tuple[str, Any]] | None:
    """Return the (name, content) of each element if `text` consists only of elements."""
    children, position, end = [], 0, len(text.rstrip())
    while position < end:
        found = get_terminal("FIELD").match(text, position)
        if found is None or not found["end"]:
            return None
        content = found["text"]
        if _LEADING_NEWLINE.match(content):
            content = textwrap.dedent(content).strip("\r\n")
        children.append((found["name"], ElementText(content)))
        position = found.end()
    return children


def _split_parameter(element: Tree[Token]) -> tuple[str, str]:
    """Return the name and content of a parameter, without a wrong closing tag."""
    found = get_terminal("PARAMETER_NAME").search(str(element.children[0]))
    if found is None:
        raise ParseException("unreadable_elements")
    name, text = found["name"], str(find_child(element, "ELEMENT_TEXT", "PARAM_TEXT") or "")
    if not is_closed(element):
        text = _trim_unclosed_content(name, text)
    if _has_unmatched_end_tag(name, text):
        raise ParseException("unclosed_parameter", name=name)
    return name, text


def _has_unmatched_end_tag(name: str, text: str) -> bool:
    """Whether a closing tag inside `text` was probably meant to end the parameter `name`."""
    end_tag = get_terminal("WRONG_END_TAG").search(text)
    is_generic = end_tag and get_terminal("GENERIC_TAG_NAME").fullmatch(end_tag["name"])
    names = [name, end_tag["name"]] if end_tag and is_generic else [name]
    is_fragment = text.lstrip().startswith("</")
    return not is_fragment and any(f"</{n}>" in text and f"<{n}" not in text for n in names)


def _trim_unclosed_content(name: str, text: str) -> str:
    """Return `text` as it would be with the right closing tag, if that is unambiguous."""
    error = ParseException("unclosed_parameter", name=name)
    end_tag = get_terminal("WRONG_END_TAG").search(text)
    if end_tag and f"<{end_tag['name']}" not in text[: end_tag.start()]:
        tag_name = end_tag["name"]
        if tag_name != name and not get_terminal("GENERIC_TAG_NAME").fullmatch(tag_name):
            raise error
        text = text[: end_tag.start()]
    else:
        content = _TRAILING_NEWLINE.sub("", text)
        if not content or content[-1].isspace():
            raise error
        text = text if _LEADING_NEWLINE.match(text) else content
    if any(get_terminal(kind).search(text) for kind in ("CALL_TAGS", "CLOSING_TAG")):
        raise error
    return text


def _convert_content(name: str, text: str, tag: Token, indent: str, call_indent: str) -> Any:
    if cdata := _CDATA.fullmatch(text):
        return cdata[1]
    opening_tag = "" if tag.type == "FIELD" else tag
    is_string = get_terminal("STRING_ATTRIBUTE").search(opening_tag)
    if indent or not is_string:
        text = _strip_layout(name, text, indent, call_indent)
    if is_string:
        return text
    if get_terminal("JSON_ATTRIBUTE").search(opening_tag) and text.startswith(('"', "null")):
        return read_value(text)
    return ElementText(text)


def _strip_layout(name: str, text: str, indent: str, call_indent: str) -> str:
    """Remove the newlines and indentation that only position a value between its tags.

    `indent` and `call_indent` are those of the element's line and of the call's line.
    """
    leading, trailing = _LEADING_NEWLINE.match(text), _TRAILING_NEWLINE.search(text)
    if leading is None:
        return text[: trailing.start()] if trailing and indent and trailing[1] == indent else text
    text = text[leading.end() : trailing.start() if trailing else None]
    if not indent:
        return text
    lines = text.split("\n")
    margin = os.path.commonprefix([_get_indent(line) for line in lines if line.strip()])
    if len(margin) not in (0, len(indent), 2 * len(indent) - len(call_indent)):
        raise ParseException("ambiguous_indentation", name=name)
    return "\n".join(line[len(margin) :] for line in lines)


def _get_line_indent(reply: str, position: int) -> str:
    """Return the indentation of the line at `position`, ignoring the reply's leading whitespace."""
    window = reply[position - 200 : position] if position > 200 else reply[:position].lstrip()
    return _get_indent(window.rpartition("\n")[2])


def _get_indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _has_unquoted_word(value: Any) -> bool:
    """Whether `value` contains unquoted text that is neither a number nor a constant."""
    if isinstance(value, list | dict):
        return any(map(_has_unquoted_word, value.values() if isinstance(value, dict) else value))
    return isinstance(value, UnquotedText) and not get_terminal("JSON_SCALAR").fullmatch(value)


def _to_unique_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise ParseException("duplicate_argument", name=name)
        members[name] = value
    return members
