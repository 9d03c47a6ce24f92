"""The weather in one city on a date, then a follow-up that compares another.

python examples/weather_follow_up.py [MODEL]

The weather comes from Open-Meteo, or from the server in TEXTREACT_OPEN_METEO_URL.
"""

import sys

from langgraph.checkpoint.memory import InMemorySaver

from textreact import Agent
from textreact.tools.weather import weather_tool

QUESTIONS = ["What was the weather in Berlin on 2024-07-14?", "And was Munich warmer that day?"]


def main(model=None):
    agent = Agent(model, [weather_tool()], checkpointer=InMemorySaver())
    for question in QUESTIONS:
        run = agent.run(question, thread_id="trip")
        print(run.transcript)
        print(f"[{run.status}]", run.error or "")


if __name__ == "__main__":
    main(*sys.argv[1:])
