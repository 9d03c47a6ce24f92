"""Public data files, pinned by checksum: downloaded once, or found in the user's directory."""

import hashlib
import json
from collections.abc import Callable, Sequence
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import httpx
from platformdirs import user_cache_path


def compute_sha256(path: Traversable) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def download_file(
    urls: str | Sequence[str], checksum: str, extract: Callable[[bytes], bytes] = bytes
) -> Path:
    """Return a cached file with the SHA-256 `checksum`, from the first of `urls` that serves it.

    `extract` selects the part of the response that is checked and stored.
    """
    errors = []
    for url in [urls] if isinstance(urls, str) else urls:
        try:
            return get_cached_file(
                url.rpartition("/")[2],
                checksum,
                lambda: extract(_fetch_url(url)),  # noqa: B023
            )
        except ValueError as error:
            errors.append(str(error))
    raise ValueError(f"{' '.join(errors)} Get the file another way and pass --data.")


def get_cached_file(name: str, checksum: str, fetch: Callable[[], bytes]) -> Path:
    path = user_cache_path("textreact") / "data" / checksum[:16] / name
    # The checksum is verified at every use, so a file truncated by a crash is fetched again.
    if not (path.exists() and compute_sha256(path) == checksum):
        content = fetch()
        if hashlib.sha256(content).hexdigest() != checksum:
            raise ValueError(f"The download of {name} does not have the pinned SHA-256 {checksum}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def find_data_file(data: str | Path, *relative_paths: str) -> Path:
    """Return the first of `relative_paths` that exists in the directory `data`."""
    for relative_path in relative_paths:
        if (path := Path(data) / relative_path).exists():
            return path
    if not Path(data).is_dir():
        raise ValueError(f"data={str(data)!r} is not a directory")
    raise ValueError(f"data={str(data)!r} has no {' or '.join(relative_paths)}")


def read_text(path: Traversable) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_json_lines(path: Traversable) -> list[Any]:
    return parse_json_lines(read_text(path), str(path))


def parse_json_lines(text: str, source_name: str) -> list[Any]:
    lines = enumerate(text.split("\n"), 1)
    return [parse_json(line, f"Line {n} of {source_name}") for n, line in lines if line.strip()]


def parse_json(text: str, source_name: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{source_name} is not valid JSON: {error.msg}") from None


def _fetch_url(url: str) -> bytes:
    try:
        return httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise ValueError(f"Could not download {url} ({cause}).") from error
