"""The real command with a scripted model: `python scripted.py REPLIES_AS_JSON ARGUMENTS...`."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from typer.testing import CliRunner

from textreact.cli import app, options
from textreact.providers import registry
from textreact.providers.scripted import ScriptedModel

SAMPLE_TOOLS = ("--tools", f"{Path(__file__).parent}/sample_tools.py:ALL")


def invoke(monkeypatch, replies, *arguments, stdin=None):
    """Run in this process. The result has `.model`, and the `.base_url` that it was loaded with."""
    model, base_urls = ScriptedModel(replies), [None]

    def load_model(name, base_url):
        base_urls.append(base_url)
        return model

    monkeypatch.setattr(registry, "load_model", load_model)
    result = CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)
    result.model, result.base_url = model, base_urls[-1]
    return result


@contextmanager
def start_process(replies, *arguments, stdin=subprocess.PIPE):
    """Run in a child process, which is killed when the context exits."""
    command = [sys.executable, "-u", __file__, json.dumps(replies), *arguments]
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_output(process, text):
    assert any(text in line for line in process.stdout), process.stderr.read()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores SIGINT.
    options.prepare_local_model = lambda *_: None
    registry.load_model = lambda *_, **__: ScriptedModel(json.loads(sys.argv[1]))
    app(sys.argv[2:], prog_name="textreact")
