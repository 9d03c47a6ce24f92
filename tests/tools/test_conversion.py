import random
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum

import pytest
from langchain_core.tools import ToolException, tool
from pydantic import BaseModel

from tests.scripts import create_scripted_agent
from tests.tools.calls import get_result_message
from textreact import Action, Agent, ScriptedModel
from textreact.tools.conversion import as_tool, get_tool_spec

NAMES = [
    *["args", "kwargs", "callbacks", "run_manager", "config", "runtime", "self", "cls", "_id"],
    *["schema", "json", "copy", "model_config", "model_dump", "Config", "title", "description"],
    *["type", "properties", "input", "name", "state", "tool_call_id", "größe", "名前", "amount"],
]
DIGITS = "1234567890.123456789012"


class Priority(Enum):
    LOW = "low"
    HIGH = "high"


class Item(BaseModel):
    price: Decimal
    priority: Priority


# An annotation, the JSON value that the model writes, and the value that the tool must receive.
VALUES = [
    (str, 'a "b"\n', 'a "b"\n'),
    (int, 2**70, 2**70),
    (bool, False, False),
    (float, 0.1, 0.1),
    (Decimal, DIGITS, Decimal(DIGITS)),
    (Decimal, 0.1, Decimal("0.1")),
    (Decimal | None, None, None),
    (list[Decimal], [DIGITS, 5], [Decimal(DIGITS), Decimal(5)]),
    (date, "2024-02-29", date(2024, 2, 29)),
    (datetime, "2024-02-29T10:00:00Z", datetime(2024, 2, 29, 10, tzinfo=UTC)),
    (Priority, "high", Priority.HIGH),
    (Item, {"price": DIGITS, "priority": "low"}, Item(price=DIGITS, priority="low")),
    (dict[str, int], {"args": 1}, {"args": 1}),
]


def create_recorder(annotations, is_async, calls):
    namespace = {"calls": calls}
    source = f"def record({', '.join(annotations)}):\n 'Record.'\n calls.append(dict(locals()))"
    exec("async " * is_async + source, namespace)
    namespace["record"].__annotations__ = annotations
    return namespace["record"]


@pytest.mark.filterwarnings("ignore:Field name")
@pytest.mark.parametrize("seed", range(9))
def test_arguments_arrive_with_their_names_and_types(ask, mode, seed):
    rng = random.Random(f"{seed} {mode}")
    names = [*NAMES[seed::9], rng.choice(NAMES)]
    values = {name: rng.choice(VALUES) for name in names}
    calls = []
    record = create_recorder({n: v[0] for n, v in values.items()}, rng.random() < 0.5, calls)
    # LangChain's decorator raises an exception for these names.
    if rng.random() < 0.5 and not {"model_config", "model_dump", "Config"} & values.keys():
        record = tool(record)
    arguments = {name: value[1] for name, value in values.items()}
    agent = create_scripted_agent(mode, [Action("record", arguments), "ok"], [record])
    run = ask(agent, f"Record {arguments}")
    assert calls == [{n: v[2] for n, v in values.items()}], run.transcript
    assert all(type(calls[0][n]) is type(v[2]) for n, v in values.items())


def test_a_decimal_literal_keeps_every_digit(ask):
    def pay(amount: Decimal) -> bool:
        return amount == Decimal(DIGITS)

    agent = Agent(ScriptedModel([f"Action: pay({DIGITS})", "Final Answer: ok"]), [pay])
    assert ask(agent, f"Pay {DIGITS}").steps[0].observations == ["true"]


def find(limit: int, /, _id: str = "a", _cache={}, callbacks=None):  # noqa: B006
    """Find a record.

    Args:
        limit: The maximum count.
        _id: The record's key.
    """
    return limit, _id


def test_reserved_names_keep_their_descriptions_and_private_defaults_stay_hidden(ask):
    spec = get_tool_spec(as_tool(find))
    assert spec.description == "Find a record."
    assert spec.parameters["required"] == ["limit"]
    assert spec.parameters["properties"] == {
        "limit": {"type": "integer", "description": "The maximum count."},
        "_id": {"type": "string", "description": "The record's key.", "default": "a"},
    }
    assert get_result_message(ask, "text", find, {"limit": 2}).content == '[2, "a"]'


def test_a_validation_error_names_the_real_parameter():
    with pytest.raises(ToolException, match="^_id: "):
        as_tool(find).invoke({"limit": 1, "_id": []})
