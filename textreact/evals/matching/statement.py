"""Decide whether one clause states the expected answer and nothing else.

Every word must be a function word or come from the question, in the question's order, and the
expected answer must fill the slot that the question leaves open.
"""

from dataclasses import replace
from itertools import pairwise

from textreact.evals.matching.lexicon import FUNCTION_WORDS, PHRASES, WORDS, get_stem, get_words
from textreact.evals.matching.question import QUESTION_WORDS, ParsedQuestion, get_stems, is_content
from textreact.evals.matching.tokens import Token

DOUBT_WORDS = get_words("negation", "hedge", "contrast")
LABELS = get_words("answer", "generic", "measuring", "remainder")
_NUMBER_VERBS = get_words("possession", "measuring")
_QUALIFIERS = get_words("negation", "qualifier")
# These change a relation, as in "wrote to Emma", so they must come from the question.
_RELATIONS = frozenset(["to", "with", "by"])
_ENGLISH_ARTICLES = ("the", "a", "an")


def is_statement(clause: list[Token], question: ParsedQuestion) -> bool:
    index = max((index for index, token in enumerate(clause) if token.is_expected), default=None)
    if index is None:
        return False
    value = clause[index]
    before = _simplify_before(clause[:index], value, question)
    after = _simplify_after(clause[index + 1 :], value, question)
    if value.key in FUNCTION_WORDS | DOUBT_WORDS:
        # These also occur as ordinary words: "It is a", "A planet", "No idea".
        is_option = value.text == "A" and [token.key for token in after[:1]] == ["is"]
        if (before and value.text in FUNCTION_WORDS) or (after and not is_option):
            return False
    if value.number is not None and _is_calculation(before, after, question):
        return True
    if _names_other_attribute(before, value, question):
        return False
    if _has_implied_subject(before, value, after, question):
        return True
    if _is_passive(before, question):
        return not after and follows_question(before[:-2], question)
    return (
        follows_question(before, question)
        and follows_question([token for token in after if token.key != "than"], question)
        and _can_precede(before, value, question)
        and _can_follow(after, value, question, is_subject=not before)
        and _addresses_question(before, value, after, question)
        and _keeps_qualifiers(before + after, question)
        and (_is_state(value) or _keeps_tense(before + after, question))
    )


def is_arithmetic(tokens: list[Token]) -> bool:
    """Return whether `tokens` are two or more numbers and the operators between them."""
    others = [token.key for token in tokens if token.number is None]
    has_operator = not FUNCTION_WORDS.union(["and"]).issuperset(others)
    return len(tokens) - len(others) >= 2 and has_operator and WORDS["operator"].issuperset(others)


def _simplify_before(tokens: list[Token], value: Token, question: ParsedQuestion) -> list[Token]:
    """Remove the words before `value` that cannot change the statement's meaning."""
    tokens = _normalize_words(tokens, question)
    keys = [token.key for token in tokens]
    if "that" in keys and WORDS["attribution"].issuperset(keys[: keys.index("that")] or ["?"]):
        tokens = tokens[keys.index("that") + 1 :]  # "The search shows that"
    if value.number is not None:
        if keys[-3:] == ["a", "total", "of"]:
            tokens = tokens[:-3]
        elif tokens and keys[-1] in WORDS["approximation"]:
            tokens = tokens[:-1]
    else:
        if tokens and (keys[-1] in WORDS["honorific"] or _is_category(tokens[-1], value, question)):
            tokens = tokens[:-1]
        if tokens and (tokens[-1].text in WORDS["article"] or tokens[-1].key in _ENGLISH_ARTICLES):
            tokens = tokens[:-1]  # Other capitalized articles may be part of a name: "El Salvador".
    for phrase in PHRASES["copula"]:
        if [token.key for token in tokens[-len(phrase) :]] == phrase:
            return [*tokens[: -len(phrase)], Token("is", "is")]
    return tokens


def _simplify_after(tokens: list[Token], value: Token, question: ParsedQuestion) -> list[Token]:
    """Remove the words after `value` that cannot change the statement's meaning."""
    tokens = _normalize_words(tokens, question)
    if tokens and (
        (value.unit and tokens[0].key in WORDS["dimension"])
        or _is_category(tokens[0], value, question)
        or _is_counted_noun(tokens[0], value, question)
    ):
        tokens = tokens[1:]
    keys = [token.key for token in tokens]
    if keys[-2:] in (["in", "total"], ["in", "all"]):
        return tokens[:-2]
    if "in" not in question.stems:  # A time or a scope that the question leaves open.
        if keys[-3:] == ["in", "the", "world"]:
            return tokens[:-3]
        if keys[-2:-1] == ["in"] and is_year(tokens[-1]) and question.is_past_tense:
            return tokens if value.number is not None else tokens[:-2]
    return tokens[:-1] if tokens and tokens[-1].key in WORDS["final_copula"] else tokens


