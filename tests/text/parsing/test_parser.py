import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.corpus import CASES, TOOLS, shuffled_replies, summarize_reply
from textreact import parse
from textreact.text.parsing.grammar import MAX_CHARS, MAX_DEPTH
from textreact.text.toolset import Toolset
from textreact.text.types import Action


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_reply(case):
    assert summarize_reply(parse(case.text, TOOLS)) == case.expected


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text + "\n",
        lambda text: text + " \n\n",
        lambda text: "\n\n " + text.lstrip() if text[:3] != ">>>" else text,
        lambda text: text + "<|im_end|>",
        lambda text: "<think>\nAction: calc(0)\n</think>\n\n" + text,
    ],
    ids=["newline", "blank-lines", "leading-space", "end-token", "think-block"],
)
def test_surrounding_whitespace_and_tokens_are_ignored(transform):
    cases = [case for case in CASES if "</think>" not in case.text and "<|im_" not in case.text]
    cases = [case for case in cases if case.expected.get("error") not in ("empty", "no-action")]
    assert [
        c.id for c in cases if summarize_reply(parse(transform(c.text), TOOLS)) != c.expected
    ] == []


def test_crlf_line_endings_parse_identically():
    def parse_reply(text):
        return json.loads(json.dumps(summarize_reply(parse(text, TOOLS))).replace("\\r\\n", "\\n"))

    assert [c.id for c in CASES if parse_reply(c.text.replace("\n", "\r\n")) != c.expected] == []


def test_the_labelled_cases(shared):
    tools = Toolset(json.loads((shared / "parsing/tools.json").read_bytes()))
    cases = [
        json.loads(line) for line in (shared / "parsing/cases.jsonl").read_bytes().splitlines()
    ]
    assert len(cases) == 120
    assert [c["id"] for c in cases if summarize_reply(parse(c["text"], tools)) != c["expect"]] == []


def test_native_markup_cases(shared):
    cases = list(
        map(json.loads, (shared / "parsing/native_markup.jsonl").read_bytes().splitlines())
    )
    assert len({case["kind"] for case in cases}) == 17
    for case in cases:
        summary = summarize_reply(parse(case["text"], case["tools"]))
        if case["expect"] == {"error": True}:
            assert summary == {"error": "malformed"}, case["id"]
        else:
            assert summary == case["expect"], case["id"]


@pytest.mark.parametrize(
    "answer",
    [
        "Dialogue\n\nHuman: hi\nAssistant: hello",
        "Dialogue\n\n---\n\nUser: hi\nAI: hello\nUser: bye",
        "A quiz\n\nQuestion: What has keys?",
        "A sample\n### Instruction:\nGreet.",
    ],
)
def test_speaker_label_ends_only_a_base_models_answer(answer):
    assert parse(f"Final Answer: {answer}", TOOLS, chat_model=True).final == answer
    assert parse(f"Final Answer: {answer}", TOOLS).final == answer.partition("\n")[0]


def test_invented_step_ends_a_chat_models_answer():
    text = "Final Answer: 4\n\nQuestion: And next?\nThought: Easy.\nFinal Answer: 5"
    assert parse(text, TOOLS, chat_model=True).final == "4"


def test_thought_excludes_labels_and_text_ends_with_the_step():
    own = "<think>Hmm.</think>\n**Thought:** Look it up.\nAction: wiki[Bled]"
    reply = parse(own + "\nObservation: A town.\nFinal Answer: A town.", TOOLS)
    assert (reply.thought, reply.text) == ("Hmm.\n Look it up.", own)
    assert parse('{"thought": "Why.", "action": "get_clock"}', TOOLS).thought == "Why."


def test_prose_without_a_label_is_kept_whole():
    text = "Use this:\n\n```python\nprint(f(1))\n```\n\nIt prints [1]."
    reply = parse(text + "<|im_end|>", TOOLS)
    assert (reply.error.kind, reply.thought) == ("no-action", text)


