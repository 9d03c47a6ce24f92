"""Read a paused run's interrupts, and validate the value that resumes them."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.types import Interrupt

_INTERRUPT_ID = re.compile("[0-9a-f]{32}")


def find_approval_request(
    interrupts: Sequence[Interrupt], messages: Sequence[BaseMessage]
) -> dict[str, Any] | None:
    """Return the value of the approval node's interrupt. A tool's may have the same keys."""
    reply = messages[-1]
    match [interrupt.value for interrupt in interrupts]:
        case [{"calls": [{"id": call_id}, *_]} as request] if isinstance(reply, AIMessage):
            if any(call["id"] == call_id for call in reply.tool_calls):
                return dict(request)
    return None


def check_resume_value(resume: Any, interrupts: Sequence[Interrupt], thread_id: str | None) -> None:
    """Raise `ValueError` unless `resume` identifies the interrupts that it answers."""
    pending_ids = [interrupt.id for interrupt in interrupts]
    if not pending_ids:
        raise ValueError(f"The thread {thread_id!r} is not waiting for a decision")
    if isinstance(resume, dict) and any(_INTERRUPT_ID.fullmatch(str(key)) for key in resume):
        # LangGraph would apply the id of an answered interrupt to the tool's next one.
        if unknown_ids := [key for key in resume if key not in pending_ids]:
            raise ValueError(
                f"resume has the interrupt id {unknown_ids[0]!r}, but the pending ids of "
                f"thread_id={thread_id!r} are {pending_ids}"
            )
    elif len(pending_ids) > 1:
        raise ValueError(
            f"thread_id={thread_id!r} has {len(pending_ids)} pending interrupts, so resume must "
            f"be a dict from interrupt id to value. The ids are {pending_ids}"
        )
