"""The same behaviour in each wire format, streamed and not."""

import json
from dataclasses import dataclass

import pytest
from langchain_core import exceptions

from tests.scripts import call
from tests.server.scripts import (
    CHAT,
    MESSAGES,
    PATHS,
    QUESTION,
    RESPONSES,
    build_body,
    build_raw_reply,
    build_tool,
    parse_events,
)

ADD = call("add", a=2, b=3)
TOKEN_LIMIT_FIELDS = {CHAT: "max_tokens", RESPONSES: "max_output_tokens", MESSAGES: "max_tokens"}
FINISH_REASONS = {
    CHAT: {"answer": "stop", "calls": "tool_calls", "truncated": "length"},
    RESPONSES: {"answer": "completed", "calls": "completed", "truncated": "incomplete"},
    MESSAGES: {"answer": "end_turn", "calls": "tool_use", "truncated": "max_tokens"},
}


@dataclass
class ParsedResponse:
    text_pieces: list
    call_names: list
    finish_reason: str
    usage: dict

    @property
    def text(self):
        return "".join(self.text_pieces)


def parse_chat_response(events):
    choices = [choice for event in events for choice in event["choices"]]
    messages = [choice.get("message") or choice["delta"] for choice in choices]
    return ParsedResponse(
        [message["content"] for message in messages if message.get("content")],
        [c["function"]["name"] for message in messages for c in message.get("tool_calls", ())],
        choices[-1]["finish_reason"],
        events[-1]["usage"],
    )


def parse_responses_response(events):
    response = events[-1].get("response", events[-1])
    texts = [item["content"][0]["text"] for item in response["output"] if "content" in item]
    deltas = [e["delta"] for e in events if e.get("type") == "response.output_text.delta"]
    assert len(events) == 1 or "".join(deltas) == "".join(texts)
    names = [item["name"] for item in response["output"] if "name" in item]
    return ParsedResponse(deltas or texts, names, response["status"], response["usage"])


def parse_messages_response(events):
    parts = events[0].get("content") or [e.get("content_block", e.get("delta", {})) for e in events]
    end = events[-2] if len(events) > 1 else events[0]
    return ParsedResponse(
        [part["text"] for part in parts if part.get("text")],
        [part["name"] for part in parts if "name" in part],
        end.get("delta", end)["stop_reason"],
        end["usage"],
    )


PARSERS = {
    CHAT: parse_chat_response,
    RESPONSES: parse_responses_response,
    MESSAGES: parse_messages_response,
}


