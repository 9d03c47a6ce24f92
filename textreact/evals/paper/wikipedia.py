"""The paper's Wikipedia environment, over the live site, a local corpus or a recording."""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from textreact.agent.results import Run
from textreact.evals.experiment import Episode, Question
from textreact.evals.paper.environment import PaperEnvironment
from textreact.evals.paper.style import parse_action
from textreact.evals.prompts import render_prompt
from textreact.evals.scoring import compute_f1, is_exact_match
from textreact.files import write_atomically
from textreact.tools.conversion import ToolLike
from textreact.tools.execution import Finish
from textreact.tools.pages import Page, PageSource
from textreact.tools.service import ServiceError

CACHE_DIRECTORY = "wikipedia"
NOT_FOUND_PREFIX = "Could not find "
"""The start of the observation of a failed search, including a recorded one."""
NEAR_MISS_F1 = 0.5


class PageBrowser:
    """One open page, and a cursor over its sentences that contain the last keyword."""

    def __init__(self, pages: PageSource) -> None:
        self._pages = pages
        self._sentences: list[str] = []
        self._keyword: str | None = None
        self._cursor = 0

    def search(self, entity: str) -> str:
        page = self._pages.page(entity)
        if page and not page.disambiguation:
            self._sentences, self._keyword = _split_sentences(page.text), None
            return " ".join(self._sentences[:5])
        # The authors handle a disambiguation page by searching again in brackets.
        query = f"[{entity}]" if page else entity
        return render_prompt("paper_page_not_found", query, self._pages.titles(entity, 5))

    def lookup(self, keyword: str) -> str:
        if keyword != self._keyword:
            self._keyword, self._cursor = keyword, 0
        matches = [sentence for sentence in self._sentences if keyword.lower() in sentence.lower()]
        if self._cursor == len(matches):
            return render_prompt("paper_no_more_results")
        self._cursor += 1
        return render_prompt(
            "paper_lookup_result", self._cursor, len(matches), matches[self._cursor - 1]
        )


class WikipediaEnvironment(PaperEnvironment):
    """`source` is a source of pages, or the recorded observation of each step."""

    def __init__(
        self,
        question: Question,
        label: str,
        source: PageSource | Sequence[str],
        *,
        has_named_tools: bool,
        reports_f1: bool,
    ) -> None:
        super().__init__(f"{label}: {question.text}")
        self._expected = question.expected
        self._source = source if isinstance(source, Sequence) else PageBrowser(source)
        self._has_named_tools, self._reports_f1 = has_named_tools, reports_f1

    def search(self, entity: str) -> str | Finish:
        """Open the Wikipedia page with this title and read its start, or get similar titles."""
        return self.act(f"Search[{entity}]")

    def lookup(self, keyword: str) -> str | Finish:
        """Read the next sentence of the open page that contains the keyword."""
        return self.act(f"Lookup[{keyword}]")

    def evaluate_runs(self, runs: list[Run]) -> Episode:
        # As in the paper, an episode that ends without an answer gets an empty one.
        is_answered = runs[0].status == "answered"
        answer = (runs[0].answer or "") if is_answered else ""
        correct = is_exact_match(answer, self._expected)
        f1 = compute_f1(answer, self._expected) if self._reports_f1 else None
        failure = self._classify_wrong_answer(answer, f1) if is_answered and not correct else None
        episode = Episode.from_runs(runs, correct=correct, answer=answer, score=f1, failure=failure)
        invalid_count = sum(parse_action(action)[0] == "invalid" for action in self.actions)
        return self._add_action_statistics(episode, invalid_count)

    def _classify_wrong_answer(self, answer: str, f1: float | None) -> str | None:
        if not answer.strip():
            return "empty_answer"
        if f1 and f1 >= NEAR_MISS_F1:
            return "near_miss"
        steps = zip(self.actions, self.observations, strict=True)
        results = [result for action, result in steps if parse_action(action)[0] == "search"]
        all_failed = results and all(result.startswith(NOT_FOUND_PREFIX) for result in results)
        return "search_failed" if all_failed else None

    def _get_tools(self) -> list[ToolLike]:
        return [self.search, self.lookup] if self._has_named_tools else super()._get_tools()

    def _execute_action(self, action: str) -> str | Finish:
        verb, argument = parse_action(action)
        if verb == "finish":
            return Finish(argument)
        if verb == "think":
            return render_prompt("paper_wikipedia_thought_result")
        if verb == "invalid":
            observation = render_prompt("paper_invalid_action", argument)
        else:
            observation = self._read_page(verb, argument)
        return observation.replace("\\n", "")

    def _read_page(self, verb: str, argument: str) -> str:
        if isinstance(self._source, PageBrowser):
            return (self._source.search if verb == "search" else self._source.lookup)(argument)
        if len(self.actions) >= len(self._source):
            raise ServiceError(f"The recording has no observation {len(self.actions) + 1}.")
        return self._source[len(self.actions)]


class CachedPageSource:
    """Caches each response of `site` in the run directory, so all methods see the same pages.

    A response that the `earlier` run has cached is copied from there.
    """

    def __init__(self, site: PageSource, run: Path, earlier: Path | None = None) -> None:
        if earlier and not (earlier / CACHE_DIRECTORY).is_dir():
            raise ValueError(
                f"pages_from={str(earlier)!r} is not a run with stored Wikipedia replies"
            )
        self._site, self._run, self._earlier = site, run, earlier
        self._lock = threading.Lock()

    def page(self, title: str) -> Page | None:
        page = self._get_response(
            ["page", title], lambda: (p := self._site.page(title)) and asdict(p)
        )
        return Page(**page) if page else None

    def titles(self, query: str, limit: int = 5) -> list[str]:
        return list(
            self._get_response(["titles", query, limit], lambda: self._site.titles(query, limit))
        )

    def _get_response(self, request: list[Any], fetch: Callable[[], Any]) -> Any:
        name = Path(
            CACHE_DIRECTORY, f"{hashlib.sha256(json.dumps(request).encode()).hexdigest()}.json"
        )
        path = self._run / name
        with self._lock:
            if not path.exists():
                if self._earlier and (self._earlier / name).exists():
                    stored = (self._earlier / name).read_text("utf-8")
                else:
                    stored = json.dumps({"request": request, "reply": fetch()})
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, [stored])
        return json.loads(path.read_bytes())["reply"]


def _split_sentences(text: str) -> list[str]:
    """Split as the authors do, including the doubled full stop at the end of a paragraph."""
    lines = (line.strip() for line in text.split("\n"))
    paragraphs = (p for p in lines if p.count(" ") > 1 and not re.fullmatch("==.*==", p))
    pieces = (piece.strip() for paragraph in paragraphs for piece in paragraph.split(". "))
    return [f"{piece}." for piece in pieces if piece]
