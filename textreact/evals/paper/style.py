"""The ReAct paper's prompt formats as styles, with no escaping, truncation or lenient parsing."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from lark import Lark, Tree, UnexpectedInput

from textreact.evals.prompts import render_prompt
from textreact.messages import MessageGroup, get_metadata, group_messages
from textreact.request import Request
from textreact.text.types import Action, Delta, ParseError, Reply

TOOL = "act"
"""The only tool of these styles. Its argument `action` is the action as the model wrote it."""


@dataclass(frozen=True)
class CompletionSpec:
    """One model call: the prompt ends with `prefix` and `cue`, and the reply ends at `stop`."""

    cue: str
    stop: str
    parse: Callable[[str], Reply]
    prefix: str = ""


class PaperStyle(ABC):
    """Continues `prompt`. A `chat` model gets the same text, split into turns."""

    _turn_pattern: str
    """A pattern with two groups: a cue, and the reply that follows it."""

    def __init__(self, prompt: str, *, chat: bool) -> None:
        self.prompt, self.chat = prompt, chat

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        spec = self._build_completion_spec(messages)
        text = self.prompt + self.render_transcript(messages) + spec.prefix + spec.cue
        if not self.chat:
            return Request(text, [spec.stop], exact=True)
        *example_turns, remainder = self._split_into_turns(self.prompt)
        return Request(
            self._split_into_turns(text),
            [spec.stop],
            exact=True,
            prefix_length=len(example_turns),
            prefix_text=remainder.text,
        )

    def _split_into_turns(self, text: str) -> list[BaseMessage]:
        """Split `text` at its cues. Given one long message, a chat model ignores the format."""
        *pieces, rest = re.split(self._turn_pattern, text, flags=re.MULTILINE)
        turns: list[BaseMessage] = [SystemMessage(render_prompt("paper_chat_instructions"))]
        for request, cue, reply in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            turns += [HumanMessage((request + cue).lstrip()), AIMessage(reply)]
        return [*turns, HumanMessage(rest.lstrip())]

    def reader(self, messages: Sequence[BaseMessage]) -> "PaperReader":
        return PaperReader(self._build_completion_spec(messages), self.chat)

    def repair(self, reply: Reply, error: ParseError) -> str:
        """The text is stored in the history only. The model gets the cue of the missing part."""
        return error.message

    def render_transcript(self, messages: Sequence[BaseMessage]) -> str:
        """Return the question and the finished steps, as they appear in the prompt."""
        steps = (
            self._render_step(group, number) for number, group in enumerate(_get_steps(messages), 1)
        )
        return f"{messages[0].text}\n{''.join(steps)}"

    @abstractmethod
    def _render_step(self, group: MessageGroup, number: int) -> str: ...

    @abstractmethod
    def _build_completion_spec(self, messages: Sequence[BaseMessage]) -> CompletionSpec: ...


class StepStyle(PaperStyle):
    """ReAct on HotpotQA and FEVER, or Act without `has_thoughts`."""

    def __init__(self, prompt: str, *, chat: bool, has_thoughts: bool) -> None:
        super().__init__(prompt, chat=chat)
        self.has_thoughts = has_thoughts
        self._turn_pattern = (
            r"^(Thought \d+:) (\S(?s:.*?)\nAction \d+: .*)\n"
            if has_thoughts
            else r"^(Action \d+:) (\S.*)\n"
        )

    def _render_step(self, group: MessageGroup, number: int) -> str:
        action = group.actions[0].args["action"]
        text = (
            f"Thought {number}: {get_metadata(group.head)['thought']}\n"
            if self.has_thoughts
            else ""
        )
        text += f"Action {number}: {action}\n"
        if parse_action(action)[0] == "finish":
            return text
        return f"{text}Observation {number}: {group.observations[0]}\n"

    def _build_completion_spec(self, messages: Sequence[BaseMessage]) -> CompletionSpec:
        number = len(_get_steps(messages)) + 1
        thought_cue, action_cue = f"Thought {number}:", f"Action {number}:"
        if not self.has_thoughts:
            return CompletionSpec(action_cue, "\n", _create_action_reply)
        if (thought := _find_pending_thought(messages)) is not None:
            prefix = f"{thought_cue} {thought}\n"
            return CompletionSpec(
                action_cue, "\n", lambda text: _create_action_reply(text, thought), prefix
            )
        return CompletionSpec(
            thought_cue, f"\nObservation {number}:", lambda text: _parse_step(text, number)
        )


class AnswerStyle(PaperStyle):
    """Chain of thought, or Standard without `has_thoughts`. `label` starts each example."""

    def __init__(self, prompt: str, *, chat: bool, has_thoughts: bool, label: str) -> None:
        super().__init__(prompt, chat=chat)
        self.has_thoughts, self.label = has_thoughts, label
        self._turn_pattern = (
            r"^(Thought:) (\S.*\nAnswer:.*)\n" if has_thoughts else r"^(Answer:) ?(\S.*)\n"
        )

    def _render_step(self, group: MessageGroup, number: int) -> str:
        metadata = get_metadata(group.head)
        thought = f"Thought: {metadata['thought']}\n" if self.has_thoughts else ""
        return f"{thought}Answer: {group.head.text}\n"

    def _build_completion_spec(self, messages: Sequence[BaseMessage]) -> CompletionSpec:
        if not self.has_thoughts:
            return CompletionSpec("Answer:", "\n", lambda text: Reply(final=text))
        if (thought := _find_pending_thought(messages)) is not None:
            prefix = f"Thought: {thought}\n"
            return CompletionSpec("Answer:", "\n", lambda text: Reply(thought, final=text), prefix)
        return CompletionSpec("Thought:", f"\n{self.label}:", _parse_reasoning)


class AlfworldStyle(PaperStyle):
    """ALFWorld, where each line is a command, and thinking is one of the commands."""

    _turn_pattern = r"^(>) ?(\S.*)\n"

    def _render_step(self, group: MessageGroup, number: int) -> str:
        return f"> {group.actions[0].args['action']}\n{group.observations[0]}\n"

    def _build_completion_spec(self, messages: Sequence[BaseMessage]) -> CompletionSpec:
        return CompletionSpec(">", "\n", _create_action_reply)


class PaperReader:
    """Applies the stop sequence itself, as some providers do not."""

    def __init__(self, spec: CompletionSpec, chat: bool) -> None:
        self._spec, self._chat = spec, chat
        self._text = ""

    @property
    def done(self) -> bool:
        return self._spec.stop in self._strip_cue(self._text)

    def feed(self, chunk: AIMessage) -> list[Delta]:
        self._text += chunk.text
        return []

    def close(self, message: AIMessage, truncated: bool) -> tuple[list[Delta], Reply]:
        text = self._strip_cue(message.text).partition(self._spec.stop)[0]
        return [], replace(self._spec.parse(text.strip()), text=text)

    def _strip_cue(self, text: str) -> str:
        # A chat model starts a new turn, so it often repeats the cue.
        return text.lstrip().removeprefix(self._spec.cue) if self._chat else text


def parse_action(action: str) -> tuple[str, str]:
    """Return the verb and its argument, or "invalid" and the normalised action."""
    # The order matters: after a blank line, "Finish[...]" keeps its capital and is invalid.
    command = (action[:1].lower() + action[1:]).strip()
    if not (tree := _parse_rule("action", command)):
        return "invalid", command
    verb, *argument = map(str, tree.children)
    return verb.removesuffix("["), "".join(argument)


def _parse_step(text: str, number: int) -> Reply:
    if not (tree := _parse_rule("step", text, number)):
        return _create_incomplete_reply(text)
    thought, action = map(_join_tokens, tree.children)
    return _create_action_reply(action, thought)


def _parse_reasoning(text: str) -> Reply:
    if not (tree := _parse_rule("reasoning", text)):
        return _create_incomplete_reply(text)
    thought, answer = map(_join_tokens, tree.children[:2])
    return Reply(thought, final=answer.strip())


def _create_action_reply(action: str, thought: str = "") -> Reply:
    return Reply(thought, (Action(TOOL, {"action": action}),))


def _create_incomplete_reply(text: str) -> Reply:
    error = ParseError("malformed", "The reply has only a thought, so a second call completes it.")
    return Reply(text.partition("\n")[0], error=error)


def _get_steps(messages: Sequence[BaseMessage]) -> list[MessageGroup]:
    replies = (group for group in group_messages(messages) if "step" in get_metadata(group.head))
    return [group for group in replies if "error" not in get_metadata(group.head)]


def _find_pending_thought(messages: Sequence[BaseMessage]) -> str | None:
    """Return the thought of the last reply, if that reply had no action or answer."""
    metadata = next((get_metadata(m) for m in reversed(messages) if isinstance(m, AIMessage)), None)
    return metadata["thought"] if metadata and metadata.get("error") else None


def _parse_rule(rule: str, text: str, number: int = 1) -> Tree[Any] | None:
    try:
        return _build_parser(rule, number).parse(text)
    except UnexpectedInput:
        return None


@cache
def _build_parser(rule: str, number: int) -> Lark:
    grammar = files("textreact.grammars").joinpath("paper.lark").read_text("utf-8")
    grammar += f'%override STEP: "{number}"\n'
    # The basic lexer matches a label anywhere; the contextual lexer would treat some as text.
    return Lark(grammar, start=rule, parser="lalr", lexer="basic")


def _join_tokens(node: Any) -> str:
    return "".join(node.children)
