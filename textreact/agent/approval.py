"""Pause before guarded tools run, and apply the user's decisions."""

from typing import Any

from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langgraph.types import interrupt

from textreact.agent.scheduling import CallScheduler
from textreact.messages import (
    StepMetadata,
    attach_metadata,
    build_error_result,
    get_exact_calls,
    get_metadata,
)
from textreact.text.prompting.templates import render_notice
from textreact.text.toolset import Toolset
from textreact.text.types import Action, ParseError

DECISION_FORMS = (
    '"approve", "reject", {"type": "reject", "message": ...} or {"type": "edit", "args": ...}'
)


def request_approval(
    reply: AIMessage, scheduler: CallScheduler, toolset: Toolset
) -> tuple[AIMessage, list[ToolMessage]]:
    """Return `reply` with its calls as edited, and a result for each call that must not run."""
    pending, duplicates = _select_guarded_calls(reply, scheduler)
    payload: dict[str, Any] = {"calls": pending}
    while True:
        decisions = interrupt(payload)
        try:
            edited, rejections = _apply_decisions(reply, pending, decisions, toolset)
        except ValueError as error:
            # Raised, the error would recur for ever, because LangGraph replays stored decisions.
            payload = {"calls": pending, "error": str(error)}
        else:
            return edited, rejections + duplicates


def _select_guarded_calls(
    reply: AIMessage, scheduler: CallScheduler
) -> tuple[list[ToolCall], list[ToolMessage]]:
    """One "approve" can cover every pending call, so a duplicate is skipped and not offered."""
    pending: list[ToolCall] = []
    duplicates: list[ToolMessage] = []
    # The agent that resumes a pause may guard other tools than the one that paused. If that one
    # did not record its own and this one guards none of the calls, each needs a decision.
    names = {call["name"] for call in reply.tool_calls}
    guarded = get_metadata(reply).get("guarded") or names.intersection(scheduler.guarded) or names
    for call in reply.tool_calls:
        if call["name"] not in guarded:
            continue
        is_duplicate = any(scheduler.is_same_call(call, other) for other in pending)
        if is_duplicate and not scheduler.can_repeat(call["name"]):
            text = render_notice("duplicate_call")
            duplicates.append(build_error_result(call, text, {"skipped": "repeat"}))
        else:
            pending.append(call)
    return pending, duplicates


def _apply_decisions(
    reply: AIMessage, pending: list[ToolCall], decisions: Any, toolset: Toolset
) -> tuple[AIMessage, list[ToolMessage]]:
    if not isinstance(decisions, list):
        decisions = [decisions] * len(pending)
    if len(decisions) != len(pending):
        raise ValueError(f"{len(pending)} calls await a decision, and {len(decisions)} were given")
    actions = {call["id"]: Action(call["name"], call["args"]) for call in get_exact_calls(reply)}
    metadata, rejections = StepMetadata(**get_metadata(reply)), []
    for call, decision in zip(pending, decisions, strict=True):
        match {"type": decision} if isinstance(decision, str) else decision:
            case {"type": "approve"}:
                pass
            case {"type": "reject", **details}:
                text = render_notice("rejected_call", details.get("message"))
                rejections.append(build_error_result(call, text, {"rejected": True}))
            case {"type": "edit", "args": dict(args)}:
                edited = toolset.bind(call["name"], args)
                if isinstance(edited, ParseError):
                    raise ValueError(edited.message)
                actions[call["id"]] = edited
                metadata["text"] = ""  # The model must see the call that was really made.
            case _:
                raise ValueError(f"decision={decision!r} is not valid; expected {DECISION_FORMS}")
    return attach_metadata(reply, list(actions.values()), metadata), rejections
