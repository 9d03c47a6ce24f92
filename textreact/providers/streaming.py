"""Stream from a model with a deadline, and stop early without reporting an error to callbacks."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from contextlib import aclosing, closing, suppress
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, GenerationChunk
from langchain_core.runnables.config import merge_configs

from textreact.providers.base import unwrap_model
from textreact.providers.connections import ConnectionMonitor

# After a stop, LangChain yields the finish reason and its own end marker, and then returns.
MAX_READS_AFTER_STOP = 3
CANCEL_TIMEOUT_SECONDS = 0.01
MAX_BUFFERED_CHUNKS = 200


def stream_model(
    runnable: Any,
    arguments: dict[str, Any],
    monitor: ConnectionMonitor,
    should_stop: Callable[[], bool],
) -> Generator[Any, None, None]:
    """Yield the chunks of `runnable.stream(**arguments)` until `should_stop()` is true."""
    chunks = _start_stream("stream", runnable, arguments, should_stop)
    with closing(monitor), closing(chunks):
        reads_after_stop = 0
        while reads_after_stop < MAX_READS_AFTER_STOP:
            with monitor.activate():
                chunk = next(chunks, None)
            monitor.check_deadline()
            if chunk is None:
                return
            if should_stop():
                reads_after_stop += 1
            else:
                yield chunk


async def astream_model(
    runnable: Any,
    arguments: dict[str, Any],
    monitor: ConnectionMonitor,
    should_stop: Callable[[], bool],
) -> AsyncGenerator[Any, None]:
    chunks = _start_stream("astream", runnable, arguments, should_stop)
    async with aclosing(chunks):
        reads_after_stop = 0
        while reads_after_stop < MAX_READS_AFTER_STOP:
            chunk = await monitor.wait_for(anext(chunks, None))
            monitor.check_deadline()
            if chunk is None:
                return
            if should_stop():
                reads_after_stop += 1
            else:
                yield chunk


def _start_stream(
    method_name: str, runnable: Any, arguments: dict[str, Any], should_stop: Callable[[], bool]
) -> Any:
    model, kwargs, config = unwrap_model(runnable)
    is_streaming_llm = isinstance(model, BaseLLM) and type(model)._stream is not BaseLLM._stream
    if not (isinstance(model, BaseChatModel) or is_streaming_llm):
        return getattr(runnable, method_name)(**arguments)
    arguments = {**kwargs, **arguments, "config": merge_configs(config, arguments["config"])}
    return getattr(type(model), method_name)(_StoppableModel(model, should_stop), **arguments)


class _StoppableModel:
    """A proxy for `model` whose `_stream` and `_astream` return once `should_stop()` is true.

    If a stream is closed from outside, LangChain calls `on_llm_error` instead of `on_llm_end`. The
    only way to end it normally is through these two methods, which LangChain's models implement.
    """

    _wrapped: Any
    _should_stop: Callable[[], bool]

    def __init__(self, model: Any, should_stop: Callable[[], bool]) -> None:
        vars(self).update(_wrapped=model, _should_stop=should_stop)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """The model's class, so that `super()` works in a model that overrides `stream`."""
        return type(self._wrapped)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._wrapped, name, value)

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[Any]:
        for chunk in self._wrapped._stream(*args, **kwargs):
            yield chunk
            if self._should_stop():
                yield _build_final_chunk(chunk)
                return

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        chunks = self._wrapped._astream(*args, **kwargs)
        try:
            async for chunk in chunks:
                yield chunk
                if self._should_stop():
                    yield _build_final_chunk(chunk)
                    return
        finally:
            await _cancel_stream(chunks)


async def _cancel_stream(chunks: AsyncIterator[Any]) -> None:
    """Cancel a pending read on `chunks`. After only `aclose`, some clients stay connected."""
    with suppress(Exception):
        async with asyncio.timeout(CANCEL_TIMEOUT_SECONDS) as timer:
            for _ in range(MAX_BUFFERED_CHUNKS):
                await anext(chunks)
                if timer.expired():  # The client discarded the cancellation.
                    break


def _build_final_chunk(previous: Any) -> ChatGenerationChunk | GenerationChunk:
    info = {"finish_reason": "stop"}
    if isinstance(previous, ChatGenerationChunk):
        return ChatGenerationChunk(message=AIMessageChunk(content=""), generation_info=info)
    return GenerationChunk(text="", generation_info=info)
