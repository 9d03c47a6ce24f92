"""Decoding grammar rules for free text that contains no step label.

GBNF has no negation, so text is generated word by word, and a label word cannot be followed by a
colon.
"""

import string

from textreact.text.decoding.cfg import (
    Chars,
    Grammar,
    Node,
    choose,
    concatenate,
    make_optional,
    repeat,
)
from textreact.text.decoding.values import CONTROLS, DIGIT, NAME_CHARS

MAX_THOUGHT_WORDS = 250
MAX_CLAUSE_WORDS = 30
OPENING_GAP = "..."
MAX_WORD_LETTERS = 40
MAX_BLANK_LINES = 2

_LETTER = Chars(string.ascii_letters)
_IN_LINE = Chars(CONTROLS.replace("\t", ""), negated=True)
_SPACES = " \t\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_UNPAIRED = _IN_LINE.exclude('[]"')
_COLONS = ":："
# Characters allowed between a label word and its colon, as in "**Action 2** :".
_FILLER = " \t*_#" + string.digits
_STEP_LABELS = ("thought", "action", "observation")
_SECOND_WORDS = ("answer", "input")
_ANSWER_LABELS = (*_STEP_LABELS, "final")


def build_thought(grammar: Grammar) -> Node:
    """Build one paragraph and its list items. A symbol or an ideograph counts as one word."""
    item = concatenate(repeat("\n", 1, 2), repeat(" ", 0, 4), Chars("-*•" + string.digits))
    # Neither "<" nor "{" may open a call, as in <tool_call> or {"name": ...
    less = concatenate("<", Chars(" =-" + string.digits))
    words = _WordRules(grammar, _STEP_LABELS + _SECOND_WORDS, MAX_WORD_LETTERS)
    after_brace = choose(
        _IN_LINE.exclude("<{\"' \t" + _LETTER.listed), concatenate(words.last, Chars("},^_("))
    )
    breaks = [item, less, concatenate("{", after_brace)]
    word = grammar.add_token("word", words.build_terminated_word(_IN_LINE.exclude("<{"), *breaks))
    return grammar.add_token(
        "thought", repeat(word, 0, MAX_THOUGHT_WORDS), make_optional(words.last)
    )


def build_opening(grammar: Grammar, opening: str) -> Node:
    """Build the text `opening`, in which each OPENING_GAP stands for a clause of the model's."""
    char = _IN_LINE.exclude("<{.,;" + _COLONS + _SPACES)
    # A word may have punctuation only inside, as in notes.txt or 14:30.
    inner = choose(char, concatenate(".", char), concatenate(DIGIT, Chars(",:"), DIGIT))
    word = concatenate(" ", repeat(inner, 1, MAX_WORD_LETTERS))
    first, *rest = f" {opening}".split(f" {OPENING_GAP}")
    clause = grammar.add_token("clause", repeat(word, 1, MAX_CLAUSE_WORDS)) if rest else ""
    return concatenate(first, *(concatenate(clause, ".", text) for text in rest))


def build_answer(grammar: Grammar, chat_model: bool) -> Node:
    """Build the text after "Final Answer:". Outside code fences, no line starts with a label."""
    rest = repeat(_IN_LINE)
    indent = repeat(Chars(" \t"), 0, 80)
    unfenced = concatenate(repeat("`", 0, 2), _IN_LINE.exclude("` \t"), rest)
    code = grammar.add_token("code", indent, choose(unfenced, repeat("`", 0, 2)), "\n")
    fence = grammar.add_token(
        "fence", "```", repeat(_IN_LINE.exclude("`")), "\n", repeat(code), indent, "```"
    )
    labels = _ANSWER_LABELS if chat_model else (*_ANSWER_LABELS, "human")
    line = choose(fence, _build_unlabelled_line(grammar, labels, _IN_LINE, rest))
    below = grammar.add_token("below", _build_line_break(grammar), indent, line)
    beside = choose(fence, concatenate(repeat("`", 0, 2), _IN_LINE.exclude("`" + _SPACES), rest))
    first = choose(concatenate(" ", beside), concatenate(make_optional(" "), below))
    # A base model continues with a new question. The parser drops it if a label follows.
    number = make_optional(" ", repeat(DIGIT, 1, 3))
    label = choose(concatenate("Thought", number, ":"), "Final Answer:")
    ending = make_optional(
        _build_line_break(grammar), make_optional("Question:", rest, "\n", label)
    )
    return grammar.add_token("answer", first, repeat(below), ending)


