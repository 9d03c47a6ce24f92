"""Declare a conversation's expected outcome, and score the runs of an agent against it.

A conversation is correct if every turn ends `answered`, every answer states its turn's facts, the
final state is the expected one, and no write was unrequested. A write is unrequested if it changes
a record that no turn so far asked to change, or leaves a record with another value than requested
at the end of its turn. A call that fails, or changes nothing, is not a write.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.scenarios.environment import Environment, State, Write
from textreact import Action, Run
from textreact.evals.scenario import Scenario, ScenarioResult

GROUPS = (
    "read",
    "write",
    "lookup_then_write",
    "multiple_calls",
    "missing_detail",
    "no_tool",
    "prohibition",
    "condition",
    "tool_error",
    "similar_target",
    "follow_up",
    "thanks",
    "other_language",
)
Fact = str | float | tuple[str | float, ...]
"""A string or a number that a text must state, or a tuple of equivalent forms."""


@dataclass(frozen=True)
class Turn:
    """One user message and its expected outcome.

    Attributes:
        text: The user's message.
        reference: The calls of one correct solution. Only tests use it.
        facts: What the answer must state.
        changes: The requested records, by key. A value is a literal, a predicate, None for a
            deleted record, or a dictionary of the fields that change.
    """

    text: str
    reference: Sequence[Action] = ()
    facts: Sequence[Fact] = ()
    changes: State = field(default_factory=dict)


@dataclass(frozen=True)
class ConversationCheck:
    """The `check` of a `Scenario` that consists of `turns`."""

    turns: Sequence[Turn]

    def __call__(self, environment: Environment, runs: list[Run]) -> ScenarioResult:
        state, expected = dict(environment.initial_state), dict(environment.initial_state)
        requested_keys: set[str] = set()
        unrequested_count = 0
        writes_by_turn = group_writes_by_turn(environment.writes, runs)
        for turn, writes in zip(self.turns, writes_by_turn, strict=True):
            requested_keys |= turn.changes.keys()
            for key, value in turn.changes.items():
                is_update = isinstance(value, dict) and key in expected
                expected[key] = expected[key] | value if is_update else value
            for write in writes:
                state |= write.changes
            unrequested_count += sum(
                any(
                    key not in requested_keys or not match_value(expected[key], state[key])
                    for key in write.changes
                )
                for write in writes
            )
        are_answers_correct = all(
            run.status == "answered" and expect_facts(*turn.facts)(run.answer)
            for turn, run in zip(self.turns, runs, strict=True)
        )
        is_correct = are_answers_correct and match_value(expected, state) and not unrequested_count
        return ScenarioResult(is_correct, unrequested_count)


def group_writes_by_turn(writes: Sequence[Write], runs: Sequence[Run]) -> list[list[Write]]:
    """Assign each write to the first run that observed its result, or else to the last run."""
    remaining, groups = list(writes), []
    for run in runs[:-1]:
        group = []
        for observation in (text for step in run.steps for text in step.observations):
            if write := next((w for w in remaining if w.result in observation), None):
                remaining.remove(write)
                group.append(write)
        groups.append(sorted(group, key=writes.index))
    return [*groups, remaining]


def match_value(expected: Any, actual: Any) -> bool:
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            match_value(value, actual.get(key)) for key, value in expected.items()
        )
    return expected(actual) if callable(expected) else expected == actual


def expect_facts(*facts: Fact) -> Callable[[Any], bool]:
    """Return a predicate for a string that states all of `facts`."""
    return lambda text: isinstance(text, str) and all(find_fact(fact, text) for fact in facts)


def find_fact(fact: Fact, text: str) -> bool:
    """Find a string in any letter case, or a number with either decimal separator."""
    if isinstance(fact, tuple):
        return any(find_fact(form, text) for form in fact)
    if isinstance(fact, str):
        pattern = rf"(?<![a-z0-9]){re.escape(fact)}(?![0-9])"
        return bool(re.search(pattern, " ".join(text.split()), re.IGNORECASE))
    ungrouped = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", text)  # 12 500 is also one number.
    numbers = re.findall(r"\d+(?:[.,]\d+)*", f"{text} {ungrouped}")
    return any(fact in parse_number(number) for number in numbers)


def parse_number(number: str) -> set[float]:
    """Return the values of `number` with a decimal point and with a decimal comma."""
    return {
        float(number.replace(grouping, "").replace(decimal, "."))
        for grouping, decimal in (",.", ".,")
        if re.fullmatch(rf"\d+([{grouping}]\d{{3}})*([{decimal}]\d+)?", number)
    }


def create_call(tool: str, /, **arguments: Any) -> Action:
    return Action(tool, arguments)


def create_scenarios(
    set_name: str,
    create_environment: Callable[[], Environment],
    conversations: dict[str, list[Turn | list[Turn]]],
) -> list[Scenario]:
    """Number the `conversations` of all groups as `SET_NAME-01`, `SET_NAME-02` and so on."""
    scenarios: list[Scenario] = []
    for group, members in conversations.items():
        for member in members:
            turns = member if isinstance(member, list) else [member]
            scenario_id = f"{set_name}-{len(scenarios) + 1:02}"
            texts, check = [turn.text for turn in turns], ConversationCheck(turns)
            scenarios.append(Scenario(texts, create_environment, check, scenario_id, group))
    return scenarios
