"""The public `Agent`."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import aclosing, closing
from dataclasses import asdict
from pathlib import Path
from threading import TIMEOUT_MAX
from typing import Any

from langchain_core.messages import HumanMessage, get_buffer_string
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore
from langgraph.types import StreamMode
from pydantic import BaseModel

from textreact.agent.caller_thread import CALLER_THREAD_KEY, CallerJob, CallerThread
from textreact.agent.graph import ModelNode, build_graph
from textreact.agent.invocation import CompiledAgent, Invocation, RunInput
from textreact.agent.limits import Limits
from textreact.agent.results import Event, Run
from textreact.agent.scheduling import CallScheduler
from textreact.generation.endpoint import Endpoint
from textreact.generation.generator import ReplyGenerator
from textreact.generation.grounding import create_grounding_check
from textreact.generation.review import Reviewer, is_review_enabled
from textreact.generation.validation import MAX_CALLS_PER_REPLY, ReplyValidator
from textreact.providers.base import Model
from textreact.providers.registry import describe_model, load_model
from textreact.styles.base import Style
from textreact.styles.factory import (
    DEFAULT_MAX_TOOL_TOKENS,
    Mode,
    PromptConfig,
    build_style,
    read_template_source,
)
from textreact.text.prompting.examples import Example
from textreact.text.toolset import Toolset
from textreact.text.types import Dialect
from textreact.tools.annotations import append_tool_instructions, get_effect
from textreact.tools.conversion import ToolLike, as_tool, get_tool_spec
from textreact.tools.execution import ToolExecutor
from textreact.tools.invocation import supports_sync

_STREAM_MODES: list[StreamMode] = ["custom", "values"]


class Agent:
    """A ReAct agent. It keeps no state of a run, so one instance serves many at once.

    `model` is a model name or a LangChain model, and each tool is a typed function or a LangChain
    tool. `docs/agent.md` describes the other settings. An invalid one raises `ValueError`.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        tools: Sequence[ToolLike] = (),
        *,
        mode: Mode | Style = "text",
        dialect: Dialect = "call",
        instructions: str = "",
        examples: Sequence[Example] | None = None,
        template: str | Path | None = None,
        constrain: bool = True,
        check_grounding: bool = True,
        review_calls: bool | None = None,
        max_steps: int = 10,
        max_repairs: int = 3,
        max_repeats: int | None = 3,
        final_call: bool = True,
        model_timeout: float | None = 300,
        tool_timeout: float | None = 60,
        max_observation_chars: int | None = 8000,
        max_tool_tokens: int | None = DEFAULT_MAX_TOOL_TOKENS,
        max_parallel_tools: int = 32,
        approve: Collection[str] = (),
        output_type: type[BaseModel] | None = None,
        checkpointer: BaseCheckpointSaver[Any] | None = None,
        store: BaseStore | None = None,
    ) -> None:
        self.tools = [as_tool(tool) for tool in tools]
        self.mode, self.dialect, self.checkpointer = mode, dialect, checkpointer
        guarded = {approve} if isinstance(approve, str) else set(approve)
        _check_tool_names([tool.name for tool in self.tools], guarded)
        _check_timeouts(model_timeout=model_timeout, tool_timeout=tool_timeout)
        if not isinstance(mode, str):
            _check_unused(mode, instructions=instructions, examples=examples, template=template)
        limits = Limits(max_steps, max_repairs, max_repeats, final_call)
        prompt_config = PromptConfig(
            mode=mode if isinstance(mode, str) else "text",
            dialect=dialect,
            instructions=append_tool_instructions(instructions, self.tools),
            examples=examples,
            template=read_template_source(template),
            constrain=constrain,
            max_tool_tokens=max_tool_tokens,
            answer_schema=output_type.model_json_schema() if output_type else None,
        )
        toolset = Toolset([get_tool_spec(tool) for tool in self.tools])
        # Last, because loading may download the model.
        self.model = load_model(model) if isinstance(model, str | None) else model
        endpoint = Endpoint(self.model)
        if mode == "function":
            endpoint.require_tools()
        if isinstance(mode, str):
            mode = build_style(prompt_config, toolset, endpoint.capabilities)
        effects = {tool.name: get_effect(tool) for tool in self.tools}
        read_only = {name for name, effect in effects.items() if effect == "read_only"}
        grounding = create_grounding_check(prompt_config, toolset, read_only)
        validator = ReplyValidator(output_type, grounding if check_grounding else None)
        reviewer = None
        if is_review_enabled(review_calls, endpoint.capabilities):
            reviewer = Reviewer(endpoint.capabilities, toolset, effects, prompt_config.instructions)
        generator = ReplyGenerator(
            endpoint, max_repairs, model_timeout, max_observation_chars, validator, reviewer
        )
        thread_bound = {t.name for t in self.tools if tool_timeout is None and supports_sync(t)}
        scheduler = CallScheduler(self.tools, toolset.specs, guarded, thread_bound)
        self._model_node = ModelNode(generator, mode, limits, scheduler)
        self.graph = (
            build_graph(self._model_node, ToolExecutor(self.tools, tool_timeout), toolset)
            .compile(checkpointer, store=store, name="textreact")
            .with_config(
                # The agent's own limits end a run, so LangGraph's must never be reached first.
                recursion_limit=(max_steps + 2) * (2 * MAX_CALLS_PER_REPLY + 2),
                max_concurrency=max_parallel_tools,
            )
        )
        self._compiled = CompiledAgent(self.graph, checkpointer, scheduler, dialect, output_type)

    def run(
        self,
        question: RunInput,
        thread_id: str | None = None,
        config: RunnableConfig | None = None,
        context: Any = None,
    ) -> Run:
        """Answer `question`. A run that fails does not raise: see `Run.status`.

        Args:
            question: Text; a list of messages; `Command(resume=...)` to answer a pause; or None to
                continue a thread after a crash or an outage.
            thread_id: The conversation to continue. Requires a checkpointer.
            config: LangChain's callbacks, tags and metadata.
            context: Passed to tools as `ToolRuntime.context`.
        """
        invocation = Invocation(self._compiled, question, thread_id, config, context)
        with invocation.open() as arguments:
            if invocation.paused_run:
                return invocation.paused_run
            output = self.graph.invoke(**arguments, version="v2")
        return invocation.build_run(output.value, output.interrupts)

    async def arun(
        self,
        question: RunInput,
        thread_id: str | None = None,
        config: RunnableConfig | None = None,
        context: Any = None,
    ) -> Run:
        """The async form of `run`."""
        invocation = Invocation(self._compiled, question, thread_id, config, context)
        async with invocation.aopen() as arguments:
            if invocation.paused_run:
                return invocation.paused_run
            output = await self.graph.ainvoke(**arguments, version="v2")
        return invocation.build_run(output.value, output.interrupts)

    def stream(
        self,
        question: RunInput,
        thread_id: str | None = None,
        config: RunnableConfig | None = None,
        context: Any = None,
    ) -> Iterator[Event]:
        """Like `run`, but yield events as they happen. The last one, `done`, holds the `Run`."""
        caller_thread = CallerThread()
        config = merge_configs(config, {"configurable": {CALLER_THREAD_KEY: caller_thread}})
        invocation = Invocation(self._compiled, question, thread_id, config, context)
        with invocation.open() as arguments:
            if not invocation.paused_run:
                items: Any = self.graph.stream(**arguments, stream_mode=_STREAM_MODES)
                with closing(items), closing(caller_thread):
                    for mode, item in items:
                        if isinstance(item, CallerJob):
                            item.run()
                        yield from invocation.handle_stream_item(mode, item)
        yield from invocation.build_final_events()

    async def astream(
        self,
        question: RunInput,
        thread_id: str | None = None,
        config: RunnableConfig | None = None,
        context: Any = None,
    ) -> AsyncIterator[Event]:
        """The async form of `stream`."""
        invocation = Invocation(self._compiled, question, thread_id, config, context)
        async with invocation.aopen() as arguments:
            if not invocation.paused_run:
                items: Any = self.graph.astream(**arguments, stream_mode=_STREAM_MODES)
                async with aclosing(items):
                    async for mode, item in items:
                        for event in invocation.handle_stream_item(mode, item):
                            yield event
        for event in invocation.build_final_events():
            yield event

    def last_run(self, thread_id: str) -> Run | None:
        """Return the latest run of a stored thread, or None if there is no such thread."""
        return Invocation(self._compiled, None, thread_id).read_stored_run()

    def describe(self) -> dict[str, Any]:
        """Return the settings that shape a run, as JSON data."""
        node = self._model_node
        request = node.style.request([HumanMessage("...")], last=False)
        prompt, capabilities = request.prompt, node.generator.endpoint.capabilities
        return {
            "model": describe_model(self.model),
            "mode": self.mode if isinstance(self.mode, str) else type(self.mode).__name__,
            "dialect": self.dialect if self.mode == "text" else None,
            "constrained": request.grammar is not None,
            "emulated_tools": self.mode == "function" and capabilities.emulates_tools,
            "prompt": prompt if isinstance(prompt, str) else get_buffer_string(prompt),
            "limits": asdict(node.limits),
        }


def _check_timeouts(**timeouts: float | None) -> None:
    for name, seconds in timeouts.items():
        if seconds is not None and not 0 < seconds <= TIMEOUT_MAX:
            raise ValueError(
                f"{name} must be a positive number of seconds, or None for no limit, not {seconds}"
            )


def _check_tool_names(names: list[str], guarded: set[str]) -> None:
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Two tools are named {duplicates[0]!r}")
    if unknown := guarded - set(names):
        raise ValueError(f"approve names {min(unknown)!r}, but there is no such tool")


def _check_unused(style: Style, **prompt_settings: object) -> None:
    for name, value in prompt_settings.items():
        if value:
            raise ValueError(
                f"{name} cannot be combined with mode={type(style).__name__}, "
                "which builds its own prompt"
            )
