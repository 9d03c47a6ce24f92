"""The rows of the paper's table, as the arms of an experiment."""

import re
from collections.abc import Collection, Sequence
from functools import partial

from textreact.evals.experiment import Arm, DerivedArm
from textreact.evals.paper.episodes import MethodRunner
from textreact.evals.paper.tasks import BENCHMARKS
from textreact.evals.paper.voting import combine_react_first, combine_vote_first

METHODS = {
    "standard": "Standard: the answer alone",
    "cot": "CoT: a thought, then the answer",
    "cot-sc": "CoT-SC: the majority of sampled CoT answers",
    "act": "Act: actions with no thoughts",
    "react": "ReAct: thoughts and actions",
    "cot-sc-react": "CoT-SC→ReAct: ReAct's answer if the majority has under half of the votes",
    "react-cot-sc": "ReAct→CoT-SC: CoT-SC's answer if ReAct has none in time",
    "function": "ReAct's task and examples through native tool calls; not in the paper",
}
HYBRIDS = {"cot-sc-react": ("cot-sc", "react"), "react-cot-sc": ("react", "cot-sc")}


def parse_methods(task: str, requested: str | Sequence[str]) -> set[str]:
    """Return the normalised names in `requested`, which may include "all"."""
    text = requested if isinstance(requested, str) else ",".join(requested)
    names = {re.sub("->|→", "-", name.strip().lower()) for name in text.split(",")}
    available = _list_methods(task)
    if unknown := names - {"all", *available}:
        raise ValueError(
            f"{task} has no method {min(unknown)!r}. Use {', '.join(available)} or all."
        )
    return names


def select_methods(task: str, names: Collection[str], supported: Collection[str]) -> list[str]:
    """Expand "all" to `supported` and add the parts of hybrids, in the order of `METHODS`."""
    selected = {*names, *(supported if "all" in names else ())}
    selected |= {part for name in selected for part in HYBRIDS.get(name, ())}
    return [method for method in _list_methods(task) if method in selected]


def create_arm(task: str, method: str, runner: MethodRunner) -> Arm | DerivedArm:
    if method not in HYBRIDS:
        settings = {"prompt": runner.task.describe_prompt(method)}
        return Arm(method, partial(runner.run_method, method), settings, METHODS[method])
    if method == "cot-sc-react":
        return DerivedArm(method, combine_vote_first, HYBRIDS[method], {}, METHODS[method])
    combine = partial(combine_react_first, steps=BENCHMARKS[task].fallback_steps)
    return DerivedArm(method, combine, HYBRIDS[method], {}, METHODS[method])


def _list_methods(task: str) -> list[str]:
    return list(METHODS) if task in BENCHMARKS else ["act", "react", "function"]
