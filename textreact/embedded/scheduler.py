"""Run one request on a slot of a loaded server, starting from its saved prefix."""

import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial

from langchain_core.exceptions import ContextOverflowError

from textreact.embedded.client import JsonObject, ServerClient
from textreact.embedded.prefix_store import PrefixStore
from textreact.embedded.slots import Slot, SlotPool, count_common_prefix

PREFIX_END = "\ue000"
"""Marks, in a list of messages, where the fixed text ends. It is a private-use character."""
LARK_HEADER = "%llguidance {}\n"
MIN_SAVED_TOKENS = 64
MIN_SHOWN_TOKENS = 128
PROGRESS_DELAY_SECONDS = 3.0


class Scheduler:
    def __init__(self, client: ServerClient, store: PrefixStore, cache_tokens: int) -> None:
        self.client, self._store = client, store
        self.properties = client.fetch_properties()
        self.context_tokens: int = self.properties["default_generation_settings"]["n_ctx"]
        erase = partial(client.run_slot_action, action="erase")
        self.slots = SlotPool(self.properties["total_slots"], cache_tokens, erase)
        self._building = threading.Lock()

    def generate(
        self, request: JsonObject, prefixes: Sequence[list[JsonObject]]
    ) -> Generator[JsonObject, None, None]:
        """Yield the events for the chat completion `request`, including progress events."""
        from tqdm import tqdm

        request = {name: value for name, value in request.items() if value is not None}
        tokens = self.client.tokenize(self.client.render_prompt(request))
        if len(tokens) >= self.context_tokens:
            raise ContextOverflowError(
                f"The prompt has {len(tokens)} tokens; the model's context is {self.context_tokens}"
            )
        lengths = {self._measure_prefix(request | {"messages": p}, tokens) for p in prefixes}
        saved = [tokens[:length] for length in sorted(lengths) if length >= MIN_SAVED_TOKENS]
        with (
            self.slots.acquire(tokens, max(lengths, default=0), request["max_tokens"]) as slot,
            tqdm(
                desc="Reading the prompt",
                total=len(tokens),
                bar_format="{desc}: {n}/{total} tokens |{bar:20}| {elapsed}",
                delay=PROGRESS_DELAY_SECONDS,
                leave=False,
                # None shows the bar only if standard error is a terminal.
                disable=len(tokens) - slot.count_shared_tokens(tokens) < MIN_SHOWN_TOKENS or None,
            ) as progress_bar,
            closing(self._run_on_slot(slot, request, tokens, saved)) as events,
        ):
            for event in events:
                if progress := event.get("prompt_progress"):
                    progress_bar.update(progress["processed"] - progress_bar.n)
                    if progress["processed"] == len(tokens):
                        progress_bar.close()
                yield event

    def _measure_prefix(self, prefix_request: JsonObject, tokens: list[int]) -> int:
        """Count the leading `tokens` that lie before PREFIX_END in `prefix_request`."""
        fixed_text, marker, _ = self.client.render_prompt(prefix_request).partition(PREFIX_END)
        # The last token may merge with the text that follows it.
        return count_common_prefix(self.client.tokenize(fixed_text)[:-1], tokens) if marker else 0

    def _run_on_slot(
        self, slot: Slot, request: JsonObject, tokens: list[int], prefixes: list[list[int]]
    ) -> Generator[JsonObject, None, None]:
        stored = [self._store.contains(prefix) for prefix in prefixes]
        # Concurrent requests wait for the first to save a prefix, instead of all evaluating it.
        with self._building if stored and not stored[-1] else nullcontext():
            for prefix in self._restore_longest_prefix(slot, prefixes):
                body = {"prompt": prefix, "n_predict": 0}
                for event in self._evaluate(slot, prefix, "/completion", body):
                    yield {"prompt_progress": event.get("prompt_progress")}
                self._store.save(prefix, partial(self.client.run_slot_action, slot.index, "save"))
        body = request | {"stream_options": {"include_usage": True}}
        if grammar := request.get("grammar"):
            body["grammar"] = LARK_HEADER + grammar
        if "preserved_tokens" in request:  # The chat endpoint overrides this parameter.
            body = {
                name: value for name, value in body.items() if name not in ("messages", "tools")
            }
            yield from self._evaluate(slot, tokens, "/v1/completions", body | {"prompt": tokens})
        else:
            yield from self._evaluate(slot, tokens, "/v1/chat/completions", body)

    def _restore_longest_prefix(self, slot: Slot, prefixes: list[list[int]]) -> list[list[int]]:
        """Put the longest available prefix in `slot`, and return the longer ones."""

        def load_file(filename: str) -> None:
            slot.tokens = ()  # A failed restore leaves the slot empty.
            self.client.run_slot_action(slot.index, "restore", filename)

        for index, prefix in reversed(list(enumerate(prefixes))):
            if slot.count_shared_tokens(prefix) == len(prefix):
                return prefixes[index + 1 :]
            if self._store.restore(prefix, load_file):
                slot.tokens = prefix
                return prefixes[index + 1 :]
        return prefixes

    def _evaluate(
        self, slot: Slot, tokens: list[int], path: str, body: JsonObject
    ) -> Iterator[JsonObject]:
        slot.tokens = tokens[: slot.count_shared_tokens(tokens)]
        with closing(self.client.stream_events(path, body | {"id_slot": slot.index})) as events:
            for event in events:
                if progress := event.get("prompt_progress"):
                    slot.tokens = tokens[: progress["processed"]]
                if usage := event.get("usage"):
                    slot.reserved_tokens = usage["total_tokens"]
                yield event
