"""File system operations that several packages share."""

import os
from collections.abc import Iterable
from pathlib import Path


def write_atomically(path: Path, pieces: Iterable[str], encoding: str = "utf-8") -> None:
    """Replace `path` with `pieces` by a rename, so that a partial file is never visible."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with temporary_path.open("w", encoding=encoding, errors="replace", newline="") as file:
            file.writelines(pieces)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
