import json

import pytest
from typer.testing import CliRunner

from tests.evals.paper.mocks import FIRST, REACT
from tests.providers.wire import NAMES, MockResponse, serve
from textreact.cli import app


@pytest.fixture
def run_command(clone, tmp_path):
    def run_command(*arguments):
        paths = ["--data", clone, "--out", tmp_path / "run"]
        return CliRunner().invoke(app, ["reproduce", *map(str, [*arguments, *paths])])

    return run_command


def test_a_completions_server_gets_the_prompt_and_the_papers_sampling(run_command):
    with serve(lambda request: MockResponse(" t\nAction 1: Finish[SUPPORTS]")) as server:
        model = ["--model", NAMES["completions"], "--base-url", server.url]
        result = run_command("fever", *model, "--limit", 8, "--concurrency", 4, "--json")
    assert json.loads(result.stdout)["arms"]["react"]["correct"] == 8
    body = next(request.body for request in server.requests if f"C{FIRST}." in request)
    assert body["prompt"] == f"{REACT.format(label='Claim')}Claim: C{FIRST}.\nThought 1:"
    assert (body["temperature"], body["max_tokens"]) == (0, 100)
    assert body["stop"] == ["\nObservation 1:"]


@pytest.mark.parametrize("wire", ["gemini", "openai", "ollama"])
def test_chat_servers_run_every_method(run_command, wire, tmp_path):
    def create_response(request):
        if request.body.get("tools"):
            return (
                MockResponse("Oslo")
                if "fjord" in request
                else MockResponse(calls=[("search", {"entity": "Oslo"})])
            )
        if "Thought 1:" in request:
            return MockResponse("Thought 1: t\nAction 1: Finish[Oslo]")
        return MockResponse("Finish[Oslo]" if "<webact>" in request else "Answer: Oslo")

    with serve(create_response) as server:
        model = ["--model", NAMES[wire], "--base-url", server.url]
        result = run_command("hotpotqa", *model, "--method", "all", "--samples", 2, "--limit", 1)
    arms = json.loads((tmp_path / "run/summary.json").read_text())["arms"]
    assert (result.exit_code, [arm["correct"] for arm in arms.values()]) == (0, [1] * 8)
    assert "PaLM-540B" in (tmp_path / "run/report.html").read_text()


def test_an_error_is_one_line(run_command):
    result = run_command("fever", "--replay", "nowhere.jsonl")
    assert result.exit_code == 2
    assert "nowhere.jsonl" in result.stderr and result.stderr.count("\n") == 1
