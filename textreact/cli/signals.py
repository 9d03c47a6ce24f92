"""Exit the process even if a tool's thread is still running."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from typing import Any

import typer

from textreact.cli.common import INTERRUPTED, print_note

_THREAD_JOIN_TIMEOUT_SECONDS = 1.0


class CommandLineApp(typer.Typer):
    """Exits when the command returns, even if a timed-out tool left a non-daemon thread."""

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        if isinstance(sys.stdout, TextIOWrapper):
            # Otherwise a character outside the output encoding raises UnicodeEncodeError.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            super().__call__(*args, **kwargs)
        except SystemExit as exit_request:
            watchdog = threading.Timer(
                _THREAD_JOIN_TIMEOUT_SECONDS, _exit_now, [exit_request.code or 0]
            )
            watchdog.daemon = True
            watchdog.start()
            # Python joins threads before it runs exit handlers, so the timer limits only the join.
            atexit.register(watchdog.cancel)
            raise


@contextmanager
def exit_on_interrupt(exit_message: str, clean_up: Callable[[], object]) -> Iterator[None]:
    """Exit on SIGINT. On KeyboardInterrupt, LangGraph would wait for the running tool or model."""

    def handle_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        try:
            print_note(f"\n{exit_message}", "yellow")
            clean_up()
        finally:
            _exit_now(INTERRUPTED)

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def _exit_now(code: int) -> None:
    with suppress(Exception):
        sys.stdout.flush()
    os._exit(code)
