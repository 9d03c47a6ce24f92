import shutil
from dataclasses import replace

import pytest

from tests.evals.arms import PROVIDER_ERROR, create_arm, create_experiment
from tests.evals.model_runs import MODELS, TURNS, run_three_models
from textreact.evals.experiment import Episode, Experiment, Question
from textreact.evals.report import write_report
from textreact.evals.runner import run_experiment

MARKUP = '</script><!--<img src=x onerror="document.title=1"><b>{{ 7 * 7 }}</b>\ud800'
FIND_CLIPPED_ELEMENTS = """[...document.querySelectorAll("html, .scroll, .sides, pre, figure")]
    .filter((element) => element.scrollWidth > element.clientWidth)
    .map((element) => element.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A 1280 px page that must log no error and make no request other than for the report."""
    page, problems = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.url.endswith("report.html") or problems.append(sent.url))
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def open_report(page, tmp_path):
    def run_and_open(experiment):
        run_experiment(experiment, tmp_path)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    return run_and_open


def test_page_shows_verdict_and_filters_questions(open_report):
    experiment = create_experiment(
        create_arm("a", lambda n: n < 50), create_arm("b", lambda n: n < 40), count=60
    )
    page = open_report(
        replace(experiment, notes=["A note."], published={"The paper": {"a": 0.274}})
    )
    assert page.inner_text("h1").startswith("a beats b by 16.7 points")
    assert page.inner_text("#notes") == "A note." and not page.is_visible("#unfinished")
    assert "50/60\t83.3%\t72.0% to 90.7%\t27.4%" in page.inner_text("#figures")
    assert page.locator(".question").count() == 50
    page.click("#more")
    assert page.locator(".question").count() == 60 and not page.is_visible("#more")
    page.select_option("#show", "disagree")
    assert page.inner_text("#count") == "10 of 60 questions"
    page.select_option("#group", "odd")
    page.fill("#search", "B ON question 43")
    page.click(".question summary")
    left, right = page.locator(".side").first, page.locator(".side").last
    assert "correct" in left.inner_text() and "b on Question 43?" in right.inner_text()
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    page.uncheck("input[value=b]")
    assert page.inner_text("#count") == "0 of 60 questions"


def test_unfinished_page_has_notice_and_outage_is_not_a_disagreement(open_report):
    page = open_report(
        create_experiment(
            create_arm("a"), create_arm("b", lambda n: PROVIDER_ERROR if n == 3 else True)
        )
    )
    assert "19 of 20 episodes" in page.inner_text("#unfinished")
    for choice, count in [("disagree", 0), ("unscored", 1), ("right", 9)]:
        page.select_option("#show", choice)
        assert page.locator(".question").count() == count


def test_markup_stays_text(open_report):
    episode = Episode(False, answer=MARKUP, transcript=MARKUP, error=MARKUP, failure=MARKUP)
    markup_arm = replace(create_arm(MARKUP, lambda n: episode, prompt=MARKUP), description=MARKUP)
    question = Question("1", MARKUP, MARKUP, MARKUP)
    page = open_report(
        Experiment(MARKUP, [question], [markup_arm, create_arm("b")], notes=[MARKUP])
    )
    page.click(".question summary")
    assert page.locator(".side pre").first.inner_text().startswith(MARKUP[:-1])
    assert page.locator("img").count() == 0 and page.title().startswith(MARKUP[:-1])


def test_three_model_multi_turn_page_is_not_clipped(page, tmp_path):
    run_three_models(tmp_path)
    write_report(tmp_path, price="1,2")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("#verdicts dt").all_inner_texts() == list(MODELS)
    assert page.locator("#pairs tr").count() == 1 + len(MODELS)
    assert "Unrequested side effects" in page.inner_text("#figures")
    page.click("text=Other comparisons")
    page.select_option("#show", "sideEffects")
    assert page.inner_text("#count") == "2 of 30 questions"
    page.click(".question summary")
    function_arm = page.locator(".sides").first.locator(".side").last
    assert "2 unrequested side effects" in function_arm.inner_text()
    assert page.locator(".side pre").count() == 6 * len(TURNS)
    assert page.evaluate(FIND_CLIPPED_ELEMENTS) == []


def test_report_is_rebuilt_from_a_moved_directory(tmp_path):
    summary = run_experiment(
        create_experiment(create_arm("a"), create_arm("b"), repeats=2), tmp_path / "here"
    )
    page = (tmp_path / "here/report.html").read_bytes()
    shutil.copytree(tmp_path / "here", tmp_path / "there", ignore=lambda *_: ["report.html"])
    assert write_report(tmp_path / "there") == summary
    assert (tmp_path / "there/report.html").read_bytes() == page
