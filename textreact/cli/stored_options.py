"""Which options a thread stores, and how a resumed thread inherits them."""

import os
import shlex
import shutil
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from textreact.cli.options import AgentOptions
from textreact.text.redaction import find_environment_secrets, redact_secrets

if TYPE_CHECKING:
    from textreact.cli.thread_store import ThreadRecord

OMITTED = "<not stored>"
"""Stored instead of the value of an option that may contain a credential."""

_STANDARD_MCP_PATHS = ("", "/mcp", "/sse")


def serialize_options(options: AgentOptions) -> dict[str, Any]:
    """Return `options` as JSON data, with OMITTED for each value that may contain a credential."""
    return {
        name: OMITTED if _may_contain_credential(name, value) else value
        for name, value in asdict(options).items()
    }


def format_omitted_flags(stored_options: Mapping[str, Any]) -> str:
    """List the omitted options, as in "--mcp and --base-url". Return "" if there are none."""
    names = [name for name, value in stored_options.items() if value == OMITTED]
    return " and ".join(f"--{name.replace('_', '-')}" for name in names)


def select_inherited_options(
    thread: "ThreadRecord", options: AgentOptions, default_names: Collection[str]
) -> dict[str, Any]:
    """Return the stored values of `default_names`, the options absent from the command line."""
    inherited = {name: value for name, value in thread.options.items() if name in default_names}
    if options.model and thread.options["model"] not in (options.model, OMITTED):
        inherited.pop("base_url", None)  # The stored server belongs to the stored model.
    if options.mode == "function":
        inherited.pop("template", None)
    if flags := format_omitted_flags(inherited):
        raise ValueError(
            f"To resume --thread {thread.id}, give {flags} again:"
            " a value that may contain a credential is not stored."
        )
    tool_names = "".join(inherited.get("tools") or [])
    has_paths = inherited.get("mcp") or inherited.get("template") or ":" in tool_names
    if has_paths and Path(thread.working_directory) != Path.cwd():
        raise ValueError(
            f"The file paths of --thread {thread.id} are relative to {thread.working_directory}."
            " Resume it there, or give its --tools, --mcp and --template again."
        )
    return inherited


def _may_contain_credential(name: str, value: object) -> bool:
    if isinstance(value, list):
        return any(_may_contain_credential(name, item) for item in value)
    if not isinstance(value, str):
        return False
    if name == "base_url" and "@" in value:  # The scheme is optional, as in name:password@host.
        return True
    if name == "mcp" and not _is_plain_mcp_server(value):
        return True
    return redact_secrets(value, find_environment_secrets()) != value


def _is_plain_mcp_server(server: str) -> bool:
    """Whether `server` consists only of a host, of existing files or of programs.

    Any other argument or URL path can be a token, and nothing in its form reveals that.
    """
    if server.startswith(("http://", "https://")):
        url = urlsplit(server)
        has_parameters = "@" in url.netloc or url.query or url.fragment
        return not has_parameters and url.path.rstrip("/") in _STANDARD_MCP_PATHS
    return _is_file_or_program(server) or all(
        map(_is_file_or_program, shlex.split(server, posix=os.name == "posix"))
    )


def _is_file_or_program(word: str) -> bool:
    # Unlike Path, os.path does not raise for an overlong name or an unknown ~user.
    return os.path.exists(os.path.expanduser(word)) or bool(shutil.which(word))  # noqa: PTH110, PTH111
