import hashlib
import json
import shutil

import pytest
from langchain_core.messages import HumanMessage

from tests.evals.paper.mocks import INSTRUCTION, MockCompletionModel, build_repository_files
from tests.tools.services import serve
from textreact.evals.paper import sources
from textreact.evals.paper.examples import parse_alfworld_example, parse_wikipedia_examples
from textreact.evals.paper.sources import PaperFiles
from textreact.evals.paper.tasks import WikipediaTask

FINISH = " t\nAction 1: Finish[Oslo]"


@pytest.fixture
def repository(monkeypatch, tmp_path):
    """The mock repository on a loopback server, with its checksums as the pinned ones."""
    files = build_repository_files()
    for name, text in {**files, sources.NOTEBOOK: INSTRUCTION}.items():
        monkeypatch.setitem(sources.CHECKSUMS, name, hashlib.sha256(text.encode()).hexdigest())
    monkeypatch.setattr("textreact.evals.data_files.user_cache_path", lambda _: tmp_path / "cache")
    with serve(lambda path, _: files[path.removeprefix(f"/{sources.COMMIT}/")]) as server:
        monkeypatch.setattr(sources, "REPOSITORY", server.url)
        server.files = files
        yield server


def test_files_are_downloaded_once(run, repository):
    for out in ("first", "second"):
        model = MockCompletionModel(replies=[FINISH])
        summary, _ = run(model, data=None, out=out)
        assert model.prompts[0].startswith(INSTRUCTION)
        assert len(repository.requests) == 3
    assert not any("differs" in note for note in summary["notes"])


def test_a_changed_download_is_refused(run, repository):
    repository.files[sources.NOTEBOOK] = repository.files[sources.NOTEBOOK].replace("Use", "Try")
    with pytest.raises(ValueError, match="SHA-256"):
        run(MockCompletionModel(replies=[]), data=None)


def test_a_clone_saved_on_windows_is_the_same_data(repository, clone, tmp_path):
    copy = shutil.copytree(clone, tmp_path / "windows")
    for name, text in build_repository_files().items():
        (copy / name).write_text(text, "utf-8-sig", newline="\r\n")
    files = PaperFiles(copy)
    assert WikipediaTask("fever", files, ["react"]).get_question("2").text == "C2."
    assert (files.read_instruction(), files.modified_files) == (INSTRUCTION, [])


def test_the_report_says_when_a_file_is_not_the_authors(run):
    summary, _ = run(MockCompletionModel(replies=[FINISH]))
    assert any("prompts/prompts_naive.json differs" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("prompts/prompts_naive.json", "[]", "no prompt named webthink_simple6"),
        ("data/hotpot_dev_v1_simplified.json", "[]", "no row 3687"),
        ("data/hotpot_dev_v1_simplified.json", "[{", "not valid JSON"),
        ("hotpotqa.ipynb", "{}", "not a notebook"),
    ],
)
def test_damaged_files_are_named(run, clone, tmp_path, name, text, cause):
    copy = shutil.copytree(clone, tmp_path / "damaged")
    (copy / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        run(MockCompletionModel(replies=[]), data=copy)


@pytest.mark.parametrize("name", ["hotpotqa", "fever"])
def test_the_real_files_have_the_pinned_checksums_and_give_the_authors_sample(shared, name):
    files = PaperFiles(shared / "data")
    task = WikipediaTask(name, files, ["standard", "cot", "act", "react"])
    indices = json.loads((shared / "data/react/paper_500_indices.json").read_text())
    assert [int(question.id) for question in task.questions] == indices
    assert files.checksums and not files.modified_files


@pytest.mark.parametrize(
    ("name", "replies"),
    [
        ("hotpotqa", {"standard": 6, "cot": 6, "act": 20, "react": 20}),
        ("fever", {"standard": 3, "cot": 3, "act": 8, "react": 8}),
    ],
)
def test_each_reply_in_the_real_prompts_is_a_turn_of_a_chat_model(shared, name, replies):
    task = WikipediaTask(name, PaperFiles(shared / "data"), list(replies))
    for method, count in replies.items():
        styles = (task.create_style(method, task.get_question("0"), chat) for chat in (True, False))
        request, plain_request = (style.request([HumanMessage("q")], False) for style in styles)
        turns, text = request.prompt, plain_request.prompt
        assert request.prefix_length == len(turns) - 1
        assert turns[-1].text.startswith(f"{request.prefix_text}q")
        assert sum(turn.type == "ai" for turn in turns) == count
        assert "".join("".join(turn.text for turn in turns[1:]).split()) == "".join(text.split())


def test_function_calling_gets_every_real_example_whole(shared):
    files = PaperFiles(shared / "data")
    hotpotqa = files.read_prompt("prompts/prompts_naive.json", "webthink_simple6")
    fever = files.read_prompt("prompts/fever.json", "webthink_simple3")
    assert [len(e.steps) for e in parse_wikipedia_examples(hotpotqa, "Question")] == [
        4,
        2,
        2,
        2,
        2,
        2,
    ]
    assert [len(e.steps) for e in parse_wikipedia_examples(fever, "Claim")] == [1, 1, 3]
    for prompt in files.read_records("prompts/alfworld_3prompts.json").values():
        commands = prompt.count("\n>") - prompt.count("think:")
        assert len(parse_alfworld_example(prompt).steps) == commands
    assert not files.modified_files
