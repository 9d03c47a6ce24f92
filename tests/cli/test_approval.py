import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.cli.scripted import SAMPLE_TOOLS, start_process, wait_for_output

THREAD = ("--thread", "mail")
SEND = ['Action: send("Ann", 2)', "Final Answer: Done."]
DELETE = ['Action: delete_file("note.txt")', "Final Answer: Done."]


@pytest.fixture(autouse=True)
def note(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("note.txt", "sent.txt"):
        Path(name).touch()
    return tmp_path / "note.txt"


def get_questions(result):
    return [m.text for m in result.model.requests[-1].messages if m.type == "human"]


@pytest.mark.parametrize(
    ("stdin", "sent", "exit_code"),
    [
        ("a\n", "Ann 2\n", 0),
        ("\nmaybe\nyes\n", "Ann 2\n", 0),
        ("e\n007\n\n", "007 2\n", 0),
        ("e\n\nmany\ne\n\n3\n", "Ann 3\n", 0),
        ("r\nNot today.\n", "", 0),
        ("", "", 1),
    ],
)
def test_ask_applies_the_decision(run_ask, stdin, sent, exit_code):
    result = run_ask(SEND, "Write to Ann.", *SAMPLE_TOOLS, "--approve", "send", stdin=stdin)
    assert (Path("sent.txt").read_text(), result.exit_code) == (sent, exit_code)
    assert 'Run send with {"to": "Ann", "count": 2}?' in result.stderr
    assert ("Not today." in result.stdout) == stdin.startswith("r")


@pytest.mark.parametrize(
    ("approve", "is_deleted"),
    [([], False), (["--approve", "send"], False), (["--approve", "none"], True)],
)
def test_a_destructive_tool_needs_approval_unless_approve_is_none(
    run_ask, run_chat, note, approve, is_deleted
):
    for run, question, stdin in [
        (run_ask, ["Delete note.txt."], ""),
        (run_chat, [], "Delete note.txt.\n"),
    ]:
        note.touch()
        result = run(DELETE, *question, *SAMPLE_TOOLS, *approve, stdin=stdin)
        assert (not note.exists(), result.exit_code) == (is_deleted, 0 if is_deleted else 1)
        assert ("Run delete_file with" in result.stderr) != is_deleted


def test_ask_does_not_read_a_pipe_without_the_approve_option(note):
    read_end, write_end = os.pipe()
    os.write(write_end, b"yes\n")
    os.close(write_end)
    with (
        os.fdopen(read_end) as pipe,
        start_process(DELETE, "ask", "Delete note.txt.", *SAMPLE_TOOLS, stdin=pipe) as process,
    ):
        _, stderr = process.communicate(timeout=120)
        assert (note.exists(), process.returncode, pipe.read()) == (True, 1, "yes\n")
    assert "--approve delete_file" in stderr


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        (["ask", "Delete note.txt."], b"maybe\ny\n"),
        (["chat", "--db", "threads.db"], b"Delete note.txt.\nmaybe\ny\n/exit\n"),
    ],
)
def test_a_terminal_is_prompted_until_it_gives_a_decision(note, arguments, keys):
    controller, terminal = os.openpty()
    with os.fdopen(controller, "wb", buffering=0) as keyboard, os.fdopen(terminal) as stdin:
        keyboard.write(keys)
        with start_process(DELETE, *arguments, *SAMPLE_TOOLS, stdin=stdin) as process:
            _, stderr = process.communicate(timeout=120)
    assert (note.exists(), process.returncode, stderr.count("[a]pprove")) == (False, 0, 2)


def test_a_destructive_mcp_tool_needs_approval(note):
    pytest.importorskip("mcp")
    server = shlex.join([sys.executable, str(Path(__file__).with_name("file_server.py"))])
    with start_process(DELETE, "chat", "--db", "threads.db", "--mcp", server) as process:
        _, stderr = process.communicate("Delete note.txt.\n", timeout=120)
    assert (note.exists(), process.returncode) == (True, 1)
    assert "Run delete_file with" in stderr


