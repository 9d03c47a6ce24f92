"""The conversion and validation of request bodies."""

import json

import pytest

from tests.scripts import call
from tests.server.scripts import (
    CHAT,
    MESSAGES,
    QUESTION,
    RESPONSES,
    build_body,
    build_tool,
    parse_events,
)
from textreact.server.call_ids import MAX_CALL_ID_CHARS, decode_thought, encode_thought

CALL_ID = "call_" + "0a" * 12
IMAGE_URL = "data:image/png;base64,iVBORw0KGgo="
INVALID_SCHEMA = {"properties": {"a": {"anyOf": 3}}}
USER_MESSAGE = {"role": "user", "content": QUESTION}


def build_chat_step(arguments='{"a": 2, "b": 3}', result_ids=("c1",)):
    tool_call = {"id": "c1", "function": {"name": "add", "arguments": arguments}}
    results = [{"role": "tool", "tool_call_id": id, "content": "5"} for id in result_ids]
    return [
        USER_MESSAGE,
        {"role": "assistant", "content": None, "tool_calls": [tool_call]},
        *results,
    ]


def get_turns(model, index=-1):
    return [(message.type, message.content) for message in model.requests[index].messages]


@pytest.mark.parametrize("thought", ["", "Add them.", "加算する ??>>"])
def test_call_id_carries_the_thought(thought):
    assert decode_thought(encode_thought(CALL_ID, thought)) == thought


def test_call_id_is_bounded_and_foreign_ids_have_no_thought():
    assert encode_thought(CALL_ID, "x" * MAX_CALL_ID_CHARS) == CALL_ID
    assert {decode_thought(id) for id in ("toolu_01", f"{CALL_ID}_x", f"{CALL_ID}_____")} == {""}


