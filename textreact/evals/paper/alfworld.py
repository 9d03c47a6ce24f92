"""ALFWorld's unseen games, and an environment on its game engine."""

import re
import sys
import threading
from importlib.util import find_spec
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from textreact.agent.results import Run
from textreact.evals.data_files import download_file, find_data_file, parse_json, read_text
from textreact.evals.experiment import Episode, Question
from textreact.evals.paper.environment import PaperEnvironment
from textreact.evals.prompts import render_prompt
from textreact.tools.execution import Finish

# Later releases say "move X to Y" where the paper's prompts say "put X in/on Y".
GAMES_URL = "https://github.com/alfworld/alfworld/releases/download/0.2.2/json_2.1.1_tw-pddl.zip"
GAMES_CHECKSUM = "d376c4bbb097c068528a2a9805e358e4cd14bc75c4d68a24e5141aebd234ef67"
NO_EFFECT = "Nothing happens."
WIN = "a win"
# The authors' name for the prompts of each game type.
GAME_TYPES = {
    "pick_and_place_simple": "put",
    "pick_clean_then_place_in_recep": "clean",
    "pick_heat_then_place_in_recep": "heat",
    "pick_cool_then_place_in_recep": "cool",
    "look_at_obj_in_light": "examine",
    "pick_two_obj_and_place": "puttwo",
}
_GAME_PATH = re.compile(
    rf"(?:^|/)valid_unseen/(({'|'.join(GAME_TYPES)})-[^/]+/[^/]+)/game\.tw-pddl$"
)

# Every game shares the engine's two parsers, which are not thread-safe.
_parser_lock = threading.Lock()
# An engine loads its own 30 MB copy of the planner, and unloading one crashes Python at exit.
_idle_engines: list[Any] = []


def load_games(data: str | Path | None) -> list[Question]:
    """Return the solvable games with their types in rotation, so the first six differ in type."""
    if not find_spec("alfworld"):
        raise ImportError("ALFWorld needs the extra `alfworld`: pip install '.[alfworld]'")
    by_type: dict[str, list[Question]] = {game_type: [] for game_type in GAME_TYPES.values()}
    for path, text in sorted(_read_game_files(data).items()):
        if (match := _GAME_PATH.search(path)) and "Sliced" not in match[1]:
            game = parse_json(text, path)
            if isinstance(game, dict) and game.get("solvable"):
                game_type = GAME_TYPES[match[2]]
                by_type[game_type].append(
                    Question(match[1], _extract_goal(game, path), WIN, game_type, game)
                )
    if not (games := [game for game in chain(*zip_longest(*by_type.values())) if game]):
        raise ValueError(f"data={str(data)!r} has no solvable game.tw-pddl in valid_unseen")
    return games


def _read_game_files(data: str | Path | None) -> dict[str, str]:
    if data is not None and (directory := _find_games_directory(data)):
        files = directory.glob("*/*/game.tw-pddl")
        return {file.as_posix(): read_text(file) for file in files}
    with ZipFile(download_file(GAMES_URL, GAMES_CHECKSUM)) as archive:
        return {
            name: archive.read(name).decode()
            for name in filter(_GAME_PATH.search, archive.namelist())
        }


def _find_games_directory(data: str | Path) -> Path | None:
    """Return None for a clone of the authors' repository, which has prompts but no games."""
    try:
        return find_data_file(
            data, "alfworld/valid_unseen", "json_2.1.1/valid_unseen", "valid_unseen"
        )
    except ValueError:
        return None


def _extract_goal(game: dict[str, Any], path: str) -> str:
    grammar = str(game.get("grammar"))
    goal = re.search(r'Your task is to: [^"\\]*', grammar)
    if not goal or "put {o} in/on {r}" not in grammar:
        raise ValueError(
            f'{path} does not take "put X in/on Y", as the paper\'s prompts teach. '
            f"Use the games in {GAMES_URL}."
        )
    return goal[0]


class AlfworldEnvironment(PaperEnvironment):
    """One game. `close` returns its engine to the pool."""

    def __init__(self, game: dict[str, Any]) -> None:
        with _parser_lock:
            from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
            from textworld.envs import PddlEnv

            arguments = sys.argv
            self._game = _idle_engines.pop() if _idle_engines else AlfredDemangler(PddlEnv())
            try:
                self._game.load(game)
                opening = self._game.reset().feedback
            finally:
                sys.argv = arguments  # The planner overwrites sys.argv.
        super().__init__("\n".join(opening.split("\n\n")[1:]))
        self.won = False

    def evaluate_runs(self, runs: list[Run]) -> Episode:
        failure = "gave_up" if runs[0].status == "answered" and not self.won else None
        answer = WIN if self.won else ""
        episode = Episode.from_runs(runs, correct=self.won, answer=answer, failure=failure)
        return self._add_action_statistics(episode, self.observations.count(NO_EFFECT))

    def close(self) -> None:
        _idle_engines.append(self._game)

    def _execute_action(self, action: str) -> str | Finish:
        if action.startswith("think:"):
            return render_prompt("paper_alfworld_thought_result")
        with _parser_lock:
            state, _, _ = self._game.step(action)
        self.won = self.won or state["won"]
        observation = re.sub(r"^You arrive at loc .*?\. ", "", state.feedback)
        return Finish(observation) if self.won else observation