@pytest.fixture(params=PATHS)
def path(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def is_streamed(request):
    return request.param


@pytest.fixture
def post_request(server, path, is_streamed):
    def post(**fields):
        options = {"stream": is_streamed, "stream_options": {"include_usage": True}}
        return server.http.post(path, json=build_body(path, **options, **fields))

    return post


@pytest.fixture
def fetch_reply(post_request, path, is_streamed):
    def fetch(**fields):
        response = post_request(**fields)
        assert response.status_code == 200, response.text
        return PARSERS[path](parse_events(response.text) if is_streamed else [response.json()])

    return fetch


def test_answer_streams_in_pieces_with_usage(server, fetch_reply, path, is_streamed):
    server.serve_replies("Es ist fünf, 五 😀.")
    reply = fetch_reply()
    assert (reply.text, reply.finish_reason) == (
        "Es ist fünf, 五 😀.",
        FINISH_REASONS[path]["answer"],
    )
    assert (len(reply.text_pieces) > 3) == is_streamed
    expected = {
        CHAT: {"prompt_tokens": 30, "prompt_tokens_details": {"cached_tokens": 10}},
        RESPONSES: {"input_tokens": 30, "total_tokens": 37},
        MESSAGES: {"input_tokens": 20, "cache_read_input_tokens": 10, "output_tokens": 7},
    }[path]
    assert reply.usage.items() >= expected.items()


def test_invalid_call_is_repaired(server, fetch_reply, path):
    server.serve_replies(call("add", a=2), [ADD, call("add", a=3, b=2)])
    reply = fetch_reply()
    assert (reply.text, reply.call_names) == ("", ["add", "add"])
    assert reply.finish_reason == FINISH_REASONS[path]["calls"]


def test_parallel_calls_can_be_disabled(server, fetch_reply, path):
    server.serve_replies([ADD, call("add", a=3, b=2)])
    choice = {"type": "auto", "disable_parallel_tool_use": True} if path == MESSAGES else "auto"
    assert fetch_reply(tool_choice=choice, parallel_tool_calls=False).call_names == ["add"]


def test_json_answer_is_not_a_call(server, fetch_reply):
    answer = '{"name": "Ada", "arguments": 3}'
    server.serve_replies(answer)
    reply = fetch_reply()
    assert (reply.text, reply.call_names) == (answer, [])


@pytest.mark.parametrize(
    "text", ['<tool_call>{"name": "add", "arg', 'Final Answer: <tool_call>{"name": "add", "arg']
)
def test_unrepairable_reply_is_an_error(server, post_request, text):
    server.serve_replies(*[build_raw_reply(text)] * 4)
    response = post_request()
    assert (response.status_code, response.headers["x-should-retry"]) == (502, "false")
    assert "No usable reply" in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Thought: Easy.\nFinal Answer: It is about", "It is about"), ("Action: add(a=2, b=3", "")],
)
def test_token_limit_sets_the_finish_reason(server, fetch_reply, path, text, expected):
    model = server.serve_replies(build_raw_reply(text, "length"))
    reply = fetch_reply(**{TOKEN_LIMIT_FIELDS[path]: 9})
    assert (reply.text, reply.call_names) == (expected, [])
    assert reply.finish_reason == FINISH_REASONS[path]["truncated"]
    assert model.requests[0].kwargs == {"max_tokens": 9}


@pytest.mark.parametrize("tools", [{}, {"tools": None}], ids=["tools", "plain"])
@pytest.mark.parametrize(
    ("upstream_reason", "expected"),
    [
        ("length", {CHAT: "length", RESPONSES: "max_output_tokens", MESSAGES: "max_tokens"}),
        ("safety", {CHAT: "content_filter", RESPONSES: "content_filter", MESSAGES: "refusal"}),
    ],
)
def test_empty_reply_has_the_finish_reason_of_its_cause(
    server, post_request, path, is_streamed, tools, upstream_reason, expected
):
    server.serve_replies(build_raw_reply("", upstream_reason))
    response = post_request(**tools)
    reply = PARSERS[path](parse_events(response.text) if is_streamed else [response.json()])
    assert (response.status_code, reply.text) == (200, "")
    assert f'reason": "{expected[path]}"' in response.text
    assert 7 in reply.usage.values()


@pytest.mark.parametrize(("path", "is_streamed"), [(CHAT, True)])
def test_safety_block_ends_a_streamed_answer(server, fetch_reply):
    server.serve_replies(build_raw_reply("Final Answer: It is done as follows", "content_filter"))
    reply = fetch_reply()
    assert (reply.text, reply.finish_reason) == ("It is done as follows", "content_filter")


def test_truncated_call_is_repaired_without_a_client_limit(server, fetch_reply):
    server.serve_replies(build_raw_reply("Action: add(a=2, b=3", "length"), ADD)
    assert fetch_reply().call_names == ["add"]


def test_request_without_tools_passes_through(server, fetch_reply):
    text = "Thought: none.\nAction: add(a=2, b=3)\n"
    model = server.serve_replies(build_raw_reply(text))
    assert fetch_reply(tools=None, temperature=0.5, top_p=0.9).text == text
    assert [(m.type, m.content) for m in model.requests[0].messages] == [("human", QUESTION)]
    assert model.requests[0].kwargs == {"temperature": 0.5, "top_p": 0.9}


@pytest.mark.parametrize(
    ("path", "fields", "expected"),
    [
        (CHAT, {"stop": ", 3"}, "stop"),
        (MESSAGES, {"stop_sequences": ["4", ", 3"]}, "stop_sequence"),
    ],
)
def test_stop_sequence_ends_the_answer(server, fetch_reply, path, fields, expected):
    server.serve_replies("1, 2, 3, 4")
    reply = fetch_reply(**fields)
    assert (reply.text, reply.finish_reason) == ("1, 2", expected)


@pytest.mark.parametrize("path", [MESSAGES])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1, 2, 3, 4", ("1, 2", "stop_sequence")),
        ("1, 2, 3" + ", 4" * 100, ("1, 2", "stop_sequence")),
        ("1, 2", ("1, 2", "end_turn")),
    ],
    ids=["short", "long", "absent"],
)
def test_stop_sequence_is_reported_without_tools(server, fetch_reply, text, expected):
    model = server.serve_replies(build_raw_reply(text))
    reply = fetch_reply(tools=None, stop_sequences=[", 3"])
    assert (reply.text, reply.finish_reason) == expected
    assert model.requests[0].stop is None


