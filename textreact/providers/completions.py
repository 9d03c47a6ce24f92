"""Stream from an OpenAI-compatible completion endpoint.

`langchain_openai.OpenAI.stream` omits token usage, and does not close the connection when the
stream is closed.
"""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage, get_buffer_string
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGenerationChunk, ChatResult


class CompletionsChatModel(BaseChatModel):
    """Completes one prompt with the client and settings of `llm`, a `langchain_openai.OpenAI`."""

    llm: Any
    reports_usage: bool

    @property
    def _llm_type(self) -> str:
        return "openai-completions"

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        client = self.llm.client._client.with_options(max_retries=0)
        with client.completions.create(**self._build_body(messages, stop, kwargs)) as events:
            yield from map(_convert_event, events)

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        client = self.llm.async_client._client.with_options(max_retries=0)
        async with await client.completions.create(
            **self._build_body(messages, stop, kwargs)
        ) as events:
            async for event in events:
                yield _convert_event(event)

    def _build_body(
        self, messages: list[BaseMessage], stop: list[str] | None, kwargs: dict[str, Any]
    ) -> dict[str, Any]:
        prompt = messages[0].text if len(messages) == 1 else get_buffer_string(messages)
        body = {**self.llm._invocation_params, **kwargs, "prompt": str(prompt), "stream": True}
        body["stop"] = stop or body.get("stop")
        body["stream_options"] = {"include_usage": True} if self.reports_usage else None
        if body.get("max_tokens") == -1:  # In LangChain, -1 means the remaining context.
            body["max_tokens"] = self.llm.max_tokens_for_prompt(prompt)
        return {name: value for name, value in body.items() if value is not None}


def _convert_event(event: Any) -> ChatGenerationChunk:
    message = AIMessageChunk(content="")
    for choice in (event.choices or [])[:1]:
        message.content = choice.text or ""
        if choice.finish_reason:
            message.response_metadata = {"finish_reason": choice.finish_reason}
    if usage := event.usage:
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", None)
        message.usage_metadata = UsageMetadata(
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            total_tokens=usage.total_tokens,
            input_token_details={"cache_read": cached or 0},
        )
    return ChatGenerationChunk(message=message)
