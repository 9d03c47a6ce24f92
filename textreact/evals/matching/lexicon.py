"""The word classes, number words and units in `words.toml`."""

import re
import tomllib
from importlib.resources import files
from typing import NamedTuple

_DATA = tomllib.loads((files(__package__) / "words.toml").read_text("utf-8"))


class Unit(NamedTuple):
    name: str
    dimension: str


def _build_number_words() -> dict[str, int]:
    small = _DATA["numbers"]["small"].split()
    values = {word: value for value, word in enumerate(small)}
    for tens, word in enumerate(_DATA["numbers"]["tens"].split(), 2):
        values[word] = 10 * tens
        values |= {f"{word}-{small[ones]}": 10 * tens + ones for ones in range(1, 10)}
    return values


WORDS = {name: frozenset[str](words.split()) for name, words in _DATA["classes"].items()}
PHRASES: dict[str, list[list[str]]] = {
    name: [phrase.split() for phrase in phrases] for name, phrases in _DATA["phrases"].items()
}
NUMBER_WORDS = _build_number_words()
MONTHS: list[str] = _DATA["numbers"]["months"].split()
SCALES: dict[str, int] = _DATA["scales"]
UNITS = {
    spelling.replace("_", " "): Unit(spellings.split()[0], dimension)
    for dimension, units in _DATA["units"].items()
    for spellings in units
    for spelling in spellings.split()
}
_STEMS: dict[str, str] = {
    form: stem for stem, forms in _DATA["stems"].items() for form in forms.split()
}


def get_words(*class_names: str) -> frozenset[str]:
    """Return the union of the named word classes."""
    return frozenset[str]().union(*(WORDS[name] for name in class_names))


def get_stem(word: str) -> str:
    """Remove an English plural or tense suffix from the lowercase `word`."""
    return _STEMS.get(word) or re.sub(r"(?<=[a-z]{3})(es|ed|e|(?<!s)s)$", "", word)


FUNCTION_WORDS = get_words(
    "copula", "final_copula", "article", "pronoun", "preposition", "locative", "possession"
)
