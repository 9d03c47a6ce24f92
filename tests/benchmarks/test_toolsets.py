import importlib

import pytest

from benchmarks.toolsets.scoring import Question, is_correct
from textreact.tools.annotations import get_effect
from textreact.tools.conversion import as_tool

TOOLSETS = ["harbour", "shop", "observatory", "school", "railway", "clinic", "studio"]


@pytest.mark.parametrize(
    ("expected", "answer", "correct"),
    [
        ((1290,), "It carries 1,290 tonnes.", True),
        ((455,), "455.0", True),
        ((38.5,), "38.50 euros", True),
        ((38,), "38.5 euros", False),
        ((47,), "147", False),
        ((47,), "-47", False),
        ((47,), "Room B-47", True),
        ((26, 58), "26", False),
        (("Rome",), "rome.", True),
        (("Rome",), "Romeo", False),
        (("Rome",), "It is not Rome", False),
        (("Rome",), "Milan or Rome", False),
        (("Rome",), "Rome " * 100, False),
        (("Rome",), None, False),
    ],
)
def test_answer_scoring(expected, answer, correct):
    assert is_correct(Question("?", expected, min_calls=1), answer) is correct


@pytest.mark.parametrize("name", TOOLSETS)
def test_no_question_contains_its_answer(name):
    questions = importlib.import_module(f"benchmarks.toolsets.{name}").QUESTIONS
    assert len(questions) == 16
    assert not [question for question in questions if is_correct(question, question.text)]


@pytest.mark.parametrize("name", TOOLSETS)
def test_every_tool_is_read_only(name):
    tools = importlib.import_module(f"benchmarks.toolsets.{name}").TOOLS
    assert {get_effect(as_tool(tool)) for tool in tools} == {"read_only"}
