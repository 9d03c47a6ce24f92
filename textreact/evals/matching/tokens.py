"""Split text into whole words, quantities and symbols."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import regex

from textreact.evals.matching.lexicon import (
    MONTHS,
    NUMBER_WORDS,
    SCALES,
    UNITS,
    WORDS,
    Unit,
    get_words,
)

# NFKC is not used because it would turn 10² into 102.
_CHARACTER_MAP = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−‑’‘“”。、।؟\u00a0\u202f\u2009", "--''\"\".,.?   "
)
_MARKUP = regex.compile(
    r"""\\(?:boxed|text|mathrm)\{([^{}]{1,500})\}
    | \\[(\[](.{1,500}?)\\[)\]]
    | (?<![\w*])\*{1,3}([^*\s][^*]{0,500})(?<!\s)\*{1,3}(?![\w*])
    | `{1,3}([^`]{1,500})`{1,3}
    | (?<!\w)\$\$?([^$]{1,500})\$\$?(?!\w)
    | (?<!\w)"([^"]{1,500})" | (?<!\w)'([^']{1,500})'(?!\w) | [«「]([^»」]{1,500})[»」]""",
    regex.VERBOSE,
)
_CONTRACTION = regex.compile(r"(?i)\b(it|that|there|he|she|what|who|where)'s\b")
_NEGATIVE_CONTRACTION = regex.compile(r"(?i)(?<=[a-z])n't\b")
_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)})\b\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_DATE = regex.compile(
    rf"(?i)\b(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY}),? (?P<year>\d{{4}})\b",
)


def _join_alternatives(words: Iterable[str]) -> str:
    """Return a pattern for `words`, longest first. Only short ones are case-sensitive."""
    return "|".join(
        f"(?i:{regex.escape(word)})" if len(word) > 2 else regex.escape(word)
        for word in sorted(words, key=len, reverse=True)
    )


# These scripts have no spaces between words, or attach particles to them.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_LETTER = rf"(?:(?!{_UNSPACED})[\w\p{{No}}])"
_UNSPACED_WORDS = [word for word in get_words(*WORDS) if regex.match(_UNSPACED, word)]
UNIT_PATTERN = rf"(?:{_join_alternatives(UNITS)})(?!{_LETTER}|[/^'-])"
_TOKEN = regex.compile(
    rf"""(?P<sign>(?<![\w)])(?:[-+]|(?<!\d\ )(?i:minus|negative)\ ))?
    (?P<currency>[$€£¥₹]\ ?)?
    (?>(?P<digits>
        [1-9]\d{{0,2}}(?P<separator>[,\ '])\d{{3}}(?:(?P=separator)\d{{3}}){{0,99}}(?!\d)
            (?:\.\d{{1,300}})?
        | (?!0\d)\d{{1,300}}(?:/[1-9]\d{{0,9}}|[.,]\d{{1,300}})?
        | (?<![\w.])\.\d{{1,300}}
    )(?P<exponent>[eE][-+]?\d{{1,3}})?
    | (?P<number_word>(?i:{"|".join(sorted(NUMBER_WORDS, key=len, reverse=True))})))
    (?:\ (?P<scale>(?i:{"|".join(SCALES)}))\b)?
    (?(currency)|(?:\ ?(?P<unit>{UNIT_PATTERN}))?)
    (?!{_LETTER}|[-.:/']{_LETTER}|,\d)
    | (?:(?<!\S)\.)?{_LETTER}+(?:[-.:/'@&]{_LETTER}+)*(?:[+\#]+(?!\w))?
    | {_join_alternatives(_UNSPACED_WORDS)} | \.{{2,}} | \n | (?=\S)\X""",
    regex.VERBOSE,
)
_ACRONYM = regex.compile(r"(?:\p{Lu}\.)+\p{Lu}")
_PRONOUN_ONE = regex.compile(r"(?i)(?<=\b(?:this|that|the|no|which|any|each|\w+er|\w+est) )one\b")


@dataclass(frozen=True)
class Token:
    """A word, a symbol or a quantity.

    Attributes:
        text: The token as written.
        key: What is compared: the lowercase text, or a quantity's value and unit.
        number: A quantity's value, with its sign and scale.
        digits: A quantity's digits or number word, as written.
        unit: A quantity's unit, if it has one that the lexicon lists.
        is_expected: Whether this token stands for an occurrence of the expected answer.
    """

    text: str
    key: str
    number: Fraction | None = None
    digits: str = ""
    unit: Unit | None = None
    is_expected: bool = False

    @property
    def is_word(self) -> bool:
        return any(character.isalnum() for character in self.text)

    @property
    def is_capitalized(self) -> bool:
        return self.number is None and self.text[0].isupper()


def normalize_text(text: str) -> str:
    """Unify equivalent characters, remove paired markup and expand English contractions."""
    text = unicodedata.normalize("NFC", text).translate(_CHARACTER_MAP).strip()
    for _ in range(3):  # Markup nests, as in **$\boxed{5}$**.
        text = _MARKUP.sub(lambda match: match[match.lastindex or 0], text)
    text = _NEGATIVE_CONTRACTION.sub(" not", _CONTRACTION.sub(r"\1 is", text))
    return regex.sub(r":\s+", ": ", text)


def convert_dates(text: str) -> str:
    """Rewrite dates that have an English month name in ISO format."""

    def format_date(match: regex.Match[str]) -> str:
        month = [name[:3] for name in MONTHS].index(match["month"][:3].casefold()) + 1
        return f"{match['year']}-{month:02}-{int(match['day']):02}"

    return _DATE.sub(format_date, text)


def remove_months(text: str) -> str:
    """Reduce dates that have an English month name to their years."""
    return regex.sub(rf"(?i)\b{_MONTH} (?=\d{{4}}\b)", "", _DATE.sub(r"\g<year>", text))


def get_unit(spelling: str) -> Unit | None:
    return UNITS.get(spelling) or UNITS.get(spelling.casefold())


def tokenize(text: str) -> list[Token]:
    return [_create_token(match) for match in _TOKEN.finditer(normalize_text(text))]


def _create_token(match: regex.Match[str]) -> Token:
    text, digits = match[0], match["digits"] or match["number_word"]
    if not digits or _PRONOUN_ONE.match(match.string, match.start()):
        is_acronym = _ACRONYM.fullmatch(text)
        return Token(text, (text.replace(".", "") if is_acronym else text).lower())
    if match["number_word"]:
        if digits.lower() not in NUMBER_WORDS:  # Case-insensitive matching also admits ſ and İ.
            return Token(text, text.lower())
        number = Fraction(NUMBER_WORDS[digits.lower()])
    else:
        decimal = digits.replace(match["separator"] or " ", "").replace(",", ".")
        number = Fraction(decimal) * Fraction("1" + (match["exponent"] or ""))
    number *= SCALES.get((match["scale"] or "").lower(), 1)
    if match["sign"] not in (None, "+"):
        number = -number
    unit = get_unit((match["currency"] or match["unit"] or "").strip())
    return Token(text, f"{number} {unit.name if unit else ''}".strip(), number, digits, unit)
