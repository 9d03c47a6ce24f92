"""Start the engine's process, or take over the one that an earlier program left loaded."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import IO, Any, Protocol

from textreact.embedded import keep_alive, server_main

# Huge pages shorten loading, most of which is page faults. glibc reads this at process start.
DEFAULT_ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
LOG_EXCERPT_CHARS = 600
EXIT_TIMEOUT_SECONDS = 2.0


class ServerProcess(Protocol):
    requests: IO[bytes]
    replies: IO[bytes]

    def is_running(self) -> bool: ...

    def read_greeting(self) -> dict[str, Any]:
        """Wait until the model has loaded. Raise ValueError if the process exits instead."""

    def describe_exit(self) -> str: ...

    def close(self) -> None: ...


class ChildServer:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", server_main.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={
                **DEFAULT_ENVIRONMENT,
                **os.environ,
                "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
            },
        )
        assert self.process.stdin and self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout
        server_main.send_message(self.requests, settings)

    def is_running(self) -> bool:
        return self.process.poll() is None

    def read_greeting(self) -> dict[str, Any]:
        if line := self.replies.readline():
            return dict(json.loads(line))
        raise ValueError(self.describe_exit())

    def describe_exit(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_TIMEOUT_SECONDS)
        code = self.process.returncode
        if code == -signal.SIGILL:
            return "this processor lacks instructions that the installed xllamacpp build uses"
        log = ""
        with suppress(ValueError):  # Another thread may have closed it to restart the engine.
            self._log.seek(0)
            log = self._log.read().decode(errors="replace").strip()
        # The cause of a failed load is logged first, and the cause of a crash last.
        excerpt = log[:LOG_EXCERPT_CHARS] if code == 1 else log[-LOG_EXCERPT_CHARS:]
        detail = excerpt or "the machine may have run out of memory"
        return f"the engine's process exited with code {code}; {detail}"

    def close(self) -> None:
        self.process.kill()
        self._log.close()
        with suppress(OSError), self.process:  # This closes the pipes and waits.
            pass


class AdoptedServer:
    """The process that an earlier program left loaded."""

    def __init__(self, connection: socket.socket, greeting: dict[str, Any]) -> None:
        self._connection, self._greeting = connection, greeting
        self.requests: IO[bytes] = connection.makefile("wb")
        self.replies: IO[bytes] = connection.makefile("rb")

    def is_running(self) -> bool:
        # The process sends nothing unasked, so a readable connection means EOF.
        return not self.replies.closed and not select.select([self._connection], [], [], 0)[0]

    def read_greeting(self) -> dict[str, Any]:
        return self._greeting

    def describe_exit(self) -> str:
        return "the engine's process exited; the machine may have run out of memory"

    def close(self) -> None:
        keep_alive.terminate_engine(self._connection)
        self.replies.close()
        with suppress(OSError):
            self.requests.close()


def start_server(settings: dict[str, Any]) -> ServerProcess:
    """Adopt the waiting engine if it has these `settings`; otherwise replace it with a new one."""
    if claimed := keep_alive.claim_engine():
        connection, greeting = claimed
        if greeting["settings"] == settings:
            return AdoptedServer(connection, greeting)
        keep_alive.terminate_engine(connection)
    return ChildServer(settings)


def release_server(server: ServerProcess, timeout: float) -> bool:
    """Ask `server` to wait `timeout` seconds for the next program. Return whether it does."""
    with suppress(OSError):
        keep_alive.unload_engine()
        request = {"socket_path": str(keep_alive.get_socket_path()), "timeout": timeout}
        server_main.send_message(server.requests, request)
        return bool(server.replies.readline())
    return False
