"""The text style behind LangChain's `bind_tools`."""

import asyncio
import json
import warnings
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput, ModelProfile
from langchain_core.language_models.chat_models import agenerate_from_stream, generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, PrivateAttr, SkipValidation

from textreact.generation.endpoint import Endpoint
from textreact.generation.generator import GenerationEvent, ReplyGenerator
from textreact.generation.grounding import create_grounding_check
from textreact.generation.review import Reviewer, is_review_enabled
from textreact.generation.turn import read_turn
from textreact.generation.validation import ReplyValidator
from textreact.providers.base import Model
from textreact.providers.connections import create_isolated_context
from textreact.providers.registry import describe_model, load_model
from textreact.styles.base import Style
from textreact.styles.choice import KeywordStyle, PlainStyle, TruncationStyle
from textreact.styles.factory import (
    DEFAULT_MAX_TOOL_TOKENS,
    PromptConfig,
    build_style,
    read_template_source,
)
from textreact.styles.trimming import estimate_request_tokens
from textreact.text.decoding import Allow
from textreact.text.prompting.examples import Example
from textreact.text.prompting.templates import render_notice
from textreact.text.toolset import Toolset
from textreact.text.types import Dialect
from textreact.text_tool_model.assembler import ResponseAssembler

Schema = dict[str, Any]
ToolChoice = str | bool | Schema | None
LOADING_SETTINGS = ("base_url", "temperature", "max_tokens")
MAX_CACHED_STYLES = 32


