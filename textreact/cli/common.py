"""Options, console output and error handling that all commands share."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer

from textreact.text.types import Dialect

if TYPE_CHECKING:
    from rich.console import Console

NO_ANSWER, BAD_INPUT, INTERRUPTED = 1, 2, 130
DEFAULT_MAX_TOOL_TOKENS = 3000  # As in styles/factory.py, which is too slow to import for --help.

Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        metavar="NAME",
        help="local, local:HUB_ID_OR_PATH, gemini:NAME, openai:NAME, openai-completions:NAME"
        " or ollama:NAME.",
        show_default="Gemini if its key is set, else local",
    ),
]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="The URL of the model server.")]
Mode = Annotated[
    Literal["text", "function"], typer.Option(help="Parse text, or use native tool calls.")
]
DialectName = Annotated[Dialect, typer.Option("--dialect", help="How text mode writes an action.")]
Checks = Annotated[
    bool,
    typer.Option(help="Refuse invented values, and have the model review calls with side effects."),
]
Constrain = Annotated[
    bool, typer.Option(help="Constrain decoding to the format, if the model supports a grammar.")
]
MaxSteps = Annotated[int, typer.Option(min=1, help="The maximum number of steps for one question.")]
MaxToolTokens = Annotated[
    int, typer.Option(min=1, help="If the tool list is longer, show only the tools that match.")
]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]

# Control characters but tab and newline, bidirectional overrides, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_unprintable(text: str) -> str:
    """Replace the characters that a terminal interprets with backslash escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def create_console(*, stderr: bool = False) -> "Console":
    """Create a console that does not interpret markup or emoji codes."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@cache
def get_stderr_console() -> "Console":
    return create_console(stderr=True)


def print_note(text: str, style: str = "dim") -> None:
    get_stderr_console().print(escape_unprintable(text), style=style, soft_wrap=True)


class WarningHandler(logging.Handler):
    """Prints a logged warning on standard error, without its traceback."""

    def emit(self, record: logging.LogRecord) -> None:
        print_note(f"{record.name}: {record.getMessage()}", "yellow")


def fail(cause: str, code: int = BAD_INPUT) -> NoReturn:
    print_note(f"Error: {cause}", "red")
    raise typer.Exit(code)


@contextmanager
def clean_errors(*error_types: type[Exception]) -> Iterator[None]:
    """Convert an expected exception or Ctrl-C to a one-line message and an exit code."""
    expected: tuple[type[Exception], ...] = (ValueError, OSError, ImportError, *error_types)
    try:
        yield
    except KeyboardInterrupt:
        print_note("Interrupted.", "yellow")
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise  # Typer exits without a message if the reader, such as `head`, closed the pipe.
    except expected as error:
        fail(str(error))
