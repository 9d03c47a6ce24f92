"""Tool selection among 200 of BFCL's tools: prompt size, recall and, with --model, accuracy.

    python -m benchmarks.large_toolsets [--data PATH] [--tokenizer tokenizer.json]
    python -m benchmarks.large_toolsets --model local --questions 40

The questions are split in two halves. The selection's constants were tuned on the "tuning" half.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from textreact import Agent, ScriptedModel
from textreact.evals.experiment import Question
from textreact.evals.statistics import compute_accuracy, compute_difference
from textreact.evals.task import Task
from textreact.evals.tasks.bfcl import load_task
from textreact.evals.tasks.bfcl_data import create_tool
from textreact.evals.tasks.bfcl_rules import find_call_error
from textreact.providers.base import Model
from textreact.providers.registry import load_model
from textreact.styles.trimming import estimate_text_tokens
from textreact.text.prompting.render import render_signature
from textreact.tools.conversion import get_tool_spec
from textreact.tools.execution import Finish

SMALL_TOOL_COUNT = 5
Function = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    functions: dict[str, Function]
    questions: list[Question]
    """Those whose expected tools are all in `functions`, in random order."""


def draw_sample(task: Task, split: str, tool_count: int) -> Sample:
    """Add questions and their expected tools until there are `tool_count` tools.

    BFCL reuses names, so a question that defines an included name differently is skipped.
    """
    candidates = [question for question in task.questions if question.data.expectation.calls]
    random.Random(0).shuffle(candidates)
    middle = len(candidates) // 2
    sample = Sample({}, [])
    for question in candidates[:middle] if split == "tuning" else candidates[middle:]:
        expected = get_expected_functions(question)
        has_conflict = any(sample.functions.get(name, f) != f for name, f in expected.items())
        if not has_conflict and len(sample.functions | expected) <= tool_count:
            sample.functions.update(expected)
            sample.questions.append(question)
    return sample


def get_expected_functions(question: Question) -> dict[str, Function]:
    expectation = question.data.expectation
    return {name: expectation.functions[name] for name, _ in expectation.calls}


def build_agent(model: Model, functions: Sequence[Function], **settings: Any) -> Agent:
    """Each tool ends the run, so a run has one step with calls."""
    tools = [create_tool(function, lambda *_: Finish("(not run)")) for function in functions]
    return Agent(model, tools, check_grounding=False, max_steps=1, final_call=False, **settings)


def report_selection(sample: Sample, instructions: str, count_tokens: Callable[[str], int]) -> None:
    model = ScriptedModel(lambda _: "Final Answer: -")
    functions = list(sample.functions.values())

    def render_prompt(agent: Agent, question: Question) -> str:
        agent.run(question.data.messages)
        return "\n".join(message.text for message in model.requests.pop().messages)

    agent = build_agent(model, functions, instructions=instructions)
    signatures = {tool.name: render_signature(get_tool_spec(tool)) for tool in agent.tools}
    prompts = [render_prompt(agent, question) for question in sample.questions]
    is_offered = [
        all(signatures[name] in prompt for name in get_expected_functions(question))
        for question, prompt in zip(sample.questions, prompts, strict=True)
    ]
    token_counts = list(map(count_tokens, prompts))
    full_agent = build_agent(model, functions, instructions=instructions, max_tool_tokens=None)
    full_token_count = count_tokens(render_prompt(full_agent, sample.questions[0]))
    print(f"{len(functions)} tools, {len(prompts)} questions")
    print(f"Every expected tool is described: {format_rate(is_offered)}")
    print(f"Prompt tokens: median {median(token_counts):.0f}, maximum {max(token_counts)}")
    print(f"Prompt tokens without selection: {full_token_count}")


def report_accuracy(sample: Sample, instructions: str, model: Model, question_count: int) -> None:
    """Score the first calls by BFCL's rules. Searches and repairs may precede them."""
    questions = sample.questions[:question_count]
    large_agent = build_agent(model, list(sample.functions.values()), instructions=instructions)
    # One arm runs after the other, so that each keeps its prefix in the model's cache.
    large = [score_question(large_agent, question) for question in questions]
    small = [
        score_question(build_agent(model, draw_functions(sample, q), instructions=instructions), q)
        for q in questions
    ]
    difference, (low, high) = compute_difference([a - b for a, b in zip(large, small, strict=True)])
    print(f"Correct with {len(sample.functions)} tools: {format_rate(large)}")
    print(f"Correct with {SMALL_TOOL_COUNT} tools: {format_rate(small)}")
    print(f"Difference: {100 * difference:+.0f} points ({100 * low:+.0f} to {100 * high:+.0f})")


def draw_functions(sample: Sample, question: Question) -> list[Function]:
    """Return the expected functions of `question`, shuffled with random others of `sample`."""
    rng, expected = random.Random(question.id), get_expected_functions(question)
    others = [function for name, function in sample.functions.items() if name not in expected]
    functions = [*expected.values(), *rng.sample(others, max(SMALL_TOOL_COUNT - len(expected), 0))]
    rng.shuffle(functions)
    return functions


def score_question(agent: Agent, question: Question) -> bool:
    run = agent.run(question.data.messages)
    if run.status == "provider_error":
        raise SystemExit(f"{question.id}: {run.error}")
    actions = next((step.actions for step in run.steps if step.actions), [])
    error = find_call_error(question.data.expectation, actions)
    refusals = [step.error for step in run.steps if step.error]
    print(
        f"{question.id}, {len(agent.tools)} tools: {error or 'correct'}, refusals {refusals}, "
        f"{run.usage.input_tokens} input tokens, {run.usage.seconds:.0f} s",
        flush=True,
    )
    return error is None


def format_rate(outcomes: Sequence[bool]) -> str:
    rate, (low, high) = compute_accuracy([[outcome] for outcome in outcomes])
    return f"{sum(outcomes)} of {len(outcomes)}, {rate:.1%} ({low:.1%} to {high:.1%})"


def load_token_counter(tokenizer_path: str | None) -> Callable[[str], int]:
    if not tokenizer_path:
        return estimate_text_tokens
    from llguidance import LLTokenizer

    tokenizer = LLTokenizer(tokenizer_path)
    return lambda text: len(tokenizer.tokenize_str(text))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", help="BFCL's data directory; by default it is downloaded")
    parser.add_argument("--split", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--tools", type=int, default=200)
    parser.add_argument("--tokenizer", help="a tokenizer.json; by default tokens are estimated")
    parser.add_argument("--model", help="also score this model")
    parser.add_argument("--base-url")
    parser.add_argument("--questions", type=int, default=40, help="how many --model answers")
    arguments = parser.parse_args(argv)
    task = load_task(arguments.data)
    sample = draw_sample(task, arguments.split, arguments.tools)
    report_selection(sample, task.instructions, load_token_counter(arguments.tokenizer))
    if arguments.model:
        model = load_model(arguments.model, base_url=arguments.base_url)
        report_accuracy(sample, task.instructions, model, arguments.questions)


if __name__ == "__main__":
    main()
