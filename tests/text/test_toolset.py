from decimal import Decimal

import pytest
from pydantic import TypeAdapter

from textreact.text.parsing.parser import parse
from textreact.text.prompting.render import render_signature
from textreact.text.toolset import Toolset
from textreact.text.types import Action, ToolSpec

POINT = {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}
LABEL = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
TREE = {"properties": {"n": {"type": "integer"}, "kids": {"items": {"$ref": "#/$defs/Tree"}}}}


def create_toolset(schema):
    parameters = {"properties": {"v": schema}, "$defs": {"Point": POINT, "Tree": TREE}}
    return Toolset([ToolSpec("f", "", parameters)])


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"$ref": "#/$defs/Point"}, '{"x": "1"}', {"x": 1}),
        ({"$ref": "#/$defs/Tree"}, '{kids: [{n: "2"}]}', {"kids": [{"n": 2}]}),
        ({"anyOf": [POINT, LABEL]}, "{id: 7}", {"id": "7"}),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "None", None),
        ({"type": ["integer", "string"]}, '"7"', "7"),
        ({"type": "string", "nullable": True}, "null", None),
        ({"type": "number"}, '"2.5"', 2.5),
        ({"type": "integer"}, str(2**70), 2**70),
        ({"type": "string"}, '"\\ud800"', "\ud800"),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "abc", "abc"),
        ({"type": "string", "enum": ["Celsius", "Kelvin"]}, "celsius", "Celsius"),
        ({"enum": ["1", "2"]}, "1", "1"),
        (
            {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]},
            "(1, '2')",
            ["1", 2],
        ),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, "{a: '1'}", {"a": 1}),
        ({}, "[1, 2.5, true, 007, a b]", [1, 2.5, True, "007", "a b"]),
    ],
)
def test_a_value_takes_its_schemas_type(schema, written, value):
    [action] = parse(f"Action: f(v={written})", create_toolset(schema)).actions
    assert repr(action.args["v"]) == repr(value)


@pytest.mark.parametrize(
    ("schema", "value", "kind"),
    [
        ({"type": "number"}, float("nan"), "bad-type"),
        ({"type": "number"}, "Infinity", "bad-type"),
        ({"type": "integer"}, "9" * 5000, "bad-type"),
        ({"type": "integer"}, "007", "bad-type"),
        ({"type": "integer", "minimum": 1}, 0, "bad-type"),
        ({"type": "boolean"}, 1, "bad-type"),
        ({"enum": ["a"]}, "b", "bad-type"),
        (POINT, {}, "missing-argument"),
        (POINT, {"x": 1, "y": 2}, "unknown-argument"),
    ],
)
def test_invalid_value_gives_short_error(schema, value, kind):
    error = create_toolset(schema).bind("f", {"v": value})
    assert (error.kind, error.tool) == (kind, "f")
    assert len(error.message) < 250


DIGITS = "1234567890.123456789012"
DECIMAL = TypeAdapter(Decimal).json_schema()


@pytest.mark.parametrize(
    "form",
    [
        "Action: f(v=%s)",
        "Action: f(%s)",
        "Action: f[%s]",
        "Action: f\nAction Input: %s",
        'Action: f\nAction Input: {"v": %s}',
        'Action: {"action": "f", "action_input": {"v": %s}}',
        "<function=f><parameter=v>%s</parameter></function>",
    ],
)
def test_decimal_parameter_keeps_every_digit(form):
    assert parse(form % DIGITS, create_toolset(DECIMAL)).actions == (Action("f", {"v": DIGITS}),)


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (DECIMAL, Decimal(DIGITS), DIGITS),
        (DECIMAL, Decimal("1.00000000000000000001e-7"), "0.000000100000000000000000001"),
        (DECIMAL, Decimal("0.1"), 0.1),
        ({"type": "string"}, Decimal(DIGITS), DIGITS),
        ({"type": "number"}, Decimal(DIGITS), float(DIGITS)),
        ({"anyOf": [{"type": "number"}, {"const": "all"}]}, Decimal(DIGITS), float(DIGITS)),
        ({"type": "integer"}, Decimal("12345678901234567890.0"), 12345678901234567890),
        ({}, {"a": [Decimal(DIGITS)]}, {"a": [DIGITS]}),
    ],
)
def test_bind_converts_decimals_to_json_data(schema, value, expected):
    assert repr(create_toolset(schema).bind("f", {"v": value}).args["v"]) == repr(expected)


def test_positional_values_follow_the_signature_order():
    properties = {
        "limit": {"type": "integer"},
        "owner": {"type": "string"},
        "repo": {"type": "string"},
    }
    spec = ToolSpec("f", "", {"properties": properties, "required": ["repo", "owner"]})
    assert render_signature(spec) == "f(repo: str, owner: str, limit?: int)"
    expected = Action("f", {"repo": "a", "owner": "b", "limit": 3})
    assert parse('Action: f("a", "b", 3)', [spec]).actions == (expected,)


def test_positional_values_that_fit_two_orders_are_rejected():
    properties = dict.fromkeys(["branch", "owner"], {"type": "string"})
    spec = ToolSpec("f", "", {"properties": properties, "required": ["owner", "branch"]})
    assert parse('Action: f("ana", "main")', [spec]).error.kind == "malformed"
    expected = Action("f", {"owner": "ana", "branch": "main"})
    assert parse('Action: f("ana", branch="main")', [spec]).actions == (expected,)


def test_defaults_are_left_to_the_tool():
    assert create_toolset({"type": "integer", "default": 3}).bind("f", {"v": None}) == Action(
        "f", {}
    )


def test_ambiguous_tool_name_is_unknown():
    tools = Toolset([{"name": "get_user"}, {"name": "getUser"}, {"name": "a.list"}])
    assert tools.bind("getUser", {}) == Action("getUser", {})
    assert tools.bind("A_List", {}) == Action("a.list", {})
    assert tools.bind("Get User", {}).kind == tools.bind("list", {}).kind == "unknown-tool"


def test_invalid_tools_raise_value_error():
    with pytest.raises(ValueError, match="Two tools"):
        Toolset([{"name": "a"}, {"name": "a"}])
    for schema in ({"$ref": "http://127.0.0.1:9/schema"}, {"type": "dict"}):
        with pytest.raises(ValueError, match="schema of 'f'"):
            create_toolset(schema).bind("f", {"v": 1})


def test_pattern_that_backtracks_without_end_does_not_hang():
    schema = {"properties": {"a": {"type": "string", "pattern": "^(a|aa)+$"}}}
    toolset = Toolset([{"name": "f", "parameters": schema}])
    assert toolset.bind("f", {"a": "b"}).kind == "bad-type"
    assert toolset.bind("f", {"a": "a" * 200 + "!"}).args == {"a": "a" * 200 + "!"}


def test_self_referential_schema_is_an_invalid_schema():
    schema = {"properties": {"a": {"$ref": "#/properties/a"}}}
    with pytest.raises(ValueError, match="schema of 'f' is not valid"):
        Toolset([{"name": "f", "parameters": schema}]).bind("f", {"a": 1})
