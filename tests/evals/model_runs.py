"""A multi-turn run of three models, with known outcomes."""

import json

from textreact.evals.experiment import Arm, Episode, Experiment, Question
from textreact.evals.runner import run_experiment

MODELS = (
    "local:ibm-granite/granite-3.3-2b-instruct",
    "openai:meta-llama/Llama-3.3-70B-Instruct-Turbo",
    "ollama:gemma3:4b",
)
# How many of the 30 conversations each model gets right: in text mode, then in function mode.
CORRECT_COUNTS = ((24, 12), (22, 28), (15, 15))
TURNS = ("Where is order {}?", "Cancel it, and tell the customer.")


def create_model_arm(model, mode, correct_count):
    def run_episode(question):
        index = int(question.id)
        steps = f"Action: get_order(id={index})\nObservation: open\nFinal Answer: Done."
        return Episode(
            correct=index < correct_count,
            answer="Done.",
            transcript="\n\n".join(f"Question: {turn.format(index)}\n{steps}" for turn in TURNS),
            failure="unclear" if index == 29 else None,
            side_effects=2 * (mode == "function" and index >= 28),
            model_calls=4,
            input_tokens=10_000,
            cached_tokens=4_000,
            output_tokens=500,
            seconds=3 + index,
        )

    settings = {"model": model.partition(":")[2], "mode": mode}
    return Arm(f"{mode}@{model}", run_episode, settings, f"The {mode} style. Model: {model}.")


def run_three_models(run_directory):
    arms = [
        create_model_arm(model, mode, correct_count)
        for model, counts in zip(MODELS, CORRECT_COUNTS, strict=True)
        for mode, correct_count in zip(("text", "function"), counts, strict=True)
    ]
    text = "\n".join(f"{number}. {turn}" for number, turn in enumerate(TURNS, 1))
    questions = [
        Question(str(n), text.format(n), "", ("orders", "refunds")[n % 2]) for n in range(30)
    ]
    return run_experiment(Experiment("Help desk", questions, arms), run_directory)


def update_manifest(run_directory, **changes):
    path = run_directory / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
