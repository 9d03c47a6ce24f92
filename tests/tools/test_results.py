import itertools
import json
import sqlite3
from collections import deque
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import PurePosixPath

import pytest
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, SecretStr

from tests.tools.calls import get_result_message
from textreact.tools.results import MAX_ITERATOR_ITEMS, build_result_message

CALL = {"name": "get", "args": {}, "id": "1"}
IMAGE = {"type": "image", "base64": "QUJD" * 3000, "mime_type": "image/png"}


class Color(Enum):
    RED = "red"


@dataclass
class Payment:
    amount: Decimal
    day: date
    token: str = field(default="hidden", repr=False)


class User(BaseModel):
    tags: set[str]
    password: SecretStr


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([], []),
        (None, None),
        (["a", "b"], ["a", "b"]),
        ({"é": (1, 2.5)}, {"é": [1, 2.5]}),
        ({3, 1, 2}, [1, 2, 3]),
        (deque([Color.RED, b"ab"]), ["red", "ab"]),
        ({"a": 1}.items(), [["a", 1]]),
        ({date(2025, 1, 2): range(2), 7: iter("a")}, {"2025-01-02": [0, 1], "7": ["a"]}),
        (
            Payment(Decimal("1234567890.123456789012"), date(2025, 1, 2)),
            {"amount": "1234567890.123456789012", "day": "2025-01-02"},
        ),
        (User(tags={"b", "a"}, password="x"), {"tags": ["a", "b"], "password": "**********"}),
    ],
)
def test_a_structured_value_becomes_json(value, expected):
    message = build_result_message(CALL, value)
    assert json.loads(message.content) == expected
    assert message.response_metadata["textreact"] == {"is_json": True}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", ""),
        ("[1]", "[1]"),
        ("\ud800", "?"),
        ("é".encode(), "é"),
        (b"\xff\x00", "[binary data not shown: 2 bytes]"),
        (Decimal("1.10"), "1.10"),
        (date(2025, 1, 2), "2025-01-02"),
        (PurePosixPath("/a"), "/a"),
        (Color.RED, "red"),
    ],
)
def test_a_scalar_becomes_plain_text(value, expected):
    message = build_result_message(CALL, value)
    assert (message.content, message.response_metadata) == (expected, {})


def test_a_very_long_integer_keeps_its_digits():
    assert build_result_message(CALL, 10**5000).content == "1" + "0" * 5000


def test_database_rows_keep_their_column_names():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    assert build_result_message(CALL, connection.execute("SELECT 1 AS n")).content == '[{"n": 1}]'
    connection.close()


def test_a_cycle_and_an_infinite_iterator_end():
    cycle = []
    cycle.append(cycle)
    assert build_result_message(CALL, cycle).content == "[[...]]"
    items = json.loads(build_result_message(CALL, itertools.count()).content)
    assert items[-2:] == [MAX_ITERATOR_ITEMS - 1, "[stopped reading after 100000 items]"]


@pytest.mark.parametrize(
    "value",
    [
        [{"type": "text", "from": "Ann", "text": "hello"}],
        [{"type": "text", "text": {"content": "hello"}}],
        [{"type": "json", "rows": 2}, {"type": "file", "name": "a.txt"}],
    ],
)
def test_data_that_resembles_content_blocks_arrives_whole(ask, mode, value):
    def get_messages() -> list:
        return value

    assert json.loads(get_result_message(ask, mode, get_messages).content) == value


def test_images_become_placeholders_and_stay_in_the_artifact(ask, mode):
    blocks = [IMAGE, {"type": "text", "text": "between"}, IMAGE]

    def get_images() -> list:
        return blocks

    message = get_result_message(ask, mode, get_images)
    assert message.content == "[image not shown: image/png]\nbetween\n[image not shown: image/png]"
    assert message.artifact == blocks


def test_a_tool_keeps_its_artifact(ask):
    tool = StructuredTool.from_function(
        lambda: ({1}, [2]), name="get", description="", response_format="content_and_artifact"
    )
    message = get_result_message(ask, "text", tool)
    assert (message.content, message.artifact) == ("[1]", [2])


def test_a_generator_gives_its_items(ask, mode):
    def count():
        yield from (1, 2)

    async def acount():
        for number in (1, 2):
            yield number

    def get_generator():
        return acount()

    for function in (count, acount, get_generator):
        assert get_result_message(ask, mode, function).content == "[1, 2]"


def test_an_exception_in_a_generator_is_a_failure(ask):
    def count():
        yield 1
        raise OSError("disk")

    message = get_result_message(ask, "text", count)
    assert (message.content, message.status) == ("Error: OSError: disk", "error")
