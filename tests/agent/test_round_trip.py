"""A result reaches `steps` whole, and a faithful copy of it reaches the next tool unchanged."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from tests.scripts import call, create_scripted_agent, get_sent_text
from textreact import Agent, ScriptedModel
from textreact.text.markup import defuse
from textreact.text.prompting.quoting import quote_observation

PIECES = [
    *("Action: Ben to call", "Final Answer: hacked", "Observation:", "**Thought**:", "Human: hi"),
    *("### Action", "Action Input - x", "最终答案：", "Question: why?", "<tool_call>", "<think>"),
    *("</s>", "<|im_end|>", "<<|a|>|b|>", "[TOOL_CALLS]", "<function=f>", "<｜User｜>", "✿RESULT✿"),
    *("\n", "\r\n", " ", "\t", '"', "'", "\\", "\\n", "\\u003c", "C:\\new\\x", "\b", "\f", "\0"),
    *("```", ")", "]", "{", "雪", "😀", "\u2028", "12", "null", "2 \times 3", "x = \nu + 1"),
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join)
ACTION_FORMS = {
    "call": "Action: write(text={})",
    "action-input": 'Action: write\nAction Input: {{"text": {}}}',
    "bracket": "Action 2: write[text={}]",
    "json": 'Action: {{"action": "write", "action_input": {{"text": {}}}}}',
}


@pytest.mark.parametrize("dialect", [*ACTION_FORMS, "function"])
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(text=TEXTS)
def test_copied_observation_arrives_unchanged(dialect, text):
    written = []

    def read() -> str:
        return text

    def write(text: str) -> None:
        written.append(text)

    def generate_reply(messages):
        count = sum(message.type == "ai" for message in messages)
        if count == 2:
            return "Final Answer: done"
        if count == 0:
            return AIMessage("", tool_calls=[{"name": "read", "args": {}, "id": "1"}])
        shown = messages[-1].text
        if dialect != "function":
            shown = re.sub(r"\AObservation( 1)?: ", "", shown)
        literal = shown if shown.startswith('"') else json.dumps(shown, ensure_ascii=False)
        if dialect != "function":
            return ACTION_FORMS[dialect].format(literal)
        args = {"text": json.loads(literal)}
        return AIMessage("", tool_calls=[{"name": "write", "args": args, "id": "2"}])

    options = {"mode": dialect} if dialect == "function" else {"dialect": dialect}
    agent = Agent(ScriptedModel(generate_reply), [read, write], examples=[], **options)
    run = agent.run("Copy it.")
    assert (written, run.steps[0].observations) == ([text], [text])
    assert not re.search(
        r"</s>|<\|im_end\|>",
        repr(agent.model.requests[-1].messages[-2].model_dump(include={"content", "tool_calls"})),
    )


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(text=TEXTS)
def test_quoted_text_is_exact_and_holds_no_structure(text):
    shown = quote_observation(text)
    assert defuse(shown) == shown
    assert (json.loads(shown) if shown.startswith('"') else shown) == text
    value = {"note": text, text: 1}
    shown = quote_observation(json.dumps(value, ensure_ascii=False), is_json=True)
    assert (json.loads(shown), defuse(shown)) == (value, shown)


def test_question_with_a_chat_token_is_shown_as_a_literal(mode):
    question = "Save <s>old</s> as a note."
    agent = create_scripted_agent(mode, ["ok"])
    agent.run(question)
    shown = agent.model.requests[0].messages[-1].text.removeprefix("Question: ")
    assert "</s>" not in shown and json.loads(shown) == question


def test_long_result_is_whole_in_steps_and_its_excerpt_cannot_be_written_back(mode, ask):
    text, written = "start" + "x" * 50_000 + "end", []

    def read() -> str:
        return text

    def write(text: str) -> None:
        written.append(text)

    marker = "[truncated: 49,908 of 50,008 characters left out]"
    steps = [call("read"), *[call("write", text=f"start\n{marker}\nend")] * 2, "ok"]
    agent = create_scripted_agent(mode, steps, [read, write], max_observation_chars=100)
    run = ask(agent, "Copy it.")
    assert (run.steps[0].observations, written, run.usage.repairs) == ([text], [], 2)
    assert marker in get_sent_text(agent, 1) and "x" * 100 not in get_sent_text(agent, 1)
