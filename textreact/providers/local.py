"""The embedded model as a LangChain chat model."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from textreact.embedded.engine import DEFAULT_MODEL, SLOT_COUNT, Engine, get_engine
from textreact.embedded.scheduler import PREFIX_END
from textreact.providers.base import (
    Feature,
    Model,
    ModelCapabilities,
    Provider,
    ProviderRequest,
    compute_prompt_limit,
)
from textreact.providers.chat_format import (
    Turn,
    defuse_tools,
    find_tool_instructions,
    format_emulated_turns,
    format_turns,
)
from textreact.providers.tool_tags import (
    CALL_MARKERS,
    NO_CALL_GRAMMAR,
    CallFormat,
    ToolCallExtractor,
)
from textreact.request import Request

Formatter = Callable[[Sequence[BaseMessage]], list[Turn]]
SAMPLING_PARAMETERS = ("top_p", "seed", "presence_penalty", "frequency_penalty")


class LocalModel(BaseChatModel):
    """A model that runs on this machine: GGUF or safetensors, from a path or from the hub."""

    model: str = DEFAULT_MODEL
    temperature: float = 0.0
    max_tokens: int = 1024
    thinking: bool = Field(default_factory=lambda: os.environ.get("TEXTREACT_THINKING") == "1")
    """Let the model reason before it replies, if its chat template has that option."""
    tool_template: str | None = None
    """Jinja source of a system prompt that offers the tools, which it gets as JSON in `tools`.

    It replaces the tool format of the model's own chat template.
    """

    @property
    def engine(self) -> Engine:
        """The engine for `model`. The first access downloads and converts the weights."""
        return get_engine(self.model)

    @property
    def emulates_tools(self) -> bool:
        """True if a system prompt offers the tools, instead of the model's chat template."""
        return bool(self.tool_template) or not self.engine.get_properties().renders_tools

    @property
    def _llm_type(self) -> str:
        return "textreact-local"

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: str | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        schemas = [convert_to_openai_tool(tool) for tool in tools]
        return self.bind(tools=schemas, tool_choice=tool_choice, **kwargs)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        tools, tool_choice = kwargs.get("tools", ()), kwargs.get("tool_choice")
        format_messages, tool_fields = self._select_tool_format(tools, tool_choice)
        request = {
            "messages": format_messages(messages),
            "temperature": kwargs.get("temperature", self.temperature),
            "max_tokens": kwargs.get("max_tokens", self.max_tokens),
            "stop": stop,
            "grammar": kwargs.get("grammar"),
            "chat_template_kwargs": {"enable_thinking": self.thinking, "thinking": self.thinking},
            **{name: kwargs[name] for name in SAMPLING_PARAMETERS if name in kwargs},
            **tool_fields,
        }
        prefixes = [format_messages(prefix) for prefix in kwargs.get("fixed_prefixes", ())]
        extractor = ToolCallExtractor(() if tool_choice == "none" else tools)
        finish_reason = None
        with closing(self.engine.stream(request, prefixes)) as events:
            for event in events:
                choice = (event.get("choices") or [{}])[0]
                finish_reason = choice.get("finish_reason") or finish_reason
                chunk = _convert_event(choice, event.get("usage"))
                chunk.content = extractor.feed(chunk.text)
                yield ChatGenerationChunk(message=chunk)
        text, calls = extractor.close()
        if extractor.has_marker and not (calls or text or extractor.has_text):
            # An empty list of calls says only that no tool fits, so request the answer.
            yield from self._stream(messages, stop, None, **kwargs | {"tool_choice": "none"})
            return
        metadata = {"finish_reason": finish_reason, "model_name": self.model}
        yield ChatGenerationChunk(
            message=AIMessageChunk(content=text, tool_call_chunks=calls, response_metadata=metadata)
        )

    def _select_tool_format(
        self, tools: Sequence[dict[str, Any]], tool_choice: str | None
    ) -> tuple[Formatter, dict[str, Any]]:
        """Return the function that converts messages, and the request's fields for `tools`."""
        # The server leaves these calls as text, in which their markers must stay visible.
        fields: dict[str, Any] = {"preserved_tokens": CALL_MARKERS}
        if tool_choice == "none":
            fields["grammar"] = NO_CALL_GRAMMAR
        if self.emulates_tools:
            formatter = partial(format_emulated_turns, tools=tools, template=self.tool_template)
            return formatter, fields if tools else {}
        properties = self.engine.get_properties()
        call_format: CallFormat | None = CallFormat.detect(properties.chat_template)
        if properties.renders_tool_calls:
            choice = tool_choice if tool_choice in (None, "auto", "none") else "required"
            call_format, fields = None, {"tool_choice": choice, "parallel_tool_calls": True}
        if not tools:
            return partial(format_turns, call_format=call_format), {}
        fields["tools"] = defuse_tools(tools)
        instructions = find_tool_instructions(self.engine.render_prompt, fields["tools"])
        return partial(format_turns, call_format=call_format, instructions=instructions), fields


