"""Show text to a model so that it cannot pose as structure, and a copy of it is still exact.

Text that could be misread becomes a JSON string literal. That takes one line, and an argument that
repeats it decodes to the original.
"""

import json
import re
from contextlib import suppress

from textreact.text.parsing.grammar import get_terminal
from textreact.text.parsing.values import rewrite_ambiguous_escapes

# A leading quotation mark would look like a literal. The rest is invisible, or lost in a copy.
_AMBIGUOUS = re.compile(r'\A["\s]|\s\Z|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]')
_LEFT_UNESCAPED_BY_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# Each terminal, with the index of the character to escape: a tag's bracket, or a label's colon.
_STRUCTURE = {"CHAT_TOKEN": 0, "FORGED_TAG": 0, "FORGED_LABEL": -1}


def quote_observation(text: str, *, is_json: bool = False) -> str:
    """Return a tool's result unchanged if that is safe, and otherwise as a JSON string literal.

    With `is_json`, `text` serialises a structured value, and its strings are escaped in place.
    """
    literal = json.dumps(text, ensure_ascii=False)
    # In a copy, a tab before "imes" would be written as an escape that is read as LaTeX.
    is_copyable = "\\" not in text and rewrite_ambiguous_escapes(literal) == literal
    if is_copyable and not (_AMBIGUOUS.search(text) or _contains_structure(text)):
        return text
    if is_json:
        escaped = _escape_json(text)
        with suppress(ValueError):  # A truncated result is no longer JSON.
            if json.loads(escaped) == json.loads(text):
                return escaped
    return _escape_json(literal)


def quote_message(text: str) -> str:
    """Return a message unchanged, or as a JSON string literal if it holds a chat token."""
    return quote_observation(text) if contains_chat_token(text) else text


def contains_chat_token(text: str) -> bool:
    return get_terminal("CHAT_TOKEN").search(text) is not None


def _contains_structure(text: str) -> bool:
    return any(get_terminal(name).search(text) for name in _STRUCTURE)


def _escape_json(text: str) -> str:
    text = _LEFT_UNESCAPED_BY_JSON.sub(lambda match: _escape_character(match[0]), text)
    for name, index in _STRUCTURE.items():
        while (escaped := _escape_matches(text, get_terminal(name), index)) != text:
            text = escaped  # A match may have overlapped another.
    return rewrite_ambiguous_escapes(text)


def _escape_matches(text: str, pattern: re.Pattern[str], index: int) -> str:
    def escape(match: re.Match[str]) -> str:
        characters = list(match[0])
        # JSON's own syntax, and the letters of an existing escape, must stay as they are.
        if not re.match(r'["\\0-9A-Za-z]', characters[index]):
            characters[index] = _escape_character(characters[index])
        return "".join(characters)

    return pattern.sub(escape, text)


def _escape_character(character: str) -> str:
    return f"\\u{ord(character):04x}"
