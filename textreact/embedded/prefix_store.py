"""Keep the engine's state for fixed prompt prefixes on disk, so that each is evaluated once."""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from langchain_core.exceptions import ModelError
from platformdirs import user_cache_path

MAX_TOTAL_BYTES = 2 << 30
READ_BYTES = 1 << 20


def create_prefix_directory() -> Path:
    directory = user_cache_path("textreact") / "prefixes"
    directory.mkdir(parents=True, exist_ok=True)
    directory.chmod(0o700)
    return directory


class PrefixStore:
    """Files are named KEY.CHECKSUM.state. Any failure only means evaluating the prefix again."""

    def __init__(self, directory: Path, model_identity: str) -> None:
        self._directory, self._model_identity = directory, model_identity

    def contains(self, tokens: Sequence[int]) -> bool:
        """Return whether `tokens` has a file, and mark that file as recently used."""
        for path in self._list_files(tokens):
            with suppress(OSError):
                path.touch()
                return True
        return False

    def restore(self, tokens: Sequence[int], load_file: Callable[[str], None]) -> bool:
        """Call `load_file` with the name of an intact file for `tokens`. Delete damaged files."""
        for path in self._list_files(tokens):
            with suppress(OSError, ModelError):
                if path.name == self._build_name(tokens, path):
                    load_file(path.name)
                    return True
            with suppress(OSError):
                path.unlink()
        return False

    def save(self, tokens: Sequence[int], write_file: Callable[[str], None]) -> None:
        """Call `write_file` with a temporary name, and publish that file atomically."""
        partial_path = self._directory / f"{uuid4().hex}.partial"
        try:
            with suppress(OSError, ModelError):
                write_file(partial_path.name)
                partial_path.replace(self._directory / self._build_name(tokens, partial_path))
                self._evict_files()
        finally:
            partial_path.unlink(missing_ok=True)

    def _compute_key(self, tokens: Sequence[int]) -> str:
        return hashlib.sha256(repr((self._model_identity, list(tokens))).encode()).hexdigest()[:32]

    def _list_files(self, tokens: Sequence[int]) -> list[Path]:
        return list(self._directory.glob(f"{self._compute_key(tokens)}.*.state"))

    def _build_name(self, tokens: Sequence[int], path: Path) -> str:
        checksum = 0
        with path.open("rb") as file:
            while data := file.read(READ_BYTES):
                checksum = zlib.crc32(data, checksum)
        return f"{self._compute_key(tokens)}.{checksum:08x}.state"

    def _evict_files(self) -> None:
        """Delete the least recently used files beyond MAX_TOTAL_BYTES."""
        total_bytes = 0
        for path in sorted(self._directory.iterdir(), key=lambda path: -path.stat().st_mtime_ns):
            total_bytes += path.stat().st_size
            if total_bytes > MAX_TOTAL_BYTES:
                path.unlink()
