"""Load the reply grammar, tokenize a text, and feed the tokens to Lark's LALR parser."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree
from lark.lexer import Lexer
from platformdirs import user_cache_path

from textreact.text.parsing.errors import ParseException

MAX_CHARS = 1 << 20
MAX_DEPTH = 64
MAX_TOKENS = 50_000

Node = Tree[Token] | Token

# families.lark extends terminals of the other files, so it is last.
_GRAMMAR_FILES = (
    *("reply", "labels", "markup", "calls", "text"),
    *("arguments", "phrases", "detection", "families"),
)
_START_RULES = ["reply", "arguments", "bare_input", "phrase"]
# The first word of a terminal's name determines how it changes the nesting depth.
_DEPTH_CHANGES = {"OPEN": 1, "CLOSE": -1}


@dataclass
class TokenCounter:
    token_count: int = 0


_shared_counter: ContextVar[TokenCounter | None] = ContextVar("token_counter", default=None)


@contextmanager
def share_token_counter(counter: TokenCounter) -> Iterator[None]:
    """Count every text that is parsed in this context against one MAX_TOKENS limit."""
    previous = _shared_counter.set(counter)
    try:
        yield
    finally:
        _shared_counter.reset(previous)


@dataclass
class Source:
    """A text to parse. The lexer sets `overflow` to the index at which it exceeded a limit."""

    text: str
    disabled_terminals: frozenset[str] = frozenset()
    is_tool: Callable[[str], object] = bool
    """Validates the group named "tool" of a terminal that has one."""
    overflow: int | None = None
    counter: TokenCounter = field(default_factory=lambda: _shared_counter.get() or TokenCounter())


def parse_source(source: Source, start_rule: str) -> Tree[Token]:
    """Parse `source`. Only `start_rule="arguments"` can fail, with Lark's `UnexpectedToken`.

    Like Lark's contextual lexer, this tries only the terminals that the parser accepts next.
    Unlike it, this enforces the size limits and emits EMPTY_TOKEN when no terminal matches.
    """
    parser = _load_parser().parse_interactive(start=start_rule)
    text, counter, position, depth, name = source.text, source.counter, 0, 0, ""
    while True:
        counter.token_count += 1
        exceeds_limit = counter.token_count > MAX_TOKENS or depth > MAX_DEPTH
        if exceeds_limit and source.overflow is None and name != "CALLEE":  # It needs its bracket.
            source.overflow, text = position, text[:position]
        accepted = tuple(parser.choices())  # type: ignore[no-untyped-call]
        for name, pattern, depth_change in (
            _rank_terminals(accepted) if position < len(text) else ()
        ):
            found = pattern.match(text, position)
            if found and name not in source.disabled_terminals:
                if "tool" in pattern.groupindex and not source.is_tool(found["tool"]):
                    continue
                parser.feed_token(Token(name, found[0], position))
                position, depth = found.end(), max(depth + depth_change, 0)
                if name == "UNCLOSED_BLOCK":  # The search for its end scanned the whole text.
                    counter.token_count += len(text) // 500
                break
        else:
            if "EMPTY_TOKEN" not in accepted and position == len(text):
                tree: Tree[Token] = parser.feed_token(Token("$END", "", position))
                return tree
            parser.feed_token(Token("EMPTY_TOKEN", "", position))


@cache
def get_terminal(name: str) -> re.Pattern[str]:
    """Return the terminal `name` as a regular expression, compiled on first use."""
    pattern = _load_parser().get_terminal(name).pattern
    return re.compile(pattern.to_regexp(), re.IGNORECASE | re.MULTILINE)


def get_kind(node: Node) -> str:
    """Return the name of the terminal or rule of `node`."""
    return node.type if isinstance(node, Token) else node.data


def find_child(tree: Tree[Token], *kinds: str) -> Any:
    """Return the first child of `tree` whose kind is in `kinds`, or None."""
    return next((node for node in tree.children if get_kind(node) in kinds), None)


def get_start(node: Node) -> int:
    return (node.start_pos or 0) if isinstance(node, Token) else get_start(node.children[0])


def get_end(node: Node) -> int:
    return get_start(node) + len(node) if isinstance(node, Token) else get_end(node.children[-1])


def is_closed(tree: Tree[Token]) -> bool:
    return get_kind(tree.children[-1]) != "EMPTY_TOKEN"


def create_size_error(position: int) -> ParseException:
    return ParseException(
        "too_large", position, chars=MAX_CHARS, tokens=MAX_TOKENS, depth=MAX_DEPTH
    )


@cache
def _rank_terminals(accepted: tuple[str, ...]) -> list[tuple[str, re.Pattern[str], int]]:
    """Return (name, pattern, depth change) of the `accepted` terminals, by priority, then name."""
    terminals = [terminal for terminal in _load_parser().terminals if terminal.name in accepted]
    names = [t.name for t in sorted(terminals, key=lambda t: (-t.priority, t.name))]
    return [
        (name, get_terminal(name), _DEPTH_CHANGES.get(name.lstrip("_").partition("_")[0], 0))
        for name in names
    ]


@cache
def _load_parser() -> Lark:
    directory = files("textreact.grammars")
    grammar = "\n".join((directory / f"{name}.lark").read_text("utf-8") for name in _GRAMMAR_FILES)
    # The digest keeps two installed versions from overwriting each other's cache.
    digest = sha256(grammar.encode()).hexdigest()[:16]
    cache_path = user_cache_path("textreact") / "grammars" / f"{digest}.cache"
    with suppress(OSError):  # Lark works without a writable cache.
        cache_path.parent.mkdir(parents=True, exist_ok=True)
    return Lark(grammar, parser="lalr", lexer=_NullLexer, start=_START_RULES, cache=str(cache_path))


class _NullLexer(Lexer):
    """Replaces Lark's lexers, which reject zero-width terminals. See `parse_source`."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, *arguments: object) -> Iterator[Token]:
        return iter(())
