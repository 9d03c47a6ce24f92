"""A LangChain chat model behind a loopback Chat Completions server, for agents that expect one."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages


@contextmanager
def serve_model(model: BaseChatModel, replies: list[AIMessage]) -> Iterator[str]:
    """Yield the base URL, and append each reply to `replies`. Streaming is not supported."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = model.invoke(convert_to_messages(request["messages"]), stop=request.get("stop"))
            replies.append(reply)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(_build_completion(reply)).encode())

        def log_message(self, *_: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _build_completion(reply: AIMessage) -> dict[str, Any]:
    usage = reply.usage_metadata or {}
    message = {"role": "assistant", "content": reply.text}
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": usage.get("input_tokens", 0),
            "completion_tokens": usage.get("output_tokens", 0),
            "total_tokens": usage.get("total_tokens", 0),
        },
    }
