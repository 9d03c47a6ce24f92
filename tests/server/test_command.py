"""`textreact serve`."""

import re
import signal
import subprocess
import sys

import httpx
from typer.testing import CliRunner

from tests.providers.wire import MockResponse, serve
from tests.server.scripts import CHAT, build_body
from textreact.cli import app


def test_command_serves_until_interrupted(monkeypatch):
    monkeypatch.setenv("TEXTREACT_SERVE_API_KEY", "client-key")
    with serve([MockResponse("Action: add(a=2, b=3)")]) as upstream:
        options = ["--model", "openai:some-model", "--base-url", upstream.url, "--port", "0"]
        command = [sys.executable, "-m", "textreact", "serve", *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                url = re.search(r"http://127.0.0.1:\d+", process.stderr.readline())[0]
                with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
                    assert http.get("/v1/models").status_code == 401
                    http.headers["x-api-key"] = "client-key"
                    response = http.post(CHAT, json=build_body(CHAT)).json()
            finally:
                process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.stderr.read()
    assert response["model"] == "openai:some-model"
    assert response["choices"][0]["finish_reason"] == "tool_calls"


def test_other_address_requires_a_key(monkeypatch):
    monkeypatch.delenv("TEXTREACT_SERVE_API_KEY", raising=False)
    monkeypatch.setattr("socket.create_server", None)  # Nothing may be bound, even on a failure.
    result = CliRunner().invoke(app, ["serve", "--host", "0.0.0.0"])
    assert result.exit_code == 2
    assert "TEXTREACT_SERVE_API_KEY" in result.output


def test_port_conflict_is_reported_before_the_model_loads(server):
    options = ["--port", str(server.http.base_url.port), "--model", "unknown"]
    result = CliRunner().invoke(app, ["serve", *options])
    assert result.exit_code == 2
    assert "in use" in result.output
