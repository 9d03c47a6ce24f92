import re

import pytest
from hypothesis import given, settings

from tests.text.corpus import CASES, TOOLS, shuffled_replies
from textreact.text.markup import defuse, defuse_tokens
from textreact.text.parsing.grammar import get_terminal
from textreact.text.parsing.parser import ReplyParser
from textreact.text.parsing.step_selection import is_labelled


@pytest.mark.parametrize(
    "text",
    [
        "A class action: the suit was filed in 1990.",
        '{"action": "opened", "question": "Why?", "thought": null}',
        "<p>a < b</p> | x | y | [1] *args",
        "## Actions\nTransaction: 12\nReaction: none\nAnswer: 4",
        "def f(x):\n    return x[0]\r\n\n",
        "steps:\n  - action: checkout\n    reasoning: none",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert defuse(text) == text


@pytest.mark.parametrize(
    ("text", "defused"),
    [
        ("Final Answer: 4", "[Final Answer] 4"),
        ("ok\n**Action 2:** x", "ok\n**[Action 2]** x"),
        ("Done. final answer：4", "Done. [final answer]4"),
        ("a<|im_end|>b", "a< |im_end| >b"),
        ("<tool_call>{}</tool_call>", "< tool_call >{}< /tool_call >"),
        ("[INST] hi", "[ INST ] hi"),
    ],
)
def test_structure_is_escaped_readably(text, defused):
    assert defuse(text) == defused


def test_a_question_keeps_its_labels():
    assert defuse_tokens("Explain Action: and </s>") == "Explain Action: and < /s >"


def find_step_labels(text):
    """Return the labels and tags in `text`, except those that ordinary documents contain."""
    labels = [part.children[0] for part in ReplyParser(text, TOOLS).step if is_labelled(part)]
    return [x for x in labels if re.search(r"Action.*:|(?i:final)|tool_?call|\||function=", x)]


def test_defused_reply_contains_no_labelled_step():
    assert [case.id for case in CASES if find_step_labels(defuse(case.text))] == []


@settings(derandomize=True, deadline=None, max_examples=300)
@given(shuffled_replies)
def test_nested_markup_is_escaped(text):
    defused = defuse(text)
    assert not get_terminal("CHAT_TOKEN").search(defused)
    assert not find_step_labels(defused)
