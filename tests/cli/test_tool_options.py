import shlex
import sys
from pathlib import Path

import pytest

from textreact.cli import common
from textreact.styles import factory

SERVER = shlex.join([sys.executable, str(Path(__file__).parents[1] / "tools" / "mcp_server.py")])


def test_chat_follows_a_changed_tool_list_and_guards_a_new_destructive_tool(run_chat):
    pytest.importorskip("mcp")
    replies = ["Action: enable_refunds()", "Final Answer: Enabled.", "Action: refund()"]
    patterns = ["--mcp-include", "*refund*,buy", "--mcp-exclude", "buy"]
    result = run_chat(replies, "--mcp", SERVER, *patterns, stdin="Enable refunds.\nRefund.\n")
    first, _, last = ("\n".join(m.text for m in r.messages) for r in result.model.requests)
    assert "buy(" not in first and "crash(" not in first and "\nrefund()" not in first
    assert "\nrefund()" in last
    assert "Run refund with" in result.stderr


def test_a_pattern_requires_a_server(run_ask):
    result = run_ask([], "Hello", "--mcp-exclude", "delete_*")
    assert (result.exit_code, "require --mcp" in result.stderr) == (2, True)


def test_max_tool_tokens_reaches_the_agent(run_ask):
    tools = ["--tools", "calculator,word_count,clock,weather"]
    result = run_ask(["Final Answer: 1"], "Count the words.", *tools, "--max-tool-tokens", "10")
    assert "find_tools(" in "".join(m.text for m in result.model.requests[0].messages)
    assert common.DEFAULT_MAX_TOOL_TOKENS == factory.DEFAULT_MAX_TOOL_TOKENS
