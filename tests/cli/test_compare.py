import json

import pytest
from typer.testing import CliRunner

from tests.evals.mock_models import create_dual_mode_model, solve_sum
from textreact.cli import app


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Run a command beside sums.csv, with a model whose steps `decide` returns."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sums.csv").write_text("Question;Answer\nWhat is 1 + 100?;101\nAnd 2 + 100?;5\n")

    def invoke(*arguments, decide=solve_sum):
        model = create_dual_mode_model(decide)
        monkeypatch.setattr("textreact.evals.comparison.load_model", lambda *_, **__: model)
        return CliRunner().invoke(app, arguments)

    return invoke


def test_json_is_all_that_is_printed_and_report_repeats_it(run_command, tmp_path):
    result = run_command("compare", "sums.csv", "--out", "run", "--repeats", "2", "--json")
    arms = json.loads(result.stdout)["arms"]
    assert {name: (arm["n"], arm["correct"], arm["pass_k"]["2"]) for name, arm in arms.items()} == {
        "text": (4, 2, 0.5),
        "function": (4, 2, 0.5),
    }
    (tmp_path / "run/report.html").unlink()
    assert run_command("report", "run", "--json").stdout == result.stdout
    assert (tmp_path / "run/report.html").exists()


def test_the_table_the_verdict_and_the_default_directory(run_command):
    result = run_command("compare", "sums.csv")
    assert result.exit_code == 0
    assert "1/2" in result.stdout and "The data cannot tell text and function" in result.stdout
    assert "runs/sums/report.html" in result.stderr


def test_an_unfinished_run_fails_and_its_cause_stays_text(run_command, no_backoff):
    result = run_command("compare", "sums.csv", decide=lambda *_: RuntimeError("\x1b[2J[red]down"))
    assert result.exit_code == 1
    assert "unfinished" in result.stderr and "\\x1b[2J[red]down" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["compare", "absent.csv"], "neither a file"), (["report", "."], "not a run directory")],
)
def test_bad_input_is_one_line(run_command, arguments, cause):
    result = run_command(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_a_servers_password_is_not_stored_but_another_server_is_refused(run_command, tmp_path):
    run_command("compare", "sums.csv", "--base-url", "http://me:hunter2@127.0.0.1:1/v1?key=hunter2")
    assert not any(b"hunter2" in file.read_bytes() for file in (tmp_path / "runs/sums").iterdir())
    result = run_command("compare", "sums.csv", "--base-url", "http://127.0.0.1:2/v1")
    assert "server was '127.0.0.1:1' and is now '127.0.0.1:2'" in result.stderr
