"""The `web_search` tool: your own SearXNG server, or public engines through `ddgs`."""

import os
from collections.abc import Callable
from textwrap import shorten

from langchain_core.tools import BaseTool, tool

from textreact.tools.annotations import annotate_tool
from textreact.tools.results import create_error
from textreact.tools.service import Service, create_unavailable_error

SNIPPET_CHARS = 250
SearchFunction = Callable[
    [str], list[tuple[str, str, str]]
]  # Returns (title, URL, snippet) tuples.


def web_search_tool(base_url: str | None = None, *, limit: int = 3, timeout: int = 10) -> BaseTool:
    """Create the `web_search` tool.

    Args:
        base_url: A SearXNG server. The default is `TEXTREACT_SEARXNG_URL`, or else `ddgs` is used.
        limit: The number of results.
        timeout: The seconds that one request may take.
    """
    base_url = base_url or os.environ.get("TEXTREACT_SEARXNG_URL")
    search = _create_searxng_search(base_url, timeout) if base_url else _create_ddgs_search(timeout)

    @annotate_tool(read_only=True)
    @tool
    def web_search(query: str) -> str:
        """Search the web for facts and news."""
        if not (hits := search(query)[:limit] if query.strip() else []):
            raise create_error("no_web_result")
        return "\n".join(
            f"{title}: {shorten(snippet, SNIPPET_CHARS, placeholder='…')} ({url})"
            for title, url, snippet in hits
        )

    return web_search


def _create_searxng_search(base_url: str, timeout: int) -> SearchFunction:
    service = Service("Web search", timeout=timeout)

    def search(query: str) -> list[tuple[str, str, str]]:
        body = service.get(f"{base_url.rstrip('/')}/search", {"q": query, "format": "json"})
        return [(r["title"], r["url"], r.get("content") or "") for r in body.get("results", [])]

    return search


def _create_ddgs_search(timeout: int) -> SearchFunction:
    try:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException
    except ImportError as error:
        raise ImportError(
            "web_search needs `pip install 'textreact[search]'`, or TEXTREACT_SEARXNG_URL."
        ) from error

    def search(query: str) -> list[tuple[str, str, str]]:
        try:
            return [(r["title"], r["href"], r["body"]) for r in DDGS(timeout=timeout).text(query)]
        except DDGSException as error:
            if "No results" in str(error):  # ddgs has no exception type for an empty result.
                return []
            raise create_unavailable_error("Web search", "failed", type(error).__name__) from error

    return search
