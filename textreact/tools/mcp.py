"""Load tools from MCP servers, for both sync and async runs."""

import asyncio
import json
import logging
import os
import re
import shlex
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    contextmanager,
)
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from anyio import BrokenResourceError, ClosedResourceError, fail_after
from anyio.from_thread import BlockingPortal, start_blocking_portal
from langchain_core.tools import BaseTool, ToolException

from textreact.text.content import format_content
from textreact.text.redaction import find_environment_secrets, redact_secrets
from textreact.tools.mcp_catalog import ServerListing, ToolCatalog
from textreact.tools.results import UnknownOutcomeError, create_error, render_result

try:
    from langchain_mcp_adapters.sessions import create_session
    from langchain_mcp_adapters.tools import load_mcp_tools
    from mcp import ClientSession, McpError, StdioServerParameters, stdio_client, types
except ImportError as error:
    raise ImportError("MCP servers need `pip install 'textreact[mcp]'`.") from error

REFRESH_WAIT_SECONDS = 5.0
logger = logging.getLogger(__name__)


class _ServerEntry(NamedTuple):
    name: str
    """Identifies the server in error messages."""
    settings: dict[str, Any]
    label: str = ""
    """The server's key in a JSON file. Without one, the server's own name is used."""


@contextmanager
def mcp_tools(
    *servers: str,
    include: str | Collection[str] = (),
    exclude: str | Collection[str] = (),
    reserved_names: Collection[str] = (),
    timeout: float = 60,
) -> Iterator[list[BaseTool]]:
    """Yield the tools of `servers`, and keep one session open to each until the block ends.

    The list is updated in place when a server announces a change. An existing `Agent` keeps the
    tools that it was built with.

    Args:
        servers: Each is a command line, a URL, or the path of a JSON file with `mcpServers`.
        include: Shell-style patterns. If any is given, only the tools that match one are loaded.
            A pattern is matched against a tool's own name, and against `SERVER_NAME`.
        exclude: Patterns of tools that are not loaded, even if they match `include`.
        reserved_names: The names of your other tools. A tool that has one of them, or the name of
            another server's tool, is renamed to `SERVER_NAME`.
        timeout: The seconds that a server may take to start, or to list its tools.
    """
    entries = [entry for server in servers for entry in _parse_server(server)]
    catalog = ToolCatalog(include, exclude, reserved_names)
    sessions = ExitStack()
    # A session is bound to its event loop. The portal's loop accepts calls from any thread or loop.
    with start_blocking_portal() as portal:
        try:
            connections = [
                _Connection(entry, timeout, portal, catalog.update_tools) for entry in entries
            ]
            listings = [_start_server(connection, sessions) for connection in connections]
            portal.call(catalog.add_servers, listings)
            yield catalog.tools
        finally:
            # A `with` statement would wrap the caller's exception in an exception group.
            _close_sessions(sessions)
            portal.call(portal.stop, True)


def split_command(command: str, is_posix: bool = os.name == "posix") -> list[str]:
    """Split `command` into arguments. On Windows, backslashes and apostrophes are literal."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if not is_posix:
        lexer.escape, lexer.quotes = "", '"'
    return list(lexer)


def _parse_server(server: str) -> list[_ServerEntry]:
    """Return each server that the string `server` describes."""
    if server.lower().startswith(("http://", "https://")):
        # A URL may contain a key, so it is never shown.
        return [_ServerEntry("at that URL", {"url": server})]
    path = Path(server)
    if path.suffix.lower() == ".json" and (" " not in server or path.expanduser().is_file()):
        try:
            document = json.loads(path.expanduser().read_bytes())
            entries = document.get("mcpServers") or document["servers"]
            return [
                _ServerEntry(name, entry, name)
                for name, entry in entries.items()
                if not entry.get("disabled")
            ]
        except (ValueError, KeyError, AttributeError) as error:
            raise ValueError(f'{server} is not JSON with "mcpServers": {error}') from error
    if not (arguments := split_command(server)):
        raise ValueError("The MCP server's command is empty.")
    if assignment := re.match(r"(\w+)=", arguments[0]):
        raise ValueError(
            f"The MCP server's command starts with {assignment[1]}=, but no shell runs it. "
            'Set the variable under "env" in a JSON file with "mcpServers".'
        )
    return [_ServerEntry(arguments[0], {"command": arguments[0], "args": arguments[1:]})]


def _start_server(connection: "_Connection", sessions: ExitStack) -> ServerListing:
    name, settings, _ = connection.entry
    if not settings.keys() & {"command", "url"}:
        raise ValueError(f'The MCP server {name} needs a "command" or a "url".')
    # Servers log every request to standard error, which would interleave with the transcript.
    log = sessions.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
    try:
        manager = connection.portal.wrap_async_context_manager(connection.open_session(log))
        return sessions.enter_context(manager)
    except Exception as error:
        cause = _get_first_error(error)
        log.seek(0)
        last_log_line = log.read().strip().rpartition("\n")[2]
        problem = f"{type(cause).__name__}: {cause}".replace(settings.get("url", "\0"), "URL")
        if isinstance(cause, TimeoutError):
            problem = f"no answer in {connection.timeout:g} s"
        message = f"The MCP server {name} did not start ({problem}). {last_log_line}"
        raise OSError(redact_secrets(message.strip(), connection.secrets)) from error


def _close_sessions(sessions: ExitStack) -> None:
    """A session raises its connection's earlier failure on exit, after the calls reported it."""
    try:
        sessions.close()
    except Exception as error:
        logger.warning("An MCP connection failed (%s).", type(_get_first_error(error)).__name__)


