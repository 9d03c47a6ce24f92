import contextvars
import threading

import pytest

from textreact.concurrency import start_thread

user = contextvars.ContextVar("user", default="nobody")


def test_thread_inherits_context_without_leaking_it():
    def as_ada():
        user.set("Ada")
        return start_thread(user.get).result()

    assert start_thread(as_ada).result() == "Ada"
    assert {start_thread(user.get).result() for _ in range(20)} == {"nobody"}


def test_blocked_thread_does_not_block_others():
    release = threading.Event()
    hung = [start_thread(release.wait) for _ in range(50)]
    with pytest.raises(ZeroDivisionError):
        start_thread(lambda: 1 / 0).result(10)
    release.set()
    assert all(job.result(10) for job in hung)


def test_threads_are_reused():
    assert len({start_thread(threading.current_thread).result() for _ in range(200)}) < 100
