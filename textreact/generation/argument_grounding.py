"""Decide whether an argument is an id, an address, a name or a date that came from nowhere.

A value that a model can derive passes: a number, a time, a keyword, composed text, a new file's
name or a transliteration. No rule reads the words of a question.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

import regex

from textreact.generation.sources import EMAIL_ADDRESS, Sources
from textreact.text.search_terms import normalize_text

MAX_REFERENCE_WORDS = 8
"""A longer string is composed text."""
STEM_LENGTH = 4
"""Words that share this many leading characters may be inflections or translations."""
MAX_RELATIVE_DAYS = 31
"""A model that knows the date can derive one this near, as for "next Friday"."""

# A shorter id is often a number that the user wrote as a word, as in "the second order".
_ID_VALUE = re.compile(r"[\w.:/#@+-]{3,}")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[T ][\d:.+Z-]+)?")
_QUANTITY = re.compile(r"\d{1,4}(?: ?[a-z]+)?")
_FILE_NAME = re.compile(r"\S*\w\.[A-Za-z]\w{0,4}")
_TEMPLATE_FIELD = re.compile(r"<[\w ]+>|\[[^\W\d][\w ]+\]|\{+[\w ]+\}+")
_PARAMETER_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TEXT_PARAMETER_WORDS = frozenset(
    [
        "body",
        "caption",
        "code",
        "command",
        "comment",
        "content",
        "description",
        "expression",
        "formula",
        "label",
        "message",
        "note",
        "notes",
        "pattern",
        "prompt",
        "query",
        "reason",
        "sql",
        "subject",
        "summary",
        "text",
        "title",
        "topic",
    ]
)
_WORD = regex.compile(r"[\p{L}\p{M}]{3,}")
_PROPER_NAME = regex.compile(r"(?:\d+ )?\p{Lu}\p{Ll}[\p{L}\p{N}\p{M} ,.'-]*")
_NON_LATIN_LETTER = regex.compile(r"[^\P{L}\p{Latin}]")


def iter_invented_values(value: Any, sources: Sources, parameter: str = "") -> Iterator[str]:
    """Yield the invented values in `value`, which is the argument for `parameter`."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from iter_invented_values(item, sources, name)
    elif isinstance(value, list):
        for item in value:
            yield from iter_invented_values(item, sources, parameter)
    elif isinstance(value, str) and EMAIL_ADDRESS.search(value):
        yield from sources.find_unknown_addresses(value)
    elif type(value) in (str, int) and _is_invented(value, parameter, sources):
        yield str(value)


def _is_invented(value: str | int, parameter: str, sources: Sources) -> bool:
    text = str(value)
    parameter_words = [word.lower() for word in _PARAMETER_WORD.findall(parameter)]
    if parameter_words[-1:] in (["id"], ["ids"]) and _ID_VALUE.fullmatch(text):
        return not sources.contains_value(text)
    is_reference = len(text) < 200 and len(text.split()) <= MAX_REFERENCE_WORDS
    if isinstance(value, int) or not is_reference or sources.contains_value(text):
        return False
    if match := _DATE.fullmatch(text):
        year, month, day = map(int, match.groups())
        return not _is_derivable_date(year, month, day, sources)
    if _TEMPLATE_FIELD.fullmatch(text):
        return True
    if _TEXT_PARAMETER_WORDS.intersection(parameter_words) or _FILE_NAME.fullmatch(text):
        return False
    words = re.findall(r"[^\W_]+", normalize_text(text))
    if set(words).intersection(parameter_words):
        return _is_placeholder(words, parameter_words, sources)
    return _has_unknown_digits(text, sources) or _is_unknown_name(text, sources)


def _is_derivable_date(year: int, month: int, day: int, sources: Sources) -> bool:
    today = date.today()
    days_ahead = (year - today.year) * 365 + (month - today.month) * 30.4 + day - today.day
    numbers = (year, year - 1, day)
    return abs(days_ahead) <= MAX_RELATIVE_DAYS or sources.contains_number(numbers)


def _has_unknown_digits(text: str, sources: Sources) -> bool:
    """Whether `text` has a long run of digits, as a code or a telephone number has, that is new."""
    if _QUANTITY.fullmatch(text) or re.search(r"\d[:/]\d", text):  # The second is a time or a date.
        return False
    # The last digits survive a new country code, and the source may group them.
    endings = (run[-6:].lstrip("0") for run in re.findall(r"(?<![\d.])\d{3,}", text))
    patterns = (r"[\s,.()-]{0,2}".join(ending) for ending in endings)
    return not all(map(sources.contains_pattern, patterns))


def _is_placeholder(words: list[str], parameter_words: list[str], sources: Sources) -> bool:
    """Whether a value only describes its parameter, as `path="path_to_file"` or `room="Room A"`."""
    rest = [word for word in words if word not in parameter_words]
    if len(words) - len(rest) > 1 or re.fullmatch("[a-z]?", "".join(rest)):
        return True
    conversation = Sources(sources.history)  # A schema has too many ordinary words.
    return not conversation.contains_pattern(r"(?<![a-z])" + r"[\W_]+".join(rest) + "(?![a-z])")


def _is_unknown_name(text: str, sources: Sources) -> bool:
    if not _PROPER_NAME.fullmatch(text) or _NON_LATIN_LETTER.search(sources.latest_question):
        return False
    words = _WORD.findall(normalize_text(text))
    is_known = [sources.contains_pattern(rf"(?<![a-z]){word[:STEM_LENGTH]}") for word in words]
    # A model may complete a name that it was given, as in "Paris, France".
    if not words or is_known[0] or sum(is_known) > len(words) / 2:
        return False
    initials = "".join(word[0] for word in words)
    return not (len(words) > 1 and sources.contains_pattern(rf"(?<![a-z]){initials}(?![a-z])"))
