"""Framework CPU time per step with a zero-cost model, compared with LangChain's `create_agent`.

python benchmarks/overhead.py [STEPS:RUNS ...]
"""

import gc
import sys
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from textreact import Agent, annotate_tool


class InstantModel(BaseChatModel):
    """Calls `add` `remaining_steps` times, in text or natively, and then answers."""

    remaining_steps: int
    native: bool

    @property
    def _llm_type(self) -> str:
        return "instant"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> "InstantModel":
        return self

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        step_number = self.remaining_steps
        self.remaining_steps -= 1
        if not step_number:
            reply = AIMessage("Final Answer: done")
        elif self.native:
            call = {"name": "add", "args": {"a": step_number, "b": 1}, "id": str(step_number)}
            reply = AIMessage("", tool_calls=[call])
        else:
            reply = AIMessage(f"Thought: One more.\nAction: add(a={step_number}, b=1)")
        return ChatResult(generations=[ChatGeneration(message=reply)])


@annotate_tool(read_only=True)
def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def prepare_textreact_run(mode: Any, steps: int) -> Callable[[], Sequence[Any]]:
    model = InstantModel(remaining_steps=steps, native=mode == "function")
    agent = Agent(model, [add], mode=mode, max_steps=steps + 1)
    return lambda: agent.run("Go").messages


def prepare_langchain_run(steps: int) -> Callable[[], Sequence[Any]]:
    agent = create_agent(InstantModel(remaining_steps=steps, native=True), [add])
    return lambda: agent.invoke({"messages": [("user", "Go")]})["messages"]


def measure_milliseconds_per_step(run: Callable[[], Sequence[Any]], steps: int) -> float:
    gc.collect()  # Excludes the previous agent's garbage from this measurement.
    started = time.process_time()
    assert len(run()) == 2 * steps + 2
    return 1000 * (time.process_time() - started) / steps


AGENTS = {
    "textreact, text": lambda steps: prepare_textreact_run("text", steps),
    "textreact, function": lambda steps: prepare_textreact_run("function", steps),
    "create_agent": prepare_langchain_run,
}

if __name__ == "__main__":
    for argument in sys.argv[1:] or ["50:41", "500:9"]:
        steps, run_count = map(int, argument.split(":"))
        # The agents are interleaved, so drift in the machine's speed affects them equally.
        rounds = [
            [measure_milliseconds_per_step(build(steps), steps) for build in AGENTS.values()]
            for _ in range(run_count)
        ]
        for name, times in zip(AGENTS, zip(*rounds, strict=True), strict=True):
            print(f"{name:20} {steps:4} steps  {median(times):.2f} ms of CPU per step")
