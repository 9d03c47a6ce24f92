"""Decide whether the clauses around a statement of the expected answer leave it unchanged."""

from dataclasses import dataclass, field
from itertools import pairwise

from textreact.evals.matching.lexicon import FUNCTION_WORDS, PHRASES, WORDS, Unit, get_words
from textreact.evals.matching.question import ParsedQuestion, get_stems, is_content
from textreact.evals.matching.statement import (
    DOUBT_WORDS,
    follows_question,
    is_arithmetic,
    is_statement,
    is_year,
)
from textreact.evals.matching.tokens import Token
from textreact.evals.matching.values import BOOLEANS

_SENTENCE_ENDS = (".", "!", "\n")
_SEPARATORS = (*_SENTENCE_ENDS, ",", ";", "(", ")")
_COPULA = Token("is", "is")
_DASHES = ("-", "–", "—")


@dataclass
class _Clause:
    """Tokens, and the punctuation mark, "so" or "but" that separates them from the last clause."""

    separator: str
    tokens: list[Token] = field(default_factory=list)

    @property
    def keys(self) -> list[str]:
        return [token.key for token in self.tokens]


def has_single_reading(tokens: list[Token], question: ParsedQuestion) -> bool:
    """Return whether `tokens`, with the expected answer marked, state that answer and no other."""
    if [token.key for token in tokens[:1]] == ["("] and any(t.number for t in tokens[1:2]):
        return False  # In accounts, ($100) is negative.
    clauses = [clause for clause in _split_clauses(_remove_conversion(tokens)) if clause.tokens]
    clauses = [clause for clause in clauses if not _is_filler(clause)]
    clauses = _remove_apposition(clauses, question)
    statements = [i for i, clause in enumerate(clauses) if is_statement(clause.tokens, question)]
    if not statements:
        return False
    for index in dict.fromkeys([statements[0], statements[-1]]):
        statement = clauses[index]
        if _is_introduction(clauses[:index], statement, question) and all(
            later_index in statements or _is_elaboration(clause, statement, question)
            for later_index, clause in enumerate(clauses[index + 1 :], index + 1)
        ):
            return True
    return False


def _remove_conversion(tokens: list[Token]) -> list[Token]:
    """Reduce "8,849 m (about 29,032 ft) high" to "8,849 m high"."""
    for index, value in enumerate(tokens):
        if value.is_expected and value.unit:
            following = tokens[index + 1 :]
            if len(following) > 1 and following[1].key in WORDS["approximation"]:
                del following[1]
            match following:
                case [Token(key="("), Token(unit=Unit() as unit), Token(key=")"), *remainder]:
                    if unit != value.unit and unit.dimension == value.unit.dimension:
                        return tokens[: index + 1] + remainder
    return tokens


def _split_clauses(tokens: list[Token]) -> list[_Clause]:
    clauses = [_Clause(".")]
    for token, following in pairwise([*tokens, Token(".", ".")]):
        current = clauses[-1].tokens
        follows_number = bool(current) and current[-1].number is not None
        if token.is_expected:
            current.append(token)
            if token.key in BOOLEANS and len(current) == 1 and following.text in WORDS["pronoun"]:
                clauses.append(_Clause(","))  # "Yes it is"
        elif token.key in _DASHES and current and not follows_number:
            # A dash can also be a sign, a grade's suffix, or a copula as in Russian.
            if following.is_expected and following.number is None:
                current.append(_COPULA)
            elif following.is_expected or not following.is_word:
                current.append(token)
            else:
                clauses.append(_Clause(","))
        elif token.key in _SEPARATORS and not (token.key == "!" and follows_number):
            clauses.append(_Clause(token.key if current else clauses[-1].separator))
        elif (
            token.key == "because" or (token.key, following.key) == ("rather", "than")
        ) and current:
            clauses.append(_Clause(",", [token]))
        elif token.key in WORDS["conclusion"] and not current:
            clauses[-1].separator = "so"
        elif token.key == "and" and not current and following.text in ("the", "it"):
            clauses[-1].separator = "."
        elif token.key == "but" and not current and len(clauses) > 1:
            clauses[-1].separator = "but"
        else:
            current.append(token)
    return clauses


def _is_filler(clause: _Clause) -> bool:
    """Match "Sure" and "According to the search results"."""
    if any(token.is_expected for token in clause.tokens):
        return False
    if any(clause.keys[: len(phrase)] == phrase for phrase in PHRASES["closing"]):
        return True
    is_attribution = clause.keys[0] in ("according", "based", "from", "after", "i")
    return WORDS["attribution" if is_attribution else "interjection"].issuperset(clause.keys)


