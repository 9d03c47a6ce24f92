"""The options that `ask` and `chat` share, and the agent that they describe."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textreact.cli.common import (
    DEFAULT_MAX_TOOL_TOKENS,
    BaseUrl,
    Checks,
    Constrain,
    DialectName,
    MaxSteps,
    MaxToolTokens,
    Mode,
    Model,
    print_note,
)
from textreact.cli.local_model import DEFAULT_KEEP_LOADED_SECONDS, prepare_local_model

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool
    from langgraph.checkpoint.base import BaseCheckpointSaver

    from textreact.agent.agent import Agent

DEFAULT_TOOLS = "calculator,word_count"

Tools = Annotated[
    list[str] | None,
    typer.Option(
        "--tools",
        "-t",
        metavar="NAMES",
        help="Separated by commas: calculator, word_count, clock, weather, wikipedia, web_search,"
        " documents:PATH, file.py:function, or none.",
        show_default=DEFAULT_TOOLS,
    ),
]
Mcp = Annotated[
    list[str] | None,
    typer.Option(metavar="SERVER", help="Add an MCP server: a command, a URL or a JSON file."),
]
McpInclude = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERNS", help="Load only the MCP tools that match, as in 'get_*'."),
]
McpExclude = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERNS", help="Do not load the MCP tools that match."),
]
Approve = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAMES",
        help="Ask before these tools run, or all."
        " Destructive tools are included unless you give none.",
        show_default="destructive tools",
    ),
]
Instructions = Annotated[str, typer.Option(metavar="TEXT", help="Added to the system prompt.")]
Template = Annotated[
    str | None, typer.Option(metavar="FILE", help="A Jinja file that replaces the text prompt.")
]
ToolTimeout = Annotated[
    float, typer.Option(min=0.01, help="The timeout of one tool call, in seconds.")
]
KeepLoaded = Annotated[
    int,
    typer.Option(
        min=0,
        metavar="SECONDS",
        envvar="TEXTREACT_KEEP_LOADED",
        help="How long the embedded model stays in memory for the next command.",
    ),
]


@dataclass(frozen=True)
class AgentOptions:
    """The field names are stored as JSON keys in the thread database."""

    tools: Tools = None
    mcp: Mcp = None
    mcp_include: McpInclude = None
    mcp_exclude: McpExclude = None
    approve: Approve = None
    model: Model = None
    base_url: BaseUrl = None
    mode: Mode = "text"
    dialect: DialectName = "call"
    constrain: Constrain = True
    checks: Checks = True
    max_steps: MaxSteps = 10
    max_tool_tokens: MaxToolTokens = DEFAULT_MAX_TOOL_TOKENS
    tool_timeout: ToolTimeout = 60
    instructions: Instructions = ""
    template: Template = None
    keep_loaded: KeepLoaded = DEFAULT_KEEP_LOADED_SECONDS


def add_agent_options(command: Callable[..., None]) -> Callable[..., None]:
    """Expose the `options` parameter of `command` to Typer as one option for each field."""
    shared = inspect.signature(AgentOptions).parameters
    specific = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*specific, *shared.values())]

    @wraps(command)
    def call_with_options(**values: Any) -> None:
        command(options=AgentOptions(**{name: values.pop(name) for name in shared}), **values)

    call_with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call_with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return call_with_options


def open_agent(
    options: AgentOptions,
    cleanup: ExitStack,
    checkpointer: "BaseCheckpointSaver[Any] | None" = None,
) -> "Agent":
    """Build the agent and print its model's name.

    Closing `cleanup` stops the MCP sessions and applies `options.keep_loaded`.
    """
    return open_agent_provider(options, cleanup, checkpointer)()


def open_agent_provider(
    options: AgentOptions,
    cleanup: ExitStack,
    checkpointer: "BaseCheckpointSaver[Any] | None" = None,
) -> Callable[[], "Agent"]:
    """Like `open_agent`, but return a getter that rebuilds the agent if the MCP tools changed."""
    # Called first, so that the embedded model loads concurrently with the imports below.
    prepare_local_model(options.model, options.keep_loaded, cleanup)
    from langgraph.checkpoint.memory import InMemorySaver

    from textreact.agent.agent import Agent
    from textreact.providers.registry import get_default_model_name, load_model
    from textreact.tools.loading import load_tools

    # Validate the options before load_model, which may start a download.
    if options.template and options.mode != "text":
        raise ValueError(
            f"--template {options.template} requires --mode text, but --mode is {options.mode}."
        )
    template = Path(options.template).read_text("utf-8-sig") if options.template else None
    own_tools = load_tools(_split_names(options.tools or [DEFAULT_TOOLS]))
    server_tools = _open_mcp_tools(options, own_tools, cleanup)
    requested_approvals = _split_names(options.approve or [])
    _check_approved_names([*own_tools, *server_tools], requested_approvals)
    model = load_model(options.model, base_url=options.base_url)

    def build_agent(tools: list["BaseTool"]) -> Agent:
        approve = _select_tools_to_approve(tools, requested_approvals)
        return Agent(
            model,
            tools,
            mode=options.mode,
            dialect=options.dialect,
            instructions=options.instructions,
            template=template,
            constrain=options.constrain,
            check_grounding=options.checks,
            review_calls=None if options.checks else False,
            max_steps=options.max_steps,
            max_tool_tokens=options.max_tool_tokens,
            tool_timeout=options.tool_timeout,
            approve=approve,
            checkpointer=InMemorySaver() if approve and checkpointer is None else checkpointer,
        )

    agent_tools = [*own_tools, *server_tools]
    agent = build_agent(agent_tools)

    def get_agent() -> Agent:
        nonlocal agent, agent_tools
        if (tools := [*own_tools, *server_tools]) != agent_tools:
            agent, agent_tools = build_agent(tools), tools
        return agent

    print_note(f"Model: {_describe_model(agent, options.model or get_default_model_name())}")
    return get_agent


def _open_mcp_tools(
    options: AgentOptions, own_tools: Sequence["BaseTool"], cleanup: ExitStack
) -> list["BaseTool"]:
    if not options.mcp:
        if options.mcp_include or options.mcp_exclude:
            raise ValueError("--mcp-include and --mcp-exclude require --mcp.")
        return []
    from textreact.tools.mcp import mcp_tools

    manager = mcp_tools(
        *options.mcp,
        include=_split_names(options.mcp_include or []),
        exclude=_split_names(options.mcp_exclude or []),
        reserved_names=[tool.name for tool in own_tools],
    )
    return cleanup.enter_context(manager)


def _check_approved_names(tools: Sequence["BaseTool"], requested: Sequence[str]) -> None:
    names = [tool.name for tool in tools]
    if unknown := set(requested) - {*names, "all", "none"}:
        raise ValueError(
            f"--approve {min(unknown)} is not a loaded tool. The tools are: {', '.join(names)}."
        )


def _select_tools_to_approve(tools: Sequence["BaseTool"], requested: Sequence[str]) -> list[str]:
    """Return the `requested` tool names, and every destructive tool unless "none" is requested."""
    from textreact.tools.annotations import get_effect

    return [
        tool.name
        for tool in tools
        if tool.name in requested
        or "all" in requested
        or (get_effect(tool) == "destructive" and "none" not in requested)
    ]


def _describe_model(agent: "Agent", name: str) -> str:
    description, provider = agent.describe(), name.partition(":")[0]
    model = f"{provider}:{description['model'].removeprefix(f'{provider}:')}"
    suffix = ", constrained" if description["constrained"] else ""
    return f"{model}, {description['mode']} mode{suffix}"


def _split_names(values: Sequence[str]) -> list[str]:
    return [name for value in values for part in value.split(",") if (name := part.strip())]
