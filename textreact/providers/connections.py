"""Enforce a deadline on the HTTP requests that a model's client makes.

The clients expose neither their responses nor an overall timeout, so httpx event hooks are used.
A hook has no effect outside `ConnectionMonitor.activate`.
"""

import asyncio
import inspect
import socket
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar
from typing import Any

from langchain_core.exceptions import ModelTimeoutError

BODY_TAIL_BYTES = 4096
# Sockets and timers raise OverflowError for very large timeouts.
MAX_TIMEOUT_SECONDS = 1e6

_active_monitor: ContextVar["ConnectionMonitor | None"] = ContextVar("monitor", default=None)


class ConnectionMonitor:
    """Tracks the responses to one model call, and disconnects them at `deadline`.

    `deadline` is a `time.monotonic` value. The deadline of an enclosing monitor also applies.
    """

    def __init__(self, http_clients: Iterable[Any], deadline: float | None) -> None:
        outer = _active_monitor.get()
        deadlines = (deadline, outer.deadline if outer else None)
        self.deadline: float | None = min((d for d in deadlines if d is not None), default=None)
        self.body_tail = b""
        """The last bytes received, which may hold an error that the client did not recognize."""
        self._responses: list[Any] = []
        self._timers: list[threading.Timer] = []
        for client in http_clients:
            _install_hooks(client)

    @property
    def remaining_seconds(self) -> float | None:
        if self.deadline is None:
            return None
        return min(max(0.0, self.deadline - time.monotonic()), MAX_TIMEOUT_SECONDS)

    def check_deadline(self) -> None:
        if self.remaining_seconds == 0:
            raise ModelTimeoutError("No reply before the deadline (model_timeout)") from None

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Monitor the requests made in this block, which must not contain a `yield`."""
        token = _active_monitor.set(self)
        try:
            yield
        finally:
            _active_monitor.reset(token)

    async def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        """Monitor the requests that `awaitable` makes, and cancel it at the deadline."""
        timer = asyncio.timeout(self.remaining_seconds)
        task = asyncio.current_task()
        assert task is not None
        cancel_count = task.cancelling()
        try:
            with self.activate():
                async with timer:
                    result = await awaitable
                    # On Python 3.11, a client's `asyncio.wait_for` discards a cancellation that
                    # coincides with a chunk.
                    if task.cancelling() > cancel_count:
                        raise asyncio.CancelledError
                    return result
        finally:
            if timer.expired():  # An event loop's timer can fire slightly early.
                self.deadline = time.monotonic()

    def close(self) -> None:
        """Close the sync responses, which some clients leave open until garbage collection."""
        for timer in self._timers:
            timer.cancel()
        for response in self._responses:
            response.close()

    def limit_timeouts(self, request: Any) -> None:
        """Limit the waits before the response headers to the remaining time."""
        if (remaining := self.remaining_seconds) is not None:
            request.extensions["timeout"] = {
                phase: min(seconds or remaining, remaining)
                for phase, seconds in request.extensions["timeout"].items()
            }

    def track_response(self, response: Any) -> None:
        iter_bytes = response.iter_bytes

        def record_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
            return map(self._record_data, iter_bytes(*args, **kwargs))

        response.iter_bytes = record_bytes
        self._responses.append(response)
        # A read timeout restarts with every byte, so it cannot enforce a deadline on the body.
        if (remaining := self.remaining_seconds) is not None:
            timer = threading.Timer(remaining, _shut_down_socket, [response])
            timer.daemon = True
            timer.start()
            self._timers.append(timer)

    def track_async_response(self, response: Any) -> None:
        aiter_bytes = response.aiter_bytes

        async def record_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
            async for data in aiter_bytes(*args, **kwargs):
                yield self._record_data(data)

        response.aiter_bytes = record_bytes

    def _record_data(self, data: bytes) -> bytes:
        self.body_tail = (self.body_tail + data)[-BODY_TAIL_BYTES:]
        return data


def create_isolated_context() -> Context:
    """Return a context that inherits only the current deadline, for a model that wraps another."""
    context = Context()
    context.run(_active_monitor.set, _active_monitor.get())
    return context


def _shut_down_socket(response: Any) -> None:
    """Interrupt a blocked read of `response` in another thread, which `close` would not do."""
    stream = response.extensions.get("network_stream")
    # The socket of a closed response, or of an HTTP/2 connection, may serve other requests.
    if stream and not response.is_closed and response.http_version != "HTTP/2":
        with suppress(OSError):
            stream.get_extra_info("socket").shutdown(socket.SHUT_RDWR)


def _install_hooks(client: Any) -> None:
    hooks: dict[str, Any] = {"request": _handle_request, "response": _handle_response}
    if inspect.iscoroutinefunction(client.send):  # Cancellation enforces an async deadline.
        hooks = {"response": _handle_async_response}
    for event, hook in hooks.items():
        if hook not in client.event_hooks[event]:
            client.event_hooks[event].append(hook)


def _handle_request(request: Any) -> None:
    if monitor := _active_monitor.get():
        monitor.limit_timeouts(request)


def _handle_response(response: Any) -> None:
    if monitor := _active_monitor.get():
        monitor.track_response(response)


async def _handle_async_response(response: Any) -> None:
    if monitor := _active_monitor.get():
        monitor.track_async_response(response)
