"""The parser on real model output, against what the sources' own parsers recorded."""

import json
import re

from textreact.text.parsing.parser import parse
from textreact.text.toolset import Toolset
from textreact.text.types import Action


def load_rows(shared, name):
    lines = (shared / "data/completions" / f"{name}.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]


def create_tool(name, keys):
    return {"name": name, "parameters": {"properties": {key: {} for key in keys}}}


def test_json_blobs(shared):
    recorded = [
        r for r in load_rows(shared, "json_blob_workbench") if "tool" in r["recorded_parse"]
    ]
    single = [r for r in recorded if len(re.findall(r'(?<!\\)"action"', r["completion"])) == 1]
    errors, different = [], []
    for row in single:
        name, given = row["recorded_parse"]["tool"], row["recorded_parse"]["tool_input"]
        args = given if isinstance(given, dict) else {"text": given}
        reply = parse(row["completion"], [create_tool(name, args)])
        if reply.actions != (Action(name, args),):
            (errors if reply.error else different).append(row["id"])
    assert different == []
    assert len(errors) <= 17, errors
    # The source ran these, although the model introduced each one as an example.
    assert {f"workbench-{number}" for number in (90, 138, 350, 365)} <= set(errors)


def test_brackets(shared):
    tools = Toolset([create_tool("search", ["text"]), create_tool("reflect", ["text"])])
    recorded = [row for row in load_rows(shared, "bracket_fireact") if row["recorded_parse"]]
    assert len(recorded) == 1000
    for row in recorded:
        reply = parse(row["completion"], tools)
        read = [f"{a.tool}[{a.args['text']}]" for a in reply.actions] or [f"finish[{reply.final}]"]
        assert read == [row["recorded_parse"]["action"].strip()]


def test_action_inputs_that_are_valid_json(shared):
    """These have no recorded parse, so `json.loads` provides the expected arguments."""
    checked = 0
    for row in load_rows(shared, "action_input_crewai"):
        text = row["completion"]
        found = re.search(r'^Action: ([\w -]+?)\s+Action Input: (\{(?:".*)?\})$', text, re.M)
        if found and text.count("Action:") == 1 and "Final Answer:" not in text[: found.start()]:
            try:
                args = json.loads(found[2])
            except ValueError:
                continue
            if found[1] != "None":
                checked += 1
                assert parse(text, [create_tool(found[1], args)]).actions == (
                    Action(found[1], args),
                )
    assert checked > 1000
