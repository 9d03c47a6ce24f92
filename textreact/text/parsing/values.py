"""Parse argument text into values. The schema decides the type of unquoted text later."""

import json
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from lark import Token, Tree, UnexpectedToken

from textreact.text.parsing.errors import MESSAGES, ParseException
from textreact.text.parsing.grammar import (
    Node,
    Source,
    create_size_error,
    get_kind,
    get_start,
    get_terminal,
    parse_source,
)

_QUOTES = ('"""', "'''", "<escape>", '<|"|>')
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\U000[0-9a-fA-F]{5}|\\.")
# \b and \f are missing on purpose: models write them in regular expressions and in LaTeX.
_ESCAPED = dict(zip("nrt\\/\"'", "\n\r\t\\/\"'", strict=True))
_WINDOWS_PATH = re.compile(r"[A-Za-z]:(?!.*\\\\)(?=\\).*\\[^nrtu\"'/]")


class UnquotedText(str):
    """A value that was written without quotation marks."""


@dataclass
class Arguments:
    positional: list[Any] = field(default_factory=list)
    named: dict[str, Any] = field(default_factory=dict)


def read_arguments(text: str) -> Arguments:
    source = Source(text)
    try:
        tree = parse_source(source, "arguments")
    except UnexpectedToken as error:
        raise _create_syntax_error(source, error) from None
    if source.overflow is not None:
        raise create_size_error(source.overflow)
    pairs = [node for node in tree.children if get_kind(node) == "pair"]
    values = tree.children[: len(tree.children) - len(pairs)]
    if any(get_kind(node) == "pair" for node in values):
        raise ParseException("positional_after_keyword", get_start(pairs[0]))
    return Arguments([_convert_node(node) for node in values], _convert_pairs(pairs))


def read_value(text: str) -> Any:
    """Return the single value that `text` encodes, or else `text` as `UnquotedText`."""
    try:
        arguments = read_arguments(text)
    except ParseException:
        return UnquotedText(text)
    is_single = len(arguments.positional) == 1 and not arguments.named
    return arguments.positional[0] if is_single else UnquotedText(text)


def strip_fence(text: str) -> tuple[str, str]:
    """Return the language tag and the content of the code fence `text`."""
    inside = text.strip(text[0])
    language = get_terminal("LANGUAGE").match(inside) if text[:3] in ("```", "~~~") else None
    code = textwrap.dedent(inside[language.end() if language else 0 :]).strip("\r\n").rstrip()
    return language[0].strip().lower() if language else "", code


def decode_string(text: str, *, raw: bool = False) -> str:
    if text[0] in "`~":
        return strip_fence(text)[1]
    if text[0] == "«":
        return text[1:-1].strip()
    width = next((len(quote) for quote in _QUOTES if text.startswith(quote)), 1)
    inside = text[width:-width]
    if raw or text[0] not in "\"'" or _WINDOWS_PATH.match(inside):
        return inside
    if any(map(_is_literal_backslash, _ESCAPE.finditer(inside))):
        return _ESCAPE.sub(_decode_ambiguous_escape, inside)
    return _ESCAPE.sub(_decode_escape, inside)


def rewrite_ambiguous_escapes(json_text: str) -> str:
    r"""Rewrite as \uXXXX each escape in `json_text` that the parser would read literally.

    These are \b, \f, and \n, \r or \t where it starts a LaTeX command such as \times.
    """

    def rewrite(found: re.Match[str]) -> str:
        if found[0][1] not in "bfnrt" or not _is_literal_backslash(found):
            return found[0]
        character = json.loads(f'"{found[0]}"')
        return f"\\u{ord(character):04x}"

    return _ESCAPE.sub(rewrite, json_text)


def _create_syntax_error(source: Source, error: UnexpectedToken) -> ParseException:
    if source.overflow is not None:
        return create_size_error(source.overflow)
    position = get_start(error.token)
    text = source.text[position : position + 20]
    words = [word for name, word in MESSAGES["terminals"].items() if name in error.expected]
    key = "unexpected_text" if text else "unexpected_end"
    return ParseException(key, position, text=text, terminals=MESSAGES["phrases"]["or"].join(words))


def _is_literal_backslash(found: re.Match[str]) -> bool:
    """Whether the match of _ESCAPE is no escape sequence, but a backslash and a character."""
    escape = found[0]
    if len(escape) == 2 and escape[1] not in _ESCAPED:
        return True
    return bool(get_terminal("LATEX_COMMAND").match(found.string, found.start()))


def _decode_ambiguous_escape(found: re.Match[str]) -> str:
    """Decode an escape in a string that also contains an unescaped backslash."""
    escape, following = found[0], found.string[found.end() : found.end() + 1]
    if _is_literal_backslash(found):
        return escape
    if escape == "\\\\" or (escape[1] in "nrt" and following.islower()):
        raise ParseException("ambiguous_backslash", text=escape + following)
    return _decode_escape(found)


def _decode_escape(found: re.Match[str]) -> str:
    escape = found[0]
    if len(escape) == 2:
        return _ESCAPED[escape[1]]
    halves = escape.encode().decode("unicode_escape")
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _convert_node(node: Node) -> Any:
    if isinstance(node, Tree):
        items = node.children
        if node.data == "doubled":
            return _convert_node(items[0])
        return (
            _convert_pairs(items)
            if node.data == "object"
            else [_convert_node(item) for item in items]
        )
    if node.type == "BARE":
        return UnquotedText(node)
    return decode_string(node[1:], raw=True) if node.type == "RAW_STRING" else decode_string(node)


def _convert_pairs(pairs: list[Any]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for pair in pairs:
        name, value = _decode_key(pair.children[0]), _convert_node(pair.children[1])
        if members.setdefault(name, value) != value:
            raise ParseException("duplicate_argument", get_start(pair), name=name)
    return members


def _decode_key(token: Token) -> str:
    # Markdown-trained models write action\_input.
    name = re.sub(r"\\\\?_", "_", token)
    return decode_string(name) if name[0] in "\"'“‘<" else name
