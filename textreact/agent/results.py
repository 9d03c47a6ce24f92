"""The result of a run, read from the graph's state."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.types import Interrupt

from textreact.messages import (
    MessageGroup,
    find_question_index,
    get_metadata,
    group_messages,
    has_run,
)
from textreact.styles.rendering import quote_result
from textreact.text.content import format_content
from textreact.text.prompting.render import render_final, render_observation, render_step
from textreact.text.types import GROUNDING_ERRORS, Action, Dialect, ErrorKind

Status = Literal[
    "answered",
    "step_limit",
    "repair_limit",
    "loop",
    "empty_reply",
    "context_limit",
    "provider_error",
    "paused",
    "unfinished",
]


@dataclass(frozen=True)
class Step:
    """One reply of the model, and the results of its actions."""

    thought: str
    text: str
    """The reply as the model wrote it."""
    actions: list[Action]
    observations: list[str]
    """The whole result of each action, even if the model saw only part of it."""
    error: ErrorKind | None = None
    """Why the reply was refused."""
    answer: str | None = None


@dataclass(frozen=True)
class Usage:
    """What one question cost."""

    model_calls: int = 0
    tool_calls: int = 0
    """Calls that were started. Rejected and skipped ones do not count."""
    repairs: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that came from a prefix cache."""
    output_tokens: int = 0
    seconds: float = 0.0
    grounding_repairs: int = 0
    """The part of `repairs` that refused an invented value."""
    reviews: int = 0
    """The part of `model_calls` that reviewed a call before it ran, or an answer."""
    review_repairs: int = 0
    """The part of `repairs` in which a review refused a call or an answer."""


@dataclass(frozen=True)
class Run:
    """The outcome of one question. `steps` and `usage` cover that question alone."""

    status: Status
    answer: str | None
    """Only a best effort, unless `status` is "answered"."""
    error: str | None
    usage: Usage
    steps: list[Step] = field(repr=False)
    messages: list[BaseMessage] = field(repr=False)
    """The whole conversation, including earlier questions."""
    pending: list[Action] = field(default_factory=list)
    """The calls that a paused run needs approved."""
    output: Any = None
    """The answer as an instance of the agent's `output_type`."""
    thread_id: str | None = None
    dialect: Dialect = field(default="call", repr=False)
    interrupts: list[Interrupt] = field(default_factory=list)
    """What a paused run waits for. Resume with `Command(resume={interrupt.id: value, ...})`."""

    @property
    def transcript(self) -> str:
        """The latest question and its steps, as text in either mode."""
        turn = self.messages[find_question_index(self.messages) :]
        lines, number = [f"Question: {turn[0].text}"], 1
        groups = group_messages(turn[1:])
        for group in groups:
            if not isinstance(group.head, AIMessage):
                lines.append(f"Note: {group.head.text}")
                continue
            is_paused = self.status == "paused" and group is groups[-1]
            step = _read_step(group, is_paused)
            if step.error:
                lines.append(step.text)
            elif step.answer is not None:
                lines.append(render_final(step.thought, step.answer, self.dialect, number))
            else:
                lines.append(render_step(step.thought, step.actions, self.dialect, {}, number))
            for result in _list_results(group, is_paused):
                lines.append(render_observation(quote_result(result), self.dialect, number))
            number += bool(step.actions)
        return "\n".join(filter(None, lines))

    def to_dict(self) -> dict[str, Any]:
        """Return `status`, `answer`, `error`, `steps` and `usage` as JSON data."""
        return {
            "status": self.status,
            "answer": self.answer,
            "error": self.error,
            "steps": [asdict(step) for step in self.steps],
            "usage": asdict(self.usage),
        }


@dataclass(frozen=True)
class Event:
    """A piece of a run in progress. A `repair` voids the reply that was streamed before it."""

    kind: Literal["thought", "action", "observation", "answer", "repair", "done"]
    text: str = ""
    run: Run | None = None
    """Set on the `done` event."""
    tool: str | None = None
    """On an `action` or `observation` event: the name of the tool."""
    args: dict[str, Any] | None = None
    """On an `action` or `observation` event: the arguments of the call."""
    call_id: str | None = None
    """The same on a call's `action` event and on its `observation` event."""


def read_run(state: Mapping[str, Any], seconds: float, **fields: Any) -> Run:
    messages: list[BaseMessage] = list(state["messages"])
    turn = group_messages(messages[find_question_index(messages) :])
    replies = [group for group in turn if "step" in get_metadata(group.head)]
    paused_step = turn[-1] if state["status"] == "paused" else None
    return Run(
        status=state["status"],
        answer=state.get("answer"),
        error=state.get("error"),
        usage=_sum_usage(replies, seconds),
        steps=[_read_step(group, group is paused_step) for group in replies],
        messages=messages,
        **fields,
    )


def _list_results(group: MessageGroup, is_paused: bool) -> list[ToolMessage]:
    """A call without a result has an unknown outcome, unless the run is paused at that step."""
    pairs = (
        group.pair_results() if group.results and not is_paused else group.pair_leading_results()
    )
    return [result for _, result in pairs]


def _read_step(group: MessageGroup, is_paused: bool) -> Step:
    metadata, actions = get_metadata(group.head), list(group.actions)
    return Step(
        thought=metadata.get("thought", ""),
        text=metadata.get("text", ""),
        actions=actions,
        observations=[format_content(r.content) for r in _list_results(group, is_paused)],
        error=metadata.get("error"),
        answer=None if actions or "error" in metadata else str(group.head.text),
    )


def _sum_usage(replies: Sequence[MessageGroup], seconds: float) -> Usage:
    heads = [group.head for group in replies if isinstance(group.head, AIMessage)]
    usages = [head.usage_metadata for head in heads if head.usage_metadata]
    errors = [get_metadata(head).get("error") for head in heads]
    review_count = sum(len(get_metadata(head).get("review", "").splitlines()) for head in heads)
    return Usage(
        model_calls=len(heads) + review_count,
        tool_calls=sum(has_run(result) for group in replies for result in group.results),
        repairs=sum(error not in (None, "tool-search") for error in errors),
        input_tokens=sum(usage["input_tokens"] for usage in usages),
        cached_tokens=sum(
            usage.get("input_token_details", {}).get("cache_read") or 0 for usage in usages
        ),
        output_tokens=sum(usage["output_tokens"] for usage in usages),
        seconds=seconds,
        grounding_repairs=sum(error in GROUNDING_ERRORS for error in errors),
        reviews=review_count,
        review_repairs=errors.count("unrequested") + errors.count("false-claim"),
    )
