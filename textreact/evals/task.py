"""The task protocol and the episode runner that `compare` and `reproduce` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from textreact.agent.agent import Agent
from textreact.agent.results import Run
from textreact.evals.experiment import PROVIDER_ERROR, UNSUPPORTED, Episode, Question
from textreact.providers.errors import NO_TOOLS
from textreact.text.prompting.examples import Example
from textreact.tools.conversion import ToolLike

UNSUPPORTED_EPISODE = Episode(
    False, PROVIDER_ERROR, failure=UNSUPPORTED, error="The model has no tool calling."
)


class Environment(ABC):
    """The state of one episode: the user's turns, the tools, and the rule that scores it."""

    turns: Sequence[str]
    history: Sequence[BaseMessage] = ()
    """The conversation before the current turn. `run_episode` updates it after each turn."""

    @abstractmethod
    def start_turn(self, turn_index: int) -> Sequence[ToolLike]:
        """Return the tools that the agent may call in this turn."""

    @abstractmethod
    def evaluate_runs(self, runs: list[Run]) -> Episode:
        """Score the conversation, given one run for each turn."""

    def close(self) -> None:  # noqa: B027
        """Release the resources of the episode."""


@dataclass(kw_only=True)
class Task(ABC):
    """A set of questions, and everything that all arms are given to answer them."""

    title: str
    questions: Sequence[Question]
    instructions: str = ""
    output_instructions: str = ""
    """The form of answer that the scorer needs. It is kept when a user replaces `instructions`."""
    examples: Sequence[Example] | None = None
    """None selects each mode's default."""
    agent_options: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments of `Agent`."""
    notes: Sequence[str] = ()
    """Sentences for the top of the report."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Checksums, and other JSON data that must be the same when a run is resumed."""
    is_thread_safe: bool = True
    """False if the user's code may have side effects, so episodes run one at a time by default."""

    @abstractmethod
    def create_environment(self, question: Question) -> Environment:
        """Return a new environment for one episode of `question`."""


def run_episode(
    environment: Environment, create_agent: Callable[[Sequence[ToolLike]], Agent]
) -> Episode:
    """Send each turn of `environment` to an agent with that turn's tools, and score the runs."""
    with closing(environment):
        runs: list[Run] = []
        previous_tools = None
        for turn_index, turn in enumerate(environment.turns):
            tools = environment.start_turn(turn_index)
            if tools != previous_tools:
                agent, previous_tools = create_agent(tools), tools
            history = environment.history
            run = agent.run([*history, HumanMessage(turn)] if history else turn)
            runs.append(run)
            environment.history = run.messages
            if run.status == PROVIDER_ERROR:
                if NO_TOOLS in (run.error or ""):
                    return UNSUPPORTED_EPISODE
                return Episode.from_runs(runs, correct=False)
        return environment.evaluate_runs(runs)


def format_turns(turns: Sequence[str]) -> str:
    """Return the text by which the report shows a conversation."""
    if len(turns) == 1:
        return turns[0]
    return "\n".join(f"{number}. {turn}" for number, turn in enumerate(turns, 1))
