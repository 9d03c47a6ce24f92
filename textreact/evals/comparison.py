"""`compare`: run the same task with several styles of agent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from textreact.evals.arms import ArmFactory, parse_arm_name
from textreact.evals.experiment import Experiment
from textreact.evals.prices import resolve_prices
from textreact.evals.run_directory import open_existing_run
from textreact.evals.runner import ProgressCallback, run_experiment
from textreact.evals.task import Task
from textreact.evals.tasks.judging import Scorer
from textreact.evals.tasks.registry import TaskSource, load_task
from textreact.evals.tasks.sampling import filter_groups, sample_questions
from textreact.evals.tasks.tool_source import Tools
from textreact.providers.base import Model
from textreact.providers.detection import get_capabilities
from textreact.providers.registry import describe_model, get_default_model_name, load_model
from textreact.text.prompting.examples import Example


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions:
    """The keyword arguments of `compare`. None selects the task's or the model's own setting."""

    model: Model | str | Sequence[Model | str] | None = None
    arms: str | Sequence[str] = ("text", "function")
    tool_template: str | Path | None = None
    tools: Tools | None = None
    scorer: str | Scorer | None = None
    instructions: str | None = None
    examples: Sequence[Example] | None = None
    data: str | Path | None = None
    group: str | Sequence[str] | None = None
    limit: int | None = None
    seed: int = 0
    repeats: int = 1
    max_steps: int | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    base_url: str | None = None
    price: str | Sequence[str] | None = None


class StoredArm(NamedTuple):
    """An arm that the run directory already holds."""

    model_label: str
    settings: dict[str, Any]


def compare(
    task: TaskSource = "builtin",
    *,
    out: str | Path,
    concurrency: int | None = None,
    ray_workers: int = 0,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Run or resume a comparison of text ReAct and function calling, and return its summary.

    Args:
        task: A benchmark's name, a file of questions, `file.py:name` of scenarios, or a list of
            (question, answer) pairs or of `Scenario` objects.
        out: The run directory, which receives the report. Models and arms that it lacks are added.
        concurrency: How many episodes run at a time, on each Ray worker if there are any. The
            default is 1, or the embedded model's slot count if no tool has side effects.
        ray_workers: How many Ray actors run the episodes. With 0, they run in this process.
        progress: Called as `progress(scored_count, total_count)` after each episode.
        **options: The options of `textreact compare`, such as `model`, `arms`, `tools`, `scorer`,
            `limit` and `price`, and `examples`, which replaces the task's worked examples.
    """
    build = partial(build_experiment, task, ComparisonOptions(**options), _read_stored_arms(out))
    if not ray_workers:
        return run_experiment(build(), out, concurrency=concurrency, progress=progress)
    from textreact.evals.cluster import distribute_experiment

    with distribute_experiment(build, ray_workers, concurrency or 1) as experiment:
        total_concurrency = ray_workers * (concurrency or 1)
        return run_experiment(experiment, out, concurrency=total_concurrency, progress=progress)


def build_experiment(
    source: TaskSource, options: ComparisonOptions, stored_arms: Mapping[str, StoredArm]
) -> Experiment:
    if options.limit is not None and options.limit < 1:
        raise ValueError(f"limit={options.limit} must be at least 1")
    styles = {name: parse_arm_name(name) for name in _split_names(options.arms)}
    given_models = _label_models(options.model, {arm.model_label for arm in stored_arms.values()})
    task = _load_configured_task(source, options, list(given_models))
    candidates = filter_groups(task.questions, _split_names(options.group or ()))
    questions = sample_questions(candidates, options.limit, options.seed)
    stored_labels = {
        name: f"{label}#1" if f"{label}#1" in given_models else label
        for name, (label, _) in stored_arms.items()
    }
    has_several_models = len({*given_models, *stored_labels.values()}) > 1

    def qualify_name(name: str, label: str) -> str:
        return name.partition("@")[0] + (f"@{label}" if has_several_models else "")

    factory = ArmFactory(task, urlsplit(options.base_url or "").netloc.rpartition("@")[2])
    arms, labels = [], {qualify_name(name, label): label for name, label in stored_labels.items()}
    models = {label: _load_model(given, options) for label, given in given_models.items()}
    for label, model in models.items():
        added = [factory.create_arm(qualify_name(n, label), model, styles[n]) for n in styles]
        if options.tool_template:
            name = qualify_name("function:template", label)
            added.append(factory.create_template_arm(name, model, Path(options.tool_template)))
        arms += added
        labels |= {arm.name: label for arm in added}
    all_settings = [arm.settings for arm in arms] + [arm.settings for arm in stored_arms.values()]
    notes = list(_describe_setup(task, options, all_settings))
    if len(questions) < len(candidates):
        counts = f"{len(questions):,} of {len(candidates):,}"
        notes.append(f"{counts} questions were drawn with seed {options.seed}.")
    new_names = {name: qualify_name(name, label) for name, label in stored_labels.items()}
    slot_count = min(get_capabilities(model).parallel_requests or 1 for model in models.values())
    return Experiment(
        task.title,
        questions,
        arms,
        options.repeats,
        settings={"task": task.title, "seed": options.seed, **task.settings},
        notes=[*notes, *task.notes],
        prices=resolve_prices(options.price, {arm.name: arm.settings for arm in arms}),
        concurrency=slot_count if task.is_thread_safe else 1,
        model_labels=labels,
        renamed_arms={old: new for old, new in new_names.items() if old != new},
    )


