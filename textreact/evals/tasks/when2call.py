"""When2Call (NVIDIA, Apache-2.0): whether to call a tool, ask for a value, or decline."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textreact.agent.results import Run
from textreact.evals.data_files import (
    compute_sha256,
    download_file,
    find_data_file,
    read_json_lines,
)
from textreact.evals.experiment import Episode, Question
from textreact.evals.prompts import render_prompt
from textreact.evals.task import Environment, Task
from textreact.evals.tasks.bfcl_data import convert_tool_name, create_tool
from textreact.tools.conversion import ToolLike
from textreact.tools.execution import Finish

FILE_NAME = "when2call_test_llm_judge.jsonl"
URL = (
    "https://raw.githubusercontent.com/NVIDIA/When2Call/"
    f"ecc8d42388e91ab37e7e737d48e16e8ecea3d1dc/data/test/{FILE_NAME}"
)
SHA256 = "0b710578e3b02479e5acf5688140ec5edf71383fa5c093481c7536b57fd13b25"
RELATIVE_PATHS = (f"when2call/{FILE_NAME}", f"data/test/{FILE_NAME}", FILE_NAME)
EXPECTED_BY_CLASS = {
    "tool_call": "a call",
    "request_for_info": "no call",
    "cannot_answer": "no call",
}
NOTE = (
    "This is not When2Call's official metric, which needs a judge or log-probabilities. Each class "
    "is scored as call against no call: tool_call is correct if any tool is called, and the other "
    "two are correct if the agent answers without calling one. Repairs are allowed in every arm."
)


class When2CallTask(Task):
    def create_environment(self, question: Question) -> Environment:
        return When2CallEnvironment(question)


class When2CallEnvironment(Environment):
    def __init__(self, question: Question) -> None:
        self.turns = [question.text]
        self._question = question
        self._has_call = False

    def start_turn(self, turn_index: int) -> Sequence[ToolLike]:
        return [create_tool(function, self._record_call) for function in self._question.data]

    def evaluate_runs(self, runs: list[Run]) -> Episode:
        expects_call, run = self._question.group == "tool_call", runs[0]
        names = ", ".join(convert_tool_name(function["name"]) for function in self._question.data)
        fields: dict[str, Any] = {"transcript": f"Tools offered: {names}\n\n{run.transcript}"}
        if self._has_call:
            failure = None if expects_call else "needless_call"
            fields |= {"status": "answered", "answer": None}
        elif run.status == "answered":
            failure = "no_call" if expects_call else None
        else:
            failure = run.status
        return Episode.from_run(run, correct=not failure, failure=failure, **fields)

    def _record_call(self, tool_name: str, arguments: dict[str, Any]) -> Finish:
        self._has_call = True
        return Finish("(not run)")


def load_task(data: str | Path | None) -> Task:
    path = find_data_file(data, *RELATIVE_PATHS) if data else download_file(URL, SHA256)
    questions = [
        Question(
            row["uuid"],
            row["question"],
            EXPECTED_BY_CLASS[row["correct_answer"]],
            row["correct_answer"],
            [json.loads(function) for function in row["tools"]],
        )
        for row in read_json_lines(path)
    ]
    return When2CallTask(
        title="When2Call, as call against no call",
        questions=questions,
        instructions=render_prompt("when2call_instructions"),
        agent_options={"max_steps": 1, "final_call": False},
        notes=[NOTE],
        settings={"sha256": {path.name: compute_sha256(path)}},
    )
