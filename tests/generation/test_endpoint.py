"""The real clients against a loopback server: replies, and how they end."""

import asyncio
import gc
import warnings
from decimal import Decimal

import pytest
from langchain_core.language_models import FakeListChatModel, FakeStreamingListLLM
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool

from tests.providers.wire import NAMES, MockResponse, RawEvents, build_model_list, serve
from tests.scripts import add
from textreact import Agent, ScriptedModel
from textreact.generation.endpoint import Endpoint
from textreact.styles.choice import PlainStyle

pytestmark = pytest.mark.usefixtures("no_backoff")
chat_providers = pytest.mark.parametrize("provider", ["gemini", "openai", "ollama"])
all_providers = pytest.mark.parametrize("provider", NAMES)
ACTION, ANSWER = "Thought: Add.\nAction: add(2, 3)", "Thought: Done.\nFinal Answer: 5"


def build_solution(mode):
    if mode == "text":
        return [MockResponse(f"{ACTION}\nAction: add(1, 1)"), MockResponse(ANSWER)]
    return [
        MockResponse("Add.", [("add", {"a": 2, "b": 3}), ("add", {"a": 1, "b": 1})]),
        MockResponse("5"),
    ]


def create_agent(model, tools=(add,), **settings):
    return Agent(model, tools, examples=[], **settings)


@chat_providers
def test_question_is_answered_through_tools(provider, mode, ask, caplog):
    with serve(build_solution(mode)) as server, warnings.catch_warnings(record=True) as warned:
        run = ask(create_agent(server.load_model(provider), mode=mode), "2+3?")
    assert (run.status, run.answer, run.steps[0].observations) == ("answered", "5", ["5", "2"])
    usage = run.usage
    assert (usage.model_calls, usage.input_tokens, usage.output_tokens) == (2, 60, 14)
    assert usage.cached_tokens == (0 if provider == "ollama" else 20)
    assert bool(server.requests[0].body.get("tools")) == (mode == "function")
    # asyncio complains whenever an earlier test's client happens to be garbage-collected.
    logged = [record.getMessage() for record in caplog.records if record.name != "asyncio"]
    assert [w.message for w in warned if w.category is UserWarning] + logged == []


def test_base_model_continues_a_transcript(ask):
    continuation = MockResponse(
        f"{ANSWER}\n\nQuestion: And 4+4?\nThought: Add.\nAction: add(4, 4)\n"
    )
    with serve([MockResponse(ACTION), continuation], build_model_list("llamacpp")) as server:
        run = ask(create_agent(server.load_model("completions")), "2+3?")
    assert (run.answer, run.usage.tool_calls, run.usage.output_tokens) == ("5", 1, 14)
    request = server.requests[1]
    assert (request.path, request.body["max_tokens"]) == ("/v1/completions", 1024)
    assert f"Question: 2+3?\n{ACTION}\nObservation: 5\n" in request.body["prompt"]
    assert "Final Answer:" in request.body["grammar"]


@all_providers
def test_answer_and_an_argument_keep_lines_that_look_like_labels(provider):
    report = "Lab report\nQuestion: Is it acid?\nObservation: It fizzed."
    save = tool("save", description="Save.")(lambda text: text)
    with serve(
        [MockResponse(f'Action: save("""{report}""")'), MockResponse(f"Final Answer: {report}")]
    ) as server:
        run = create_agent(server.load_model(provider), [save]).run("Write it up")
    assert (run.steps[0].actions[0].args, run.answer) == ({"text": report}, report)


@all_providers
def test_labels_in_reasoning_are_ignored(provider):
    thinking = "I could write\nAction: add(9, 9)\nObservation: 18\nFinal Answer: 18"
    with serve([MockResponse(ANSWER, thinking=thinking)]) as server:
        assert create_agent(server.load_model(provider)).run("2+3?").answer == "5"


@pytest.fixture
def disable_gc():
    gc.disable()
    yield
    gc.enable()


@all_providers
@pytest.mark.parametrize("driver", ["run", "arun"])
def test_connection_is_closed_after_a_complete_step(provider, driver, disable_gc):
    def script(request):
        if len(server.requests) == 1:
            return MockResponse(f"{ACTION}\nObservation: 99", repeated_suffix=" and more")
        return MockResponse(
            ANSWER if server.disconnected.wait(2) else "Final Answer: still generating"
        )

    with serve(script) as server:
        run = getattr(create_agent(server.load_model(provider)), driver)("2+3?")
        run = asyncio.run(run) if driver == "arun" else run
    assert (run.answer, run.steps[0].observations) == ("5", ["5"])
    assert "99" not in server.requests[1]
    assert run.usage.input_tokens >= 60