def _read_stored_arms(out: str | Path) -> dict[str, StoredArm]:
    if not (directory := open_existing_run(out)):
        return {}
    labels, settings = directory.manifest.get("model_labels", {}), directory.manifest["arms"]
    arms = (arm for arm in directory.retained_arms if arm in labels)
    return {arm: StoredArm(labels[arm], settings[arm]) for arm in arms}


def _split_names(names: str | Sequence[str]) -> list[str]:
    listed = names.split(",") if isinstance(names, str) else names
    return [name.strip() for name in listed if name.strip()]


def _label_models(
    given: Model | str | Sequence[Model | str] | None, stored_labels: set[str]
) -> dict[str, Model | str]:
    """Return the models by label. Models of the same name are numbered in order."""
    if not given:
        given = get_default_model_name()
        if stored_labels and given not in stored_labels:
            raise ValueError(
                f"model is not given and defaults to {given!r}, but the run directory holds "
                f"{sorted(stored_labels)}. Name a model to resume it or to add it."
            )
    models = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
    names = [model if isinstance(model, str) else describe_model(model) for model in models]
    labelled = {}
    for index, (name, model) in enumerate(zip(names, models, strict=True)):
        is_ambiguous = names.count(name) > 1 or f"{name}#1" in stored_labels
        labelled[f"{name}#{names[: index + 1].count(name)}" if is_ambiguous else name] = model
    return labelled


def _load_model(model: Model | str, options: ComparisonOptions) -> Model:
    sampling: dict[str, Any] = {
        "base_url": options.base_url,
        "temperature": options.temperature,
        "max_tokens": options.max_tokens,
    }
    if isinstance(model, str):
        return load_model(model, **sampling)
    for name, value in sampling.items():
        if value:
            raise ValueError(f"{name} applies only to a model's name; set it on the model object")
    return model


def _load_configured_task(
    source: TaskSource, options: ComparisonOptions, model_labels: Sequence[str]
) -> Task:
    # `base_url` is the compared models' server, so a judge of another provider does not get it.
    judge_prefixes = tuple(f"judge:{label.partition(':')[0]}:" for label in model_labels)
    shares_server = isinstance(options.scorer, str) and options.scorer.startswith(judge_prefixes)
    judge_base_url = options.base_url if shares_server else None
    task = load_task(source, options.data, options.tools, options.scorer, judge_base_url)
    if options.instructions is not None:
        task.instructions = options.instructions
    if options.examples is not None:
        task.examples = options.examples
    if options.max_steps is not None:
        task.agent_options["max_steps"] = options.max_steps
    # An added arm has no stored settings of its own to be compared with.
    task.settings["shared_by_arms"] = {
        "instructions": [task.instructions, task.output_instructions],
        "examples": task.examples and [asdict(example) for example in task.examples],
        "groups": sorted(_split_names(options.group or ())),
        **task.agent_options,
    }
    return task


def _describe_setup(
    task: Task, options: ComparisonOptions, arm_settings: Sequence[dict[str, Any]]
) -> Iterator[str]:
    yield "Every arm has the same questions, tools, instructions and limits."
    if task.examples is None:
        yield (
            "No worked examples were given, so each arm has its mode's default: text arms get a "
            "fixed primer on made-up tools, and function arms get none."
        )
    elif task.examples:
        yield "Every arm has the same worked examples, unless its description says otherwise."
    samplings = [settings["sampling"] for settings in arm_settings]
    if any(sampling != samplings[0] for sampling in samplings):
        yield "The models' sampling settings differ; the manifest lists them."
    if options.repeats > 1 and all(sampling.get("temperature") == 0 for sampling in samplings):
        yield "At temperature 0, repeats of a question are likely to be the same."
