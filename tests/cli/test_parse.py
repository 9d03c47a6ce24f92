import json

import pytest
from typer.testing import CliRunner

from tests.text.corpus import TOOL_DICTS
from textreact.cli import app


@pytest.fixture
def schemas(tmp_path):
    path = tmp_path / "tools.json"
    path.write_text(json.dumps(TOOL_DICTS), encoding="utf-8-sig")
    return path


def run_parse(schemas, text, *options):
    return CliRunner().invoke(app, ["parse", "--tools", str(schemas), *options], input=text)


def test_one_reply_gives_one_line(schemas):
    result = run_parse(schemas, "Thought: Look.\nAction: wiki[Škofja Loka]")
    actions = [{"tool": "wiki", "args": {"title": "Škofja Loka"}}]
    assert json.loads(result.stdout) == {"actions": actions, "thought": "Look."}


def test_jsonl_gives_a_line_for_each_reply(schemas):
    rows = [{"text": "Final Answer: \ud800"}, {"text": "Final Answer: 4", "truncated": True}]
    result = run_parse(schemas, "\r\n\r\n".join(map(json.dumps, rows)), "--jsonl")
    first, second = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, first["final"], second["error"]) == (0, "\ud800", "truncated")


@pytest.mark.parametrize("line", ["{", "[]", '{"text": 1}'])
def test_an_invalid_line_is_reported_by_number(schemas, line):
    result = run_parse(schemas, '{"text": ""}\n' + line, "--jsonl")
    assert result.exit_code == 2
    assert "Line 2" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"), [("[", "not valid JSON"), ("3", "a list"), ("[{}]", '"name"')]
)
def test_invalid_schemas_are_reported(schemas, content, cause):
    schemas.write_text(content)
    result = run_parse(schemas, "")
    assert result.exit_code == 2
    assert cause in result.stderr
