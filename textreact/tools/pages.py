"""The page types and text splitting that Wikipedia and local documents share."""

import re
from dataclasses import dataclass
from typing import Protocol

# A line end, or a full stop before a capital that follows neither an initial nor a title.
_SENTENCE_END = re.compile(
    r"\n|(?<=[。！？])|(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Jr|Sr|No|vs)\.)(?<!\bMrs\.)"
    r" +(?=[^a-z ])"
)


@dataclass(frozen=True)
class Page:
    """A document with a `title` and its plain `text`."""

    title: str
    text: str
    disambiguation: bool = False


class PageSource(Protocol):
    def page(self, title: str) -> Page | None:
        """Return the page with `title`, ignoring case."""

    def titles(self, query: str, limit: int = 5) -> list[str]:
        """Return the titles of the `limit` pages that best match `query`, best first."""


def split_sentences(text: str) -> list[str]:
    return [sentence for piece in _SENTENCE_END.split(text) if (sentence := piece.strip())]


def split_passages(text: str, max_chars: int) -> list[str]:
    """Split `text` into passages of at most `max_chars`, between sentences where possible."""
    passages: list[str] = []
    for sentence in split_sentences(text):
        for part in re.findall(rf"\S.{{0,{max_chars - 1}}}(?!\S)|\S{{{max_chars}}}", sentence):
            if passages and len(passages[-1]) + len(part) < max_chars:
                passages[-1] += f" {part}"
            else:
                passages.append(part)
    return passages
