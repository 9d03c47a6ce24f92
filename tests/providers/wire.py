"""A loopback server that implements the wire formats of Gemini, OpenAI and Ollama."""

import json
import re
import select
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from textreact import load_model

NAMES = {
    "gemini": "gemini:gemini-3.5-flash-lite",
    "openai": "openai:some-model",
    "ollama": "ollama:some-model",
    "completions": "openai-completions:some-model",
}
SIGNATURE = "c2lnbmVkIHRob3VnaHQ="


@dataclass
class MockResponse:
    """A reply whose usage is 30 input tokens (10 cached) and 7 output tokens."""

    text: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = "stop"
    """None ends the stream cleanly but early, and "reset" breaks the connection."""
    thinking: str = ""
    repeated_suffix: str = ""
    """Repeated after the text until the client disconnects."""
    stall: str | None = None
    """Wait for a disconnect before the "headers", or after the text: "silent" or with "pings"."""


@dataclass
class MockError:
    status: int
    message: str = "No."
    headers: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)
    body: object = None
    """Replaces the provider's usual error body."""


@dataclass
class RawEvents:
    """Events to stream verbatim."""

    events: list


@dataclass
class RecordedRequest:
    path: str
    headers: dict
    body: dict

    def __contains__(self, text):
        return text in json.dumps(self.body)

    @property
    def stop_sequences(self):
        body = self.body
        stop = body.get("generationConfig", {}).get("stopSequences") or body.get("stop")
        return stop or body.get("options", {}).get("stop") or []


