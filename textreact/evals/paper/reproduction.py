"""`reproduce`: build and run the paper's experiment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textreact.evals.experiment import Experiment, Question
from textreact.evals.paper import live
from textreact.evals.paper.episodes import LiveBackend, MethodRunner
from textreact.evals.paper.live import DEVIATION_PREFIX, RunMetadata
from textreact.evals.paper.methods import (
    HYBRIDS,
    METHODS,
    create_arm,
    parse_methods,
    select_methods,
)
from textreact.evals.paper.options import POOLED, ReproductionOptions
from textreact.evals.paper.published import PUBLISHED
from textreact.evals.paper.replay import Recording, read_recording
from textreact.evals.paper.sources import PaperFiles
from textreact.evals.paper.tasks import BENCHMARKS, AlfworldTask, PaperTask, WikipediaTask
from textreact.evals.run_directory import open_existing_run
from textreact.evals.runner import ProgressCallback, run_experiment
from textreact.evals.tasks import hotpotqa
from textreact.providers.base import ModelCapabilities
from textreact.providers.detection import get_capabilities
from textreact.tools.documents import read_documents
from textreact.tools.pages import PageSource

PROTOCOL = 1
"""The version of the rules and of an episode's recording. A replay requires the same version."""


def reproduce(
    task: str,
    out: str | Path,
    *,
    concurrency: int | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Run, resume or replay an experiment of the ReAct paper, and return its summary.

    Args:
        task: "hotpotqa", "fever" or "alfworld".
        out: The run directory, which receives the report.
        concurrency: How many episodes run at a time. The default is 1, or the embedded model's
            slot count.
        progress: Called as `progress(scored_count, total_count)` after each episode.
        **options: `methods`, and the other options of `textreact reproduce`, such as `model`,
            `data`, `corpus`, `replay` and `limit`.
    """
    experiment = _build_experiment(ReproductionOptions(task=task.lower(), out=Path(out), **options))
    return run_experiment(experiment, out, concurrency=concurrency, progress=progress)


def _build_experiment(options: ReproductionOptions) -> Experiment:
    name, files = options.task, PaperFiles(options.data)
    metadata = RunMetadata({"protocol": PROTOCOL, "task": name, "samples": options.samples})
    metadata.settings["examples"] = list(options.examples)
    backend: LiveBackend | Recording
    capabilities = ModelCapabilities()
    if options.replay:
        backend = _load_recording(options.replay, metadata)
        methods = _select_methods(options, backend.methods, backend.methods)
        task = _load_task(name, files, methods, metadata)
        questions = _select_recorded_questions(task, backend, methods, metadata)
    else:
        model = live.load_paper_model(options, 0.0)
        capabilities = get_capabilities(model)
        supported = [method for method in METHODS if capabilities.tools or method != "function"]
        methods = _select_methods(options, ["react"], supported)
        task = _load_task(name, files, methods, metadata)
        pages, questions = _select_pages_and_questions(task, options, methods, metadata)
        live.record_model(model, options, methods, metadata)
        sampling_model = live.load_paper_model(options, live.SAMPLING_TEMPERATURE)
        backend = LiveBackend(model, sampling_model, pages)
    questions = questions[: options.limit]
    if len(questions) < task.sample_size:
        metadata.add_deviation(f"fewer than its {task.sample_size} questions are run")
    for file in files.modified_files:
        metadata.add_deviation(f"{file} differs from the authors' file")
    settings = metadata.settings
    settings["sha256"] = files.checksums
    runner = MethodRunner(task, backend, settings.get("chat", False), settings["samples"])
    metadata.notes.append("The other models' figures are as published, for the paper's setting.")
    # Deviations come first, since they determine what the scores mean.
    notes = sorted(dict.fromkeys(metadata.notes), key=lambda n: not n.startswith(DEVIATION_PREFIX))
    deviates = notes[0].startswith(DEVIATION_PREFIX)
    qualifier = "outside the paper's setting" if deviates else "as in the paper"
    return Experiment(
        f"ReAct on {task.title}, {qualifier}",
        questions,
        [create_arm(name, method, runner) for method in methods],
        settings=settings,
        notes=notes,
        published={
            model_name: {method: round(score / 100, 3) for method, score in row.items()}
            for model_name, row in PUBLISHED[name].items()
            if row.keys() & methods
        },
        # Each method has its own long prompt, and a small prefix cache holds only one.
        interleaved=False,
        concurrency=capabilities.parallel_requests or 1,
        extensible_settings=("sha256", "wikipedia"),
    )


def _select_methods(
    options: ReproductionOptions, default: Sequence[str], supported: Sequence[str]
) -> list[str]:
    """Include the methods already in `out`, since the settings and notes must cover them."""
    names = parse_methods(options.task, options.methods or default)
    if directory := open_existing_run(options.out):
        names |= directory.scored_arms
    return select_methods(options.task, names, supported)


def _load_task(
    name: str, files: PaperFiles, methods: Sequence[str], metadata: RunMetadata
) -> PaperTask:
    base_methods = [method for method in methods if method not in HYBRIDS]
    if name in BENCHMARKS:
        return WikipediaTask(name, files, base_methods)
    return AlfworldTask(files, base_methods, metadata.settings["examples"])


def _select_pages_and_questions(
    task: PaperTask, options: ReproductionOptions, methods: Sequence[str], metadata: RunMetadata
) -> tuple[PageSource | None, Sequence[Question]]:
    if options.corpus == POOLED:
        covered, paragraphs, _ = hotpotqa.load_data(options.data)
        metadata.add_deviation(
            "the questions are the first of the dev set, not the authors' sample"
        )
        source = live.create_corpus_source(paragraphs, "the pooled corpus", metadata)
        return source, [task.get_question(question.id) for question in covered]
    metadata.notes.append(task.sample_note)
    if options.corpus:
        pages, corpus_name = read_documents(options.corpus), Path(options.corpus).name
        return live.create_corpus_source(pages, corpus_name, metadata), task.questions
    if options.task in BENCHMARKS and {"act", "react", "function"} & {*methods}:
        return live.create_site_source(options, metadata), task.questions
    return None, task.questions


def _load_recording(path: str | Path, metadata: RunMetadata) -> Recording:
    recording = read_recording(path)
    for key in ("protocol", "task"):
        expected = metadata.settings[key]
        if (recorded := recording.settings.get(key, expected)) != expected:
            raise ValueError(f"replay={str(path)!r} is a run of {key} {recorded}, not {expected}")
    metadata.settings.update(recording.settings, replay=recording.checksum)
    metadata.notes.append(
        f"This is a replay of {recording.path.name}: the model's replies and the results of search "
        "and lookup are recorded. The prompt, parser, loop and scorer ran again; no model did."
    )
    metadata.notes += recording.notes
    return recording


def _select_recorded_questions(
    task: PaperTask, recording: Recording, methods: Sequence[str], metadata: RunMetadata
) -> Sequence[Question]:
    """Take the questions from the task's data, so that a recording cannot define the answers."""
    if missing := {*methods} - {*recording.methods, *HYBRIDS}:
        raise ValueError(f"{recording.path} has no episodes of {min(missing)}")
    if not recording.questions:
        raise ValueError(f"{recording.path} has no finished episode to replay")
    questions = [task.get_question(question_id) for question_id in recording.questions]
    for question, text in zip(questions, recording.questions.values(), strict=True):
        if question.text != text:
            raise ValueError(f"Episode {question.id} of {recording.path} is not {task.title}'s")
    if recording.questions.keys() <= {question.id for question in task.questions}:
        metadata.notes.append(task.sample_note)
    else:
        metadata.add_deviation("some recorded questions are not in the authors' sample")
    return questions
