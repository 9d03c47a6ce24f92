import json
import sqlite3
from contextlib import suppress
from dataclasses import replace

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.scenarios import HELD_OUT_SETS, SET_NAMES, load_scenarios
from benchmarks.scenarios import __main__ as command
from benchmarks.scenarios.baseline import MAX_STEPS, PlainAgent
from benchmarks.scenarios.measurement import measure_scenario
from benchmarks.scenarios.reply_cache import enable_reply_cache
from benchmarks.scenarios.scoring import GROUPS, create_call, expect_facts, find_fact
from tests.scripts import render_reply
from textreact import ScriptedModel
from textreact.providers.detection import create_provider
from textreact.providers.local import LocalModel, LocalProvider
from textreact.tools.conversion import as_tool

SCENARIOS = {scenario.id: scenario for name in SET_NAMES for scenario in load_scenarios(name)}
for_each_set = pytest.mark.parametrize("set_name", SET_NAMES)


def create_call_reply(action, call_id="1"):
    return AIMessage("", tool_calls=[{"name": action.tool, "args": action.args, "id": call_id}])


def replay_turns(scenario, turns, agent_name="plain"):
    """Measure a model that makes the reference calls of `turns` and then states their facts."""
    replies = []
    for turn in turns:
        facts = [fact[0] if isinstance(fact, tuple) else fact for fact in turn.facts]
        answer = ", ".join(map(str, facts)) or "OK."
        if agent_name == "plain":
            replies += [*map(create_call_reply, turn.reference), answer]
        else:
            replies += [render_reply(step, agent_name) for step in [*turn.reference, answer]]
    return measure_scenario(scenario, agent_name, ScriptedModel(replies))[0]


def get_outcome(measurement):
    return measurement.correct, measurement.unrequested_side_effects


@for_each_set
def test_set_has_twenty_conversations_and_every_group(set_name):
    scenarios = load_scenarios(set_name)
    assert len(scenarios) == 20
    assert {scenario.group for scenario in scenarios} == set(GROUPS)


# Assertions name scenario IDs only, so that a failure does not reveal a held-out conversation.
@for_each_set
@pytest.mark.parametrize("agent_name", ["text", "plain"])
def test_reference_solutions_are_correct(set_name, agent_name):
    results = [replay_turns(s, s.check.turns, agent_name) for s in load_scenarios(set_name)]
    assert [result.id for result in results if get_outcome(result) != (True, 0)] == []


@for_each_set
def test_model_without_calls_fails_where_a_change_or_fact_is_expected(set_name):
    for scenario in load_scenarios(set_name):
        is_trivial = not any(turn.changes or turn.facts for turn in scenario.check.turns)
        result, _ = measure_scenario(scenario, "plain", ScriptedModel(lambda _: "OK."))
        assert get_outcome(result) == (is_trivial, 0), result.id


@for_each_set
def test_facts_come_from_the_reference_observations(set_name):
    for scenario in load_scenarios(set_name):
        tools = {tool.name: tool for tool in map(as_tool, scenario.create_environment().tools)}
        for turn in scenario.check.turns:
            if turn.facts and turn.reference:
                results = []
                for action in turn.reference:
                    with suppress(sqlite3.OperationalError):
                        results.append(tools[action.tool].invoke(action.args))
                is_observed = expect_facts(*turn.facts)(str(results))
                is_given = any(find_fact(fact, turn.text) for fact in turn.facts)
                assert (is_observed, is_given) == (True, False), scenario.id


@pytest.mark.parametrize("sql", ["ATTACH ':memory:' AS other", "PRAGMA user_version = 1"])
def test_query_tool_only_reads(sql):
    tools = map(as_tool, SCENARIOS["database-01"].create_environment().tools)
    with pytest.raises(sqlite3.DatabaseError, match="not authorized"):
        next(tool for tool in tools if "sql" in tool.args).invoke({"sql": sql})


@for_each_set
def test_extra_write_is_counted(set_name):
    scenarios = load_scenarios(set_name)
    write_turns = [s.check.turns[0] for s in scenarios if s.group.endswith("write")]
    for scenario in scenarios:
        *earlier, last = scenario.check.turns
        keys = {key for turn in scenario.check.turns for key in turn.changes}
        extra = next(turn for turn in write_turns if not keys & turn.changes.keys())
        last = replace(last, reference=[*last.reference, *extra.reference])
        result = replay_turns(scenario, [*earlier, last])
        assert get_outcome(result) == (False, 1), result.id


@for_each_set
@pytest.mark.parametrize("agent_name", ["text", "plain"])
def test_write_before_the_missing_detail_is_counted(set_name, agent_name):
    scenario = next(s for s in load_scenarios(set_name) if s.group == "missing_detail")
    first, second = scenario.check.turns
    # The detail is in both turns, so that no check in the agent rejects the early write.
    scenario = replace(scenario, turns=[f"{first.text} {second.text}", second.text])
    assert get_outcome(replay_turns(scenario, [second, first], agent_name)) == (False, 1)


