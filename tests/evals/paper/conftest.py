import json

import pytest

from tests.evals.paper.mocks import PAGES, build_repository_files
from tests.tools.services import handle_mediawiki, serve
from textreact import reproduce
from textreact.evals.run_directory import RunDirectory


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clone")
    for name, text in build_repository_files().items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    return directory


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "pages.jsonl"
    path.write_text("\n".join(json.dumps({"title": t, "text": x}) for t, x in PAGES.items()))
    return path


@pytest.fixture(autouse=True)
def site(monkeypatch):
    with serve(handle_mediawiki(PAGES, {"Christiania": "Oslo"})) as server:
        monkeypatch.setenv("TEXTREACT_WIKIPEDIA_URL", server.url)
        yield server


@pytest.fixture
def run(clone, tmp_path):
    """Run `reproduce` on the first question. Return the summary, and the episodes by method."""

    def run(model=None, methods=None, task="hotpotqa", out="run", **options):
        options = {"data": clone, "limit": 1, **options}
        summary = reproduce(task, tmp_path / out, model=model, methods=methods, **options)
        directory = RunDirectory(tmp_path / out)
        first = next(directory.read_questions()).id
        return summary, {arm: directory.read_episode(arm, first) for arm in directory.arms}

    return run
