"""BFCL's multi-turn categories: conversations that change the state of simulated APIs."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from textreact.agent.results import Run
from textreact.evals.experiment import Episode, Question
from textreact.evals.prompts import render_prompt
from textreact.evals.task import Environment, Task, format_turns
from textreact.evals.tasks.bfcl_data import BfclFiles, create_tool, download_wheel
from textreact.evals.tasks.bfcl_simulation import ApiCall, BfclPackage, Simulation, parse_call
from textreact.tools.conversion import ToolLike

CATEGORIES = (
    "multi_turn_base",
    "multi_turn_miss_func",
    "multi_turn_miss_param",
    "multi_turn_long_context",
)
MAX_STEPS = 21
"""BFCL allows 20 replies with calls in each turn, and then the answer."""
NOTE = (
    "A conversation is correct by BFCL's rules: after each turn that expects calls, the APIs' "
    "state equals the ground truth's, and every expected result has been obtained. The prompts, "
    "repairs and argument checks are this library's, so these are not leaderboard scores. Five "
    "conversations whose ground truth contradicts their tools are corrected."
)


class MultiTurnEntry(NamedTuple):
    row: dict[str, Any]
    turns: list[str]
    functions: list[dict[str, Any]]
    ground_truth: list[list[str]]


@dataclass(kw_only=True)
class MultiTurnTask(Task):
    package: BfclPackage

    def create_environment(self, question: Question) -> Environment:
        return MultiTurnEnvironment(self.package, question.data)


class MultiTurnEnvironment(Environment):
    def __init__(self, package: BfclPackage, entry: MultiTurnEntry) -> None:
        self.turns = entry.turns
        self._package, self._entry = package, entry
        self._simulation = Simulation(package, entry.row)
        self._calls_by_turn: list[list[ApiCall]] = []
        self._tools = [create_tool(function, self._execute_call) for function in entry.functions]

    def start_turn(self, turn_index: int) -> Sequence[ToolLike]:
        self._calls_by_turn.append([])
        withheld = {
            name
            for first_turn, names in self._entry.row.get("missed_function", {}).items()
            for name in names
            if turn_index < int(first_turn)
        }
        return [tool for tool in self._tools if tool.name not in withheld]

    def evaluate_runs(self, runs: list[Run]) -> Episode:
        if any(run.status == "step_limit" for run in runs):
            return Episode.from_runs(runs, correct=False, failure="step_limit")
        if mismatch := self._find_mismatch():
            failure, turn_number = mismatch
            error = f"The first turn that differs from the ground truth is {turn_number}."
            return Episode.from_runs(runs, correct=False, failure=failure, error=error)
        return Episode.from_runs(runs, correct=True)

    def _execute_call(self, tool_name: str, arguments: dict[str, Any]) -> str:
        call = ApiCall(tool_name, (), arguments)
        self._calls_by_turn[-1].append(call)
        return self._simulation.execute_call(call)

    def _find_mismatch(self) -> tuple[str, int] | None:
        """Replay the calls beside the ground truth. Return the first failure and its turn."""
        actual, expected = (Simulation(self._package, self._entry.row) for _ in range(2))
        checker = self._package.checker
        results: list[str] = []
        turns = zip(self._calls_by_turn, self._entry.ground_truth, strict=True)
        for number, (calls, ground_truth) in enumerate(turns, 1):
            results += map(actual.execute_call, calls)
            expected_results = [expected.execute_call(parse_call(call)) for call in ground_truth]
            if not ground_truth:
                continue
            if not calls:
                return "no_call", number
            if not checker.state_checker(actual.apis, expected.apis)["valid"]:
                return "wrong_state", number
            if not checker.response_checker(results, expected_results, number)["valid"]:
                return "missing_result", number
        return None


def load_task(data: str | Path | None) -> Task:
    files = BfclFiles(data, CATEGORIES[0])
    package = BfclPackage(Path(data) if data else download_wheel())
    rows = [(category, row) for category in CATEGORIES for row in files.read_entries(category)]
    ground_truth = {category: files.read_ground_truth(category) for category in CATEGORIES}
    file_names = package.config.MULTI_TURN_FUNC_DOC_FILE_MAPPING
    functions_by_class = {
        name: files.read_rows(f"multi_turn_func_doc/{file_names[name]}")
        for name in sorted({name for _, row in rows for name in row["involved_classes"]})
    }
    questions = []
    for category, row in rows:
        entry = MultiTurnEntry(
            row,
            # A turn without a message is the one in which withheld functions become available.
            [t[0]["content"] if t else render_prompt("bfcl_tools_added") for t in row["question"]],
            [function for name in row["involved_classes"] for function in functions_by_class[name]],
            ground_truth[category][row["id"]],
        )
        entry = _correct_entry(entry)
        expected = format_turns(["; ".join(calls) or "no call" for calls in entry.ground_truth])
        questions.append(Question(row["id"], format_turns(entry.turns), expected, category, entry))
    return MultiTurnTask(
        title="BFCL multi-turn",
        questions=questions,
        package=package,
        instructions=render_prompt("bfcl_multi_turn_instructions"),
        agent_options={
            "max_steps": MAX_STEPS,
            "max_repeats": None,
            "final_call": False,
            "check_grounding": False,
            "review_calls": False,
            "max_observation_chars": None,
        },
        notes=[NOTE],
        settings={"sha256": files.checksums},
    )


def _correct_entry(entry: MultiTurnEntry) -> MultiTurnEntry:
    """Fix the entries whose ground truth cannot be reached with the tools that they offer.

    BFCL's executor runs any call, so it does not notice these errors. An agent validates calls.
    """
    entry_id = entry.row["id"]
    if entry_id == "multi_turn_miss_func_49":  # It withholds `tail`, which its second turn needs.
        return entry._replace(row=entry.row | {"missed_function": {"3": ["wc", "cat"]}})
    if entry_id.endswith("_173"):  # Its ticket's id is a string, but is declared as an integer.
        entry = entry._replace(functions=deepcopy(entry.functions))
        for function in entry.functions:
            if ticket_id := function["parameters"]["properties"].get("ticket_id"):
                ticket_id["type"] = "string"
    return entry
