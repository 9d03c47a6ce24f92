"""The default scorer: an answer is correct only if it has one reading, the expected one."""

import unicodedata
from enum import Enum

import regex

from textreact.evals.matching.clauses import has_single_reading
from textreact.evals.matching.question import ParsedQuestion, get_stems
from textreact.evals.matching.tokens import Token, convert_dates, remove_months, tokenize
from textreact.evals.matching.values import BOOLEANS, is_same_value, mark_expected

MAX_SENTENCE_TOKENS = 2_000
"""A longer answer is correct only if it equals the expected answer."""


class Verdict(Enum):
    CORRECT = "correct"
    WRONG = "wrong"
    UNCLEAR = "unclear"


def match_answer(answer: str, expected: str, question: str = "") -> Verdict:
    """Compare `answer` with `expected`. The words of `question` may surround it in a sentence."""
    if answer.strip() == expected.strip():
        return Verdict.CORRECT
    parsed_question = ParsedQuestion(question)
    if regex.fullmatch(r"\d{4}", expected) and {"year", "when"} & {*parsed_question.stems}:
        answer = remove_months(answer)
    elif regex.search(r"\d{4}-\d\d-\d\d", converted := convert_dates(expected)):
        answer, expected = convert_dates(answer), converted
    tokens, expected_tokens = tokenize(answer), _strip_expected(tokenize(expected), parsed_question)
    if not tokens or not expected_tokens:
        return Verdict.WRONG
    if is_same_value(tokens, expected_tokens, parsed_question):
        return Verdict.CORRECT
    if len(tokens) <= MAX_SENTENCE_TOKENS:
        marked = mark_expected(tokens, expected_tokens, parsed_question)
        if has_single_reading(marked, parsed_question):
            return Verdict.CORRECT
    return Verdict.UNCLEAR if _may_be_correct(tokens, expected_tokens) else Verdict.WRONG


def _strip_expected(tokens: list[Token], question: ParsedQuestion) -> list[Token]:
    """Remove a leading "the", a final full stop, and a counted noun that the question names."""
    if len(tokens) > 1 and tokens[-1].key == ".":
        tokens = tokens[:-1]
    if (
        len(tokens) == 2
        and tokens[0].number is not None
        and get_stems(tokens[1:]) == question.phrase
    ):
        return tokens[:1]
    return tokens[1:] if len(tokens) > 1 and tokens[0].key == "the" else tokens


def _may_be_correct(tokens: list[Token], expected: list[Token]) -> bool:
    """Return whether an answer that was not accepted has enough in common to need a review."""
    first = expected[0]
    if len(expected) == 1 and first.key in BOOLEANS:
        return tokens[0].key not in BOOLEANS - {first.key}
    if len(expected) == 1 and first.number is not None:
        return any(_may_be_same_quantity(token, first) for token in tokens)
    words, expected_words = _get_unaccented_words(tokens), _get_unaccented_words(expected)
    return bool(words and expected_words) and (expected_words <= words or words <= expected_words)


def _get_unaccented_words(tokens: list[Token]) -> set[str]:
    keys = (unicodedata.normalize("NFD", token.key) for token in tokens if token.is_word)
    return {regex.sub(r"\p{Mn}", "", key) for key in keys}


def _may_be_same_quantity(token: Token, expected: Token) -> bool:
    """Match the same number with more decimals, and any number in a convertible unit."""
    if token.number is None or expected.number is None:
        return False
    decimal_count = len(expected.digits.partition(".")[2])
    rounded = round(token.number, decimal_count) if decimal_count else token.number
    if token.unit and expected.unit and token.unit != expected.unit:
        return token.unit.dimension == expected.unit.dimension and rounded != expected.number
    return rounded == expected.number
