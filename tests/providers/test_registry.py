import subprocess
import sys

import pytest
from google.oauth2.credentials import Credentials

from tests.generation.test_endpoint import ANSWER, all_providers, create_agent
from tests.providers.wire import NAMES, MockResponse, serve
from textreact import load_model
from textreact.providers.registry import describe_model, get_default_model_name

KEY = "the-providers-key"


@pytest.fixture
def keys(monkeypatch):
    for provider in "GEMINI", "OPENAI", "OLLAMA":
        monkeypatch.setenv(f"{provider}_API_KEY", f"{KEY}\n")


@pytest.mark.parametrize("variable", ["GOOGLE_API_KEY", "GEMINI_API_KEY"])
def test_gemini_is_the_default_once_its_key_is_set(variable, monkeypatch):
    monkeypatch.setenv(variable, " ")
    assert get_default_model_name() == "local"
    monkeypatch.setenv(variable, KEY)
    assert get_default_model_name() == f"gemini:{describe_model(load_model())}"


@all_providers
def test_provider_key_is_not_sent_to_another_base_url(provider, keys, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    with serve([MockResponse(ANSWER)]) as server:
        assert create_agent(server.load_model(provider)).run("2+3?").answer == "5"
    assert not any(
        KEY in str(request.headers) for request in server.requests + server.metadata_requests
    )


@pytest.mark.parametrize(
    "provider, variable", [("gemini", "GOOGLE_GEMINI_BASE_URL"), ("openai", "OPENAI_BASE_URL")]
)
def test_provider_key_is_sent_to_the_url_in_its_environment_variable(
    provider, variable, keys, monkeypatch
):
    with serve([MockResponse(ANSWER)]) as server:
        monkeypatch.setenv(variable, server.url)
        assert create_agent(NAMES[provider]).run("2+3?").answer == "5"
    assert KEY in str(server.requests[0].headers)


@all_providers
def test_temperature_and_max_tokens_are_sent(provider):
    with serve([MockResponse(ANSWER)]) as server:
        name = NAMES[provider].replace("3.5", "2.5")
        address = server.url.removeprefix("http://") + "/"
        create_agent(load_model(name, base_url=address, temperature=0.7, max_tokens=123)).run(
            "2+3?"
        )
    assert '"temperature": 0.7' in server.requests[0] and ": 123" in server.requests[0]


@pytest.mark.parametrize(
    "name, base_url, expected_message",
    [
        ("gemini:x", None, "set GOOGLE_API_KEY or GEMINI_API_KEY"),
        ("openai:x", None, "set OPENAI_API_KEY"),
        ("gpt-5", None, "Unknown model 'gpt-5'.*openai:NAME"),
        ("ollama:", None, "ollama:NAME"),
        (None, "http://127.0.0.1", "requires a model name"),
        ("local", "http://127.0.0.1", "base_url must be None"),
        ("openai:x", "ftp://127.0.0.1", "not valid"),
        ("openai:x", "http://me:hunter/2@127.0.0.1", "not valid"),
        ("openai:x", "http://127.0.0.1/v1?key=hunter2", "TEXTREACT_API_KEY"),
    ],
)
def test_invalid_arguments_raise_value_error(name, base_url, expected_message):
    with pytest.raises(ValueError, match=expected_message) as raised:
        load_model(name, base_url=base_url)
    assert "hunter" not in str(raised.value)


def test_missing_extra_raises_import_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_ollama", None)
    with pytest.raises(ImportError, match=r"\[ollama\]"):
        load_model("ollama:x")


def test_provider_packages_are_imported_lazily():
    packages = {"openai", "ollama", "google.genai", "xllamacpp"}
    code = (
        f"import sys, textreact.agent.agent; sys.exit(sorted({packages} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "name, settings, expected",
    [
        ("gemini-3.1-pro-preview", {}, None),
        ("gemini-flash-latest", {}, None),
        ("gemini-3.1-pro-preview", {"temperature": 0}, 0),
        ("gemma-3-27b-it", {}, 0),
    ],
)
def test_gemini_3_gets_a_temperature_only_on_request(name, settings, expected):
    with serve([MockResponse(ANSWER)]) as server:
        create_agent(load_model(f"gemini:{name}", base_url=server.url, **settings)).run("2+3?")
    assert server.requests[0].body["generationConfig"].get("temperature") == expected


@pytest.mark.parametrize("variable", ["GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"])
def test_vertex_needs_no_key(variable, monkeypatch):
    credentials = Credentials("access-token")
    monkeypatch.setattr("google.auth.default", lambda **_: (credentials, "my-project"))
    monkeypatch.setenv(variable, "true")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "my-project")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us-central1")
    with serve([MockResponse(ANSWER)]) as server:
        model = load_model(NAMES["gemini"])
        # With a base URL in its settings, the client would omit the project and the token.
        model.client._api_client._http_options.base_url = server.url
        assert create_agent(model).run("2+3?").answer == "5"
    assert "/projects/my-project/" in server.requests[0].path
    assert server.requests[0].headers["Authorization"] == "Bearer access-token"


@pytest.mark.parametrize(
    "base_url, expected",
    [
        ("localhost", "http://localhost:11434"),
        ("me:secret@[::1]/ollama", "http://[::1]:11434/ollama"),
        ("localhost:80", "http://localhost:80"),
        ("https://localhost", "https://localhost"),
    ],
)
def test_bare_ollama_host_gets_the_default_port(base_url, expected):
    assert load_model("ollama:x", base_url=base_url).base_url == expected
