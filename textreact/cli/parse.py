"""`textreact parse`."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from textreact.cli.common import clean_errors
from textreact.text.types import Reply


def parse(
    tools: Annotated[
        Path | None,
        typer.Option(metavar="SCHEMAS.json", help="A JSON list of OpenAI-style tool schemas."),
    ] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help='Read one {"text": ...} a line.')] = False,
    truncated: Annotated[
        bool, typer.Option("--truncated", help="The model was stopped by its token limit.")
    ] = False,
) -> None:
    """Read a model's reply from standard input, and print the parsed result as a line of JSON."""
    with clean_errors():
        from textreact.text.parsing.parser import parse as parse_reply
        from textreact.text.toolset import Toolset

        toolset = Toolset(_read_schemas(tools) if tools else [])
        rows: Iterable[dict[str, Any]]
        rows = _read_rows() if jsonl else [{"text": sys.stdin.buffer.read().decode("utf-8-sig")}]
        for row in rows:
            is_truncated = truncated or row.get("truncated") is True
            reply = parse_reply(row["text"], toolset, truncated=is_truncated)
            print(json.dumps(summarize_reply(reply)), flush=True)


def summarize_reply(reply: Reply) -> dict[str, Any]:
    result: dict[str, Any]
    if error := reply.error:
        result = {"error": error.kind, "message": error.message}
        result |= {"position": error.position, "expected": error.expected}
    elif reply.final is not None:
        result = {"final": reply.final}
    else:
        result = {"actions": [{"tool": a.tool, "args": a.args} for a in reply.actions]}
    return result | {"thought": reply.thought}


def _read_schemas(path: Path) -> list[Any]:
    schemas = _decode_json(path.read_bytes(), str(path))
    if isinstance(schemas, dict):
        schemas = schemas.get("tools", [schemas])
    if not isinstance(schemas, list):
        raise ValueError(
            f"--tools {path} contains {type(schemas).__name__}; expected a list of tool schemas."
        )
    return schemas


def _read_rows() -> Iterator[dict[str, Any]]:
    for line_number, line in enumerate(sys.stdin.buffer, 1):
        if line.strip():
            row = _decode_json(line, f"Line {line_number}")
            if not isinstance(row, dict) or not isinstance(row.get("text"), str):
                raise ValueError(f'Line {line_number} is not an object with a string "text".')
            yield row


def _decode_json(data: bytes, source_name: str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{source_name} is not valid JSON: {error}") from None
