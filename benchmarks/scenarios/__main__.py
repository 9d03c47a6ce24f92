"""Measure an agent on scenario sets.

python -m benchmarks.scenarios files orders --agent text --model local --transcripts
python -m benchmarks.scenarios files --agent plain --only files-03,files-12
"""

import argparse
import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from threading import Lock

from langchain_core.language_models import BaseChatModel
from platformdirs import user_cache_path

from benchmarks.scenarios import HELD_OUT_SETS, SET_NAMES, load_scenarios
from benchmarks.scenarios.measurement import (
    AGENT_NAMES,
    Measurement,
    format_summary,
    format_transcript,
    measure_scenario,
)
from benchmarks.scenarios.reply_cache import enable_reply_cache
from textreact import load_model
from textreact.evals.scenario import Scenario


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    directory = user_cache_path("textreact") / "scenarios"
    parser.add_argument("sets", nargs="+", choices=SET_NAMES)
    parser.add_argument("--agent", choices=AGENT_NAMES, default="text")
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    parser.add_argument("--max-tokens", type=int, help="limit for each reply")
    parser.add_argument("--only", metavar="IDS", help="comma-separated scenario IDs or groups")
    parser.add_argument("--concurrency", type=int, default=1, metavar="N")
    parser.add_argument("--transcripts", action="store_true", help="tuning sets only")
    parser.add_argument(
        "--output",
        type=Path,
        default=directory / f"results-{time.strftime('%Y%m%d-%H%M%S')}.jsonl",
        help="JSON Lines file to which each result is appended",
    )
    parser.add_argument(
        "--cache-directory",
        type=Path,
        default=directory / "replies",
        help="stored replies; use a new directory after a change to the model's client or server",
    )
    return parser


def select_scenarios(set_names: Sequence[str], only: str | None) -> dict[str, list[Scenario]]:
    sets = {name: load_scenarios(name) for name in set_names}
    if only is None:
        return sets
    labels = set(only.split(","))
    known = {label for members in sets.values() for s in members for label in (s.id, s.group)}
    if unknown := labels - known:
        raise ValueError(f"--only {min(unknown)!r} is not an ID or a group in {', '.join(sets)}")
    selected = {name: [s for s in sets[name] if labels & {s.id, s.group}] for name in sets}
    return {name: scenarios for name, scenarios in selected.items() if scenarios}


def measure_set(
    scenarios: Sequence[Scenario], model: BaseChatModel, options: argparse.Namespace
) -> list[Measurement]:
    output_lock = Lock()

    def measure_and_record(scenario: Scenario) -> Measurement:
        measurement, runs = measure_scenario(scenario, options.agent, model)
        line = json.dumps({"agent": options.agent, "model": options.model, **asdict(measurement)})
        with output_lock, options.output.open("a", encoding="utf-8") as output_file:
            print(line, file=output_file)
            if options.transcripts:
                print(line, format_transcript(scenario, runs), "", sep="\n", flush=True)
        return measurement

    with ThreadPoolExecutor(options.concurrency) as executor:
        return list(executor.map(measure_and_record, scenarios))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = create_parser()
    options = parser.parse_args(arguments)
    if options.transcripts and (held_out := set(options.sets) & set(HELD_OUT_SETS)):
        parser.error(f"--transcripts is not allowed for the held-out set {min(held_out)!r}")
    if options.concurrency < 1:
        parser.error(f"--concurrency {options.concurrency} must be at least 1")
    try:
        sets = select_scenarios(options.sets, options.only)
        model = load_model(options.model, base_url=options.base_url, max_tokens=options.max_tokens)
    except ValueError as error:
        parser.error(str(error))
    if not isinstance(model, BaseChatModel):
        parser.error(f"--model {options.model!r} must be a chat model")
    enable_reply_cache(model, options.cache_directory)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    print(f"Results: {options.output}", flush=True)
    for name, scenarios in sets.items():
        summary = format_summary(measure_set(scenarios, model, options))
        print(f"{name}, {options.agent}: {summary}", flush=True)


if __name__ == "__main__":
    main()
