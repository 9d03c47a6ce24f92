"""Scripted replies, and one request in each wire format."""

import json

from langchain_core.messages import AIMessage

from tests.scripts import render_reply

CHAT, RESPONSES, MESSAGES = PATHS = "/v1/chat/completions", "/v1/responses", "/v1/messages"
QUESTION = "What is 2 + 3?"
USAGE = {
    "input_tokens": 30,
    "output_tokens": 7,
    "total_tokens": 37,
    "input_token_details": {"cache_read": 10},
}
ADD_SCHEMA = {
    "type": "object",
    "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
    "required": ["a", "b"],
}


def build_reply(step):
    """Render an answer or actions, as `tests.scripts.render_reply` does, with usage."""
    reply = render_reply(step, "text")
    return build_raw_reply(reply) if isinstance(reply, str) else reply


def build_raw_reply(text, finish_reason="stop"):
    return AIMessage(text, usage_metadata=USAGE, response_metadata={"finish_reason": finish_reason})


def build_tool(path, name="add", schema=ADD_SCHEMA):
    identity = {"name": name, "description": "Add two integers."}
    return {
        CHAT: {"type": "function", "function": {**identity, "parameters": schema}},
        RESPONSES: {"type": "function", **identity, "parameters": schema},
        MESSAGES: {**identity, "input_schema": schema},
    }[path]


def build_body(path, content=QUESTION, **fields):
    key = "input" if path == RESPONSES else "messages"
    messages = [{"role": "user", "content": content}]
    return {"model": "any", key: messages, "tools": [build_tool(path)], **fields}


def parse_events(text):
    lines = [line[6:] for line in text.splitlines() if line.startswith("data: {")]
    return list(map(json.loads, lines))
