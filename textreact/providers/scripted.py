"""A chat model that follows a script, for tests."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, SkipValidation

ScriptedReply = str | AIMessage | Exception
Script = Sequence[ScriptedReply] | Callable[[list[BaseMessage]], ScriptedReply]


@dataclass(frozen=True)
class ScriptedRequest:
    messages: list[BaseMessage]
    stop: list[str] | None
    kwargs: dict[str, Any]


class ScriptedModel(BaseChatModel):
    """A chat model that returns `replies` in order, or calls `replies(messages)` for each one.

    A reply that is an exception is raised. Text is streamed word by word, and stop sequences are
    ignored. `requests` records every request.
    """

    replies: SkipValidation[Script] = Field(repr=False)
    requests: list[ScriptedRequest] = Field(default_factory=list, repr=False)

    def __init__(self, replies: Script, **kwargs: Any) -> None:
        super().__init__(**{"replies": replies, **kwargs})

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(
        self, tools: Sequence[Any], **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        reply = self._get_next_reply(ScriptedRequest(messages, stop, kwargs))
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = self._get_next_reply(ScriptedRequest(messages, stop, kwargs))
        for word in re.findall(r"\s*\S+|\s+", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        other_fields = reply.model_dump(exclude={"type", "content"})
        yield ChatGenerationChunk(message=AIMessageChunk(content="", **other_fields))

    def _get_next_reply(self, request: ScriptedRequest) -> AIMessage:
        self.requests.append(request)
        if callable(self.replies):
            reply = self.replies(request.messages)
        elif len(self.requests) <= len(self.replies):
            reply = self.replies[len(self.requests) - 1]
        else:
            raise IndexError(
                f"The script has only {len(self.replies)} replies, but this is request "
                f"{len(self.requests)}"
            )
        if isinstance(reply, Exception):
            raise reply
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy()
