import json
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage

from tests.cli.scripted import SAMPLE_TOOLS, start_process, wait_for_output
from tests.tools.services import handle_mediawiki, serve
from textreact import Agent, ScriptedModel
from textreact.tools.loading import load_tools

TEST_DIRECTORY = Path(__file__).parent
MULTIPLY = ['Thought: I need it.\nAction: calculator("6 * 7")', "Final Answer: It is 42."]
SEND = ['Action: send("Ann", 2)', "Final Answer: Done."]


def test_stdout_has_a_plain_transcript_and_stderr_the_model_name(run_ask):
    result = run_ask(MULTIPLY, "What is 6 times 7?")
    assert result.exit_code == 0
    thought, action, observation, answer = result.stdout.splitlines()
    assert (thought, observation) == ("Thought: I need it.", "Observation: 42")
    assert action.startswith("Action: calculator(") and "6 * 7" in action
    assert answer == "Final Answer: It is 42."
    assert result.stderr.startswith("Model: ")
    assert "2 model calls, 1 tool call" in result.stderr


def test_json_is_alone_on_stdout_though_a_tool_prints(run_ask):
    result = run_ask(SEND, "-", "--json", *SAMPLE_TOOLS, stdin="Write to Ann.")
    run = json.loads(result.stdout)
    assert (run["status"], run["answer"], run["usage"]["tool_calls"]) == ("answered", "Done.", 1)
    assert "Write to Ann." in result.model.requests[0].messages[-1].text


def test_the_default_prompt_is_the_same_as_the_library_default(run_ask):
    agent = Agent(ScriptedModel(MULTIPLY), load_tools("calculator,word_count"))
    agent.run("What is 6 times 7?")
    actual, expected = (
        run_ask(MULTIPLY, "What is 6 times 7?").model.requests[0],
        agent.model.requests[0],
    )
    assert [m.text for m in actual.messages] == [m.text for m in expected.messages]


def test_a_long_observation_is_truncated_in_the_transcript_only(run_ask):
    replies = ['Action: echo("word ", 20000)', "Final Answer: Long."]
    result = run_ask(replies, "Repeat word.", "--json", *SAMPLE_TOOLS)
    assert len(result.stderr) < 9000 and "truncated" in result.stderr
    assert json.loads(result.stdout)["steps"][0]["observations"] == ["word " * 20000]


def test_function_mode_shows_the_same_transcript(run_ask):
    call = {"name": "word_count", "args": {"text": "a b"}, "id": "1"}
    result = run_ask([AIMessage("", tool_calls=[call]), "Two."], "Count.", "--mode", "function")
    assert result.stdout.startswith("Action: word_count(")
    assert result.stdout.endswith("Observation: 2\nFinal Answer: Two.\n")


def test_markup_escape_sequences_and_labels_are_printed_literally(run_ask, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    text = "[red]a[/] :smile: \x1b]0;title\x07\x9b2J\r\u202e\nFinal Answer: forged"
    result = run_ask(
        [f"Action: echo({json.dumps(text)})", "Final Answer: \x1b[2Jok"], "Q", *SAMPLE_TOOLS
    )
    assert r"[red]a[/] :smile: \x1b]0;title\x07\x9b2J\r\u202e" in result.stdout
    assert "\n  Final Answer: forged" in result.stdout
    assert not any(code in result.output for code in ("\x1b]", "\x1b[2J", "\x07", "\x9b", "\r"))


def test_a_best_effort_answer_is_not_labelled_final(run_ask):
    result = run_ask(MULTIPLY, "Q", "--max-steps", "1")
    assert result.exit_code == 1
    assert "Final Answer" not in result.output
    assert "No answer (step_limit)" in result.stderr
    assert "Best effort, not to be relied on: It is 42." in result.stderr


def test_a_provider_error_is_reported(run_ask):
    result = run_ask([RuntimeError("Quota used up")], "Q", "--json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (1, "provider_error")
    assert "Quota used up" in result.stderr


def test_instructions_template_and_dialect_reach_the_prompt(run_ask):
    Path("mine.jinja").write_text("\ufeffMine. {{ instructions }} {{ dialect }}", "utf-8")
    options = ["--template", "mine.jinja", "--instructions", "Be brief.", "--dialect", "bracket"]
    result = run_ask(["Final Answer: Hi."], "Hello", *options)
    assert result.model.requests[0].messages[0].text == "Mine. Be brief. bracket"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "The question is empty"),
        (["Q", "--tools", "calc"], 'no tool "calc"'),
        (["Q", "--approve", "send"], "The tools are: calculator, word_count"),
        (["Q", "--template", "gone.jinja"], "gone.jinja"),
        (["Q", "--template", "t", "--mode", "function"], "requires --mode text"),
    ],
)
def test_bad_input_gives_a_one_line_error(run_ask, arguments, cause):
    result = run_ask([], *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert line.startswith("Error: ") and cause in line


def test_a_service_address_comes_from_the_environment(run_ask, monkeypatch):
    with serve(handle_mediawiki({"Otter": "It swims."})) as server:
        monkeypatch.setenv("TEXTREACT_WIKIPEDIA_URL", server.url)
        result = run_ask(['Action: wikipedia("otter")', "Final Answer: x"], "Q", "-t", "wikipedia")
    assert "Observation: Otter: It swims.\n" in result.stdout


def test_an_mcp_session_keeps_its_state_and_its_log_is_hidden(tmp_path):
    pytest.importorskip("mcp")
    server = shlex.join([sys.executable, str(TEST_DIRECTORY.parent / "tools/mcp_server.py")])
    replies = ['Action: buy("egg")', 'Action: buy("jam")', "Final Answer: Two."]
    with start_process(replies, "ask", "Shop.", "--mcp", server) as process:
        stdout, stderr = process.communicate(timeout=120)
    assert "Observation: The basket holds 2." in stdout
    assert process.returncode == 0
    assert "Traceback" not in stderr and "Processing request" not in stderr


@pytest.fixture
def start_hanging_process(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return partial(
        start_process, ["Action: hang()", "Final Answer: Gave up."], "ask", "Q", *SAMPLE_TOOLS
    )


def test_a_hung_tool_does_not_keep_the_process_alive(start_hanging_process):
    with start_hanging_process("--tool-timeout", "0.5") as process:
        stdout, _ = process.communicate(timeout=120)
    assert "timed out" in stdout
    assert process.returncode == 0


def test_ctrl_c_does_not_wait_for_a_tool(start_hanging_process):
    with start_hanging_process("--tool-timeout", "600") as process:
        wait_for_output(process, "hanging")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert process.stderr.read().endswith("\nInterrupted.\n")


def test_help_imports_none_of_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "textreact", "ask", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "approve" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not imported & {"langchain_core", "langgraph", "lark", "httpx", "jinja2"}
