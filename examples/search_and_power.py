"""Search twice, then raise the result to a power, with actions written as [search("...")].

python examples/search_and_power.py [MODEL]
"""

import sys

from langgraph.checkpoint.memory import InMemorySaver

from textreact import Agent, ScriptedModel
from textreact.tools.calculator import calculator
from textreact.tools.documents import DocumentIndex, documents_tool
from textreact.tools.pages import Page

PAGES = [
    Page("Petrel", "The captain of the Petrel is Ines Marlow."),
    Page("Ines Marlow", "Her age is 47."),
    Page("Gannet", "The cook of the Gannet is Bo Lind."),
    Page("Bo Lind", "His age is 36."),
]
EXAMPLE_QUESTION = "Who is the cook of the Gannet? What is his age raised to the power 0.5?"
EXAMPLE_REPLIES = [
    'Thought: I need the cook.\nAction: [search("cook of the Gannet")]',
    'Thought: Now I need his age.\nAction: [search("Bo Lind age")]',
    "Thought: Now I need the power.\nAction: [calculator(36^0.5)]",
    "Thought: I have both.\nFinal Answer: Bo Lind, and 6.",
]
QUESTION = "Who is the captain of the Petrel? What is her age raised to the power 0.23?"


def main(model=None):
    tools = [documents_tool(DocumentIndex(PAGES), limit=1), calculator]
    # The default examples and the decoding grammar write calls without the square brackets,
    # so a scripted turn on the same thread demonstrates that format instead.
    settings = {"examples": [], "constrain": False, "checkpointer": InMemorySaver()}
    Agent(ScriptedModel(EXAMPLE_REPLIES), tools, **settings).run(EXAMPLE_QUESTION, "ships")

    agent = Agent(model, tools, max_steps=5, **settings)
    print(agent.graph.get_graph().draw_mermaid())
    run = agent.run(QUESTION, "ships")
    for step in run.steps:
        print(step.text, *(f"Observation: {text}" for text in step.observations), sep="\n")
    print(f"[{run.status}]", run.error or "")


if __name__ == "__main__":
    main(*sys.argv[1:])
