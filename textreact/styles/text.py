"""The text style: the history is a transcript, and a reply is parsed with Lark."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from textreact.messages import MessageGroup, add_turn, get_metadata, is_question
from textreact.request import Request
from textreact.styles.events import classify_latest_event, is_failed_step
from textreact.styles.function import FunctionReader
from textreact.styles.rendering import HistoryRenderer, quote_result, render_examples
from textreact.text.decoding import Allow, decoding_grammar
from textreact.text.markup import defuse_tokens
from textreact.text.prompting.examples import Example
from textreact.text.prompting.primer import Primer
from textreact.text.prompting.prompt import Prompt
from textreact.text.prompting.quoting import contains_chat_token
from textreact.text.prompting.render import render_final, render_step
from textreact.text.schema.shapes import Schema
from textreact.text.stream import StreamParser
from textreact.text.toolset import Toolset
from textreact.text.types import Delta, Dialect, ParseError, Reply, ToolSpec

MAX_QUOTED_CHARS = 2000
MAX_CACHED_GRAMMARS = 16
# A thread may have been written in another dialect, which the model would then copy.
_DIALECT_PATTERNS: dict[Dialect, str] = {
    "call": r"Action: \[?[\w.-]+\(|Final Answer:",
    "action-input": r"Action Input:|Final Answer:",
    "bracket": r"Action \d+: [\w.-]+\[",
    "json": r'"action"',
}


class TextStyle:
    def __init__(
        self,
        toolset: Toolset,
        *,
        dialect: Dialect = "call",
        instructions: str = "",
        examples: Sequence[Example] = (),
        primer: Primer | None = None,
        template: str | None = None,
        grammar_syntax: Literal["lark", "gbnf"] | None = None,
        answer_schema: Schema | None = None,
        is_chat: bool = True,
        listed_specs: Sequence[ToolSpec] = (),
    ) -> None:
        """A `primer` replaces `examples`, and the real tool list then follows it.

        With `listed_specs`, that list has only these tools. The others stay callable.
        """
        self.toolset, self.listed_specs = toolset, listed_specs
        self._dialect, self._is_chat = dialect, is_chat
        self._grammar_syntax, self._answer_schema = grammar_syntax, answer_schema
        examples = primer.examples if primer else examples
        self._prompt = Prompt(
            toolset.specs,
            dialect,
            instructions,
            template,
            len(examples),
            primer is not None,
            listed_specs,
        )
        turns = render_examples(self._render_group, examples)
        if primer:
            turns.insert(0, HumanMessage(self._prompt.render_tool_list(primer.tools)))
            turns.append(HumanMessage(self._prompt.render_tool_list(listed_specs or toolset.specs)))
        self._renderer = HistoryRenderer(self._render_group, self._prompt.system, turns)
        self.build_grammar = lru_cache(MAX_CACHED_GRAMMARS)(self._build_grammar)

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        turns = self._renderer.render(messages)
        if last:
            add_turn(turns, HumanMessage(self._prompt.render_wrap_up()))
        grammar = self._select_grammar(messages, last)
        # No stop sequence: it would silently cut an answer or an argument that contains it.
        if self._is_chat:
            length, text = self._renderer.find_prefix(turns)
            return Request(turns, grammar=grammar, prefix_length=length, prefix_text=text)
        transcript = "".join(
            f"\n{turn.text}\n" if turn.text.startswith(("Question", "Tools")) else f"{turn.text}\n"
            for turn in turns
        )
        return Request(transcript, grammar=grammar)

    def reader(self, messages: Sequence[BaseMessage]) -> "TextReader":
        return TextReader(self.toolset, self._is_chat)

    def repair(self, reply: Reply, error: ParseError) -> str:
        return self._prompt.render_repair(error)

    def _select_grammar(self, messages: Sequence[BaseMessage], last: bool) -> str | None:
        if not self._grammar_syntax:
            return None
        event, number = ("limit", "") if last else classify_latest_event(messages)
        opening = "" if event == "repair" else self._prompt.render_opening(event, number)
        # A misspelt name would end the only repair of a guess with the same guess.
        return self.build_grammar("answer" if last else "any", opening, event != "guess")

    def _build_grammar(self, allow: Allow, opening: str, unknown_tools: bool = True) -> str | None:
        return self._grammar_syntax and decoding_grammar(
            self.toolset.specs,
            self._dialect,
            syntax=self._grammar_syntax,
            allow=allow,
            opening=opening,
            answer_schema=self._answer_schema,
            chat_model=self._is_chat,
            unknown_tools=unknown_tools,
        )

    def _render_group(
        self, group: MessageGroup, question: str, step_number: int
    ) -> list[BaseMessage]:
        head = group.head
        if isinstance(head, AIMessage):
            reply = defuse_tokens(self._render_reply(group, step_number))
            turns: list[BaseMessage] = [AIMessage(reply)] if reply else []
            if group.calls:
                results = [quote_result(result) for _, result in group.pair_results()]
                has_failed = is_failed_step(group)
                text = self._prompt.render_results(results, question, step_number, has_failed)
                turns.append(HumanMessage(text))
            return turns
        if head.type != "human" or not isinstance(head.content, str):
            return [head]
        if is_question(head):
            return [HumanMessage(self._prompt.render_question(head.content))]
        return [HumanMessage(head.content)]

    def _render_reply(self, group: MessageGroup, step_number: int) -> str:
        """Prefer the model's own text, which a prefix cache holds, if it is in the dialect."""
        metadata = get_metadata(group.head)
        text, thought = metadata.get("text", ""), metadata.get("thought", "")
        if "error" in metadata:
            return text[:MAX_QUOTED_CHARS]
        is_labelled = text.startswith(("Thought", "Action"))
        is_in_dialect = is_labelled and re.search(_DIALECT_PATTERNS[self._dialect], text)
        if is_in_dialect and not contains_chat_token(text):
            return text
        if actions := group.actions:
            specs = self._prompt.specs
            return render_step(
                group.head.text or thought, actions, self._dialect, specs, step_number
            )
        return render_final(thought, group.head.text, self._dialect, step_number)


class TextReader:
    def __init__(self, toolset: Toolset, is_chat: bool) -> None:
        self._toolset = toolset
        self._parser = StreamParser(toolset, chat_model=is_chat)

    @property
    def done(self) -> bool:
        return self._parser.done

    def feed(self, chunk: AIMessage) -> list[Delta]:
        text = chunk.text
        return self._parser.feed(text) if text else []

    def close(self, message: AIMessage, truncated: bool) -> tuple[list[Delta], Reply]:
        deltas, reply = self._parser.close(truncated=truncated)
        if reply.error and message.tool_calls:
            # Some servers turn a written action into a native call, although no tool was bound.
            native_deltas, native_reply = FunctionReader(self._toolset).close(message, truncated)
            deltas += [delta for delta in native_deltas if delta.kind == "action"]
            return deltas, replace(native_reply, thought=reply.thought)
        return deltas, reply
