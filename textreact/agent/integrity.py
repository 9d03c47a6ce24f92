"""Detect a thread whose older checkpoints were deleted.

A checkpoint stores only the messages that its step added, and LangGraph rebuilds the history from
whatever ancestors it finds, without an error.
"""

from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

FIRST_STEP = -1


def check_ancestors(saver: BaseCheckpointSaver[Any], latest: CheckpointTuple) -> None:
    """Raise `ValueError` if a checkpoint that `latest` builds on is missing."""
    if list(saver.list(**_build_base_query(latest))):
        return
    current: CheckpointTuple | None = latest
    while current and _needs_parent(current) and current.parent_config:
        current = saver.get_tuple(current.parent_config)
    _require_found(current, latest)


async def acheck_ancestors(saver: BaseCheckpointSaver[Any], latest: CheckpointTuple) -> None:
    if [base async for base in saver.alist(**_build_base_query(latest))]:
        return
    current: CheckpointTuple | None = latest
    while current and _needs_parent(current) and current.parent_config:
        current = await saver.aget_tuple(current.parent_config)
    _require_found(current, latest)


def _build_base_query(latest: CheckpointTuple) -> dict[str, Any]:
    """Select the oldest checkpoint that `latest` needs, which spares a walk through all of them."""
    counters = latest.metadata.get("counters_since_delta_snapshot") or {}
    _, steps_since_snapshot = counters.get("messages", (0, 0))
    step = max(latest.metadata.get("step", FIRST_STEP) - steps_since_snapshot, FIRST_STEP)
    return build_step_query(latest, step)


def build_step_query(latest: CheckpointTuple, step: int) -> dict[str, Any]:
    """Return the arguments of `saver.list` that select `step` in the thread of `latest`."""
    thread = {"thread_id": latest.config["configurable"]["thread_id"], "checkpoint_ns": ""}
    return {"config": {"configurable": thread}, "filter": {"step": step}, "limit": 1}


def _needs_parent(checkpoint: CheckpointTuple) -> bool:
    return "messages" not in checkpoint.checkpoint["channel_values"]


def _require_found(ancestor: CheckpointTuple | None, latest: CheckpointTuple) -> None:
    if ancestor is None:
        thread_id = latest.config["configurable"]["thread_id"]
        raise ValueError(
            f"thread_id={thread_id!r} cannot be opened, because older checkpoints that hold its "
            "messages were deleted. Restore them, or delete the whole thread with delete_thread."
        )
