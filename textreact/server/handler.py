"""Run one generation request: read it, queue it, answer it, and cancel it on a disconnect."""

import asyncio
import json
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from textreact.generation.collector import EmptyReplyError
from textreact.server.errors import ApiError, diagnose_schemas, report_error
from textreact.server.history import create_step
from textreact.server.transcript_cache import TranscriptCache
from textreact.server.wire import JsonObject, ModelReply, ResponseWriter, WireRequest
from textreact.text_tool_model.model import TextToolModel

RequestT = TypeVar("RequestT", bound=WireRequest)

MAX_BODY_BYTES = 16 * 2**20
BODY_TIMEOUT_SECONDS = 60.0
KEEP_ALIVE_SECONDS = 3.0
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class RequestQueue:
    """Lets `concurrency` requests use the model, and `max_length` more wait."""

    def __init__(self, concurrency: int, max_length: int) -> None:
        self.model_slots = asyncio.Semaphore(concurrency)
        self._capacity, self._request_count = concurrency + max_length, 0

    @contextmanager
    def admit_request(self) -> Iterator[None]:
        if self._request_count >= self._capacity:
            message = f"The queue is full: {self._capacity} requests are running or waiting."
            raise ApiError(message, 429, "rate_limit_exceeded")
        self._request_count += 1
        try:
            yield
        finally:
            self._request_count -= 1


@dataclass(frozen=True)
class GenerationHandler:
    """The ASGI application for one wire format."""

    request_type: type[WireRequest]
    model: TextToolModel
    model_name: str
    queue: RequestQueue
    transcripts: TranscriptCache

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive, send)
        try:
            with self.queue.admit_request(), suppress(ClientDisconnect):
                body = await read_body(request, self.request_type)
                await _run_until_disconnect(self._respond(body, request, send), receive)
        except Exception as error:
            await report_error(error).to_response(request)(scope, receive, send)

    async def _respond(self, body: WireRequest, request: Request, send: Send) -> None:
        arguments = body.to_model_request().build_arguments()
        writer = body.create_writer(self.model_name)
        events = self._generate_reply(arguments, bool(body.stream))
        if body.stream:
            await _EventStream(writer, send).send_all(events)
            return
        [reply] = [event async for event in events if isinstance(event, ModelReply)]
        content = json.dumps(writer.build_body(reply))
        await Response(content, media_type="application/json")(request.scope, request.receive, send)

    async def _generate_reply(
        self, arguments: JsonObject, is_streamed: bool
    ) -> AsyncGenerator[str | ModelReply, None]:
        """Yield the pieces of the answer, and then the whole reply."""
        history, history_key = self.transcripts.restore_history(arguments)
        arguments = arguments | {"input": history, "streams_answer": is_streamed}
        chunks: Any = self.model.astream(**arguments, returns_transcript=True)
        pieces = []
        try:
            async with self.queue.model_slots, aclosing(chunks):
                with diagnose_schemas(arguments):
                    async for chunk in chunks:
                        if chunk.text:
                            pieces.append(chunk.text)
                            yield pieces[-1]
        except EmptyReplyError as error:
            yield ModelReply.from_error(error, "".join(pieces))
            return
        reply = ModelReply.from_message(chunk, "".join(pieces))
        if arguments["tools"] and (transcript := chunk.response_metadata.get("transcript")):
            message = create_step(reply.calls, reply.text)
            self.transcripts.store_transcript(history_key, message, transcript)
        yield reply


class _EventStream:
    """Sends the headers with the first event, so that an earlier error keeps its HTTP status."""

    def __init__(self, writer: ResponseWriter, send: Send) -> None:
        self._writer, self._send = writer, send
        self._has_started = False
        self._lock = asyncio.Lock()

    async def send_all(self, events: AsyncGenerator[str | ModelReply, None]) -> None:
        keep_alive = asyncio.create_task(self._send_keep_alives())
        try:
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, str):
                        await self._send_events(self._writer.write_text, event)
                    else:
                        await self._send_events(self._writer.write_end, event, is_last=True)
        except Exception as error:
            if not self._has_started:
                raise
            await self._send_events(self._writer.write_error, report_error(error), is_last=True)
        finally:
            keep_alive.cancel()

    async def _send_keep_alives(self) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            await self._send_events(self._writer.write_keep_alive)

    async def _send_events(
        self, write: Callable[..., str], *arguments: Any, is_last: bool = False
    ) -> None:
        """Call `write` under the lock, so that events are numbered in the order of sending."""
        async with self._lock:
            text = ""
            if not self._has_started:
                self._has_started, text = True, self._writer.write_start()
                start = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
                await self._send(start)
            body = (text + write(*arguments)).encode()
            await self._send({"type": "http.response.body", "body": body, "more_body": not is_last})


async def read_body(request: Request, request_type: type[RequestT]) -> RequestT:
    data = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
            _check_body_size(int(request.headers.get("content-length", 0)))
            async for chunk in request.stream():
                data += chunk
                _check_body_size(len(data))
        # This parser rejects more than 200 levels of nesting, and unpaired surrogates.
        value = from_json(data.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except TimeoutError:
        message = f"The body did not arrive in {BODY_TIMEOUT_SECONDS:g} seconds."
        raise ApiError(message, 408, "request_timeout") from None
    except ValueError as error:
        raise ApiError(f"The body is not valid JSON: {error}", code="invalid_json") from None
    return request_type.model_validate(value)


def _check_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        message = f"The body exceeds the limit of {MAX_BODY_BYTES} bytes."
        raise ApiError(message, 413, "request_too_large")


async def _run_until_disconnect(response: Coroutine[Any, Any, None], receive: Receive) -> None:
    """After the body, `receive` returns only on a disconnect or at the end of the response."""
    task, disconnect = asyncio.create_task(response), asyncio.ensure_future(receive())
    try:
        await asyncio.wait((task, disconnect), return_when=asyncio.FIRST_COMPLETED)
    finally:
        disconnect.cancel()
        task.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
