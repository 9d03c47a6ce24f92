"""Hand a running engine from one program to the next, over a Unix socket private to the user.

One engine waits at a time. The program that connects owns it, and disconnecting terminates it.
"""

import json
import os
import socket
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

MIN_FREE_MEMORY_SHARE = 0.2
POLL_SECONDS = 1.0
SOCKET_TIMEOUT_SECONDS = 5.0


def get_socket_path() -> Path:
    if os.name != "posix":
        raise OSError("Keeping a model loaded requires Unix")
    base = os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir()
    directory = Path(base, f"textreact-{os.getuid()}").absolute()
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    # The socket reveals the engine's API key, and its peer receives the user's prompts.
    if status.st_uid != os.getuid() or status.st_mode & 0o077 or not stat.S_ISDIR(status.st_mode):
        raise PermissionError(f"{directory} must be a directory that only its owner can open")
    return directory / "llama"


def claim_engine() -> tuple[socket.socket, dict[str, Any]] | None:
    """Connect to the waiting engine, if any. Return the connection and the engine's greeting."""
    with suppress(OSError, ValueError):
        path = get_socket_path()
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(SOCKET_TIMEOUT_SECONDS)
            connection.connect(str(path))
            with connection.makefile("rb") as stream:
                greeting = json.loads(stream.readline())
            connection.settimeout(None)
            return connection.dup(), greeting
    return None


def terminate_engine(connection: socket.socket) -> None:
    """Disconnect, and wait until the engine has exited and released its memory."""
    with connection, suppress(OSError):
        connection.settimeout(SOCKET_TIMEOUT_SECONDS)
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)


def unload_engine() -> bool:
    """Terminate the waiting engine. Return whether there was one."""
    if claimed := claim_engine():
        terminate_engine(claimed[0])
    return bool(claimed)


def open_server_socket(path: Path) -> socket.socket:
    """In the engine's process, detach from the terminal and listen on `path`."""
    _require_free_memory()
    path.unlink(missing_ok=True)
    server_socket = socket.socket(socket.AF_UNIX)
    server_socket.bind(str(path))
    server_socket.listen()
    server_socket.settimeout(POLL_SECONDS)
    os.chdir("/")  # Otherwise the command's working directory could not be unmounted.
    with suppress(PermissionError):  # The process already leads a session.
        os.setsid()
    return server_socket


def wait_for_owner(server_socket: socket.socket, timeout: float) -> socket.socket:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        _require_free_memory()
        with suppress(TimeoutError):
            return server_socket.accept()[0]
    raise TimeoutError


def _require_free_memory() -> None:
    import psutil

    memory = psutil.virtual_memory()
    if memory.available < MIN_FREE_MEMORY_SHARE * memory.total:
        raise MemoryError
