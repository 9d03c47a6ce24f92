"""List and fetch the files of a model, from a directory or from the Hugging Face hub."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import HfApi, constants, snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalEntryNotFoundError

from textreact.embedded.conversion import require_disk_space
from textreact.embedded.weights import SHARD_SUFFIX

MAX_TIMEOUT_SECONDS = 86_400
METADATA_PATTERNS = ("config.json", "tokenizer*.json", "model*.index.json", "chat_template.*")


class LocalRepository:
    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()
        self.file_sizes = _list_file_sizes(directory)

    def fetch(self, names: Sequence[str]) -> Path:
        return self._directory


class HubRepository:
    """`OWNER/REPOSITORY`, or `OWNER/REPOSITORY/FILE.gguf` for one GGUF model in it."""

    def __init__(self, source: str) -> None:
        self._source = source
        match = re.fullmatch(r"(\w[^/]*/[^/]+)/(.+\.gguf)", source)
        self._id, file_name = (match[1], match[2]) if match else (source, "")
        # Behind a proxy this is often set to decades, which overflows the HTTP client's poll.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
        self._directory = self._download(METADATA_PATTERNS)
        self.file_sizes = self._fetch_file_sizes()
        if file_name:
            self.file_sizes = {
                name: size
                for name, size in self.file_sizes.items()
                if SHARD_SUFFIX.sub("", name) == SHARD_SUFFIX.sub("", file_name)
            }
            if not self.file_sizes:
                raise ValueError(f"The repository {self._id} has no file {file_name}")

    def fetch(self, names: Sequence[str]) -> Path:
        """Download the files `names`, and return the directory with them and the metadata."""
        if missing := [name for name in names if not (self._directory / name).exists()]:
            self._directory.mkdir(parents=True, exist_ok=True)
            require_disk_space(self._directory, sum(self.file_sizes[name] for name in missing))
            self._directory = self._download([*METADATA_PATTERNS, *map(glob.escape, names)])
        return self._directory

    def _fetch_file_sizes(self) -> dict[str, int]:
        try:
            files = HfApi().model_info(self._id, files_metadata=True).siblings or []
            return {file.rfilename: file.size or 0 for file in files}
        except Exception:  # Offline, the hub's cache has served the metadata, and may have more.
            return _list_file_sizes(self._directory)

    def _download(self, patterns: Sequence[str]) -> Path:
        try:
            return Path(snapshot_download(self._id, allow_patterns=list(patterns)))
        except (HfHubHTTPError, HFValidationError, LocalEntryNotFoundError) as error:
            is_refused = isinstance(error.__cause__, HfHubHTTPError)
            if isinstance(error, LocalEntryNotFoundError) and not is_refused:
                raise ConnectionError(
                    f"{self._source} is not on this machine yet, and huggingface.co cannot be "
                    "reached. Connect once to download it, or name a local copy: local:PATH."
                ) from error
            raise ValueError(
                f"{self._source} is not a file, a directory, "
                "or a model that huggingface.co lets you download"
            ) from error


def _list_file_sizes(directory: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in directory.glob("*") if file.is_file()}
