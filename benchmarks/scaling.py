"""CPU seconds of each feature at input sizes N and 10 N, with a zero-cost model.

python -m benchmarks.scaling [FEATURE ...]

Each `prepare_` function returns two workloads: one for the library and one for the command.
Each `build_` function returns a request for `textreact serve`.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.serve import start_server
from benchmarks.stand_in import serve_replies
from textreact import Agent, compare, load_model, parse
from textreact.evals.report import write_report
from textreact.text.toolset import Toolset
from textreact.text.types import ToolSpec
from textreact.tools.loading import load_tools

Workload = Callable[[], object]
MODEL = "openai:stand-in"
SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}


def generate_words(count: int, seed: int = 0) -> str:
    rng = random.Random(seed)
    return " ".join(f"w{int(rng.paretovariate(0.4)) % 50_000}" for _ in range(count))


def create_reply(request: dict[str, Any]) -> list[dict[str, Any]]:
    """Echo a question that is an action. Otherwise answer with as many words as it specifies."""
    question = request["messages"][-1]["content"].rpartition("Question: ")[2]
    if question.startswith("Action"):
        return [{"content": question}]
    answer = generate_words(int(question) if question.isdecimal() else 1)
    return [{"content": f" {word}"} for word in f"Final Answer: {answer}".split()]


def prepare_command(*arguments: str | Path, stdin: str = "") -> Workload:
    command = [sys.executable, "-m", "textreact", *arguments]
    return lambda: subprocess.run(command, input=stdin, text=True, capture_output=True, check=True)


def prepare_question(url: str, question: str, tools: str) -> tuple[Workload, Workload]:
    def run_library() -> None:
        *_, done = Agent(load_model(MODEL, base_url=url), load_tools(tools)).stream(question)
        assert done.run.status == "answered", done.run.error

    options = ["-t", tools, "-m", MODEL, "--base-url", url]
    return run_library, prepare_command("ask", "-", *options, stdin=question)


def prepare_long_question(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """A question of N words"""
    return prepare_question(url, generate_words(count), "none")


def prepare_calls(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """N calls with side effects in one reply"""
    (directory / "tools.py").write_text('def save(key: str):\n    "Save a key."\n')
    calls = "\n".join(f'Action: save("{index}")' for index in range(count))
    return prepare_question(url, calls, f"{directory}/tools.py:save")


def prepare_large_result(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """A tool's result of N rows"""
    source = 'def read(n: int):\n    return [{"id": i, "name": f"w{i}"} for i in range(n)]\n'
    (directory / "tools.py").write_text(source)
    return prepare_question(url, f"Action: read({count})", f"{directory}/tools.py:read")


