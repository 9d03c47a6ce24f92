"""How `textreact compare` scales, against a loopback server that answers after a fixed delay.

python -m benchmarks.runner rate [--latency SECONDS]   64 episodes at a time, against the ideal
python -m benchmarks.runner memory                     from 1,000 to 10,000 episodes (Linux)
python -m benchmarks.runner report                     5,000 episodes, opened in Chromium
"""

import argparse
import resource
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.stand_in import serve_replies
from textreact.evals.comparison import compare
from textreact.evals.experiment import Arm, Episode, Experiment, Question
from textreact.evals.report import write_report
from textreact.evals.runner import run_experiment

CONCURRENCY, CALLS_PER_EPISODE = 64, 2


def create_reply(request: dict[str, Any]) -> list[dict[str, Any]]:
    """Return one call of the calculator, then the answer, in the mode of the request."""
    last, native = request["messages"][-1], "tools" in request
    if last["role"] == "tool" or "Observation" in last["content"]:
        return [{"content": "42" if native else "Thought: I have it.\nFinal Answer: 42"}]
    if not native:
        return [{"content": 'Thought: I multiply.\nAction: calculator("6 * 7")'}]
    function = {"name": "calculator", "arguments": '{"expression": "6 * 7"}'}
    return [
        {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}
    ]


def run_comparison(
    out: Path, episodes: int, latency: float, progress: Callable[[int, int], None]
) -> None:
    questions = [
        (f"Sum {number}: what is six times seven?", "42") for number in range(episodes // 2)
    ]
    with serve_replies(create_reply, latency) as url:
        summary = compare(
            questions,
            model="openai:stand-in",
            base_url=url,
            out=out,
            concurrency=CONCURRENCY,
            progress=progress,
        )
    assert sum(arm["correct"] for arm in summary["arms"].values()) == episodes, summary


def measure_rate(out: Path, latency: float) -> None:
    episodes, clocks = 15 * CONCURRENCY, []
    run_comparison(
        out, episodes, latency, lambda *_: clocks.append((time.monotonic(), time.process_time()))
    )
    wall, cpu = (end - start for start, end in zip(clocks[0], clocks[-1], strict=True))
    ideal = CONCURRENCY / (CALLS_PER_EPISODE * latency)
    print(
        f"{episodes / wall:.1f} episodes/s, {episodes / wall / ideal:.0%} of the ideal {ideal:.1f}"
    )
    print(f"{1000 * cpu / episodes / CALLS_PER_EPISODE:.1f} ms of CPU a model call")


def measure_memory(out: Path) -> None:
    def print_peak_memory(label: str) -> None:
        print(f"{label}: peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")

    def report_progress(done: int, total: int) -> None:
        if done in (1_000, 5_000, 10_000):
            print_peak_memory(f"{done:,} episodes")

    run_comparison(out, 10_000, 0, report_progress)
    print_peak_memory("with the report")


def measure_report(out: Path) -> None:
    from playwright.sync_api import sync_playwright

    def create_arm(name: str, every: int) -> Arm:
        transcript = "Thought: I search.\nAction: search('x')\nObservation: " + "word " * 400
        return Arm(name, lambda q: Episode(int(q.id) % every > 0, transcript=transcript))

    questions = [Question(str(number), f"Question {number}?", "yes") for number in range(2_500)]
    run_experiment(Experiment("Large", questions, [create_arm("a", 3), create_arm("b", 4)]), out)
    started = time.process_time()
    write_report(out)
    size = (out / "report.html").stat().st_size / 1e6
    print(f"{size:.1f} MB written in {time.process_time() - started:.1f} s of CPU")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        steps: dict[str, Callable[[], object]] = {
            "open": lambda: page.goto((out / "report.html").as_uri()),
            "filter": lambda: page.select_option("#show", "disagree"),
            "search": lambda: page.fill("#search", "question 24"),
        }
        for name, step in steps.items():
            started = time.monotonic()
            step()
            print(f"{name}: {page.inner_text('#count')} in {time.monotonic() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measure", choices=["rate", "memory", "report"])
    parser.add_argument("--latency", type=float, default=1.0)
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory:
        if arguments.measure == "rate":
            measure_rate(Path(directory), arguments.latency)
        else:
            {"memory": measure_memory, "report": measure_report}[arguments.measure](Path(directory))
