"""Keeping the real engine loaded between programs, with a very small model."""

import os
import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import psutil
import pytest

from tests.embedded.conftest import ENDLESS, SMALL, ZEBRA
from textreact.embedded import keep_alive
from textreact.embedded.engine import Engine
from textreact.embedded.server_process import AdoptedServer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inspects Linux processes")
MESSAGES = [{"role": "user", "content": "Hi"}]


@pytest.fixture(autouse=True)
def runtime_directory(small, monkeypatch):
    with TemporaryDirectory() as directory:  # pytest's paths are too long for a socket.
        monkeypatch.setenv("XDG_RUNTIME_DIR", directory)
        yield directory
        for process in list_servers():
            process.kill()


def list_servers():
    """Return the engine processes that this test has started."""
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "textreact.embedded.server_main" in process.cmdline() and (
                process.environ().get("XDG_RUNTIME_DIR") == os.environ["XDG_RUNTIME_DIR"]
            ):
                processes.append(process)
    return processes


def wait_for_exit(process):
    with suppress(psutil.TimeoutExpired):
        process.wait(5)
    return process not in list_servers()


def generate_reply(engine):
    """Return the number of cached prompt tokens."""
    *_, last = engine.stream({"messages": MESSAGES, "max_tokens": 6, "grammar": ZEBRA})
    return last["usage"]["prompt_tokens_details"]["cached_tokens"]


def leave_engine_loaded(timeout=60):
    engine = Engine(SMALL)
    generate_reply(engine)
    process = psutil.Process(engine.server.process.pid)
    assert engine.release(timeout)
    return process


def run_command(*arguments):
    command = [sys.executable, "-m", "textreact", *arguments]
    return subprocess.run(command, input="/exit\n", capture_output=True, text=True, timeout=120)


def test_commands_share_a_model_only_on_request(monkeypatch):
    monkeypatch.delenv("TEXTREACT_KEEP_LOADED")
    chat = ["chat", "--model", f"local:{SMALL}", "--db", os.environ["XDG_RUNTIME_DIR"] + "/db"]
    assert "stays in memory for 60 s" in run_command(*chat, "--keep-loaded", "60").stderr
    (process,) = list_servers()
    assert process.cwd() == "/" and os.getsid(process.pid) == process.pid
    assert "stays in memory" not in run_command(*chat).stderr
    assert wait_for_exit(process) and not list_servers()


def test_unload_terminates_the_model():
    leave_engine_loaded()
    assert run_command("unload").stderr == "Unloaded.\n"
    assert not list_servers()
    assert not keep_alive.unload_engine()


def test_the_model_exits_after_its_timeout():
    assert wait_for_exit(leave_engine_loaded(timeout=0.5))


def test_the_model_exits_when_memory_is_low(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1, total=8))
    with pytest.raises(MemoryError):
        keep_alive.open_server_socket(keep_alive.get_socket_path())
    with pytest.raises(MemoryError):
        keep_alive.wait_for_owner(None, 60)


def test_one_program_adopts_the_model_without_its_conversations():
    process = leave_engine_loaded()
    engines = Engine(SMALL), Engine(SMALL)
    assert [isinstance(engine.server, AdoptedServer) for engine in engines] == [True, False]
    assert [generate_reply(engine) for engine in engines] == [0, 0]
    assert all(engine.release(60) for engine in engines)
    assert wait_for_exit(process) and len(list_servers()) == 1


def test_a_busy_model_is_not_left_loaded(monkeypatch):
    monkeypatch.setattr("textreact.embedded.engine.CANCELLATION_SECONDS", 0)
    engine = Engine(SMALL)
    events = engine.stream({"messages": MESSAGES, "max_tokens": 4000, "grammar": ENDLESS})
    next(events)
    assert not engine.release(60)
    events.close()


@pytest.mark.parametrize("is_adopted", [False, True])
def test_a_killed_model_is_loaded_again(is_adopted):
    process = leave_engine_loaded()
    engine = Engine(SMALL) if is_adopted else None
    process.kill()
    process.wait()
    assert generate_reply(engine or Engine(SMALL)) == 0


def test_different_settings_replace_the_loaded_model(monkeypatch):
    process = leave_engine_loaded()
    monkeypatch.setenv("TEXTREACT_CONTEXT_TOKENS", "1024")
    assert Engine(SMALL).get_properties().context_tokens == 1024
    assert process not in list_servers()


def test_a_socket_directory_that_others_can_open_is_not_used():
    leave_engine_loaded()
    keep_alive.get_socket_path().parent.chmod(0o777)
    engine = Engine(SMALL)
    generate_reply(engine)
    assert not isinstance(engine.server, AdoptedServer) and not engine.release(60)
