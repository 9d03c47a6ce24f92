"""Keep-alives, cancellation, limits, and the isolation of clients."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from langchain_core.exceptions import ModelError

from tests.providers.wire import MockError, MockResponse, serve
from tests.server.scripts import CHAT, MESSAGES, RESPONSES, build_body, build_reply
from textreact import ScriptedModel, load_model

ANSWER = "Final Answer: 5"
WAIT_SECONDS = 20


def wait_until(predicate):
    deadline = time.monotonic() + WAIT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def create_blocked_model(reply):
    """Return a model, and the event after which it returns `reply`."""
    released = threading.Event()
    return ScriptedModel(lambda messages: released.wait(WAIT_SECONDS) and reply), released


def open_request(server, body, content_length=None):
    content = json.dumps(body)
    head = f"Host: localhost\r\nContent-Length: {content_length or len(content)}"
    connection = socket.create_connection(("127.0.0.1", server.http.base_url.port), WAIT_SECONDS)
    connection.sendall(f"POST {CHAT} HTTP/1.1\r\n{head}\r\n\r\n{content}".encode())
    return connection


@pytest.mark.parametrize(
    ("path", "keep_alive"),
    [(CHAT, ": keep-alive"), (RESPONSES, "event: response.in_progress"), (MESSAGES, "event: ping")],
)
@pytest.mark.parametrize(
    "reply", [build_reply("Five"), ModelError("Five")], ids=["answer", "error"]
)
def test_slow_model_gets_keep_alives(server, monkeypatch, path, keep_alive, reply):
    monkeypatch.setattr("textreact.server.handler.KEEP_ALIVE_SECONDS", 0.01)
    model, released = create_blocked_model(reply)
    server.serve_model(model)
    with server.http.stream("POST", path, json=build_body(path, stream=True)) as response:
        lines = response.iter_lines()
        assert all(keep_alive in lines for _ in range(3))
        released.set()
        remainder = "".join(lines)
    assert "Five" in remainder
    assert ("api_error" in remainder) == isinstance(reply, Exception)


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_disconnect_cancels_the_upstream_request(server, provider, is_streamed):
    replies = [MockResponse(ANSWER, repeated_suffix=" and"), MockResponse(ANSWER)]
    with serve(replies) as upstream:
        server.serve_model(upstream.load_model(provider), concurrency=1)
        with open_request(server, build_body(CHAT, stream=is_streamed)):
            wait_until(lambda: upstream.requests)
        assert upstream.disconnected.wait(WAIT_SECONDS)
        assert server.http.post(CHAT, json=build_body(CHAT)).status_code == 200


@pytest.mark.parametrize("is_streamed", [False, True])
def test_disconnect_closes_the_stream_of_a_synchronous_model(server, is_streamed):
    started, closed = threading.Event(), threading.Event()

    class EndlessModel(ScriptedModel):
        def _stream(self, *arguments, **options):
            chunk = next(super()._stream(*arguments, **options))
            started.set()
            try:
                while not closed.wait(0.005):
                    yield chunk
            finally:
                closed.set()

    server.serve_model(EndlessModel([" word"]))
    with open_request(server, build_body(CHAT, tools=None, stream=is_streamed)):
        assert started.wait(WAIT_SECONDS)
    assert closed.wait(WAIT_SECONDS)


def test_rejected_temperature_affects_only_its_request(server):
    def reject_high_temperature(request):
        message = "Invalid 'temperature': must be at most 1"
        is_rejected = request.body.get("temperature", 0) > 1
        return MockError(400, message) if is_rejected else MockResponse(ANSWER)

    with serve(reject_high_temperature) as upstream:
        server.serve_model(upstream.load_model("openai"))
        for temperature in 1.5, 0.5, None:
            body = build_body(CHAT, temperature=temperature)
            assert server.http.post(CHAT, json=body).status_code == 200
    assert [r.body.get("temperature") for r in upstream.requests] == [1.5, None, 0.5, 0]


@pytest.mark.parametrize("provider", ["openai", "completions", "ollama", "gemini"])
def test_token_limit_and_sampling_reach_each_provider(server, provider):
    sampling = {"max_tokens": 977, "top_p": 0.625, "seed": 4242}
    with serve([MockResponse(ANSWER, finish="length")]) as upstream:
        server.serve_model(upstream.load_model(provider))
        body = build_body(CHAT, **sampling, presence_penalty=0, frequency_penalty=0)
        response = server.http.post(CHAT, json=body).json()
    assert response["choices"][0]["finish_reason"] == "length"
    assert response["usage"]["total_tokens"] == 37
    assert "977" in upstream.requests[0] and "4242" in upstream.requests[0]


def test_full_queue_is_refused_immediately(server, monkeypatch):
    monkeypatch.setattr("textreact.server.app.MAX_QUEUE_LENGTH", 1)
    model, released = create_blocked_model(ANSWER)
    server.serve_model(model, concurrency=1)
    with ThreadPoolExecutor(3) as executor:
        futures = [executor.submit(server.http.post, CHAT, json=build_body(CHAT)) for _ in range(3)]
        responses = (future.result() for future in as_completed(futures))
        assert next(responses).status_code == 429
        assert server.http.get("/health").status_code == 200
        assert len(model.requests) <= 1
        released.set()
        assert [response.status_code for response in responses] == [200, 200]


def test_oversized_body_is_refused(server, monkeypatch):
    server.serve_replies()
    with open_request(server, {}, content_length=2**30) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    monkeypatch.setattr("textreact.server.handler.MAX_BODY_BYTES", 10)
    assert server.http.post(CHAT, content=iter([b" " * 6] * 2)).status_code == 413


def test_stalled_body_times_out(server, monkeypatch):
    monkeypatch.setattr("textreact.server.handler.BODY_TIMEOUT_SECONDS", 0.01)
    server.serve_replies()
    with open_request(server, {}, content_length=100) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_only_model_timeout_limits_a_slow_prompt_read():
    model = load_model("openai:small", base_url="http://127.0.0.1:1/v1")
    assert model.stream_chunk_timeout is None
