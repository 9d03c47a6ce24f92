"""Run the episodes that a run directory still lacks."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, as_completed, wait
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from textreact.concurrency import start_thread
from textreact.evals.experiment import (
    PROVIDER_ERROR,
    UNSUPPORTED,
    Arm,
    DerivedArm,
    Episode,
    Experiment,
    Question,
)
from textreact.evals.report import write_report
from textreact.evals.run_directory import RunDirectory, lock_run_directory
from textreact.evals.shared_state import SharedStateDetector

logger = logging.getLogger(__name__)

MAX_CONSECUTIVE_ERRORS = 5
"""After this many provider errors in a row, an arm's remaining episodes are skipped."""

ProgressCallback = Callable[[int, int], None]


class EpisodeJob(NamedTuple):
    arm: Arm
    question: Question
    repeat: int

    @property
    def key(self) -> tuple[str, str, int]:
        return self.arm.name, self.question.id, self.repeat

    def run(self) -> Episode:
        return self.arm.function(self.question)


def run_experiment(
    experiment: Experiment,
    out: str | Path,
    *,
    concurrency: int | None = None,
    progress: ProgressCallback | None = None,
) -> dict[str, Any]:
    """Run or resume `experiment` in the directory `out`, write its report and return its summary.

    Args:
        experiment: The questions and arms. Arms that `out` already holds stay in the report.
        out: A new, empty or earlier run directory.
        concurrency: How many episodes run at a time. The default is the experiment's.
        progress: Called as `progress(scored_count, total_count)` after each episode.
    """
    concurrency = experiment.concurrency if concurrency is None else concurrency
    if concurrency < 1:
        raise ValueError(f"concurrency={concurrency} must be at least 1")
    with lock_run_directory(out, experiment) as directory:
        try:
            scheduler = _EpisodeScheduler(experiment, directory, progress)
            if concurrency == 1:
                for job in scheduler.iter_jobs():
                    scheduler.save_episode(job, job.run())
            else:
                _run_in_threads(scheduler.iter_jobs(), concurrency, scheduler.save_episode)
        finally:
            _derive_missing_episodes(experiment, directory)
            summary = write_report(directory.path)
    unsupported = directory.manifest["unsupported"]
    if unsupported.keys() >= set(directory.arms):
        raise ValueError(f"Every arm is unsupported: {unsupported}")
    return summary


class _EpisodeScheduler:
    """Selects the episodes to run, and saves their results."""

    def __init__(
        self, experiment: Experiment, directory: RunDirectory, progress: ProgressCallback | None
    ) -> None:
        self._experiment, self._directory = experiment, directory
        self._progress = progress or (lambda scored_count, total_count: None)
        self._job_counts = Counter(job.arm.name for job in _order_jobs(experiment))
        self._scored_count = sum(directory.is_scored(*job.key) for job in _order_jobs(experiment))
        self._consecutive_errors: Counter[str] = Counter()
        self._detector = SharedStateDetector()
        for episode in directory.iter_episodes():
            self._detector.check_episode(episode)

    def iter_jobs(self) -> Iterator[EpisodeJob]:
        self._progress(self._scored_count, self._job_counts.total())
        # Retries go last. Otherwise questions that always fail would stop every resumed run.
        retries = []
        for job in _order_jobs(self._experiment):
            if self._directory.is_scored(*job.key):
                continue
            if self._directory.read_episode(*job.key):
                retries.append(job)
            elif self._is_runnable(job):
                yield job
        yield from filter(self._is_runnable, retries)

    def save_episode(self, job: EpisodeJob, episode: Episode) -> None:
        arm = job.arm.name
        if episode.failure == UNSUPPORTED and arm not in self._directory.scored_arms:
            self._directory.mark_unsupported(arm, episode.error)
            self._job_counts[arm] = 0
        else:
            self._detector.check_episode(episode)
            self._directory.append_episode(arm, job.question, job.repeat, episode)
            if episode.status == PROVIDER_ERROR:
                self._consecutive_errors[arm] += 1
            else:
                self._consecutive_errors[arm] = 0
                self._scored_count += 1
        self._progress(self._scored_count, self._job_counts.total())

    def _is_runnable(self, job: EpisodeJob) -> bool:
        is_supported = job.arm.name not in self._directory.manifest["unsupported"]
        return is_supported and self._consecutive_errors[job.arm.name] < MAX_CONSECUTIVE_ERRORS


def _order_jobs(experiment: Experiment) -> Iterator[EpisodeJob]:
    """Rotate and reverse the order of interleaved arms, so that a warm cache favours none."""
    arms = [arm for arm in experiment.arms if isinstance(arm, Arm)]
    if not experiment.interleaved:
        for arm, repeat, question in product(arms, range(experiment.repeats), experiment.questions):
            yield EpisodeJob(arm, question, repeat)
        return
    for repeat in range(experiment.repeats):
        for index, question in enumerate(experiment.questions, repeat):
            first = index // 2 % len(arms)
            rotated = arms[first:] + arms[:first]
            for arm in reversed(rotated) if index % 2 else rotated:
                yield EpisodeJob(arm, question, repeat)


def _run_in_threads(
    jobs: Iterable[EpisodeJob], concurrency: int, save: Callable[[EpisodeJob, Episode], None]
) -> None:
    running: dict[Future[Episode], EpisodeJob] = {}
    try:
        for job in jobs:
            running[start_thread(job.run)] = job
            if len(running) == concurrency:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    save(running.pop(future), future.result())
        for future in as_completed(running):
            save(running.pop(future), future.result())
    finally:
        # After Ctrl-C or an error, the running episodes have already cost tokens.
        if running:
            logger.warning("Waiting to save the running episodes. Ctrl-C discards them.")
        for future in as_completed(running):
            if not future.exception():
                save(running[future], future.result())


def _derive_missing_episodes(experiment: Experiment, directory: RunDirectory) -> None:
    derived = [arm for arm in experiment.arms if isinstance(arm, DerivedArm)]
    for arm, question, repeat in product(derived, experiment.questions, range(experiment.repeats)):
        has_parts = all(directory.is_scored(part, question.id, repeat) for part in arm.parts)
        if has_parts and not directory.is_scored(arm.name, question.id, repeat):
            parts = [directory.read_episode(part, question.id, repeat) for part in arm.parts]
            directory.append_episode(arm.name, question, repeat, arm.combine(question, *parts))