class TextToolModel(BaseChatModel):
    """Gives any chat or completion model tool calling, by prompting it and parsing its text."""

    model: SkipValidation[Model]
    dialect: Dialect = "call"
    examples: SkipValidation[Sequence[Example] | None] = None
    template: str | Path | None = None
    constrain: bool = True
    check_grounding: bool = True
    review_calls: bool | None = None
    max_repairs: int = Field(default=3, ge=0)
    model_timeout: float | None = Field(default=300, gt=0)
    max_tool_tokens: int | None = Field(default=DEFAULT_MAX_TOOL_TOKENS, gt=0)
    stop: list[str] | None = None

    _generator: ReplyGenerator = PrivateAttr()
    _get_tool_style: Callable[[str, Allow, bool], tuple[Style, ReplyGenerator]] = PrivateAttr()

    def __init__(self, model: Model | str | None = None, **settings: Any) -> None:
        """With a model's name, `base_url`, `temperature` and `max_tokens` go to `load_model`."""
        if isinstance(model, str | None):
            arguments = {key: settings.pop(key) for key in LOADING_SETTINGS if key in settings}
            model = load_model(model, **arguments)
        if unknown := sorted(settings.keys() - type(self).model_fields.keys()):
            advice = "Set what belongs to the wrapped model on that model."
            warnings.warn(f"TextToolModel ignores {', '.join(unknown)}. {advice}", stacklevel=2)
        super().__init__(**{"model": model, **settings})
        self._generator = ReplyGenerator(Endpoint(model), self.max_repairs, self.model_timeout)
        # `create_agent` binds the tools anew at every step.
        self._get_tool_style = lru_cache(MAX_CACHED_STYLES)(self._build_tool_style)

    @property
    def model_name(self) -> str:
        return describe_model(self.model)

    @property
    def _llm_type(self) -> str:
        return "textreact"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        """LangChain's cache tells models apart by these."""
        names = (
            "dialect",
            "examples",
            "template",
            "constrain",
            "check_grounding",
            "review_calls",
            "stop",
        )
        wrapped = getattr(self.model, "_identifying_params", {})
        settings = repr([getattr(self, name) for name in (*names, "max_tool_tokens")])
        return {"model_name": self.model_name, "wrapped": dict(wrapped), "settings": settings}

    def _resolve_model_profile(self) -> ModelProfile:
        wrapped = getattr(self.model, "profile", None) or ModelProfile()
        return {**wrapped, "tool_calling": True, "tool_choice": True, "structured_output": False}

    def bind_tools(
        self,
        tools: Sequence[Schema | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: ToolChoice = None,
        strict: bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Arguments are always checked against their schema, so `strict` changes nothing."""
        schemas = [convert_to_openai_tool(tool) for tool in tools]
        _resolve_tool_choice(schemas, tool_choice)
        return self.bind(tools=schemas, tool_choice=tool_choice, **kwargs)

    def get_num_tokens_from_messages(
        self, messages: list[BaseMessage], tools: Sequence[Any] | None = None
    ) -> int:
        """Estimate the size of the whole prompt, without a tokenizer. The estimate is high."""
        schemas = [convert_to_openai_tool(tool) for tool in tools or ()]
        style, _, _ = self._prepare_generation(messages, None, tools=schemas)
        return estimate_request_tokens(style.request(messages, False))

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, streams_answer=False, **kwargs))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        return await agenerate_from_stream(
            self._astream(messages, stop, streams_answer=False, **kwargs)
        )

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        style, generator, assembler = self._prepare_generation(messages, stop, **kwargs)
        # In the caller's context, its callbacks would receive the raw transcript, and would count
        # every token twice.
        isolated_context = create_isolated_context()
        with closing(generator.stream(style, read_turn(messages))) as events:
            while event := isolated_context.run(next, events, None):
                for chunk in assembler.handle_event(event):
                    yield ChatGenerationChunk(message=chunk)

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        style, generator, assembler = self._prepare_generation(messages, stop, **kwargs)
        isolated_context = create_isolated_context()
        async with aclosing(generator.astream(style, read_turn(messages))) as events:
            while chunks := await asyncio.create_task(
                _read_chunks(events, assembler), context=isolated_context
            ):
                for chunk in chunks:
                    yield ChatGenerationChunk(message=chunk)

    def _prepare_generation(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None,
        *,
        tools: Sequence[Schema] = (),
        tool_choice: ToolChoice = None,
        parallel_tool_calls: bool | None = None,
        response_format: Schema | type | None = None,
        streams_answer: bool = True,
        accepts_truncation: bool = False,
        reports_stop_sequence: bool = False,
        returns_transcript: bool = False,
        stream: bool | None = None,
        **kwargs: Any,
    ) -> tuple[Style, ReplyGenerator, ResponseAssembler]:
        if not messages:
            raise ValueError("There are no messages to reply to")
        stops = list(filter(None, stop or self.stop or ()))
        offered, allow = _resolve_tool_choice(tools, tool_choice)
        answer_tool = _build_answer_tool(response_format) if response_format else None
        if answer_tool:
            offered, allow = [*([] if allow == "answer" else offered), answer_tool], "action"
        style: Style = PlainStyle(stops, kwargs, sends_stop=not reports_stop_sequence)
        generator = self._generator
        if offered or any(message.type == "tool" for message in messages):
            wrapper = TruncationStyle if accepts_truncation else KeywordStyle
            style, generator = self._get_tool_style(json.dumps(offered), allow, streams_answer)
            style = wrapper(style, kwargs)
        return (
            style,
            generator,
            ResponseAssembler(
                stops,
                streams_answer,
                allows_parallel_calls=parallel_tool_calls is not False,
                answer_tool=answer_tool["function"]["name"] if answer_tool else None,
                model_name=self.model_name,
                returns_transcript=returns_transcript,
            ),
        )

    def _build_tool_style(
        self, schemas_json: str, allow: Allow, streams_answer: bool
    ) -> tuple[Style, ReplyGenerator]:
        """Return the style for these tools, and a generator that has their checks."""
        config = PromptConfig(
            dialect=self.dialect,
            examples=self.examples,
            template=read_template_source(self.template),
            constrain=self.constrain,
            allow=allow,
            max_tool_tokens=self.max_tool_tokens,
        )
        toolset, generator = Toolset(json.loads(schemas_json)), self._generator
        capabilities = generator.endpoint.capabilities
        if allow == "any":  # A model that must call a tool can neither ask nor decline.
            # A streamed answer cannot be taken back.
            check = create_grounding_check(config, toolset, checks_answers=not streams_answer)
            reviewer = Reviewer(capabilities, toolset, checks_answers=not streams_answer)
            generator = replace(
                generator,
                validator=ReplyValidator(grounding=check if self.check_grounding else None),
                reviewer=reviewer if is_review_enabled(self.review_calls, capabilities) else None,
            )
        return build_style(config, toolset, capabilities), generator


def _resolve_tool_choice(tools: Sequence[Schema], choice: ToolChoice) -> tuple[list[Schema], Allow]:
    """Return the tools to offer, and the kind of reply to accept."""
    if isinstance(choice, dict):  # OpenAI's and Anthropic's forms.
        choice = choice.get("function", choice).get("name") or choice.get("type")
    if choice in (None, False, "auto", "none"):
        return list(tools), "any" if tools and choice != "none" else "answer"
    if choice in (True, "any", "required") and tools:
        return list(tools), "action"
    if named := [tool for tool in tools if tool.get("function", tool).get("name") == choice]:
        return named, "action"
    raise ValueError(f"tool_choice={choice!r} fits none of the {len(tools)} tools that are bound")


def _build_answer_tool(response_format: Schema | type) -> Schema:
    match response_format:
        case {"json_schema": {"name": name, "schema": schema}}:
            description = render_notice("answer_tool_description")
            function = {"name": name, "description": description, "parameters": schema}
            return {"type": "function", "function": function}
        case type():
            return convert_to_openai_tool(response_format)
    raise ValueError(
        f"response_format={response_format!r:.80} needs a schema: a Pydantic class, or json_schema"
    )


async def _read_chunks(
    events: AsyncIterator[GenerationEvent], assembler: ResponseAssembler
) -> list[AIMessageChunk]:
    """Read `events` until one produces chunks. An empty list marks their end."""
    async for event in events:
        if chunks := assembler.handle_event(event):
            return chunks
    return []
