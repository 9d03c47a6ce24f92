"""Accuracy and CPU time of our parser beside those of LangChain, LlamaIndex and CrewAI.

    python benchmarks/parsers.py CASES.jsonl TOOLS.json --peers peers/bin/python

`--peers` is a Python that has langchain-classic, llama-index-core and crewai. A case is
{"text", "dialect", "expect"}, with `expect` as `textreact parse` prints it. Only the
`action-input` dialect is scored, since it is the one that all four parsers read.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any

REPEATS = 20
DEGENERATE = {
    "a long answer": ("Final Answer: ", "A line of an answer, with `code` in it.\n"),
    "a repeated action": ("", 'Action: search("a")\n'),
    "a repeated label": ("", "Action: "),
    "short lines": ("", "a\n"),
    "spaces": ("Thought: a\nAction: ", " "),
    "a long bare input": ("Action: search\nAction Input: ", "f(1, 'a')\n"),
    "open brackets": ("Action: add", "("),
}


def time_parser(parse: Callable[[str], Any], text: str) -> tuple[Any, float]:
    """Return the result of `parse`, or None if it raises, and its mean CPU time after a warm-up."""
    result = None
    for repeat in range(REPEATS + 1):
        if repeat == 1:
            started = process_time()
        with suppress(Exception):
            result = parse(text)
    return result, (process_time() - started) / REPEATS


def run_peers(texts: list[str]) -> dict[str, list[tuple[Any, float]]]:
    os.environ |= {"OTEL_SDK_DISABLED": "true", "CREWAI_DISABLE_TELEMETRY": "true"}
    from crewai.agents.parser import parse as crewai
    from langchain_classic.agents.output_parsers import ReActSingleInputOutputParser
    from llama_index.core.agent.react.output_parser import ReActOutputParser

    def extract_fields(step: Any) -> dict[str, Any]:
        found = vars(step) | getattr(step, "return_values", {})
        if tool := found.get("tool") or found.get("action"):
            return {"tool": tool, "input": found.get("tool_input", found.get("action_input"))}
        return {"final": found.get("output", found.get("response"))}

    peers = {
        "LangChain": ReActSingleInputOutputParser().parse,
        "LlamaIndex": ReActOutputParser().parse,
        "CrewAI": crewai,
    }
    results = {name: [time_parser(parse, text) for text in texts] for name, parse in peers.items()}
    return {name: [(s and extract_fields(s), t) for s, t in rows] for name, rows in results.items()}


def bind_peer_step(step: Any, toolset: Any) -> dict[str, Any]:
    """Apply to a peer's step the JSON decoding and validation that a tool layer would add."""
    from textreact.cli.parse import summarize_reply
    from textreact.text.types import Action, Reply

    if step is None or "final" in step:
        return step or {"error": "refused"}
    tool, given = toolset.find(step["tool"]), step["input"]
    with suppress(ValueError, TypeError):
        given = decoded if isinstance(decoded := json.loads(given), dict) else given
    if tool and not isinstance(given, dict):
        given = {tool.main_parameter or "input": given} if tool.types else {}
    action = toolset.bind(step["tool"], given)
    return (
        summarize_reply(Reply(actions=(action,)))
        if isinstance(action, Action)
        else {"error": "refused"}
    )


def print_scores(name: str, cases: list[Any], results: list[tuple[Any, float]]) -> None:
    counts: Counter[str] = Counter()
    for case, (meaning, _) in zip(cases, results, strict=True):
        [(key, expected)] = case["expect"].items()
        if key in meaning and (key == "error" or meaning[key] == expected):
            counts["right"] += 1
        else:
            counts["refused" if "error" in meaning else "silently wrong"] += 1
    cells = "".join(f"{counts[column]:>16}" for column in ("right", "refused", "silently wrong"))
    print(f"{name:12}{cells}{1000 * median(seconds for _, seconds in results):>16.3f}")


def main() -> None:
    from textreact.cli.parse import summarize_reply
    from textreact.text.parsing.parser import parse
    from textreact.text.toolset import Toolset

    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("cases", type=Path)
    options.add_argument("tools", type=Path)
    options.add_argument("--peers", metavar="PYTHON")
    args = options.parse_args()
    toolset = Toolset(json.loads(args.tools.read_bytes()))
    rows = map(json.loads, args.cases.read_bytes().splitlines())
    cases = [case for case in rows if case["dialect"] == "action-input"]
    texts = [case["text"] for case in cases]

    started = process_time()
    parse(texts[0], toolset)
    print(f"First reply, with building the parser: {process_time() - started:.2f} s\n")
    columns = ("right", "refused", "silently wrong", "median ms")
    print(f"{f'{len(cases)} cases':12}" + "".join(f"{column:>16}" for column in columns))
    ours = [time_parser(lambda text: parse(text, toolset), text) for text in texts]
    print_scores("textreact", cases, [(summarize_reply(reply), seconds) for reply, seconds in ours])
    if args.peers:
        command = [args.peers, __file__, "--as-peer"]
        output = subprocess.check_output(command, input=json.dumps(texts), text=True)
        for name, results in json.loads(output.splitlines()[-1]).items():
            print_scores(
                name, cases, [(bind_peer_step(step, toolset), seconds) for step, seconds in results]
            )

    print(f"\n{'textreact, seconds':20}{'100 kB':>8}{'1 MB':>8}")
    for name, (head, unit) in DEGENERATE.items():
        print(f"{name:20}", end="")
        for size in (100_000, 1_000_000):
            started = process_time()
            reply = parse(head + unit * (size // len(unit)), toolset)
            print(f"{process_time() - started:8.2f}", end="")
        print(f"  {reply.error.kind if reply.error else 'read'}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--as-peer"]:
        print(json.dumps(run_peers(json.load(sys.stdin))))
    else:
        main()
