"""Tools that the tests load with --tools FILE:ALL."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from textreact import annotate_tool


def send(to: str, count: int = 1) -> str:
    """Send letters."""
    print("A tool that prints.")
    with Path("sent.txt").open("a") as log:
        log.write(f"{to} {count}\n")
    return "sent"


@annotate_tool(destructive=True)
def delete_file(path: str) -> str:
    """Delete a file."""
    Path(path).unlink()
    return "deleted"


@annotate_tool(read_only=True)
def echo(text: str, count: int = 1) -> str:
    return text * count


def hang() -> str:
    """Log the call. The first call blocks on a thread that Python would join at exit."""
    with Path("calls.txt").open("a") as log:
        is_first_call = log.tell() == 0
        log.write("hang\n")
    if is_first_call:
        # CPython defers a signal that arrives just before the main thread blocks on a lock.
        time.sleep(0.3)
        print("hanging")
        ThreadPoolExecutor().submit(time.sleep, 600).result()
    return "returned"


ALL = [send, delete_file, echo, hang]
