import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.cli.scripted import SAMPLE_TOOLS
from textreact import Agent, ScriptedModel

THREAD = ("--thread", "mail")


@pytest.fixture
def format_1_database(tmp_path):
    dump = Path(__file__).with_name("chat_format_1.sql").read_text("utf-8")
    with closing(sqlite3.connect(tmp_path / "threads.db")) as db:
        db.executescript(dump)


def get_last_prompt(result):
    return "\n".join(message.text for message in result.model.requests[-1].messages)


def list_threads(run_chat):
    rows = [line.split("  ") for line in run_chat([], "--list").stdout.splitlines()]
    return [(row[0], row[-1]) for row in rows]


def test_a_follow_up_sees_earlier_turns_also_after_a_restart_in_another_mode(run_chat):
    replies = ["Final Answer: Hello Ida.", "Final Answer: Ida."]
    first = run_chat(replies, *THREAD, stdin="I am Ida.\n\nWho am I?\n/exit\nUnread\n")
    assert first.stdout == "Final Answer: Hello Ida.\nFinal Answer: Ida.\n"
    second = run_chat(["Still Ida."], *THREAD, "--mode", "function", stdin="And now?\n")
    assert (first.exit_code, second.exit_code) == (0, 0)
    assert "I am Ida." in get_last_prompt(first) and "I am Ida." in get_last_prompt(second)
    assert "Question: Who am I?" in second.stderr
    other_thread = run_chat(["Final Answer: No idea."], stdin="Who am I?\n")
    assert "I am Ida." not in get_last_prompt(other_thread)


def test_threads_are_listed_newest_first_by_their_first_question(run_chat):
    assert "no threads" in run_chat([], "--list").stderr
    for name, question in [("old", "One \x1b[2J"), ("new", "Two"), ("old", "Three"), ("idle", "")]:
        run_chat(["Final Answer: Yes."], "--thread", name, stdin=question)
    assert list_threads(run_chat) == [("old", r"One \x1b[2J"), ("new", "Two")]


def test_a_failed_question_does_not_end_the_chat(run_chat):
    result = run_chat([RuntimeError("Down"), "Final Answer: Up."], stdin="One\nTwo\n")
    assert "No answer (provider_error)" in result.stderr
    assert (result.stdout, result.exit_code) == ("Final Answer: Up.\n", 0)


def test_continue_resumes_only_an_unfinished_question(run_chat):
    replies = [RuntimeError("Down"), "Final Answer: Up."]
    result = run_chat(replies, stdin="/continue\nOne\n/continue\n/continue\n")
    assert (result.stdout, result.exit_code) == ("Final Answer: Up.\n", 0)
    assert result.stderr.count("no unfinished question") == 2


def test_the_previous_turn_is_truncated_on_resumption(run_chat):
    replies = ['Action: echo("word ", 20000)', "Final Answer: Long."]
    run_chat(replies, *THREAD, *SAMPLE_TOOLS, stdin="Repeat word.\n")
    stderr = run_chat([], *THREAD).stderr
    assert len(stderr) < 9000 and "Final Answer: Long." in stderr


def test_a_newer_format_and_another_file_type_are_refused_unchanged(run_chat):
    run_chat([], "--list")
    with closing(sqlite3.connect("threads.db")) as db, db:
        db.execute("UPDATE textreact_format SET version = 2")
    assert "has format 2" in run_chat([]).stderr
    Path("threads.db").write_text("My notes, not a database.")
    result = run_chat([])
    assert (result.exit_code, Path("threads.db").read_text()) == (2, "My notes, not a database.")
    assert "not a database" in result.stderr


def test_a_format_1_database_is_listed(run_chat, format_1_database):
    expected = [("paused", "What is 9 squared?"), ("sums", "What is 6 times 7?")]
    assert list_threads(run_chat) == expected


def test_a_format_1_thread_opens_with_every_message(tmp_path, format_1_database):
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        run = Agent(ScriptedModel([]), checkpointer=saver).last_run("sums")
    assert [message.type for message in run.messages] == [
        *("human", "ai", "tool", "ai"),
        *("human", "ai", "human", "ai", "tool", "ai"),  # The second "human" is a repair.
        *("human", "ai", "tool", "ai", "tool", "human", "ai"),  # Here it is the repeat notice.
    ]
    assert [m.text for m in run.messages if m.type == "tool"] == ["42", "4", "46", "46"]
    assert (run.status, run.answer, run.usage.tool_calls) == ("answered", "The sum is 46.", 2)


@pytest.mark.parametrize("mode", ["text", "function"])
def test_a_format_1_thread_continues_with_its_options(run_chat, format_1_database, mode):
    reply = "Final Answer: 42." if mode == "text" else "42."
    result = run_chat([reply], "--thread", "sums", "--mode", mode, stdin="The first result?\n")
    assert (result.exit_code, result.stdout) == (0, "Final Answer: 42.\n")
    for text in ["Be brief.", "6 times 7", "It is 42.", "Grüße aus Škofja", "The sum is 46."]:
        assert text in get_last_prompt(result)


def test_a_format_1_pending_call_can_be_approved(run_chat, format_1_database):
    result = run_chat(["Final Answer: 81."], "--thread", "paused", stdin="a\n")
    assert (result.exit_code, result.stdout) == (0, "Observation: 81\nFinal Answer: 81.\n")
