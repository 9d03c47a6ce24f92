"""Run an experiment's episodes on Ray workers. Only the driver accesses the run directory."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any

from textreact.evals.experiment import PROVIDER_ERROR, Arm, Episode, Experiment, Question

try:
    import ray
except ImportError as error:
    raise ImportError("ray_workers requires: pip install 'textreact[ray]'") from error

MAX_TASK_RETRIES = 3


class EpisodeWorker:
    """A Ray actor that builds its own copy of the experiment, including the model and tools."""

    def __init__(self, build_experiment: Callable[[], Experiment]) -> None:
        self._build_experiment = build_experiment
        self._experiment: Experiment | None = None
        self._questions: dict[str, Question] = {}
        self._lock = threading.Lock()

    def describe_experiment(self) -> Experiment:
        """Return the experiment without arm functions and question data, which may not pickle."""
        experiment = self._get_experiment()
        return replace(
            experiment,
            arms=[replace(arm, function=_reject_local_call) for arm in _get_arms(experiment)],
            questions=[replace(question, data=None) for question in experiment.questions],
        )

    def run_episode(self, arm_name: str, question: Question, settings: Any) -> Episode:
        experiment = self._get_experiment()
        own = self._questions.get(question.id)
        if not own or replace(own, data=None) != question or _get_settings(experiment) != settings:
            raise ValueError("The Ray workers have different questions, tools or prompts")
        return next(arm for arm in _get_arms(experiment) if arm.name == arm_name).function(own)

    def _get_experiment(self) -> Experiment:
        # Ray reports an exception in the constructor only as the death of the actor.
        with self._lock:
            if not self._experiment:
                self._experiment = self._build_experiment()
                self._questions = {question.id: question for question in self._experiment.questions}
        return self._experiment


@contextmanager
def distribute_experiment(
    build_experiment: Callable[[], Experiment], worker_count: int, concurrency: int
) -> Iterator[Experiment]:
    """Yield the experiment, with arms that run each episode on an available worker.

    Connects to the cluster in RAY_ADDRESS, or to one on this machine. It never starts a cluster.
    """
    with ExitStack() as cleanup:
        if not ray.is_initialized():
            ray.init("auto", log_to_driver=False, logging_level=logging.ERROR)
            cleanup.callback(ray.shutdown)
        actor_class: Any = ray.remote(EpisodeWorker).options(
            max_restarts=-1,
            max_task_retries=MAX_TASK_RETRIES,
            max_concurrency=concurrency,
            scheduling_strategy="SPREAD",
        )
        actors = [actor_class.remote(build_experiment) for _ in range(worker_count)]
        available_actors: SimpleQueue[Any] = SimpleQueue()
        for actor in actors:
            cleanup.callback(ray.kill, actor)
        for actor in actors * concurrency:
            available_actors.put(actor)
        experiment: Experiment = _get_result(actors[0].describe_experiment.remote())
        settings = _get_settings(experiment)

        def run_remotely(arm_name: str, question: Question) -> Episode:
            actor = available_actors.get()
            try:
                reference = actor.run_episode.remote(arm_name, question, settings)
                episode: Episode = _get_result(reference)
            except ray.exceptions.RayActorError:
                return Episode(False, PROVIDER_ERROR, error="A Ray worker died during the episode.")
            finally:
                available_actors.put(actor)
            return episode

        arms = [
            replace(arm, function=partial(run_remotely, arm.name)) for arm in _get_arms(experiment)
        ]
        yield replace(experiment, arms=arms)


def _get_result(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None


def _get_arms(experiment: Experiment) -> list[Arm]:
    return [arm for arm in experiment.arms if isinstance(arm, Arm)]


def _get_settings(experiment: Experiment) -> Any:
    return experiment.settings, [arm.settings for arm in experiment.arms]


def _reject_local_call(question: Question) -> Episode:
    raise RuntimeError("This arm runs only on a Ray worker")
