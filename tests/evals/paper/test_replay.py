import json
from dataclasses import replace

import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage
from typer.testing import CliRunner

from tests.evals.paper.mocks import FIRST, MockCompletionModel
from textreact import ScriptedModel
from textreact.cli import app
from textreact.evals.paper import episodes
from textreact.evals.paper.replay import create_replay_model
from textreact.evals.run_directory import RunDirectory

STEPS = [
    {"completion": " t\nAction 1: Search[x]", "observation": "As recorded."},
    {"completion": " t", "retry_completion": " Finish[SUPPORTS]", "observation": "Unused."},
]


@pytest.fixture
def recording(tmp_path):
    def write(*rows):
        path = tmp_path / "recording.jsonl"
        defaults = {"index": int(FIRST), "claim": f"C{FIRST}.", "steps": STEPS}
        path.write_text("".join(json.dumps(defaults | row) + "\n" for row in rows))
        return path

    return write


def test_the_authors_fever_run(shared, tmp_path, monkeypatch):
    lines = (shared / "data/react/fever_gpt3_trajectories.jsonl").read_text().split("\n")
    rows = [json.loads(line) for line in lines if line]
    given = ("completion", "retry_completion", "observation")
    with (tmp_path / "bare.jsonl").open("w") as bare:
        for row in rows:
            steps = [{key: step[key] for key in given} for step in row["steps"]]
            print(
                json.dumps({"index": row["index"], "claim": row["claim"], "steps": steps}),
                file=bare,
            )
    models = []

    def create_tracked_model(recorded_run):
        models.append(create_replay_model(recorded_run))
        return models[-1]

    monkeypatch.setattr(episodes, "create_replay_model", create_tracked_model)
    arguments = ["--data", shared / "data", "--replay", bare.name, "--out", tmp_path / "run"]
    result = CliRunner().invoke(app, ["reproduce", "fever", "--json", *map(str, arguments)])
    summary = json.loads(result.stdout)
    totals = [summary["arms"]["react"][k] for k in ("n", "correct", "format_errors", "limits")]
    assert totals == [500, 270, 3, 9]
    assert summary["title"] == "ReAct on FEVER, as in the paper"

    directory = RunDirectory(tmp_path / "run")
    examples = json.loads((shared / "data/react/prompts/fever.json").read_text())[
        "webthink_simple3"
    ]
    for row, model in zip(rows, models, strict=True):
        episode = directory.read_episode("react", str(row["index"]))
        assert episode.extra["actions"] == [step["action"] for step in row["steps"]]
        assert (episode.answer, episode.correct) == (row["answer"], row["em"])
        assert (episode.status == "step_limit") == row["forced_finish"]
        sent = [request.messages[0].content for request in model.requests]
        assert sent == list(iter_expected_prompts(row, examples))


def iter_expected_prompts(row, examples):
    text = f"{examples}Claim: {row['claim']}\n"
    for n, step in enumerate(row["steps"], 1):
        text += f"Thought {n}:"
        yield text
        text += f" {step['thought']}\nAction {n}:"
        if step["bad_call"]:
            yield text
        text += f" {step['action']}\nObservation {n}: {step['observation']}\n"


def test_a_recording_cannot_define_the_expected_answer(run, recording, site):
    wrong = [{"completion": " t\nAction 1: Finish[REFUTES]", "observation": "", "action": "x"}]
    path = recording({"steps": wrong, "label": "REFUTES", "answer": "SUPPORTS", "em": 1})
    episode = run(task="fever", replay=path)[1]["react"]
    assert (episode.answer, episode.correct) == ("REFUTES", False)


def test_a_recording_replaces_the_site(run, recording, site):
    episode = run(task="fever", replay=recording({}))[1]["react"]
    assert episode.correct and "Observation 1: As recorded.\n" in episode.transcript
    assert not site.requests


def test_a_recording_that_ends_too_soon_is_not_scored(run, recording):
    summary, _ = run(task="fever", replay=recording({"steps": STEPS[:1]}))
    assert summary["scored"] == 0 and "no more replies" in summary["unfinished"]


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([], {}, "no finished episode"),
        ([{}, {}], {}, "twice"),
        ([{"steps": [{"completion": None, "observation": ""}]}], {}, "Episode 1 .* needs"),
        ([{"index": 10_000}], {}, "no row 10000"),
        ([{}], {"task": "hotpotqa"}, "is not HotpotQA's"),
        ([{}], {"methods": "act"}, "no episodes of act"),
    ],
)
def test_unusable_recordings(run, recording, rows, options, cause):
    with pytest.raises(ValueError, match=cause):
        run(**{"task": "fever", "replay": recording(*rows), **options})


def test_a_run_directory_replays_every_method(run, site, tmp_path):
    search = {"name": "search", "args": {"entity": "Oslo"}, "id": "1"}
    model = ScriptedModel(
        [
            "Answer: Oslo",
            *("Thought: cut off", "Bergen"),
            *("t\nAnswer: Bergen", "t\nAnswer: Oslo", "t\nAnswer: oslo"),
            *("Search[Oslo]", "Action 2: Lookup[fjord]", "Finish[Oslo]"),
            *(f"t\nAction {n}: Search[{n}]" for n in range(1, 8)),
            AIMessage("Osl", response_metadata={"finish_reason": "length"}),
            AIMessage("", tool_calls=[search]),
            AIMessage("", tool_calls=[{**search, "name": "google"}]),
            "Oslo",
        ]
    )
    summary, original = run(model, "all", samples=3)
    request_count = len(site.requests)
    again, replayed = run(out="again", replay=tmp_path / "run")
    assert [name for name in original if not original[name].correct] == ["cot", "react"]
    for name, episode in original.items():
        assert replace(replayed[name], seconds=0) == replace(episode, seconds=0)
    assert len(site.requests) == request_count
    assert set(summary["notes"]) < set(again["notes"])
    with pytest.raises(ValueError, match="a run of task hotpotqa"):
        run(task="fever", out="other", replay=tmp_path / "run")


def test_a_context_overflow_replays(run, tmp_path):
    run(MockCompletionModel(replies=[ContextOverflowError("too long")] * 9))
    assert run(out="again", replay=tmp_path / "run")[1]["react"].outcome == "context_limit"
