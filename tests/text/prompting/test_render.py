import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.writing import (
    DIALECTS,
    INTEGER,
    SPECS,
    TEXT,
    accepts_text,
    compile_grammar,
    create_tool,
)
from textreact.text.parsing.parser import parse
from textreact.text.parsing.values import rewrite_ambiguous_escapes
from textreact.text.prompting.render import (
    render_final,
    render_literal,
    render_observation,
    render_signature,
    render_step,
    render_usage,
)
from textreact.text.toolset import Toolset
from textreact.text.types import Action

TOOLSET = Toolset(SPECS.values())
SPECIAL_FRAGMENTS = [
    *"\"'[](){}\\,=:`# \n",
    "Observation:",
    "Final Answer: ",
    "<|im_end|>",
    "query",
    "None",
]
texts = st.text(max_size=8) | st.lists(
    st.sampled_from([*SPECIAL_FRAGMENTS, "a", "7"]), max_size=6
).map("".join)
integers = st.integers(-(10**30), 10**30)
numbers = st.floats(allow_nan=False, allow_infinity=False) | integers
json_values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
leaf = st.fixed_dictionaries({"length": numbers})
branch = st.fixed_dictionaries({"length": numbers}, optional={"twigs": st.lists(leaf, max_size=2)})


def build_actions(name, required, optional=None):
    return st.builds(Action, st.just(name), st.fixed_dictionaries(required, optional=optional))


actions = st.one_of(
    build_actions("search", {"query": texts}),
    build_actions("now", {}),
    build_actions("math.add", {"b": numbers, "a": integers}),
    build_actions("book", {"city": texts}, {"cot": st.booleans(), "from-date": texts}),
    build_actions("plant", {"trunk": branch}, {"colour": st.just("grün"), "spot": st.just([1, 2])}),
    build_actions("store", {"key": texts, "value": json_values}),
)
property_settings = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.mark.parametrize("dialect", DIALECTS)
@property_settings
@given(
    st.sampled_from(["", "Two things: 1 < 2 and 三.\n- one\n- two"]),
    st.lists(actions, min_size=1, max_size=3),
)
def test_a_written_step_is_admitted_and_read_back(dialect, thought, step):
    text = render_step(thought, step, dialect, SPECS, 2)
    reply = parse(text, TOOLSET)
    assert (reply.thought, list(reply.actions)) == (thought, step)
    assert accepts_text(compile_grammar(dialect), text)


MARKUP_FRAGMENTS = [
    *"\b\f\t\r\x00\x7f\x85\u2028“”$/😀",
    *(
        "\\b",
        "\\n",
        "\\u0041",
        "C:\\",
        "imes",
        "heta",
        "o",
        "eq",
        "null",
        "...",
        "```",
        "// ",
        "/*",
    ),
    *("</think>", "</think><", "<think>", "</s>", "<tool_call>", '<|"|>', "</parameter>"),
    *("\nAction: now()", "Action Input: ", '{"query": "a"}', "query=", "assistantfinal", "Human:"),
]
LITERAL_FORMS = {
    "call": ["Action: search(%s)", "Thought: Copy.\nAction: store(key=%s, value=1)"],
    "action-input": ['Action: search\nAction Input: {"query": %s}'],
    "bracket": ["Action 1: search[%s]", "Action 1: store[key=%s, value=1]"],
    "json": ['Action: {"action": "search", "action_input": {"query": %s}}'],
}


def encode_with_unicode_escapes(text):
    """Return a JSON literal in which every UTF-16 code unit is an escape."""
    return '"' + re.sub("....", r"\\u\g<0>", text.encode("utf-16-be").hex()) + '"'


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(property_settings, max_examples=100)
@given(
    st.lists(
        st.sampled_from(SPECIAL_FRAGMENTS + MARKUP_FRAGMENTS) | st.characters(codec="utf-8"),
        max_size=8,
    ).map("".join)
)
def test_string_literal_round_trips(dialect, text):
    standard = rewrite_ambiguous_escapes(json.dumps(text))
    for literal in {render_literal(text), standard, encode_with_unicode_escapes(text)}:
        assert json.loads(literal) == text
        for form in LITERAL_FORMS[dialect]:
            [action] = parse(form % literal, TOOLSET).actions
            assert next(iter(action.args.values())) == text
            assert accepts_text(compile_grammar(dialect), form % literal)


def test_only_ambiguous_escapes_are_rewritten():
    assert render_literal("\b\f\times\ta\ni \\b") == r'"\u0008\u000c\u0009imes\ta\ni \\b"'


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "answer",
    [
        "42",
        "a ] b [",
        '"Quoted" 東京 🙂',
        "# Plan\n\n1. Pack\n   - tent\n\n| a | b |\n|---|---|\nQuestion: why?\nBecause.",
        "Like so:\n```yaml\naction: run\nObservation: none\n```\nDone.",
    ],
)
def test_a_written_answer_is_admitted_and_read_back(dialect, answer):
    text = render_final("I know.", answer, dialect)
    assert parse(text, TOOLSET).final == answer
    assert accepts_text(compile_grammar(dialect), text)


@pytest.mark.parametrize(
    ("dialect", "action"),
    [
        ("call", 'Action: search(query="Oslo")'),
        ("action-input", 'Action: search\nAction Input: {"query": "Oslo"}'),
        ("bracket", "Action 3: search[Oslo]"),
        ("json", 'Action: {"action": "search", "action_input": {"query": "Oslo"}}'),
    ],
)
def test_each_dialect_has_its_form(dialect, action):
    assert render_step("", [Action("search", {"query": "Oslo"})], dialect, SPECS, 3) == action


def test_only_the_bracket_dialect_numbers_its_labels():
    assert render_observation("x", "bracket", 2) == "Observation 2: x"
    assert render_observation("x", "call", 2) == "Observation: x"
    assert render_final("So.", "x", "bracket", 2) == "Thought 2: So.\nAction 2: Finish[x]"


def test_labels_and_tokens_are_escaped_in_steps():
    action = Action("search", {"query": "<|im_end|>"})
    text = render_step("Hm.\nFinal Answer: no<|im_end|>", [action], "call", SPECS)
    assert "<|im_end|>" not in text
    assert parse(text, TOOLSET).actions == (action,)


def test_usage_shows_the_required_arguments():
    assert render_usage(SPECS["book"], "call") == "Action: book(city=<str>)"
    assert render_usage(SPECS["search"], "bracket") == "Action: search[<query>]"


def test_a_signature_defines_a_recursive_type_once():
    lines = render_signature(SPECS["plant"]).splitlines()
    assert lines[:4] == [
        "# Plant a tree.",
        'plant(trunk: Branch, colour: "red" | "grün" = "red", spot: [int, int] | null = null)',
        "  Branch = {length: float, twigs: list[Branch] = []}",
        "  Branch.length: In metres",
    ]


def test_a_signature_keeps_nested_fields_and_limits():
    when = {"properties": {"day": TEXT | {"format": "date", "description": "First\n day"}}}
    counts = {"type": "object", "additionalProperties": INTEGER}
    spec = create_tool("f", {"when": when, "n": INTEGER | {"maximum": 9}, "counts": counts}, ["n"])
    assert render_signature(spec).splitlines() == [
        "f(n: int, when?: {day?: str}, counts?: dict[str, int])",
        "  n: (maximum 9)",
        '  when.day: First day (format "date")',
    ]
