"""Search what a model was given: user messages, tool results and the developer's prompt."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage

from textreact.messages import NOTICE, REPAIR, get_metadata, is_question
from textreact.text.content import format_content
from textreact.text.search_terms import normalize_text

MIN_COPY_SIMILARITY = 0.95
# Only ASCII: in a script without spaces, a wider class would include the adjacent words.
EMAIL_ADDRESS = re.compile(r"(?a)(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")


@dataclass(frozen=True)
class Sources:
    """Every search ignores case, width and accents, and reads the newest text first."""

    history: Sequence[BaseMessage]
    extra_texts: Sequence[str] = ()

    def iter_texts(self) -> Iterator[str]:
        for message in reversed(self.history):
            if _is_source(message):
                yield normalize_text(format_content(message.content))
        yield from map(normalize_text, self.extra_texts)

    def contains_pattern(self, pattern: str) -> bool:
        return any(map(re.compile(pattern).search, self.iter_texts()))

    def contains_value(self, value: str) -> bool:
        """The id 123 is not in 4123, nor ann@x.org in joann@x.org. A JSON escape is a boundary."""
        before = r"(?<!\d)0{0,9}" if value.isdecimal() else r"(?:(?<![a-z0-9])|(?<=\\[nrt]))"
        return self.contains_pattern(rf"{before}{re.escape(normalize_text(value))}(?!\d)")

    def contains_number(self, numbers: Sequence[int]) -> bool:
        """Whether any of `numbers` occurs."""
        return self.contains_pattern(rf"(?<!\d)0?(?:{'|'.join(map(str, numbers))})(?!\d)")

    def find_unknown_addresses(self, text: str) -> list[str]:
        """Return the email addresses in `text` that no source has."""
        return [found for found in EMAIL_ADDRESS.findall(text) if not self.contains_value(found)]

    def find_miscopied_address(self, value: str) -> str | None:
        """Return the email address in the latest question that `value` nearly equals."""
        addresses = EMAIL_ADDRESS.findall(self.latest_question) if "@" in value else []
        matches = get_close_matches(value, addresses, n=1, cutoff=MIN_COPY_SIMILARITY)
        return matches[0] if matches else None

    @cached_property
    def latest_question(self) -> str:
        return next((str(m.text) for m in reversed(self.history) if is_question(m)), "")


def _is_source(message: BaseMessage) -> bool:
    """Of the model's own messages only an answer counts, because the user has seen it."""
    if isinstance(message, AIMessage):
        return not (message.tool_calls or "error" in get_metadata(message))
    return message.name not in (REPAIR, NOTICE) or message.type == "tool"