def test_later_requests_extend_the_prompt(server):
    model = server.serve_replies("5", "5")
    messages = [{"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}]
    messages += build_chat_step()
    server.http.post(CHAT, json=build_body(CHAT, messages=messages))
    messages += [
        {"role": "assistant", "content": "5"},
        {"role": "system", "content": "Use French."},
        {"role": "user", "content": [{"type": "text", "text": "Again?"}]},
    ]
    server.http.post(CHAT, json=build_body(CHAT, messages=messages))
    first, second = get_turns(model, 0), get_turns(model, 1)
    assert first[0][1].endswith("Be brief.")
    assert second[: len(first)] == first
    assert second[-1] == ("human", "Use French.\nQuestion: Again?")


@pytest.mark.parametrize(
    ("result", "expected"),
    [(r'{"text": "a\nb"}', r'{"text": "a\nb"}'), (r"[a\b]", r'"[a\\b]"')],
)
def test_json_result_is_not_quoted_again(server, result, expected):
    model, messages = server.serve_replies("5"), build_chat_step()
    messages[-1]["content"] = result
    server.http.post(CHAT, json=build_body(CHAT, messages=messages))
    assert get_turns(model)[-1] == ("human", f"Observation: {expected}")


def test_billing_header_and_thinking_are_removed(server):
    model = server.serve_replies("Bye.")
    texts = ["x-anthropic-billing-header: cch=1f", "Be brief."]
    content = [{"type": "thinking", "thinking": "Greet."}, {"type": "text", "text": "Hi."}]
    body = build_body(
        MESSAGES,
        system=[{"type": "text", "text": text} for text in texts],
        messages=[USER_MESSAGE, {"role": "assistant", "content": content}, USER_MESSAGE],
        tools=[{"type": "web_search_20250305", "name": "web_search"}],
    )
    server.http.post(f"{MESSAGES}?beta=true", json=body)
    assert [text for _, text in get_turns(model)] == ["Be brief.", QUESTION, "Hi.", QUESTION]


def test_namespace_and_custom_tools_round_trip(server):
    model = server.serve_replies([call("math.add", a=2, b=3), call("patch", input="+ 5")], "Done.")
    tools = [
        {"type": "namespace", "name": "math", "tools": [build_tool(RESPONSES)]},
        {"type": "custom", "name": "patch"},
        {"type": "web_search"},
    ]
    body = build_body(RESPONSES, f"{QUESTION} Patch in + 5", tools=tools, stream=True)
    events = parse_events(server.http.post(RESPONSES, json=body).text)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    function, custom = [e["item"] for e in events if e["type"] == "response.output_item.done"]
    assert (function["namespace"], function["name"]) == ("math", "add")
    assert (custom["type"], custom["input"]) == ("custom_tool_call", "+ 5")
    body["input"] += [{"type": "reasoning", "summary": []}, function, custom]
    for item, output in (custom, "patched"), (function, "5"):
        result = {"type": f"{item['type']}_output", "call_id": item["call_id"], "output": output}
        body["input"].append(result)
    server.http.post(RESPONSES, json=body)
    (_, step), (_, results) = get_turns(model)[-2:]
    assert step == 'Thought: Next.\nAction: math.add(a=2, b=3)\nAction: patch(input="+ 5")'
    assert results.index("5") < results.index("patched")


@pytest.mark.parametrize(
    ("path", "part"),
    [
        (CHAT, {"type": "image_url", "image_url": {"url": IMAGE_URL}}),
        (RESPONSES, {"type": "input_image", "image_url": IMAGE_URL}),
        (
            MESSAGES,
            {"type": "image", "source": {"media_type": "image/png", "data": "iVBORw0KGgo="}},
        ),
    ],
)
def test_image_reaches_the_model(server, path, part):
    model = server.serve_replies("A cat.")
    server.http.post(path, json=build_body(path, [part]))
    assert get_turns(model)[-1][1] == [{"type": "image_url", "image_url": {"url": IMAGE_URL}}]


@pytest.mark.parametrize(
    ("path", "fields", "expected"),
    [
        (CHAT, {"messages": []}, "messages: List should have at least 1 item"),
        (CHAT, {"messages": [{"role": "robot"}]}, "messages.0.role"),
        (CHAT, {"messages": build_chat_step("[2, 3]")}, "not a JSON object: '[2, 3]'"),
        (CHAT, {"messages": build_chat_step(result_ids=["c2"])}, "id 'c2' must match"),
        (CHAT, {"messages": build_chat_step(result_ids=["c1", "c1"])}, "id 'c1' must match"),
        (CHAT, {"content": [{"image_url": {"url": "cat.png"}}]}, "base64 data"),
        (CHAT, {"content": [{"type": "input_audio"}]}, "input_audio"),
        (CHAT, {"temperature": 7}, "temperature"),
        (CHAT, {"n": 2}, "n: Input should be 1"),
        (CHAT, {"functions": [{"name": "add"}]}, "use tools"),
        (CHAT, {"tool_choice": "always"}, "tool_choice='always'"),
        (CHAT, {"tool_choice": {"function": {"name": "sub"}}}, "tool_choice names 'sub'"),
        (CHAT, {"tool_choice": "required", "tools": []}, "tool_choice='required'"),
        (CHAT, {"tools": [build_tool(CHAT)] * 2}, "Two tools are named 'add'"),
        (CHAT, {"tools": [build_tool(CHAT)] * 513}, "the limit is 512"),
        (CHAT, {"tools": [build_tool(CHAT, schema={"type": "array"})]}, "type 'object'"),
        (CHAT, {"tools": [build_tool(CHAT, schema=INVALID_SCHEMA)]}, "$.properties.a.anyOf"),
        (MESSAGES, {"output_format": {"schema": INVALID_SCHEMA}, "stream": True}, "'answer'"),
        (RESPONSES, {"previous_response_id": "resp_1"}, "previous_response_id is not supported"),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "x"}]}, "stores nothing"),
        (RESPONSES, {"input": [{"type": "function_call"}]}, "call_id"),
        (RESPONSES, {"input": []}, "no messages"),
        (RESPONSES, {"tool_choice": {"type": "web_search"}}, "is not supported"),
        (MESSAGES, {"content": [{"type": "tool_result"}]}, "tool_use_id"),
        (MESSAGES, {"max_tokens": 0}, "max_tokens"),
    ],
)
def test_invalid_request_is_refused(server, path, fields, expected):
    model = server.serve_replies()
    response = server.http.post(path, json=build_body(path, **fields))
    assert (response.status_code, model.requests) == (400, [])
    assert expected in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "not valid JSON"),
        (b"[]", "body: Input should be a valid dictionary"),
        (b'{"temperature": NaN}', "not valid JSON"),
        (b'{"messages": "\xff"}', "not valid JSON"),
        (b"[" * 100_000, "recursion limit"),
    ],
    ids=range(5),
)
def test_invalid_body_is_refused(server, content, expected):
    server.serve_replies()
    response = server.http.post(CHAT, content=content)
    assert response.status_code == 400
    assert expected in response.json()["error"]["message"]


def test_body_may_have_a_byte_order_mark(server):
    server.serve_replies("5")
    content = json.dumps(build_body(RESPONSES, input=QUESTION)).encode("utf-8-sig")
    assert server.http.post(RESPONSES, content=content).json()["status"] == "completed"


def test_schema_at_the_nesting_limit_is_accepted(server):
    server.serve_replies("5")
    schema = {"type": "integer"}
    for _ in range(95):
        schema = {"type": "object", "properties": {"child": schema}}
    body = build_body(CHAT, tools=[build_tool(CHAT, schema=schema)])
    assert server.http.post(CHAT, json=body).status_code == 200


def test_unknown_route_has_the_error_shape(server):
    server.serve_replies()
    response = server.http.post("/chat/completions")
    assert response.status_code == 404
    assert CHAT in response.json()["error"]["message"]
    assert server.http.get(MESSAGES).json()["type"] == "error"
