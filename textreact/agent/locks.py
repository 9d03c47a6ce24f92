"""Allow one run at a time on a conversation thread.

Within a process this holds for any checkpointer. Across processes it uses a file lock for SQLite
and an advisory lock for PostgreSQL, both of which end with the process that holds them.
"""

import asyncio
import hashlib
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

from filelock import FileLock, Timeout
from langgraph.checkpoint.base import BaseCheckpointSaver

POLL_SECONDS = 0.05
# Two applications may keep threads of the same name in different schemas of one database.
_ADVISORY_KEY = "hashtextextended(%s || coalesce(current_schema(), ''), 0)"


class ThreadBusyError(ValueError):
    """Another run is in progress on the thread. Nothing was stored, and no tool was called."""


@contextmanager
def lock_thread(saver: BaseCheckpointSaver[Any], thread_id: str, timeout: float) -> Iterator[None]:
    """Hold the thread's lock. Raise `ThreadBusyError` if it is not free in `timeout` seconds."""
    lock = _ThreadLock(saver, thread_id, timeout)
    try:
        while not lock.try_acquire():
            time.sleep(POLL_SECONDS)
        yield
    finally:
        lock.release()


@asynccontextmanager
async def alock_thread(
    saver: BaseCheckpointSaver[Any], thread_id: str, timeout: float
) -> AsyncIterator[None]:
    lock = _ThreadLock(saver, thread_id, timeout)
    try:
        while not await asyncio.to_thread(lock.try_acquire):
            await asyncio.sleep(POLL_SECONDS)
        yield
    finally:
        lock.release()


class _ThreadLock:
    def __init__(self, saver: BaseCheckpointSaver[Any], thread_id: str, timeout: float) -> None:
        self._saver, self._thread_id = saver, thread_id
        self._deadline = time.monotonic() + timeout
        self._held = ExitStack()
        self._is_released = False
        self._mutex = threading.Lock()

    def try_acquire(self) -> bool:
        name = hashlib.sha256(str(self._thread_id).encode(errors="replace")).hexdigest()[:32]
        with _registry_mutex:
            locks = _registry.setdefault(self._saver, _SaverLocks())
        try:
            with ExitStack() as acquired:
                acquired.enter_context(locks.lock(self._saver, name))
                with self._mutex:  # An async caller may have been cancelled in the meantime.
                    if not self._is_released:
                        self._held = acquired.pop_all()
        except BlockingIOError:
            if time.monotonic() < self._deadline:
                return False
            message = f"thread_id={self._thread_id!r} is in use by another run"
            raise ThreadBusyError(message) from None
        return True

    def release(self) -> None:
        with self._mutex:
            self._is_released = True
        self._held.close()


class _SaverLocks:
    """The locks that this process holds on the threads of one checkpointer."""

    def __init__(self) -> None:
        self._owners: dict[str, object] = {}
        self._sqlite_path: str | None = None
        self._postgres = _AdvisoryLocks()

    @contextmanager
    def lock(self, saver: Any, name: str) -> Iterator[None]:
        """Raise `BlockingIOError` if any process holds the lock `name`."""
        owner = object()
        if self._owners.setdefault(name, owner) is not owner:
            raise BlockingIOError
        with ExitStack() as stack:
            stack.callback(self._owners.pop, name)
            drivers = {c.__module__.split(".")[0] for c in type(getattr(saver, "conn", 0)).__mro__}
            if drivers & {"sqlite3", "aiosqlite"}:
                self._lock_sqlite(saver, name, stack)
            elif drivers & {"psycopg", "psycopg_pool"}:
                stack.enter_context(self._postgres.lock(saver, name))
            yield

    def _lock_sqlite(self, saver: Any, name: str, stack: ExitStack) -> None:
        if self._sqlite_path is None:
            self._sqlite_path = _read_sqlite_path(saver)
        if self._sqlite_path:  # It is empty for a database in memory.
            lock = FileLock(f"{self._sqlite_path}.locks/run-{name}", thread_local=False)
            try:
                stack.enter_context(lock.acquire(blocking=False))
            except Timeout:
                raise BlockingIOError from None


class _AdvisoryLocks:
    """PostgreSQL advisory locks, on one connection of their own that is open while any is held.

    A connection from the checkpointer's pool would be missing from it for a whole run.
    """

    def __init__(self) -> None:
        self._connection: Any = None
        self._count = 0
        self._mutex = threading.Lock()

    @contextmanager
    def lock(self, saver: Any, name: str) -> Iterator[None]:
        import psycopg

        # Read before taking the mutex: this waits for an event loop that may be releasing a lock.
        dsn, password = _read_postgres_login(saver)
        with ExitStack() as stack:
            with self._mutex:
                if self._connection is None or self._connection.closed:
                    self._connection = psycopg.connect(dsn, password=password, autocommit=True)
                self._count += 1
                stack.callback(self._release_connection)
                connection = self._connection
            query = f"SELECT pg_try_advisory_lock({_ADVISORY_KEY})"
            if not connection.execute(query, [name]).fetchone()[0]:
                raise BlockingIOError
            try:
                yield
            finally:
                with suppress(psycopg.OperationalError):  # A lost connection holds no lock.
                    connection.execute(f"SELECT pg_advisory_unlock({_ADVISORY_KEY})", [name])

    def _release_connection(self) -> None:
        with self._mutex:
            self._count -= 1
            if not self._count:
                self._connection.close()


def _read_sqlite_path(saver: Any) -> str:
    query = "SELECT file FROM pragma_database_list WHERE name = 'main'"
    if isinstance(saver.conn, sqlite3.Connection):
        with saver.cursor() as cursor:
            return str(cursor.execute(query).fetchone()[0])

    async def read_path() -> str:
        await saver.setup()
        async with saver.conn.execute(query) as cursor:
            return str((await cursor.fetchone())[0])

    return str(_run_on_saver_loop(saver, read_path()))


def _read_postgres_login(saver: Any) -> tuple[str, str | None]:
    def get_login(connection: Any) -> tuple[str, str | None]:
        return connection.info.dsn, connection.info.password or None

    async def read_login() -> tuple[str, str | None]:
        async with saver.conn.connection() as connection:
            return get_login(connection)

    if hasattr(saver.conn, "info"):
        return get_login(saver.conn)
    if hasattr(saver, "loop"):
        return tuple(_run_on_saver_loop(saver, read_login()))
    with saver.conn.connection() as connection:
        return get_login(connection)


def _run_on_saver_loop(saver: Any, coroutine: Coroutine[Any, Any, Any]) -> Any:
    try:
        is_on_loop = asyncio.get_running_loop() is saver.loop
    except RuntimeError:
        is_on_loop = False
    if is_on_loop or not saver.loop.is_running():  # Waiting would never end.
        coroutine.close()
        raise ValueError(f"checkpointer={type(saver).__name__} is async; use arun or astream")
    return asyncio.run_coroutine_threadsafe(coroutine, saver.loop).result()


_registry: WeakKeyDictionary[BaseCheckpointSaver[Any], _SaverLocks] = WeakKeyDictionary()
_registry_mutex = threading.Lock()
