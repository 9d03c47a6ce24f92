"""Convert LangChain messages and tools to the form that a model's chat template can render."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.exceptions import ModelInvalidRequestError
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from textreact.providers.tool_tags import CallFormat, dump_json
from textreact.text.markup import defuse_tokens
from textreact.text.prompting.templates import compile_template, read_template, render_macro

Turn = dict[str, Any]
MAX_REPEATED_QUESTION_CHARS = 300
PLACEHOLDER = "\ue001"


def format_turns(
    messages: Sequence[BaseMessage], call_format: CallFormat | None, instructions: str = ""
) -> list[Turn]:
    """Convert `messages`, starting the system prompt with `instructions`.

    With a `call_format`, earlier calls are written as text, since the template would omit them.
    """
    turns: list[Turn] = [{"role": "system", "content": instructions}] if instructions else []
    for message in messages:
        turn: Turn = {"role": _get_role(message), "content": _get_text(message)}
        if isinstance(message, ToolMessage):
            turn["tool_call_id"] = message.tool_call_id
            if call_format is CallFormat.TAGGED_OBJECTS:  # Otherwise it reads as the user's text.
                turn["content"] = render_macro("native_tool_results", "result", turn["content"])
        elif isinstance(message, AIMessage) and message.tool_calls:
            if call_format:
                turn["content"] += call_format.write(message.tool_calls)
            else:
                turn["tool_calls"] = [_format_call(call) for call in message.tool_calls]
        _append_turn(turns, turn)
    return turns


def format_emulated_turns(
    messages: Sequence[BaseMessage], tools: Sequence[dict[str, Any]], template: str | None
) -> list[Turn]:
    """Convert `messages` for a template without tools: a system prompt offers `tools` instead."""
    turns: list[Turn] = []
    question = ""
    if tools:
        prompt = compile_template(template or read_template("native_tools"))
        turns.append({"role": "system", "content": prompt.render(tools=dump_json(tools))})
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        role, content = _get_role(message), _get_text(message)
        if role == "tool":
            role, content = "user", render_macro("native_tool_results", "result", content)
            if not isinstance(following, ToolMessage):
                content += "\n" + render_macro("native_tool_results", "after_results", question)
        elif isinstance(message, AIMessage) and message.tool_calls:
            content = CallFormat.TAGGED_LIST.write(message.tool_calls)
        elif role == "user" and not (turns and turns[-1]["role"] == role):
            question = content if len(content) <= MAX_REPEATED_QUESTION_CHARS else ""
        _append_turn(turns, {"role": role, "content": content})
    return turns


def find_tool_instructions(render: Callable[[Turn], str], tools: Sequence[dict[str, Any]]) -> str:
    """Return the sentences that a template adds to its default system prompt if there are tools.

    Some templates, such as Granite's, explain their call format only there, so a caller's own
    system prompt would remove the explanation. `render` applies the template to a request.
    """
    question = {"role": "user", "content": "?"}
    system = {"role": "system", "content": PLACEHOLDER}
    before, _, after = render({"messages": [system, question], "tools": tools}).partition(
        PLACEHOLDER
    )
    with_tools = render({"messages": [question], "tools": tools})
    if not (after and with_tools.startswith(before) and with_tools.endswith(after)):
        return ""
    without_tools = render({"messages": [question]})
    sentences = re.split(r"(?<=\.)\s+", with_tools[len(before) : -len(after)])
    return " ".join(sentence for sentence in sentences if sentence not in without_tools)


def defuse_tools(tools: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return `tools` without chat control tokens in their descriptions."""
    return list(json.loads(dump_json(tools)))


def _get_text(message: BaseMessage) -> str:
    """Return the text of `message`. A user's attachment is refused rather than dropped."""
    if _get_role(message) == "user":
        for block in message.content_blocks:
            if block["type"] != "text":
                raise ModelInvalidRequestError(
                    f"The embedded model reads only text, but a message has a {block['type']} block"
                )
    return defuse_tokens(message.text)


def _get_role(message: BaseMessage) -> str:
    roles = {SystemMessage: "system", AIMessage: "assistant", ToolMessage: "tool"}
    return next((role for kind, role in roles.items() if isinstance(message, kind)), "user")


def _format_call(call: Any) -> dict[str, Any]:
    function = {"name": call["name"], "arguments": dump_json(call["args"])}
    return {"id": call["id"], "type": "function", "function": function}


def _append_turn(turns: list[Turn], turn: Turn) -> None:
    """Join consecutive text turns of one role, since many templates require alternating roles."""
    if turns and turns[-1]["role"] == turn["role"] and len(turns[-1]) == len(turn) == 2:
        turns[-1]["content"] += "\n" + turn["content"]
    else:
        turns.append(turn)