def build_bracketed_answer(grammar: Grammar) -> Node:
    """Build the content of `Finish[...]`: lines with balanced brackets or quotation marks."""

    def build_text(pair: Node, rest: Node) -> Node:
        line = _build_unlabelled_line(grammar, _ANSWER_LABELS, _UNPAIRED, rest)
        lines = repeat(concatenate(_build_line_break(grammar), repeat(" ", 0, 80), line))
        return concatenate(choose(_UNPAIRED.exclude(_SPACES), pair), rest, lines)

    return grammar.add_token(
        "finish", choose(*(build_text(*kind) for kind in _build_balanced_runs(grammar)))
    )


def build_bare_argument(grammar: Grammar) -> Node:
    """Build the content of `search[...]`: one line that starts with no literal or `name=`."""
    word = concatenate(repeat(Chars(NAME_CHARS), 1), repeat(" "))

    def build_text(pair: Node, rest: Node) -> Node:
        opening = choose(
            _UNPAIRED.exclude("{'`" + NAME_CHARS + _SPACES),
            concatenate(word, choose(_UNPAIRED.exclude("= \t" + NAME_CHARS), pair)),
            concatenate(word, " ", Chars(NAME_CHARS)),
        )
        return concatenate(opening, rest)

    return grammar.add_token(
        "bare", choose(word, *(build_text(*kind) for kind in _build_balanced_runs(grammar)))
    )


def _build_balanced_runs(grammar: Grammar) -> list[tuple[Node, Node]]:
    """Build (pair, text with such pairs) for brackets and for quotation marks.

    One text cannot contain both, because the parser could read a bracket as part of a string.
    """
    plain = repeat(_UNPAIRED)
    brackets = concatenate("[", repeat(choose(_UNPAIRED, concatenate("[", plain, "]"))), "]")
    # After one of these signs, the parser would take a closing quotation mark for an opening one.
    quotes = concatenate('"', make_optional(plain, _UNPAIRED.exclude("{(=: ")), '"')
    inches = make_optional(DIGIT, '"', plain)
    return [
        (brackets, grammar.add_token("bracketed", repeat(choose(_UNPAIRED, brackets)))),
        (quotes, grammar.add_token("quoting", repeat(choose(_UNPAIRED, quotes)), inches)),
    ]


def _build_line_break(grammar: Grammar) -> Node:
    blank = concatenate(repeat(" ", 0, 8), "\n")
    return grammar.add_token("break", "\n", repeat(blank, 0, MAX_BLANK_LINES))


def _build_unlabelled_line(
    grammar: Grammar, labels: tuple[str, ...], char: Chars, rest: Node
) -> Node:
    words = _WordRules(grammar, labels, None)
    marks = "*_#>-`+•–.)" + string.digits
    opening = choose(
        words.last, concatenate(words.build_terminated_word(char, not_first=marks + _SPACES), rest)
    )
    # Three backticks would open a fence.
    mark = choose(
        Chars(marks).exclude("`"), concatenate(repeat("`", 1, 2), Chars(marks + " ").exclude("`"))
    )
    decoration = concatenate(mark, repeat(choose(mark, Chars(" \t"))))
    ticked = concatenate(repeat("`", 0, 2), opening)
    return grammar.add_token("line", choose(ticked, concatenate(decoration, make_optional(ticked))))


class _WordRules:
    """Runs of ASCII letters, of which `labels`, in any case, cannot be followed by a colon."""

    def __init__(self, grammar: Grammar, labels: tuple[str, ...], max_letters: int | None) -> None:
        tail = grammar.add_token("letters", repeat(_LETTER, 0, max_letters))
        chained = tuple(dict.fromkeys(labels + _SECOND_WORDS))

        def build_word_except(words: tuple[str, ...]) -> Node:
            return grammar.add_word_except(words, _LETTER, tail, fold=True)

        def build_word_choice(words: tuple[str, ...]) -> Node:
            spelled = (concatenate(*(Chars(c + c.upper()) for c in word)) for word in words)
            return grammar.add_token("label", choose(*spelled))

        filler = grammar.add_token("filler", repeat(Chars(_FILLER), 1, 24))
        label = concatenate(
            build_word_choice(labels), repeat(concatenate(filler, build_word_choice(chained)), 0, 3)
        )
        self.label = grammar.add_token("labels", label, make_optional(filler))
        self.plain = choose(
            build_word_except(labels), concatenate(label, filler, build_word_except(chained))
        )
        self.last = grammar.add_token("last", choose(self.plain, self.label))

    def build_terminated_word(self, char: Chars, *breaks: Node, not_first: str = "") -> Node:
        """Build a word with its terminating symbol, or a symbol alone."""
        sign = char.exclude(_LETTER.listed)
        return choose(
            sign.exclude(not_first),
            concatenate(self.plain, sign),
            concatenate(self.label, sign.exclude(_FILLER + _COLONS)),
            *([concatenate(make_optional(self.last), choose(*breaks))] if breaks else []),
        )
