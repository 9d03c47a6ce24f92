"""The base class of the paper's environments, which take one textual action at a time."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from textreact.evals.experiment import Episode
from textreact.evals.task import Environment
from textreact.tools.annotations import annotate_tool
from textreact.tools.conversion import ToolLike, as_tool
from textreact.tools.execution import Finish


class PaperEnvironment(Environment):
    def __init__(self, opening: str) -> None:
        self.turns = [opening]
        self.actions: list[str] = []
        self.observations: list[str] = []
        self.error: Exception | None = None

    def act(self, action: str) -> str | Finish:
        """Carry out one command, and say what happened."""
        try:
            result = self._execute_action(action)
        except Exception as error:
            # If raised, the model would get it as an observation, and the score would be invalid.
            self.error = error
            return Finish("")
        self.actions.append(action)
        self.observations.append(result if isinstance(result, str) else result.answer)
        return result

    def start_turn(self, turn_index: int) -> Sequence[ToolLike]:
        return [annotate_tool(repeatable=True)(as_tool(tool)) for tool in self._get_tools()]

    def _get_tools(self) -> list[ToolLike]:
        return [self.act]

    @abstractmethod
    def _execute_action(self, action: str) -> str | Finish: ...

    def _add_action_statistics(self, episode: Episode, invalid_count: int) -> Episode:
        """Add the `invalid_count` invalid actions to `episode`, and classify a step limit."""
        failure = episode.failure
        if episode.status == "step_limit" and self.actions:
            *earlier, last = zip(self.actions, self.observations, strict=True)
            if 2 * invalid_count > len(self.actions):
                failure = "invalid_actions"
            elif last in earlier:
                failure = "repetition"
        invalid_calls = episode.invalid_calls + invalid_count
        return replace(episode, failure=failure, invalid_calls=invalid_calls)
