import json
import os
import signal
from collections import Counter

import pytest

from tests.evals import shop_scenarios
from tests.evals.mock_models import SUMS, cancel_requested_order, create_dual_mode_model, solve_sum
from textreact import compare

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def cluster(pytestconfig, tmp_path_factory):
    # Without this file Ray asks cloud metadata services where it runs, even with statistics off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("HOME", str(home))
        # These two keep every address on loopback, in Ray's processes and in this one.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        patch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
        ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=80 * 2**20)
        yield
        ray.shutdown()


def test_a_killed_worker_loses_and_duplicates_no_episode(cluster, tmp_path):
    def kill_worker_once(mode, messages):
        (tmp_path / f"worker-{os.getpid()}").touch()
        if "5 + 100" in messages[-1].text and mode == "text" and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return solve_sum(mode, messages)

    summary = compare(
        SUMS, model=create_dual_mode_model(kill_worker_once), out=tmp_path / "run", ray_workers=2
    )
    assert [arm["correct"] for arm in summary["arms"].values()] == [8, 8]
    records = map(json.loads, (tmp_path / "run/episodes.jsonl").open())
    assert list(Counter((r["arm"], r["question"]) for r in records).values()) == [1] * 16
    assert (tmp_path / "died").exists() and len(list(tmp_path.glob("worker-*"))) == 3
    assert compare(SUMS, model=create_dual_mode_model(solve_sum), out=tmp_path / "run") == summary


def test_a_workers_error_is_raised_unchanged(cluster, tmp_path):
    with pytest.raises(ValueError, match="^task='absent.csv' is neither a file"):
        compare("absent.csv", out=tmp_path, ray_workers=1)


@pytest.mark.parametrize("task", [shop_scenarios.SCENARIOS, f"{shop_scenarios.__file__}:SCENARIOS"])
def test_scenarios_run_on_a_worker(cluster, tmp_path, task):
    model = create_dual_mode_model(cancel_requested_order)
    summary = compare(task, model=model, out=tmp_path, ray_workers=1)
    assert [arm["correct"] for arm in summary["arms"].values()] == [2, 2]
