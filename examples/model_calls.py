"""How many model calls a question takes: with one tool, with two at once, and with none.

python examples/model_calls.py [MODEL]
"""

import sys

from textreact import Agent, annotate_tool
from textreact.tools.calculator import calculator
from textreact.tools.words import word_count

TERMS = {
    "token": "A piece of text that a model reads or writes as one unit.",
    "checkpoint": "The saved state of a graph after one step.",
}
QUESTIONS = [
    "What is 1847 * 23?",
    'How many words are in "the tide turns at noon"?',
    'What does the glossary say about "checkpoint"?',
    'What is 96 / 8, and how many words are in "all hands on deck"?',
    "Hello!",
]


@annotate_tool(read_only=True)
def look_up_term(term: str) -> str:
    """Look up the meaning of a term."""
    return TERMS.get(term.lower(), f"No such term. The glossary has: {', '.join(TERMS)}.")


def main(model=None):
    agent = Agent(model, [calculator, word_count, look_up_term])
    for question in QUESTIONS:
        run = agent.run(question)
        print(question)
        print(" ", run.answer if run.status == "answered" else f"[{run.status}] {run.error}")
        print(f"  model calls: {run.usage.model_calls}, tool calls: {run.usage.tool_calls}")


if __name__ == "__main__":
    main(*sys.argv[1:])
