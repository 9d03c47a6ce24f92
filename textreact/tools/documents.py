"""BM25 search over local documents."""

import html
import logging
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from langchain_core.tools import BaseTool, tool

from textreact.text.search_index import SearchIndex
from textreact.text.search_terms import find_query_terms
from textreact.tools.annotations import annotate_tool
from textreact.tools.document_formats import READERS
from textreact.tools.pages import Page, split_passages
from textreact.tools.results import create_error

PASSAGE_CHARS = 700
_TITLE_WEIGHT = 3.0
logger = logging.getLogger(__name__)


class DocumentIndex:
    """An in-memory search index of `pages`. It is a `PageSource`, and is thread-safe."""

    def __init__(self, pages: Iterable[Page]) -> None:
        self._pages_by_title: dict[str, Page] = {}
        self._pages_by_normalized_title: dict[str, Page] = {}
        self._passages: list[Page] = []
        for page in pages:
            self._pages_by_title.setdefault(page.title, page)
            self._pages_by_normalized_title.setdefault(_normalize_title(page.title), page)
            self._passages += [
                Page(page.title, text) for text in split_passages(page.text, PASSAGE_CHARS)
            ]
        rows = ((passage.title, passage.text) for passage in self._passages)
        self._index = SearchIndex(rows, (_TITLE_WEIGHT, 1.0))

    @classmethod
    def from_path(cls, *paths: str | Path) -> "DocumentIndex":
        """Index files and directories. A warning is logged that names each skipped file."""
        return cls(page for path in paths for page in read_documents(path))

    def page(self, title: str) -> Page | None:
        """Return the page with `title`, or else with a title that differs in case or spacing."""
        exact = self._pages_by_title.get(title)
        return exact or self._pages_by_normalized_title.get(_normalize_title(title))

    def titles(self, query: str, limit: int = 5) -> list[str]:
        """Return the titles of the `limit` pages that best match `query`."""
        return list(dict.fromkeys(hit.title for hit in self.search(query, 20 * limit)))[:limit]

    def search(self, query: str, limit: int = 3) -> list[Page]:
        """Return the `limit` best passages, each with its page's title. Any `query` is valid."""
        return [self._passages[row] for row in self._index.search(find_query_terms(query), limit)]


def documents_tool(index: DocumentIndex, *, name: str = "search", limit: int = 3) -> BaseTool:
    """Create a read-only tool called `name` that returns the `limit` best passages of `index`."""

    @annotate_tool(read_only=True)
    @tool(name)
    def search(query: str) -> str:
        """Search the documents by keywords."""
        if not (hits := index.search(query, limit)):
            raise create_error("no_document")
        return "\n".join(f"{hit.title}: {hit.text}" for hit in hits)

    return search


def read_documents(path: str | Path) -> list[Page]:
    """Read a file, or the files under a directory, and log a warning for those that are skipped.

    Raise `ValueError` if no file has any text.
    """
    root = Path(path).expanduser()
    if not path or not root.exists():
        raise FileNotFoundError(f'There is no file or directory "{path}".')
    pages: list[Page] = []
    skipped: dict[str, list[str]] = {}
    for file in _list_visible_files(root) if root.is_dir() else [root]:
        name = file.relative_to(root).as_posix() if root.is_dir() else file.name
        try:
            pages += _read_file(file, name)
        except (ValueError, OSError) as error:
            skipped.setdefault(str(error), []).append(name)
    report = "".join(f"\n  {', '.join(names)}: {reason}" for reason, names in skipped.items())
    if not pages:
        raise ValueError(f"{path} holds no text to search.{report}")
    if skipped:
        logger.warning("These files in %s are not searched:%s", path, report)
    return pages


def _read_file(file: Path, name: str) -> list[Page]:
    if not (reader := READERS.get(file.suffix.lower())):
        raise ValueError(f"the file type is not one of {' '.join(READERS)}")
    pages = list(reader(file, name))
    if not any(page.text.strip() for page in pages):
        raise ValueError("no text")
    return pages


def _list_visible_files(directory: Path) -> Iterator[Path]:
    def warn(error: OSError) -> None:
        logger.warning("A directory is not searched: %s", error)

    for parent, directories, names in os.walk(directory, onerror=warn):
        directories[:] = sorted(name for name in directories if not name.startswith("."))
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, files)


def _normalize_title(title: str) -> str:
    normalized = unicodedata.normalize("NFKC", html.unescape(title)).replace("_", " ")
    return " ".join(normalized.casefold().split())
