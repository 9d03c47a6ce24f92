"""TextToolModel inside programs that were written for a model with tool calling."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from tests.providers import wire
from tests.scripts import add
from tests.text_tool_model.test_model import (
    ADD,
    ANSWER,
    City,
    collect_chunks,
    create_model,
    get_prompt,
)
from textreact import Agent, TextToolModel
from textreact.tools.conversion import as_tool

QUESTION = {"messages": [("user", "1 + 2?")]}
THREAD = {"configurable": {"thread_id": "1"}}


def build_prebuilt_agent(model):
    return create_agent(model, [add], system_prompt="Be brief.")


def build_state_graph(model):
    bound = model.bind_tools([add])
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": bound.invoke(state["messages"])})
    graph.add_node("tools", ToolNode([add]))
    graph.add_edge(START, "model").add_edge("tools", "model")
    return graph.add_conditional_edges("model", tools_condition).compile()


def build_entrypoint(model):
    @task
    def ask(messages):
        return model.bind_tools([add]).invoke(messages)

    @entrypoint()
    def agent(state):
        messages = [HumanMessage(state["messages"][0][1])]
        while (reply := ask(messages).result()).tool_calls:
            messages = [*messages, reply, *map(as_tool(add).invoke, reply.tool_calls)]
        return {"messages": [*messages, reply]}

    return agent


@pytest.fixture(params=[build_prebuilt_agent, build_state_graph, build_entrypoint])
def program(request):
    return request.param(create_model("Action: add(1)", ADD, ANSWER))


@pytest.mark.parametrize("is_async", [False, True])
def test_program_runs_unchanged(program, is_async):
    state = asyncio.run(program.ainvoke(QUESTION)) if is_async else program.invoke(QUESTION)
    assert [message.text for message in state["messages"]] == ["1 + 2?", "", "3", "It is 3."]


@pytest.mark.parametrize("is_async", [False, True])
def test_stream_of_messages_holds_no_transcript(program, is_async):
    if is_async:
        stream = asyncio.run(collect_chunks(program.astream(QUESTION, stream_mode="messages")))
    else:
        stream = list(program.stream(QUESTION, stream_mode="messages"))
    chunks = [chunk for chunk, _ in stream if chunk.type == "AIMessageChunk"]
    assert "".join(chunk.text for chunk in chunks) == "It is 3."
    assert [call["args"] for chunk in chunks for call in chunk.tool_calls] == [{"a": 1, "b": 2}]


def test_stream_of_events_holds_no_transcript(program):
    events = asyncio.run(collect_chunks(program.astream_events(QUESTION, version="v2")))
    chunks = [e["data"]["chunk"] for e in events if e["event"] == "on_chat_model_stream"]
    assert "".join(chunk.text for chunk in chunks) == "It is 3."


@pytest.mark.parametrize("strategy", [lambda schema: schema, ToolStrategy, ProviderStrategy])
def test_create_agent_with_a_response_format(strategy):
    model = create_model(ADD, ANSWER, 'Action: City(name="Oslo", people=3)')
    state = create_agent(model, [add], response_format=strategy(City)).invoke(QUESTION)
    assert state["structured_response"] == City(name="Oslo", people=3)
    assert "Observation: 3" in get_prompt(model)


def test_model_sees_a_call_as_a_person_edited_it():
    model = create_model(ADD, ANSWER)
    review = HumanInTheLoopMiddleware({"add": True})
    agent = create_agent(model, [add], middleware=[review], checkpointer=InMemorySaver())
    agent.invoke(QUESTION, THREAD)
    edit = {"type": "edit", "edited_action": {"name": "add", "args": {"a": 5, "b": 2}}}
    state = agent.invoke(Command(resume={"decisions": [edit]}), THREAD)
    [made] = state["messages"][1].tool_calls
    assert f"Action: add(a={made['args']['a']}, b=2)" in get_prompt(model)
    assert state["messages"][2].text.endswith("7")


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("provider", wire.NAMES)
def test_provider_stream_is_closed_after_a_complete_step(provider, is_async):
    with wire.serve(
        [wire.MockResponse(ADD, repeated_suffix="\nObservation: 4"), wire.MockResponse(ANSWER)]
    ) as server:
        agent = build_prebuilt_agent(TextToolModel(server.load_model(provider), examples=[]))
        state = asyncio.run(agent.ainvoke(QUESTION)) if is_async else agent.invoke(QUESTION)
        assert server.disconnected.wait(10)
    assert [message.text for message in state["messages"]] == ["1 + 2?", "", "3", "It is 3."]
    assert not any(request.body.get("tools") for request in server.requests)


def test_agent_function_mode_accepts_text_tool_model():
    run = Agent(create_model(ADD, ANSWER), [add], mode="function", examples=[]).run("1 + 2?")
    assert (run.status, run.answer, run.steps[0].observations) == ("answered", "It is 3.", ["3"])
