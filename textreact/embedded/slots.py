"""Assign requests to the server's slots, which share one cache of fixed size."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

# Unrelated prompts often share this many tokens after their fixed prefix.
COINCIDENTAL_TOKENS = 16


@dataclass(eq=False)
class Slot:
    index: int
    tokens: Sequence[int] = ()
    """The prompt tokens that the server is known to hold for this slot."""
    reserved_tokens: int = 0
    """An upper bound on the slot's share of the cache."""

    def count_shared_tokens(self, tokens: Sequence[int]) -> int:
        return count_common_prefix(self.tokens, tokens)


def count_common_prefix(first: Sequence[int], second: Sequence[int]) -> int:
    return len(os.path.commonprefix([list(first), list(second)]))


class SlotPool:
    """Admit a request only when its prompt and reply fit: a full cache fails every request."""

    def __init__(self, slot_count: int, cache_tokens: int, erase: Callable[[int], None]) -> None:
        self._cache_tokens, self._erase = cache_tokens, erase
        self._idle = [Slot(index) for index in range(slot_count)]  # Least recently used first.
        self._busy: list[Slot] = []
        self._changed = threading.Condition()

    @contextmanager
    def acquire(self, tokens: list[int], prefix_length: int, max_tokens: int) -> Iterator[Slot]:
        """Hold a slot for the prompt `tokens`, whose first `prefix_length` are saved on disk."""
        required = min(len(tokens) + max_tokens, self._cache_tokens)
        with self._changed:
            self._changed.wait_for(lambda: self._idle and self._can_fit(required, self._busy))
            slot = self._select_slot(tokens, prefix_length)
            others = [other for other in self._idle if other is not slot]
            for other in others:
                if not self._can_fit(required, self._busy + others):
                    self._clear(other)
            slot.reserved_tokens = required
            self._idle.remove(slot)
            self._busy.append(slot)
        try:
            yield slot
        finally:
            with self._changed:
                self._busy.remove(slot)
                self._idle.append(slot)
                self._changed.notify_all()

    def clear(self, timeout: float) -> bool:
        """Erase every slot. Return False if one is still busy after `timeout` seconds."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._busy, timeout):
                return False
            for slot in self._idle:
                self._clear(slot)
            return True

    def _can_fit(self, token_count: int, slots: list[Slot]) -> bool:
        return token_count + sum(slot.reserved_tokens for slot in slots) <= self._cache_tokens

    def _select_slot(self, tokens: list[int], prefix_length: int) -> Slot:
        """Select the slot with this conversation, or else the least recently used one."""
        best = max(self._idle, key=lambda slot: slot.count_shared_tokens(tokens))
        shared_count = best.count_shared_tokens(tokens)
        is_continuation = shared_count == len(best.tokens)
        if is_continuation or shared_count > prefix_length + COINCIDENTAL_TOKENS:
            return best
        return self._idle[0]

    def _clear(self, slot: Slot) -> None:
        if slot.reserved_tokens:
            self._erase(slot.index)
            slot.tokens, slot.reserved_tokens = (), 0
