"""Provider-specific behaviour, tested with the real clients against a loopback server."""

import pytest
from langchain_core.messages import HumanMessage
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from tests.generation.test_endpoint import ACTION, ANSWER, build_solution, create_agent
from tests.providers.wire import (
    NAMES,
    SIGNATURE,
    MockError,
    MockResponse,
    RawEvents,
    build_model_list,
    build_ollama_details,
    serve,
)
from textreact import load_model
from textreact.generation.endpoint import Endpoint
from textreact.providers.detection import get_capabilities
from textreact.styles.choice import PlainStyle

pytestmark = pytest.mark.usefixtures("no_backoff")


def test_gemini_thought_signatures_are_replayed_from_a_stored_thread(ask):
    with serve([*build_solution("function"), MockResponse("Yes")]) as server:
        agent = create_agent(
            server.load_model("gemini"), mode="function", checkpointer=InMemorySaver()
        )
        assert [agent.run("2+3?", "t").answer, ask(agent, "Sure?", "t").answer] == ["5", "Yes"]
    for request in server.requests[1:]:
        _, calls, results, *_ = (turn["parts"] for turn in request.body["contents"])
        assert [p.get("thoughtSignature") for p in calls if "functionCall" in p][0] == SIGNATURE
        assert [part["functionResponse"]["name"] for part in results] == ["add", "add"]


