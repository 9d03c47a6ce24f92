"""A mock of the inference engine, for use under a real LocalModel."""

from textreact.embedded.engine import ModelProperties
from textreact.embedded.weights import Weights

USAGE = {
    "prompt_tokens": 10,
    "completion_tokens": 5,
    "total_tokens": 15,
    "prompt_tokens_details": {"cached_tokens": 0},
}


class FakeEngine:
    weights = Weights("fake.gguf", "fake")

    def __init__(self, reply, chat_template):
        self.reply, self.chat_template = reply, chat_template
        self.requests = []

    def get_properties(self):
        return ModelProperties(8192, self.chat_template, bool(self.chat_template), False)

    def render_prompt(self, request):
        return ""

    def stream(self, request, prefixes=()):
        self.requests.append(request)
        text = self.reply(request)
        for start in range(0, len(text), 3):
            yield {"choices": [{"text": text[start : start + 3]}]}
        yield {"choices": [{"finish_reason": "stop"}], "usage": USAGE}


def install(monkeypatch, reply, chat_template=""):
    """Answer each request with `reply(request)`. Without a `chat_template`, tools are emulated."""
    engine = FakeEngine(reply, chat_template)
    monkeypatch.setattr("textreact.providers.local.get_engine", lambda source: engine)
    return engine