@pytest.mark.parametrize(
    ("path", "choice", "expected"),
    [
        (CHAT, "none", []),
        (CHAT, "required", ["add"]),
        (CHAT, {"type": "function", "function": {"name": "none"}}, ["none"]),
        (
            CHAT,
            {"allowed_tools": {"mode": "required", "tools": [{"function": {"name": "none"}}]}},
            ["none"],
        ),
        (RESPONSES, "none", []),
        (RESPONSES, "required", ["add"]),
        (RESPONSES, {"type": "function", "name": "none"}, ["none"]),
        (
            RESPONSES,
            {"mode": "required", "tools": [{"type": "function", "name": "none"}]},
            ["none"],
        ),
        (MESSAGES, {"type": "none"}, []),
        (MESSAGES, {"type": "any"}, ["add"]),
        (MESSAGES, {"type": "tool", "name": "none"}, ["none"]),
    ],
)
@pytest.mark.parametrize("is_streamed", [True])
def test_tool_choice_is_enforced(server, fetch_reply, path, choice, expected):
    steps = ["5", ADD, call("none", a=2, b=3)] if expected else [ADD, "5"]
    server.serve_replies(*steps)
    reply = fetch_reply(tools=[build_tool(path), build_tool(path, "none")], tool_choice=choice)
    assert (reply.call_names, reply.text) == (expected, "" if expected else "5")


@pytest.mark.parametrize("path", [CHAT])
def test_json_object_format_accepts_any_keys(server, fetch_reply):
    server.serve_replies(call("answer", total=5, terms=[2, 3]))
    reply = fetch_reply(tools=None, response_format={"type": "json_object"})
    assert (json.loads(reply.text), reply.finish_reason) == ({"total": 5, "terms": [2, 3]}, "stop")


@pytest.mark.parametrize(
    ("error", "status", "error_type"),
    [
        (exceptions.ContextOverflowError("Too long"), 400, "invalid_request_error"),
        (exceptions.ModelRateLimitError("Too fast"), 429, "rate_limit_error"),
        (exceptions.ModelAuthenticationError("Wrong key"), 502, "api_error"),
        (exceptions.ModelTimeoutError("Too slow"), 504, "timeout_error"),
        (RuntimeError("Bug"), 500, "api_error"),
    ],
)
@pytest.mark.parametrize("is_streamed", [True])
def test_error_has_its_status_and_shape(
    server, post_request, path, no_backoff, error, status, error_type
):
    server.serve_replies(*[error] * 8)
    response = post_request(tools=None)
    body = response.json()
    assert (response.status_code, body["error"]["type"]) == (status, error_type)
    assert body.get("type") == ("error" if path == MESSAGES else None)
    assert ("code" in body["error"]) == (path != MESSAGES)
