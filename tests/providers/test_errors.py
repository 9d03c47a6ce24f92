"""The real clients against a loopback server that fails."""

import logging
import socket
import time
import traceback
from email.utils import formatdate

import pytest
from langchain_core.exceptions import ModelAPIError, ModelAuthenticationError
from langchain_core.messages import AIMessage, HumanMessage

from tests.generation.test_endpoint import (
    ACTION,
    ANSWER,
    all_providers,
    build_solution,
    create_agent,
)
from tests.providers.wire import NAMES, MockError, MockResponse, RawEvents, serve
from textreact import ScriptedModel, load_model
from textreact.generation.collector import Completion
from textreact.generation.endpoint import Endpoint, Retry
from textreact.styles.choice import PlainStyle

pytestmark = pytest.mark.usefixtures("no_backoff")
KEY = "k3y-0f-the-user"


def stream_reply(model, stop=()):
    return Endpoint(model).stream(PlainStyle(stop, {}), [HumanMessage("Hello")])


@all_providers
def test_outages_and_dropped_streams_are_retried(provider, ask):
    script = [MockError(429), MockResponse("Final Answer: 1", finish=None), MockResponse(ACTION)]
    script += [
        MockError(503),
        MockResponse("Final Answer: 2", finish="reset"),
        RawEvents([]),
        MockResponse(ANSWER),
    ]
    with serve(script) as server:
        run = ask(create_agent(server.load_model(provider)), "2+3?")
    assert (run.answer, run.usage.model_calls, len(server.requests)) == ("5", 2, 7)


@all_providers
def test_client_retries_are_disabled(provider, ask):
    with serve(lambda request: MockError(500, "Overloaded")) as server:
        run = ask(create_agent(server.load_model(provider)), "2+3?")
    assert (run.status, len(server.requests)) == ("provider_error", 4)
    assert "Overloaded" in run.error


def test_unknown_client_with_max_retries_is_not_retried():
    class Retrying(ScriptedModel):
        max_retries: int = 2

    assert (
        create_agent(Retrying([ModelAPIError("503"), ANSWER])).run("2+3?").status
        == "provider_error"
    )


def test_aborted_reply_is_retried():
    with serve([MockResponse("Final Answer: 1", finish="abort"), MockResponse(ANSWER)]) as server:
        assert create_agent(server.load_model("openai")).run("2+3?").answer == "5"


def test_ollama_stream_error_is_retried():
    with serve([RawEvents([{"error": "unexpected EOF"}]), MockResponse(ANSWER)]) as server:
        assert create_agent(server.load_model("ollama")).run("2+3?").answer == "5"


def build_retry_info(delay, *extra):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}, *extra]
    return {"status": "RESOURCE_EXHAUSTED", "details": details}


@pytest.mark.parametrize(
    "provider, error_response",
    [
        ("openai", lambda: MockError(429, headers={"Retry-After": "20"})),
        (
            "completions",
            lambda: MockError(503, headers={"Retry-After": formatdate(time.time() + 20)}),
        ),
        (
            "gemini",
            lambda: MockError(429, "Over the token limit", fields=build_retry_info("19.5s")),
        ),
    ],
)
def test_retry_delay_from_the_server_is_used(provider, error_response):
    with serve(lambda request: error_response()) as server:
        assert next(stream_reply(server.load_model(provider))).seconds == pytest.approx(19, abs=2)


DAILY_QUOTA = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}


@pytest.mark.parametrize(
    "provider, error_response, expected_message",
    [
        *((provider, MockError(401, "Bad key"), "AuthenticationError") for provider in NAMES),
        *((provider, MockError(404, "No such model"), "No such model") for provider in NAMES),
        (
            "gemini",
            MockError(400, fields={"details": [{"reason": "API_KEY_INVALID"}]}),
            "Authentic",
        ),
        ("gemini", MockError(429, "Quota", fields=build_retry_info("2s", DAILY_QUOTA)), "Quota"),
        ("openai", MockError(429, "Pay", fields={"code": "insufficient_quota"}), "Pay"),
        ("openai", MockError(429, headers={"Retry-After": "3600"}), "wait 3600 seconds"),
        ("openai", MockError(401), "TEXTREACT_API_KEY"),
        ("ollama", MockError(500, "model requires more system memory (9 GiB)"), "memory"),
    ],
)
def test_permanent_error_is_not_retried(provider, error_response, expected_message):
    with serve([MockResponse(ACTION), error_response]) as server:
        run = create_agent(server.load_model(provider)).run("2+3?")
    assert (run.status, len(run.steps), len(server.requests)) == ("provider_error", 1, 2)
    assert expected_message in run.error


