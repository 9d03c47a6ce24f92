"""Score a plain function-calling client through `textreact serve` and through other servers."""

import argparse
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import httpx
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI
from openai import APIStatusError

from benchmarks.scenarios import HELD_OUT_SETS
from benchmarks.scenarios.__main__ import create_parser, measure_set, select_scenarios
from benchmarks.scenarios.measurement import format_summary
from benchmarks.scenarios.reply_cache import enable_reply_cache
from textreact import TextToolModel, load_model
from textreact.embedded.engine import DEFAULT_MODEL, Engine
from textreact.server.app import create_app
from textreact.server.listener import create_server, format_url, open_listener

# forge's guide recommends its `respond` tool for small models, and its prompt mode for a server
# that does not parse the model's calls.
FORGE_FLAGS = {
    "forge": [],
    "forge-respond": ["--inject-respond-tool"],
    "forge-prompt": ["--inject-respond-tool", "--backend-capability", "prompt"],
}
ARM_NAMES = ("agent", "serve", "bare", *FORGE_FLAGS)
REQUEST_TIMEOUT_SECONDS = 3600


class PlainClient(ChatOpenAI):
    """An HTTP error becomes an empty reply, so that it fails only its own conversation."""

    def _generate(self, *args: Any, stream_usage: bool = False, **kwargs: Any) -> ChatResult:
        try:
            return super()._generate(*args, **kwargs)
        except APIStatusError as error:
            print(f"A request failed with status {error.status_code}.", file=sys.stderr)
            return ChatResult(generations=[ChatGeneration(message=AIMessage(""))])


def create_client(url: str, api_key: str = "unused", **body_fields: Any) -> PlainClient:
    return PlainClient(
        model="local",
        base_url=f"{url}/v1",
        api_key=api_key,
        timeout=REQUEST_TIMEOUT_SECONDS,
        max_retries=0,
        extra_body=body_fields,
    )


@contextmanager
def start_textreact(model: BaseChatModel) -> Iterator[str]:
    """Serve `model` from a thread, so that it can be one with a reply cache. Yield the URL."""
    server = create_server(create_app(TextToolModel(model)))
    with open_listener("127.0.0.1", 0, None) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield format_url(listener)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def start_forge(python_path: str, backend_url: str, flags: Sequence[str]) -> Iterator[str]:
    """Run forge's proxy in front of a llama.cpp server, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url, port = format_url(probe), probe.getsockname()[1]
    command = [python_path, "-m", "forge.proxy", "--backend", "llamaserver", "--port", str(port)]
    command += ["--backend-url", backend_url, "--backend-timeout", str(REQUEST_TIMEOUT_SECONDS)]
    with subprocess.Popen([*command, *flags], stdout=sys.stderr) as process:
        try:
            while not is_listening(f"{url}/forge/health"):
                if process.poll() is not None:
                    sys.exit(f"forge's proxy exited with code {process.returncode}.")
                time.sleep(0.1)
            yield url
        finally:
            process.terminate()


def is_listening(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def start_arm(arm: str, options: argparse.Namespace, stack: ExitStack) -> BaseChatModel:
    """Start the servers of `arm` on `stack`, and return the model that the agent is to call."""
    if arm in ("agent", "serve"):
        model = load_model(options.model, max_tokens=options.max_tokens)
        enable_reply_cache(model, options.cache_directory)
        # The client sends no sampling fields, which would change the keys of the reply cache.
        return (
            model if arm == "agent" else create_client(stack.enter_context(start_textreact(model)))
        )
    server = Engine(options.model.partition(":")[2] or DEFAULT_MODEL).server
    greeting = stack.enter_context(closing(server)).read_greeting()
    url = greeting["url"]
    if arm in FORGE_FLAGS:
        url = stack.enter_context(start_forge(options.forge_python, url, FORGE_FLAGS[arm]))
    # The settings of the embedded model.
    fields = {"temperature": 0, "chat_template_kwargs": {"enable_thinking": False}}
    return create_client(url, greeting["api_key"], max_tokens=options.max_tokens, **fields)


def compare_scenarios(arguments: Sequence[str]) -> None:
    parser = create_parser()
    parser.description = __doc__
    parser.add_argument("--arm", action="append", choices=ARM_NAMES, required=True)
    parser.add_argument("--forge-python", metavar="PATH", help="a Python with forge-guardrails")
    parser.set_defaults(max_tokens=300)
    options = parser.parse_args(arguments)
    if options.model.partition(":")[0] != "local":
        parser.error(f"--model {options.model!r} must be an embedded model")
    if not options.forge_python and (arms := FORGE_FLAGS.keys() & options.arm):
        parser.error(f"--arm {min(arms)} requires --forge-python")
    if options.transcripts and (held_out := set(options.sets) & set(HELD_OUT_SETS)):
        parser.error(f"--transcripts is not allowed for the held-out set {min(held_out)!r}")
    sets = select_scenarios(options.sets, options.only)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    print(f"Results: {options.output}", flush=True)
    for arm in options.arm:
        labels = {
            "agent": "text" if arm == "agent" else "plain",
            "model": f"{options.model} ({arm})",
        }
        arm_options = argparse.Namespace(**vars(options) | labels)
        with ExitStack() as stack:
            model = start_arm(arm, options, stack)
            for name, scenarios in sets.items():
                summary = format_summary(measure_set(scenarios, model, arm_options))
                print(f"{name}, {arm}: {summary}", flush=True)
