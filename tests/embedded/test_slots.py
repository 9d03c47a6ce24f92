import threading

from textreact.embedded.slots import SlotPool

PREFIX = list(range(100))


def run_request(pool, tokens, max_tokens=10):
    with pool.acquire(tokens, len(PREFIX), max_tokens) as slot:
        slot.tokens = tokens
        return slot.index


def test_interleaved_conversations_keep_their_slots():
    pool = SlotPool(4, 10_000, erase=None)
    first, second = PREFIX + [1, 1], PREFIX + [1, 2]
    indexes = [run_request(pool, tokens) for tokens in (first, second, first + [3], second + [4])]
    assert indexes == [0, 1, 0, 1]


def test_idle_slots_are_erased_only_until_the_request_fits():
    erased = []
    pool = SlotPool(4, 400, erased.append)
    for token in range(3):
        run_request(pool, PREFIX + [token])
    assert erased == []
    run_request(pool, PREFIX + [9], max_tokens=50)
    assert erased == [0]


def test_a_request_waits_until_the_cache_can_hold_its_reply():
    pool = SlotPool(4, 400, erase=lambda index: None)
    second = threading.Thread(target=run_request, args=[pool, PREFIX, 150])
    with pool.acquire(PREFIX, 0, 150):
        second.start()
        second.join(0.1)
        assert second.is_alive() and not pool.clear(timeout=0)
    second.join(5)
    assert not second.is_alive() and pool.clear(timeout=0)