def _remove_apposition(clauses: list[_Clause], question: ParsedQuestion) -> list[_Clause]:
    """Reduce "Jane Austen, an English novelist, wrote it" to "Jane Austen wrote it"."""
    if len(clauses) < 3 or not question.is_english:
        return clauses
    subject, apposition, predicate = clauses[:3]
    joined = _Clause(subject.separator, subject.tokens + predicate.tokens)
    is_apposition = (
        subject.tokens[-1].is_expected
        and subject.tokens[-1].is_capitalized
        and {apposition.separator, predicate.separator} <= {",", "(", ")"}
        and apposition.tokens[0].text in ("a", "an", "the", "who", "which")
        and DOUBT_WORDS.isdisjoint(apposition.keys)
        and is_statement(joined.tokens, question)
    )
    return [joined, *clauses[3:]] if is_apposition else clauses


def _is_introduction(clauses: list[_Clause], statement: _Clause, question: ParsedQuestion) -> bool:
    """Return whether `clauses`, which precede `statement`, only lead up to it."""
    clauses = [
        clause
        for clause in clauses
        if not (_is_exclusion(clause) or _is_setting(clause, question) or _is_equation(clause))
    ]
    keys = {key for clause in clauses for key in clause.keys}
    if not clauses:
        return True
    if not question.is_english or keys & {"answer", "correct", "solution"}:
        return False
    if statement.separator == "but":  # "Many think it is Sydney, but it is Canberra."
        return len(clauses) == 1 and bool(keys & WORDS["belief"]) and "i" not in keys
    if keys & WORDS["hedge"]:
        return False
    if statement.separator == "so":
        # A bare value after a claim about the question's subject would be a second answer.
        return len(statement.tokens) > 1 or keys.isdisjoint(question.focus)
    # Without "so", the statement must be a sentence that names what it answers.
    topic = {*question.focus[:1], "answer"}
    return (
        statement.separator in _SENTENCE_ENDS
        and not topic.isdisjoint(get_stems(statement.tokens))
        and not keys & DOUBT_WORDS
        and all(topic.isdisjoint(get_stems(clause.tokens)) for clause in clauses)
        and all(len(clause.tokens) > 3 for clause in clauses)
    )


def _is_exclusion(clause: _Clause) -> bool:
    """Match "not Lyon" and "it is not 12"."""
    last = clause.tokens[-1]
    return (
        clause.keys[:-1] in (["not"], ["it", "is", "not"], ["rather", "than"])
        and not last.is_expected
        and (last.number is not None or (last.text.istitle() and is_content(last)))
        and last.key not in DOUBT_WORDS | WORDS["answer"]
    )


def _is_setting(clause: _Clause, question: ParsedQuestion) -> bool:
    """Match "In total", and "In Paris" after a question that has those words."""
    if len(clause.tokens) != 2 or clause.keys[0] != "in":
        return False
    successors = [token.key for token in question.get_successors(clause.tokens[0])]
    is_choice = question.has_word(WORDS["conjunction"])
    return clause.keys[1] in ("total", "all") or (clause.keys[1] in successors and not is_choice)


def _is_equation(clause: _Clause) -> bool:
    """Match an equation whose result is the expected answer."""
    has_result = not WORDS["copula"].isdisjoint(clause.keys)
    return is_arithmetic(clause.tokens) and has_result and clause.tokens[-1].is_expected


def _is_elaboration(clause: _Clause, statement: _Clause, question: ParsedQuestion) -> bool:
    """Return whether `clause`, which follows `statement`, only adds detail."""
    value = next(token for token in reversed(statement.tokens) if token.is_expected)
    if clause.separator == "but":
        return False
    if value.key in BOOLEANS:
        return _is_boolean_elaboration(clause, value, question)
    if _is_exclusion(clause):
        return True
    if value.is_capitalized and (_is_region(clause, question) or _is_measurement(clause)):
        return True
    if value.number is not None and _is_derivation(clause):
        return True
    if _is_restatement(clause, value, question):
        return True
    is_concession = clause.keys[0] in WORDS["concession"]
    if not question.is_english or not DOUBT_WORDS.isdisjoint(clause.keys[is_concession:]):
        return False
    is_cause = clause.tokens[0].text in WORDS["cause"]
    if value.number is not None:
        is_sentence = len(statement.tokens) > 1
        return (is_sentence or is_cause) and _is_number_detail(clause, value, question)
    # A free-form description could retract a bare value, so it needs a full statement before it.
    is_full = any(is_content(token) for token in statement.tokens if not token.is_expected)
    is_description = value.is_capitalized and is_full and _is_fact(clause)
    return (is_cause or is_description) and not _has_rival(clause, question)


