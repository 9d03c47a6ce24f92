"""Saving and restoring fixed prompt prefixes, on the real engine."""

import os
import re
import shutil
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from tqdm import tqdm

from tests.embedded.conftest import count_cached_tokens
from tests.providers.test_local import add
from textreact.embedded import prefix_store
from textreact.embedded.client import ServerClient
from textreact.embedded.prefix_store import PrefixStore
from textreact.providers.local import LocalProvider
from textreact.request import Request

RULES = "Answer briefly and politely. " * 16
TOOLS = "Tools: " + "a hammer, " * 10 + "\n"
QUESTION = "What is the capital of France?"


@pytest.fixture
def directory(small, cache_directory):
    shutil.rmtree(cache_directory / "prefixes")
    clear_memory(small)
    return prefix_store.create_prefix_directory()


@pytest.fixture
def evaluated(monkeypatch):
    """The number of prompt tokens that the server evaluates for each completion."""
    counts, stream_events = [], ServerClient.stream_events

    def record_events(*arguments):
        for event in stream_events(*arguments):
            if (progress := event.get("prompt_progress")) and progress["time_ms"] == 0:
                counts.append(progress["total"] - progress["cache"])
            yield event

    monkeypatch.setattr(ServerClient, "stream_events", record_events)
    return counts


def clear_memory(model):
    assert model.engine._connect()[1].slots.clear(timeout=5)


def send_request(model, request):
    provider = LocalProvider(model)
    translated = provider.build_request(request, ())
    runnable = provider.build_runnable(request, translated)
    return runnable.invoke(translated.prompt, **translated.kwargs)


def ask_question(model, question=QUESTION, tools=TOOLS):
    prompt = [SystemMessage(RULES), HumanMessage(tools + question)]
    return send_request(model, Request(prompt, prefix_length=1, prefix_text=tools))


def test_a_new_process_evaluates_only_the_question(small, directory, evaluated):
    first = ask_question(small)
    small.engine.server.close()
    evaluated.clear()
    second = ask_question(small)
    assert second.text == first.text
    assert len(evaluated) == 1 and evaluated[0] < 20 < 100 < count_cached_tokens(second)


def test_a_new_toolset_evaluates_only_its_own_tokens(small, directory, evaluated):
    ask_question(small)
    clear_memory(small)
    evaluated.clear()
    reply = ask_question(small, tools="Tools: a saw.\n")
    assert sum(evaluated) < 30 < 90 < reply.usage_metadata["input_tokens"]


def test_bound_tools_are_a_prefix(small, directory, evaluated):
    model = small.model_copy(update={"tool_template": "{{ tools }}"})
    for question in "Hi", "Hello":
        clear_memory(small)
        evaluated.clear()
        send_request(model, Request([HumanMessage(question)], tools=[add]))
    assert sum(evaluated) < 12


def test_files_are_private_and_hold_no_conversation(small, directory):
    ask_question(small, "My password is zebra.")
    client = small.engine._connect()[1].client
    texts = []
    for path in directory.iterdir():
        assert path.stat().st_mode & 0o077 == directory.stat().st_mode & 0o077 == 0
        data = path.read_bytes()
        (count,) = struct.unpack_from("<I", data, 8)  # After the magic number and the version.
        tokens = [token for token in struct.unpack_from(f"<{count}i", data, 12) if token >= 0]
        texts.append(client.post("/detokenize", {"tokens": tokens})["content"])
    assert sorted("hammer" in text for text in texts) == [False, True]
    assert all("politely" in text and "My" not in text for text in texts)


@pytest.mark.parametrize("damage", ["truncate", "overwrite"])
def test_damaged_files_are_rebuilt(small, directory, evaluated, damage):
    expected = ask_question(small).text
    for path in directory.iterdir():
        data = path.read_bytes()
        half = len(data) // 2
        path.write_bytes(data[:half] + (b"\xff" * (len(data) - half)) * (damage == "overwrite"))
    for is_rebuilt in False, True:
        clear_memory(small)
        evaluated.clear()
        assert ask_question(small).text == expected
        assert (sum(evaluated) < 20) == is_rebuilt


def test_concurrent_requests_evaluate_a_prefix_once(small, directory, evaluated):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda n: ask_question(small, f"Say {n}."), range(4)))
    assert sum(evaluated) < 1.5 * replies[0].usage_metadata["input_tokens"]


def test_a_partly_fixed_system_message_is_a_prefix(small, directory):
    prompt = [SystemMessage(RULES + "Call me Ida."), HumanMessage("Hi")]
    send_request(small, Request(prompt, prefix_text=RULES))
    assert len(list(directory.iterdir())) == 1


def test_a_terminal_shows_the_progress_of_a_long_prompt(small, directory, monkeypatch, capsys):
    monkeypatch.setattr("textreact.embedded.scheduler.PROGRESS_DELAY_SECONDS", 0)
    monkeypatch.setattr("tqdm.tqdm", partial(tqdm, mininterval=0))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    token_count = ask_question(small).usage_metadata["input_tokens"]
    assert re.search(rf"Reading the prompt: [1-9]\d+/{token_count} tokens", capsys.readouterr().err)


def test_a_deleted_directory_fails_no_request(small, directory):
    directory.rmdir()
    assert ask_question(small).text
    directory.mkdir()


def test_the_least_recently_used_files_are_evicted(tmp_path, monkeypatch):
    monkeypatch.setattr(prefix_store, "MAX_TOTAL_BYTES", 25)
    store = PrefixStore(tmp_path, "model")

    def write_file(name):
        (tmp_path / name).write_bytes(b"0123456789")

    store.save([1], write_file)
    store.save([2], write_file)
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    assert store.contains([1])
    store.save([3], write_file)
    assert [store.contains([token]) for token in (1, 2, 3)] == [True, False, True]
    assert not PrefixStore(tmp_path, "another model").contains([1])
