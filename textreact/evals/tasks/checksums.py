"""Checksums of the user's code, by which a resumed run notices that the code was edited."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from textreact.evals.data_files import compute_sha256


def compute_file_checksum(reference: str) -> tuple[str, str]:
    """Return the name and the checksum of the file in a `file.py:name` reference."""
    path = Path(reference.rpartition(":")[0]).expanduser()
    return path.name, compute_sha256(path)


def compute_source_checksum(function: object, *, include_constants: bool = False) -> str:
    """Hash the source of a function or class, as far as Python can retrieve it.

    With `include_constants`, also hash the immutable values that a function has captured.
    """
    values: list[object] = []
    while isinstance(function, partial):
        values += [*function.args, *function.keywords.values()]
        function = function.func
    source = ""
    with suppress(OSError, TypeError):  # It has no Python source file.
        source = inspect.getsource(function)  # type: ignore[arg-type]
    if include_constants:
        values += _iter_captured_values(function)
        source += repr([value for value in values if _is_constant(value)])
    return hashlib.sha256(source.encode(errors="replace")).hexdigest()[:8]


def _iter_captured_values(function: object) -> Iterator[object]:
    if inspect.isfunction(function):
        yield from function.__defaults__ or ()
        yield from inspect.getclosurevars(function).nonlocals.values()


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, str | int | float | None)
