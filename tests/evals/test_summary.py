import json

import pytest
from typer.testing import CliRunner

from tests.evals.model_runs import MODELS, run_three_models, update_manifest
from textreact.cli import app
from textreact.evals.report import write_report

GRANITE, LLAMA, GEMMA = MODELS


@pytest.fixture
def summary(tmp_path):
    return run_three_models(tmp_path)


def test_each_model_has_a_verdict_corrected_over_the_text_function_tests(summary):
    primary = [pair for pair in summary["pairs"] if pair["family"] == "primary"]
    assert [(p["a"], p["b"]) for p in primary] == [(f"text@{m}", f"function@{m}") for m in MODELS]
    # 12 and 6 discordant questions. Holm's method multiplies by 3 and 2, not by 15 and 14.
    expected = [3 * 2 / 2**12, 2 * 2 / 2**6, 1]
    assert [pair["p_corrected"] for pair in primary] == pytest.approx(expected)
    assert {pair["family_size"] for pair in summary["pairs"][3:]} == {12}
    granite, llama, gemma = summary["verdict"].splitlines()
    assert granite.startswith(f"{GRANITE}: text beats function by 40.0 points")
    assert llama.startswith(f"{LLAMA}: The data cannot tell function and text apart")
    assert gemma == f"{GEMMA}: {summary['model_verdicts'][GEMMA]}"


def test_side_effects_and_unclear_answers_are_counted(summary):
    text, function = (summary["arms"][f"{mode}@{GRANITE}"] for mode in ("text", "function"))
    assert (text["side_effects"], function["side_effects"]) == (0, 4)
    assert (text["unclear"], text["failures"]) == (1, {"wrong_answer": 5, "unclear": 1})
    assert summary["notes"][0].startswith("Unclear answers (6)")


def test_unsupported_arm_is_excluded_and_explained(tmp_path, summary):
    update_manifest(tmp_path, unsupported={f"function@{GEMMA}": "No tool calling."})
    summary = write_report(tmp_path)
    assert (summary["finished"], summary["planned"], len(summary["pairs"])) == (True, 150, 10)
    assert summary["pairs"][0]["family_size"] == 2
    expected = "text got 15 of 30 right (50.0%). function is unsupported."
    assert summary["model_verdicts"][GEMMA] == expected
    assert f"function@{GEMMA} is unsupported: No tool calling." in summary["notes"]


def test_change_of_served_model_is_noted(tmp_path, summary):
    update_manifest(
        tmp_path, served_models={f"text@{GEMMA}": ["v1", "v2"], f"text@{LLAMA}": ["v1"]}
    )
    [note] = [note for note in write_report(tmp_path)["notes"] if "served" in note]
    assert note == f"The served model of text@{GEMMA} changed during the run: v1, v2."


def test_cost_uses_each_models_price(tmp_path, summary):
    assert {arm["cost"] for arm in summary["arms"].values()} == {None}
    update_manifest(tmp_path, prices={f"text@{GRANITE}": {"input": 1, "output": 0}})
    prices = ["--price", f"{LLAMA}=2,10,0.5", "--price", "gemma3:4b=0,0"]
    result = CliRunner().invoke(app, ["report", str(tmp_path), "--json", *prices])
    costs = [arm["cost"] for arm in json.loads(result.stdout)["arms"].values()]
    llama_cost = 30 * (6_000 * 2 + 4_000 * 0.5 + 500 * 10) / 1e6
    assert costs == pytest.approx([0.3, None, llama_cost, llama_cost, 0, 0])


@pytest.mark.parametrize(
    ("price", "cause"),
    [
        *((price, "must be") for price in ("3", "1,x", "-1,2", "nan,1", "1,2,3,4")),
        ("gpt=1,2", "names the model 'gpt'"),
    ],
)
def test_invalid_price_is_rejected(tmp_path, summary, price, cause):
    with pytest.raises(ValueError, match=cause):
        write_report(tmp_path, price)


def test_terminal_tables_truncate_nothing(tmp_path, summary):
    result = CliRunner().invoke(app, ["report", str(tmp_path), "--price", "1,2"])
    assert "…" not in result.stdout
    assert all(text in result.stdout for text in ("24/30", "effects", "0.3300", "text beats"))