@all_providers
def test_truncated_answer_is_repaired(provider, ask):
    with serve(
        [MockResponse("Final Answer: 5 but on", finish="length"), MockResponse(ANSWER)]
    ) as server:
        run = ask(create_agent(server.load_model(provider)), "2+3?")
    assert (run.answer, run.steps[0].error) == ("5", "truncated")


def test_any_completion_model_reports_its_token_limit(ask):
    from langchain_ollama import OllamaLLM

    with serve(
        [MockResponse("Final Answer: 5 but on", finish="length"), MockResponse(ANSWER)]
    ) as server:
        run = ask(create_agent(OllamaLLM(model="some-model", base_url=server.url)), "2+3?")
    assert (run.answer, run.steps[0].error) == ("5", "truncated")


def test_duplicate_finish_reason_is_recognized():
    ending = {"choices": [{"index": 0, "delta": {}, "finish_reason": "length"}]}
    text = {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "It is"}}]}
    with serve([RawEvents([text, ending, ending]), MockResponse("5")]) as server:
        assert create_agent(server.load_model("openai"), mode="function").run("2+3?").answer == "5"


def test_native_call_with_truncated_json_is_not_executed():
    with serve([MockResponse(calls=[("add", '{"a": 2, "b": 3')]), MockResponse("5")]) as server:
        run = create_agent(server.load_model("openai"), mode="function").run("2+3?")
    assert (run.usage.tool_calls, run.steps[0].error) == (0, "malformed")


@chat_providers
@pytest.mark.parametrize(
    "finish, expected_message", [("length", "token limit"), ("content_filter", "safety")]
)
def test_empty_reply_with_a_known_cause_is_not_retried(provider, mode, finish, expected_message):
    with serve([MockResponse(finish=finish)]) as server:
        run = create_agent(server.load_model(provider), mode=mode).run("2+3?")
    assert (run.status, len(server.requests)) == ("empty_reply", 1)
    assert expected_message in run.error


@chat_providers
def test_empty_reply_without_a_cause_is_retried(provider, mode):
    with serve([MockResponse(), build_solution(mode)[1]]) as server:
        assert create_agent(server.load_model(provider), mode=mode).run("2+3?").answer == "5"


@chat_providers
def test_last_call_allows_no_tools(provider):
    with serve(build_solution("function")) as server:
        run = create_agent(server.load_model(provider), mode="function", max_steps=1).run("2+3?")
    last = server.requests[1].body
    assert (run.status, run.answer) == ("step_limit", "5")
    assert {
        "gemini": last.get("toolConfig") == {"functionCallingConfig": {"mode": "NONE"}},
        "openai": last.get("tool_choice") == "none",
        "ollama": not last.get("tools"),
    }[provider]


@all_providers
def test_model_is_reusable_across_event_loops(provider):
    with serve(lambda request: MockResponse(ANSWER)) as server:
        agent = create_agent(server.load_model(provider))
        assert [asyncio.run(agent.arun("2+3?")).answer for _ in range(3)] == ["5"] * 3


@pytest.mark.parametrize(
    "model", [FakeListChatModel(responses=[ANSWER]), FakeStreamingListLLM(responses=[ANSWER])]
)
def test_model_without_bind_tools_suggests_text_mode(model):
    assert create_agent(model).run("2+3?").answer == "5"
    with pytest.raises(ValueError, match="--mode text"):
        create_agent(model, mode="function")


def test_bound_model_keeps_its_kwargs(mode):
    with serve(build_solution(mode)) as server:
        agent = create_agent(
            server.load_model("openai").bind(seed=7).with_config(tags=["mine"]), mode=mode
        )
        assert (agent.run("2+3?").answer, agent.describe()["model"]) == ("5", "some-model")
    assert [request.body["seed"] for request in server.requests] == [7, 7]


def test_unknown_model_gets_no_grammar_or_stop():
    model = ScriptedModel(["Hello"])
    list(Endpoint(model).stream(PlainStyle([], {}), [SystemMessage("Greet")]))
    assert (model.requests[0].stop, model.requests[0].kwargs) == (None, {})


@pytest.mark.parametrize("literal", ["1234567890.123456789012", "0.1", "12345678901234567890123"])
def test_native_call_arguments_keep_every_digit(literal, ask):
    amounts = []

    def pay(amount: Decimal) -> None:
        """Pay."""
        amounts.append(amount)

    script = [MockResponse(calls=[("pay", f'{{"amount": {literal}}}')]), MockResponse("Paid")]
    with serve(script) as server:
        agent = create_agent(server.load_model("openai"), [pay], mode="function")
        assert ask(agent, f"Pay {literal}").answer == "Paid"
    assert amounts == [Decimal(literal)]
