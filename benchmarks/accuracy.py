"""Measure each agent's accuracy and token cost on the toolsets.

python -m benchmarks.accuracy clinic
python -m benchmarks.accuracy harbour shop --agents textreact:json textreact:bracket
peers/bin/python -m benchmarks.accuracy clinic --agents textreact langchain llamaindex smolagents
"""

import argparse
import importlib
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool

from benchmarks.peers import PEERS, to_structured_tool
from benchmarks.serving import serve_model
from benchmarks.toolsets.scoring import is_correct
from textreact import Agent, load_model

MAX_MODEL_CALLS = 6
MAX_TOKENS = 256
DIALECTS = ("call", "action-input", "bracket", "json")
TEXTREACT_VARIANTS: dict[str, dict[str, Any]] = {
    "textreact": {},
    **{f"textreact:{dialect}": {"dialect": dialect} for dialect in DIALECTS},
}
log = logging.getLogger("accuracy")
QuestionRunner = Callable[[str], tuple[str | None, list[AIMessage]]]
"""Runs a question. Returns the answer and every reply of the model."""


@dataclass
class AccuracyTotals:
    question_count: int = 0
    correct_count: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    later_input_tokens: int = 0
    later_cached_tokens: int = 0

    def add_result(self, correct: bool, replies: Sequence[AIMessage], seconds: float) -> None:
        usages = [reply.usage_metadata for reply in replies if reply.usage_metadata]
        self.question_count += 1
        self.correct_count += correct
        self.output_tokens += sum(usage["output_tokens"] for usage in usages)
        self.seconds += seconds
        for usage in usages[1:]:
            self.later_input_tokens += usage["input_tokens"]
            self.later_cached_tokens += usage.get("input_token_details", {}).get("cache_read", 0)

    def __str__(self) -> str:
        cached_share = self.later_cached_tokens / (self.later_input_tokens or 1)
        return (
            f"{self.correct_count}/{self.question_count} correct, "
            f"{self.output_tokens} generated tokens, {self.seconds:.0f} s, "
            f"{cached_share:.0%} of prompt tokens cached after the first step"
        )


@contextmanager
def open_agent(
    name: str, model: BaseChatModel, tools: Sequence[BaseTool | Callable[..., Any]]
) -> Iterator[QuestionRunner]:
    def run_textreact(question: str) -> tuple[str | None, list[AIMessage]]:
        run = agent.run(question)
        log.info(run.transcript)
        return run.answer, [m for m in run.messages if isinstance(m, AIMessage)]

    def run_peer(question: str) -> tuple[str | None, list[AIMessage]]:
        replies.clear()
        return ask(question), list(replies)

    if name in TEXTREACT_VARIANTS:
        # One more model call follows max_steps, to request the final answer.
        agent = Agent(model, tools, max_steps=MAX_MODEL_CALLS - 1, **TEXTREACT_VARIANTS[name])
        yield run_textreact
        return
    replies: list[AIMessage] = []
    with serve_model(model, replies) as url:
        ask = PEERS[name](url, [to_structured_tool(tool) for tool in tools], MAX_MODEL_CALLS)
        yield run_peer


def measure_accuracy(name: str, model: BaseChatModel, toolset: str) -> AccuracyTotals:
    module, totals = importlib.import_module(f"benchmarks.toolsets.{toolset}"), AccuracyTotals()
    with open_agent(name, model, module.TOOLS) as run_question:
        for question in module.QUESTIONS:
            started = time.perf_counter()
            answer, replies = run_question(question.text)
            correct = len(replies) <= MAX_MODEL_CALLS and is_correct(question, answer)
            totals.add_result(correct, replies, time.perf_counter() - started)
            log.info("%s %s %r", "CORRECT" if correct else "WRONG", question.text, answer)
            log.info("Totals: %s\n", totals)
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolsets", nargs="+", help="modules of benchmarks/toolsets")
    parser.add_argument(
        "--agents", nargs="+", default=["textreact"], choices=[*TEXTREACT_VARIANTS, *PEERS]
    )
    parser.add_argument("--model", default="local")
    parser.add_argument(
        "--verbose", action="store_true", help="log every answer, and textreact's transcripts"
    )
    options = parser.parse_args()
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO if options.verbose else logging.WARNING)
    model = load_model(options.model, max_tokens=MAX_TOKENS)
    model.invoke("Hi")  # Excludes the model's load time from the measurements.
    for toolset in options.toolsets:
        for name in options.agents:
            print(f"{toolset}, {name}: {measure_accuracy(name, model, toolset)}", flush=True)


if __name__ == "__main__":
    main()
