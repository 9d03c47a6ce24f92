"""Select the tools of a large toolset that match a request, by BM25."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate

import regex

from textreact.styles.trimming import estimate_text_tokens
from textreact.text.markup import defuse_tokens
from textreact.text.prompting.render import render_signature
from textreact.text.search_index import SearchIndex
from textreact.text.search_terms import find_query_terms
from textreact.text.types import ToolSpec

COLUMN_WEIGHTS = (3.0, 1.0, 0.5)
"""Of a tool's name, its description and its parameters."""
MIN_SELECTED_TOOLS = 3
MIN_RELATIVE_SCORE = 0.3
PREVIOUS_QUERY_WEIGHT = 0.3
MIN_KNOWN_TERM_RATIO = 0.3
SELECTION_BUDGET_RATIO = 0.25
NAMES_BUDGET_RATIO = 0.5
MAX_QUERY_CHARS = 1200
MAX_CACHED_QUERIES = 1024
_CAMEL_CASE_BOUNDARY = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")


@dataclass(frozen=True)
class Selection:
    names: tuple[str, ...]
    """The selected tools, best first."""
    is_weak: bool
    """Few words of the query occur in any tool, as when it is in another language."""


def exceeds_budget(specs: Sequence[ToolSpec], max_tokens: int) -> bool:
    """Whether the signatures of `specs` exceed `max_tokens`, and a selection could be shorter."""
    if len(specs) <= MIN_SELECTED_TOOLS:
        return False
    totals = accumulate(estimate_text_tokens(render_signature(spec)) for spec in specs)
    return any(total > max_tokens for total in totals)


class ToolIndex:
    """Selections and the list of names each take a fixed part of `max_tokens`."""

    def __init__(self, specs: Sequence[ToolSpec], max_tokens: int) -> None:
        self.signatures = {spec.name: defuse_tokens(render_signature(spec)) for spec in specs}
        self._names = list(self.signatures)
        self._max_selection_tokens = max_tokens * SELECTION_BUDGET_RATIO
        totals = list(accumulate(map(estimate_text_tokens, self._names)))
        self.listed_names = self._names[: sum(t <= max_tokens * NAMES_BUDGET_RATIO for t in totals)]
        self.has_few_names = totals[-1] <= self._max_selection_tokens / 3
        self._index = SearchIndex(map(_build_row, specs), COLUMN_WEIGHTS)
        self._select_cached = lru_cache(MAX_CACHED_QUERIES)(self._select_tools)

    def select_tools(self, query: str, previous_query: str = "") -> Selection:
        """`previous_query` only reorders the matches. It resolves a follow-up like "cancel it"."""
        return self._select_cached(_shorten_query(query), _shorten_query(previous_query))

    def _select_tools(self, query: str, previous_query: str) -> Selection:
        scores, previous_scores = self._score_tools(query), self._score_tools(previous_query)
        ranked = sorted(
            scores,
            key=lambda name: -scores[name] - PREVIOUS_QUERY_WEIGHT * previous_scores.get(name, 0),
        )
        is_weak = self._is_weak_query(query)
        names: list[str] = []
        token_count = 0
        for name in ranked:
            token_count += estimate_text_tokens(self.signatures[name])
            is_relevant = not is_weak and scores[name] >= MIN_RELATIVE_SCORE
            fits_budget = token_count <= self._max_selection_tokens
            if len(names) >= MIN_SELECTED_TOOLS and not (is_relevant and fits_budget):
                break
            names.append(name)
        return Selection(tuple(names), is_weak)

    def _score_tools(self, query: str) -> dict[str, float]:
        """Return the score of each matching tool, relative to the best."""
        scores = self._index.search(find_query_terms(query), len(self._names))
        best_score = max(scores.values(), default=1)
        return {self._names[row]: score / best_score for row, score in scores.items()}

    def _is_weak_query(self, query: str) -> bool:
        words = [term for term in find_query_terms(query) if not term.isdecimal()]
        known_count = sum(bool(self._index.search([word], 1)) for word in words)
        return known_count <= MIN_KNOWN_TERM_RATIO * len(words)


def _build_row(spec: ToolSpec) -> tuple[str, str, str]:
    parameters = render_signature(replace(spec, name="", description=""))
    return _add_camel_case_parts(spec.name), spec.description, _add_camel_case_parts(parameters)


def _add_camel_case_parts(text: str) -> str:
    """Keep the whole word too, so that both "getUser" and "get user" match."""
    words = filter(_CAMEL_CASE_BOUNDARY.search, text.split())
    return " ".join([text, *(_CAMEL_CASE_BOUNDARY.sub(" ", word) for word in words)])


def _shorten_query(text: str) -> str:
    """The request in a long message usually precedes or follows the pasted text."""
    half = MAX_QUERY_CHARS // 2
    return text if len(text) <= MAX_QUERY_CHARS else f"{text[:half]} {text[-half:]}"
