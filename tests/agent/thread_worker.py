"""An agent that several processes can share, and a process that dies while it runs it."""

import os
import signal
import sys
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from tests.scripts import call, render_reply
from textreact import Agent, ScriptedModel


def open_saver(address):
    if not address.startswith("postgresql:"):
        return SqliteSaver.from_conn_string(address)
    from langgraph.checkpoint.postgres import PostgresSaver

    return PostgresSaver.from_conn_string(address)


def create_courier(mode, saver, log, kill_point=None, **settings):
    """Sends the parcels a and b in one reply, then c. Each delivery is a line in the log."""

    def kill_at(point):
        if point == kill_point:
            os.kill(os.getpid(), signal.SIGKILL)

    def send(parcel: str) -> str:
        with log.open("a") as file:
            file.write(f"{parcel}\n")
        if kill_point == "input":
            print("sending", flush=True)
            sys.stdin.read()
        kill_at(parcel)
        return f"sent {parcel}"

    def generate_reply(messages):
        seen = "\n".join(message.text for message in messages)
        calls = repr([getattr(message, "tool_calls", None) for message in messages])
        if 'parcel="c"' in seen or "'c'" in calls or "Stop" in seen:
            return render_reply("All sent.", mode)
        if "sent a" in seen:
            kill_at("model")
            return render_reply(call("send", parcel="c"), mode)
        return render_reply([call("send", parcel="a"), call("send", parcel="b")], mode)

    model = ScriptedModel(generate_reply)
    return Agent(model, [send], mode=mode, examples=[], checkpointer=saver, **settings)


if __name__ == "__main__":
    mode, address, log, kill_point, *approve = sys.argv[1:]
    with open_saver(address) as saver:
        create_courier(mode, saver, Path(log), kill_point, approve=approve).run(
            "Send the parcels a, b and c.", "t"
        )
