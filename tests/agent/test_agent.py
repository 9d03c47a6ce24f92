import asyncio
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.store.memory import InMemoryStore
from llguidance import LLMatcher, LLTokenizer
from pydantic import BaseModel

from tests.embedded.fake_engine import install
from tests.scripts import (
    add,
    call,
    create_scripted_agent,
    get_last_turn,
    get_sent_text,
    render_reply,
)
from tests.text.writing import accepts_text
from textreact import Agent, Example, ExampleStep, Finish, ScriptedModel, annotate_tool
from textreact.styles.choice import PlainStyle


def test_answers_through_a_tool(mode, ask):
    agent = create_scripted_agent(mode, [call("add", a=2, b=3), "five"])
    run = ask(agent, "2 + 3?")
    assert (run.status, run.answer, run.error) == ("answered", "five", None)
    assert (run.steps[0].thought, run.steps[0].observations) == ("Next.", ["5"])
    assert (run.usage.model_calls, run.usage.tool_calls, run.usage.repairs) == (2, 1, 0)
    assert [message.type for message in run.messages] == ["human", "ai", "tool", "ai"]
    assert "Action: add(a=2, b=3)\nObservation: 5\n" in run.transcript
    assert run.transcript.endswith("Final Answer: five")
    assert json.loads(json.dumps(run.to_dict()))["steps"][0]["actions"] == [
        {"tool": "add", "args": {"a": 2, "b": 3}}
    ]


@pytest.mark.parametrize("dialect", ["call", "action-input", "bracket", "json"])
def test_every_dialect(dialect):
    agent = create_scripted_agent("text", [call("add", a=2, b=3), "five"], dialect=dialect)
    run = agent.run("2 + 3?")
    assert (run.answer, run.steps[0].observations) == ("five", ["5"])


def test_question_that_needs_no_tool_takes_one_call(mode):
    run = create_scripted_agent(mode, ["Hello!"]).run("Hi")
    assert (run.answer, run.usage.model_calls) == ("Hello!", 1)


def test_actions_run_in_parallel_and_keep_their_order(mode, ask):
    second_done = threading.Event()

    @annotate_tool(read_only=True)
    def echo(word: str) -> str:
        if word == "first":
            assert second_done.wait(10)
        second_done.set()
        return word.upper()

    agent = create_scripted_agent(
        mode, [[call("echo", word="first"), call("echo", word="next")], "ok"], [echo]
    )
    assert ask(agent, "Go").steps[0].observations == ["FIRST", "NEXT"]
    assert get_sent_text(agent).index("FIRST") < get_sent_text(agent).index("NEXT")


def test_actions_can_run_sequentially(mode):
    seen = []

    def note(n: int) -> None:
        seen.append(n)

    steps = [[call("note", n=n) for n in range(5)], "ok"]
    list(create_scripted_agent(mode, steps, [note], max_parallel_tools=1).stream("Go"))
    assert seen == [0, 1, 2, 3, 4]


def test_return_direct_ends_the_run_with_the_whole_result(mode, ask):
    @tool(return_direct=True)
    def report() -> str:
        """Write the report."""
        return "x" * 20_000

    run = ask(create_scripted_agent(mode, [call("report")], [report]), "Go")
    assert (run.status, run.answer, run.usage.model_calls) == ("answered", "x" * 20_000, 1)


def test_failed_return_direct_tool_is_not_an_answer(mode):
    @tool(return_direct=True)
    def report() -> str:
        """Write the report."""
        raise OSError("disk full")

    assert (
        create_scripted_agent(mode, [call("report"), "Sorry"], [report]).run("Go").answer == "Sorry"
    )


def test_tool_can_finish_the_run(mode):
    def win() -> Finish:
        return Finish("won")

    assert create_scripted_agent(mode, [call("win")], [win]).run("Go").answer == "won"


def test_stream_events_separate_thought_action_and_answer(mode):
    steps = [call("add", a=2, b=3), "It is five in all."]

    async def collect():
        return [event async for event in create_scripted_agent(mode, steps).astream("2 + 3?")]

    for events in (
        list(create_scripted_agent(mode, steps).stream("2 + 3?")),
        asyncio.run(collect()),
    ):
        texts = {
            kind: [e.text for e in events if e.kind == kind] for kind in {e.kind for e in events}
        }
        assert "".join(texts["thought"]).startswith("Next.")
        assert "".join(texts["action"]).strip() == "add(a=2, b=3)"
        assert texts["observation"] == ["5"]
        assert "".join(texts["answer"]) == events[-1].run.answer == "It is five in all."
        assert mode == "function" or len(texts["answer"]) > 1


def test_one_agent_serves_concurrent_runs(mode):
    def generate_reply(messages):
        question = next(m.text for m in messages if m.type == "human")
        n = int(re.search(r"\d+", question)[0])
        if not any(m.type == "ai" for m in messages):
            return render_reply(call("add", a=n, b=1000), mode)
        return render_reply(re.search(r"1\d\d\d", messages[-1].text)[0], mode)

    agent = Agent(ScriptedModel(generate_reply), [add], mode=mode, examples=[])
    questions = [f"Add to {n}" for n in range(20)]

    async def gather():
        return await asyncio.gather(*map(agent.arun, questions))

    with ThreadPoolExecutor(8) as pool:
        for runs in (pool.map(agent.run, questions), asyncio.run(gather())):
            assert [run.answer for run in runs] == [str(1000 + n) for n in range(20)]


