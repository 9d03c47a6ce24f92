"""The SQLite file of `textreact chat`: LangGraph's checkpoints, and a list of the threads."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_data_path

FORMAT_VERSION = 1
_MAX_TITLE_CHARS = 60


@dataclass(frozen=True)
class ThreadRecord:
    """A row of `textreact_threads`. `working_directory` is stored in the column `folder`."""

    id: str
    updated: float
    title: str
    working_directory: str
    options: dict[str, Any]


class ThreadStore:
    """Opens or creates the database at `path`, by default in the user's data directory."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or user_data_path("textreact") / "threads.sqlite").expanduser().resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        with self._open_transaction() as db:
            db.execute("CREATE TABLE IF NOT EXISTS textreact_format (version INTEGER PRIMARY KEY)")
            version = db.execute("SELECT max(version) FROM textreact_format").fetchone()[0]
            if version not in (None, FORMAT_VERSION):
                raise ValueError(f"{self.path} has format {version}. Upgrade textreact to read it.")
            db.execute("INSERT OR IGNORE INTO textreact_format VALUES (?)", [FORMAT_VERSION])
            db.execute(
                "CREATE TABLE IF NOT EXISTS textreact_threads"
                " (id TEXT PRIMARY KEY, updated REAL, title TEXT, folder TEXT, options TEXT)"
            )

    def list_threads(self) -> list[ThreadRecord]:
        """Return all threads, the most recently updated first."""
        with self._open_transaction() as db:
            rows = db.execute("SELECT * FROM textreact_threads ORDER BY updated DESC").fetchall()
        return [
            ThreadRecord(id_, updated, title, directory, json.loads(options))
            for id_, updated, title, directory, options in rows
        ]

    def save_thread(self, thread_id: str, question: str, options: dict[str, Any]) -> None:
        """Insert or update a thread's row. The title is set once, from the first `question`."""
        title = " ".join(question.split())[:_MAX_TITLE_CHARS].encode(errors="replace").decode()
        with self._open_transaction() as db:
            db.execute(
                "INSERT INTO textreact_threads VALUES (?, ?, ?, ?, ?) ON CONFLICT (id)"
                " DO UPDATE SET (updated, folder, options)"
                " = (excluded.updated, excluded.folder, excluded.options)",
                [thread_id, time.time(), title, str(Path.cwd()), json.dumps(options)],
            )

    @contextmanager
    def lock_thread(self, thread_id: str) -> Iterator[None]:
        """Hold an exclusive lock on the thread, so that two chats cannot interleave turns."""
        name = hashlib.sha256(thread_id.encode()).hexdigest()[:16]
        try:
            lock = FileLock(f"{self.path}.locks/{name}").acquire(blocking=False)
        except Timeout:
            raise ValueError(f"--thread {thread_id} is open in another chat.") from None
        with lock:
            yield

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path)) as db, db:
                db.execute("PRAGMA secure_delete = ON")  # Erases the options that are replaced.
                yield db
        except sqlite3.Error as error:
            raise OSError(f"Cannot store threads in {self.path}: {error}.") from error
