"""Run one of the paper's methods on a question, with a live model or a recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from textreact.agent.agent import Agent
from textreact.evals.experiment import PROVIDER_ERROR, Episode, Question
from textreact.evals.paper.replay import Recording, RecordingStyle, create_replay_model
from textreact.evals.paper.style import PaperStyle
from textreact.evals.paper.tasks import PaperTask
from textreact.evals.paper.voting import select_majority
from textreact.evals.task import run_episode
from textreact.providers.base import Model, ModelCapabilities
from textreact.styles.base import Style
from textreact.styles.factory import build_style
from textreact.text.toolset import Toolset
from textreact.tools.conversion import ToolLike, as_tool, get_tool_spec
from textreact.tools.pages import PageSource
from textreact.tools.service import ServiceError


@dataclass(frozen=True)
class LiveBackend:
    greedy_model: Model
    sampling_model: Model
    pages: PageSource | None


@dataclass(frozen=True)
class MethodRunner:
    task: PaperTask
    backend: LiveBackend | Recording
    chat: bool
    sample_count: int

    def run_method(self, method: str, question: Question) -> Episode:
        if method != "cot-sc":
            return self._run_sample(method, question, 0)
        samples = []
        for index in range(self.sample_count):
            samples.append(self._run_sample(method, question, index))
            if samples[-1].status == PROVIDER_ERROR:
                return samples[-1]
        return select_majority(samples)

    def _run_sample(self, method: str, question: Question, index: int) -> Episode:
        model, source = self._select_model_and_source(method, question, index)
        environment = self.task.create_environment(question, method, source)
        style = self._create_style(method, question, environment.start_turn(0))
        recorder = RecordingStyle(style)

        def create_agent(tools: Sequence[ToolLike]) -> Agent:
            return Agent(model, tools, mode=recorder, **self.task.agent_options)

        episode = run_episode(environment, create_agent)
        if isinstance(environment.error, ServiceError):
            # The sentences after the first are advice for a model.
            return Episode(False, PROVIDER_ERROR, error=str(environment.error).partition(". ")[0])
        if environment.error:
            raise environment.error
        recorded_run = {
            "replies": recorder.replies,
            "observations": environment.observations,
            "status": episode.status,
        }
        if isinstance(style, PaperStyle):
            transcript = style.render_transcript(environment.history)
        else:  # The opening has its own label.
            transcript = episode.transcript.removeprefix("Question: ")
        extra = {"actions": environment.actions, "takes": [recorded_run]}
        return replace(episode, transcript=transcript, extra=extra)

    def _create_style(self, method: str, question: Question, tools: Sequence[ToolLike]) -> Style:
        if method != "function":
            return self.task.create_style(method, question, self.chat)
        toolset = Toolset([get_tool_spec(as_tool(tool)) for tool in tools])
        return build_style(self.task.create_function_prompt(question), toolset, ModelCapabilities())

    def _select_model_and_source(
        self, method: str, question: Question, index: int
    ) -> tuple[Model, PageSource | Sequence[str]]:
        backend = self.backend
        if isinstance(backend, LiveBackend):
            model = backend.sampling_model if method == "cot-sc" else backend.greedy_model
            return model, backend.pages or ()
        recorded_run = backend.get_run(method, question, index)
        return create_replay_model(recorded_run), recorded_run["observations"]
