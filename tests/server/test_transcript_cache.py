"""Later requests show earlier replies as the model wrote them."""

import pytest

from tests.scripts import add
from tests.server.clients import TOOL_LOOPS
from tests.server.scripts import CHAT, QUESTION, build_body, build_raw_reply, build_tool
from textreact import Agent, ScriptedModel
from textreact.server import transcript_cache

ANSWER = "Thought: I remember it.\nFinal Answer: It is 5."
IRREGULAR_REPLIES = [
    "Thought: First try.\nAction: add(a=2)",
    f"Thought: {'I add the numbers. ' * 20}\nAction: add(2, b = 3)",
    ANSWER,
]


def get_prompts(model):
    return [[(m.type, m.content) for m in request.messages] for request in model.requests]


def render_earlier_answer(server, *, between=(), first_fields=None, **fields):
    """Ask a question, then each of `between`. Return the first answer as a follow-up shows it."""
    model = server.serve_model(ScriptedModel(lambda _: ANSWER))
    response = server.http.post(CHAT, json=build_body(CHAT, **first_fields or {}))
    for question in between:
        server.http.post(CHAT, json=build_body(CHAT, question))
    answer = response.json()["choices"][0]["message"] | fields.pop("answer", {})
    question = {"role": "user", "content": fields.pop("question", QUESTION)}
    messages = [question, answer, {"role": "user", "content": "Sure?"}]
    server.http.post(CHAT, json=build_body(CHAT, messages=messages, **fields))
    return model.requests[-1].messages[-2].content


@pytest.mark.parametrize("run_tool_loop", TOOL_LOOPS)
def test_repairs_and_raw_calls_are_restored_for_every_client(server, run_tool_loop):
    agent_model = ScriptedModel(IRREGULAR_REPLIES)
    Agent(agent_model, [add], examples=[]).run(QUESTION)
    model = server.serve_replies(*map(build_raw_reply, IRREGULAR_REPLIES))
    assert run_tool_loop(server.url, True) == "It is 5."
    assert get_prompts(model) == get_prompts(agent_model)


def test_thought_before_an_answer_is_restored(server):
    assert render_earlier_answer(server, max_tokens=99) == ANSWER


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"answer": {"content": "It is 6."}}, "It is 6."),
        ({"question": "What is 1 + 4?"}, "It is 5."),
        ({"tools": [build_tool(CHAT, "other")]}, "It is 5."),
        ({"first_fields": {"stop": " 5"}, "stop": " 5"}, "It is"),
    ],
)
def test_transcript_is_not_restored_for_a_different_conversation(server, fields, expected):
    assert render_earlier_answer(server, **fields) == f"Final Answer: {expected}"


@pytest.mark.parametrize("limit_name", ["MAX_ENTRY_COUNT", "MAX_ENTRY_CHARS"])
def test_cache_is_bounded(server, monkeypatch, limit_name):
    monkeypatch.setattr(transcript_cache, limit_name, 1)
    assert render_earlier_answer(server, between=["Another?"]) == "Final Answer: It is 5."
