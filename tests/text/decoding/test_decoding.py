import ast
import json
import re
from itertools import permutations
from random import Random

import pytest
from llguidance import LLMatcher
from llguidance.gbnf_to_lark import gbnf_to_lark

from tests.text.writing import (
    DIALECTS,
    FLAT,
    INTEGER,
    SPECS,
    TEXT,
    accepts_text,
    compile_grammar,
    create_matcher,
    create_tool,
    sample_from_grammar,
)
from textreact.evals.tasks.bfcl_data import convert_to_json_schema
from textreact.text.decoding import MAX_ACTIONS, decoding_grammar
from textreact.text.parsing.parser import parse
from textreact.text.prompting.render import render_signature, render_step
from textreact.text.toolset import Toolset
from textreact.text.types import Action, ToolSpec

TOOLSET = Toolset(SPECS.values())
VOCABULARY = [
    *'"""\'()[]]{}},,:=.-*#<`07é東 \n\n',
    *("\\n", '\\"', "\\u00e9", "1.5", "true", "None", "null", " word", "```", "- "),
    *("Thought:", "Action", "\nAction: ", "Action: ", "Observation", "\nFinal Answer: ", "Finish["),
    *SPECS,
    *(f'"{name}"' for name in SPECS),
    "(no such tool)",
]


@pytest.mark.parametrize(
    "text",
    [
        "Action: now()",
        " Thought: At 10:30, take action; the answer is \\frac{a}{2} < 3.\n\nAction: now()\n",
        "Action: book('Oslo', ['A', \"B\"], cot=True)",
        'Action: book(cot = false,"from-date"="x", city="Oslo", guests=None)',
        'Action: math.add(\n    b=-1.5e3,\n    a=2\n)\n\nAction: search("Observation: \\"x\\"")',
        "Action: now()\nObservation:",
        "\n".join(["Action: now()"] * MAX_ACTIONS),
        "Thought: Done.\nFinal Answer:\n" + "Action films, line after line.\n" * 300,
    ],
    ids=lambda text: text[:30],
)
def test_valid_step_is_admitted(text):
    assert accepts_text(compile_grammar("call"), text)
    assert parse(text, TOOLSET).error is None


@pytest.mark.parametrize(
    "text",
    [
        "Just words.",
        "Thought: And no step.",
        'Action: translate("x")',
        "Action: search()",
        "Action: search(5)",
        'Action: search(query="a", query="b")',
        'Action: search("a", query="b")',
        'Action: search(text="a")',
        "Action: math.add(1.5, 2)",
        'Action: plant(trunk={"length": 1}, colour="blue")',
        'Action: plant(trunk={"length": 1, "twigs": [{}]})',
        'Action: search("\\ud800")',
        "Action: now()\nObservation: noon",
        "Action: now()\nFinal Answer: noon",
        "Thought: So.\nObservation: noon\nFinal Answer: noon",
        "Thought: So. **OBSERVATION 2** : noon\nFinal Answer: noon",
        "Thought: <tool_call>\nFinal Answer: noon",
        'Thought: {"name": "now"}\nFinal Answer: noon',
        "Final Answer: noon\nObservation: noon",
        "Final Answer: noon\n1. **Final answer:** one",
        "Final Answer: ",
        "Thought:" + " on" * 251 + "\nAction: now()",
        "Thought: " + "a" * 99 + "\nAction: now()",
        "Action: math.add(1, " + "1" * 41 + ")",
        "Action: now(\n\n\n)",
        "Final Answer: a\n\n\n\nb",
        "\n".join(["Action: now()"] * (MAX_ACTIONS + 1)),
    ],
    ids=lambda text: text[:40],
)
def test_invalid_step_is_rejected(text):
    assert not accepts_text(compile_grammar("call"), text)


@pytest.mark.parametrize("label", ["Thought:", "Thought 1:", "Final Answer:"])
def test_a_model_that_runs_on_into_a_question_is_stopped(label):
    text = f"Final Answer: 4\n\nQuestion: And next?\n{label}"
    assert accepts_text(compile_grammar("call"), text)
    assert not accepts_text(compile_grammar("call"), text + " 5")
    assert parse(text, TOOLSET).final == "4"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_unknown_tool_name_is_not_forced_into_a_known_name(dialect):
    names = {"action-input": "search_mail\n", "json": '{"action": "search_mail",'}
    miss = f"Action: {names.get(dialect, 'search_mail')}(no such tool)\n"
    call = render_step("Then this.", [Action("now", {})], dialect, SPECS)
    assert accepts_text(compile_grammar(dialect), miss + call)
    assert parse(miss + call, TOOLSET).actions == (Action("now", {}),)
    assert accepts_text(compile_grammar(dialect), miss * 2 + "Final Answer: I cannot.")
    assert not accepts_text(compile_grammar(dialect), miss * 2 + call)
    assert not accepts_text(compile_grammar(dialect), miss.replace("search_mail", "1.") + call)
    assert not accepts_text(compile_grammar(dialect), miss + "Final Answer: I cannot.")
    assert not accepts_text(compile_grammar(dialect), miss.replace("_mail", "") + call)


