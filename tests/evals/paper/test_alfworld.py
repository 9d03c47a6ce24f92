import json
import shutil
import sys
from collections import Counter
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage

from tests.evals.paper.mocks import MockCompletionModel
from textreact import ScriptedModel
from textreact.evals.paper import alfworld

pytestmark = pytest.mark.skipif(not find_spec("alfworld"), reason="needs the extra `alfworld`")

WIN = ["go to shelf 2", "take mug 1 from shelf 2", "go to desk 2", "put mug 1 in/on desk 2"]
LAMP = ["go to desk 2", "take alarmclock 1 from desk 2", "go to desk 1", "use desklamp 1"]


@pytest.fixture(scope="module")
def games(shared):
    return alfworld.load_games(shared / "data")


@pytest.fixture
def run_alfworld(run, shared):
    return lambda *arguments, **more: run(*arguments, task="alfworld", data=shared / "data", **more)


def test_the_first_six_of_the_134_games_are_one_of_each_type(games):
    counts = {"put": 24, "clean": 31, "heat": 23, "cool": 21, "examine": 18, "puttwo": 17}
    assert Counter(game.group for game in games) == counts
    assert [game.group for game in games[:6]] == list(counts)


def test_a_scripted_model_wins_on_the_real_engine_and_the_run_replays(
    run_alfworld, shared, tmp_path
):
    arguments = list(sys.argv)
    model = MockCompletionModel(replies=[f" {line}" for line in ["think: a mug.", "dance", *WIN]])
    episode = run_alfworld(model)[1]["react"]
    assert (episode.correct, episode.invalid_calls) == (True, 1)
    prompts = json.loads((shared / "data/react/prompts/alfworld_3prompts.json").read_text())
    examples = prompts["react_put_1"] + prompts["react_put_0"]
    assert f"examples.\n{examples}\nHere is the task.\nYou are in the middle" in model.prompts[0]
    assert model.prompts[0].endswith("shelf 1.\nYour task is to: put a mug in desk.\n>")
    assert model.prompts[3].startswith(
        f"{model.prompts[0]} think: a mug.\nOK.\n> dance\nNothing happens.\n"
        "> go to shelf 2\nOn the shelf 2, you see "
    )
    assert {tuple(call["stop"]) for call in model.calls} == {("\n",)}
    assert (
        run_alfworld(out="again", replay=tmp_path / "run")[1]["react"].transcript
        == episode.transcript
    )
    assert sys.argv == arguments


def test_a_game_ends_after_49_steps(run_alfworld):
    model = MockCompletionModel(replies=[" think: hm"] * 46 + WIN)
    assert not run_alfworld(model, "act", examples=(2, 0))[1]["act"].correct
    assert len(model.calls) == 49 and "think:" not in model.prompts[0]


@pytest.mark.parametrize(("commands", "outcome"), [(WIN, "correct"), (WIN[:1], "gave_up")])
def test_function_calling_is_judged_by_the_game(run_alfworld, commands, outcome):
    calls = [{"name": "act", "args": {"action": line}, "id": line} for line in commands]
    model = ScriptedModel([AIMessage("", tool_calls=calls), "Done."])
    assert run_alfworld(model, "function")[1]["function"].outcome == outcome


def test_two_games_at_once_are_independent(games):
    mug, lamp = (
        alfworld.AlfworldEnvironment(games[0].data),
        alfworld.AlfworldEnvironment(games[4].data),
    )
    with closing(mug), closing(lamp):
        for mug_action, lamp_action in zip(WIN, LAMP, strict=True):
            assert not (mug.won or lamp.won)
            mug.act(mug_action), lamp.act(lamp_action)
    assert mug.won and lamp.won


def test_games_are_read_from_the_official_archives_layout(shared, games, tmp_path, monkeypatch):
    for split in ("valid_unseen", "valid_seen"):
        source = shared / "data/alfworld/valid_unseen" / games[0].id
        shutil.copytree(source, tmp_path / "json_2.1.1" / split / games[0].id)
    archive = Path(shutil.make_archive(tmp_path / "games", "zip", tmp_path, "json_2.1.1"))
    monkeypatch.setattr(alfworld, "download_file", lambda url, checksum: archive)
    assert alfworld.load_games(None) == alfworld.load_games(tmp_path) == games[:1]


def test_games_with_the_newer_commands_are_refused(games, tmp_path):
    path = tmp_path / "valid_unseen" / games[0].id / "game.tw-pddl"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(games[0].data).replace("put {o} in/on {r}", "move {o} to {r}"))
    with pytest.raises(ValueError, match="put X in/on Y"):
        alfworld.load_games(tmp_path)
