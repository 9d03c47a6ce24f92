"""The embedded engine: one model, loaded by llama.cpp's server in a child process."""

import os
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import httpx
from langchain_core.exceptions import ModelError

from textreact.concurrency import start_thread
from textreact.embedded.client import JsonObject, ServerClient
from textreact.embedded.prefix_store import PrefixStore, create_prefix_directory
from textreact.embedded.scheduler import Scheduler
from textreact.embedded.server_process import ServerProcess, release_server, start_server
from textreact.embedded.weights import find_weights, prepare_weights

DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"
SLOT_COUNT = 4
DEFAULT_CACHE_TOKENS = 8192
CANCELLATION_SECONDS = 2.0  # A cancelled request ends at its next token.

_engines_lock = threading.Lock()
_engines: dict[str, "Engine"] = {}


@dataclass(frozen=True)
class ModelProperties:
    context_tokens: int
    chat_template: str
    renders_tools: bool
    """The chat template shows tool definitions to the model."""
    renders_tool_calls: bool
    """It also shows earlier calls, so the server knows their format and can parse new ones."""


class Engine:
    def __init__(self, source: str) -> None:
        """Prepare the weights for `source` and start loading them, without waiting for the load."""
        if not find_spec("xllamacpp"):
            raise ImportError("The embedded model needs the extra `local`: pip install '.[local]'")
        self.weights = prepare_weights(source)
        self._lock = threading.Lock()
        self._start()

    def get_properties(self) -> ModelProperties:
        """Wait until the model has loaded. Raise ValueError if it cannot be loaded."""
        scheduler = self._connect()[1]
        template_capabilities = scheduler.properties["chat_template_caps"]
        return ModelProperties(
            scheduler.context_tokens,
            scheduler.properties["chat_template"],
            template_capabilities["supports_tools"],
            template_capabilities["supports_tool_calls"],
        )

    def render_prompt(self, request: JsonObject) -> str:
        with self._use_scheduler() as scheduler:
            return scheduler.client.render_prompt(request)

    def stream(
        self, request: JsonObject, prefixes: Sequence[list[JsonObject]] = ()
    ) -> Generator[JsonObject, None, None]:
        """Yield OpenAI-style events for a chat completion. Closing the generator cancels it.

        The `grammar` of `request`, if any, is in llguidance's Lark syntax.
        Each of `prefixes` is a list of messages with a PREFIX_END. The engine's state up to that
        marker is saved on disk, so the text before it must not belong to a conversation.
        """
        # A separate thread holds the slot, so a stalled reader blocks no other request.
        queue: SimpleQueue[JsonObject | None] = SimpleQueue()
        cancelled = threading.Event()

        def forward_events() -> None:
            with (
                self._use_scheduler() as scheduler,
                closing(scheduler.generate(request, prefixes)) as events,
            ):
                for event in events:
                    if cancelled.is_set():
                        return
                    queue.put(event)  # Progress events let the reader cancel a long prompt.

        job = start_thread(forward_events)
        job.add_done_callback(lambda _: queue.put(None))
        try:
            yield from iter(queue.get, None)
            job.result()
        finally:
            cancelled.set()

    def release(self, timeout: float) -> bool:
        """Erase the conversations and leave the model loaded for `timeout` seconds, unless busy."""
        with suppress(httpx.TransportError):
            if self._scheduler and self._scheduler.slots.clear(CANCELLATION_SECONDS):
                return release_server(self.server, timeout)
        return False

    def _start(self) -> None:
        status = Path(self.weights.path).stat()
        identity = (self.weights.path, status.st_size, status.st_mtime_ns, version("xllamacpp"))
        self._settings: dict[str, Any] = {
            "model_path": self.weights.path,
            "model_identity": repr(identity),
            "prefix_directory": str(create_prefix_directory()),
            "slot_count": SLOT_COUNT,
            "cache_tokens": _read_count("TEXTREACT_CONTEXT_TOKENS") or DEFAULT_CACHE_TOKENS,
            "thread_count": _read_count("TEXTREACT_THREADS"),
        }
        self._scheduler: Scheduler | None = None
        self.server = start_server(self._settings)

    def _connect(self) -> tuple[ServerProcess, Scheduler]:
        """Wait for the server, restarting it first if it has exited."""
        with self._lock:
            if not self.server.is_running():
                self.server.close()
                self._start()
            if self._scheduler is None:
                try:
                    greeting = self.server.read_greeting()
                except ValueError as error:
                    raise ValueError(f"Cannot load {self.weights.path}: {error}") from None
                settings = self._settings
                self._scheduler = Scheduler(
                    ServerClient(greeting["url"], greeting["api_key"]),
                    PrefixStore(Path(settings["prefix_directory"]), settings["model_identity"]),
                    settings["cache_tokens"],
                )
            return self.server, self._scheduler

    @contextmanager
    def _use_scheduler(self) -> Iterator[Scheduler]:
        server, scheduler = self._connect()
        try:
            yield scheduler
        except httpx.TransportError:
            raise ModelError(f"The embedded model failed: {server.describe_exit()}") from None


def get_engine(source: str) -> Engine:
    """Return this process's only engine for `source`, starting it on first use."""
    with _engines_lock:
        if source not in _engines:
            _engines[source] = Engine(source)
        return _engines[source]


def keep_loaded(timeout: float) -> bool:
    """Leave the last model loaded for `timeout` seconds. Return whether one was left."""
    return bool(timeout and _engines) and _engines.popitem()[1].release(timeout)


def preload_model(name: str) -> None:
    """Start loading the model `name`, if it is an embedded model whose weights are ready."""
    provider, _, source = name.strip().partition(":")
    source = source or DEFAULT_MODEL
    if provider == "local" and find_spec("xllamacpp") and find_weights(source):
        get_engine(source)


def _read_count(variable: str) -> int | None:
    value = os.environ.get(variable, "").strip()
    if value and not (value.isdecimal() and int(value)):
        raise ValueError(f"{variable}={value!r} must be a positive integer")
    return int(value) if value else None


if hasattr(os, "register_at_fork"):  # Two processes must not assign the same slots.
    os.register_at_fork(after_in_child=_engines.clear)
