"""The limits that end a run."""

from dataclasses import dataclass

from textreact.agent.results import Status
from textreact.agent.scheduling import CallScheduler
from textreact.generation.turn import TurnState
from textreact.messages import get_metadata


@dataclass(frozen=True)
class Limits:
    """The field names are stored in run manifests."""

    max_steps: int
    max_repairs: int
    max_repeats: int | None
    final_call: bool

    def __post_init__(self) -> None:
        if self.max_steps < 1:
            raise ValueError(f"max_steps must be at least 1, not {self.max_steps}")


def find_reached_limit(
    limits: Limits, turn: TurnState, scheduler: CallScheduler
) -> tuple[Status, str] | None:
    """Return the status and error message of the limit that `turn` has reached, if any."""
    status: Status
    if limits.max_repeats and turn.repeat_count >= limits.max_repeats:
        status = "loop"
        error = f"The same calls kept giving the same results (max_repeats={limits.max_repeats})"
    elif turn.step_count >= limits.max_steps:
        status, error = "step_limit", f"No answer within {limits.max_steps} steps (max_steps)"
    else:
        return None
    return status, error + _explain_held_call(turn, scheduler)


def _explain_held_call(turn: TurnState, scheduler: CallScheduler) -> str:
    results = (result for step in turn.recent_replies for result in step.results)
    name = next((r.name for r in results if get_metadata(r).get("skipped") == "repeat"), None)
    if name is None or name in scheduler.guarded:
        return ""
    if scheduler.effects.get(name) == "destructive":
        remedy = f"It is destructive, so it runs again only with approve=[{name!r}]"
    else:
        remedy = (
            "If that is safe, declare it with @annotate_tool(read_only=True) "
            "or @annotate_tool(repeatable=True)"
        )
    return f". A repeated call of {name} was not run. {remedy}"
