import pytest
from langchain_core.tools import ToolException

from tests.tools.services import handle_mediawiki, serve
from textreact.tools.pages import Page
from textreact.tools.wikipedia import Wikipedia, wikipedia_tools

ARTICLES = {
    "Vessa": "Vessa may refer to:\n\n== Places ==\nVessa (town)",
    "Vessa (town)": "Vessa is a port. It has a lighthouse.\n\n\n== History ==\n"
    "The Lighthouse was built in 1871. " + "A storm came. " * 100,
    "Vessa (band)": "Vessa is a folk trio.",
}


@pytest.fixture
def server(monkeypatch):
    with serve(handle_mediawiki(ARTICLES, {"Port Vessa": "Vessa (town)"})) as server:
        monkeypatch.setenv("TEXTREACT_WIKIPEDIA_URL", server.url)
        yield server


def test_pages_and_titles(server):
    site = Wikipedia(contact="ops@example.org")
    assert site.page("port vessa") == Page("Vessa (town)", ARTICLES["Vessa (town)"])
    assert site.page("Vessa").disambiguation
    assert site.page("Nowhere") is None
    assert site.titles("vessa", 2) == ["Vessa", "Vessa (town)"]
    assert (site.page(" "), site.titles(" ")) == (None, [])
    assert [h["User-Agent"] for *_, h in server.requests] == ["textreact (ops@example.org)"] * 4


def test_search_gives_the_lead_of_the_best_page(server):
    search, _ = wikipedia_tools()
    lead = "Vessa (town): Vessa is a port. It has a lighthouse."
    assert search.invoke("Port Vessa") == lead
    assert search.invoke("Vessa") == f"{lead}\nOther pages: Vessa (band)"
    assert search.invoke("folk") == "Vessa (band): Vessa is a folk trio."
    with pytest.raises(ToolException, match="No page matches"):
        search.invoke("zebra")


def test_lookup_reads_the_whole_page_and_fetches_it_once(server):
    _, lookup = wikipedia_tools()

    def find(keyword):
        return lookup.invoke({"title": "Vessa (town)", "keyword": keyword})

    assert find("lighthouse") == (
        "Vessa (town): It has a lighthouse. The Lighthouse was built in 1871."
    )
    assert "100 sentences match" in find("storm")
    assert len(find("storm")) < 800
    with pytest.raises(ToolException, match='does not have "zebra"'):
        find("zebra")
    assert len(server.requests) == 1


def test_the_rate_limit_delay_is_waited_out(monkeypatch, caplog):
    delays, replies = [], [(429, "<html>", {"Retry-After": 39}), {"query": {}}]
    monkeypatch.setattr("textreact.tools.service.time.sleep", delays.append)
    monkeypatch.delenv("TEXTREACT_CONTACT", raising=False)
    with serve(lambda *_: replies.pop(0)) as server:
        assert Wikipedia(server.url).titles("otter") == []
    assert delays == [39] and "TEXTREACT_CONTACT" in caplog.text


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("contact", ["", "ops@example.org"])
def test_a_rate_limit_error_names_the_contact_variable_if_unset(monkeypatch, status, contact):
    monkeypatch.setenv("TEXTREACT_CONTACT", contact)
    reply = (status, "<html>", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})
    with serve(lambda *_: reply) as server, pytest.raises(ToolException) as raised:
        Wikipedia(server.url).titles("otter")
    assert ("TEXTREACT_CONTACT" in str(raised.value)) == (not contact)
    assert len(server.requests) == 1
