"""Run one tool call through an agent."""

from tests.scripts import create_scripted_agent
from textreact import Action


def get_result_message(ask, mode, tool, arguments=None, **settings):
    name = getattr(tool, "name", None) or tool.__name__
    settings = {"check_grounding": False, **settings}  # The question gives no values.
    agent = create_scripted_agent(mode, [Action(name, arguments or {}), "ok"], [tool], **settings)
    run = ask(agent, "Go")
    assert run.status == "answered", run.transcript
    return next(message for message in run.messages if message.type == "tool")
