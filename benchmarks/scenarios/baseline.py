"""The model's own function calling in a plain loop, without textreact's prompt, repairs or checks.

The model's client parses the calls. For the embedded model, that parser is lenient.
"""

import time
from collections.abc import Sequence

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from textreact import Action, Run
from textreact.agent.results import Step, Usage
from textreact.embedded.scheduler import PREFIX_END
from textreact.providers.local import LocalModel
from textreact.text.content import format_content
from textreact.tools.conversion import ToolLike, as_tool

MAX_STEPS = 10


class PlainAgent:
    """Holds one conversation. `run` has the signature and the result type of `Agent.run`."""

    def __init__(self, model: BaseChatModel, tools: Sequence[ToolLike]) -> None:
        self._tools = {tool.name: tool for tool in map(as_tool, tools)}
        # The reply cache streams, and OpenAI's client then reports usage only on request.
        options = {"stream_usage": True} if hasattr(model, "stream_usage") else {}
        if isinstance(model, LocalModel):  # Evaluate the tool list once, as `Agent` does.
            options["fixed_prefixes"] = [[HumanMessage(PREFIX_END)]]
        self._model = model.bind_tools(list(self._tools.values()), **options)
        self._messages: list[BaseMessage] = []

    def run(self, question: str, thread_id: str | None = None) -> Run:
        start_time = time.perf_counter()
        self._messages.append(HumanMessage(question))
        replies, steps, answer = [], [], None
        while answer is None and len(steps) < MAX_STEPS:
            replies.append(self._model.invoke(self._messages))
            steps.append(self._handle_reply(replies[-1]))
            answer = steps[-1].answer
        token_counts = [reply.usage_metadata for reply in replies if reply.usage_metadata]
        usage = Usage(
            model_calls=len(steps),
            tool_calls=sum(len(step.actions) for step in steps),
            input_tokens=sum(count["input_tokens"] for count in token_counts),
            output_tokens=sum(count["output_tokens"] for count in token_counts),
            seconds=time.perf_counter() - start_time,
        )
        status = "step_limit" if answer is None else "answered" if answer else "empty_reply"
        return Run(status, answer, None, usage, steps, list(self._messages))

    def _handle_reply(self, reply: AIMessage) -> Step:
        """Run the calls in `reply`, and append the reply and their results to the conversation."""
        results = [
            ToolMessage(self._call_tool(call), tool_call_id=call["id"], name=call["name"])
            for call in reply.tool_calls
        ] + [
            ToolMessage(f"Error: invalid tool call: {call['args']}", tool_call_id=call["id"])
            for call in reply.invalid_tool_calls
        ]
        self._messages += [reply, *results]
        return Step(
            thought="",
            text=reply.text,
            actions=[Action(call["name"], call["args"]) for call in reply.tool_calls],
            observations=[result.text for result in results],
            answer=None if results else reply.text.strip(),
        )

    def _call_tool(self, call: ToolCall) -> str:
        if call["name"] not in self._tools:
            return f"Error: unknown tool {call['name']!r}. Tools: {', '.join(self._tools)}"
        try:
            result = self._tools[call["name"]].invoke(call)
        except Exception as error:
            return f"Error: {error}"
        return format_content(result.content)
