import pytest

from tests.text.corpus import TOOLS
from textreact.text.parsing.native import parse_native_content
from textreact.text.types import Action

CALL = '{"name": "wiki", "arguments": {"title": "Bled"}}'


@pytest.mark.parametrize(
    "text",
    [
        f"<|tool_call|>[{CALL}]",
        f"<tool_call>[{CALL}]",
        f"[{CALL}]",
        f" [\n  {CALL}\n]<|end_of_text|>",
        CALL,
        f"```json\n{CALL}\n```",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<think>\n\n</think>\n<tool_call>\n{CALL}\n</tool_call>",
        f"I will look it up.\n\n<tool_call>{CALL}</tool_call>",
        f"Thought: look.\nFinal Answer: later.\n<tool_call>{CALL}</tool_call>",
        '<code>wiki(title="Bled")</code>',
        '[wiki(title="Bled")]',
        '```tool_code\nwiki(title="Bled")\n```',
        "<wiki><title>Bled</title></wiki>",
    ],
)
def test_call_markup_gives_actions(text):
    assert parse_native_content(text, TOOLS).actions == (Action("wiki", {"title": "Bled"}),)


@pytest.mark.parametrize(
    "text",
    [
        " It is in Slovenia.\n",
        "Thought: easy.\nFinal Answer: 4\n\nHuman: thanks\nObservation: none",
        "Action: call the plumber\nAction Input: tomorrow",
        'I called `wiki(title="Bled")` and it says Slovenia.',
        "Use this:\n```python\ndef multiply(x, y):\n    return x * y\n\nmultiply(x=6, y=7)\n```",
        '{"name": "Ana", "age": 31}',
        '{"action": "opened", "input": "door"}',
        '{"final_answer": "42"}',
        '{"get_forecast": {"city": "Bled", "celsius": 4}}',
        "<analysis>Short.</analysis>\n<answer>4</answer>",
        "<action>Close the door</action>",
        "My tools:\n- **wiki**: finds a page.\n  Parameters: title\n- get_clock(): the time",
        "See [wiki](https://example.org/wiki?title=Bled) or the wiki (title: Bled).",
        "| wiki | title: Bled |",
        "Models write a <tool_call> tag first.",
        "print(1)",
    ],
)
def test_plain_content_is_the_answer_unchanged(text):
    assert parse_native_content(text, TOOLS).final == text


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f"<|tool_call|>[{CALL[:-5]}", "truncated"),
        (f"[{CALL}", "truncated"),
        (f"[{CALL.replace('wiki', 'browse')}]", "unknown-tool"),
        (f"<tool_call>{CALL.replace('title', 'page')}</tool_call>", "unknown-argument"),
        ('<x:run tool="wiki"><arg name="title">Bled</arg></x:run>', "malformed"),
        ('wiki(page="Bled")', "unknown-argument"),
        (f"For example:\n```json\n{CALL}\n```", "malformed"),
        ("<think>Hmm", "truncated"),
        ("<think>Hmm</think>\n", "empty"),
        (" ", "empty"),
    ],
)
def test_unreadable_markup_gives_an_error(text, kind):
    assert parse_native_content(text, TOOLS).error.kind == kind


def test_leading_reasoning_is_the_thought():
    reply = parse_native_content(f"<think>\nNot {CALL}.\n</think>\n\nSlovenia.", TOOLS)
    assert (reply.thought, reply.final) == (f"Not {CALL}.", "Slovenia.")


def test_truncated_content_is_an_error():
    assert parse_native_content("It is", TOOLS, True).error.kind == "truncated"