@pytest.mark.parametrize(
    ("start", "acts", "answers"),
    [
        (lambda: compile_grammar("call", "action"), True, False),
        (lambda: compile_grammar("call", "answer"), False, True),
        (lambda: create_matcher(decoding_grammar([], "call")), False, True),
    ],
)
def test_allow_restricts_the_reply(start, acts, answers):
    assert accepts_text(start(), "Action: now()") == acts
    assert accepts_text(start(), "Final Answer: x") == answers


@pytest.mark.parametrize(
    ("thought", "expected"),
    [
        ("To do: read a.txt at 14:30 for 1,200 €. I need it", True),
        ("To do: 读. I need", True),
        ("To do: read it, but I cannot. I need it", False),
        ("To do: read it. I cannot", False),
        ("To do:. I need it", False),
    ],
)
def test_an_opening_can_leave_a_clause_free(thought, expected):
    start = create_matcher(decoding_grammar(FLAT, "call", opening="To do: ... I need"))
    assert accepts_text(start, f"Thought: {thought}\nFinal Answer: No") == expected


def test_a_thought_can_be_given_its_opening():
    start = create_matcher(decoding_grammar(FLAT, "call", opening="I need"))
    assert accepts_text(start, "Thought: I need the time.\nAction: now()")
    assert not accepts_text(start, "Thought: Hm.\nAction: now()")
    assert not accepts_text(start, "Action: now()")


@pytest.mark.parametrize("count", [4, 9])
def test_arguments_come_in_any_order(count):
    start = create_matcher(
        decoding_grammar(
            [create_tool("f", dict.fromkeys("abcdefghi"[:count], INTEGER), "bc")], "call"
        )
    )
    for names in permutations("abcd", 3):
        text = f"Action: f({', '.join(f'{name}=1' for name in names)})"
        assert accepts_text(start, text) == ({"b", "c"} <= set(names))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_many_required_arguments_come_in_any_order(dialect):
    spec = create_tool("f", dict.fromkeys("abcdefg", INTEGER), "abcdef")
    start = create_matcher(decoding_grammar([spec], dialect))
    for names, is_admitted in [("fedcba", True), ("cgafbed", True), ("abcde", False)]:
        text = render_step("", [Action("f", dict.fromkeys(names, 1))], dialect, {"f": spec})
        assert accepts_text(start, text) == is_admitted


def test_positional_arguments_are_admitted_only_where_the_order_is_unambiguous():
    spec = create_tool("f", dict.fromkeys("abc", INTEGER), "acb")
    start = create_matcher(decoding_grammar([spec], "call"))
    assert accepts_text(start, "Action: f(1, b=2, c=3)")
    assert not accepts_text(start, "Action: f(1, 2, 3)")


@pytest.mark.parametrize("chat_model", [False, True])
def test_only_a_chat_model_may_write_speaker_labels(chat_model):
    start = create_matcher(decoding_grammar(FLAT, "call", chat_model=chat_model))
    assert accepts_text(start, "Final Answer: Dialogue\n\nHuman: hi") == chat_model


