from functools import partial

import pytest

from tests.cli.scripted import invoke


@pytest.fixture
def run_command(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return partial(invoke, monkeypatch)


@pytest.fixture
def run_ask(run_command):
    return lambda replies, *arguments, stdin="": run_command(
        replies, "ask", *arguments, stdin=stdin
    )


@pytest.fixture
def run_chat(run_command, tmp_path):
    """Runs `chat` on threads.db in the temporary working directory."""
    return lambda replies, *arguments, stdin="": run_command(
        replies, "chat", "--db", str(tmp_path / "threads.db"), *arguments, stdin=stdin
    )
