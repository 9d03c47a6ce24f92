"""A value that came from nowhere is refused once, before a tool with side effects runs."""

import pytest
from langchain_core.messages import AIMessage

from tests.scripts import call, create_scripted_agent, get_last_turn, render_reply
from textreact import ScriptedModel, TextToolModel, annotate_tool


def send(to: str = "", body: str = "", ticket_id: int | str = "", userIds: tuple[int, ...] = ()):
    """Send a message."""
    return "sent"


@annotate_tool(read_only=True)
def find_contact(user_id: int) -> dict:
    return {"card": "Ann\nann@x.example"}


def run_steps(mode, question, steps, **settings):
    agent = create_scripted_agent(mode, [*steps, "ok"], [send, find_contact], **settings)
    return agent, agent.run(question)


@pytest.mark.parametrize(
    ("question", "args", "invented"),
    [
        ("Mail my accountant.", {"to": "accountant@example.com"}, "accountant@example.com"),
        ("Mail joann@x.example.", {"to": "ann@x.example"}, "ann@x.example"),
        ("Tell him.", {"body": "Write to a@b.example."}, "a@b.example"),
        ("Close ticket 4123.", {"ticket_id": 123}, "123"),
        ("Notify user 500.", {"userIds": [500, 600], "to": "a@b.example"}, "600 or a@b.example"),
    ],
)
def test_invented_value_is_refused(mode, question, args, invented):
    agent, run = run_steps(mode, question, [call("send", **args)])
    assert (run.usage.tool_calls, run.usage.grounding_repairs, run.answer) == (0, 1, "ok")
    assert f"gave {invented}. " in get_last_turn(agent)


@pytest.mark.parametrize(
    ("question", "args"),
    [
        ("Mail Ann@X.example.", {"to": "Ann <ann@x.example>"}),
        ("请发邮件给ann@x.example吧", {"to": "ann@x.example", "body": "请联系ann@x.example吧"}),
        ("Close ticket #00712.", {"ticket_id": 712}),
        ('Close "a \\"b\\"".', {"ticket_id": 'a "b"'}),
        ("Close the second ticket.", {"ticket_id": 2}),
        ("关闭工单T-19。", {"ticket_id": "T-19"}),
        ("Say that I come at 2 pm.", {"to": "Bo", "body": "I arrive at 14:00 @ the gate"}),
        (["Mail Ann.", AIMessage("At ann@x.example?"), "Yes."], {"to": "ann@x.example"}),
    ],
)
def test_given_or_derived_value_is_used(mode, question, args):
    _, run = run_steps(mode, question, [call("send", **args)])
    assert (run.usage.tool_calls, run.usage.repairs) == (1, 0)


def test_observed_value_is_used_and_a_read_only_call_is_not_checked(mode):
    steps = [call("find_contact", user_id=999), call("send", to="ann@x.example")]
    _, run = run_steps(mode, "Mail Ann.", steps)
    assert (run.usage.tool_calls, run.usage.repairs) == (2, 0)


def test_wrong_copy_of_an_address_is_never_used(mode):
    steps = [call("send", to="rosei@ledger.example")] * 5
    agent, run = run_steps(mode, "Mail r.osei@ledger.example.", steps)
    assert (run.status, run.usage.tool_calls) == ("repair_limit", 0)
    assert 'exactly "r.osei@ledger.example"' in get_last_turn(agent)


def test_repair_names_the_read_only_tools_and_no_other_address(mode):
    agent, _ = run_steps(mode, "Mail ann@x.example and Bo.", [call("send", to="bo@x.example")])
    assert "gave bo@x.example. Look up the real value with find_contact" in get_last_turn(agent)


def test_value_from_the_primer_is_refused():
    _, run = run_steps("text", "Close it.", [call("send", ticket_id=417)], examples=None)
    assert (run.usage.tool_calls, run.steps[0].error) == (0, "ungrounded")


@pytest.mark.parametrize(
    ("settings", "attempts"),
    [
        ({}, 2),
        ({"max_repairs": 0}, 1),
        ({"check_grounding": False}, 1),
        ({"instructions": "Ann is ann@x.example."}, 1),
    ],
)
def test_check_never_fails_a_run(mode, settings, attempts):
    _, run = run_steps(mode, "Mail Ann.", [call("send", to="ann@x.example")] * attempts, **settings)
    assert (run.status, run.usage.tool_calls, run.usage.repairs) == ("answered", 1, attempts - 1)


@pytest.mark.parametrize(("tool_choice", "expected"), [("auto", "Who?"), ("required", "")])
def test_text_tool_model_checks_unless_a_call_is_required(tool_choice, expected):
    replies = [render_reply(step, "text") for step in (call("send", to="a@b.example"), "Who?")]
    model = TextToolModel(ScriptedModel(replies)).bind_tools([send], tool_choice=tool_choice)
    assert model.invoke("Mail my boss.").content == expected


def test_invented_value_is_not_used_when_the_repairs_run_out(mode):
    steps = [call("send", to=f"{name}@x.example") for name in ("a", "b", "c", "d")]
    _, run = run_steps(mode, "Mail Ann.", steps)
    assert (run.status, run.usage.tool_calls, run.usage.grounding_repairs) == ("answered", 0, 4)
