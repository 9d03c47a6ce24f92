"""A MediaWiki client, and the `wikipedia` and `wikipedia_lookup` tools."""

import os
import re
from functools import lru_cache
from typing import Any

from langchain_core.tools import BaseTool, tool

from textreact.tools.annotations import annotate_tool
from textreact.tools.pages import Page, PageSource, split_passages, split_sentences
from textreact.tools.results import create_error, render_result
from textreact.tools.service import Service

DEFAULT_URL = "https://en.wikipedia.org/w/api.php"
SUMMARY_CHARS = 700
MAX_QUERY_CHARS = 300  # The search API rejects a longer query.
_HEADING = re.compile(r"^==+ .* ==+$", re.MULTILINE)


class Wikipedia:
    """A thread-safe `PageSource` for a MediaWiki site. A failed request raises `ServiceError`.

    Args:
        url: The site's api.php. The default is `TEXTREACT_WIKIPEDIA_URL`, or English Wikipedia.
        contact: The operator's email address or URL, which raises Wikimedia's rate limit. The
            default is `TEXTREACT_CONTACT`.
        timeout: The seconds that one request may take.
        retry_timeout: The most seconds to wait for a busy server. The default covers the usual
            `Retry-After` of Wikimedia's rate limit, and is below the agent's `tool_timeout`.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        contact: str | None = None,
        timeout: float = 10,
        retry_timeout: float = 45,
    ) -> None:
        self.url = url or os.environ.get("TEXTREACT_WIKIPEDIA_URL") or DEFAULT_URL
        contact = contact or os.environ.get("TEXTREACT_CONTACT", "")
        self._service = Service(
            "Wikipedia",
            timeout=timeout,
            retry_timeout=retry_timeout,
            contact=contact,
            rate_limit_hint="" if contact else render_result("set_contact"),
        )

    def page(self, title: str) -> Page | None:
        """Return the article that the site's search box would open for `title`."""
        if not title.strip():
            return None
        matches = self._send_query(
            generator="search",
            gsrsearch=title.strip()[:MAX_QUERY_CHARS],
            gsrwhat="nearmatch",
            gsrlimit=1,
            redirects=1,
            prop="extracts|pageprops",
            explaintext=1,
            ppprop="disambiguation",
        )
        for page in matches.get("pages", []):
            if "extract" in page:
                is_disambiguation = "disambiguation" in page.get("pageprops", {})
                return Page(page["title"], page["extract"], is_disambiguation)
        return None

    def titles(self, query: str, limit: int = 5) -> list[str]:
        """Return the titles of the `limit` best search results for `query`."""
        if not (query := query.strip()[:MAX_QUERY_CHARS]):
            return []
        matches = self._send_query(list="search", srsearch=query, srlimit=limit, srprop="")
        return [hit["title"] for hit in matches.get("search", [])]

    def _send_query(self, **params: str | int) -> dict[str, Any]:
        body = self._service.get(
            self.url, {"action": "query", "format": "json", "formatversion": 2, **params}
        )
        return dict(body.get("query", {}))


def wikipedia_tools(source: PageSource | None = None) -> list[BaseTool]:
    """Create the tools `wikipedia` and `wikipedia_lookup` for `source`, by default `Wikipedia()`.

    Lookup takes a title, so concurrent runs share no current page.
    """
    site = source or Wikipedia()
    fetch_page = lru_cache(maxsize=32)(site.page)

    def find_best_page(query: str) -> tuple[Page, list[str]]:
        exact = fetch_page(query)
        if exact and not exact.disambiguation:
            return exact, []
        titles = [title for title in site.titles(query) if not exact or title != exact.title]
        if not (page := fetch_page(titles[0]) if titles else exact):
            raise create_error("no_page")
        return page, titles[1:]

    @annotate_tool(read_only=True)
    @tool
    def wikipedia(query: str) -> str:
        """Read what Wikipedia says about a person, place, thing or term."""
        page, other_titles = find_best_page(query)
        lead = page.text if page.disambiguation else _HEADING.split(page.text, maxsplit=1)[0]
        summary = f"{page.title}: {''.join(split_passages(lead, SUMMARY_CHARS)[:1])}"
        return (
            f"{summary}\n{render_result('other_pages', other_titles)}" if other_titles else summary
        )

    @annotate_tool(read_only=True)
    @tool
    def wikipedia_lookup(title: str, keyword: str) -> str:
        """Find the sentences with a keyword in a Wikipedia page."""
        page, _ = find_best_page(title)
        folded_keyword = keyword.strip().casefold()
        text = _HEADING.sub("", page.text).replace("\N{NO-BREAK SPACE}", " ")
        matches = [
            sentence for sentence in split_sentences(text) if folded_keyword in sentence.casefold()
        ]
        if not matches:
            raise create_error("no_keyword", page.title, keyword)
        first, *rest = split_passages("\n".join(matches), SUMMARY_CHARS)
        more = f"\n{render_result('more_sentences', len(matches))}" if rest else ""
        return f"{page.title}: {first}{more}"

    return [wikipedia, wikipedia_lookup]