@all_providers
def test_refused_connection_fails_immediately_with_the_address(provider):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed_port.getsockname()[1]}"
        model = load_model(NAMES[provider], base_url=f"http://me:hunter2@{address}")
        (done,) = create_agent(model).stream("2+3?")
    assert f"Cannot reach http://{address} " in done.run.error
    assert "hunter2" not in done.run.error


def test_refused_connection_is_retried_after_an_earlier_reply():
    model = ScriptedModel([ACTION, ConnectionRefusedError(), ANSWER])
    assert create_agent(model).run("2+3?").answer == "5"


@all_providers
def test_key_echoed_by_the_server_is_redacted(provider, monkeypatch, caplog):
    monkeypatch.setenv("TEXTREACT_API_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    unauthorized = MockError(401, f"{KEY} is wrong")
    with serve([MockError(503, f"No room for {KEY}"), unauthorized, unauthorized]) as server:
        agent = create_agent(server.load_model(provider))
        events = list(agent.stream("2+3?"))
        with pytest.raises(ModelAuthenticationError) as raised:
            list(stream_reply(agent.model))
    assert KEY in str(server.requests[0].headers)
    assert "*** is wrong" in events[-1].run.error
    output = [events, agent.describe(), caplog.text, traceback.format_exception(raised.value)]
    assert KEY not in str(output)


@all_providers
def test_url_credentials_are_sent_as_basic_auth_and_redacted(provider, caplog):
    caplog.set_level(logging.DEBUG)
    with serve(lambda request: MockError(403, request.headers["Authorization"])) as server:
        agent = create_agent(
            load_model(NAMES[provider], base_url=server.url.replace("//", "//me:p%40ss1@"))
        )
        run = agent.run("2+3?")
    assert server.requests[0].headers.get_all("Authorization") == ["Basic bWU6cEBzczE="]
    output = str([run, agent.describe(), caplog.text])
    assert "ss1" not in output and "bWU6cEBzczE" not in output


def test_url_credentials_are_redacted_from_any_error():
    error = RuntimeError("POST https://me:hunter2@host.invalid/v1?api_key=abc123 failed")
    run = create_agent(ScriptedModel([error])).run("2+3?")
    assert run.error.endswith("POST https://***@host.invalid/v1?api_key=*** failed")


@pytest.mark.parametrize(
    "provider, status, part, message",
    [
        ("openai", 400, "temperature", "'temperature' is not 1. Only the default is supported"),
        ("openai", 400, "temperature", "`temperature` is deprecated for this model."),
        ("completions", 400, "temperature", "This model does not support temperature"),
        ("openai", 422, "stream_options", "stream_options: Extra inputs are not permitted"),
        ("openai", 400, '"stream": true', "You must be verified to stream this model"),
        ("openai", 400, '"system"', "'messages[0].role' does not support 'system' with this model"),
        ("openai", 500, '"system"', "System role not supported"),
        ("gemini", 400, "systemInstruction", "Developer instruction is not enabled for this model"),
    ],
)
def test_unsupported_feature_is_cached(provider, status, part, message):
    with serve(
        lambda request: MockError(status, message) if part in request else MockResponse(ANSWER)
    ) as server:
        model = server.load_model(provider, temperature=0)
        answers = [
            create_agent(model, instructions="Be brief.").run("2+3?").answer for _ in range(2)
        ]
    assert (answers, len(server.requests), model.temperature) == (["5", "5"], 3, 0)
    assert "Be brief." in server.requests[-1] and "2+3?" in server.requests[-1]


def test_rejected_tool_choice_is_omitted():
    replies = iter(build_solution("function"))
    error_response = MockError(400, "tool_choice is not supported")
    with serve(
        lambda request: error_response if "tool_choice" in request else next(replies)
    ) as server:
        assert (
            create_agent(server.load_model("openai"), mode="function", max_steps=1).run("Go").answer
            == "5"
        )


@pytest.mark.parametrize("provider", ["gemini", "openai"])
@pytest.mark.parametrize(
    "with_stop",
    [
        MockError(400, "Unsupported parameter: 'stop' is not supported with this model."),
        MockResponse("Hi", thinking="First\nEND"),
        MockResponse("<think>First\nEND</think>Hi"),
    ],
)
def test_unusable_stop_sequence_is_omitted_from_later_requests(provider, with_stop):
    with serve(
        lambda request: with_stop if request.stop_sequences else MockResponse("Hi")
    ) as server:
        model = server.load_model(provider)
        first, second = (list(stream_reply(model, ["\nEND"])) for _ in range(2))
    assert [bool(request.stop_sequences) for request in server.requests] == [True, False, False]
    assert [type(item) for item in first if not hasattr(item, "kind")] == [Retry, Completion]
    assert first[-1].reply.final == second[-1].reply.final == "Hi"


def test_feature_is_not_cached_as_unsupported_if_the_retry_fails():
    error_response = MockError(400, "Invalid request: {'temperature': 0, 'n': 9}")
    with serve([error_response, error_response, MockResponse(ANSWER)]) as server:
        agent = create_agent(server.load_model("openai"))
        assert [agent.run("2+3?").status for _ in range(2)] == ["provider_error", "answered"]
    assert "temperature" in server.requests[2]


OVERFLOWS = [
    ("openai", "request (4310 tokens) exceeds the available context size (2048 tokens)"),
    ("openai", "This model's maximum context length is 2048 tokens. However, you requested 4310"),
    ("openai", "The input (4310 tokens) is longer than the model's context length (2048 tokens)."),
    ("openai", "Cannot truncate prompt with n_keep (4310) >= n_ctx (2048)"),
    ("completions", "The decoder prompt (length 4310) is longer than the maximum model length"),
    ("gemini", "The input token count (4310) exceeds the maximum number of tokens allowed (2048)"),
]


@pytest.mark.parametrize("provider, message", OVERFLOWS)
def test_overflow_shortens_the_history_and_keeps_the_question(provider, message):
    def read() -> str:
        """Read."""
        return "word " * 1500

    replies = iter([MockResponse("Action: read()"), MockResponse(ANSWER)])
    with serve(
        lambda h: MockError(400, message) if "word " * 200 in h else next(replies)
    ) as server:
        assert create_agent(server.load_model(provider), [read]).run("What is in it?").answer == "5"
    assert "What is in it?" in server.requests[-1]


@pytest.mark.parametrize("kwargs, is_cached", [({}, True), ({"max_tokens": 9000}, False)])
def test_prompt_limit_is_cached_unless_the_request_sets_max_tokens(kwargs, is_cached):
    history = [HumanMessage("word " * 1500), AIMessage("Noted."), HumanMessage("2+3?")]
    script = [MockError(400, OVERFLOWS[1][1]), MockResponse(ANSWER), MockResponse(ANSWER)]
    with serve(script) as server:
        model = server.load_model("openai")
        create_agent(model.bind(**kwargs)).run(history)
        create_agent(model).run(history)
    assert ["word " * 1500 in request for request in server.requests] == [
        True,
        False,
        not is_cached,
    ]


def test_oversized_question_does_not_lower_the_prompt_limit():
    with serve([MockError(400, OVERFLOWS[0][1]), MockResponse(ANSWER)]) as server:
        agent = create_agent(server.load_model("openai"))
        assert [agent.run("2+3?").status for _ in range(2)] == ["context_limit", "answered"]


def test_exact_request_is_not_retried_after_an_overflow():
    with serve([MockError(400, OVERFLOWS[0][1])]) as server:
        run = create_agent(server.load_model("openai"), mode=PlainStyle([], {})).run("2+3?")
    assert (run.status, len(server.requests)) == ("context_limit", 1)


@pytest.mark.parametrize(
    "provider, status, message",
    [
        ("ollama", 400, "registry.ollama.ai/library/some-model does not support tools"),
        ("gemini", 400, "Function calling is not enabled for models/gemma-3-27b-it"),
        ("openai", 400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        ("openai", 500, "tools param requires --jinja flag"),
    ],
)
def test_missing_tool_support_error_suggests_text_mode(provider, status, message):
    with serve([MockError(status, message)]) as server:
        run = create_agent(server.load_model(provider), mode="function").run("2+3?")
    assert "--mode text" in run.error and len(server.requests) == 1


@pytest.mark.parametrize("provider", ["openai", "completions"])
@pytest.mark.parametrize(
    "response",
    [
        MockError(400, body={"error": "No model is loaded"}),
        MockError(400, body="No model is loaded"),
        MockError(422, body={"detail": [{"msg": "No model is loaded"}]}),
        MockError(400, "Provider error", fields={"metadata": {"raw": "No model is loaded"}}),
        MockError(200, body={"error": "No model is loaded"}),
        RawEvents([{"error": "No model is loaded"}]),
        RawEvents([{"object": "error", "message": "No model is loaded"}, "[DONE]"]),
    ],
)
def test_error_of_any_shape_keeps_its_message(provider, response, ask):
    with serve(lambda request: response) as server:
        run = ask(create_agent(server.load_model(provider)), "2+3?")
    assert run.status == "provider_error" and run.error.count("No model is loaded") == 1


@all_providers
def test_unrecognized_error_event_is_quoted_without_the_key(provider, monkeypatch):
    monkeypatch.setenv("TEXTREACT_API_KEY", KEY)
    with serve(lambda request: RawEvents([{"fault": f"{KEY} has expired"}])) as server:
        run = create_agent(server.load_model(provider)).run("2+3?")
    assert run.status == "provider_error" and "*** has expired" in run.error


def test_lm_studio_overflow_is_recognized():
    message = "The tokens to keep from the initial prompt is greater than the context length"
    with serve([MockError(400, body={"error": message})]) as server:
        run = create_agent(server.load_model("openai")).run("2+3?")
    assert run.status == "context_limit" and message in run.error


@pytest.mark.parametrize("provider", ["openai", "completions"])
@pytest.mark.parametrize("code, request_count", [(429, 2), (500, 2), ("502", 2), (400, 1)])
def test_status_code_inside_a_stream_decides_the_retry(provider, code, request_count):
    error = RawEvents([{"error": {"code": code, "message": "Upstream error"}}])
    with serve([error, MockResponse(ANSWER)]) as server:
        run = create_agent(server.load_model(provider)).run("2+3?")
    assert (len(server.requests), run.status == "answered") == (request_count, code != 400)


GROQ_FIELDS = {"code": "tool_use_failed", "failed_generation": "add(context size exceeded"}


@pytest.mark.parametrize(
    "provider, response",
    [
        ("openai", MockError(400, "Tool choice is none", fields=GROQ_FIELDS)),
        ("openai", RawEvents([{"error": {"message": "Failed to call a function", **GROQ_FIELDS}}])),
        ("ollama", MockError(500, "error parsing tool call: raw='add(context', err=EOF")),
        ("ollama", RawEvents([{"error": "error parsing tool call: raw='add(context'"}])),
    ],
)
def test_native_call_rejected_by_the_server_is_repaired(provider, response, mode):
    with serve([response, build_solution(mode)[1]]) as server:
        run = create_agent(server.load_model(provider), mode=mode).run("2+3?")
    assert (run.answer, run.steps[0].error, run.usage.repairs) == ("5", "malformed", 1)
    assert "add(context" in server.requests[1]


@pytest.mark.parametrize(
    "field, message",
    [
        ("temperature", "Invalid 'temperature': decimal above maximum value. Expected <= 2"),
        ("temperature", "temperature 99 is not supported"),
        ("temperature", "Unsupported value: 'temperature' does not support 99"),
        ("stop", "Invalid 'stop': array too long. Expected an array with maximum length 4"),
        ("stop", "stop sequences must contain non-whitespace"),
    ],
)
def test_rejected_value_does_not_affect_later_requests(field, message):
    with serve([MockError(400, message), MockResponse("Hi"), MockResponse("Hi")]) as server:
        model = server.load_model("openai")
        retry, *_ = stream_reply(model.bind(temperature=99), [" "])
        list(stream_reply(model, ["END"]))
    assert message in retry.cause
    assert [field in request.body for request in server.requests] == [True, False, True]


def test_stop_sequence_at_the_start_of_a_reply_is_not_mistaken_for_reasoning():
    with serve(lambda request: MockResponse("\nObservation: 1")) as server:
        model = server.load_model("openai")
        for _ in range(2):
            list(stream_reply(model, ["\nObservation:"]))
    assert [request.stop_sequences for request in server.requests] == [["\nObservation:"]] * 2
