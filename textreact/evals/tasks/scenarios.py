"""The task of a list of `Scenario` objects."""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from textreact.agent.results import Run
from textreact.evals.experiment import Episode, Question
from textreact.evals.scenario import Scenario, ScenarioResult
from textreact.evals.task import Environment, Task, format_turns
from textreact.evals.tasks.checksums import compute_file_checksum, compute_source_checksum
from textreact.tools.conversion import ToolLike
from textreact.tools.loading import load_object

SCORING_NOTE = (
    "Each episode has a new environment. It is correct if the scenario's check returns True or 1 "
    "after the last turn."
)


@dataclass(kw_only=True)
class ScenarioTask(Task):
    is_thread_safe: bool = False
    _previous_state: object = None

    def create_environment(self, question: Question) -> Environment:
        state = question.data.create_environment()
        source = f"create_environment of scenario {question.id!r}"
        if not isinstance(getattr(state, "tools", None), list | tuple):
            raise ValueError(f"{source} returned {state!r}, whose `tools` is not a list of tools")
        if state is self._previous_state:
            raise ValueError(f"{source} returned the same object twice; it must create a new one")
        self._previous_state = state
        return ScenarioEnvironment(question.data, state)


class ScenarioEnvironment(Environment):
    """Adapts `state`, the object that the scenario's `create_environment` returned."""

    def __init__(self, scenario: Scenario, state: Any) -> None:
        self.turns = scenario.turns
        self._check, self._state = scenario.check, state

    def start_turn(self, turn_index: int) -> Sequence[ToolLike]:
        return list(self._state.tools)

    def evaluate_runs(self, runs: list[Run]) -> Episode:
        try:
            result = self._check(self._state, list(runs))
            if not isinstance(result, ScenarioResult):
                result = ScenarioResult(result)
        except Exception as error:
            cause = f"The check failed with {type(error).__name__}: {error}"
            return Episode.from_runs(runs, correct=False, failure="check_error", error=cause)
        is_correct = bool(result.score == 1)
        is_answered = all(run.status == "answered" for run in runs)
        return Episode.from_runs(
            runs,
            correct=is_correct,
            failure="check_failed" if is_answered and not is_correct else None,
            score=float(result.score),
            side_effects=result.unrequested_side_effects,
        )


def load_scenario_file(reference: str) -> Task:
    """Load `file.py:name`, which is a scenario, a list of them, or a function returning either."""
    found = load_object(reference, reload=True)
    found = found() if callable(found) else found
    scenarios = list(found) if isinstance(found, Iterable) else [found]
    task = create_scenario_task(scenarios)
    file_name, checksum = compute_file_checksum(reference)
    task.title = f"{file_name}:{reference.rpartition(':')[2]}"
    task.settings["sha256"] = {file_name: checksum}
    return task


def create_scenario_task(scenarios: Sequence[object]) -> Task:
    if not scenarios:
        raise ValueError("The list of scenarios is empty")
    questions = []
    for number, scenario in enumerate(scenarios, 1):
        if not isinstance(scenario, Scenario):
            raise ValueError(f"Item {number} is {scenario!r}; expected a Scenario")
        question_id = str(number if scenario.id is None else scenario.id)
        text, group = format_turns(scenario.turns), str(scenario.group or "")
        questions.append(Question(question_id, text, _describe_check(scenario), group, scenario))
    return ScenarioTask(title="Your scenarios", questions=questions, notes=[SCORING_NOTE])


def _describe_check(scenario: Scenario) -> str:
    """Name the check. The checksums make a resumed run refuse an edited scenario."""
    check = scenario.check
    docstring = inspect.getdoc(check) if inspect.isroutine(check) else None
    name = getattr(check, "__name__", "check").replace("<lambda>", "check")
    checksum = compute_source_checksum(check, include_constants=True)
    checksum += compute_source_checksum(scenario.create_environment)
    return f"{docstring or f'{name} passes'} ({checksum})"
