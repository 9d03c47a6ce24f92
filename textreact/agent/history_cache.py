"""Keep the decoded messages of recent threads, so that a turn reads only newer checkpoints.

LangGraph decodes a whole thread at the start of every run. A cache entry belongs to one immutable
checkpoint, so it stays valid when another process continues the thread.
"""

import pickle
import threading
from dataclasses import dataclass
from operator import is_
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, DeltaChannelHistory

from textreact.agent.integrity import (
    FIRST_STEP,
    acheck_ancestors,
    build_step_query,
    check_ancestors,
)

MAX_CACHED_THREADS = 32
# Newer checkpoints are read one query at a time. Past this many, one bulk read is cheaper.
MAX_INCREMENTAL_CHECKPOINTS = 256
_CHANNEL = "messages"
Saver = BaseCheckpointSaver[Any]


@dataclass(frozen=True)
class _CacheEntry:
    checkpoint_id: str
    step: int
    first_config: RunnableConfig
    """Addresses the thread's first checkpoint, which any pruning of old checkpoints deletes."""
    messages: list[BaseMessage]
    stored_fields: list[dict[str, Any]]
    """A deep copy of each message's fields. The caller may edit `Run.messages` in place."""

    def is_usable(self, latest: CheckpointTuple) -> bool:
        if not 0 <= latest.metadata.get("step", 0) - self.step <= MAX_INCREMENTAL_CHECKPOINTS:
            return False
        try:
            return list(map(vars, self.messages)) == self.stored_fields
        except ValueError:  # An artifact is an array, whose comparison has no truth value.
            return False

    def add_messages(self, checkpoint: CheckpointTuple | None) -> CheckpointTuple | None:
        """If `checkpoint` is this entry's, make it a snapshot, at which a walk of parents ends."""
        if checkpoint and checkpoint.checkpoint["id"] == self.checkpoint_id:
            values = {**checkpoint.checkpoint["channel_values"], _CHANNEL: list(self.messages)}
            snapshot = checkpoint.checkpoint.copy()
            snapshot["channel_values"] = values
            return checkpoint._replace(checkpoint=snapshot)
        return checkpoint


class HistoryCache:
    def __init__(self, channel: DeltaChannel[Any]) -> None:
        self._channel = channel
        self._entries: dict[str, _CacheEntry] = {}
        self._lock = threading.Lock()

    def preload_thread(self, saver: Saver, latest: CheckpointTuple) -> Saver:
        """Return a checkpointer that serves the messages at `latest` without decoding them.

        Raise `ValueError` if a checkpoint that `latest` builds on was deleted.
        """
        query = _build_history_query(latest)
        if _CHANNEL in latest.checkpoint["channel_values"]:
            return saver
        if (entry := self._pop_entry(latest)) and saver.get_tuple(entry.first_config):
            if entry.checkpoint_id == latest.checkpoint["id"]:
                return self._store_entry(saver, latest, entry)
            view = _SaverProxy(saver, get_tuple=lambda c: entry.add_messages(saver.get_tuple(c)))
            history = BaseCheckpointSaver.get_delta_channel_history(view, **query)[_CHANNEL]
            if "seed" in history:
                return self._store_history(saver, latest, history, entry.first_config, entry)
        check_ancestors(saver, latest)
        for first in list(saver.list(**build_step_query(latest, FIRST_STEP))):
            history = saver.get_delta_channel_history(**query)[_CHANNEL]
            return self._store_history(saver, latest, history, first.config)
        return saver

    async def apreload_thread(self, saver: Saver, latest: CheckpointTuple) -> Saver:
        query = _build_history_query(latest)
        if _CHANNEL in latest.checkpoint["channel_values"]:
            return saver
        if (entry := self._pop_entry(latest)) and await saver.aget_tuple(entry.first_config):
            if entry.checkpoint_id == latest.checkpoint["id"]:
                return self._store_entry(saver, latest, entry)

            async def aget_tuple(config: RunnableConfig) -> CheckpointTuple | None:
                return entry.add_messages(await saver.aget_tuple(config))

            view = _SaverProxy(saver, aget_tuple=aget_tuple)
            histories = await BaseCheckpointSaver.aget_delta_channel_history(view, **query)
            if "seed" in histories[_CHANNEL]:
                return self._store_history(
                    saver, latest, histories[_CHANNEL], entry.first_config, entry
                )
        await acheck_ancestors(saver, latest)
        for first in [c async for c in saver.alist(**build_step_query(latest, FIRST_STEP))]:
            histories = await saver.aget_delta_channel_history(**query)
            return self._store_history(saver, latest, histories[_CHANNEL], first.config)
        return saver

    def _pop_entry(self, latest: CheckpointTuple) -> _CacheEntry | None:
        with self._lock:
            entry = self._entries.pop(latest.config["configurable"]["thread_id"], None)
        return entry if entry and entry.is_usable(latest) else None

    def _store_history(
        self,
        saver: Saver,
        latest: CheckpointTuple,
        history: DeltaChannelHistory,
        first_config: RunnableConfig,
        previous: _CacheEntry | None = None,
    ) -> Saver:
        channel = self._channel.from_checkpoint(history.get("seed"))
        channel.replay_writes(history["writes"])
        messages: list[BaseMessage] = channel.get()
        fields = []
        if previous and all(map(is_, previous.messages, messages)):
            fields = previous.stored_fields[: len(messages)]
        # Several times faster than `deepcopy`.
        fields += pickle.loads(pickle.dumps(list(map(vars, messages[len(fields) :]))))
        step = latest.metadata.get("step", 0)
        entry = _CacheEntry(latest.checkpoint["id"], step, first_config, messages, fields)
        return self._store_entry(saver, latest, entry)

    def _store_entry(self, saver: Saver, latest: CheckpointTuple, entry: _CacheEntry) -> Saver:
        with self._lock:
            self._entries[latest.config["configurable"]["thread_id"]] = entry
            if len(self._entries) > MAX_CACHED_THREADS:
                del self._entries[next(iter(self._entries))]
        return _create_preloaded_saver(saver, entry)


def _build_history_query(latest: CheckpointTuple) -> dict[str, Any]:
    return {"config": latest.config, "channels": [_CHANNEL]}


def _create_preloaded_saver(saver: Saver, entry: _CacheEntry) -> Saver:
    def find_histories(config: RunnableConfig, channels: list[str]) -> Any:
        """A graph that runs inside a tool inherits the checkpointer, and has other checkpoints."""
        checkpoint_id = config["configurable"].get("checkpoint_id")
        if checkpoint_id == entry.checkpoint_id and list(channels) == [_CHANNEL]:
            return {_CHANNEL: {"seed": list(entry.messages), "writes": []}}
        return None

    def get_histories(**query: Any) -> Any:
        return find_histories(**query) or saver.get_delta_channel_history(**query)

    async def aget_histories(**query: Any) -> Any:
        return find_histories(**query) or await saver.aget_delta_channel_history(**query)

    return _SaverProxy(
        saver,
        get_delta_channel_history=get_histories,
        aget_delta_channel_history=aget_histories,
        with_allowlist=lambda types: _create_preloaded_saver(saver.with_allowlist(types), entry),
    )


class _SaverProxy(Saver):
    """Forwards every attribute to `saver`, except the methods in `overrides`."""

    def __init__(self, saver: Saver, **overrides: Any) -> None:
        self._targets = saver, overrides

    def __getattribute__(self, name: str) -> Any:
        saver, overrides = object.__getattribute__(self, "_targets")
        return overrides[name] if name in overrides else getattr(saver, name)