@contextmanager
def serve(script, routes=None):
    """Serve `script`, a list of replies or a function of the request, and JSON from `routes`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.routes = script, routes or {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.metadata_requests, server.disconnected = [], [], threading.Event()
        server.load_model = lambda provider, **extra: load_model(
            NAMES[provider], base_url=server.url, **extra
        )
        server.handle_error = lambda *_: None  # Clients reset their idle connections.
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def build_model_list(owner, **details):
    card = {"id": "some-model", "object": "model", "owned_by": owner, **details}
    return {"/v1/models": {"object": "list", "data": [card]}}


def build_ollama_details(context, capabilities=("completion", "tools"), parameters=""):
    details = {"general.architecture": "llama", "llama.context_length": context}
    route_body = {"model_info": details, "capabilities": capabilities, "parameters": parameters}
    return {"/api/show": route_body}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, size = self.server, int(self.headers.get("Content-Length", 0))
        request = RecordedRequest(
            self.path, self.headers, json.loads(self.rfile.read(size) or "{}")
        )
        events = next((f for path, f in _EVENT_GENERATORS.items() if path in self.path), None)
        if not events:
            server.metadata_requests.append(request)
            route_body = server.routes.get(self.path)
            return self._send_json(200 if route_body else 404, route_body or {"error": "not found"})
        server.requests.append(request)
        script = server.script
        reply = script(request) if callable(script) else script[len(server.requests) - 1]
        if isinstance(reply, MockError):
            error = {"code": reply.status, "message": reply.message, **reply.fields}
            body = {"error": reply.message if events is _generate_ollama_events else error}
            return self._send_json(reply.status, reply.body or body, reply.headers)
        if getattr(reply, "stall", None) == "headers":
            return self._wait_for_disconnect()
        if events is _generate_chat_events and not request.body.get("stream"):
            message = {"role": "assistant", "content": reply.text}
            return self._send_json(
                200, {"choices": [{"message": message, "finish_reason": "stop"}]}
            )
        return self._send_stream(
            reply.events if isinstance(reply, RawEvents) else events(reply, request), reply
        )

    do_GET = do_POST

    def _send_json(self, status, body, headers=()):
        data = json.dumps(body).encode()
        self._send_headers(
            status, "application/json", {"Content-Length": len(data), **dict(headers)}
        )
        self.wfile.write(data)

    def _send_stream(self, events, reply):
        self._send_headers(200, "text/event-stream", {"Transfer-Encoding": "chunked"})
        frame = "{}\n" if self.path.startswith("/api/") else "data: {}\n\n"
        try:
            for event in events:
                data = frame.format(event if event == "[DONE]" else json.dumps(event)).encode()
                self._send_chunk(data)
            if stall := getattr(reply, "stall", None):
                return self._wait_for_disconnect(sends_pings=stall == "pings")
            self.close_connection = getattr(reply, "finish", None) == "reset"
            if not self.close_connection:
                self.wfile.write(b"0\r\n\r\n")
        except ConnectionError:
            self.server.disconnected.set()

    def _send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _wait_for_disconnect(self, sends_pings=False):
        self.close_connection = True
        for _ in range(500):
            if select.select([self.connection], [], [], 0.02)[0]:
                return self.server.disconnected.set()
            if sends_pings:
                self._send_chunk(b": ping\n\n" if self.path.startswith("/v1/") else b" ")
        return None

    def _send_headers(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def _generate_tokens(response, request):
    """Like many servers, apply stop sequences to the reasoning too."""
    text = (
        "" if any(stop in response.thinking for stop in request.stop_sequences) else response.text
    )
    for stop in request.stop_sequences:
        text = text.partition(stop)[0]
    yield from re.findall(r"\s*\S+|\s+", text)
    for _ in range(1000 if response.repeated_suffix else 0):
        time.sleep(0.005)
        yield response.repeated_suffix


def _has_finish_reason(response):
    return response.finish not in (None, "reset")


def _generate_gemini_events(response, request):
    def build_event(parts, output_tokens=1, **extra):
        usage = {"promptTokenCount": 30, "cachedContentTokenCount": 10}
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, **extra}],
            "usageMetadata": usage | {"candidatesTokenCount": output_tokens, "totalTokenCount": 37},
            "modelVersion": "gemini-3.5-flash-lite",
        }

    if response.thinking:
        yield build_event([{"text": response.thinking, "thought": True}])
    yield from (build_event([{"text": token}]) for token in _generate_tokens(response, request))
    for index, (name, args) in enumerate(response.calls):
        signature = {} if index else {"thoughtSignature": SIGNATURE}
        yield build_event([{"functionCall": {"name": name, "args": args}, **signature}])
    if _has_finish_reason(response):
        reason = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}.get(
            response.finish, response.finish
        )
        yield build_event([{"text": ""}], 7, finishReason=reason.upper())


def _generate_openai_final_events(response, request, choice):
    if _has_finish_reason(response):
        yield {"choices": [{"index": 0, "finish_reason": response.finish, **choice}]}
        if request.body.get("stream_options", {}).get("include_usage"):
            usage = {"prompt_tokens": 30, "completion_tokens": 7, "total_tokens": 37}
            yield {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": 10}}}
        yield "[DONE]"


def _generate_chat_events(response, request):
    def build_event(**delta):
        return {"id": f"r{id(request)}", "choices": [{"index": 0, "delta": delta}]}

    yield build_event(role="assistant", content=None, reasoning_content=response.thinking)
    yield from (build_event(content=token) for token in _generate_tokens(response, request))
    for index, (name, args) in enumerate(response.calls):
        text = args if isinstance(args, str) else json.dumps(args)
        header = {"id": f"call_{id(request)}_{index}", "function": {"name": name, "arguments": ""}}
        yield build_event(tool_calls=[{"index": index, "type": "function", **header}])
        for part in text[:4], text[4:]:
            yield build_event(tool_calls=[{"index": index, "function": {"arguments": part}}])
    yield from _generate_openai_final_events(response, request, {"delta": {}})


def _generate_completion_events(response, request):
    yield from (
        {"choices": [{"index": 0, "text": token}]} for token in _generate_tokens(response, request)
    )
    yield from _generate_openai_final_events(response, request, {"text": ""})


def _generate_ollama_events(response, request):
    def build_event(content="", done=False, message=(), **extra):
        fields = {"role": "assistant", "content": content, **dict(message)}
        return {"message": fields, "response": content, "done": done, **extra}

    yield build_event(message={"thinking": response.thinking})
    yield from map(build_event, _generate_tokens(response, request))
    if calls := [{"function": {"name": name, "arguments": args}} for name, args in response.calls]:
        yield build_event(message={"tool_calls": calls})
    if _has_finish_reason(response):
        yield build_event(
            done=True, done_reason=response.finish, prompt_eval_count=30, eval_count=7
        )


_EVENT_GENERATORS = {
    ":streamGenerateContent?alt=sse": _generate_gemini_events,
    "/chat/completions": _generate_chat_events,
    "/completions": _generate_completion_events,
    "/api/chat": _generate_ollama_events,
    "/api/generate": _generate_ollama_events,
}
