"""A loopback Chat Completions server that streams scripted replies from a child process."""

import asyncio
import json
import multiprocessing
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

ReplyFunction = Callable[[dict[str, Any]], list[dict[str, Any]]]
"""Maps a request body to the deltas of its reply."""
# Real servers send these fields. OpenAI's client decodes a chunk without them far more slowly.
CHUNK_FIELDS = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": "any"}


@contextmanager
def serve_replies(reply: ReplyFunction, latency: float = 0) -> Iterator[str]:
    """Yield the base URL. Each reply is delayed by `latency` seconds."""
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        process = multiprocessing.Process(target=_serve, args=(listener, reply, latency))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            process.terminate()
            process.join()


def _serve(listener: socket.socket, reply: ReplyFunction, latency: float) -> None:
    async def handle_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                if not head.startswith(b"post /v1/chat"):  # A probe for the server's type.
                    writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                    continue
                length = int(head.partition(b"content-length:")[2].split()[0])
                body = _format_events(reply(json.loads(await reader.readexactly(length))))
                await asyncio.sleep(latency)
                headers = f"Content-Type: text/event-stream\r\nContent-Length: {len(body)}"
                writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}".encode())

    async def serve_forever() -> None:
        await (await asyncio.start_server(handle_connection, sock=listener)).serve_forever()

    asyncio.run(serve_forever())


def _format_events(deltas: list[dict[str, Any]]) -> str:
    choices = [{"index": 0, "delta": {"role": "assistant", **delta}} for delta in deltas]
    choices[-1]["finish_reason"] = "stop"
    events = [*(json.dumps(CHUNK_FIELDS | {"choices": [choice]}) for choice in choices), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events)
