"""Carry the thought of a step in the id of its tool call.

The id is the only opaque field that every client sends back. With it, a stateless server renders
an earlier step as the model wrote it, so the model keeps its format and the prefix cache holds.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode

MAX_CALL_ID_CHARS = 255
_CALL_ID = re.compile(r"call_[0-9a-f]{24}_([\w-]+)", re.ASCII)


def encode_thought(call_id: str, thought: str) -> str:
    """Append `thought` to `call_id`, unless the result would exceed `MAX_CALL_ID_CHARS`."""
    suffix = urlsafe_b64encode(thought.encode(errors="replace")).decode().rstrip("=")
    extended = f"{call_id}_{suffix}"
    is_valid = len(extended) <= MAX_CALL_ID_CHARS and _CALL_ID.fullmatch(extended)
    return extended if is_valid else call_id


def decode_thought(call_id: str) -> str:
    """Return the thought in `call_id`, or an empty string for any other id."""
    match = _CALL_ID.fullmatch(call_id)
    try:
        return urlsafe_b64decode(f"{match[1]}==").decode() if match else ""
    except ValueError:
        return ""
