"""A tool loop with each real client. Each function returns the answer, given the server's URL."""

import asyncio
import json

import pytest

from tests.server.scripts import CHAT, MESSAGES, QUESTION, RESPONSES, build_tool

MAX_STEPS = 4


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def run_openai_chat(url, is_streamed, question=QUESTION):
    openai = pytest.importorskip("openai")
    tool = build_tool(CHAT)
    tool["function"]["strict"] = True  # The stream helper requires it.
    messages = [{"role": "user", "content": question}]
    request = {"model": "any", "messages": messages, "tools": [tool]}
    with openai.OpenAI(base_url=f"{url}/v1", api_key="unused") as client:
        for _ in range(MAX_STEPS):
            if is_streamed:
                with client.chat.completions.stream(**request) as stream:
                    choice = stream.get_final_completion().choices[0]
            else:
                choice = client.chat.completions.create(**request).choices[0]
            if choice.finish_reason != "tool_calls":
                return choice.message.content
            messages.append(choice.message)
            for call in choice.message.tool_calls:
                result = str(add(**json.loads(call.function.arguments)))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return None


def run_openai_responses(url, is_streamed, question=QUESTION):
    openai = pytest.importorskip("openai")
    items = [{"role": "user", "content": question}]
    request = {"model": "any", "input": items, "tools": [build_tool(RESPONSES)]}
    with openai.OpenAI(base_url=f"{url}/v1", api_key="unused") as client:
        for _ in range(MAX_STEPS):
            if is_streamed:
                with client.responses.stream(**request) as stream:
                    response = stream.get_final_response()
            else:
                response = client.responses.create(**request)
            if response.output_text:
                return response.output_text
            items += response.output
            for call in response.output:
                output = str(add(**json.loads(call.arguments)))
                items.append(
                    {"type": "function_call_output", "call_id": call.call_id, "output": output}
                )
    return None


def run_anthropic(url, is_streamed, question=QUESTION):
    anthropic = pytest.importorskip("anthropic")
    messages = [{"role": "user", "content": question}]
    tools = [build_tool(MESSAGES)]
    request = {"model": "any", "max_tokens": 200, "messages": messages, "tools": tools}
    with anthropic.Anthropic(base_url=url, api_key="unused") as client:
        for _ in range(MAX_STEPS):
            if is_streamed:
                with client.messages.stream(**request) as stream:
                    message = stream.get_final_message()
            else:
                message = client.messages.create(**request)
            if message.stop_reason != "tool_use":
                return message.content[0].text
            results = [
                {"type": "tool_result", "tool_use_id": call.id, "content": str(add(**call.input))}
                for call in message.content
            ]
            messages.append({"role": "assistant", "content": message.content})
            messages.append({"role": "user", "content": results})
    return None


def run_agents_sdk(url, is_streamed, question=QUESTION):
    agents, openai = pytest.importorskip("agents"), pytest.importorskip("openai")
    agents.set_tracing_disabled(True)
    agents.set_trace_processors([])

    async def run_agent():
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="unused") as client:
            model = agents.OpenAIResponsesModel("any", client)
            agent = agents.Agent("calculator", model=model, tools=[agents.function_tool(add)])
            if not is_streamed:
                return (await agents.Runner.run(agent, question, max_turns=MAX_STEPS)).final_output
            result = agents.Runner.run_streamed(agent, question, max_turns=MAX_STEPS)
            async for _ in result.stream_events():
                pass
            return result.final_output

    return asyncio.run(run_agent())


def run_pydantic_ai(url, is_streamed, question=QUESTION, api="Responses", output_type=str):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models import openai as models
    from pydantic_ai.providers.openai import OpenAIProvider

    async def run_agent():
        provider = OpenAIProvider(base_url=f"{url}/v1", api_key="unused")
        model = getattr(models, f"OpenAI{api}Model")("any", provider=provider)
        async with pydantic_ai.Agent(model, tools=[add], output_type=output_type) as agent:
            if not is_streamed:
                return (await agent.run(question)).output
            async with agent.run_stream(question) as result:
                return await result.get_output()

    return asyncio.run(run_agent())


def run_pydantic_ai_chat(url, is_streamed, question=QUESTION):
    return run_pydantic_ai(url, is_streamed, question, api="Chat")


def run_langchain(url, is_streamed, question=QUESTION):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="any", base_url=f"{url}/v1", api_key="unused", streaming=is_streamed)
    state = create_agent(model, [add]).invoke({"messages": [question]})
    return state["messages"][-1].text


TOOL_LOOPS = [
    run_openai_chat,
    run_openai_responses,
    run_anthropic,
    run_agents_sdk,
    run_pydantic_ai,
    run_pydantic_ai_chat,
    run_langchain,
]
