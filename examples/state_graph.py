"""A city's temperature, doubled, plus five, in a hand-built StateGraph.

python examples/state_graph.py [MODEL]

The weather comes from Open-Meteo, or from the server in TEXTREACT_OPEN_METEO_URL.
"""

import sys

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from textreact import TextToolModel, annotate_tool
from textreact.tools.weather import weather_tool

QUESTION = "What is 5 plus double the temperature in Lisbon?"


@annotate_tool(read_only=True)
def add(a: float, b: float) -> float:
    """Add a and b."""
    return a + b


@annotate_tool(read_only=True)
def multiply(a: float, b: float) -> float:
    """Multiply a by b."""
    return a * b


@annotate_tool(read_only=True)
def divide(a: float, b: float) -> float:
    """Divide a by b."""
    return a / b


def main(model=None):
    tools = [weather_tool(), add, multiply, divide]
    model_with_tools = TextToolModel(model).bind_tools(tools)

    def call_model(state: MessagesState):
        return {"messages": [model_with_tools.invoke(state["messages"])]}

    builder = StateGraph(MessagesState)
    builder.add_node("call_model", call_model)
    builder.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    builder.add_edge(START, "call_model")
    builder.add_conditional_edges("call_model", tools_condition)
    builder.add_edge("tools", "call_model")
    graph = builder.compile().with_config(recursion_limit=12)

    for message in graph.invoke({"messages": [("user", QUESTION)]})["messages"]:
        message.pretty_print()


if __name__ == "__main__":
    main(*sys.argv[1:])
