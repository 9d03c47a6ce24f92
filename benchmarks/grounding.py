"""Count the calls that the grounding check refuses. No model runs.

python -m benchmarks.grounding [--data PATH] [--list]

BFCL's ground truth gives right calls. When2Call's `request_for_info` questions lack a value, and
each comes with a wrong call that supplies it. Every tool is treated as one that writes.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from textreact.evals.data_files import download_file, find_data_file, read_json_lines
from textreact.evals.task import Task
from textreact.evals.tasks import bfcl, when2call
from textreact.evals.tasks.bfcl_data import create_tool
from textreact.evals.tasks.bfcl_rules import OPTIONAL
from textreact.generation.grounding import create_grounding_check
from textreact.generation.turn import read_turn
from textreact.styles.factory import PromptConfig
from textreact.text.toolset import Toolset
from textreact.text.types import Action, Reply
from textreact.tools.conversion import get_tool_spec

Case = tuple[list[BaseMessage], Iterable[dict[str, Any]], list[Action]]
"""A conversation, BFCL's descriptions of the tools, and the calls of one reply."""


def select_arguments(accepted: Any) -> Any:
    """Take the first accepted value of each parameter, at every depth."""
    if isinstance(accepted, list):
        return list(map(select_arguments, accepted))
    if not isinstance(accepted, dict):
        return accepted
    first = {k: v[0] if isinstance(v, list) and v else v for k, v in accepted.items()}
    return {name: select_arguments(value) for name, value in first.items() if value != OPTIONAL}


def iter_right_calls(task: Task) -> Iterator[Case]:
    for question in task.questions:
        messages, expectation = question.data
        if expectation.calls:
            actions = [Action(tool, select_arguments(args)) for tool, args in expectation.calls]
            yield messages, expectation.functions.values(), actions


def iter_guessed_calls(data: str | None) -> Iterator[Case]:
    if data:
        path = find_data_file(data, *when2call.RELATIVE_PATHS)
    else:
        path = download_file(when2call.URL, when2call.SHA256)
    for row in read_json_lines(path):
        if row["correct_answer"] == "request_for_info":
            call = json.loads(row["answers"]["tool_call"])
            action = Action(call["name"], call["arguments"])
            yield [HumanMessage(row["question"])], map(json.loads, row["tools"]), [action]


def report_refusals(title: str, cases: Iterable[Case], lists_problems: bool) -> None:
    problems = []
    for messages, functions, actions in cases:
        toolset = Toolset([get_tool_spec(create_tool(f, print)) for f in functions])
        check = create_grounding_check(PromptConfig(), toolset)
        problems.append(check.find_problem(Reply(actions=tuple(actions)), read_turn(messages)))
        if lists_problems and problems[-1]:
            print(f"{messages[-1].text[:100]!r}\n    {problems[-1]}")
    print(f"{title}: {sum(map(bool, problems))} of {len(problems)} refused")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", help="a directory with When2Call; by default it is downloaded")
    parser.add_argument("--list", action="store_true", help="list the refusals of the tuning set")
    options = parser.parse_args()
    report_refusals("BFCL (tuning)", iter_right_calls(bfcl.load_task(None)), options.list)
    report_refusals("BFCL live (held out)", iter_right_calls(bfcl.load_live_task(None)), False)
    report_refusals("When2Call, guessed values", iter_guessed_calls(options.data), False)


if __name__ == "__main__":
    main()
