"""The replies in replies/*.txt, and the tools that they call. Model-written and model-labelled.

In those files, `== kind` starts a group, and `-- expected` precedes each reply. `expected` is
calls (`wiki(title="Oslo"); get_clock()`), an answer (`"Oslo"`) or an error (`!truncated`).
"""

import ast
import re
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st

from textreact.text.toolset import Toolset

TEXT, INTEGER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
TEXTS = {"type": "array", "items": TEXT}


def create_object_schema(optional=None, **required):
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required)}


SCHEMAS = {
    "wiki": create_object_schema(title=TEXT),
    "calc": create_object_schema(formula=TEXT),
    "run_query": create_object_schema(sql=TEXT),
    "python": create_object_schema(source=TEXT),
    "get_clock": create_object_schema(),
    "get_forecast": create_object_schema({"day": TEXT}, city=TEXT),
    "multiply": create_object_schema(x=INTEGER, y=INTEGER),
    "mail": create_object_schema({"urgent": FLAG}, to=TEXTS, subject=TEXT, text=TEXT),
    "book_room": create_object_schema(
        {"guests": TEXTS}, name=TEXT, slot=create_object_schema(day=TEXT, hour=INTEGER)
    ),
    "find": create_object_schema(
        {
            "where": {"anyOf": [{"type": "object"}, TEXT]},
            "ids": {"anyOf": [TEXTS, TEXT]},
            "exact": {"anyOf": [FLAG, TEXT]},
            "note": {"type": ["string", "null"]},
            "options": {"type": "object", "properties": {}},
        }
    ),
    "files.list": create_object_schema({"folder": TEXT}),
    "Ask a colleague": create_object_schema(message=TEXT),
}
TOOL_DICTS = [{"name": name, "parameters": schema} for name, schema in SCHEMAS.items()]
TOOLS = Toolset(TOOL_DICTS)


class ReplyCase(NamedTuple):
    id: str
    text: str
    expected: dict


def summarize_reply(reply):
    """Return `reply` in the format that `textreact parse` prints."""
    if reply.error:
        return {"error": reply.error.kind}
    if reply.final is not None:
        return {"final": reply.final}
    return {"actions": [{"tool": action.tool, "args": action.args} for action in reply.actions]}


def _parse_expected(line):
    if line.startswith("!"):
        return {"error": line[1:]}
    nodes = [statement.value for statement in ast.parse(line).body]
    if isinstance(nodes[0], ast.Constant):
        return {"final": nodes[0].value}
    return {"actions": [_parse_call(node) for node in nodes]}


def _parse_call(node):
    name = node.func.value if isinstance(node.func, ast.Constant) else ast.unparse(node.func)
    return {"tool": name, "args": {k.arg: ast.literal_eval(k.value) for k in node.keywords}}


def _load_cases():
    for path in sorted(Path(__file__).with_name("replies").glob("*.txt")):
        for group in re.split(r"^== ", path.read_text(encoding="utf-8"), flags=re.M)[1:]:
            kind, *entries = group.rstrip("\n").split("\n-- ")
            for number, entry in enumerate(entries, 1):
                line, _, text = entry.partition("\n")
                yield ReplyCase(f"{kind}-{number}", text, _parse_expected(line))


CASES = list(_load_cases())

_PIECES = sorted(
    {piece for case in CASES for piece in re.findall(r"<[^>]*>|[\w ]+:?|\W", case.text)}
)
_LINES = sorted({line for case in CASES for line in case.text.splitlines(keepends=True)})

shuffled_replies = st.lists(st.sampled_from(_PIECES) | st.sampled_from(_LINES), max_size=8).map(
    "".join
)
"""A Hypothesis strategy: random concatenations of fragments of the replies."""
