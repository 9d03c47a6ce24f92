"""An Ollama model in the `Action Input` dialect, recovering from an invalid call.

python examples/ollama_recovery.py ollama:NAME

The server is the one in OLLAMA_HOST, or Ollama's default. With no argument, the default model runs.
"""

import sys

from langchain_core.tools import ToolException

from textreact import Agent, annotate_tool

STOCK = {"LMP-204": 17}
# The question gives a name but the tool expects a code, so the first call fails.
QUESTION = "How many lamps are in stock?"


@annotate_tool(read_only=True)
def count_stock(item: str) -> str:
    """Count the units of an item that are in stock."""
    if item not in STOCK:
        raise ToolException('An item is given by its code. Try again with "LMP-204" for lamps.')
    return f"{STOCK[item]} units are in stock."


def main(model=None):
    run = Agent(model, [count_stock], dialect="action-input").run(QUESTION)
    print(run.transcript)
    print(f"[{run.status}]", run.error or "")


if __name__ == "__main__":
    main(*sys.argv[1:])
