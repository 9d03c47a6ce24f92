"""Find a figure in an answer that neither the user nor a tool has given."""

import re
from collections.abc import Iterator
from decimal import Decimal

from textreact.generation.sources import Sources

MIN_FIGURE_DIGITS = 2
"""A figure with fewer significant digits is often a count, or a list item's number."""
MAX_CHECKED_FIGURES = 20

_NUMBER = re.compile(r"\d{1,3}(?:[,. \u202f\xa0]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)?")
# Not part of a code, a time or a date, which a model may write in another format.
_FIGURE = re.compile(rf"(?a)(?<![\w:/.,-])(?>{_NUMBER.pattern})(?![:/.-]?\d)")


def iter_invented_figures(answer: str, sources: Sources) -> Iterator[str]:
    """Yield each figure that is no number of `sources`, however rounded, grouped or scaled."""
    figures = [f for f in _FIGURE.findall(answer) if len(_get_digits(f)) >= MIN_FIGURE_DIGITS]
    for figure in figures[:MAX_CHECKED_FIGURES]:
        digits = _get_digits(figure)
        numbers = (number for text in sources.iter_texts() for number in _iter_numbers(text))
        if not any(_starts_with_rounded(_get_digits(number), digits) for number in numbers):
            yield figure


def _iter_numbers(text: str) -> Iterator[str]:
    """Yield the numbers of `text`, and their parts: "120,350" may be a list of two."""
    for number in _NUMBER.findall(text):
        yield number
        yield from re.findall(r"\d+(?:\.\d+)?", number)


def _get_digits(number: str) -> str:
    """Return the significant digits, so that 0.125, 12.5% and 12,500 are equal."""
    return "".join(str(int(char)) for char in number if char.isdecimal()).strip("0")


def _starts_with_rounded(exact: str, digits: str) -> bool:
    if not exact or exact.startswith(digits):
        return bool(exact)
    return abs(Decimal(f"0.{exact}") - Decimal(f"0.{digits}")) <= Decimal(5).scaleb(
        -len(digits) - 1
    )
