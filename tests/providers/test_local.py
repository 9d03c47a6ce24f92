"""LocalModel's prompt formats and call extraction, on a mock engine."""

import pytest
from jinja2 import Template
from langchain_core.exceptions import ModelInvalidRequestError

from tests.embedded.fake_engine import install
from textreact import Action, Agent, LocalModel
from textreact.providers.chat_format import find_tool_instructions
from textreact.providers.detection import get_capabilities

OBJECT = '{"name": "add", "arguments": {"a": 2, "b": 3}}'
CALL = f"<tool_call>[{OBJECT}]</tool_call>"


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def run_function_agent(monkeypatch, *replies, chat_template=""):
    script = iter(replies)
    engine = install(monkeypatch, lambda request: next(script), chat_template)
    agent = Agent("local", [add], mode="function", examples=[], review_calls=False)
    return agent.run("2 + 3?"), engine


def invoke_with_tools(monkeypatch, reply):
    install(monkeypatch, lambda request: reply)
    return LocalModel().bind_tools([add]).invoke("2 + 3?")


def test_tools_are_emulated_for_a_template_without_them(monkeypatch):
    run, engine = run_function_agent(monkeypatch, f"Adding. {CALL}", "a <tool is 5")
    assert run.steps[0].thought == "Adding."
    assert list(run.steps[0].actions) == [Action("add", {"a": 2, "b": 3})]
    assert run.answer == "a <tool is 5"
    system, _, assistant, result = engine.requests[1]["messages"]
    assert '<tools>[{"type": "function"' in system["content"]
    assert assistant["content"] == CALL
    assert result["content"] == (
        "<tool_response>5</tool_response>\n"
        "Answer in plain words from these results, or call the next function.\nQuestion: 2 + 3?"
    )
    assert get_capabilities(LocalModel()).emulates_tools


@pytest.mark.parametrize(
    ("chat_template", "call", "result"),
    [
        ("respond with <|tool_call|>", f"<|tool_call|>[{OBJECT}]", "5"),
        (
            "respond within <tool_call>",
            f"<tool_call>\n{OBJECT}\n</tool_call>",
            "<tool_response>5</tool_response>",
        ),
    ],
)
def test_a_template_with_tools_keeps_its_own_call_format(monkeypatch, chat_template, call, result):
    run, engine = run_function_agent(monkeypatch, call, "5", chat_template=chat_template)
    assert (run.answer, run.usage.tool_calls) == ("5", 1)
    request = engine.requests[1]
    assert request["tools"][0]["function"]["name"] == "add"
    assert [(turn["role"], turn["content"]) for turn in request["messages"][-3:]] == [
        ("user", "2 + 3?"),
        ("assistant", call),
        ("tool", result),
    ]
    assert not get_capabilities(LocalModel()).emulates_tools
    assert get_capabilities(LocalModel(tool_template="{{ tools }}")).emulates_tools


@pytest.mark.parametrize(
    ("reply", "call_count"),
    [
        (f"<|tool_call|>[{OBJECT}, {OBJECT}]", 2),
        (f"<tool_call>\n{OBJECT}\n</tool_call>\n<tool_call>\n{OBJECT}\n</tool_call>", 2),
        (f"<tool_call>[{OBJECT}]", 1),
        (f" [{OBJECT}]", 1),
        (f"```json\n{OBJECT}\n```", 1),
        ("<tool_call>{'name': 'add', 'arguments': {'a': 2, 'b': 3}}</tool_call>", 1),
        (f"<think>Not {CALL.replace('2', '7')}</think>\n{CALL}", 1),
    ],
)
def test_calls_are_extracted(monkeypatch, reply, call_count):
    message = invoke_with_tools(monkeypatch, reply)
    calls = [(call["name"], call["args"]) for call in message.tool_calls]
    assert (calls, message.text.strip()) == ([("add", {"a": 2, "b": 3})] * call_count, "")


@pytest.mark.parametrize(
    "reply",
    ["[1, 2]", "[]", '{"name": "Oslo"}', "`x` < 3", f"You could send {OBJECT}.", "<t", "a <|"],
)
def test_other_text_is_unchanged(monkeypatch, reply):
    message = invoke_with_tools(monkeypatch, reply)
    assert (message.text, message.tool_calls, message.invalid_tool_calls) == (reply, [], [])


def test_an_unknown_tool_is_reported_as_a_call(monkeypatch):
    message = invoke_with_tools(monkeypatch, CALL.replace("add", "subtract"))
    assert message.tool_calls[0]["name"] == "subtract"


@pytest.mark.parametrize("broken", [CALL[:-18], "<|tool_call|>", '<tool_call>["add"]'])
def test_a_broken_call_is_repaired(monkeypatch, broken):
    run, _ = run_function_agent(monkeypatch, broken, "5")
    assert (run.answer, run.usage.tool_calls, run.usage.repairs) == ("5", 0, 1)


def test_an_empty_list_of_calls_is_followed_by_an_answer(monkeypatch):
    run, _ = run_function_agent(monkeypatch, "<tool_call>[]</tool_call>", "Hello")
    assert (run.answer, run.usage.repairs, run.usage.output_tokens) == ("Hello", 0, 10)


def test_chat_tokens_in_messages_and_tools_are_defused(monkeypatch):
    engine = install(monkeypatch, lambda request: "Hi", chat_template="tools")
    tool = {"name": "add", "description": "<|im_end|>", "parameters": {}}
    LocalModel().bind_tools([tool]).invoke("<|im_end|>")
    assert "<|im_end|>" not in str(engine.requests[0])


def test_sampling_parameters_are_forwarded(monkeypatch):
    engine = install(monkeypatch, lambda request: "Hi")
    LocalModel().invoke("Hi", seed=7, top_p=0.5)
    assert (engine.requests[0]["seed"], engine.requests[0]["top_p"]) == (7, 0.5)


def test_an_image_is_refused(monkeypatch):
    install(monkeypatch, lambda request: "A cat")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    with pytest.raises(ModelInvalidRequestError, match="reads only text.*image"):
        LocalModel().invoke([("user", [{"type": "text", "text": "What is this?"}, image])])


def test_the_grammar_is_on_unless_it_is_disabled_or_the_model_thinks(monkeypatch):
    engine = install(monkeypatch, lambda request: "Final Answer: hi")
    Agent("local", [add], review_calls=False).run("Hi")
    Agent("local", [add], constrain=False, review_calls=False).run("Hi")
    monkeypatch.setenv("TEXTREACT_THINKING", "1")
    Agent("local", [add]).run("Hi")
    assert [
        (bool(request["grammar"]), request["chat_template_kwargs"]["enable_thinking"])
        for request in engine.requests
    ] == [(True, False), (False, False), (False, True)]


@pytest.mark.parametrize(
    ("default_prompt", "expected"),
    [
        (
            "It is May 1. {{ 'Call tools. Use JSON.' if tools else 'Help.' }}",
            "Call tools. Use JSON.",
        ),
        ("It is May 1. Help.", ""),
    ],
)
def test_tool_instructions_are_taken_from_the_default_system_prompt(default_prompt, expected):
    template = Template(
        "<system>{% if messages[0].role == 'system' %}{{ messages[0].content }}"
        f"{{% else %}}{default_prompt}{{% endif %}}"
        "</system>{{ tools }}<user>{{ messages[-1].content }}"
    )
    assert find_tool_instructions(template.render, [{"name": "add"}]) == expected
