"""Styles for a large toolset: the model sees the tools that match a question, and can search.

The wrapped style knows every tool, so each stays callable. A search is answered like a repair,
inside generation, so no front end receives it as a call.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from textreact.messages import NOTICE, REPAIR, find_question_index, is_question
from textreact.request import Request
from textreact.styles.base import Reader, ReaderWrapper, Style
from textreact.styles.tool_index import ToolIndex
from textreact.text.markup import defuse_tokens
from textreact.text.prompting.render import render_literal
from textreact.text.prompting.templates import render_macro
from textreact.text.toolset import Toolset
from textreact.text.types import Delta, ParseError, Reply, ToolSpec

SEARCH_TOOL_NAME = "find_tools"
MAX_QUOTED_CHARS = 100
MAX_RETAINED_CALLS = 8


def create_search_spec(toolset: Toolset) -> ToolSpec:
    """Describe the search tool, under a name that no tool of `toolset` has."""
    names = chain([SEARCH_TOOL_NAME], (f"{SEARCH_TOOL_NAME}_{number}" for number in count(2)))
    return ToolSpec(
        next(name for name in names if not toolset.find(name)),
        _render_text("search_description", len(toolset.specs)),
        {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
    )


@dataclass(frozen=True)
class SelectionStyle(ABC):
    style: Style
    index: ToolIndex
    search_tool: str

    @abstractmethod
    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request: ...

    def reader(self, messages: Sequence[BaseMessage]) -> Reader:
        return _SearchReader(self.style.reader(messages), self)

    def repair(self, reply: Reply, error: ParseError) -> str:
        if error.kind == "tool-search":
            return error.message
        if error.kind == "unknown-tool":  # Its `expected` names every tool.
            text = self.style.repair(reply, replace(error, expected=""))
            signatures = self._search_signatures(reply.text)
            return f"{text}\n{_render_text('similar_tools', signatures, self.search_tool)}"
        text = self.style.repair(reply, error)
        signature = self.index.signatures.get(error.tool or "", "")
        return text if signature in text else f"{text}\n{_render_text('tool_signature', signature)}"

    def render_search_result(self, query: str) -> str:
        quoted = render_literal(query[:MAX_QUOTED_CHARS])
        if signatures := self._search_signatures(query):
            return _render_text("search_result", quoted, signatures)
        return _render_text("empty_search_result", quoted, self._render_names())

    def _search_signatures(self, query: str) -> list[str]:
        return [self.index.signatures[name] for name in self.index.select_tools(query).names]

    def _render_names(self) -> str:
        names = self.index.listed_names
        omitted_count = len(self.index.signatures) - len(names)
        return defuse_tokens(_render_text("tool_names", names, omitted_count))


class TextSelectionStyle(SelectionStyle):
    """Describes before each question the tools that it needs and that no earlier one described.

    The description depends only on the messages up to that question, so a prefix cache holds, and
    a stateless server renders it again from any client's history.
    """

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        history: list[BaseMessage] = []
        described_names: set[str] = set()
        called_names: list[str] = []
        previous_query = None
        for message in messages:
            if is_question(message):
                query = message.text
                selection = self.index.select_tools(query, previous_query or "")
                names = dict.fromkeys([*called_names, *selection.names])
                lists_names = previous_query is None and (
                    selection.is_weak or self.index.has_few_names
                )
                new_names = [name for name in names if name not in described_names]
                if text := self._render_offer(new_names, lists_names):
                    # `HistoryRenderer` keys its cache by the id of the first message.
                    history.append(HumanMessage(text, name=NOTICE, id=message.id))
                described_names.update(names)
                called_names, previous_query = [], query
            called_names += _list_called_names([message])
            history.append(message)
        return self.style.request(history, last)

    def _render_offer(self, names: Sequence[str], lists_names: bool) -> str:
        parts = [self._render_names()] if lists_names else []
        if signatures := list(filter(None, map(self.index.signatures.get, names))):
            parts.append(_render_text("tool_list", signatures))
        return "\n".join(f"{part}\n" for part in parts)


class FunctionSelectionStyle(SelectionStyle):
    """Binds the matches of the last two questions, and the tools of recent calls and repairs."""

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        start = find_question_index(messages)
        earlier = messages[:start]
        previous_query = next((m.text for m in reversed(earlier) if is_question(m)), "")
        repairs = "\n".join(m.text for m in messages[start:] if m.name == REPAIR)
        names = {
            self.search_tool,
            *self.index.select_tools(messages[start].text, previous_query).names,
            *self.index.select_tools(previous_query).names,
            *_list_called_names(earlier)[-MAX_RETAINED_CALLS:],
            *(name for name, signature in self.index.signatures.items() if signature in repairs),
        }
        request = self.style.request(messages, last)
        tools = [tool for tool in request.tools if tool["function"]["name"] in names]
        # Chat templates put the tools first, so conversations share no prefix.
        return replace(request, tools=tools, prefix_length=0, prefix_text="")


@dataclass(frozen=True)
class _SearchReader(ReaderWrapper):
    """Refuses a reply that calls the search tool, with the search result as the error message."""

    style: SelectionStyle

    def close(self, message: AIMessage, truncated: bool) -> tuple[list[Delta], Reply]:
        deltas, reply = self.reader.close(message, truncated)
        if queries := [a.args["query"] for a in reply.actions if a.tool == self.style.search_tool]:
            error = ParseError("tool-search", self.style.render_search_result(" ".join(queries)))
            reply = Reply(reply.thought, error=error, text=reply.text)
        return deltas, reply


def _list_called_names(messages: Iterable[BaseMessage]) -> list[str]:
    replies = (message for message in messages if isinstance(message, AIMessage))
    return [call["name"] for reply in replies for call in reply.tool_calls]


def _render_text(macro: str, *arguments: object) -> str:
    return render_macro("tool_selection", macro, *arguments)
