"""Run a tool on the thread that iterates `Agent.stream`.

While it streams, LangGraph runs every node on a pool. A tool with `tool_timeout=None` may use an
object that is bound to the caller's thread, so its call travels through the stream as a job.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from langgraph.config import get_stream_writer

CALLER_THREAD_KEY = "__textreact_caller_thread"


@dataclass(frozen=True)
class CallerJob:
    function: Callable[[], Any]
    future: Future[Any]

    def run(self) -> None:
        try:
            self.future.set_result(self.function())
        except Exception as error:
            self.future.set_exception(error)


class CallerThread:
    def __init__(self) -> None:
        self._closed: Future[Any] = Future()

    def call(self, function: Callable[[], Any]) -> Any:
        """Write `function` to the stream, and wait until the stream's reader has run it."""
        job = CallerJob(partial(copy_context().run, function), Future())
        get_stream_writer()(job)
        wait([job.future, self._closed], return_when=FIRST_COMPLETED)
        return job.future.result(timeout=0)

    def close(self) -> None:
        """Fail any call that still waits, so that the graph can stop."""
        self._closed.set_result(None)
