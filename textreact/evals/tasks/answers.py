"""Tasks of single questions, scored on the final answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textreact.agent.results import Run
from textreact.evals.experiment import Episode, Question
from textreact.evals.shared_state import ToolResultRecorder
from textreact.evals.task import Environment, Task
from textreact.evals.tasks.tool_source import ToolSource
from textreact.tools.conversion import ToolLike

Judge = Callable[[Question, Run], Episode]


@dataclass(kw_only=True)
class AnswerTask(Task):
    judge: Judge
    tool_source: ToolSource

    def create_environment(self, question: Question) -> Environment:
        return AnswerEnvironment(question, self.tool_source, self.judge)


class AnswerEnvironment(Environment):
    def __init__(self, question: Question, tool_source: ToolSource, judge: Judge) -> None:
        self.turns = [question.text]
        self._question, self._tool_source, self._judge = question, tool_source, judge
        self._recorder = ToolResultRecorder()

    def start_turn(self, turn_index: int) -> Sequence[ToolLike]:
        return self._tool_source.create_episode_tools(self._recorder)

    def evaluate_runs(self, runs: list[Run]) -> Episode:
        return self._recorder.add_results(self._judge(self._question, runs[0]))