def _is_category(token: Token, value: Token, question: ParsedQuestion) -> bool:
    """Match the second word of "Pacific Ocean" after a question that asks for an ocean."""
    common_nouns = get_stems([other for other in question.tokens if other.text.islower()])
    categories = {*question.phrase, *question.focus[-1:]}.intersection(common_nouns)
    return value.is_capitalized and token.is_capitalized and get_stem(token.key) in categories


def _is_counted_noun(token: Token, value: Token, question: ParsedQuestion) -> bool:
    """Match the plural in "12 eggs", unless the question asks for another noun or a unit."""
    is_plural = token.text.islower() and token.key.endswith("s")
    return (
        value.number is not None
        and (is_plural or token.key in WORDS["counter"])
        and not token.key.endswith(("ss", "us", "ths"))
        and token.key not in FUNCTION_WORDS | DOUBT_WORDS | WORDS["multiplier"]
        and question.is_english
        and not (value.unit or question.phrase or question.get_requested_unit())
    )


def _normalize_words(tokens: list[Token], question: ParsedQuestion) -> list[Token]:
    """Remove neutral adverbs, and replace a noun such as "painter" with the question's verb."""
    verb = question.verb or ""
    return [
        replace(token, key=verb) if verb and token.key in (f"{verb}er", f"{verb}or") else token
        for token in tokens
        if token.text not in WORDS["adverb"]
    ]


def is_year(token: Token) -> bool:
    return len(token.text) == 4 and token.text.isdecimal()


def _is_calculation(before: list[Token], after: list[Token], question: ParsedQuestion) -> bool:
    """Match "613 * 29 = VALUE" and "VALUE is the product of 613 and 29"."""
    if before and not after:
        is_variable = [token.key for token in before] == ["x", "="] and "=" in question.stems
        return is_variable or (before[-1].key in WORDS["copula"] and is_arithmetic(before[:-1]))
    given = {token.number for token in question.all_tokens} | {None}
    return (
        not before
        and [token.key for token in after[:2]] == ["is", "the"]
        and is_arithmetic(after)
        and all(token.number in given for token in after)
    )


def _names_other_attribute(before: list[Token], value: Token, question: ParsedQuestion) -> bool:
    """Match "It costs VALUE" after a question about a count, and "It weighs VALUE" with no unit."""
    keys = {token.key for token in before if get_stem(token.key) not in question.stems}
    if keys & WORDS["money"]:
        return not question.has_word(WORDS["money"] | {"much", "total", "pay", "worth"})
    return bool(keys & WORDS["measuring"]) and not value.unit


def _has_implied_subject(
    before: list[Token], value: Token, after: list[Token], question: ParsedQuestion
) -> bool:
    """Match "The order was VALUE" after "Status?", and "Ann has VALUE pens" after "How many pens?".

    Such a question names no subject, so the answer has to supply one.
    """
    keys = [token.key for token in before]
    if (
        not question.tokens
        or sum(map(is_content, question.tokens)) > 1
        or not DOUBT_WORDS.isdisjoint(keys)
    ):
        return False
    if not after and get_stems(before) == (question.focus or question.phrase) != []:
        return value.number is not None  # "Version 3.11"
    if not after and keys[:1] + keys[2:4] + keys[5:] == ["the", "of", "the", "is"]:
        return get_stems(before[1:2]) == question.focus  # "The volume of the cube is VALUE"
    if value.number is not None:
        has_noun = bool(after) and get_stems(after) == question.phrase
        is_measure = keys[:1] == ["the"] and len(keys) == 3 and keys[2] in WORDS["measuring"]
        return keys[1:] == ["has"] if has_noun else is_measure and not after
    has_copula = keys[2:] in (["is"], ["was"], ["has", "been"])
    return _is_state(value) and not after and keys[:1] == ["the"] and has_copula


def _is_passive(before: list[Token], question: ParsedQuestion) -> bool:
    """Match "Emma was written by VALUE" after "Who wrote Emma?"."""
    return (
        len(before) > 3
        and before[-3].key in WORDS["copula"]
        and get_stems(before[-2:]) == [question.verb, "by"]
        and not question.has_word(_QUALIFIERS)
    )


def follows_question(tokens: list[Token], question: ParsedQuestion) -> bool:
    """Return whether the content of `tokens` is a subsequence of the question."""
    unordered = (FUNCTION_WORDS | LABELS) - _RELATIONS.difference(question.stems)
    unordered |= {f"{b.key}'s" for a, b in pairwise(question.tokens) if a.key == "of"}
    remaining = iter(question.stems)
    return all(
        token.key in unordered or stem in question.phrase or stem in remaining
        for token, stem in zip(tokens, get_stems(tokens), strict=True)
    ) and not any(token.key in ("or", "?") for token in tokens)


