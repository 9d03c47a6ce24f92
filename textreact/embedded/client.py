"""The HTTP API of llama.cpp's server."""

import json
from collections.abc import Generator
from typing import Any

import httpx
from langchain_core.exceptions import ContextOverflowError, ModelError

JsonObject = dict[str, Any]


class ServerClient:
    def __init__(self, url: str, api_key: str) -> None:
        # With its own transport, the client ignores proxy variables. Plain HTTP on loopback needs
        # no certificates, and new connections never race with the server's idle timeout.
        transport = httpx.HTTPTransport(
            verify=False, limits=httpx.Limits(max_keepalive_connections=0)
        )
        headers = {"Authorization": f"Bearer {api_key}"}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=None, transport=transport)

    def fetch_properties(self) -> JsonObject:
        return _check_reply(self._http.get("/props").json())

    def render_prompt(self, request: JsonObject) -> str:
        """Apply the model's chat template to a chat completion request."""
        # The grammar does not affect the prompt, and the server refuses one beside tools.
        body = {name: value for name, value in request.items() if name != "grammar"}
        return str(self.post("/apply-template", body)["prompt"])

    def tokenize(self, prompt: str) -> list[int]:
        return list(self.post("/tokenize", {"content": prompt, "add_special": True})["tokens"])

    def run_slot_action(self, slot_index: int, action: str, filename: str = "") -> None:
        """Run `action`, which is save, restore or erase, on the cache of one slot."""
        self.post(f"/slots/{slot_index}?action={action}", {"filename": filename})

    def stream_events(self, path: str, body: JsonObject) -> Generator[JsonObject, None, None]:
        """Yield the events of a completion. Closing the generator cancels the completion."""
        body = body | {"stream": True, "return_progress": True}
        with self._http.stream("POST", path, content=_encode_json(body)) as response:
            if response.is_error:
                _check_reply(json.loads(response.read()))
            # `iter_lines` would also split at U+2028, which JSON leaves unescaped.
            pending = b""
            for data in response.iter_bytes():
                *lines, pending = (pending + data).split(b"\n")
                for line in lines:
                    if line.startswith(b"data: {"):
                        yield _check_reply(json.loads(line.removeprefix(b"data: ")))

    def post(self, path: str, body: JsonObject) -> JsonObject:
        return _check_reply(self._http.post(path, content=_encode_json(body)).json())


def _encode_json(body: JsonObject) -> bytes:
    return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def _check_reply(reply: JsonObject) -> JsonObject:
    if error := reply.get("error"):
        is_overflow = error.get("type") == "exceed_context_size_error"
        raise (ContextOverflowError if is_overflow else ModelError)(error["message"])
    return reply
