"""An in-memory BM25 index, on SQLite's FTS5."""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Sequence

from textreact.text.search_terms import TOKENIZER, to_indexed_text


class SearchIndex:
    """Each row has one text for each of `column_weights`. The index is thread-safe."""

    def __init__(self, rows: Iterable[Sequence[str]], column_weights: Sequence[float]) -> None:
        self._weights = ", ".join(map(str, column_weights))
        columns = ", ".join(f"column_{index}" for index in range(len(column_weights)))
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute(
            "CREATE VIRTUAL TABLE texts USING"
            f" fts5({columns}, content='', tokenize=\"{TOKENIZER}\")"
        )
        with self._db:
            self._db.executemany(
                f"INSERT INTO texts(rowid, {columns}) VALUES (?{', ?' * len(column_weights)})",
                ((index, *map(to_indexed_text, row)) for index, row in enumerate(rows)),
            )

    def search(self, terms: Sequence[str], limit: int) -> dict[int, float]:
        """Return the positive scores of the `limit` best rows, by row index, best first.

        `terms` come from `find_query_terms`.
        """
        if not terms:
            return {}
        with self._lock:
            return dict(
                self._db.execute(
                    f"SELECT rowid, -bm25(texts, {self._weights}) AS score FROM texts"
                    " WHERE texts MATCH ? ORDER BY score DESC, rowid LIMIT ?",
                    (" OR ".join(f'"{term}"' for term in terms), limit),
                )
            )
