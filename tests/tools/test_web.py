import sys

import pytest
from langchain_core.tools import ToolException

from tests.tools.services import serve
from textreact.tools.service import ServiceError
from textreact.tools.web import web_search_tool


def test_searxng_results_are_few_and_short(monkeypatch):
    hits = [{"title": f"T{n}", "url": f"u{n}", "content": "word\n" * 200} for n in range(9)]
    with serve(lambda _, params: {"results": hits * (params["q"] == "otters")}) as server:
        monkeypatch.setenv("TEXTREACT_SEARXNG_URL", server.url)
        search = web_search_tool()
        lines = search.invoke("otters").splitlines()
        with pytest.raises(ToolException, match="Nothing was found"):
            search.invoke("zzz")
    assert lines == [f"T{n}: {'word ' * 49}word… (u{n})" for n in range(3)]
    assert server.requests[0][:2] == ("/search", {"q": "otters", "format": "json"})


def test_the_real_ddgs_client_with_one_engine_on_loopback(monkeypatch):
    engines = pytest.importorskip("ddgs.engines")
    from ddgs.engines.mojeek import Mojeek

    page = '<ul class="results"><li><h2><a href="http://o.test">Otter</a></h2><p class="s">Swims.'
    monkeypatch.setitem(engines.ENGINES, "text", {"mojeek": Mojeek})
    search = web_search_tool()
    with serve(lambda _, params: page if params["q"] == "otter" else "<p>None</p>") as server:
        monkeypatch.setattr(Mojeek, "search_url", server.url)
        assert search.invoke("otter") == "Otter: Swims. (http://o.test)"
        with pytest.raises(ToolException, match="Nothing was found"):
            search.invoke("zzz")
    with pytest.raises(ServiceError, match="Web search failed"):
        search.invoke("otter")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ddgs", None)
    with pytest.raises(ImportError, match=r"textreact\[search\]"):
        web_search_tool()
