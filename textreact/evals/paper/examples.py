"""Convert the authors' ReAct prompts to worked examples for function calling."""

import re

from textreact.evals.paper.style import TOOL, parse_action
from textreact.evals.prompts import render_prompt
from textreact.text.prompting.examples import Example, ExampleStep
from textreact.text.types import Action

_STEP = re.compile(
    r"^Thought \d+: (.*?)\nAction \d+: ([^\n]*)(?:\nObservation \d+: (.*?))?"
    r"\s*(?=^Thought \d+:|\Z)",
    re.M | re.S,
)
_PARAMETERS = {"search": "entity", "lookup": "keyword"}


def parse_wikipedia_examples(prompt: str, label: str) -> list[Example]:
    examples = []
    for text in re.split(rf"^(?={label}: )", prompt, flags=re.M)[1:]:
        steps: list[ExampleStep] = []
        for thought, action, observation in _STEP.findall(text):
            verb, argument = parse_action(action)
            if verb == "finish":
                examples.append(Example(text.partition("\n")[0], steps, argument, thought))
            elif verb in _PARAMETERS:
                call = Action(verb, {_PARAMETERS[verb]: argument})
                steps.append(ExampleStep(thought, [call], [observation]))
    return examples


def parse_alfworld_example(prompt: str) -> Example:
    """A `think:` line becomes the text that accompanies the next call."""
    opening, *turns = re.split(r"\n> ?", prompt)
    steps, thoughts = [], []
    for turn in turns:
        command, _, observation = turn.partition("\n")
        if command.startswith("think:"):
            thoughts.append(command.removeprefix("think:").strip())
        else:
            call = Action(TOOL, {"action": command})
            steps.append(ExampleStep(" ".join(thoughts), [call], [observation.strip()]))
            thoughts = []
    return Example(opening, steps, render_prompt("paper_alfworld_example_answer"))
