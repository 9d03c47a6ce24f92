"""Restore what a client cannot send back: the raw text of a reply, and the repairs before it.

With them, a later prompt extends what the model has already read and written. The cache is only an
optimisation: after a miss, a turn is rendered from the client's message.
"""

import json
from collections import OrderedDict
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from langchain_core.messages import BaseMessage

from textreact.messages import get_metadata

MAX_ENTRY_COUNT = 1024
MAX_ENTRY_CHARS = 32_000
# Clients change these between the requests of one conversation.
_UNKEYED_ARGUMENTS = ("input", "tool_choice", "max_tokens")


class TranscriptCache:
    """A key covers the tools, the settings and every message up to and including the reply.

    An entry therefore reaches only a request that contains all that the model saw.
    """

    def __init__(self) -> None:
        self._entries: OrderedDict[str, Sequence[BaseMessage]] = OrderedDict()

    def restore_history(self, arguments: dict[str, Any]) -> tuple[list[BaseMessage], str]:
        """Return the messages in the model's `arguments` with their transcripts, and their key."""
        key = _hash_json({k: v for k, v in arguments.items() if k not in _UNKEYED_ARGUMENTS})
        history: list[BaseMessage] = []
        for message in arguments["input"]:
            key = _extend_key(key, message)
            if key in self._entries:
                self._entries.move_to_end(key)
                *repairs, reply = self._entries[key]
                history += repairs
                metadata = {"textreact": get_metadata(reply)}
                message = message.model_copy(update={"response_metadata": metadata})
            history.append(message)
        return history, key

    def store_transcript(
        self, history_key: str, reply: BaseMessage, transcript: Sequence[BaseMessage]
    ) -> None:
        """`reply` is the last message of `transcript`, as the client will send it back."""
        if sum(len(get_metadata(m).get("text", m.text)) for m in transcript) <= MAX_ENTRY_CHARS:
            self._entries[_extend_key(history_key, reply)] = transcript
        if len(self._entries) > MAX_ENTRY_COUNT:
            self._entries.popitem(last=False)


def _extend_key(key: str, message: BaseMessage) -> str:
    calls = [[c["id"], c["name"], c["args"]] for c in getattr(message, "tool_calls", ())]
    return _hash_json([key, message.type, message.content, calls])


def _hash_json(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
