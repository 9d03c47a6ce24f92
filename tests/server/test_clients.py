"""Real clients against a scripted model."""

from functools import cache

import pytest
from pydantic import BaseModel

from tests.scripts import add, call
from tests.server.clients import TOOL_LOOPS, run_pydantic_ai
from tests.server.scripts import (
    CHAT,
    MESSAGES,
    PATHS,
    QUESTION,
    RESPONSES,
    build_body,
    build_raw_reply,
    build_reply,
)
from textreact import Agent, ScriptedModel

STEPS = [[call("add", a=2, b=3), call("add", a=3, b=2)], call("add", a=5, b=5), "It is 5."]


class Sum(BaseModel):
    total: int


def get_prompts(model):
    return [[(m.type, m.content) for m in request.messages] for request in model.requests]


@cache
def record_agent_prompts():
    model = ScriptedModel(list(map(build_reply, STEPS)))
    Agent(model, [add], examples=[]).run(QUESTION)
    return get_prompts(model)


@pytest.fixture
def create_response(sdk_clients):
    def create(path, **fields):
        body = build_body(path, **fields)
        if path == MESSAGES:
            return sdk_clients("anthropic").messages.create(max_tokens=200, **body)
        client = sdk_clients("openai")
        return (client.chat.completions if path == CHAT else client.responses).create(**body)

    return create


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("run_tool_loop", TOOL_LOOPS)
def test_tool_loop_sends_the_same_prompts_as_agent(server, run_tool_loop, is_streamed):
    model = server.serve_replies(*STEPS)
    assert run_tool_loop(server.url, is_streamed) == "It is 5."
    assert get_prompts(model) == record_agent_prompts()


@pytest.mark.parametrize("path", PATHS)
def test_responses_and_events_match_the_sdk_types(server, create_response, path):
    server.serve_replies(*STEPS[::2] * 2)
    assert [create_response(path).model for _ in range(2)] == ["small", "small"]
    assert all(list(create_response(path, stream=True)) for _ in range(2))


@pytest.mark.parametrize("path", PATHS)
def test_error_after_the_first_token_raises_in_the_sdk(server, create_response, path):
    server.serve_replies(build_raw_reply("Final Answer: It is five, so", "cut_off"))
    with pytest.raises(Exception, match="may be incomplete") as raised:
        list(create_response(path, stream=True))
    assert type(raised.value).__name__ in ("APIError", "APIStatusError")


@pytest.mark.parametrize("package_name", ["openai", "anthropic"])
def test_models_are_listed(server, sdk_clients, package_name):
    server.serve_replies()
    models = sdk_clients(package_name).models
    assert [model.id for model in models.list()] == [models.retrieve("small").id] == ["small"]


def test_count_tokens_includes_the_tool_prompt(server, sdk_clients):
    server.serve_replies()
    count = sdk_clients("anthropic").beta.messages.count_tokens
    without_tools = count(**build_body(MESSAGES, tools=[])).input_tokens
    assert 0 < without_tools < 30 < count(**build_body(MESSAGES)).input_tokens


def test_sdk_helpers_parse_structured_output(server, sdk_clients):
    server.serve_replies(call("Sum", total=5), call("Sum", total=6), call("answer", total=7))
    openai, anthropic = sdk_clients("openai"), sdk_clients("anthropic")
    completion = openai.chat.completions.parse(**build_body(CHAT, tools=[]), response_format=Sum)
    response = openai.responses.parse(**build_body(RESPONSES), text_format=Sum)
    message = anthropic.messages.parse(**build_body(MESSAGES), max_tokens=99, output_format=Sum)
    parsed = [completion.choices[0].message.parsed, response.output_parsed, message.parsed_output]
    assert [value.total for value in parsed] == [5, 6, 7]


def test_pydantic_ai_returns_typed_output(server):
    server.serve_replies(call("add", a=2, b=3), call("final_result", total=5))
    assert run_pydantic_ai(server.url, False, output_type=Sum) == Sum(total=5)
