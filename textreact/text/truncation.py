"""Shorten a long tool result for a prompt, and recognise the marker that this leaves."""

import re
from functools import cache

from textreact.text.prompting.templates import render_notice


def truncate_middle(text: str, max_chars: int | None) -> str:
    """Keep `max_chars` characters of the start and end of `text`, with a marker between them."""
    if max_chars is None or len(text) <= max_chars:
        return text
    head, tail = max_chars * 3 // 4, max_chars // 4
    marker = render_notice("truncation", f"{len(text) - head - tail:,}", f"{len(text):,}")
    return f"{text[:head]}\n{marker}\n{text[len(text) - tail :]}"


def find_omission_marker(text: str) -> str | None:
    """Return the first marker in `text` that stands for a truncated or removed result."""
    match = _compile_marker_pattern().search(text)
    return match[0] if match else None


@cache
def _compile_marker_pattern() -> re.Pattern[str]:
    truncated = re.escape(render_notice("truncation", "\0", "\0")).replace("\0", r"[\d,]{1,30}")
    return re.compile(f"{truncated}|{re.escape(render_notice('removed_result'))}")
