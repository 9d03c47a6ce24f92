"""Provide the tools of a question-and-answer task, in their initial state, to each episode."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from textreact.evals.shared_state import SCENARIO_ADVICE, ToolResultRecorder
from textreact.evals.tasks.checksums import compute_file_checksum, compute_source_checksum
from textreact.tools.annotations import get_effect
from textreact.tools.conversion import ToolLike, as_tool
from textreact.tools.documents import read_documents
from textreact.tools.loading import load_tools

Tools = str | Sequence[ToolLike]
DOCUMENTS_PREFIX = "documents:"


class ToolSource:
    """Holds tool objects, or the tools named in a string as `--tools` takes it."""

    def __init__(self, tools: Tools) -> None:
        names = [name.strip() for name in tools.split(",")] if isinstance(tools, str) else []
        documents = [name for name in names if name.startswith(DOCUMENTS_PREFIX)]
        self._file_references = [n for n in names if ".py:" in n and n not in documents]
        self.checksums: dict[str, str] = {}
        if isinstance(tools, str):
            self._tools = load_tools(names, reload=True)
            self.checksums |= self._compute_file_checksums()
            self.checksums |= map(_compute_documents_checksum, documents)
        else:
            self._tools = [as_tool(tool) for tool in tools]
            for tool in self._tools:
                _reject_destructive_tool(tool)
                if not _is_built_in(tool):
                    self.checksums[tool.name] = compute_source_checksum(_get_implementation(tool))

    @property
    def is_read_only(self) -> bool:
        return all(get_effect(tool) == "read_only" for tool in self._tools)

    def create_episode_tools(self, recorder: ToolResultRecorder) -> Sequence[BaseTool]:
        """Unless all tools are read-only, reload the tool files and attach `recorder`."""
        if self.is_read_only:
            return self._tools
        for file_name, checksum in self._compute_file_checksums().items():
            if checksum != self.checksums[file_name]:
                raise ValueError(f"The tool file {file_name} was edited during the run")
        reloaded = {tool.name: tool for tool in load_tools(self._file_references, reload=True)}
        tools = [reloaded.get(tool.name, tool) for tool in self._tools]
        # The results of built-in tools such as `clock` vary, but never because of an episode.
        return [tool if _is_built_in(tool) else recorder.attach_to_tool(tool) for tool in tools]

    def _compute_file_checksums(self) -> dict[str, str]:
        return dict(map(compute_file_checksum, self._file_references))


def _reject_destructive_tool(tool: BaseTool) -> None:
    if get_effect(tool) == "destructive":
        raise ValueError(
            f"tools has {tool.name!r}, which is destructive, and its state cannot be reset "
            f"between episodes. {SCENARIO_ADVICE}"
        )


def _get_implementation(tool: BaseTool) -> Callable[..., Any]:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None) or type(tool)


def _is_built_in(tool: BaseTool) -> bool:
    module = getattr(_get_implementation(tool), "__module__", None) or ""
    return module.startswith("textreact.") and get_effect(tool) == "read_only"


def _compute_documents_checksum(name: str) -> tuple[str, str]:
    path = Path(name.removeprefix(DOCUMENTS_PREFIX))
    return path.name, hashlib.sha256(ascii(read_documents(path)).encode()).hexdigest()
