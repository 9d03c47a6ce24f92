"""The `number`, `exact` and `f1` scorers, which keep signs, decimal points and symbols."""

from fractions import Fraction

from textreact.evals.matching import Verdict
from textreact.evals.matching.lexicon import WORDS
from textreact.evals.matching.tokens import Token, tokenize
from textreact.evals.scoring import compute_token_f1, is_exact_match

_PUNCTUATION = frozenset(".,;:!?'\"()[]\n")
_ALTERNATIVE_WORDS = frozenset(["or", "either", "maybe", "perhaps", "possibly", "could", "might"])
_LIST_SEPARATORS = frozenset([",", ";", "/", "\n", "and", "to"])


def match_last_number(answer: str, expected: str, question: str = "") -> Verdict:
    """Compare the last number of `answer` that is not in `question`, as is usual for GSM8K."""
    targets = [token for token in tokenize(expected) if token.number is not None]
    if len(targets) != 1:
        raise ValueError(f"expected={expected!r} is not one number")
    target, tokens = targets[0], tokenize(answer)
    numbers = [index for index, token in enumerate(tokens) if token.number is not None]
    numbers = [index for index in numbers if not tokens[index].digits[0].isalpha()] or numbers
    given = {token.number for token in tokenize(question)}
    new = [i for i in numbers if target.number in given or tokens[i].number not in given]
    if not new or not _is_equal_after_rounding(tokens[new[-1]], target):
        return Verdict.WRONG
    rivals = [index for index in numbers if not _is_equal_after_rounding(tokens[index], target)]
    is_denied = any(token.key in WORDS["negation"] for token in tokens[: new[-1]][-1:])
    is_hedged = rivals and any(token.key in _ALTERNATIVE_WORDS for token in tokens)
    is_listed = any(_is_list_gap(tokens[i + 1 : new[-1]]) for i in set(rivals) & set(new[-2:]))
    return Verdict.UNCLEAR if is_denied or is_hedged or is_listed else Verdict.CORRECT


def match_exactly(answer: str, expected: str) -> bool:
    """Return SQuAD's exact match, unless it depends on dropping a sign, separator or symbol."""
    return is_exact_match(answer, expected) and _get_terms(answer) == _get_terms(expected)


def compute_strict_f1(answer: str, expected: str) -> float:
    """Return SQuAD's F1 over terms that keep their signs, separators and symbols."""
    return compute_token_f1(_get_terms(answer), _get_terms(expected))


def _is_equal_after_rounding(token: Token, expected: Token) -> bool:
    """An expected value with two or more decimals is taken to be rounded."""
    assert token.number is not None and expected.number is not None
    if token.unit and expected.unit and token.unit != expected.unit:
        return False
    decimal_count = len(expected.digits.partition(".")[2])
    # A scale or an exponent, as in "1.25 million", makes the value exact.
    if decimal_count >= 2 and abs(expected.number) == tokenize(expected.digits)[0].number:
        return abs(token.number - expected.number) <= Fraction(1, 2 * 10**decimal_count)
    return abs(token.number - expected.number) <= abs(expected.number) / 10**15


def _is_list_gap(gap: list[Token]) -> bool:
    """Return whether `gap`, between two numbers, is at most a noun and a list separator."""
    keys = {token.key for token in gap}
    words = [token for token in gap if token.is_word and token.key not in _LIST_SEPARATORS]
    if keys & set("=*+×÷^"):
        return False
    return not words or (words == gap[:1] and bool(keys & _LIST_SEPARATORS))


def _get_terms(text: str) -> list[str]:
    tokens = [token for token in tokenize(text) if token.key not in _PUNCTUATION]
    return [
        "".join(filter(lambda character: character not in ".'-", token.key))
        if token.is_word and not any(map(str.isdecimal, token.key))
        else token.key
        for index, token in enumerate(tokens, 1)
        if token.key not in ("a", "an", "the") or index == len(tokens)
    ]
