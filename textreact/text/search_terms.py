"""Prepare documents and queries for SQLite's FTS5 tokenizer, in any script."""

import re
import unicodedata
from itertools import pairwise

import regex

# Combining marks are part of a word, as Indic and Thai vowel signs require.
TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
MAX_QUERY_TERMS = 256
_STOP_WORD = re.compile(
    "a|an|and|are|as|at|be|by|did|do|does|for|from|how|in|is|it|of|on|or|s|that|the|this|to"
    "|was|were|what|when|where|which|who|why|with"
)
# Accents, Hebrew and Arabic vowel points, variation selectors and the soft hyphen.
_OPTIONAL_MARK = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u0670\ufe00-\ufe0f\u00ad]"
)
# These scripts have no spaces between words. Korean has spaces, but attaches particles to words.
_UNSPACED_RUN = regex.compile(
    r"[[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"&&[\p{L}\p{M}]]+",
    regex.VERSION1,
)
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")


def to_indexed_text(text: str) -> str:
    """Return `text` with each run of an unspaced script replaced by its characters and bigrams."""
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(
        lambda run: f" {' '.join([*run[0], *_list_bigrams(run[0])])} ", normalize_text(text)
    )


def find_query_terms(query: str) -> list[str]:
    """Return the distinct terms of `query`, without English stop words unless all are."""
    text = _UNSPACED_RUN.sub(lambda run: f" {' '.join(_split_run(run[0]))} ", normalize_text(query))
    terms = list(dict.fromkeys(_WORD.findall(text)))
    return ([term for term in terms if not _STOP_WORD.fullmatch(term)] or terms)[:MAX_QUERY_TERMS]


def _split_run(run: str) -> list[str]:
    """A Han character can be a word, and so can the first syllable of a Korean run."""
    return [*_list_bigrams(run), *regex.findall(r"\p{Han}|^\p{Hangul}|^.$", run)]


def _list_bigrams(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)]


def normalize_text(text: str) -> str:
    """Remove differences of case, width and accents. Turkish İ and ı both become i."""
    decomposed = unicodedata.normalize("NFKD", text.encode(errors="replace").decode()).casefold()
    return unicodedata.normalize("NFC", _OPTIONAL_MARK.sub("", decomposed).replace("ı", "i"))
