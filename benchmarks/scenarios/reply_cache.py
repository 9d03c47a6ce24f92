"""Store a chat model's replies by request, so that an unchanged step is generated only once."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult

from textreact.files import write_atomically
from textreact.providers.registry import describe_model


def enable_reply_cache(model: BaseChatModel, cache_directory: Path) -> None:
    """Change the class of `model` to a caching subclass, so provider detection still works.

    A reply is generated to its end before its first chunk is yielded, so no entry is partial.
    """
    model_class = type(model)
    cache_directory.mkdir(parents=True, exist_ok=True)

    class CachedModel(model_class):
        _astream = BaseChatModel._astream
        _agenerate = BaseChatModel._agenerate

        def _generate(self, messages, stop=None, run_manager=None, **kwargs) -> ChatResult:
            return generate_from_stream(self._stream(messages, stop, **kwargs))

        def _stream(
            self, messages, stop=None, run_manager=None, **kwargs
        ) -> Iterator[ChatGenerationChunk]:
            path = cache_directory / f"{hash_request(self, messages, stop, kwargs)}.json"
            if not path.exists():
                entries = [
                    [chunk.message.model_dump(exclude={"id"}), chunk.generation_info]
                    for chunk in super()._stream(messages, stop=stop, **kwargs)
                ]
                write_atomically(path, [json.dumps(entries)])
            for fields, info in json.loads(path.read_bytes()):
                yield ChatGenerationChunk(message=AIMessageChunk(**fields), generation_info=info)

    CachedModel.__name__ = model_class.__name__
    object.__setattr__(model, "__class__", CachedModel)


def hash_request(
    model: BaseChatModel, messages: list[BaseMessage], stop: list[str] | None, options: dict
) -> str:
    """Hash all that determines a reply. Message and call IDs are random, so they are left out."""
    settings = {k: v for k, v in vars(model).items() if isinstance(v, str | int | float)}
    turns = [[message.type, message.content, list_calls(message)] for message in messages]
    options = {name: value for name, value in options.items() if name != "fixed_prefixes"}
    request = [describe_model(model), settings, turns, stop, options]
    return hashlib.sha256(json.dumps(request, sort_keys=True, default=str).encode()).hexdigest()


def list_calls(message: BaseMessage) -> list[Any]:
    calls = getattr(message, "tool_calls", []) + getattr(message, "invalid_tool_calls", [])
    return [[call["name"], call["args"]] for call in calls]
