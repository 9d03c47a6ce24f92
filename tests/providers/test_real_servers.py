"""Real ollama and llama-server programs, started on loopback with a very small model.

The model is too small to answer correctly, so the tests check how each request was handled.
"""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import get_args

import httpx
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_ollama import ChatOllama

from tests.scripts import add
from textreact import Agent, TextToolModel, load_model
from textreact.providers.detection import get_capabilities
from textreact.providers.errors import ProviderFailure
from textreact.text.types import Dialect

pytestmark = pytest.mark.server
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 1024
QUESTION = "What is 2 plus 3?"


def find_program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


def find_free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def run_server(command, ready_url, log, environment=None):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        deadline = time.monotonic() + 120
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if httpx.get(ready_url).is_success:
                    break
            time.sleep(0.2)
        else:
            pytest.fail(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
        yield
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture(scope="module")
def server_directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("servers")
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def ollama(server_directory):
    from huggingface_hub import snapshot_download

    binary, address = find_program("ollama"), find_free_address()
    weights = snapshot_download(
        MODEL, allow_patterns=["*.json", "*.safetensors"], ignore_patterns=["*/*"]
    )
    shutil.copytree(weights, server_directory / "weights")  # Ollama refuses the hub cache's links.
    (server_directory / "Modelfile").write_text("FROM ./weights\nPARAMETER num_thread 1\n")
    settings = {
        "HOME": str(server_directory),
        "OLLAMA_HOST": address,
        "OLLAMA_MODELS": str(server_directory),
    }
    environment = os.environ | settings | {"OLLAMA_NO_CLOUD": "1"}
    with run_server(
        [binary, "serve"], f"http://{address}", server_directory / "ollama.log", environment
    ):
        create = [binary, "create", "smol"]
        subprocess.run(
            create, cwd=server_directory, env=environment, check=True, capture_output=True
        )
        yield f"http://{address}"


@pytest.fixture(scope="module")
def llama(server_directory, request):
    """Serves the GGUF file that Ollama's import wrote."""
    binary, address = find_program("llama-server"), find_free_address()
    details = httpx.post(f"{request.getfixturevalue('ollama')}/api/show", json={"model": "smol"})
    lines = details.json()["modelfile"].splitlines()
    gguf = Path(next(line for line in lines if line.startswith("FROM ")).removeprefix("FROM "))
    host, port = address.split(":")
    command = [binary, "-m", gguf, "--host", host, "--port", port, "-c", str(CONTEXT)]
    with run_server(
        [*command, "-t", "1", "-np", "1"], f"http://{address}/health", server_directory / "log"
    ):
        yield f"http://{address}"


def run_first_step(model, ask=Agent.run):
    agent = Agent(model, [add], examples=[], max_steps=1, max_repairs=0, final_call=False)
    run = ask(agent, QUESTION)
    assert run.status != "provider_error", run.error
    return run


def test_ollama_replies_in_text_mode_with_the_requested_num_ctx(ollama, ask):
    run = run_first_step(load_model("ollama:smol", base_url=ollama, max_tokens=12), ask)
    assert run.steps[0].text and run.usage.input_tokens > 50
    assert httpx.get(f"{ollama}/api/ps").json()["models"][0]["context_length"] == 8192


def test_ollama_keeps_the_question_when_the_history_exceeds_num_ctx(ollama):
    model = ChatOllama(model="smol", base_url=ollama, num_ctx=512, num_predict=1)
    call = AIMessage("", tool_calls=[{"name": "add", "args": {"a": 2, "b": 3}, "id": "1"}])
    result = ToolMessage("word " * 600, tool_call_id="1")

    def count_input_tokens(question):
        agent = Agent(model, [add], examples=[], max_repairs=0)
        state = agent.graph.invoke({"messages": [HumanMessage(question), call, result]})
        return state["messages"][-1].usage_metadata["input_tokens"]

    # The server counts what it kept, and each word here is one token.
    assert count_input_tokens("Why" + " so" * 10) > count_input_tokens("Why") > 200


def test_ollama_without_tools_suggests_text_mode(ollama):
    model = load_model("ollama:smol", base_url=ollama)
    with pytest.raises(ValueError, match="--mode text"):
        Agent(model, [add], mode="function")
    # Its OpenAI-style API does not say so beforehand.
    run = Agent(load_model("openai:smol", base_url=ollama), [add], mode="function").run(QUESTION)
    assert "does not support tools" in run.error and "--mode text" in run.error


def test_ollama_is_detected_through_its_openai_compatible_api(ollama):
    capabilities = get_capabilities(load_model("openai:smol", base_url=ollama))
    assert (capabilities.drops_overflow, capabilities.grammar_syntax) == (True, None)


def test_ollama_error_names_the_missing_model(ollama):
    assert (
        "'absent' not found" in Agent(load_model("ollama:absent", base_url=ollama)).run("Hi").error
    )


@pytest.mark.parametrize("dialect", get_args(Dialect))
def test_llama_server_enforces_the_grammar(llama, dialect):
    model = load_model("openai:smol", base_url=llama, max_tokens=800)  # Enough for ten calls.
    caller = TextToolModel(model, dialect=dialect, examples=[], max_repairs=0)
    reply = caller.bind_tools([add], tool_choice="any").invoke(QUESTION)
    assert reply.tool_calls[0]["name"] == "add"
    assert [type(value) for value in reply.tool_calls[0]["args"].values()] == [int, int]


@pytest.mark.parametrize("dialect", get_args(Dialect))
def test_llama_server_accepts_the_agent_grammar(llama, dialect):
    model = load_model("openai:smol", base_url=llama, max_tokens=12)
    agent = Agent(
        model, [add], dialect=dialect, examples=[], max_repairs=0, max_steps=1, final_call=False
    )
    *events, done = agent.stream("Write a poem.")
    assert [event.text for event in events if event.kind == "repair"] == []
    assert done.run.steps[0].text.lstrip().startswith(("Thought", "Action", "Final Answer:"))
    assert done.run.usage.input_tokens > 50


def test_llama_server_continues_a_transcript(llama, ask):
    run = run_first_step(load_model("openai-completions:smol", base_url=llama, max_tokens=12), ask)
    assert run.steps[0].text and run.usage.input_tokens > 50
    assert 0 < run.usage.output_tokens <= 12


def test_llama_server_reports_its_context_and_its_lack_of_tools(llama):
    model = load_model("openai:smol", base_url=llama)
    assert get_capabilities(model).prompt_tokens == CONTEXT * 3 // 4
    with pytest.raises(ValueError, match="--mode text"):
        Agent(model, [add], mode="function")
    with pytest.raises(Exception, match="context") as raised:
        model.invoke("word " * CONTEXT)
    assert ProviderFailure(raised.value).is_overflow


@pytest.mark.parametrize("name", ["ann/smol", "hf.co/ann/smol:Q8_0"])
def test_ollama_is_detected_when_a_model_has_a_namespace(ollama, name):
    httpx.post(f"{ollama}/api/copy", json={"source": "smol", "destination": name})
    owners = [entry["owned_by"] for entry in httpx.get(f"{ollama}/v1/models").json()["data"]]
    assert "ann" in owners
    assert get_capabilities(load_model("openai:smol", base_url=ollama)).drops_overflow
