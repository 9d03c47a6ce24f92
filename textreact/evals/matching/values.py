"""Find the expected answer among an answer's tokens."""

from dataclasses import replace

import regex

from textreact.evals.matching.lexicon import WORDS, get_words
from textreact.evals.matching.question import ParsedQuestion
from textreact.evals.matching.tokens import Token

BOOLEANS = get_words("affirmative", "negative")
# 5.000 is five thousand in many languages.
_AMBIGUOUS_GROUPING = regex.compile(r"[1-9]\d{0,2}\.\d{3}")
# 1990s is a decade, and 5m may be five million.
_AMBIGUOUS_SUFFIX = regex.compile(r"\d[a-z]$")


def mark_expected(
    tokens: list[Token], expected: list[Token], question: ParsedQuestion
) -> list[Token]:
    """Return `tokens` with each occurrence of `expected` merged into one `is_expected` token."""
    marked, index = [], 0
    while index < len(tokens):
        span = tokens[index : index + len(expected)]
        if is_same_value(span, expected, question):
            key = " ".join(token.key for token in span)
            first = span[0] if len(span) == 1 else Token(span[0].text, key)
            marked.append(replace(first, is_expected=True))
            index += len(span)
        else:
            marked.append(tokens[index])
            index += 1
    return marked


def is_same_value(tokens: list[Token], expected: list[Token], question: ParsedQuestion) -> bool:
    if len(tokens) != len(expected):
        return False
    return all(
        _is_same_word(token, other)
        if other.number is None
        else _is_same_number(token, other, question)
        and (token.unit == other.unit or len(expected) == 1)
        and _is_same_unit(token, other, question)
        for token, other in zip(tokens, expected, strict=True)
    )


def _is_same_word(token: Token, expected: Token) -> bool:
    """Case is ignored, except between short symbols such as Co and CO, or mW and MW."""
    if token.key != expected.key:
        return False
    is_symbol = sum(map(str.isalpha, expected.text)) <= 2 and expected.key not in BOOLEANS
    spellings = {token.text.replace(".", ""), expected.text.replace(".", "")}
    return not is_symbol or len(spellings) == 1 or token.key in spellings


def _is_same_number(token: Token, expected: Token, question: ParsedQuestion) -> bool:
    if token.number != expected.number:
        return False
    if token.digits == expected.digits:
        return True
    # The task may be to rewrite a number, as in "Simplify 6/8".
    is_copied = any(token.digits == other.digits for other in question.all_tokens)
    if is_copied or "/" in expected.digits or _AMBIGUOUS_GROUPING.fullmatch(token.digits):
        return False
    if "." in token.digits and "." in expected.digits and "," not in token.digits + expected.digits:
        differs_in_decimals = token.digits.lstrip("0") != expected.digits.lstrip("0")
        is_quantity = token.unit or expected.unit or question.has_word(WORDS["quantity"])
        return bool(is_quantity) or not differs_in_decimals
    return True


def _is_same_unit(token: Token, expected: Token, question: ParsedQuestion) -> bool:
    if token.unit == expected.unit:
        return True
    if token.unit is None:
        return expected.unit == question.get_requested_unit()
    return (
        expected.unit is None
        and not _AMBIGUOUS_SUFFIX.search(token.text)
        and question.allows_unit(token.unit)
    )
