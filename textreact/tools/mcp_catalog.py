"""Merge the tools of several MCP servers into one filtered list with unique names."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain, count

from langchain_core.tools import BaseTool

from textreact.text.markup import defuse_tokens
from textreact.text.prompting.templates import render_macro
from textreact.text.truncation import truncate_middle
from textreact.tools.annotations import INSTRUCTIONS_KEY

MAX_INSTRUCTIONS_CHARS = 2000
MAX_PREFIX_CHARS = 20
MAX_NAME_CHARS = 64  # OpenAI's and Anthropic's limit.
logger = logging.getLogger(__name__)


@dataclass(eq=False)
class ServerListing:
    label: str
    instructions: str
    tools: list[BaseTool]

    @property
    def prefix(self) -> str:
        """The label in the characters that every provider and dialect accepts in a tool name."""
        words = re.findall("[A-Za-z][A-Za-z0-9]*", self.label)
        return "_".join(words)[:MAX_PREFIX_CHARS].rstrip("_") or "mcp"


class ToolCatalog:
    """`tools` is updated in place. The arguments are those of `mcp_tools`."""

    def __init__(
        self,
        include: str | Collection[str],
        exclude: str | Collection[str],
        reserved_names: Collection[str],
    ) -> None:
        self.tools: list[BaseTool] = []
        self._include = [include] if isinstance(include, str) else list(include)
        self._exclude = [exclude] if isinstance(exclude, str) else list(exclude)
        self._servers: list[ServerListing] = []
        self._used_names = set(reserved_names)
        # A name is never reassigned, because `approve` and stored calls refer to it.
        self._names: dict[tuple[ServerListing, str], str] = {}

    def add_servers(self, servers: Sequence[ServerListing]) -> None:
        """Raise `ValueError` if `include` leaves no tool. Log each pattern that matches none."""
        self._servers += servers
        self.update_tools()
        listed = [(server, tool) for server in servers for tool in server.tools]
        if self._include and not self.tools:
            names = ", ".join(tool.name for _, tool in listed)
            raise ValueError(
                f"include={self._include} and exclude={self._exclude} leave no MCP tool. "
                f"The tools are: {names}."
            )
        for pattern in *self._include, *self._exclude:
            if not any(_matches_any([pattern], *pair) for pair in listed):
                logger.warning("The pattern %r matches no MCP tool.", pattern)

    def update_tools(self) -> None:
        selected = [
            (server, tool)
            for server in self._servers
            for tool in server.tools
            if _matches_any(self._include or ["*"], server, tool)
            and not _matches_any(self._exclude, server, tool)
        ]
        name_counts = Counter(tool.name for _, tool in selected)
        # Unique names are assigned first, so that a prefixed name cannot take one.
        for server, tool in sorted(selected, key=lambda pair: name_counts[pair[1].name] > 1):
            if (server, tool.name) not in self._names:
                self._assign_name(server, tool.name, is_shared=name_counts[tool.name] > 1)
        self.tools[:] = [self._build_tool(*pair) for pair in selected]

    def _assign_name(self, server: ServerListing, name: str, is_shared: bool) -> None:
        prefixes = chain([server.prefix], (f"{server.prefix}{number}" for number in count(2)))
        prefixed = (f"{prefix}_{name}"[:MAX_NAME_CHARS] for prefix in prefixes)
        candidates = chain([] if is_shared else [name], prefixed)
        unique_name = next(item for item in candidates if item not in self._used_names)
        self._used_names.add(unique_name)
        self._names[server, name] = unique_name

    def _build_tool(self, server: ServerListing, tool: BaseTool) -> BaseTool:
        metadata = tool.metadata
        if text := truncate_middle(server.instructions.strip(), MAX_INSTRUCTIONS_CHARS):
            text = render_macro("tool_selection", "server_instructions", server.prefix, text)
            metadata = {**(metadata or {}), INSTRUCTIONS_KEY: defuse_tokens(text)}
        name = self._names[server, tool.name]
        return tool.model_copy(update={"name": name, "metadata": metadata})


def _matches_any(patterns: Sequence[str], server: ServerListing, tool: BaseTool) -> bool:
    names = (tool.name, f"{server.prefix}_{tool.name}")
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
