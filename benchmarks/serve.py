"""Measure `textreact serve`.

python -m benchmarks.serve load
python -m benchmarks.serve scenarios tracker --arm agent --arm serve --arm bare
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil

from benchmarks.serve_scenarios import compare_scenarios
from benchmarks.stand_in import serve_replies
from textreact import load_model

STREAM_COUNT = 200
WARM_UP_COUNT = 5
ACTION = 'Thought: I need the status of the order.\nAction: tool_0(order_id="A-17", limit=3)'
ANSWER = "Thought: I have the status.\nFinal Answer: The order" + " was sent on time, and" * 6
PARAMETERS = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}, "limit": {"type": "integer"}},
    "required": ["order_id"],
}
TOOLS = [
    {
        "type": "function",
        "function": {"name": f"tool_{i}", "description": "Get an order.", "parameters": PARAMETERS},
    }
    for i in range(6)
]


@contextmanager
def start_server(model: str, base_url: str) -> Iterator[tuple[psutil.Process, int]]:
    """Run the command in a child process, and yield that process and its port."""
    command = [sys.executable, "-m", "textreact", "serve", "--port", "0", "--model", model]
    command += ["--base-url", base_url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if match := re.search(r"Base URL: http://127.0.0.1:(\d+)", line):
                    break
                print(line, end="", file=sys.stderr)
            else:
                sys.exit("The server did not start.")
            threading.Thread(
                target=sys.stderr.writelines, args=[process.stderr], daemon=True
            ).start()
            yield psutil.Process(process.pid), int(match[1])
        finally:
            process.terminate()


def generate_deltas(request: dict[str, Any]) -> list[dict[str, Any]]:
    """Answer after a tool result, and otherwise call a tool. Each word or symbol is a token."""
    text = ANSWER if "Observation:" in request["messages"][-1]["content"] else ACTION
    return [{"content": token} for token in re.findall(r"\s*\w+|\s*\W", text)]


def build_request(index: int, has_result: bool) -> dict[str, Any]:
    """A request with a result is streamed and gets an answer. The other kind gets a call."""
    messages: list[dict[str, Any]] = [{"role": "user", "content": f"{index}: Where is A-17?"}]
    if has_result:
        call = {"id": "c1", "function": {"name": "tool_0", "arguments": '{"order_id": "A-17"}'}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "c1", "content": "Sent on time. " * 20})
    return {"messages": messages, "tools": TOOLS, "stream": has_result}


async def send_request(port: int, index: int, has_result: bool) -> bool:
    """Return whether the response is complete and of the expected kind."""
    body = json.dumps(build_request(index, has_result))
    head = f"Host: localhost\r\nConnection: close\r\nContent-Length: {len(body)}"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
    response = await reader.read()
    writer.close()
    return (b"data: [DONE]" if has_result else b'"finish_reason": "tool_calls"') in response


async def count_failures(port: int, request_count: int, concurrency: int, has_result: bool) -> int:
    semaphore = asyncio.Semaphore(concurrency)

    async def send_in_turn(index: int) -> bool:
        async with semaphore:
            return await send_request(port, index, has_result)

    return (await asyncio.gather(*map(send_in_turn, range(request_count)))).count(False)


async def measure_client(base_url: str, request_count: int) -> None:
    """Print the CPU time in which `ChatOpenAI` alone streams each kind of upstream reply."""
    model = load_model("openai:scripted", base_url=base_url)
    for name, prompt in ("tool call", "Where is A-17?"), ("streamed answer", "Observation: Sent."):
        for index in range(-WARM_UP_COUNT, request_count):
            if not index:
                start = time.thread_time()
            async for _ in model.astream(prompt):
                pass
        milliseconds = 1000 * (time.thread_time() - start) / request_count
        print(f"{name}: {milliseconds:.1f} ms of CPU in the upstream client alone")


def measure_load(request_count: int, round_count: int) -> None:
    with (
        serve_replies(generate_deltas) as base_url,
        start_server("openai:scripted", base_url) as (process, port),
    ):
        for name, has_result in ("tool call", False), ("streamed answer", True):
            asyncio.run(count_failures(port, WARM_UP_COUNT, 1, has_result))
            start = sum(process.cpu_times()[:2])
            failure_count = asyncio.run(count_failures(port, request_count, 1, has_result))
            milliseconds = 1000 * (sum(process.cpu_times()[:2]) - start) / request_count
            print(f"{name}: {milliseconds:.1f} ms of CPU for a request, {failure_count} failures")
        print(f"before the streams: {process.memory_info().rss / 2**20:.0f} MiB resident")
        for _ in range(round_count):
            failure_count = asyncio.run(count_failures(port, STREAM_COUNT, STREAM_COUNT, True))
            size = process.memory_info().rss / 2**20
            print(f"{STREAM_COUNT} streams: {failure_count} failures, {size:.0f} MiB resident")
        asyncio.run(measure_client(base_url, request_count))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    load = commands.add_parser("load", help="CPU and memory, against a scripted upstream server")
    load.add_argument("--requests", type=int, default=100)
    load.add_argument("--rounds", type=int, default=4, help=f"of {STREAM_COUNT} streams")
    commands.add_parser("scenarios", help="accuracy, beside other servers", add_help=False)
    if sys.argv[1:2] == ["scenarios"]:
        compare_scenarios(sys.argv[2:])
    else:
        options = parser.parse_args()
        measure_load(options.requests, options.rounds)


if __name__ == "__main__":
    main()
