"""A stream that is stopped after a complete step is a success for callbacks."""

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langchain_core.tracers.context import collect_runs
from langchain_ollama import OllamaLLM

from tests.generation.test_endpoint import ACTION, ANSWER, create_agent
from tests.providers.wire import NAMES, MockResponse, serve

OVERLONG_STEP = f"{ACTION}\nObservation: 99" + " and more" * 50


class RecordingHandler(BaseCallbackHandler):
    def __init__(self):
        self.texts, self.errors = [], []

    def on_llm_end(self, response, **kwargs):
        self.texts.append(response.generations[0][0].text)

    def on_llm_error(self, error, **kwargs):
        self.errors.append(error)


@pytest.mark.parametrize("provider", [*NAMES, "ollama-llm"])
def test_stopped_stream_calls_on_llm_end(provider, ask):
    handler = RecordingHandler()
    with serve([MockResponse(OVERLONG_STEP), MockResponse(ANSWER)]) as server:
        if provider == "ollama-llm":
            model = OllamaLLM(model="some-model", base_url=server.url)
        else:
            model = server.load_model(provider)
        model.callbacks = [handler]
        assert ask(create_agent(model), "2+3?").answer == "5"
    first, second = handler.texts
    assert (handler.errors, second) == ([], ANSWER)
    assert first.startswith(ACTION) and len(first) < len(OVERLONG_STEP) / 2


def test_stopped_stream_of_any_model_is_traced_without_an_error():
    class CountingModel(FakeListChatModel):
        stream_count: int = 0

        def stream(self, *args, **kwargs):
            self.stream_count += 1
            return super().stream(*args, **kwargs)

    def list_runs(run):
        return [run, *(nested for child in run.child_runs for nested in list_runs(child))]

    model = CountingModel(responses=[OVERLONG_STEP, ANSWER])
    with collect_runs() as collector:
        assert create_agent(model).run("2+3?").answer == "5"
    runs = [run for root in collector.traced_runs for run in list_runs(root)]
    assert [run.error for run in runs if run.name == "CountingModel"] == [None, None]
    assert model.stream_count == 2