def _convert_event(choice: dict[str, Any], usage: dict[str, Any] | None) -> AIMessageChunk:
    """Convert one event of a chat completion (`delta`) or of a plain completion (`text`)."""
    delta = choice.get("delta") or {"content": choice.get("text")}
    calls = [
        tool_call_chunk(
            name=call["function"].get("name"),
            args=call["function"].get("arguments"),
            id=call.get("id"),
            index=call["index"],
        )
        for call in delta.get("tool_calls", ())
    ]
    chunk = AIMessageChunk(content=delta.get("content") or "", tool_call_chunks=calls)
    if reasoning := delta.get("reasoning_content"):
        chunk.additional_kwargs["reasoning_content"] = reasoning
    if usage:
        chunk.usage_metadata = UsageMetadata(
            input_tokens=usage["prompt_tokens"],
            output_tokens=usage["completion_tokens"],
            total_tokens=usage["total_tokens"],
            input_token_details={"cache_read": usage["prompt_tokens_details"]["cached_tokens"]},
        )
    return chunk


class LocalProvider(Provider):
    def get_capabilities(self) -> ModelCapabilities:
        context_tokens = self.model.engine.get_properties().context_tokens
        return ModelCapabilities(
            prompt_tokens=compute_prompt_limit(context_tokens, self.model.max_tokens),
            grammar_syntax=None if self.model.thinking else "lark",  # It would forbid thinking.
            emulates_tools=self.model.emulates_tools,
            needs_timeout=False,
            parallel_requests=SLOT_COUNT,
        )

    def build_request(self, request: Request, disabled: Collection[Feature]) -> ProviderRequest:
        """Add the fixed prefixes: the leading messages, without and with `prefix_text`."""
        result = super().build_request(request, disabled)
        if isinstance(request.prompt, str):
            return result
        leading, end = request.prompt[: request.prefix_length], HumanMessage(PREFIX_END)
        prefixes = [[*leading, end]] if leading or request.tools else []
        if request.prefix_text:
            content = request.prefix_text + PREFIX_END
            partly_fixed = request.prompt[len(leading)].model_copy(update={"content": content})
            prefixes.append([*leading, partly_fixed, end])  # Some templates require a user turn.
        result.kwargs["fixed_prefixes"] = prefixes
        return result


def load_local_model(
    name: str, base_url: str | None, temperature: float, max_tokens: int | None
) -> Model:
    if base_url:
        raise ValueError("The embedded model runs on this machine, so base_url must be None")
    model = LocalModel(model=name or DEFAULT_MODEL, temperature=temperature)
    model.max_tokens = max_tokens or model.max_tokens
    model.engine.get_properties()  # Load now, so that a failure is not reported as a failed run.
    return model


def describe_local_model(model: LocalModel) -> str:
    thinking = ", thinking" if model.thinking else ""
    return f"local:{model.model} ({model.engine.weights.variant}{thinking})"
