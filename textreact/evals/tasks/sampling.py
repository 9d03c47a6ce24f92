"""Select the questions of a run."""

import random
from collections import defaultdict
from collections.abc import Sequence

from textreact.evals.experiment import Question


def filter_groups(questions: Sequence[Question], groups: Sequence[str]) -> Sequence[Question]:
    """Return the questions in `groups`, or all questions if `groups` is empty."""
    available = sorted({question.group for question in questions} - {""})
    for group in groups:
        if group not in available:
            raise ValueError(f"group={group!r} is not one of the task's groups: {available}")
    return [question for question in questions if not groups or question.group in groups]


def sample_questions(questions: Sequence[Question], limit: int | None, seed: int) -> list[Question]:
    """Return a prefix of a shuffle in which every prefix is stratified by group."""
    groups = defaultdict(list)
    for question in questions:
        groups[question.group].append(question)
    rng = random.Random(seed)
    sort_keys: dict[str, float] = {}
    for members in groups.values():
        rng.shuffle(members)
        offset = rng.random()
        sort_keys |= {q.id: (rank + offset) / len(members) for rank, q in enumerate(members)}
    return sorted(questions, key=lambda question: sort_keys[question.id])[:limit]
