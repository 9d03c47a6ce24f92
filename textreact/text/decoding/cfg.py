"""A context-free grammar as a tree, rendered in llguidance's Lark syntax or in GBNF.

llguidance has a greedy lexer that never backtracks, and GBNF has no lexer. The two outputs are
equivalent provided that no token can extend into the start of its successor.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Union

Syntax = Literal["lark", "gbnf"]
Node = Union[str, "Chars", "Ref", "Sequence", "Choice", "Repeat"]


@dataclass(frozen=True)
class Chars:
    """One of the characters listed or, if `negated`, any other."""

    listed: str
    negated: bool = False

    def exclude(self, excluded: str) -> "Chars":
        if self.negated:
            return Chars(self.listed + excluded, negated=True)
        return Chars("".join(char for char in self.listed if char not in excluded))


@dataclass(frozen=True)
class Ref:
    name: str


@dataclass(frozen=True)
class Sequence:
    parts: tuple[Node, ...]


@dataclass(frozen=True)
class Choice:
    options: tuple[Node, ...]


@dataclass(frozen=True)
class Repeat:
    part: Node
    min_count: int
    max_count: int | None


def concatenate(*parts: Node) -> Node:
    kept = tuple(part for part in parts if part != "")
    return Sequence(kept) if len(kept) > 1 else next(iter(kept), "")


def choose(*options: Node) -> Node:
    """Return the alternation of `options`, in which "" is the empty alternative."""
    kept = tuple(dict.fromkeys(option for option in options if option != ""))
    choice = Choice(kept) if len(kept) > 1 else next(iter(kept), "")
    return make_optional(choice) if "" in options else choice


def repeat(part: Node, min_count: int = 0, max_count: int | None = None) -> Node:
    return "" if part == "" or max_count == 0 else Repeat(part, min_count, max_count)


def make_optional(*parts: Node) -> Node:
    return repeat(concatenate(*parts), 0, 1)


class Grammar:
    """Named definitions. Equal definitions share a name, which keeps large toolsets small."""

    def __init__(self) -> None:
        self.definitions: dict[Ref, Node] = {}
        self._names: dict[tuple[str, Node], Ref] = {}

    def add_token(self, hint: str, *parts: Node) -> Node:
        """Define a terminal. `parts` may refer to other terminals, but not to rules."""
        return self.add_rule(hint.upper(), *parts)

    def add_rule(self, hint: str, *parts: Node) -> Node:
        if (body := concatenate(*parts)) == "":
            return body
        if (hint, body) not in self._names:
            ref = self._names[hint, body] = self.declare(hint)
            self.definitions[ref] = body
        return self._names[hint, body]

    def add_word_except(
        self,
        words: Iterable[str],
        alphabet: Chars,
        tail: Node,
        *,
        fold: bool = False,
        not_first: str = "",
    ) -> Node:
        """Define a terminal for a proper prefix of `words`, or a word that diverges and ends in
        `tail`.
        """
        endings: dict[str, list[str]] = {}
        for word in filter(None, words):
            if (first := word[0]) in alphabet.listed:
                endings.setdefault(first + first.upper() if fold else first, []).append(word[1:])
        options = [concatenate(alphabet.exclude("".join(endings) + not_first), tail)]
        for first, rests in endings.items():
            rest = self.add_word_except(rests, alphabet, tail, fold=fold)
            options.append(concatenate(Chars(first), rest if "" in rests else make_optional(rest)))
        # One terminal per letter, because llguidance limits the nesting depth of parentheses.
        return self.add_token("other", choose(*options))

    def declare(self, hint: str) -> Ref:
        """Reserve a name for a recursive rule, whose body is assigned in `definitions` later."""
        ref = Ref(f"{hint}{len(self.definitions)}")
        self.definitions[ref] = ""
        return ref

    def render(self, start: Node, syntax: Syntax) -> str:
        """Render the definitions that are reachable from `start`, in breadth-first order."""
        top, sign = {"lark": ("start", ":"), "gbnf": ("root", " ::=")}[syntax]
        used: dict[Ref, None] = {}
        lines = [f"{top}{sign} {_render_node(start, syntax, used)}\n"]
        while len(lines) <= len(used):
            for ref in list(used)[len(lines) - 1 :]:
                lines.append(
                    f"{ref.name}{sign} {_render_node(self.definitions[ref], syntax, used)}\n"
                )
        return "".join(lines)


def _render_node(node: Node, syntax: Syntax, used: dict[Ref, None]) -> str:
    def render_operand(part: Node, *weaker_types: type) -> str:
        text = _render_node(part, syntax, used)
        return f"({text})" if isinstance(part, weaker_types) else text

    match node:
        case str():
            return _quote_literal(node)
        case Chars(listed, negated):
            members = f"[{'^' * negated}{_render_ranges(listed)}]"
            return f"/{members}/" if syntax == "lark" else members
        case Ref(name):
            used[node] = None
            return name
        case Sequence(parts):
            return " ".join(render_operand(part, Choice) for part in parts)
        case Choice(options):
            return " | ".join(map(render_operand, options))
        case Repeat(part, min_count, max_count):
            signs = {(0, 1): "?", (0, None): "*", (1, None): "+"}
            sign = signs.get((min_count, max_count), f"{{{min_count},{max_count or ''}}}")
            return render_operand(part, Choice, Sequence, Repeat) + sign


def _quote_literal(text: str) -> str:
    # DEL is the only character that JSON leaves unescaped and llguidance rejects.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _render_ranges(chars: str) -> str:
    runs: list[list[str]] = []
    for char in sorted(set(chars)):
        if runs and ord(runs[-1][-1]) + 1 == ord(char):
            runs[-1][1:] = [char]
        else:
            runs.append([char])
    return "".join("-".join(map(_escape_class_member, run)) for run in runs)


def _escape_class_member(char: str) -> str:
    return char if char.isalnum() or not char.isascii() else f"\\x{ord(char):02x}"
