"""Measure the embedded engine: `python -m benchmarks.embedded MEASUREMENT... [--model NAME]`.

first-token  Seconds from starting `textreact ask` to its first output, with nothing in memory.
speed        Loading time, prompt tokens per second, new tokens per second and peak memory.
concurrency  Seconds for the same `compare` run at --concurrency 1 and 4.
memory       The engine's resident memory over 100 questions, with replies cut at 6 tokens.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

import psutil

from textreact import Agent, compare, load_model
from textreact.embedded.engine import SLOT_COUNT
from textreact.tools.loading import load_tools

TOOLS = "calculator,word_count"
FIRST_TOKEN_RUNS = 5
CONCURRENCY_QUESTIONS = 8
MEMORY_QUESTIONS = 100


def time_first_token(model_name: str, question: str, tools: str) -> float:
    command = [sys.executable, "-m", "textreact", "ask", question, "-m", model_name, "-t", tools]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not os.read(process.stdout.fileno(), 1):
            raise RuntimeError(f"{command} printed nothing")
        seconds = time.perf_counter() - start
        (server,) = psutil.Process(process.pid).children()
        server.kill()
        process.kill()
    return seconds


def measure_first_token(model_name: str) -> None:
    for tools in TOOLS, "calculator,clock":
        seconds = [
            time_first_token(model_name, f"What is {1234 + index} * 5678?", tools)
            for index in range(FIRST_TOKEN_RUNS + 1)
        ]
        later = ", ".join(f"{value:.1f}" for value in seconds[1:])
        print(f"--tools {tools}: first run {seconds[0]:.1f} s; then {later}")


def get_resident_gigabytes(model) -> float:
    return psutil.Process(model.engine.server.process.pid).memory_info().rss / 1e9


def measure_speed(model_name: str) -> None:
    start = time.perf_counter()
    model = load_model(model_name)
    seconds = time.perf_counter() - start
    content = "Summarise this list. " + " ".join(f"Item {n} is blue." for n in range(32))
    messages = [{"role": "user", "content": content}]
    *_, last = model.engine.stream({"messages": messages, "max_tokens": 40, "ignore_eos": True})
    timings = last["timings"]
    print(
        f"{model.engine.weights.variant}: loaded in {seconds:.1f} s; "
        f"{timings['prompt_n']} prompt tokens at {timings['prompt_per_second']:.1f}/s; "
        f"{timings['predicted_n']} new tokens at {timings['predicted_per_second']:.1f}/s; "
        f"{get_resident_gigabytes(model):.2f} GB"
    )


def measure_concurrency(model_name: str) -> None:
    model = load_model(model_name)

    def run_comparison(question_count: int, concurrency: int, offset: int) -> str:
        factors = range(offset, offset + question_count)
        questions = [(f"What is {n} * 5678?", str(n * 5678)) for n in factors]
        start = time.perf_counter()
        with TemporaryDirectory() as out:
            options = {"arms": "text", "tools": TOOLS, "concurrency": concurrency}
            arm = compare(questions, model=model, out=out, **options)["arms"]["text"]
        seconds = time.perf_counter() - start
        return f"{seconds:.1f} s, {arm['output_tokens']} new tokens, {arm['correct']} correct"

    run_comparison(1, 1, 1000)  # This saves the prefix.
    for concurrency in 1, SLOT_COUNT:
        result = run_comparison(CONCURRENCY_QUESTIONS, concurrency, 1234)
        print(f"--concurrency {concurrency}: {result}")


def measure_memory(model_name: str) -> None:
    model = load_model(model_name, max_tokens=6)
    agent = Agent(model, load_tools(TOOLS), max_steps=1, max_repairs=0, final_call=False)
    process_id = model.engine.server.process.pid
    questions = [f"What is {n} + {n % 7}?" for n in range(MEMORY_QUESTIONS)]
    with ThreadPoolExecutor(SLOT_COUNT) as pool:
        for number, run in enumerate(pool.map(agent.run, questions), 1):
            assert run.usage.output_tokens, run.error
            if number == SLOT_COUNT or number % 20 == 0:
                print(f"After {number} questions: {get_resident_gigabytes(model):.3f} GB")
    assert model.engine.server.process.pid == process_id, "The engine restarted"


MEASUREMENTS = {
    "first-token": measure_first_token,
    "speed": measure_speed,
    "concurrency": measure_concurrency,
    "memory": measure_memory,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", nargs="+", choices=MEASUREMENTS)
    parser.add_argument("--model", default="local")
    options = parser.parse_args()
    for name in options.measurements:
        MEASUREMENTS[name](options.model)