def _is_restatement(clause: _Clause, value: Token, question: ParsedQuestion) -> bool:
    """Match the end of "Paris, the capital of France" and "Paris, which is the capital"."""
    if clause.keys[:2] in (["which", "is"], ["who", "is"]):
        return is_statement([value, *clause.tokens[1:]], question)
    return clause.keys[0] == "the" and is_statement([value, _COPULA, *clause.tokens], question)


def _is_fact(clause: _Clause) -> bool:
    """Match a description that names something, unlike a verdict such as "which is absurd"."""
    if clause.keys[0] in WORDS["concession"]:  # "although Sydney is larger"
        return clause.keys[2:3] == ["is"] and clause.tokens[1].is_capitalized
    if clause.keys[0] == "with":
        return any(token.number is not None for token in clause.tokens[1:3])
    return (
        clause.keys[0] in WORDS["description"]
        and len(clause.tokens) > 2
        and not clause.tokens[1].is_capitalized  # "the Hague" is another item of a list.
        and any(
            token.is_capitalized or token.number is not None or token.key in WORDS["generic"]
            for token in clause.tokens[1:]
        )
    )


def _is_measurement(clause: _Clause) -> bool:
    """Match "(6,650 km)" and "at 8,849 m", which cannot be the rival of a name."""
    return bool(clause.tokens[-1].unit) and clause.keys[:-1] in ([], ["at"])


def _is_region(clause: _Clause, question: ParsedQuestion) -> bool:
    """Match the end of "Paris, France" after a question about the capital of France."""
    keys = [token.key for token in question.tokens]
    return (
        clause.separator == ","
        and not question.has_word(WORDS["conjunction"])
        and any(
            keys[index] == "the" and keys[index + 2] in ("of", "in")
            for index in range(len(keys) - 3)
            if keys[index + 3 : -1] == clause.keys
        )
    )


def _has_rival(clause: _Clause, question: ParsedQuestion) -> bool:
    """Return whether `clause` could name another answer, as in "it is Sydney"."""
    tokens = [token for token in clause.tokens if token.key not in WORDS["article"]]
    topic = {*question.focus[:1], "answer"}
    return not topic.isdisjoint(get_stems(tokens)) or any(
        first.key in WORDS["copula"] and second.is_capitalized and not second.is_expected
        for first, second in pairwise(tokens)
    )


def _is_derivation(clause: _Clause) -> bool:
    """Match "(613 * 29)" and "because 3 + 4 = VALUE"."""
    if clause.keys[:2] in (["which", "is"], ["that", "is"]):
        body = clause.tokens[2:]
    elif clause.keys[0] in WORDS["cause"]:
        body = clause.tokens[1:]
    else:
        body = clause.tokens if clause.separator == "(" else []
    if not is_arithmetic(body) or body[0].number is None:
        return False
    return body[-1].is_expected or all(token.key not in WORDS["copula"] for token in body)


def _is_number_detail(clause: _Clause, value: Token, question: ParsedQuestion) -> bool:
    """Match a cause, a circumstance or a comparison in which no number can replace `value`."""
    match clause.keys:
        case ["which" | "that", "is", _, comparative, "than", _]:
            return comparative in WORDS["comparative"] and clause.tokens[-1].is_capitalized
    given = {token.number for token in question.all_tokens}
    connectives = get_words("cause", "detail") | ({"when", "after"} if is_year(value) else set())
    return clause.tokens[0].text in connectives and all(
        token.number is None
        or token.is_expected
        or (token.number in given and clause.keys[0] in WORDS["cause"])
        or (previous.key in ("in", "of") and is_year(token) and not is_year(value))
        or _has_other_dimension(token, value)
        for previous, token in pairwise(clause.tokens)
    )


def _has_other_dimension(token: Token, value: Token) -> bool:
    if token.unit and value.unit:
        return token.unit.dimension != value.unit.dimension
    return bool(token.unit) and is_year(value)


def _is_boolean_elaboration(clause: _Clause, value: Token, question: ParsedQuestion) -> bool:
    """Match an English clause that repeats the question with the polarity of a yes or no."""
    keys = clause.keys
    negations = [key for key in keys if key in WORDS["negation"] or key == "out"]
    tokens = [token for token in clause.tokens if token.key not in negations]
    if not question.is_english or any(t.key in DOUBT_WORDS | BOOLEANS | {"0"} for t in tokens):
        return False
    if {"was", "were"} & {*keys} and not question.is_past_tense:
        return False
    content = [token for token in tokens if token.key not in WORDS["auxiliary"] | FUNCTION_WORDS]
    ignored = get_words("adverb", "counter") | {"both"}
    words = [token for token in content if token.number is None and token.key not in ignored]
    is_repetition = follows_question(words, question)
    is_sentence = len(tokens) > 1 and {"answer", "result"}.isdisjoint(keys)
    return is_sentence and is_repetition and len(negations) == (value.key in WORDS["negative"])
