"""Escape text from tools and users so that it cannot be parsed as transcript structure."""

import re

from textreact.text.parsing.grammar import get_terminal


def defuse(text: str) -> str:
    """Return `text` with its labels, tool markup and chat tokens escaped in a readable form.

    `Final Answer:` becomes `[Final Answer]`, and `<|im_end|>` becomes `< |im_end| >`.
    """
    text = get_terminal("FORGED_TAG").sub(_insert_spaces, defuse_tokens(text))
    return get_terminal("FORGED_LABEL").sub(_bracket_label, text)


def defuse_tokens(text: str) -> str:
    """Return `text` with only its chat tokens escaped."""
    return get_terminal("CHAT_TOKEN").sub(_insert_spaces, text)


def _insert_spaces(found: re.Match[str]) -> str:
    return f"{found[0][0]} {found[0][1:-1]} {found[0][-1]}"


def _bracket_label(found: re.Match[str]) -> str:
    label = re.sub(r"[^\W\d_].*[^\W_]", r"[\g<0>]", found[0], count=1)
    return re.sub("[:：﹕]| [-–—→=]>?$", "", label)