@pytest.mark.parametrize(
    ("text", "at", "expected", "tool"),
    [
        ("Thought: x\nAction: browse[a]", "browse", "one of wiki, calc", None),
        ('Action: multiply({"x": 1, "y" 2})', '"y" 2', "a name", "multiply"),
        ("Action: multiply(1, 'b')", "multiply", 'the type "integer"', "multiply"),
        ("Action: wiki(page='a')", "wiki", "only title", "wiki"),
    ],
)
def test_error_has_position_and_expected_input(text, at, expected, tool):
    error = parse(text, TOOLS).error
    assert (error.position, error.tool) == (text.index(at), tool)
    assert error.expected.startswith(expected)


@pytest.mark.parametrize(
    "text",
    [
        "Thought: I will",
        "Final Answer: It is",
        "Action: run_query\nAction Input: DELETE FROM logs",
        "Action: multiply\nAction Input: 6, 7",
        "Action: python\nAction Input: [1, 2]",
        "Action: files.list",
        'Action: wiki("a")\nAction: files.list',
    ],
)
def test_truncated_flag_rejects_unterminated_step(text):
    assert parse(text, TOOLS, truncated=True).error.kind == "truncated"


@pytest.mark.parametrize(
    "text",
    [
        'Action: wiki("a")',
        'Action: wiki\nAction Input: {"title": "a"}\nI will now',
        "Action: wiki\nAction Input: a\nObservation: It was",
    ],
)
def test_truncated_flag_accepts_terminated_action(text):
    assert parse(text, TOOLS, truncated=True).actions == (Action("wiki", {"title": "a"}),)


@pytest.mark.parametrize("name", ["finish", "final_answer"])
def test_a_tool_named_like_the_answer_is_a_tool(name):
    tools = [{"name": name, "parameters": {"properties": {"code": {"type": "integer"}}}}]
    assert parse(f"Action: {name}(3)", tools).actions == (Action(name, {"code": 3}),)


@pytest.mark.parametrize(
    "text",
    [
        "Final Answer: " + "a" * MAX_CHARS,
        "Action: calc" + "(" * (MAX_DEPTH + 1) + "1" + ")" * (MAX_DEPTH + 1),
        'Action: multiply\nAction Input: {"x": ' + "[" * 100_000,
        ("Action: mail([" + "a," * 9000 + "], a, a)\n") * 3,
        "wiki(" * 5001,
    ],
    ids=["length", "depth", "unclosed", "tokens", "tool-names"],
)
def test_limits(text):
    assert parse(text, TOOLS).error.kind == "too-large"


def test_the_largest_replies_are_read():
    lines = "A line: (with [marks]) and `code`.\n" * 29_000
    assert parse(f"Final Answer: {lines}", TOOLS).final == lines.strip()
    assert parse(f"Action: python({json.dumps(lines)})", TOOLS).actions[0].args["source"] == lines


@settings(derandomize=True, deadline=None, max_examples=400)
@given(shuffled_replies | st.text(st.characters()), st.booleans())
def test_exactly_one_result_field_is_set(text, truncated):
    reply = parse(text, TOOLS, truncated=truncated)
    assert [bool(reply.actions), reply.final is not None, bool(reply.error)].count(True) == 1
    assert text.startswith(reply.text)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.text("ab \n\\\"'()[]{},:=`", max_size=12),
    st.sampled_from(
        [
            "Action: [run_query(%s)]",
            'Action: get_forecast(city=%s, day="Mon")',
            "Action: Wiki[title=%s]",
            'Action: run_query\nAction Input: {"sql": %s}',
            '```json\n{"action": "wiki", "action_input": %s}\n```',
            '<tool_call>{"name": "files.list", "arguments": {"folder": %s}}</tool_call>',
        ]
    ),
)
def test_no_prefix_of_a_delimited_call_is_another_call(value, form):
    text = form % json.dumps(value + "z")
    whole = parse(text, TOOLS).actions
    assert value + "z" in whole[0].args.values()
    for length in range(len(text)):
        prefix = parse(text[:length], TOOLS)
        assert prefix.error or prefix.actions == whole
