"""Build parse errors from the messages in `templates/parse_errors.toml`."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files

from textreact.text.types import ParseError

MESSAGES = tomllib.loads(
    (files("textreact.text") / "templates" / "parse_errors.toml").read_text("utf-8")
)


class ParseException(Exception):
    """Carries the `ParseError` of the entry `key` in MESSAGES, formatted with `fields`."""

    def __init__(self, key: str, position: int = 0, /, **fields: object) -> None:
        entry = MESSAGES[key]
        message, expected = (entry[part].format(**fields) for part in ("message", "expected"))
        super().__init__(message)
        self.error = ParseError(entry["kind"], message, position, expected)


@contextmanager
def annotate_error(offset: int = 0, tool: str | None = None) -> Iterator[None]:
    """Add `offset` to the position of a `ParseException`, and set its `tool` if it has none."""
    try:
        yield
    except ParseException as exception:
        error = exception.error
        exception.error = replace(error, position=error.position + offset, tool=error.tool or tool)
        raise
