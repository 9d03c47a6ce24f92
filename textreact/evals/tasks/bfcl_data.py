"""The Berkeley Function Calling Leaderboard's release (Apache-2.0), and its tool descriptions."""

import subprocess
import sys
import zipfile
from collections.abc import Callable
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from textreact.evals.data_files import (
    compute_sha256,
    find_data_file,
    get_cached_file,
    read_json_lines,
)
from textreact.tools.annotations import annotate_tool

RELEASE = "2026.3.23"
WHEEL = f"bfcl_eval-{RELEASE}-py3-none-any.whl"
SHA256 = "3bb6dfa5f0c68ad403c9ec50b00db2bb3b4cc9b38ab1ff33f48fe30d853d3a0a"
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


class BfclFiles:
    """Reads the data files from the pinned wheel, or from `data`, and records their checksums."""

    def __init__(self, data: str | Path | None, first_category: str) -> None:
        self.checksums: dict[str, str] = {}
        self._directory: Traversable
        if data:
            name = f"BFCL_v4_{first_category}.json"
            relative_paths = (f"bfcl_eval/data/{name}", f"bfcl/{name}", name)
            self._directory = find_data_file(data, *relative_paths).parent
        else:
            self._directory = zipfile.Path(download_wheel(), "bfcl_eval/data/")

    def read_rows(self, relative_path: str) -> list[Any]:
        path = self._directory / relative_path
        self.checksums[relative_path] = compute_sha256(path)
        return read_json_lines(path)

    def read_entries(self, category: str) -> list[Any]:
        return self.read_rows(f"BFCL_v4_{category}.json")

    def read_ground_truth(self, category: str) -> dict[str, Any]:
        rows = self.read_rows(f"possible_answer/BFCL_v4_{category}.json")
        return {row["id"]: row["ground_truth"] for row in rows}


def download_wheel() -> Path:
    """Return the cached wheel. The data is released as a package, which is never installed."""
    return get_cached_file(WHEEL, SHA256, _fetch_wheel)


def convert_tool_name(name: str) -> str:
    """Replace dots, which providers reject in a tool name."""
    return name.replace(".", "_")


def convert_to_json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    schema = {key: value for key, value in schema.items() if key != "optional"}
    schema["type"] = JSON_TYPES.get(schema["type"], schema["type"])
    if "items" in schema:
        schema["items"] = convert_to_json_schema(schema["items"])
        if "enum" in schema:  # BFCL lists an array's allowed items on the array itself.
            schema["items"]["enum"] = schema.pop("enum")
    if "properties" in schema:
        properties = schema["properties"].items()
        schema["properties"] = {name: convert_to_json_schema(value) for name, value in properties}
    return schema


def create_tool(
    function: dict[str, Any], execute: Callable[[str, dict[str, Any]], Any]
) -> BaseTool:
    """Create the tool that `function` describes. A call runs `execute(tool_name, arguments)`."""
    name = convert_tool_name(function["name"])
    tool = StructuredTool(
        name=name,
        description=function["description"],
        args_schema=convert_to_json_schema(function["parameters"]),
        func=lambda **arguments: execute(name, arguments),
    )
    return annotate_tool(repeatable=True)(tool)


def _fetch_wheel() -> bytes:
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    with TemporaryDirectory() as directory:
        command = [*pip, "--dest", directory, f"bfcl-eval=={RELEASE}"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2]
            raise ValueError(f"Could not download {WHEEL} ({cause}). Unpack it and pass --data.")
        return Path(directory, WHEEL).read_bytes()
