"""BFCL's single-turn Python categories, scored on the calls in the first reply."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, convert_to_messages

from textreact.agent.results import Run
from textreact.evals.experiment import INVALID_CALLS, Episode, Question
from textreact.evals.prompts import render_prompt
from textreact.evals.task import Environment, Task
from textreact.evals.tasks.bfcl_data import BfclFiles, convert_tool_name, create_tool
from textreact.evals.tasks.bfcl_rules import CallExpectation, find_call_error
from textreact.tools.conversion import ToolLike
from textreact.tools.execution import Finish

CATEGORIES = ("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance")
LIVE_CATEGORIES = (
    "live_simple",
    "live_multiple",
    "live_parallel",
    "live_parallel_multiple",
    "live_irrelevance",
    "live_relevance",
)
NOTES = (
    "Only the first reply counts, by BFCL's rules, and no tool is run. In every arm, dots in tool "
    "names become underscores, and arguments are converted to their declared types before they "
    "are checked, so these are not leaderboard scores.",
    "On irrelevance, BFCL counts a reply that cannot be parsed as correct, since it holds no call. "
    "Each format error listed under irrelevance is such a reply.",
)


class SingleTurnEntry(NamedTuple):
    messages: list[BaseMessage]
    expectation: CallExpectation


class SingleTurnTask(Task):
    def create_environment(self, question: Question) -> Environment:
        return SingleTurnEnvironment(question.data)


class SingleTurnEnvironment(Environment):
    def __init__(self, entry: SingleTurnEntry) -> None:
        self.history, self.turns = entry.messages[:-1], [entry.messages[-1].text]
        self._expectation = entry.expectation

    def start_turn(self, turn_index: int) -> Sequence[ToolLike]:
        functions = self._expectation.functions.values()
        return [create_tool(function, lambda *_: Finish("(not run)")) for function in functions]

    def evaluate_runs(self, runs: list[Run]) -> Episode:
        if not runs[0].steps:
            return Episode.from_runs(runs, correct=False)
        step = runs[0].steps[0]
        failure = find_call_error(self._expectation, step.actions)
        if step.error in INVALID_CALLS:
            failure = "invalid_call"
        elif step.error and failure:
            failure = "format_error"
        return Episode.from_runs(
            runs,
            correct=not failure,
            failure=failure,
            status="answered",  # Only one reply is requested, so stopping after it is no limit.
            answer=None,
            transcript=f"Tools offered: {', '.join(self._expectation.functions)}\n\n{step.text}",
            extra={"calls": [vars(action) for action in step.actions]},
        )


def load_task(data: str | Path | None) -> Task:
    return _load_categories("BFCL", CATEGORIES, data)


def load_live_task(data: str | Path | None) -> Task:
    return _load_categories("BFCL live", LIVE_CATEGORIES, data)


def _load_categories(title: str, categories: Sequence[str], data: str | Path | None) -> Task:
    files = BfclFiles(data, categories[0])
    questions = []
    for category in categories:
        has_ground_truth = not category.endswith("relevance")
        ground_truth = files.read_ground_truth(category) if has_ground_truth else {}
        for row in files.read_entries(category):
            calls = ground_truth[row["id"]] if has_ground_truth else []
            questions.append(_create_question(row, calls, category))
    return SingleTurnTask(
        title=title,
        questions=questions,
        instructions=render_prompt("bfcl_instructions"),
        agent_options={
            "max_steps": 1,
            "max_repairs": 0,
            "final_call": False,
            "check_grounding": False,
            "review_calls": False,
        },
        notes=NOTES,
        settings={"sha256": files.checksums},
    )


def _create_question(row: dict[str, Any], calls: list[dict[str, Any]], category: str) -> Question:
    expectation = CallExpectation(
        {convert_tool_name(function["name"]): function for function in row["function"]},
        [(convert_tool_name(tool), accepted) for call in calls for tool, accepted in call.items()],
        accepts_any_call=category == "live_relevance",
    )
    *history, request = messages = convert_to_messages(row["question"][0])
    text = "".join(f"[{message.type}] {message.text}\n\n" for message in history) + request.text
    entry = SingleTurnEntry(messages, expectation)
    return Question(row["id"], text, _format_expectation(expectation), category, entry)


def _format_expectation(expectation: CallExpectation) -> str:
    def format_parameter(name: str, values: list[Any]) -> str:
        return f"{name}=" + " | ".join("left out" if v == "" else repr(v) for v in values)

    calls = [
        f"{tool}({', '.join(format_parameter(*item) for item in accepted.items())})"
        for tool, accepted in expectation.calls
    ]
    return "\n".join(calls) or ("any call" if expectation.accepts_any_call else "no call")
