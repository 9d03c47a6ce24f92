import asyncio
import json
import os
import shlex
import socket
import sys
import threading
from pathlib import Path

import pytest

from tests.tools.calls import get_result_message
from textreact import Agent
from textreact.providers.scripted import ScriptedModel
from textreact.tools.annotations import get_effect

pytest.importorskip("langchain_mcp_adapters")
from textreact.tools.mcp import mcp_tools, split_command  # noqa: E402

SERVER = str(Path(__file__).with_name("mcp_server.py"))


def create_agent(tools, *calls, **options):
    replies = [f"Action: {call}" for call in calls] + ["Final Answer: done"]
    return Agent(ScriptedModel(replies), tools, **options)


def get_observations(run):
    return [text for step in run.steps for text in step.observations]


def test_sync_and_async_runs_share_one_session():
    with mcp_tools(shlex.join([sys.executable, SERVER])) as tools:
        first = create_agent(tools, 'buy("egg", 2)', 'buy("moon")').run("Shop.")
        second = asyncio.run(create_agent(tools, 'buy("jam")').arun("More."))
    assert get_observations(first)[0] == "The basket holds 2."
    assert "The moon is not for sale." in get_observations(first)[1]
    assert get_observations(second) == ["The basket holds 3."]


def test_a_settings_file_and_a_hung_server_that_is_stopped_at_the_end(tmp_path):
    shop = {"command": sys.executable, "args": [SERVER], "env": {"SHOP": "corner"}}
    path = tmp_path / "my mcp.json"
    path.write_text(
        "\ufeff" + json.dumps({"mcpServers": {"shop": shop, "old": {"disabled": True}}}), "utf-8"
    )
    with pytest.raises(KeyError), mcp_tools(str(path)) as tools:
        pid, name = get_observations(create_agent(tools, "process()").run("Who?"))[0].split()
        hung = create_agent(tools, "hang()", tool_timeout=0.1).run("Wait.")
        raise KeyError("The caller's own error passes through unchanged.")
    assert name == "corner"
    assert "timed out" in get_observations(hung)[0]
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


def test_a_server_over_http_that_stops_before_the_block_ends(caplog):
    import uvicorn

    from tests.tools.mcp_server import server

    http = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp?key=secret"
        thread = threading.Thread(target=http.run, args=[[listener]], daemon=True)
        thread.start()
        with pytest.raises(OSError, match="did not start") as raised:
            mcp_tools(url.replace("/mcp", "/other")).__enter__()
        with mcp_tools(url) as tools:
            run = create_agent(tools, 'buy("egg")').run("Shop.")
            http.should_exit = http.force_exit = True
            thread.join()
            failed = create_agent(tools, 'buy("egg")', tool_timeout=1).run("Shop.")
    assert get_observations(failed)[0].startswith("Error: ")
    assert "An MCP connection failed" in caplog.text
    assert get_observations(run) == ["The basket holds 1."]
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["./no-such-server"], "no-such-server did not start .*No such file"),
        ([sys.executable, "-c", "raise SystemExit('Set a token.')"], "did not start.*Set a token."),
        ([sys.executable, "-c", "import sys; sys.stdin.read()"], "no answer in 1 s"),
        (["TOKEN=secret", "server"], 'starts with TOKEN=, .* under "env"'),
        ([], "command is empty"),
    ],
)
def test_a_server_that_does_not_start_is_explained(command, cause):
    with pytest.raises((OSError, ValueError), match=cause):
        mcp_tools(shlex.join(command), timeout=1).__enter__()


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    path = tmp_path_factory.mktemp("mcp") / "mcp.JSON"
    shop = {"command": sys.executable, "args": [SERVER], "env": {"SHOP_TOKEN": "tok-1234567"}}
    path.write_text(json.dumps({"mcpServers": {"shop": shop}}))
    with mcp_tools(str(path)) as loaded:
        yield {tool.name: tool for tool in loaded}


def test_hints_determine_the_effect(tools):
    effects = [get_effect(tools[name]) for name in ("echo", "log_in", "crash", "buy")]
    assert effects == ["read_only", "repeatable", "destructive", "undeclared"]


def test_reserved_argument_names_arrive(tools, ask, mode):
    arguments = {"runtime": "a", "config": "b", "callbacks": "c", "run_manager": "d"}
    assert get_result_message(ask, mode, tools["echo"], arguments).content == "abcd"


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("media", "[image not shown: image/png]\nbetween\n[audio not shown: audio/wav]"),
        ("structured", '{"count": 3}'),
        ("empty", ""),
        ("nothing", ""),
    ],
)
def test_content_becomes_text(tools, ask, mode, kind, expected):
    message = get_result_message(ask, mode, tools["get_content"], {"kind": kind})
    assert (message.content, message.status) == (expected, "success")
    if kind == "media":
        assert [block["type"] for block in message.artifact] == ["image", "text", "audio"]


def test_a_token_from_the_settings_file_is_redacted(tools, ask):
    message = get_result_message(ask, "text", tools["log_in"])
    assert message.status == "error" and message.content.endswith("Bad token ***")


def test_a_lost_connection_has_an_unknown_outcome():
    with mcp_tools(shlex.join([sys.executable, SERVER])) as tools:
        run = create_agent(tools, "crash()", 'buy("egg")').run("Shop.")
    crashed, refused = (message for message in run.messages if message.type == "tool")
    assert crashed.response_metadata["textreact"]["unknown_outcome"]
    assert "outcome is unknown" in crashed.content
    assert "buy was not called" in refused.content


def test_a_windows_command_loses_its_quotation_marks_and_keeps_its_backslashes():
    command = r'''"C:\Program Files\py.exe" C:\O'Neil\s.py --root="D:\my #1"'''
    expected = [r"C:\Program Files\py.exe", r"C:\O'Neil\s.py", r"--root=D:\my #1"]
    assert split_command(command, is_posix=False) == expected


def test_two_servers_with_shared_names_and_a_changed_tool_list():
    command = shlex.join([sys.executable, SERVER])
    with mcp_tools(command, command, include=["buy", "*refund*"]) as tools:
        calls = ['shop_buy("egg", 2)', 'shop2_buy("egg")', "shop2_enable_refunds()"]
        agent = create_agent(tools, *calls)
        run = agent.run("Shop.")
        names = [tool.name for tool in tools]
        later_run = create_agent(tools, "refund()").run("Refund.")
    assert get_observations(run)[:2] == ["The basket holds 2.", "The basket holds 1."]
    assert names == ["shop_buy", "shop_enable_refunds", "shop2_buy", "refund"]
    assert get_observations(later_run) == ["Refunded."]
    assert "Prices are in euros." in agent.model.requests[0].messages[0].text