def _get_first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _find_secrets(settings: Mapping[str, Any]) -> list[str]:
    """Return the credentials in a server's "env", and its header values without "Bearer"."""
    environment = {name: str(value) for name, value in (settings.get("env") or {}).items()}
    headers = [str(value).rpartition(" ")[2] for value in (settings.get("headers") or {}).values()]
    return [*find_environment_secrets(environment), *headers]


class _Connection:
    """The session with one server. Its coroutines run on the event loop of `portal`."""

    def __init__(
        self,
        entry: _ServerEntry,
        timeout: float,
        portal: BlockingPortal,
        on_change: Callable[[], None],
    ) -> None:
        self.entry, self.timeout, self.portal = entry, timeout, portal
        self.secrets = _find_secrets(entry.settings)
        self._on_change = on_change
        self._is_stale = False
        self._refresh_task: asyncio.Task[None] | None = None
        self._listing: ServerListing | None = None

    @asynccontextmanager
    async def open_session(self, log: TextIO) -> AsyncIterator[ServerListing]:
        settings = self.entry.settings
        options: Any = {"message_handler": self._handle_message}
        manager: AbstractAsyncContextManager[ClientSession]
        async with AsyncExitStack() as stack:
            if "url" in settings:
                transport = "sse" if settings.get("type") == "sse" else "streamable_http"
                connection: Any = {key: settings.get(key) for key in ("url", "headers")}
                manager = create_session(
                    connection | {"transport": transport, "session_kwargs": options}
                )
            else:
                process = stdio_client(StdioServerParameters(**settings), errlog=log)
                manager = ClientSession(*await stack.enter_async_context(process), **options)
            self._session = await stack.enter_async_context(manager)
            with fail_after(self.timeout):
                info = await self._session.initialize()
                tools = await self._load_tools()
            label = self.entry.label or info.serverInfo.name
            self._listing = ServerListing(label, info.instructions or "", tools)
            self._start_refresh()
            try:
                yield self._listing
            finally:
                self._listing = None
                if self._refresh_task:
                    self._refresh_task.cancel()

    async def _handle_message(self, message: object) -> None:
        if isinstance(getattr(message, "root", None), types.ToolListChangedNotification):
            self._is_stale = True
            self._start_refresh()

    def _start_refresh(self) -> None:
        """Use a task: the session reads no response while its message handler runs."""
        is_idle = self._refresh_task is None or self._refresh_task.done()
        if self._is_stale and self._listing and is_idle:
            self._refresh_task = asyncio.create_task(self._refresh_tools(self._listing))

    async def _refresh_tools(self, listing: ServerListing) -> None:
        try:
            while self._is_stale:
                self._is_stale = False
                with fail_after(self.timeout):
                    listing.tools = await self._load_tools()
                self._on_change()
        except Exception as error:
            logger.warning(
                "The MCP server %s did not list its changed tools (%s).",
                self.entry.name,
                type(error).__name__,
            )

    async def _load_tools(self) -> list[BaseTool]:
        tools = await load_mcp_tools(self._session, handle_tool_errors=False)
        return [self._bind_tool(tool) for tool in tools]

    def _bind_tool(self, tool: BaseTool) -> BaseTool:
        """Bypass the adapter, which rejects audio and drops an argument named `runtime`."""

        def call(**arguments: Any) -> Any:
            return self.portal.call(self._call_tool, tool.name, arguments)

        async def acall(**arguments: Any) -> Any:
            future = self.portal.start_task_soon(self._call_tool, tool.name, arguments)
            return await asyncio.wrap_future(future)

        return tool.model_copy(update={"func": call, "coroutine": acall})

    async def _call_tool(self, name: str, arguments: dict[str, Any]) -> tuple[Any, Any]:
        try:
            result = await self._session.call_tool(name, arguments)
        except (ClosedResourceError, BrokenResourceError) as error:
            raise create_error("not_connected", name) from error
        except McpError as error:
            if error.error.code == types.CONNECTION_CLOSED:
                raise UnknownOutcomeError(render_result("disconnected", name)) from error
            raise ToolException(redact_secrets(str(error), self.secrets)) from error
        if self._refresh_task:  # If this call changed the tools, its caller must see the change.
            await asyncio.wait([self._refresh_task], timeout=REFRESH_WAIT_SECONDS)
        content = [_convert_block(block) for block in result.content] or ""
        structured = result.structuredContent
        if result.isError:
            text = format_content(content) or json.dumps(structured or {}, ensure_ascii=False)
            raise ToolException(redact_secrets(text, self.secrets))
        return content, None if structured is None else {"structured_content": structured}


def _convert_block(block: types.ContentBlock) -> dict[str, Any]:
    """Return the LangChain content block for an MCP block."""
    part = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(part, types.TextContent | types.TextResourceContents):
        return {"type": "text", "text": part.text}
    if isinstance(part, types.ImageContent | types.AudioContent):
        return {"type": part.type, "base64": part.data, "mime_type": part.mimeType}
    if isinstance(part, types.BlobResourceContents):
        url = str(part.uri)
        return {"type": "file", "base64": part.blob, "mime_type": part.mimeType, "url": url}
    return {"type": "text", "text": part.model_dump_json(exclude_none=True)}