@pytest.mark.parametrize("line", ["Is it late?", "yes", "no", "approve the invoice"])
def test_a_piped_question_is_neither_a_decision_nor_lost(run_chat, note, line):
    replies = [DELETE[0], "Final Answer: One.", "Final Answer: Two."]
    result = run_chat(replies, *SAMPLE_TOOLS, stdin=f"Delete note.txt.\n\n{line}\ny\n")
    assert (note.exists(), result.exit_code, len(result.model.requests)) == (True, 0, 3)
    assert get_questions(result)[-2].endswith(line)


def test_the_piped_line_after_a_rejection_is_a_question(run_chat, note):
    replies = [*DELETE, "Final Answer: No."]
    result = run_chat(replies, *SAMPLE_TOOLS, stdin="Delete note.txt.\nr\nIs it late?\n")
    assert note.exists() and result.stdout.endswith("Final Answer: Done.\nFinal Answer: No.\n")


def test_a_piped_edit_changes_the_call(run_chat):
    run_chat(SEND, *SAMPLE_TOOLS, "--approve", "send", stdin="Write to Ann.\ne\nBo\n\n")
    assert Path("sent.txt").read_text() == "Bo 2\n"


def test_a_pending_call_and_the_approve_option_are_stored(run_chat):
    paused = run_chat(SEND, *THREAD, *SAMPLE_TOOLS, "--approve", "all", stdin="Write to Ann.\n")
    assert (paused.exit_code, run_chat([], *THREAD).exit_code) == (1, 1)
    replies = ["Final Answer: Sent.", 'Action: send("Bo")', "Final Answer: Not sent."]
    resumed = run_chat(replies, *THREAD, stdin="a\nNow to Bo.\nr\n")
    assert (resumed.exit_code, Path("sent.txt").read_text()) == (0, "Ann 2\n")


@pytest.mark.parametrize("approve", [[], ["--approve", "none"]])
def test_a_new_question_discards_a_pending_call(run_chat, note, approve):
    run_chat(DELETE, *THREAD, *SAMPLE_TOOLS, stdin="Delete note.txt.\n")
    resumed = run_chat(["Final Answer: Hello."], *THREAD, *approve, stdin="Never mind.\n")
    assert (resumed.stdout, note.exists()) == ("Final Answer: Hello.\n", True)


def test_a_call_in_flight_at_a_kill_runs_again_only_with_a_new_approval(run_chat):
    arguments = ("chat", "--db", "threads.db", *THREAD, *SAMPLE_TOOLS, "--approve", "hang")
    with start_process(['Action: send("Ann")', "Action: hang()"], *arguments) as process:
        print("Write to Ann, then wait.\na", file=process.stdin, flush=True)
        wait_for_output(process, "hanging")
        assert "open in another chat" in run_chat([], *THREAD).stderr

    unattended = run_chat([], *THREAD)
    assert (unattended.exit_code, unattended.model.requests) == (1, [])
    assert "/continue" in unattended.stderr

    # Each scenario starts from the database as the killed process left it.
    snapshot = {path: path.read_bytes() for path in Path().glob("threads.db*") if path.is_file()}
    retry = ["Action: hang()", "Final Answer: Done."]
    for stdin, replies, call_count in [
        ("hello\n", ["Final Answer: Hello."], 1),
        ("/continue\nhello\n", retry, 1),
        ("/continue\na\n", retry, 2),
    ]:
        for path, content in snapshot.items():
            path.write_bytes(content)
        resumed = run_chat(replies, *THREAD, stdin=stdin)
        assert (resumed.exit_code, len(resumed.model.requests)) == (0, len(replies))
        assert any("unknown" in m.text for m in resumed.model.requests[0].messages[-2:])
        assert Path("calls.txt").read_text() == "hang\n" * call_count
        assert Path("sent.txt").read_text() == "Ann 1\n"
