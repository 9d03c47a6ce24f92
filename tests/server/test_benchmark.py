"""The server's benchmark."""

import asyncio

import pytest

from benchmarks.scenarios import TUNING_SETS, load_scenarios
from benchmarks.scenarios.measurement import measure_scenario
from benchmarks.scenarios.reply_cache import hash_request
from benchmarks.serve import count_failures, generate_deltas
from benchmarks.serve_scenarios import create_client, start_textreact
from tests.scripts import render_reply
from textreact import ScriptedModel


def generate_reply(messages):
    deltas = generate_deltas({"messages": [{"content": messages[-1].text}]})
    return "".join(delta["content"] for delta in deltas)


@pytest.mark.parametrize("has_result", [False, True])
def test_concurrent_requests_succeed_and_failures_are_counted(server, has_result):
    port = server.http.base_url.port
    server.serve_model(ScriptedModel(generate_reply))
    assert asyncio.run(count_failures(port, 3, 3, has_result)) == 0
    server.serve_replies()
    assert asyncio.run(count_failures(port, 3, 3, has_result)) == 3


def hash_requests(model, scenario, agent_name, client):
    """Play the reference solution of `scenario`, and return the reply cache's keys."""
    steps = [step for turn in scenario.check.turns for step in [*turn.reference, "OK."]]
    model.replies = [render_reply(step, "text") for step in steps]
    model.requests.clear()
    measure_scenario(scenario, agent_name, client)
    return [hash_request(model, r.messages, r.stop, r.kwargs) for r in model.requests]


@pytest.mark.parametrize("set_name", TUNING_SETS)
def test_serve_arm_sends_the_requests_of_agent(set_name):
    """Chat Completions cannot mark a result as an exception, so that group is left out."""
    model, groups = ScriptedModel([]), ("lookup_then_write", "follow_up", "other_language")
    with start_textreact(model) as url:
        client = create_client(url)
        for scenario in (s for s in load_scenarios(set_name) if s.group in groups):
            expected = hash_requests(model, scenario, "text", model)
            assert hash_requests(model, scenario, "plain", client) == expected, scenario.id


def test_http_error_fails_only_its_conversation():
    with start_textreact(ScriptedModel([])) as url:
        measurement, _ = measure_scenario(load_scenarios("files")[0], "plain", create_client(url))
    assert (measurement.correct, measurement.statuses) == (False, ["empty_reply"])
