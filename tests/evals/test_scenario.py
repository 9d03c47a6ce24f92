import shutil
from dataclasses import replace

import pytest

from tests.evals import shop_scenarios
from tests.evals.mock_models import cancel_requested_order, create_dual_mode_model
from tests.evals.shop_scenarios import SCENARIOS, Shop, create_scenario
from tests.scripts import call
from textreact import Scenario, compare
from textreact.evals.run_directory import RunDirectory


def test_each_episode_has_a_new_environment_and_the_earlier_turns(tmp_path):
    model = create_dual_mode_model(cancel_requested_order)
    summary = compare(SCENARIOS, model=model, out=tmp_path)
    for name, arm in summary["arms"].items():
        assert (arm["correct"], arm["model_calls"], arm["tool_calls"]) == (2, 8, 4)
        transcript = RunDirectory(tmp_path).read_episode(name, "2").transcript
        parts = ["Cancel order 3.", "Cancelled 1 so far", "Cancel order 4,", "Cancelled 2 so far"]
        assert sorted(parts, key=transcript.index) == parts
    assert any("Cancelled 1 so far" in message.text for message in model.requests[2].messages)


def test_unrequested_side_effects_are_counted_beside_the_score(tmp_path):
    def cancel_extra_order(mode, messages):
        step = cancel_requested_order(mode, messages)
        is_extra = mode == "function" and "not 9" in messages[-1].text
        return [step, call("cancel_order", order_id=9)] if is_extra else step

    compare(SCENARIOS[:1], model=create_dual_mode_model(cancel_extra_order), out=tmp_path)
    episodes = [RunDirectory(tmp_path).read_episode(arm, "1") for arm in ("text", "function")]
    assert [(e.correct, e.side_effects) for e in episodes] == [(True, 0), (True, 1)]


@pytest.mark.parametrize(
    ("check", "outcome", "score"),
    [
        (lambda shop, runs: True, "correct", 1),
        (lambda shop, runs: 0.5, "check_failed", 0.5),
        (lambda shop, runs: None, "check_error", None),
        (lambda shop, runs: shop.cancelled[5], "check_error", None),
    ],
)
def test_the_result_of_a_check(tmp_path, check, outcome, score):
    model = create_dual_mode_model(lambda *_: "No.")
    compare([Scenario(["Hello"], Shop, check, id="a")], model=model, arms="text", out=tmp_path)
    episode = RunDirectory(tmp_path).read_episode("text", "a")
    assert (episode.outcome, episode.score, episode.side_effects) == (outcome, score, None)


def test_a_provider_error_in_a_later_turn_restarts_the_conversation(tmp_path, no_backoff):
    def fail_second_turn(mode, messages):
        if "not 9" in messages[-1].text:
            return ConnectionError("refused")
        return cancel_requested_order(mode, messages)

    options = {"arms": "text", "out": tmp_path}
    summary = compare(SCENARIOS, model=create_dual_mode_model(fail_second_turn), **options)
    assert summary["scored"] == 0
    summary = compare(SCENARIOS, model=create_dual_mode_model(cancel_requested_order), **options)
    assert (summary["arms"]["text"]["correct"], summary["arms"]["text"]["tool_calls"]) == (2, 4)


def test_a_file_of_scenarios_resumes_until_it_is_edited(tmp_path):
    path = shutil.copy(shop_scenarios.__file__, tmp_path / "shop.py")
    model = create_dual_mode_model(cancel_requested_order)
    options = {"model": model, "arms": "text", "out": tmp_path / "run"}
    compare(f"{path}:SCENARIOS", limit=1, **options)
    assert compare(f"{path}:SCENARIOS", **options)["arms"]["text"]["correct"] == 2
    assert len(model.requests) == 8
    path.write_text(path.read_text().replace("so far", "until now"))
    with pytest.raises(ValueError, match="shop.py differs"):
        compare(f"{path}:SCENARIOS", **options)


def test_a_check_with_other_expected_values_is_refused(tmp_path):
    options = {"model": create_dual_mode_model(lambda *_: "No."), "arms": "text", "out": tmp_path}
    compare(SCENARIOS[:1], **options)
    with pytest.raises(ValueError, match="the questions differ"):
        compare([replace(SCENARIOS[0], check=create_scenario(5, 6).check)], **options)


@pytest.mark.parametrize(
    ("create_task", "options", "cause"),
    [
        (lambda: [Scenario("Hello", Shop, bool)], {}, "turns='Hello' must be a list"),
        (lambda: [Scenario(["Hello"], Shop(), bool)], {}, "create_environment=.* callable"),
        (lambda: [Scenario(["Hello"], object, bool)], {}, "`tools` is not a list"),
        (lambda s=Shop(): [Scenario(["Hello"], lambda: s, bool)], {}, "same object twice"),  # noqa: B008
        (lambda: [*SCENARIOS, ("Who?", "Me")], {}, "Item 3 .* expected a Scenario"),
        (lambda: SCENARIOS, {"tools": "calculator"}, "has its own tools"),
        (lambda: SCENARIOS, {"scorer": "exact"}, "has its own scoring"),
        (lambda: "scenarios.py", {}, "file.py:name"),
    ],
)
def test_invalid_scenarios_are_rejected_before_any_model_call(
    tmp_path, create_task, options, cause
):
    model = create_dual_mode_model(cancel_requested_order)
    with pytest.raises(ValueError, match=cause):
        compare(create_task(), model=model, out=tmp_path, **options)
    assert not model.requests
