"""Run blocking work on daemon threads, so that a caller can stop waiting for it."""

import contextvars
import os
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from contextlib import closing
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_END = object()

MAX_IDLE_THREADS = 32
# A step uses two threads, and starting them costs about a millisecond of CPU, so they are reused.
_idle_queues: list[SimpleQueue[Callable[[], None]]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_queues.clear)


def start_thread(function: Callable[[], T]) -> Future[T]:
    """Run `function` on a daemon thread, in a copy of the caller's context.

    ThreadPoolExecutor is not used, because a hung worker would keep the process alive.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(function))
        except BaseException as error:
            future.set_exception(error)

    try:
        jobs = _idle_queues.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_serve_jobs, args=[jobs], daemon=True).start()
    jobs.put(run)
    return future


def _serve_jobs(jobs: SimpleQueue[Callable[[], None]]) -> None:
    jobs.get()()
    while len(_idle_queues) < MAX_IDLE_THREADS:
        _idle_queues.append(jobs)
        jobs.get()()


def run_with_timeout(timeout: float | None, function: Callable[[], T]) -> Future[T]:
    """Run `function` on a daemon thread and wait up to `timeout` seconds.

    Return its Future, which is not done after a timeout.
    """
    future = start_thread(function)
    wait([future], timeout)
    return future


def iterate_until(
    deadline: float, items: Generator[T, None, None], timeout_error: Exception
) -> Generator[T, None, None]:
    """Yield `items`, which a daemon thread reads, and raise `timeout_error` at `deadline`.

    `deadline` is a `time.monotonic()` value. When the caller stops iterating, the thread closes
    `items` after its next item.
    """
    queue: SimpleQueue[Any] = SimpleQueue()
    abandoned = threading.Event()

    def produce() -> None:
        with closing(items):
            for item in items:
                if abandoned.is_set():
                    return
                queue.put(item)

    producer = start_thread(produce)
    producer.add_done_callback(lambda _: queue.put(_END))
    try:
        while True:
            try:
                item = queue.get(timeout=max(deadline - time.monotonic(), 0))
            except Empty:
                raise timeout_error from None
            if item is _END:
                return producer.result()
            yield item
    finally:
        abandoned.set()
