"""Record the model's replies and Wikipedia's responses, and replay them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.exceptions import ContextOverflowError, ModelError
from langchain_core.messages import AIMessage, BaseMessage

from textreact.evals.data_files import compute_sha256, read_json_lines
from textreact.evals.experiment import PROVIDER_ERROR, Question
from textreact.evals.run_directory import EPISODES, RunDirectory
from textreact.generation.collector import EmptyReplyError
from textreact.providers.scripted import ScriptedModel
from textreact.request import Request
from textreact.styles.base import Reader, ReaderWrapper, Style
from textreact.text.types import Delta, ParseError, Reply

RecordedRun = dict[str, Any]
"""One run of the agent: its `replies`, its `observations` and, if known, its `status`."""

# The provider raised these instead of replying, so a replay must raise them too.
_ERRORS_BY_STATUS = {"context_limit": ContextOverflowError, "empty_reply": EmptyReplyError}


class RecordingStyle:
    """Wraps a style, and stores each raw reply before that style parses it."""

    def __init__(self, style: Style) -> None:
        self._style = style
        self.replies: list[dict[str, Any]] = []

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        return self._style.request(messages, last)

    def reader(self, messages: Sequence[BaseMessage]) -> Reader:
        return _RecordingReader(self._style.reader(messages), self.replies.append)

    def repair(self, reply: Reply, error: ParseError) -> str:
        return self._style.repair(reply, error)


@dataclass(frozen=True)
class _RecordingReader(ReaderWrapper):
    save_reply: Callable[[dict[str, Any]], None]

    def close(self, message: AIMessage, truncated: bool) -> tuple[list[Delta], Reply]:
        calls = message.model_dump(include={"tool_calls", "invalid_tool_calls"})
        reply = {"content": str(message.text), **{k: v for k, v in calls.items() if v}}
        if truncated:
            reply["response_metadata"] = {"finish_reason": "length"}
        self.save_reply(reply)
        return self.reader.close(message, truncated)


@dataclass(frozen=True)
class Recording:
    path: Path
    checksum: str
    questions: dict[str, str]
    """The text of each question by its id, in the order of the recording."""
    methods: list[str]
    read_runs: Callable[[str, str], list[RecordedRun]]
    """Takes a method and a question id."""
    settings: dict[str, Any]
    notes: list[str]

    def get_run(self, method: str, question: Question, index: int) -> RecordedRun:
        runs = self.read_runs(method, question.id)
        return runs[index] if index < len(runs) else {"replies": [], "observations": []}


def read_recording(path: str | Path) -> Recording:
    """Read a run directory, or a JSON Lines file of ReAct episodes."""
    path = Path(path)
    return _read_run_directory(path) if path.is_dir() else _read_file(path)


def create_replay_model(run: RecordedRun) -> ScriptedModel:
    replies = (AIMessage(**reply) for reply in run["replies"])
    final_error = _ERRORS_BY_STATUS.get(run.get("status", ""), ModelError)(
        "The recording has no more replies."
    )
    return ScriptedModel(lambda _: next(replies, final_error), disable_streaming=True)


def _read_run_directory(path: Path) -> Recording:
    directory = RunDirectory(path)
    settings = directory.manifest["settings"]
    if "protocol" not in settings:
        raise ValueError(f"{path} is not a run of `textreact reproduce`.")

    def read_runs(method: str, question_id: str) -> list[RecordedRun]:
        episode = directory.read_episode(method, question_id)
        return episode.extra["takes"] if episode and episode.status != PROVIDER_ERROR else []

    questions = {
        question.id: question.text
        for question in directory.read_questions()
        if any(directory.is_scored(arm, question.id, 0) for arm in directory.arms)
    }
    methods = [
        arm for arm in directory.arms if arm not in directory.manifest.get("unsupported", ())
    ]
    checksum, notes = compute_sha256(path / EPISODES), directory.manifest["notes"]
    return Recording(path, checksum, questions, methods, read_runs, settings, notes)


def _read_file(path: Path) -> Recording:
    questions, runs = {}, {}
    for number, row in enumerate(read_json_lines(path), 1):
        try:
            key = str(int(row["index"]))
            text, run = row.get("claim") or row["question"], _convert_steps(row["steps"])
        except (LookupError, TypeError, ValueError):
            raise ValueError(
                f"Episode {number} of {path} needs `index`, `claim` or `question`, and `steps` "
                "that each have the texts `completion` and `observation`."
            ) from None
        if key in questions:
            raise ValueError(f"{path} has the episode with index {key} twice.")
        questions[key], runs[key] = text, [run]
    return Recording(
        path, compute_sha256(path), questions, ["react"], lambda _, key: runs[key], {}, []
    )


def _convert_steps(steps: list[dict[str, Any]]) -> RecordedRun:
    texts, observations = [], [step["observation"] for step in steps]
    for step in steps:
        texts.append(step["completion"])
        if step.get("retry_completion") is not None:
            texts.append(step["retry_completion"])
    if not all(isinstance(text, str) for text in texts + observations):
        raise TypeError
    return {"replies": [{"content": text} for text in texts], "observations": observations}
