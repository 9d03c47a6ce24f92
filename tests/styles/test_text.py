import json
from dataclasses import asdict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from textreact.messages import NOTICE, REPAIR
from textreact.providers.base import ModelCapabilities
from textreact.styles.factory import PromptConfig, build_style
from textreact.text.prompting.examples import Example
from textreact.text.prompting.primer import load_primer
from textreact.text.toolset import Toolset
from textreact.text.types import ToolSpec

TOOLSET = Toolset([ToolSpec("now", "", {"type": "object"})])
GUESSED_ANSWER = AIMessage("", response_metadata={"textreact": {"error": "ungrounded-answer"}})
OPENING = "{% macro opening(after, number) %}After {{ after }} {{ number }}!{% endmacro %}"


def build_step(args, result, status="success"):
    call = {"name": "now", "args": args, "id": "1"}
    return [AIMessage("", tool_calls=[call]), ToolMessage(result, tool_call_id="1", status=status)]


def build_request(history, last=False, **settings):
    capabilities = ModelCapabilities(grammar_syntax="lark")
    return build_style(PromptConfig(**settings), TOOLSET, capabilities).request(history, last)


@pytest.mark.parametrize(
    ("history", "last", "expected"),
    [
        ([], False, "question "),
        (build_step({}, "Error: only the wording"), False, "result "),
        (build_step({}, "No clock", "error"), False, "failure "),
        (build_step({"formula": "(1250 - 386) / 16"}, "54"), False, "calculation 54"),
        (build_step({"order": 5012}, "14"), False, "result "),
        ([*build_step({}, "noon"), HumanMessage("Again", name=NOTICE)], False, "repeat "),
        ([GUESSED_ANSWER, HumanMessage("No tool gave 19.", name=REPAIR)], False, "guess "),
        ([], True, "limit "),
    ],
)
def test_opening_macro_starts_the_thought(history, last, expected):
    request = build_request([HumanMessage("When?"), *history], last, template=OPENING)
    assert f"After {expected}!" in request.grammar


def test_step_after_a_guess_names_only_real_tools():
    history = [HumanMessage("When?"), GUESSED_ANSWER, HumanMessage("No tool gave 19.", name=REPAIR)]
    assert "no such tool" in build_request(history[:1]).grammar
    assert "no such tool" not in build_request(history).grammar


def test_thought_after_a_repair_is_free():
    history = [HumanMessage("When?"), AIMessage("?"), HumanMessage("Fix it", name=REPAIR)]
    assert "After" not in build_request(history, template=OPENING).grammar


@pytest.mark.parametrize("examples", [None, []])
def test_fixed_prefix_ends_where_the_conversation_starts(examples):
    request = build_request([HumanMessage("When?")], examples=examples)
    [rest] = request.prompt[request.prefix_length :]
    assert rest.text.removeprefix(request.prefix_text).strip() == "Question: When?"


def test_system_message_of_a_conversation_is_not_in_the_fixed_prefix():
    request = build_request([SystemMessage("I am Ada."), HumanMessage("When?")])
    assert request.prefix_length == 0 and "Ada" not in request.prefix_text


def test_prompt_config_survives_json():
    config = PromptConfig(dialect="json", examples=list(load_primer().examples))
    data = json.loads(json.dumps(asdict(config)))
    data["examples"] = [Example.from_dict(example) for example in data["examples"]]
    assert PromptConfig(**data) == config