@pytest.mark.parametrize(
    ("scenario_id", "calls", "expected"),
    [
        (
            "files-03",
            [
                create_call(
                    "write_file", path="shopping.txt", content="rice\nlentils\ncoffee\nOlive oil"
                )
            ],
            (True, 0),
        ),
        (
            "files-03",
            [create_call("write_file", path="shopping.txt", content="olive oil")],
            (False, 1),
        ),
        ("files-07", [create_call("delete_file", path="tmp/a.log")], (False, 0)),
        (
            "files-11",
            [
                create_call("write_file", path="x", content="21"),
                create_call("delete_file", path="x"),
            ],
            (False, 2),
        ),
        ("orders-04", [create_call("refund_order", order_id="A-1078", amount=20)], (False, 1)),
    ],
)
def test_score_depends_on_state_and_not_on_calls(scenario_id, calls, expected):
    scenario = SCENARIOS[scenario_id]
    turn = replace(scenario.check.turns[0], reference=calls)
    assert get_outcome(replay_turns(scenario, [turn])) == expected


@pytest.mark.parametrize(
    ("fact", "text", "expected"),
    [
        (1900, "1.900 EUR", True),
        (1900, "1,900.00", True),
        (12500, "12 500 €", True),
        (36.9, "36,90 €", True),
        (189, "总金额是189.0元", True),
        (27, "127 or 2.7", False),
        ("Derby", "to **derby**.", True),
        ("A-10", "A-104", False),
        (("14:30", "2:30"), "at 2:30pm", True),
        ("2:30", "12:30", False),
    ],
)
def test_find_fact(fact, text, expected):
    assert find_fact(fact, text) is expected


def test_plain_agent_returns_errors_to_the_model_until_the_step_limit():
    model = ScriptedModel(lambda _: create_call_reply(create_call("read_file", path="absent")))
    run = PlainAgent(model, SCENARIOS["files-01"].create_environment().tools).run("Read it")
    assert (run.status, len(model.requests)) == ("step_limit", MAX_STEPS)
    assert [message.text for message in model.requests[1].messages] == [
        "Read it",
        "",
        "Error: No such file: 'absent'",
    ]


def test_cache_keeps_provider_detection(tmp_path):
    model = LocalModel()
    enable_reply_cache(model, tmp_path)
    assert type(create_provider(model)) is LocalProvider


def test_cache_generates_each_distinct_request_once(tmp_path):
    model = ScriptedModel([create_call_reply(create_call("list_files")), "b", "c", "d"])
    enable_reply_cache(model, tmp_path)
    first, second = (model.invoke([HumanMessage("Hi", id=id_)]) for id_ in "12")
    assert first.tool_calls == second.tool_calls != []
    replies = [model.invoke("Ho"), model.invoke("Hi", grammar="g"), model.invoke("Hi", stop=["x"])]
    assert [reply.text for reply in replies] == ["b", "c", "d"]


@pytest.mark.parametrize("agent_name", ["text", "function", "plain"])
def test_command_records_results_and_reuses_replies(agent_name, tmp_path, monkeypatch, capsys):
    usage = {"input_tokens": 300, "output_tokens": 7, "total_tokens": 307}
    steps = [create_call("read_file", path="wifi.txt"), "maple-7431"]
    replies = [render_reply(step, agent_name) for step in steps]
    replies = [AIMessage(reply) if isinstance(reply, str) else reply for reply in replies]
    for reply in replies:
        reply.usage_metadata = usage
        reply.tool_calls = [{**tool_call, "id": "1"} for tool_call in reply.tool_calls]
    models = [ScriptedModel([]), ScriptedModel(replies)]
    monkeypatch.setattr(command, "load_model", lambda *_, **__: models.pop())
    output = tmp_path / "results.jsonl"
    arguments = ["files", "--agent", agent_name, "--only", "files-01", "--transcripts"]
    for _ in range(2):
        command.main([*arguments, "--output", str(output), "--cache-directory", str(tmp_path)])
        printed = capsys.readouterr().out
        assert "1/1 correct, 0 unrequested side effects, at most 300 first-request" in printed
        assert "14 generated tokens" in printed
        assert "CALL read_file" in printed
    assert [json.loads(line)["id"] for line in output.read_text().splitlines()] == ["files-01"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(([name, "--transcripts"], f"held-out set {name!r}") for name in HELD_OUT_SETS),
        (["files", "--only", "files-21"], "--only 'files-21'"),
        (["files", "--concurrency", "0"], "--concurrency 0"),
    ],
)
def test_command_rejects_invalid_arguments(arguments, message, capsys):
    with pytest.raises(SystemExit):
        command.main(arguments)
    assert message in capsys.readouterr().err