def _can_precede(before: list[Token], value: Token, question: ParsedQuestion) -> bool:
    """Return whether the last token of `before` leaves a slot for `value`."""
    if not before:
        return True
    if before[-1].key in WORDS["copula"]:
        return value.number is not None or before[0].key != "there"
    if before[-1].key in WORDS["locative"]:
        is_setting = question.has_word(get_words("setting", "locative"))
        return is_setting or not (question.is_english and question.tokens)
    if before[-1].key in _NUMBER_VERBS and not value.is_capitalized:
        return True
    if before[-1].key in DOUBT_WORDS | _QUALIFIERS or not is_content(before[-1]):
        return False
    # Either the value replaces the question word, or it is the object that a verb lacks.
    has_fronted_object = question.has_word(WORDS["auxiliary"]) and len(before) > 1
    return any(
        successor.key in QUESTION_WORDS
        or (has_fronted_object and successor.key in WORDS["preposition"] | {"?"})
        for successor in question.get_successors(before[-1])
    )


def _can_follow(
    after: list[Token], value: Token, question: ParsedQuestion, is_subject: bool
) -> bool:
    """Return whether `after` starts with a token that does not modify `value`."""
    if not after:
        return True
    first, stem = after[0], get_stem(after[0].key)
    if is_subject and first.key in WORDS["copula"]:
        # "Wellington was defeated" does not answer "Who defeated Napoleon?".
        is_passive = not question.has_word(WORDS["copula"]) and any(map(is_content, after[1:2]))
        # "Canberra is a capital" does not answer a question about the capital.
        is_indefinite = any(t.key in ("a", "an") and t.key not in question.stems for t in after)
        return not is_indefinite and (not is_passive or after[1].key in WORDS["answer"])
    if is_subject and (stem == question.verb or first.key in WORDS["possession"]):
        return True
    if first.key in WORDS["preposition"]:
        objects = [token.key for token in after[1:] if token.key not in WORDS["article"]][:1]
        successors = [token for token in question.get_successors(first) if token.number is None]
        return not is_subject and any([token.key] == objects for token in successors)
    if value.number is not None:
        return stem in question.phrase or first.key in WORDS["remainder"]
    return stem in question.phrase and not first.is_capitalized


def _addresses_question(
    before: list[Token], value: Token, after: list[Token], question: ParsedQuestion
) -> bool:
    """Reject a statement about something else that the question mentions."""
    is_choice = any(token.key == value.key.split()[0] for token in question.tokens)
    if before:
        subject = [t for t in before if is_content(t) and get_stem(t.key) not in question.phrase]
        return (
            not subject
            or (_is_state(value) and not is_choice)
            or subject[0].key in LABELS
            or not set(get_stems(subject)).isdisjoint(question.focus)
        )
    keys, stems = {token.key for token in after}, set(get_stems(after))
    if stems <= {*question.phrase, *map(get_stem, WORDS["remainder"])}:
        return True
    if keys & WORDS["answer"] and keys <= WORDS["answer"] | {"is", "the", "final"}:
        return True
    # The alternatives of "Which is larger, Oslo or Bergen?" need not be repeated.
    required = get_stems(question.predicate[: 1 if is_choice else None])
    return bool(required) and required[0] in stems and 2 * len(stems & {*required}) >= len(required)


def _is_state(value: Token) -> bool:
    """Return whether `value` can be a state, such as "cancelled", rather than a name."""
    return value.number is None and value.text.islower()


def _keeps_tense(tokens: list[Token], question: ParsedQuestion) -> bool:
    """Reject "Bonn was the capital" unless the question is about the past."""
    is_past_tense = any(token.key in ("was", "were") for token in tokens)
    is_neutral = not question.has_word(WORDS["copula"]) and all(
        token.key in FUNCTION_WORDS | LABELS for token in tokens
    )
    return not is_past_tense or question.is_past_tense or is_neutral


def _keeps_qualifiers(tokens: list[Token], question: ParsedQuestion) -> bool:
    """Return whether a restatement keeps each "not", "than" or "after" with its operand."""

    def find_qualifiers(tokens: list[Token]) -> set[tuple[str, str]]:
        stems = [get_stem(t.key) for t in tokens if is_content(t) or t.key in _QUALIFIERS]
        qualifiers = {get_stem(word) for word in _QUALIFIERS}
        return {pair for pair in pairwise([*stems, ""]) if pair[0] in qualifiers}

    is_restatement = any(
        token.key in WORDS["possession"]
        or (is_content(token) and token.key not in LABELS and stem not in question.phrase)
        for token, stem in zip(tokens, get_stems(tokens), strict=True)
    )
    return not is_restatement or find_qualifiers(question.tokens) <= find_qualifiers(tokens)
