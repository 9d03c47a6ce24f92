"""Load a task from a benchmark's name, a file, or a list of questions or scenarios."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from textreact.evals.data_files import compute_sha256
from textreact.evals.prompts import render_prompt
from textreact.evals.scenario import Scenario
from textreact.evals.task import Task
from textreact.evals.tasks import bfcl, bfcl_multi_turn, builtin, gsm8k, hotpotqa, when2call
from textreact.evals.tasks.answers import AnswerTask, Judge
from textreact.evals.tasks.judging import Scorer, load_judge
from textreact.evals.tasks.question_file import convert_questions, read_questions
from textreact.evals.tasks.scenarios import create_scenario_task, load_scenario_file
from textreact.evals.tasks.tool_source import Tools, ToolSource

TaskSource = str | Path | Scenario | Sequence[Scenario | Mapping[str, Any] | tuple[str, Any]]
DataPath = str | Path | None

CALL_BENCHMARKS: dict[str, Callable[[DataPath], Task]] = {
    "bfcl": bfcl.load_task,
    "bfcl-live": bfcl.load_live_task,
    "bfcl-multi-turn": bfcl_multi_turn.load_task,
    "when2call": when2call.load_task,
}
ANSWER_BENCHMARKS: dict[str, Callable[[DataPath, Judge], AnswerTask]] = {
    "gsm8k": gsm8k.load_task,
    "hotpotqa": hotpotqa.load_task,
}
BENCHMARK_NAMES = (*CALL_BENCHMARKS, *ANSWER_BENCHMARKS)
TASK_NAMES = ("builtin", *BENCHMARK_NAMES)


def load_task(
    source: TaskSource,
    data: DataPath = None,
    tools: Tools | None = None,
    scorer: str | Scorer | None = None,
    judge_base_url: str | None = None,
) -> Task:
    name = source.lower().replace("_", "-") if isinstance(source, str) else ""
    if data and name not in BENCHMARK_NAMES:
        raise ValueError(f"data={str(data)!r} applies only to {', '.join(BENCHMARK_NAMES)}")
    has_scenarios = _contains_scenarios(source)
    subject = "A scenario" if has_scenarios else f"The task {name}"
    if tools is not None and (has_scenarios or name in TASK_NAMES):
        raise ValueError(f"{subject} has its own tools, so tools={tools!r} does not apply")
    if scorer and (has_scenarios or name in CALL_BENCHMARKS):
        raise ValueError(f"{subject} has its own scoring, so scorer={scorer!r} does not apply")
    if has_scenarios:
        if isinstance(source, str | Path):
            return load_scenario_file(str(source))
        return create_scenario_task([source] if isinstance(source, Scenario) else source)
    if name in CALL_BENCHMARKS:
        return _load_benchmark(name, CALL_BENCHMARKS[name], data)
    if name == "hotpotqa" and not scorer:
        return _load_benchmark(name, hotpotqa.load_task, data)
    judge = load_judge(scorer or ("number" if name == "gsm8k" else "auto"), judge_base_url)
    if name in ANSWER_BENCHMARKS:
        task = _load_benchmark(name, lambda path: ANSWER_BENCHMARKS[name](path, judge), data)
    elif name == "builtin":
        task = builtin.load_task(judge)
    else:
        task = _load_user_questions(source, judge, "calculator" if tools is None else tools)
    judge.validate_questions(task.questions)
    task.output_instructions = render_prompt("bare_answer") if judge.requires_bare_answer else ""
    task.notes = [*task.notes, judge.description]
    task.settings["scorer"] = judge.name
    return task


def _contains_scenarios(source: TaskSource) -> bool:
    if isinstance(source, str | Path):
        return ".py:" in str(source) or str(source).endswith(".py")
    if isinstance(source, Sequence):
        return any(isinstance(item, Scenario) for item in source)
    return isinstance(source, Scenario)


def _load_benchmark(name: str, load: Callable[[DataPath], Task], data: DataPath) -> Task:
    try:
        return load(data)
    except (KeyError, IndexError, TypeError) as error:
        message = f"The files in data={str(data)!r} do not have the format of {name}: {error!r}"
        raise ValueError(message) from error


def _load_user_questions(source: Any, judge: Judge, tools: Tools) -> Task:
    settings = {}
    if not isinstance(source, str | Path):
        title, questions = "Your questions", convert_questions(source)
    elif (path := Path(source).expanduser()).is_file():
        title, questions = path.name, read_questions(path)
        settings["sha256"] = {path.name: compute_sha256(path)}
    else:
        raise ValueError(
            f"task={str(source)!r} is neither a file nor one of the tasks {', '.join(TASK_NAMES)}"
        )
    tool_source = ToolSource(tools)
    settings["tool_checksums"] = tool_source.checksums
    duplicate_count = len(questions) - len({question.text for question in questions})
    note = (
        "Repeated questions count as independent, which overstates the evidence "
        f"({duplicate_count:,})."
    )
    return AnswerTask(
        title=title,
        questions=questions,
        judge=judge,
        tool_source=tool_source,
        is_thread_safe=tool_source.is_read_only,
        notes=[note] if duplicate_count else [],
        settings=settings,
    )
