import asyncio

import pytest
from langchain_core.tools import tool

from textreact import annotate_tool
from textreact.tools.annotations import get_effect
from textreact.tools.conversion import as_tool
from textreact.tools.loading import BUILT_IN, load_tools


def create_function():
    def double(n: int) -> int:
        """Double a number."""
        return 2 * n

    return double


@pytest.mark.parametrize(
    ("hints", "expected"),
    [
        ({}, "undeclared"),
        ({"read_only": True}, "read_only"),
        ({"repeatable": True}, "repeatable"),
        ({"repeatable": True, "destructive": True}, "destructive"),
    ],
)
def test_annotation_works_on_a_function_and_above_or_below_the_tool_decorator(hints, expected):
    annotate = annotate_tool(**hints)
    assert annotate(create_function())(2) == 4
    for decorated in (
        annotate(create_function()),
        annotate(tool(create_function())),
        tool(annotate(create_function())),
        annotate(tool(annotate_tool(read_only=True)(create_function()))),
    ):
        assert get_effect(as_tool(decorated)) == expected
        assert as_tool(decorated).invoke({"n": 2}) == 4


class Account:
    @annotate_tool(read_only=True)
    def get_balance(self) -> int:
        return 5

    @annotate_tool(read_only=True)
    @staticmethod
    def get_currency() -> str:
        return "EUR"

    def pay(self, euros: int) -> int:
        return euros

    async def refund(self, euros: int) -> int:
        return -euros


def test_annotation_works_on_methods():
    account, annotate = Account(), annotate_tool(destructive=True)
    assert get_effect(as_tool(account.get_balance)) == "read_only"
    assert get_effect(as_tool(account.get_currency)) == "read_only"
    pay, refund = as_tool(annotate(account.pay)), as_tool(annotate(account.refund))
    assert get_effect(pay) == get_effect(refund) == "destructive"
    assert (pay.name, list(pay.args), pay.invoke({"euros": 3})) == ("pay", ["euros"], 3)
    assert asyncio.run(refund.ainvoke({"euros": 3})) == -3
    assert get_effect(as_tool(account.pay)) == "undeclared"


def test_contradictory_annotations_are_rejected():
    with pytest.raises(ValueError, match="read_only=True and destructive=True"):
        annotate_tool(read_only=True, destructive=True)


def test_built_in_tools_are_read_only(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTREACT_SEARXNG_URL", "http://127.0.0.1:1")
    (tmp_path / "note.txt").write_text("text")
    tools = load_tools([*BUILT_IN, f"documents:{tmp_path}"])
    assert {get_effect(loaded) for loaded in tools} == {"read_only"}
