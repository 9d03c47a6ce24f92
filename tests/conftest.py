import asyncio
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

PROVIDER_SETTINGS = ("GOOGLE_", "GEMINI_", "OPENAI_", "OLLAMA_", "LANGSMITH_", "LANGCHAIN_")


@pytest.fixture(scope="session")
def shared():
    """The directory of public benchmark data that lies beside the checkout, where there is one."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("needs the benchmark data directory beside the checkout")
    return directory


@pytest.fixture(scope="session", autouse=True)
def no_kept_models():
    """The tests neither take the model that the user has loaded, nor leave one."""
    with TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", directory)
        patch.setenv("TEXTREACT_KEEP_LOADED", "0")
        yield


@pytest.fixture(autouse=True)
def no_real_providers(monkeypatch):
    for name in list(os.environ):
        if name.startswith(PROVIDER_SETTINGS):
            monkeypatch.delenv(name)
    monkeypatch.setattr("textreact.embedded.engine.preload_model", lambda name: None)


@pytest.fixture(params=["text", "function"])
def mode(request):
    return request.param


@pytest.fixture(params=["run", "arun"])
def ask(request):
    """Runs an agent, once through each of its two drivers."""
    if request.param == "run":
        return lambda agent, *arguments: agent.run(*arguments)
    return lambda agent, *arguments: asyncio.run(agent.arun(*arguments))


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("textreact.generation.endpoint.RETRY_SECONDS", (0, 0, 0))
