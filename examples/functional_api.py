"""LangGraph's Functional API, with tools that run in parallel and a checkpointed thread.

python examples/functional_api.py [MODEL]
"""

import sys

from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task

from textreact import TextToolModel, annotate_tool

HEIGHTS = {"snowdon": 1085, "ben nevis": 1345, "scafell pike": 978}
QUESTIONS = ["How high are Snowdon and Ben Nevis?", "Which of the two is higher?"]
MAX_STEPS = 5


@annotate_tool(read_only=True)
@tool
def get_height(mountain: str) -> str:
    """Look up the height of one mountain."""
    if metres := HEIGHTS.get(mountain.lower()):
        return f"{mountain} is {metres} m high."
    return f"No such mountain. Ask for one of: {', '.join(HEIGHTS)}."


def main(model=None):
    model_with_tools = TextToolModel(model).bind_tools([get_height])

    @task
    def call_model(messages):
        return model_with_tools.invoke(messages)

    @task
    def call_tool(call):
        return get_height.invoke(call)

    @entrypoint(checkpointer=InMemorySaver())
    def run_agent(question, previous):
        messages = [*(previous or []), HumanMessage(question)]
        for _ in range(MAX_STEPS):
            reply = call_model(messages).result()
            futures = [call_tool(call) for call in reply.tool_calls]
            messages = [*messages, reply, *(future.result() for future in futures)]
            if not futures:
                return entrypoint.final(value=reply.text, save=messages)
        raise RuntimeError(f"No answer within {MAX_STEPS} steps")

    for question in QUESTIONS:
        print(question)
        for update in run_agent.stream(question, {"configurable": {"thread_id": "hills"}}):
            if "call_tool" in update:
                print("  tool:", update["call_tool"].text)
            elif "run_agent" in update:
                print("  answer:", update["run_agent"])


if __name__ == "__main__":
    main(*sys.argv[1:])
