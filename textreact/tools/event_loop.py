"""The background event loop that runs async tools for synchronous callers.

An async client is bound to the loop that first used it, so all agents in a process share one loop.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

BLOCKED_LOOP_SECONDS = 1.0
# An async tool may call `Agent.run`, which blocks its loop. Each nesting depth has its own loop.
_depth = ContextVar("textreact_event_loop_depth", default=0)
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)


def run_coroutine(coroutine: Coroutine[Any, Any, T], timeout: float | None) -> Future[T] | None:
    """Run `coroutine` and return its finished future, or cancel it and return None on timeout."""
    depth = _depth.get()

    async def run() -> T:
        _depth.set(depth + 1)
        return await coroutine

    loop = _get_loop(depth)
    future = asyncio.run_coroutine_threadsafe(run(), loop)
    finished = threading.Event()
    future.add_done_callback(lambda _: finished.set())
    try:
        if finished.wait(timeout):
            return future
    finally:
        future.cancel()
    probe = asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop)
    if not wait([probe], BLOCKED_LOOP_SECONDS).done and _loops.get(depth) is loop:
        _loops.pop(depth, None)  # A blocking call holds this loop, so later calls get a new one.
    return None


def _get_loop(depth: int) -> asyncio.AbstractEventLoop:
    with _lock:
        if (loop := _loops.get(depth)) is None:
            loop = _loops[depth] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="textreact-tools", daemon=True).start()
        return loop
