"""Other libraries' text agents, each with its default prompt and its client for a local server.

Each factory in `PEERS` takes the server's `url`, the `tools` and `max_calls`, the limit on model
calls for one question. It returns a function from a question to the answer.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

AnswerFunction = Callable[[str], str]
MODEL_NAME = API_KEY = "local"


def to_structured_tool(tool: BaseTool | Callable[..., Any]) -> StructuredTool:
    """Wrap a function. The peers need a StructuredTool's `func` and `args`."""
    return tool if isinstance(tool, StructuredTool) else StructuredTool.from_function(tool)


def create_langchain_agent(
    url: str, tools: Sequence[StructuredTool], max_calls: int
) -> AnswerFunction:
    """The structured chat agent: LangChain's ReAct agent for tools of several arguments."""
    from langchain_classic.agents import AgentExecutor, StructuredChatAgent
    from langchain_core.tools import ToolException
    from langchain_openai import ChatOpenAI

    def wrap_errors(tool: StructuredTool) -> StructuredTool:
        """Raise ToolException, the only type that AgentExecutor shows to the model."""

        def run_tool(**arguments: Any) -> Any:
            try:
                return tool.func(**arguments)
            except Exception as error:
                raise ToolException(f"Error: {error}") from error

        error_options = {"handle_tool_error": True, "handle_validation_error": str}
        return tool.model_copy(update={"func": run_tool, **error_options})

    tools = [wrap_errors(tool) for tool in tools]
    model = ChatOpenAI(model=MODEL_NAME, base_url=url, api_key=API_KEY, disable_streaming=True)
    agent = StructuredChatAgent.from_llm_and_tools(model, tools)
    executor = AgentExecutor(
        agent=agent, tools=tools, max_iterations=max_calls, handle_parsing_errors=True
    )
    return lambda question: str(executor.invoke({"input": question})["output"])


def create_llamaindex_agent(
    url: str, tools: Sequence[StructuredTool], max_calls: int
) -> AnswerFunction:
    from llama_index.core.agent.workflow import ReActAgent
    from llama_index.core.tools import FunctionTool
    from llama_index.llms.openai_like import OpenAILike

    model = OpenAILike(
        model=MODEL_NAME,
        api_base=url,
        api_key=API_KEY,
        is_chat_model=True,
        context_window=8192,
        timeout=900,
    )
    functions = [FunctionTool.from_defaults(tool.func, name=tool.name) for tool in tools]
    agent = ReActAgent(tools=functions, llm=model, streaming=False)

    async def ask(question: str) -> str:
        # One more model call follows the limit, to request the final answer.
        limit = {"max_iterations": max_calls - 1, "early_stopping_method": "generate"}
        return str(await agent.run(question, **limit))

    return lambda question: asyncio.run(ask(question))


def create_smolagents_agent(
    url: str, tools: Sequence[StructuredTool], max_calls: int
) -> AnswerFunction:
    from smolagents import CodeAgent, LogLevel, OpenAIModel, Tool

    def convert_tool(tool: StructuredTool) -> Tool:
        class ConvertedTool(Tool):
            name, description, output_type = tool.name, tool.description, "any"
            inputs = {key: {"description": key, **schema} for key, schema in tool.args.items()}
            forward = staticmethod(tool.func)

        return ConvertedTool()

    model = OpenAIModel(MODEL_NAME, api_base=url, api_key=API_KEY)
    # One more model call follows the limit, to request the final answer.
    agent = CodeAgent(
        [convert_tool(tool) for tool in tools],
        model,
        max_steps=max_calls - 1,
        verbosity_level=LogLevel.OFF,
    )
    return lambda question: str(agent.run(question))


PEERS = {
    "langchain": create_langchain_agent,
    "llamaindex": create_llamaindex_agent,
    "smolagents": create_smolagents_agent,
}
