"""The function style: tools are bound to the model, and actions are its native tool calls."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from textreact.messages import MessageGroup, add_turn, get_metadata, has_failed
from textreact.request import Request
from textreact.styles.rendering import HistoryRenderer, quote_result, render_examples
from textreact.text.markup import defuse_tokens
from textreact.text.parsing.native import parse_native_content
from textreact.text.prompting.examples import Example
from textreact.text.prompting.quoting import quote_message
from textreact.text.prompting.render import render_call, render_signature
from textreact.text.prompting.templates import render_notice
from textreact.text.toolset import Toolset
from textreact.text.types import Action, Delta, ParseError, Reply

MAX_QUOTED_CHARS = 300


class FunctionStyle:
    def __init__(
        self, toolset: Toolset, *, instructions: str = "", examples: Sequence[Example] = ()
    ) -> None:
        self._toolset = toolset
        self._schemas = [{"type": "function", "function": asdict(spec)} for spec in toolset.specs]
        caveat = render_notice("examples_caveat", len(examples)) if examples else ""
        system = f"{caveat}\n\n{instructions}".strip()
        turns = render_examples(_render_group, examples)
        self._renderer = HistoryRenderer(_render_group, system, turns)

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        turns = self._renderer.render(messages)
        if last:
            add_turn(turns, HumanMessage(render_notice("function_wrap_up")))
        length, text = self._renderer.find_prefix(turns)
        return Request(
            turns,
            tools=self._schemas,
            tool_choice="none" if last else None,
            prefix_length=length,
            prefix_text=text,
        )

    def reader(self, messages: Sequence[BaseMessage]) -> "FunctionReader":
        return FunctionReader(self._toolset)

    def repair(self, reply: Reply, error: ParseError) -> str:
        spec = next((spec for spec in self._toolset.specs if spec.name == error.tool), None)
        quoted, signature = reply.text[:MAX_QUOTED_CHARS], spec and render_signature(spec)
        return defuse_tokens(render_notice("function_repair", quoted, error, signature))


class FunctionReader:
    """Emits no delta before the end: text is a thought if a call follows, and else the answer."""

    done = False

    def __init__(self, toolset: Toolset) -> None:
        self._toolset = toolset

    def feed(self, chunk: AIMessage) -> list[Delta]:
        return []

    def close(self, message: AIMessage, truncated: bool) -> tuple[list[Delta], Reply]:
        reply = _parse_native_reply(message, self._toolset, truncated)
        deltas = [Delta("thought", reply.thought), Delta("answer", reply.final or "")]
        deltas.append(Delta("action", "\n".join(map(render_call, reply.actions))))
        return [delta for delta in deltas if delta.text], reply


def _parse_native_reply(message: AIMessage, toolset: Toolset, truncated: bool) -> Reply:
    content = message.text.strip()
    attempts = [render_call(Action(call["name"], call["args"])) for call in message.tool_calls]
    attempts += [f"{call['name'] or ''} {call['args']}" for call in message.invalid_tool_calls]
    if not attempts:  # A server that does not know the model's call format leaves it as text.
        return parse_native_content(content, toolset, truncated)
    text = "\n".join(attempts)
    bound = [toolset.bind(call["name"], call["args"]) for call in message.tool_calls]
    errors = [outcome for outcome in bound if isinstance(outcome, ParseError)]
    if truncated:
        errors = [ParseError("truncated", render_notice("cut_off_reply"))]
    elif message.invalid_tool_calls:
        tool = message.invalid_tool_calls[0]["name"]
        errors = [ParseError("malformed", render_notice("invalid_json_call"), tool=tool)]
    if errors:
        return Reply(content, error=errors[0], text=text)
    actions = tuple(outcome for outcome in bound if isinstance(outcome, Action))
    return Reply(content, actions, text=text)


def _render_group(group: MessageGroup, question: str, step_number: int) -> list[BaseMessage]:
    head = group.head
    if get_metadata(head).get("error"):
        # Providers refuse a history that holds a broken call. The repair message quotes it.
        return []
    if isinstance(head, HumanMessage) and isinstance(head.content, str):
        return [HumanMessage(quote_message(head.content))]
    results = [
        ToolMessage(
            quote_result(result),
            tool_call_id=call["id"],
            name=call["name"],
            status="error" if has_failed(result) else "success",
        )
        for call, result in group.pair_results()
    ]
    return [_quote_reply(head) if isinstance(head, AIMessage) else head, *results]


def _quote_reply(reply: AIMessage) -> AIMessage:
    """A chat token that the model copied from a result must not reach the chat template either."""
    content = quote_message(reply.content) if isinstance(reply.content, str) else reply.content
    calls = _quote_strings(reply.tool_calls)
    if (content, calls) == (reply.content, reply.tool_calls):
        return reply
    return reply.model_copy(update={"content": content, "tool_calls": calls})


def _quote_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {quote_message(key): _quote_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quote_strings(item) for item in value]
    return quote_message(value) if isinstance(value, str) else value
