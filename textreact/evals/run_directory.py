"""The run directory: a manifest, the questions, and an append-only log of episodes."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from textreact.evals.experiment import PROVIDER_ERROR, Episode, Experiment, Question
from textreact.evals.manifest import FORMAT as FORMAT
from textreact.evals.manifest import (
    MANIFEST,
    Manifest,
    build_manifest,
    describe_changes,
    extend_settings,
    get_timestamp,
    merge_manifests,
    read_manifest,
    rename_arms,
    write_manifest,
)
from textreact.files import write_atomically

QUESTIONS, EPISODES, LOCK = "questions.jsonl", "episodes.jsonl", ".lock"


class RunDirectory:
    """Reads and extends a run. Only the byte offset of each episode is held in memory."""

    def __init__(self, path: str | Path, renamed_arms: dict[str, str] | None = None) -> None:
        self.path = Path(path)
        self.manifest = rename_arms(read_manifest(self.path), renamed_arms or {})
        self.arms: list[str] = list(self.manifest["arms"])
        self.repeats: int = self.manifest["repeats"]
        self.scored_arms: set[str] = set()
        self.scored_questions: dict[str, str | None] = {}
        """The checksum that each question had when it was scored, if its record has one."""
        self._offsets: dict[tuple[str, int], dict[str, int]] = {}
        self._unscored_offsets: set[int] = set()
        self._log_size = 0
        if (self.path / EPISODES).exists():
            self._index_log()

    @property
    def retained_arms(self) -> list[str]:
        """The arms that stay in the run when it is resumed without them."""
        retained = {*self.scored_arms, *self.manifest.get("unsupported", ())}
        return [arm for arm in self.arms if arm in retained] if self.scored_arms else []

    def read_questions(self) -> Iterator[Question]:
        path, question_count = self.path / QUESTIONS, 0
        remedy = "Delete the file and resume the run, which writes it again."
        with path.open("rb") as lines:
            for question_count, line in enumerate(lines, 1):
                try:
                    question = Question(**json.loads(line))
                except (ValueError, TypeError):
                    message = f"Line {question_count} of {path} is damaged. {remedy}"
                    raise ValueError(message) from None
                yield question
        if question_count != (expected := self.manifest.get("question_count", question_count)):
            raise ValueError(f"{path} has {question_count} of {expected} questions. {remedy}")

    def read_episode(self, arm: str, question_id: str, repeat: int = 0) -> Episode | None:
        """Return the latest record of an episode, which may be a provider error."""
        offset = self._offsets.get((arm, repeat), {}).get(question_id)
        if offset is None:
            return None
        with (self.path / EPISODES).open("rb") as log:
            log.seek(offset)
            record = json.loads(log.readline())
        return Episode(**{k: v for k, v in record.items() if k in Episode.__dataclass_fields__})

    def read_episodes(self, arm: str, question_id: str) -> list[Episode | None]:
        """Return one entry for each repeat."""
        return [self.read_episode(arm, question_id, repeat) for repeat in range(self.repeats)]

    def iter_episodes(self) -> Iterator[Episode]:
        """Yield the latest record of every episode, including those outside the current sample."""
        for (arm, repeat), offsets in self._offsets.items():
            yield from filter(None, (self.read_episode(arm, key, repeat) for key in offsets))

    def is_scored(self, arm: str, question_id: str, repeat: int) -> bool:
        offset = self._offsets.get((arm, repeat), {}).get(question_id)
        return offset is not None and offset not in self._unscored_offsets

    def append_episode(self, arm: str, question: Question, repeat: int, episode: Episode) -> None:
        """Call only inside `lock_run_directory`, and from one thread."""
        served_models = self.manifest["served_models"].get(arm, [])
        if added := [name for name in episode.served_models if name not in served_models]:
            self.manifest["served_models"][arm] = served_models + added
            write_manifest(self.path, self.manifest)
        record = {"arm": arm, "question": question.id, "repeat": repeat, "ended": get_timestamp()}
        record |= asdict(episode) | {"question_checksum": _compute_checksum(question)}
        line = (json.dumps(record) + "\n").encode()
        with (self.path / EPISODES).open("r+b") as log:
            log.seek(self._log_size)
            log.truncate()
            log.write(line)
            log.flush()
            os.fsync(log.fileno())
        self._index_record(record, len(line))

    def mark_unsupported(self, arm: str, reason: str | None) -> None:
        self.manifest["unsupported"][arm] = reason
        write_manifest(self.path, self.manifest)

    def _index_log(self) -> None:
        with (self.path / EPISODES).open("rb") as log:
            for line_number, line in enumerate(log, 1):
                if not line.endswith(b"\n"):  # Truncated by a crash, or still being written.
                    break
                try:
                    self._index_record(json.loads(line), len(line))
                except (ValueError, KeyError, TypeError) as error:
                    raise ValueError(
                        f"Line {line_number} of {log.name} is damaged. "
                        "Delete that line, and resuming will run its episode again."
                    ) from error

    def _index_record(self, record: dict[str, Any], byte_count: int) -> None:
        arm = self.manifest.get("renamed_arms", {}).get(record["arm"], record["arm"])
        self._offsets.setdefault((arm, record["repeat"]), {})[record["question"]] = self._log_size
        if record["status"] == PROVIDER_ERROR:
            self._unscored_offsets.add(self._log_size)
        elif "correct" not in record:
            raise KeyError("correct")
        else:
            self.scored_arms.add(arm)
            self.scored_questions[record["question"]] = record.get("question_checksum")
        self._log_size += byte_count


def open_existing_run(path: str | Path) -> RunDirectory | None:
    return RunDirectory(path) if Path(path, MANIFEST).exists() else None


@contextmanager
def lock_run_directory(path: str | Path, experiment: Experiment) -> Iterator[RunDirectory]:
    """Create or resume the run of `experiment` at `path`, excluding other processes."""
    path = Path(path)
    path.mkdir(parents=True, exist_ok=True)
    if not (path / MANIFEST).exists() and any(path.glob("[!.]*")):
        raise ValueError(f"out={str(path)!r} holds other files; name a new or empty directory")
    try:
        lock = FileLock(path / LOCK).acquire(blocking=False)
    except Timeout:
        raise ValueError(f"Another process is running in {path}") from None
    with lock:
        _write_experiment(path, experiment)
        yield RunDirectory(path)


def _write_experiment(path: Path, experiment: Experiment) -> None:
    manifest = build_manifest(experiment)
    stored = RunDirectory(path, experiment.renamed_arms) if (path / MANIFEST).exists() else None
    if stored and stored.scored_arms:
        _reject_changes(stored, manifest, experiment)
        manifest = merge_manifests(stored.manifest, manifest, stored.retained_arms)
    elif not stored or any(stored.manifest[key] != manifest[key] for key in ("settings", "arms")):
        # A run without a score, such as one of a misspelt model, is replaced.
        (path / EPISODES).unlink(missing_ok=True)
    write_manifest(path, manifest)
    write_atomically(path / QUESTIONS, map(_serialize_question, experiment.questions))
    (path / EPISODES).touch()


def _reject_changes(stored: RunDirectory, manifest: Manifest, experiment: Experiment) -> None:
    if not (changes := list(_find_changes(stored, manifest, experiment))):
        return
    if experiment.model_labels and "model_labels" not in stored.manifest:
        raise ValueError(
            f"{stored.path} holds a run of an earlier version of textreact, whose prompts and "
            "scorer differ, so it cannot be resumed. `textreact report` still reads it. "
            "Name another directory."
        )
    raise ValueError(
        f"{stored.path} holds a run with different settings: {'; '.join(changes[:4])}. "
        "Resume it with its own settings, or name another directory."
    )


def _find_changes(
    stored: RunDirectory, manifest: Manifest, experiment: Experiment
) -> Iterator[str]:
    """Yield each change that would make new scores incomparable with the stored ones."""
    old, new = dict(stored.manifest["settings"]), manifest["settings"]
    for key in experiment.extensible_settings:
        old[key] = extend_settings(old.get(key), new.get(key))
    yield from describe_changes(old, new, "settings")
    for arm, settings in manifest["arms"].items():
        if arm in stored.scored_arms:
            yield from describe_changes(stored.manifest["arms"].get(arm), settings, f"arms.{arm}")
    listed = list(stored.read_questions()) if (stored.path / QUESTIONS).exists() else []
    listed_checksums = {question.id: _compute_checksum(question) for question in listed}
    for index, question in enumerate(experiment.questions):
        # A longer or shorter prefix of the same sample belongs to the same experiment.
        is_moved = index < len(listed) and listed[index].id != question.id
        is_edited = question.id in stored.scored_questions and _compute_checksum(question) != (
            stored.scored_questions[question.id] or listed_checksums.get(question.id)
        )
        if is_moved or is_edited:
            yield f"the questions differ, first at id {question.id!r}"
            return


def _serialize_question(question: Question) -> str:
    fields = {name: getattr(question, name) for name in ("id", "text", "expected", "group")}
    return json.dumps(fields) + "\n"


def _compute_checksum(question: Question) -> str:
    return hashlib.sha256(_serialize_question(question).encode()).hexdigest()[:16]
