"""What a question asks for, as far as the scorer needs it to check a restatement."""

from itertools import pairwise, takewhile

import regex

from textreact.evals.matching.lexicon import FUNCTION_WORDS, WORDS, Unit, get_stem, get_words
from textreact.evals.matching.tokens import UNIT_PATTERN, Token, get_unit, normalize_text, tokenize

QUESTION_WORDS = get_words("english_question", "other_question")
_NON_CONTENT = FUNCTION_WORDS | QUESTION_WORDS | get_words("auxiliary", "request")
_AUXILIARIES = get_words("copula", "auxiliary", "possession")
# A unit that is neither part of a given quantity nor the denominator of a rate.
_REQUESTED_UNIT = regex.compile(
    rf"(?<![\w'/]|\d ?°?|\b(?i:an?|one|per|each|every|the(?! percent)) )"
    rf"(?=\w[\w²³/]|\W)({UNIT_PATTERN})"
)
_UNKNOWN_UNIT = regex.compile(r"\bin [a-z]+s\b")


def is_content(token: Token) -> bool:
    """Return whether `token` is a word or number other than a function word."""
    return token.is_word and token.key not in _NON_CONTENT


def get_stems(tokens: list[Token]) -> list[str]:
    return [get_stem(token.key) for token in tokens]


class ParsedQuestion:
    """The parts of a question. The examples are for "Which planet is closest to the Sun?".

    Attributes:
        all_tokens: Every token, including those of sentences that only give context.
        tokens: The tokens of the last sentence that asks something.
        stems: The stem of each of `tokens`.
        is_english: Whether the English-only rules apply.
        phrase: The stems that belong to the question word: planet.
        predicate: The content tokens that say what is asked: closest, Sun.
        focus: The stems of the first run of adjacent tokens in `predicate`: closest.
        verb: The stem of the verb, if the question asks for the subject of a verb other than "be".
    """

    def __init__(self, text: str) -> None:
        self.all_tokens = tokenize(text)
        sentences = regex.split(r"(?<=[.?!])(?<!\b\p{Lu}\w?\.)\s+|\n", normalize_text(text))
        self._sentence = next((s for s in reversed(sentences) if "?" in s), sentences[-1])
        self._text = text
        self.tokens = tokenize(self._sentence)
        self.stems = get_stems(self.tokens)
        keys = [token.key for token in self.tokens]
        content = [token for token in self.tokens if is_content(token)]
        self.is_english = bool(
            get_words("english_question", "request").intersection(keys) - {"か", "me"}
            or {"is", "are", "does", "did", "the", "of", "has"}.intersection(keys)
            or (len(content) <= 1 and self._sentence.isascii())
        )
        self.phrase: list[str] = []
        self.verb: str | None = None
        remainder = self._parse_question_phrase(keys)
        if not any(map(is_content, remainder)):
            remainder = self.tokens
        self.predicate = [token for token in remainder if is_content(token)]
        start = remainder.index(self.predicate[0]) if self.predicate else 0
        self.focus = get_stems(list(takewhile(is_content, remainder[start:])))

    def _parse_question_phrase(self, keys: list[str]) -> list[Token]:
        """Set `phrase` and `verb`, and return the tokens after the phrase."""
        words = WORDS["english_question" if self.is_english else "other_question"]
        index = next((index for index, key in enumerate(keys) if key in words), None)
        if index is None:
            return self.tokens
        start = index + 1 + (keys[index + 1 : index + 2] in (["many"], ["much"]))
        run = get_stems(list(takewhile(is_content, self.tokens[start:])))
        if _AUXILIARIES.intersection(keys[start + len(run) :][:1]) and keys[index] != "who":
            self.phrase = run
        else:
            self.phrase = [] if keys[index] == "who" else run[:1]
            self.verb = next(iter(run[len(self.phrase) :]), None)
        return self.tokens[start + len(self.phrase) :]

    @property
    def is_past_tense(self) -> bool:
        return self.verb is not None or self.has_word(frozenset(["was", "were", "did"]))

    def has_word(self, words: frozenset[str]) -> bool:
        return any(token.key in words for token in self.tokens)

    def get_successors(self, token: Token) -> list[Token]:
        """Return the token after each occurrence of `token`, ignoring articles."""
        tokens = [other for other in self.tokens if other.key not in WORDS["article"]]
        pairs = pairwise([*tokens, Token("?", "?")])
        return [second for first, second in pairs if get_stem(first.key) == get_stem(token.key)]

    def get_requested_unit(self) -> Unit | None:
        match = _REQUESTED_UNIT.search(self._sentence) or _REQUESTED_UNIT.search(self._text)
        return get_unit(match[1]) if match else None

    def allows_unit(self, unit: Unit) -> bool:
        """Return whether `unit` can be the unit of an expected number that states none."""
        if requested := self.get_requested_unit():
            is_degree = unit.name == "°" and requested.dimension == unit.dimension
            return unit == requested or is_degree
        keys = [token.key for token in self.tokens]
        is_count = "many" in keys and bool(self.phrase)
        if not self.is_english or is_count or _UNKNOWN_UNIT.search(self._sentence):
            return False
        given = {token.unit for token in self.all_tokens if token.unit}
        return unit.name not in ("%", "cent") and all(
            other == unit for other in given if other.dimension == unit.dimension
        )
