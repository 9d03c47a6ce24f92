"""Read the counters of the current question from the history, so that any process can resume it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from textreact.messages import (
    MessageGroup,
    StepMetadata,
    get_metadata,
    has_run,
    is_question,
    iter_groups_backwards,
)

# How many replies back a repeat is looked for. It bounds the length of a cycle that is detected.
REPEAT_WINDOW = 8


@dataclass(frozen=True)
class TurnState:
    history: Sequence[BaseMessage]
    recent_replies: list[MessageGroup]
    """The last few replies to the current question, newest first."""
    step_count: int
    repair_count: int
    """The number of consecutive unusable replies at the end of `history`."""
    repeat_count: int
    """The number of consecutive steps at the end of `history` that only repeated earlier ones."""

    @property
    def is_after_repeat(self) -> bool:
        return self.repeat_count > 0 and not self.repair_count

    @property
    def is_after_prose(self) -> bool:
        """Whether the latest reply was refused for having no label."""
        return any(get_metadata(g.head).get("unlabelled") for g in self.recent_replies[:1])

    def find_unlabelled_prose(self) -> str | None:
        """Return the newest refused reply that had no label. It serves as a best-effort answer."""
        refused = (get_metadata(group.head) for group in self.recent_replies[: self.repair_count])
        return next((m["thought"] for m in refused if m.get("unlabelled")), None)


def read_turn(
    history: Sequence[BaseMessage],
    *,
    detects_repeats: bool = True,
    repeatable_tools: Collection[str] = (),
) -> TurnState:
    """A call of one of `repeatable_tools` has an effect each time, so it is not a repeat."""
    turn = takewhile(lambda group: not is_question(group.head), iter_groups_backwards(history))
    replies = list(islice((g for g in turn if isinstance(g.head, AIMessage)), 1 + REPEAT_WINDOW))
    previous = get_metadata(replies[0].head) if replies else StepMetadata()
    repair_count, repeat_count = previous.get("repairs", 0), previous.get("repeats", 0)
    if detects_repeats and replies and not repair_count:
        repeat_count = repeat_count + 1 if _is_repeated_step(replies, repeatable_tools) else 0
    return TurnState(history, replies, previous.get("step", 0), repair_count, repeat_count)


def _is_repeated_step(replies: list[MessageGroup], repeatable_tools: Collection[str]) -> bool:
    """Whether every call of the newest step was held back, or returned what it did before."""
    newest, *earlier = replies

    def is_repeat(call: ToolCall, result: ToolMessage) -> bool:
        if get_metadata(result).get("skipped") == "repeat":
            return True
        if call["name"] in repeatable_tools and result.status != "error" and has_run(result):
            return False
        previous = _find_previous_result(call, earlier)
        return previous is not None and previous.content == result.content

    return bool(newest.calls) and all(is_repeat(*pair) for pair in newest.pair_results())


def _find_previous_result(call: ToolCall, steps: list[MessageGroup]) -> ToolMessage | None:
    for step in steps:
        for index, earlier in enumerate(step.calls):
            if (earlier["name"], earlier["args"]) == (call["name"], call["args"]):
                return step.pair_results()[index][1]
    return None