def test_usage_counts_cached_tokens_separately():
    used = {"input_tokens": 90, "output_tokens": 7, "total_tokens": 97}
    used["input_token_details"] = {"cache_read": 60}
    replies = [AIMessage(t, usage_metadata=used) for t in ("Action: add(1, 2)", "Final Answer: 3")]
    usage = create_scripted_agent("text", replies).run("Go").usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (180, 120, 14)


def test_instructions_and_examples_reach_the_model(mode):
    example = Example("1 + 1?", [ExampleStep("Sum.", [call("add", a=1, b=1)], ["two"])], "Two.")
    agent = create_scripted_agent(mode, ["ok"], instructions="Be {brief}.", examples=[example])
    agent.run("Go")
    assert all(part in get_sent_text(agent) for part in ("Be {brief}.", "1 + 1?", "two", "Two."))


def test_completion_model_continues_a_transcript():
    model = FakeListLLM(responses=["Thought: Sum.\nAction: add(2, 3)", "Final Answer: five"])
    run = Agent(model, [add]).run("2 + 3?")
    assert (run.answer, run.steps[0].observations) == ("five", ["5"])


def test_graph_is_a_subgraph_and_leaks_no_raw_text(mode):
    agent = create_scripted_agent(mode, [call("add", a=2, b=3), "five"])
    parent = StateGraph(MessagesState).add_node("agent", agent.graph).add_edge(START, "agent")
    items = parent.compile().stream(
        {"messages": [("user", "2 + 3?")]}, stream_mode="messages", subgraphs=True
    )
    assert "".join(message.text for _, (message, _) in items) == "Next.5five"


class CityCensus(BaseModel):
    name: str
    people: int


def test_typed_answer_is_repaired_until_it_validates(mode):
    answers = ["Oslo", '{"name": "Oslo"}', '```json\n{"name": "Oslo", "people": 7}\n```']
    agent = create_scripted_agent(mode, answers, output_type=CityCensus)
    run = agent.run("Which city?")
    assert (run.output, run.usage.repairs) == (CityCensus(name="Oslo", people=7), 2)
    assert "people: Field required" in get_last_turn(agent)


def test_grammar_holds_a_typed_answer_to_its_class(monkeypatch):
    answer = 'Final Answer: {"name": "Oslo", "people": 7}'
    engine = install(monkeypatch, lambda request: answer)
    assert (
        Agent("local", [add], output_type=CityCensus, examples=[]).run("Which?").output.people == 7
    )
    start = LLMatcher(LLTokenizer("byte"), engine.requests[0]["grammar"], log_level=0)
    assert accepts_text(start, answer) and accepts_text(start, "Action: add(1, 2)")
    assert not accepts_text(start, "Final Answer: Oslo")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mode": "txt"}, "Unknown mode"),
        ({"dialect": "xml"}, "Unknown dialect"),
        ({"max_steps": 0}, "max_steps"),
        ({"tools": [add, add]}, "Two tools are named 'add'"),
        ({"approve": ["sub"]}, "no such tool"),
        ({"tool_timeout": -1}, "tool_timeout must be a positive"),
        ({"model_timeout": float("inf")}, "model_timeout .* None for no limit"),
        ({"template": "{{ nope }}"}, "nope"),
        ({"template": "{% macro failure(o, q, meant) %}{% endmacro %}"}, "failure.*meant"),
        ({"mode": PlainStyle([], {}), "instructions": "Be brief."}, "instructions.*PlainStyle"),
    ],
)
def test_bad_settings_name_their_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Agent(ScriptedModel([]), **settings)


def test_bad_calls_name_their_cause():
    agent = create_scripted_agent("text", [])
    with pytest.raises(ValueError, match="empty"):
        agent.run(" ")
    with pytest.raises(ValueError, match="checkpointer"):
        agent.run("Hi", thread_id="t")


def test_value_that_also_occurs_in_the_primer_is_used(mode):
    def find(name: str) -> str:
        return "found"

    steps = [call("find", name="Ina Holt"), "ok"]
    agent = create_scripted_agent(mode, steps, [find], examples=None, instructions="I am Ina Holt.")
    assert agent.run("Find me.").steps[0].observations == ["found"]


def test_run_takes_messages_a_config_and_a_context(mode, ask):
    def whoami(runtime: ToolRuntime[str]) -> str:
        return f"{runtime.context} {runtime.config['tags']} {runtime.store is store}"

    store = InMemoryStore()
    agent = create_scripted_agent(mode, [call("whoami"), "ok"], [whoami], store=store)
    history = [("system", "Be brief."), ("user", "Hi"), ("ai", "Hello."), ("user", "Who am I?")]
    run = ask(agent, history, None, {"tags": ["web"]}, "Ada")
    assert re.fullmatch(r"Ada \[.*'web'.*\] True", run.steps[0].observations[0])
    assert run.transcript.startswith("Question: Who am I?")
    assert all(text in get_sent_text(agent) for _, text in history)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_tools_without_a_timeout_run_on_the_callers_thread(is_streamed):
    @annotate_tool(read_only=True)
    def get_thread(index: int) -> int:
        return threading.get_ident()

    steps = [[call("get_thread", index=1), call("get_thread", index=2)], "ok"]
    settings = {"tool_timeout": None, "checkpointer": InMemorySaver()}
    agent = create_scripted_agent("text", steps, [get_thread], **settings)
    run = list(agent.stream("Go"))[-1].run if is_streamed else agent.run("Go")
    assert run.steps[0].observations == [str(threading.get_ident())] * 2


def test_interrupt_in_a_streamed_tool_without_a_timeout_ends_the_stream():
    def stop() -> None:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(create_scripted_agent("text", [call("stop")], [stop], tool_timeout=None).stream("Go"))