def evaluate_node(node):
    if isinstance(node, ast.Name):
        return json.loads(node.id)
    if isinstance(node, ast.List):
        return [evaluate_node(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        return dict(
            zip(map(evaluate_node, node.keys), map(evaluate_node, node.values), strict=True)
        )
    return ast.literal_eval(node)


def parse_with_stdlib(text, dialect):
    """Parse an admitted reply with `ast` and `json` into an answer or a list of calls."""
    missing = r'(?!Finish\[)(\{"action": ?")?[\w.-]+"?[ ,\[\n]?\(no such tool\)'
    text = re.sub(rf"(?m)^ ?Action[ \d]*: {missing}$", "", text)
    label = re.search(r"(?m)^ ?(Final Answer|Action[ \d]*):", text)
    if label[1] == "Final Answer":
        return text[label.end() :].strip()
    steps = re.split(r"(?m)^ ?(?:Observation|Thought|Final Answer)[ \d]*:\Z", text[label.end() :])
    if steps[0].startswith(" Finish["):
        return text[label.end() :].strip()[len("Finish[") : -1].strip()
    calls = [
        parse_call_with_stdlib(c.strip(), dialect) for c in re.split(r"\nAction[ \d]*:", steps[0])
    ]
    return calls[0][1] if calls[0][0] == "Final Answer" else calls


def parse_call_with_stdlib(text, dialect):
    if dialect == "json":
        return tuple(json.loads(text).values())
    name, rest = re.match(r"(?s)([\w.]+)(.*)", text).groups()
    if dialect == "action-input":
        return name, json.loads(rest.partition(":")[2])
    name, inside = name.lower(), re.sub(r"""["']from-date["'](?= ?=)""", "from_date", rest[1:-1])
    if dialect == "bracket" and name == "search" and not re.match(r"""["']|query ?=""", inside):
        return name, {"query": inside.strip()}
    call = ast.parse(f"f({inside})").body[0].value
    args = dict(zip(SPECS[name].parameters["properties"], call.args, strict=False))
    args |= {item.arg.replace("_", "-"): item.value for item in call.keywords}
    return name, {key: evaluate_node(node) for key, node in args.items()}


def remove_nulls(value):
    if isinstance(value, dict):
        return {key: remove_nulls(item) for key, item in value.items() if item is not None}
    return [remove_nulls(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("dialect", DIALECTS)
def test_admitted_reply_parses_as_in_stdlib(dialect):
    random, refused = Random(1), []
    for allow in ["any", "action"] * 40:
        text = sample_from_grammar(compile_grammar(dialect, allow), VOCABULARY, random)
        reply, expected = parse(text, TOOLSET), parse_with_stdlib(text, dialect)
        if reply.error:
            refused.append(text)
        elif isinstance(expected, str):
            # The parser drops a stray fence at the very end.
            assert reply.final in (expected, expected.removesuffix("```").rstrip()), text
        else:
            read = [(action.tool, remove_nulls(action.args)) for action in reply.actions]
            assert read == [(name, remove_nulls(args)) for name, args in expected], text
    # Where quotation marks and brackets interleave in bare text, the parser declines to guess.
    assert len(refused) <= (4 if dialect == "bracket" else 0), refused


@pytest.mark.parametrize("dialect", DIALECTS)
def test_gbnf_and_lark_are_equivalent(dialect):
    # Without recursion, llguidance reads the GBNF as one regular expression, free of any lexer.
    lark = create_matcher(decoding_grammar(FLAT, dialect))
    gbnf = create_matcher(gbnf_to_lark(decoding_grammar(FLAT, dialect, syntax="gbnf")))
    random = Random(2)
    for writer, reader in [(lark, gbnf), (gbnf, lark)] * 15:
        text = sample_from_grammar(writer, VOCABULARY, random)
        assert accepts_text(reader, text), text


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"type": ["integer", "null"]}, "null", '"1"'),
        ({"type": "string", "nullable": True}, "null", "1"),
        ({"oneOf": [INTEGER, {"const": "all"}]}, '"all"', '"some"'),
        ({"enum": [1, 10, [2], {"a": None}]}, '{"a": null}', "11"),
        ({"enum": ['a"\\\n\x7f']}, json.dumps('a"\\\n\x7f'), '"a"'),
        ({"allOf": [{"properties": {"a": TEXT}}, {"required": ["a"]}]}, '{"a": ""}', "{}"),
        ({"type": "object", "additionalProperties": INTEGER}, '{"k": 1}', '{"k": "1"}'),
        ({"type": "object", "patternProperties": {"^a": {}}}, '{"a": [1]}', "[]"),
        ({"type": "array", "items": [INTEGER, TEXT]}, '[1, "a"]', "[1, 2]"),
        ({"type": "array", "items": TEXT, "enum": ["a"], "uniqueItems": True}, '["a"]', '"a"'),
        ({"type": "integer", "maximum": 100, "not": {"const": 3}}, "150", "1.5"),
        ({"$ref": "#/properties/x"}, "[{}]", "x"),
        ({"$ref": "other.json#/missing"}, "true", "x"),
        ({"type": "array", "items": {"$ref": "#"}}, '[{"x": []}]', "[1]"),
        ({"type": "decimal"}, "1.5", "x"),
        (True, '"x"', "x"),
    ],
)
def test_unusual_schemas_constrain_types_or_admit_any_value(schema, valid, invalid):
    spec = create_tool("f", {"x": schema}, "x")
    start = create_matcher(decoding_grammar([spec], "call", allow="action"))
    assert accepts_text(start, f"Action: f(x={valid})")
    assert not accepts_text(start, f"Action: f(x={invalid})")
    assert render_signature(spec).startswith("f(x: ")


def test_two_hundred_tools():
    specs = [
        create_tool(f"app{n % 9}__get-item_{n}", {f"p{n}_{i}": TEXT for i in range(n % 12)})
        for n in range(200)
    ]
    start = create_matcher(decoding_grammar(specs, "call"))
    assert accepts_text(start, 'Action: app1__get-item_199(p199_6="a", p199_0="b")')


@pytest.mark.parametrize("dialect", ["call", "action-input", "bracket", "json"])
def test_long_names_and_deep_schemas_compile(dialect):
    schema = {"type": "string"}
    for level in range(20):
        fields = {"x" * 100: {"type": "array", "items": schema}, f"n{level}": {"type": "integer"}}
        schema = {"type": "object", "properties": fields}
    grammar = decoding_grammar([ToolSpec("look_up_" * 16, "", schema)], dialect)
    assert LLMatcher.validate_grammar(grammar) == ""


def test_every_bfcl_schema_compiles(shared):
    schemas = {
        json.dumps(function["parameters"]): function["parameters"]
        for path in sorted((shared / "data/bfcl").glob("*.json"))
        for line in path.read_text("utf-8").splitlines()
        for function in json.loads(line)["function"]
    }
    specs = [
        ToolSpec(f"f{n}", "", convert_to_json_schema(s)) for n, s in enumerate(schemas.values())
    ]
    assert len(specs) > 1000
    for first in range(0, len(specs), 200):
        grammar = decoding_grammar(specs[first : first + 200], "call")
        assert LLMatcher.validate_grammar(grammar) == ""
