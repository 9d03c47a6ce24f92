"""Read questions and approval decisions from standard input."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from textreact.cli.common import escape_unprintable, get_stderr_console, print_note
from textreact.text.types import Action

Decision = dict[str, Any]
DecisionReader = Callable[[Action], Decision]
"""Returns the user's decision on a call, or raises EOFError if the input has none."""

_DECISION_PROMPT = "[a]pprove, [e]dit or [r]eject: "


class ChatInput:
    """The input of `chat`, in which questions and decisions alternate."""

    def __init__(self) -> None:
        self._deferred_question: str | None = None

    def read_question(self) -> str:
        """Return the next line, or the one that `read_decision` deferred. Raises EOFError."""
        question, self._deferred_question = self._deferred_question, None
        return question or _read_line("> ", add_to_history=True)

    def read_decision(self, action: Action) -> Decision:
        """Read a decision. In a pipe, any other line is deferred as the next question.

        The writer of a pipe cannot see the prompt. "yes" may therefore be meant for the model, and
        the line after "reject" may be a question rather than a reason.
        """
        if sys.stdin.isatty():
            return read_decision(action)
        _print_call(action)
        while not (line := _read_line(_DECISION_PROMPT)):
            pass
        match line.lower():
            case "a" | "approve":
                return {"type": "approve"}
            case "e" | "edit":
                return _read_edit(action)
            case "r" | "reject":
                return {"type": "reject"}
        self._deferred_question = line
        print_note("That line is not a decision, so it is the next question.", "yellow")
        raise EOFError


def read_decision(action: Action) -> Decision:
    """Prompt until a line is a valid decision on `action`. Raises EOFError."""
    _print_call(action)
    while True:
        match _read_line(_DECISION_PROMPT).lower():
            case "a" | "approve" | "y" | "yes":
                return {"type": "approve"}
            case "e" | "edit":
                return _read_edit(action)
            case "r" | "reject" | "n" | "no":
                reason = ""
                with suppress(EOFError):
                    reason = _read_line("Reason, for the model (optional): ")
                return {"type": "reject", "message": reason}


def skip_decision(action: Action) -> NoReturn:
    """Leave `action` undecided without reading standard input."""
    _print_call(action)
    print_note(
        f"Standard input is not a terminal. Pass --approve {action.tool} to read the decision"
        " from it, or --approve none to run destructive tools without approval.",
        "yellow",
    )
    raise EOFError


def _print_call(action: Action) -> None:
    print_note(f"Run {action.tool} with {_format_value(action.args)}?", "bold")


def _format_value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _read_edit(action: Action) -> Decision:
    args = {name: _read_argument(name, value) for name, value in action.args.items()}
    return {"type": "edit", "args": args}


def _read_argument(name: str, value: Any) -> Any:
    line = _read_line(escape_unprintable(f"{name} (Enter keeps {_format_value(value)}): "))
    with suppress(ValueError):
        # A string argument is decoded as JSON only if it is quoted, so 007 and true stay strings.
        if not isinstance(value, str) or line.startswith('"'):
            return json.loads(line)
    return line or value


def _read_line(prompt: str, *, add_to_history: bool = False) -> str:
    """Read a line, or raise EOFError. `prompt` never goes to a redirected standard output."""
    if sys.stdin.isatty() and sys.stdout.isatty() and sys.stdout is sys.__stdout__:
        with suppress(ImportError):
            import readline  # Gives `input` line editing and history.

            readline.set_auto_history(add_to_history)
        try:
            return input(prompt).strip()
        except (EOFError, KeyboardInterrupt):
            print()
            raise
    get_stderr_console().print(prompt, end="", soft_wrap=True)
    line = sys.stdin.readline()
    if not sys.stdin.isatty():
        print_note(line.rstrip("\n"), "none")
    if not line:
        raise EOFError
    return line.strip()
