"""The real engine, with a very small model."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from langchain_core.exceptions import ContextOverflowError, ModelError

from tests.embedded.conftest import ENDLESS, SMALL, ZEBRA, count_cached_tokens
from tests.providers.test_local import CALL, add
from textreact import LocalModel, load_model
from textreact.embedded import engine
from textreact.embedded.engine import Engine, preload_model


def test_replies_are_sensible_and_report_usage(small):
    reply = small.invoke("What is the capital of France?", max_tokens=12)
    assert "Paris" in reply.text
    assert reply.response_metadata["finish_reason"] in ("stop", "length")
    assert reply.usage_metadata["input_tokens"] > 20 and reply.usage_metadata["output_tokens"] > 1


def test_more_requests_than_slots_each_get_their_own_reply(small):
    words = ["one", "two", "three", "four", "five", "six"]
    with ThreadPoolExecutor(len(words)) as pool:
        replies = pool.map(lambda word: small.invoke("Hi", grammar=f'start: "{word}"'), words)
    assert [reply.text for reply in replies] == words


def test_a_repeated_prompt_is_not_evaluated_again(small):
    small.invoke("Name a tree.", max_tokens=1)
    reply = small.invoke("Name a tree.", max_tokens=1)
    assert count_cached_tokens(reply) == reply.usage_metadata["input_tokens"] - 1


def test_unicode_line_separators_stay_inside_an_event(small):
    assert small.invoke("Hi \ud83d", grammar='start: "a\u2028é"').text == "a\u2028é"


def test_stop_sequences_end_the_reply(small):
    assert small.invoke("Hi", grammar='start: "one two three"', stop=[" two"]).text == "one"


def test_tool_choice_none_prevents_calls(small):
    history = [("user", "Go."), ("ai", CALL)] * 3 + [("user", "Go.")]
    model = small.model_copy(update={"tool_template": "{{ tools[:9] }}", "max_tokens": 40})
    assert model.bind_tools([add]).invoke(history).tool_calls[0]["args"] == {"a": 2, "b": 3}
    reply = model.bind_tools([add], tool_choice="none").invoke(history, max_tokens=8)
    assert reply.text and "<tool_call>" not in reply.text
    assert not (reply.tool_calls or reply.invalid_tool_calls)


def test_an_overflow_names_the_context_size(small):
    with pytest.raises(ContextOverflowError, match="context is 4096$"):
        small.invoke("word " * 5000)


def test_an_invalid_grammar_does_not_crash_the_server(small):
    process = small.engine.server.process
    small.invoke("Hi", grammar="start: (", max_tokens=1)
    assert small.invoke("Hi", grammar=ZEBRA).text == "zebra"
    assert small.engine.server.process is process


def test_the_server_listens_on_loopback_and_requires_its_key(small):
    process = psutil.Process(small.engine.server.process.pid)
    (address,) = [c.laddr for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    assert address.ip == "127.0.0.1"
    with httpx.Client(base_url=f"http://127.0.0.1:{address.port}", trust_env=False) as client:
        assert client.post("/completion", json={"prompt": "Hi"}).status_code == 401
        assert client.get("/slots").status_code == 401


def test_proxy_variables_are_ignored(small, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "")
    small.engine.server.close()
    assert small.invoke("Hi", grammar=ZEBRA).text == "zebra"


def test_closing_a_stream_frees_its_slot(small):
    for _ in range(engine.SLOT_COUNT + 1):
        chunks = small.stream("Hi", grammar=ENDLESS, max_tokens=4000)
        assert next(chunk for chunk in chunks if chunk.text).text.startswith("a")
        chunks.close()
    assert small.invoke("Hi", grammar=ZEBRA).text == "zebra"


def test_a_crash_fails_one_request(small):
    chunks = small.stream("Hi", grammar=ENDLESS, max_tokens=4000)
    next(chunks)
    small.engine.server.process.kill()
    with pytest.raises(ModelError, match="process exited with code"):
        list(chunks)
    assert small.invoke("Hi", grammar=ZEBRA).text == "zebra"


def test_the_engine_exits_when_its_owner_is_killed(small):
    program = f"""
from textreact import load_model
for chunk in load_model("local:{SMALL}").stream("Hi", grammar={ENDLESS!r}):
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        (server,) = psutil.Process(owner.pid).children()
        owner.kill()
    _, alive = psutil.wait_procs([server], timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_starts_its_own_engine(small):
    parent_engine = small.engine
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(small.engine is parent_engine or not small.invoke("Hi").text)
    )
    child.start()
    child.join()
    assert child.exitcode == 0


def test_an_invalid_gguf_file_is_named_and_can_be_replaced(small, tmp_path):
    path = tmp_path / "model.gguf"
    path.write_text("not weights")
    with pytest.raises(ValueError, match=r"Cannot load .*model.gguf(?s:.*)magic"):
        load_model(f"local:{path}")
    path.unlink()
    path.symlink_to(small.engine.weights.path)
    assert LocalModel(model=str(path)).invoke("Hi", grammar=ZEBRA).text == "zebra"


@pytest.mark.parametrize("value", ["0", "-1", "many"])
def test_an_invalid_thread_count_is_named(small, monkeypatch, value):
    monkeypatch.setenv("TEXTREACT_THREADS", value)
    with pytest.raises(ValueError, match=f"TEXTREACT_THREADS='{value}'"):
        Engine(SMALL)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("local", [engine.DEFAULT_MODEL]),
        ("local:on/disk", ["on/disk"]),
        ("local:to/download", []),
        ("ollama:on/disk", []),
    ],
)
def test_only_a_model_with_ready_weights_is_preloaded(monkeypatch, name, expected):
    sources = []
    monkeypatch.setattr(engine, "get_engine", sources.append)
    monkeypatch.setattr(engine, "find_weights", lambda source: source != "to/download")
    preload_model(name)
    assert sources == expected
