import shlex
import sqlite3
import sys
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from tests.cli.scripted import SAMPLE_TOOLS

THREAD = ("--thread", "mail")
ANSWER = ["Final Answer: Yes."]
SECRET = "s3cr3t-value"


@pytest.fixture
def mcp_servers(monkeypatch):
    """Records the --mcp values that a command connects to, instead of connecting."""
    pytest.importorskip("mcp")
    servers = []
    monkeypatch.setattr(
        "textreact.tools.mcp.mcp_tools",
        lambda *values, **_: servers.extend(values) or nullcontext([]),
    )
    return servers


def read_database_bytes():
    return b"".join(path.read_bytes() for path in Path().glob("threads.db*") if path.is_file())


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--base-url", f"http://name:{SECRET}@127.0.0.1:9/v1"),
        ("--base-url", f"name:{SECRET}@127.0.0.1:9"),
        ("--mcp", f"http://name:{SECRET}@127.0.0.1:9/mcp"),
        ("--mcp", f"http://127.0.0.1:9/mcp?auth={SECRET}"),
        ("--mcp", f"http://127.0.0.1:9/s/{SECRET}/mcp"),
        ("--mcp", shlex.join([sys.executable, __file__, SECRET * 40])),
        ("--mcp", f"env LOGIN={SECRET} server"),
        ("--instructions", f"The database is postgres://name:{SECRET}@127.0.0.1/shop."),
    ],
)
def test_a_credential_is_not_stored_or_printed(run_chat, mcp_servers, flag, value):
    first = run_chat(ANSWER, *THREAD, "-m", "openai:m", flag, value, stdin="One?\n")
    assert f"To resume, give {flag} again: textreact chat --thread mail" in first.stderr
    refused = run_chat(ANSWER, *THREAD, stdin="Two?\n")
    assert (refused.exit_code, refused.model.requests) == (2, [])
    assert f"give {flag} again" in refused.stderr
    resumed = run_chat(ANSWER, *THREAD, flag, value, stdin="Two?\n")
    assert resumed.exit_code == 0 and "Question: One?" in resumed.stderr
    assert SECRET not in first.output + refused.output + resumed.output
    assert SECRET.encode() not in read_database_bytes()


def test_a_key_from_the_environment_is_not_stored(run_chat, monkeypatch):
    monkeypatch.setenv("GATEWAY_TOKEN", SECRET)
    url = f"http://127.0.0.1:9/{SECRET}/v1"
    assert run_chat(ANSWER, "-m", "openai:m", "--base-url", url, stdin="One?\n").exit_code == 0
    assert SECRET.encode() not in read_database_bytes()


def test_values_without_a_credential_are_inherited(run_chat, mcp_servers):
    Path("my servers.json").touch()
    servers = ["http://127.0.0.1:9/mcp", "my servers.json", shlex.join([sys.executable, __file__])]
    arguments = ["-m", "openai:m", "--base-url", "http://127.0.0.1:9/v1"]
    arguments += [f"--mcp={server}" for server in servers]
    assert "To resume: " in run_chat(ANSWER, *THREAD, *arguments, stdin="One?\n").stderr
    assert run_chat([], *THREAD).base_url == "http://127.0.0.1:9/v1"
    assert mcp_servers == servers * 2


def test_another_model_does_not_need_the_omitted_base_url(run_chat):
    run_chat(ANSWER, *THREAD, "-m", "openai:m", "--base-url", "a:b@127.0.0.1:9", stdin="One?\n")
    resumed = run_chat([], *THREAD, "-m", "ollama:m")
    assert (resumed.exit_code, resumed.base_url) == (0, None)


def test_an_already_stored_password_works_until_the_option_is_given_again(run_chat):
    url = f"http://name:{SECRET}@127.0.0.1:9/v1"
    run_chat(ANSWER, *THREAD, "-m", "openai:m", stdin="One?\n")
    with closing(sqlite3.connect("threads.db")) as db, db:
        statement = "UPDATE textreact_threads SET options = json_set(options, '$.base_url', ?)"
        db.execute(statement, [url])
    assert [run_chat(ANSWER, *THREAD, stdin="Two?\n").base_url for _ in range(2)] == [url, url]
    run_chat(ANSWER, *THREAD, "--base-url", url, stdin="Three?\n")
    assert SECRET.encode() not in read_database_bytes()


def test_a_thread_keeps_its_model_when_a_key_is_set(run_chat, monkeypatch):
    run_chat(ANSWER, *THREAD, stdin="Private?")
    monkeypatch.setenv("GEMINI_API_KEY", "key")
    assert run_chat([], *THREAD).stderr.startswith("Model: local")


def test_stored_paths_are_not_resolved_in_another_directory(run_chat, monkeypatch):
    run_chat(ANSWER, *THREAD, *SAMPLE_TOOLS, stdin="Q")
    Path("other").mkdir()
    monkeypatch.chdir("other")
    assert "Resume it there" in run_chat([], *THREAD).stderr
    assert run_chat([], *THREAD, *SAMPLE_TOOLS).exit_code == 0
