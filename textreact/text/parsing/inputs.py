"""Parse the text after `Action Input:`, and determine where it ends."""

import re
import textwrap
from typing import Any

from lark import Token, Tree

from textreact.text.parsing.binding import bind_single_argument, bind_text, bind_value
from textreact.text.parsing.errors import ParseException
from textreact.text.parsing.grammar import (
    Source,
    find_child,
    get_end,
    get_kind,
    get_start,
    get_terminal,
    is_closed,
    parse_source,
)
from textreact.text.parsing.values import decode_string, strip_fence
from textreact.text.toolset import ToolBinder

_DATA_LANGUAGES = ("", "json", "jsonc", "json5", "yaml", "yml", "text", "plaintext")
_EMPHASIS = re.compile(r"(?<!\w)[*_`]+(?=[^\W_])")


def read_input(tool: ToolBinder, node: Tree[Token], reply: str) -> dict[str, Any]:
    body = find_child(node, "literal", "QUOTED")
    tail = strip_emphasis(node.children[0], find_child(node, "LINES", "REST_OF_LINE") or "")
    is_last = bool(get_terminal("REPLY_END").match(reply, get_end(node)))
    if body is None:
        return _read_unquoted_input(tool, tail, find_child(node, "TRAILING_TEXT"), is_last)
    body_text = reply[get_start(body) : get_end(body)]
    require_closed(body)
    if body_text[:3] in ("```", "~~~") or (
        body_text[0] == "`" and get_terminal("INPUT_COMMENT").match(tail)
    ):
        language, code = strip_fence(body_text)
        is_code = (
            language not in _DATA_LANGUAGES
            and tool.takes_text
            and not _is_argument_object(tool, code)
        )
        return bind_single_argument(tool, code) if is_code else bind_text(tool, code)
    if not _is_complete_input(tool, body_text, tail):
        return _read_unquoted_input(
            tool, body_text + tail, find_child(node, "TRAILING_TEXT"), is_last
        )
    return (
        bind_value(tool, decode_string(body_text))
        if get_kind(body) == "QUOTED"
        else bind_text(tool, body_text)
    )


def require_closed(node: Any) -> None:
    """Raise a truncation error if `node` is an unclosed bracket, element or string."""
    if not (is_closed(node) if isinstance(node, Tree) else get_terminal("STRING").fullmatch(node)):
        raise ParseException("unclosed_action")


def strip_emphasis(label: Any, text: str) -> str:
    """Remove from `text` the end of the emphasis that `label` opens: `**Final Answer: 42**`."""
    emphasis = _EMPHASIS.search(label.rpartition("\n")[2])
    if emphasis is None or emphasis[0] in emphasis.string[emphasis.end() :]:
        return text
    if text.startswith(emphasis[0]):
        return text[len(emphasis[0]) :]
    line, newline, rest = text.partition("\n")
    return line.rstrip().removesuffix(emphasis[0]) + newline + rest


def _is_argument_object(tool: ToolBinder, code: str) -> bool:
    """Whether `code` is a JSON object that starts with a parameter of `tool`."""
    key = re.match(r"""\{\s*["'](\w+)["']""", code)
    return key is not None and key[1] in tool.types


def _is_complete_input(tool: ToolBinder, body: str, tail: str) -> bool:
    """Whether the literal `body` is the whole input, so that `tail` is ignored."""
    if not tail.strip():
        return True
    if body[0] in "{｛" and (re.search("[:=：]", body) or not tool.takes_text):
        return not re.match(r"""[.\[]\w|\[["']|\s*,?\s*["'{]|,\s*\w+[=:]| ?[|=+*]""", tail)
    is_code = body[0] == "[" or body[:3] in ('"""', "'''")
    if is_code and tool.takes_text and tail.lstrip(" \t\r")[0] == "\n":
        return False
    return bool(get_terminal("INPUT_COMMENT").match(tail))


def _read_unquoted_input(
    tool: ToolBinder, text: str, trailing_text: str | None, is_last: bool
) -> dict[str, Any]:
    text = (textwrap.dedent(text.lstrip("\r\n")) if text[:1] in "\r\n" else text).strip()
    if get_terminal("NO_INPUT").fullmatch(text):
        return {}
    if is_last and not trailing_text and _is_open(text):
        raise ParseException("unclosed_action")
    if text.startswith(f"{tool.name}(") and text.endswith(")"):
        return bind_text(tool, text[len(tool.name) + 1 : -1], in_parens=True)
    arguments = bind_text(tool, text)
    has_trailing_sentence = trailing_text and not get_terminal("WAITING").match(trailing_text)
    # Unquoted text has no terminator, so the text after it could be part of it.
    is_unbounded = any(isinstance(v, str) and text.endswith(v) for v in arguments.values())
    if is_unbounded and tool.takes_text and (has_trailing_sentence or _has_stray_label(text)):
        raise ParseException("ambiguous_input_end")
    return arguments


def _has_stray_label(text: str) -> bool:
    return any(found["label"] for found in get_terminal("EMBEDDED_LABEL").finditer(text))


def _is_open(text: str) -> bool:
    source = Source(text)
    last = parse_source(source, "bare_input").children[-2:][0]
    return source.overflow is None and get_kind(last) in ("EMPTY_TOKEN", "UNCLOSED_STRING")
