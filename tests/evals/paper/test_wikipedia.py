from tests.evals.paper.mocks import MockCompletionModel
from tests.tools.services import serve
from textreact.evals.paper.wikipedia import PageBrowser
from textreact.tools.wikipedia import Wikipedia

REPLIES = [" Search[Oslo]", " Search[planet]", " Search[Oslo]", " Finish[Oslo]"]


def test_search():
    browser = PageBrowser(Wikipedia())
    assert browser.search("christiania").startswith("Oslo is a city. ")
    assert browser.search("Sun") == "Could not find Sun. Similar: ['Mercury (planet)']."
    assert browser.search("") == "Could not find . Similar: []."
    assert browser.search("Mercury") == (
        "Could not find [Mercury]. Similar: ['Mercury', 'Mercury (planet)']."
    )


def test_only_a_new_keyword_or_a_new_page_resets_the_cursor():
    browser = PageBrowser(Wikipedia())
    first, second = "(Result 1 / 2) It has a fjord..", "(Result 2 / 2) The fjord froze in 1966.."
    assert browser.lookup("fjord") == "No more results.\n"
    browser.search("Oslo")
    assert browser.lookup("fjord") == first
    browser.search("Atlantis")
    assert browser.lookup("fjord") == second
    assert browser.lookup("fjord") == "No more results.\n"
    assert browser.lookup("Fjord") == first
    assert browser.lookup("Old times") == "No more results.\n"


def test_stored_replies_repeat_a_run_without_the_site(run, site, tmp_path):
    _, first = run(MockCompletionModel(replies=REPLIES), "act")
    assert len(site.requests) == 3
    _, again = run(
        MockCompletionModel(replies=REPLIES), "act", out="again", pages_from=tmp_path / "run"
    )
    assert len(site.requests) == 3
    assert again["act"].transcript == first["act"].transcript
    assert len(list((tmp_path / "again" / "wikipedia").iterdir())) == 3


def test_an_provider_error_of_the_site_is_not_scored_and_resumes(run, site, monkeypatch):
    with serve(lambda path, params: (500, "broken", {})) as broken:
        monkeypatch.setenv("TEXTREACT_WIKIPEDIA_URL", broken.url)
        summary, episodes = run(MockCompletionModel(replies=REPLIES), "act")
    assert (summary["scored"], episodes["act"].outcome) == (0, "outage")
    assert "HTTP 500" in summary["unfinished"]
    monkeypatch.setenv("TEXTREACT_WIKIPEDIA_URL", site.url)
    assert run(MockCompletionModel(replies=REPLIES), "act")[1]["act"].correct