def test_blocked_gemini_prompt_reports_the_block_reason(mode):
    with serve([RawEvents([{"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}])]) as server:
        run = create_agent(server.load_model("gemini"), mode=mode).run("2+3?")
    assert run.status == "empty_reply" and "PROHIBITED_CONTENT" in run.error


@pytest.mark.parametrize("text", ["", "Let me add them."])
def test_malformed_gemini_call_is_repaired(mode, text):
    with serve(
        [MockResponse(text, finish="MALFORMED_FUNCTION_CALL"), build_solution(mode)[1]]
    ) as server:
        run = create_agent(server.load_model("gemini"), mode=mode).run("2+3?")
    assert (run.answer, run.steps[0].error) == ("5", "malformed")


def test_native_gemini_call_is_executed_in_text_mode():
    unexpected = MockResponse(calls=[("add", {"a": 2, "b": 3})], finish="UNEXPECTED_TOOL_CALL")
    with serve([unexpected, MockResponse(ANSWER)]) as server:
        assert create_agent(server.load_model("gemini")).run("2+3?").steps[0].observations == ["5"]
    assert "functionCall" not in server.requests[1]


GRAMMAR_FIELDS = {"grammar", "structured_outputs", "ebnf"}


@pytest.mark.parametrize(
    "owner, get_grammar",
    [
        ("llamacpp", lambda body: body["grammar"]),
        ("vllm", lambda body: body["structured_outputs"]["grammar"]),
        ("sglang", lambda body: body["ebnf"]),
    ],
)
def test_gbnf_is_sent_in_the_server_specific_field(owner, get_grammar):
    with serve([MockResponse(ANSWER)], build_model_list(owner)) as server:
        agent = create_agent(server.load_model("openai"))
        assert agent.run("2+3?").answer == "5" and agent.describe()["constrained"]
    body = server.requests[0].body
    assert "root ::=" in get_grammar(body) and "%llguidance" not in get_grammar(body)
    assert len(GRAMMAR_FIELDS & body.keys()) == 1


@pytest.mark.parametrize(
    "routes, settings",
    [
        ({}, {}),
        ({"/v1/models": ["not", "a", "listing"]}, {}),
        (build_model_list("openai"), {}),
        (build_model_list("library"), {}),
        (build_model_list("llamacpp"), {"constrain": False}),
        (build_model_list("llamacpp"), {"mode": "function"}),
    ],
)
def test_grammar_is_omitted_when_unsupported_or_disabled(routes, settings):
    with serve([MockResponse(ANSWER)], routes) as server:
        assert (
            create_agent(server.load_model("openai"), **settings).run("2+3?").status == "answered"
        )
    assert not GRAMMAR_FIELDS & server.requests[0].body.keys()


def create_chat_openai(server, **settings):
    return ChatOpenAI(model="some-model", base_url=f"{server.url}/v1", api_key="x", **settings)


def test_user_model_object_gets_a_grammar_and_is_not_modified():
    with serve(
        [MockResponse(ANSWER)] * 2, build_model_list("llamacpp", meta={"n_ctx": 4096})
    ) as server:
        model = create_chat_openai(server, extra_body={"top_k": 3})
        assert [create_agent(model).run("2+3?").usage.input_tokens for _ in range(2)] == [30, 30]
        assert get_capabilities(model).prompt_tokens == 3072
    assert server.requests[0].body["top_k"] == 3 and "grammar" in server.requests[0].body
    assert (model.extra_body, model.root_client.max_retries) == ({"top_k": 3}, 2)
    assert [request.path for request in server.metadata_requests] == ["/v1/models", "/props"]


def test_user_grammar_takes_precedence():
    with serve([MockResponse(ANSWER)], build_model_list("llamacpp")) as server:
        agent = create_agent(create_chat_openai(server, extra_body={"grammar": "mine"}))
        assert agent.run("2+3?").answer == "5" and not agent.describe()["constrained"]
    assert server.requests[0].body["grammar"] == "mine"


@pytest.mark.parametrize(
    "with_grammar", [MockError(400, "Unknown field: grammar"), MockResponse(thinking="x")]
)
def test_unusable_grammar_is_omitted_from_later_requests(with_grammar):
    replies = iter([MockResponse(ACTION), MockResponse(ANSWER)])
    with serve(
        lambda request: with_grammar if "grammar" in request.body else next(replies),
        build_model_list("llamacpp"),
    ) as server:
        assert create_agent(server.load_model("openai")).run("2+3?").answer == "5"
    assert len(server.requests) == 3


def test_missing_finish_reason_is_accepted_if_not_required():
    with serve([MockResponse(ANSWER, finish=None)]) as server:
        assert (
            create_agent(create_chat_openai(server, require_finish_signal=False)).run("2+3?").answer
            == "5"
        )


@pytest.mark.parametrize(
    "provider, routes",
    [
        ("completions", {}),
        ("ollama", build_ollama_details(8192, ["completion"])),
        (
            "openai",
            build_model_list("llamacpp")
            | {"/props": {"chat_template_caps": {"supports_tools": 0}}},
        ),
    ],
)
def test_function_mode_raises_if_tools_are_unsupported(provider, routes):
    with serve([], routes) as server, pytest.raises(ValueError, match="--mode text"):
        create_agent(server.load_model(provider), mode="function")


@pytest.mark.parametrize(
    "routes, settings, context",
    [
        (build_ollama_details(131072), {}, 16384),
        (build_ollama_details(2048), {}, 2048),
        (build_ollama_details(131072, parameters='stop "x"\nnum_ctx      65536'), {}, 65536),
        (build_ollama_details(131072), {"num_ctx": 1024}, 1024),
        (build_ollama_details(8192), {"num_ctx": 100000}, 8192),
        ({}, {}, 4096),
    ],
)
def test_ollama_num_ctx_matches_the_prompt_limit(routes, settings, context):
    with serve([MockResponse(ANSWER)], routes) as server:
        model = ChatOllama(model="m", base_url=server.url, stop=["END"], top_k=3, **settings)
        assert create_agent(model).run("2+3?").answer == "5"
        assert context * 3 // 4 <= get_capabilities(model).prompt_tokens < context
    assert server.requests[0].body["options"] == {"num_ctx": context, "stop": ["END"], "top_k": 3}


@pytest.mark.parametrize(
    "provider, routes",
    [("ollama", build_ollama_details(4096)), ("openai", build_model_list("library"))],
)
@pytest.mark.parametrize("mode", ["text", PlainStyle([], {})])
def test_prompt_that_ollama_would_truncate_is_not_sent(provider, routes, mode):
    with serve([], routes) as server:
        run = create_agent(server.load_model(provider), mode=mode).run("word " * 5000)
    assert (run.status, server.requests) == ("context_limit", [])


@pytest.mark.parametrize(
    "message", ["Failed to parse grammar", "A lookahead in the grammar is not supported"]
)
def test_rejected_grammar_does_not_disable_later_grammars(message):
    script = [MockError(400, message), MockResponse(ACTION), MockResponse(ANSWER)]
    with serve(script, build_model_list("llamacpp")) as server:
        assert create_agent(server.load_model("openai")).run("2+3?").answer == "5"
    assert ["grammar" in request.body for request in server.requests] == [True, False, True]


@pytest.mark.parametrize(
    "owners, is_ollama",
    [
        ({"hf.co/ann/model:Q4_0": "ann", "some-model:latest": "library"}, True),
        ({"hf.co/ann/model:Q4_0": "ann", "vllm/model:latest": "vllm"}, True),
        ({"ann/model": "ann"}, False),
        ({"ann/model:free": "ann", "ann/model": "ann"}, False),
        ({"ft:model:ann": "ann"}, False),
        ({}, False),
    ],
)
def test_ollama_is_detected_from_any_model_list(owners, is_ollama):
    entries = [{"id": name, "owned_by": owner} for name, owner in owners.items()]
    with serve([], {"/v1/models": {"data": entries}}) as server:
        capabilities = get_capabilities(server.load_model("openai"))
    expected = (True, 3072) if is_ollama else (False, None)
    assert (capabilities.drops_overflow, capabilities.prompt_tokens) == expected


@pytest.mark.parametrize("provider", NAMES)
def test_sampling_settings_of_a_request_are_sent(provider):
    settings = {"temperature": 0.7, "max_tokens": 123, "top_p": 0.8, "seed": 45}
    style = PlainStyle([], settings | {"presence_penalty": 0.1, "frequency_penalty": 0.2})
    with serve([MockResponse("Hi")]) as server:
        model = load_model(NAMES[provider].replace("3.5", "2.5"), base_url=server.url)
        list(Endpoint(model).stream(style, [HumanMessage("Hello")]))
    assert all(f": {value}" in server.requests[0] for value in settings.values())
