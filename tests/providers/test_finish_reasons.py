import pytest
from google.genai.types import FinishReason
from langchain_core.messages import AIMessage

from tests.generation.test_endpoint import ACTION, ANSWER, all_providers, create_agent
from tests.providers.wire import MockResponse, serve
from textreact import ScriptedModel
from textreact.providers.finish_reasons import classify_finish

pytestmark = pytest.mark.usefixtures("no_backoff")


def test_stop_is_the_only_gemini_reason_that_gives_an_answer():
    answered = []
    with serve([]) as server:
        agent = create_agent(server.load_model("gemini"), max_repairs=0)
        for reason in FinishReason:
            server.script = lambda _, name=reason.name: MockResponse(ANSWER, finish=name)
            run = agent.run("2+3?")
            answered += [reason.name] * (run.status == "answered")
            if run.status in ("provider_error", "empty_reply"):
                assert reason.name.lower() in run.error.lower()
    assert answered == ["STOP"]


@all_providers
@pytest.mark.filterwarnings("ignore:.*is not a valid FinishReason")
@pytest.mark.parametrize("text", [ANSWER, ACTION])
def test_unknown_finish_reason_is_an_error_that_names_it(provider, text):
    with serve([MockResponse(text, finish="quota_cut")]) as server:
        run = create_agent(server.load_model(provider)).run("2+3?")
    assert (run.status, run.usage.tool_calls, len(server.requests)) == ("provider_error", 0, 1)
    assert "quota_cut" in run.error


def test_reason_that_langchain_normalizes_to_other_can_be_a_success():
    with serve([MockResponse(ANSWER, finish="eos")]) as server:
        assert create_agent(server.load_model("openai")).run("2+3?").answer == "5"


@pytest.mark.parametrize(
    "metadata",
    [
        {},
        {"finish_reason": None},
        {"finish_reason": "COMPLETE"},
        {"finish_reason": "eos_token"},
        {"finish_reason": FinishReason.STOP},
        {"stop_reason": "end_turn"},
        {"stopReason": "end_turn"},
        {"finish_reason": "stop", "stop_reason": "error"},
        {"finish_reason": "all_done", "normalized_finish_reason": "stop"},
    ],
)
def test_usual_reasons_of_other_models_are_accepted(metadata):
    model = ScriptedModel([AIMessage(ANSWER, response_metadata=metadata)])
    assert create_agent(model).run("2+3?").status == "answered"


@pytest.mark.parametrize(
    "metadata, expected",
    [
        ([{"finish_reason": "null"}, {"finish_reason": "stop"}], "complete"),
        ([{"finish_reason": "stop", "normalized_finish_reason": "refusal"}], "blocked"),
        ([{"finish_reason": "incomplete", "normalized_finish_reason": "length"}], "truncated"),
        ([{"finish_reason": "incomplete", "normalized_finish_reason": "other"}], "unknown"),
        ([{"finish_reason": "stop"}, {"finish_reason": "error"}], "aborted"),
        ([{"stopReason": "max_tokens"}], "truncated"),
    ],
)
def test_classify_finish(metadata, expected):
    assert classify_finish(metadata)[0] == expected
