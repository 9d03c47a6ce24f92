"""Tools with side effects in a task of questions and answers."""

import re
from itertools import count

import pytest

from tests.evals.mock_models import create_dual_mode_model
from tests.scripts import call
from textreact import annotate_tool, compare
from textreact.evals.run_directory import RunDirectory

QUESTIONS = [(f"Cancel order {number}.", "cancelled") for number in range(1, 4)]
TOOL_FILE = '''
open_orders = {1, 2, 3}

def cancel_order(order_id: int) -> str:
    """Cancel an order."""
    if order_id not in open_orders:
        return "refused"
    open_orders.remove(order_id)
    return "cancelled"
'''


def cancel_and_report(mode, messages):
    if match := re.search(r"Cancel order (\d)", messages[-1].text):
        return call("cancel_order", order_id=int(match[1]))
    return "cancelled" if "cancelled" in messages[-1].text else "refused"


def run_comparison(tools, tmp_path, **options):
    model = create_dual_mode_model(cancel_and_report)
    return compare(QUESTIONS, model=model, tools=tools, out=tmp_path / "run", **options)


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_tool_file_is_reloaded_for_each_episode(tmp_path, concurrency):
    (tmp_path / "shop.py").write_text(TOOL_FILE)
    summary = run_comparison(f"{tmp_path}/shop.py:cancel_order", tmp_path, concurrency=concurrency)
    assert [arm["correct"] for arm in summary["arms"].values()] == [3, 3]


def test_a_file_of_read_only_tools_is_loaded_once(tmp_path):
    (tmp_path / "shop.py").write_text(f"""
from textreact import annotate_tool
with open({str(tmp_path / "loads")!r}, "a") as log:
    log.write("x")

@annotate_tool(read_only=True)
def cancel_order(order_id: int) -> str:
    return "cancelled"
""")
    assert run_comparison(f"{tmp_path}/shop.py:cancel_order", tmp_path)["finished"]
    assert (tmp_path / "loads").read_text() == "x"


def test_an_edited_tool_file_is_refused_by_name(tmp_path):
    (tmp_path / "shop.py").write_text(TOOL_FILE)
    run_comparison(f"{tmp_path}/shop.py:cancel_order", tmp_path, limit=1)
    (tmp_path / "shop.py").write_text(TOOL_FILE.replace("{1, 2, 3}", "{4, 5, 6}"))
    with pytest.raises(ValueError, match="shop.py differs"):
        run_comparison(f"{tmp_path}/shop.py:cancel_order", tmp_path, limit=1)


def test_edited_documents_are_refused_by_name(tmp_path):
    options = {"tools": f"documents:{tmp_path}/notes.txt", "out": tmp_path / "run"}
    (tmp_path / "notes.txt").write_text("First version.")
    compare(QUESTIONS[:1], model=create_dual_mode_model(lambda *_: "no"), **options)
    (tmp_path / "notes.txt").write_text("Second version.")
    with pytest.raises(ValueError, match="notes.txt differs"):
        compare(QUESTIONS[:1], model=create_dual_mode_model(lambda *_: "no"), **options)


@pytest.mark.parametrize("raises", [False, True])
def test_state_that_cannot_be_reset_stops_the_run_and_its_resumption(tmp_path, raises):
    open_orders = {1, 2, 3}

    def cancel_order(order_id: int) -> str:
        if order_id not in open_orders and not raises:
            return "refused"
        open_orders.remove(order_id)
        return "cancelled"

    for _ in range(2):
        with pytest.raises(ValueError, match="'cancel_order' returned different.*Use Scenario"):
            run_comparison([cancel_order], tmp_path)
    assert [episode.correct for episode in RunDirectory(tmp_path / "run").iter_episodes()] == [True]


def test_a_transient_exception_is_not_taken_for_shared_state(tmp_path):
    call_numbers = count()

    def cancel_order(order_id: int) -> str:
        if next(call_numbers) == 0:
            raise ConnectionError("The service is down")
        return "cancelled"

    assert run_comparison([cancel_order], tmp_path)["finished"]


def test_a_destructive_tool_object_is_refused_before_it_runs(tmp_path):
    @annotate_tool(destructive=True)
    def cancel_order(order_id: int) -> str:
        raise AssertionError

    with pytest.raises(ValueError, match="destructive.*Use Scenario"):
        run_comparison([cancel_order], tmp_path)
    assert not (tmp_path / "run").exists()