def prepare_tools(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """An agent with N tools, and one call"""
    functions = [f'def t{n}(key: str):\n    "Get {generate_words(9, n)}."\n' for n in range(count)]
    tool_names = ", ".join(f"t{n}" for n in range(count))
    (directory / "tools.py").write_text(f"{''.join(functions)}ALL = [{tool_names}]")
    return prepare_question(url, 'Action: t7("a")', f"{directory}/tools.py:ALL")


def prepare_streaming(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """Streaming an answer of N words"""
    return prepare_question(url, str(count), "none")


def prepare_indexing(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """Indexing N documents, and one search"""
    pages = (
        json.dumps({"title": f"Page {n}", "text": generate_words(100, n)}) for n in range(count)
    )
    (directory / "pages.jsonl").write_text("\n".join(pages))
    return prepare_question(
        url, f'Action: search("{generate_words(5)}")', f"documents:{directory}/pages.jsonl"
    )


def prepare_thread(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """N turns of one thread in SQLite"""
    questions = [generate_words(20, n) for n in range(count)]

    def run_library() -> object:
        with SqliteSaver.from_conn_string(f"{directory}/library.db") as saver:
            agent = Agent(load_model(MODEL, base_url=url), checkpointer=saver)
            return [agent.run(question, "thread").answer for question in questions]

    options = ["-t", "none", "-m", MODEL, "--base-url", url, "--db", f"{directory}/chat.db"]
    return run_library, prepare_command("chat", *options, stdin="\n".join(questions))


def prepare_comparison(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """Comparing the styles on N questions"""
    file = directory / "questions.csv"
    file.write_text(
        "\n".join(["question,answer", *(f"{generate_words(20, n)},1" for n in range(count))])
    )
    return (
        partial(compare, file, model=MODEL, base_url=url, out=directory / "library"),
        prepare_command(
            "compare", file, "-m", MODEL, "--base-url", url, "--out", directory / "command"
        ),
    )


def prepare_resumption(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """Resuming that run once it is complete"""
    run_library, run_command = prepare_comparison(count, directory, url)
    run_library()
    shutil.copytree(directory / "library", directory / "command")
    return run_library, run_command


def prepare_report(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """The report on that run"""
    prepare_comparison(count, directory, url)[0]()
    return partial(write_report, directory / "library"), prepare_command(
        "report", directory / "library"
    )


def prepare_parsing(count: int, directory: Path, url: str) -> tuple[Workload, Workload]:
    """Parsing N replies"""
    (directory / "tools.json").write_text(json.dumps([{"name": "find", "parameters": SCHEMA}]))
    toolset = Toolset([ToolSpec("find", "", SCHEMA)])
    replies = [f'Thought: {generate_words(20, n)}\nAction: find("{n}")' for n in range(count)]
    lines = "\n".join(json.dumps({"text": text}) for text in replies)
    return (
        lambda: [parse(text, toolset) for text in replies],
        prepare_command("parse", "--tools", directory / "tools.json", "--jsonl", stdin=lines),
    )


def build_tools_request(count: int) -> dict[str, Any]:
    """Serving a request with N tools"""
    functions = [
        {"name": f"t{index}", "description": generate_words(9, index), "parameters": SCHEMA}
        for index in range(count)
    ]
    return {
        "messages": [{"role": "user", "content": 'Action: t7("a")'}],
        "tools": [{"type": "function", "function": function} for function in functions],
    }


def build_history_request(count: int) -> dict[str, Any]:
    """Serving a request with N earlier turns"""
    messages = [
        {"role": "assistant" if index % 2 else "user", "content": generate_words(20, index)}
        for index in range(2 * count + 1)
    ]
    return {**build_tools_request(1), "messages": messages}


def build_streaming_request(count: int) -> dict[str, Any]:
    """Serving a streamed answer of N words"""
    messages = [{"role": "user", "content": str(count)}]
    return {**build_tools_request(1), "messages": messages, "stream": True}


SIZES = {
    prepare_tools: 20,
    prepare_long_question: 10_000,
    prepare_streaming: 1000,
    prepare_calls: 12,
    prepare_large_result: 5000,
    prepare_indexing: 1000,
    prepare_thread: 20,
    prepare_comparison: 20,
    prepare_resumption: 20,
    prepare_report: 20,
    prepare_parsing: 200,
}
SERVER_SIZES = {build_tools_request: 20, build_history_request: 100, build_streaming_request: 1000}
WARM_UP_SIZE = 8


def measure_cpu_seconds(workload: Workload) -> float:
    before = sum(os.times()[:4])  # This process and its exited children; excludes the server.
    workload()
    return sum(os.times()[:4]) - before


def measure_feature(prepare: Callable[..., tuple[Workload, Workload]], size: int, url: str) -> None:
    with TemporaryDirectory() as directory:
        prepare(WARM_UP_SIZE, Path(directory), url)[0]()
    seconds = []
    for count in (size, 10 * size):
        with TemporaryDirectory() as directory:
            seconds.append(list(map(measure_cpu_seconds, prepare(count, Path(directory), url))))
    cells = [f"{small:.2f}, {large:.2f}" for small, large in zip(*seconds, strict=True)]
    print(f"| {prepare.__doc__} | {size:,} | {' | '.join(cells)} |", flush=True)


def measure_server(url: str) -> None:
    with start_server(MODEL, url) as (process, port), httpx.Client(trust_env=False) as client:
        for build_request, size in SERVER_SIZES.items():
            seconds = []
            for count in (WARM_UP_SIZE, size, 10 * size):
                body, before = build_request(count), sum(process.cpu_times()[:2])
                address = f"http://127.0.0.1:{port}/v1/chat/completions"
                client.post(address, json=body, timeout=300).raise_for_status()
                seconds.append(sum(process.cpu_times()[:2]) - before)
            cell = f"{seconds[1]:.2f}, {seconds[2]:.2f}"
            print(f"| {build_request.__doc__} | {size:,} | | {cell} |", flush=True)


def main() -> None:
    features = {prepare.__name__.removeprefix("prepare_"): prepare for prepare in SIZES}
    names = sys.argv[1:] or [*features, "server"]
    if unknown := set(names) - {*features, "server"}:
        sys.exit(f"Unknown feature {min(unknown)!r}; expected {', '.join(features)} or server")
    print(f"`textreact --help`: {measure_cpu_seconds(prepare_command('--help')):.2f} s")
    with serve_replies(create_reply) as url:
        for name in names:
            if name == "server":
                measure_server(url)
            else:
                measure_feature(features[name], SIZES[features[name]], url)


if __name__ == "__main__":
    main()
