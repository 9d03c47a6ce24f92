"""Write one script of replies, and play it in either mode."""

from langchain_core.messages import AIMessage

from textreact import Action, Agent, ScriptedModel, annotate_tool
from textreact.text.prompting.render import render_final, render_step


@annotate_tool(read_only=True)
def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def call(tool, **args):
    return Action(tool, args)


def render_reply(step, mode, dialect="call"):
    """A string is an answer, and an Action or a list of them a step. The rest is sent as it is."""
    if isinstance(step, Action):
        step = [step]
    if isinstance(step, str):
        return render_final("Done.", step, dialect) if mode == "text" else step
    if not isinstance(step, list):
        return step
    if mode == "text":
        return render_step("Next.", step, dialect, {})
    calls = [{"name": action.tool, "args": action.args, "id": None} for action in step]
    return AIMessage("Next.", tool_calls=calls)


def create_scripted_agent(mode, steps, tools=(add,), **settings):
    replies = [render_reply(step, mode, settings.get("dialect", "call")) for step in steps]
    return Agent(ScriptedModel(replies), tools, mode=mode, **{"examples": [], **settings})


def get_sent_text(agent, request=-1):
    return "\n".join(message.text for message in agent.model.requests[request].messages)


def get_last_turn(agent, request=-1):
    return agent.model.requests[request].messages[-1].text
