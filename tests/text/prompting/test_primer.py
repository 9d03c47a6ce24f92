from typing import get_args

import pytest

from tests.scripts import create_scripted_agent, get_last_turn, get_sent_text
from textreact import parse
from textreact.text.prompting.primer import load_primer
from textreact.text.types import Dialect


@pytest.mark.parametrize("dialect", get_args(Dialect))
def test_every_example_parses_with_the_tools_listed_before_it(dialect):
    agent = create_scripted_agent("text", ["3"], examples=None, dialect=dialect)
    agent.run("Sum?")
    primer, turns = load_primer(), agent.model.requests[0].messages
    replies = [parse(turn.text, primer.tools) for turn in turns if turn.type == "ai"]
    steps = [step for example in primer.examples for step in example.steps]
    assert not [reply.error for reply in replies if reply.error]
    assert [list(r.actions) for r in replies if r.actions] == [step.actions for step in steps]


def test_real_tools_are_listed_once_just_before_the_question():
    agent = create_scripted_agent("text", ["3"], examples=None)
    agent.run("Sum?")
    listing = "Tools:\n\n# Add two integers.\nadd(a: int, b: int)"
    assert get_last_turn(agent) == f"{listing}\n\nQuestion: Sum?"
    assert get_sent_text(agent).count("add(") == 1


def test_tools_are_in_the_system_prompt_without_the_primer():
    agent = create_scripted_agent("text", ["3"], examples=[])
    agent.run("Sum?")
    system, question = agent.model.requests[0].messages
    assert system.text.endswith("add(a: int, b: int)") and question.text == "Question: Sum?"


def test_no_tools_need_no_primer():
    agent = create_scripted_agent("text", ["3"], tools=[], examples=None)
    agent.run("Sum?")
    assert len(agent.model.requests[0].messages) == 2
