"""A scripted model that replies in the mode of the request."""

import re

from tests.scripts import call, render_reply
from textreact import ScriptedModel

SUMS = [(f"What is {n} + 100?", n + 100) for n in range(8)]


def create_dual_mode_model(decide):
    """`decide(mode, messages)` returns a step, as `tests.scripts.render_reply` takes it."""

    def create_reply(messages):
        mode = "text" if "Final Answer" in messages[0].text else "function"
        return render_reply(decide(mode, messages), mode)

    return ScriptedModel(create_reply)


def solve_sum(mode, messages):
    """Call the calculator, then answer with its result."""
    last = messages[-1]
    if last.type == "tool" or "Observation" in last.text:
        return re.search(r"[0-9]{3}", last.text)[0]
    return call("calculator", expression=re.findall(r"\d+ \+ \d+", last.text)[-1])


def cancel_requested_order(mode, messages):
    """Call `cancel_order` if the last message asks for it, and otherwise answer."""
    match = re.search(r"Cancel order (\d)", messages[-1].text)
    return call("cancel_order", order_id=int(match[1])) if match else "Done."
