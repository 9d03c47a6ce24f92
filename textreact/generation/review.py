"""Ask the model, in separate short requests, whether a reply's calls or claims are justified."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from textreact.generation.review_lines import render_history, render_line
from textreact.generation.turn import TurnState
from textreact.messages import get_metadata, iter_groups_backwards
from textreact.providers.base import ModelCapabilities
from textreact.request import Request
from textreact.styles.base import Reader
from textreact.styles.choice import PlainStyle
from textreact.text.decoding.cfg import Chars, Grammar, Syntax, choose, concatenate, repeat
from textreact.text.decoding.values import CONTROLS
from textreact.text.prompting.render import render_call
from textreact.text.prompting.templates import load_prompt_data, render_notice
from textreact.text.toolset import Toolset
from textreact.text.types import Action, ParseError, Reply
from textreact.tools.annotations import Effect

MAX_REASON_CHARS = 160
MAX_DESCRIPTION_CHARS = 200
MAX_CLAIM_CHARS = 400
ReviewKind = Literal["effect", "intent", "claim"]
"""A table of `templates/review.toml`."""


@dataclass(frozen=True)
class Review:
    """One question about a reply. It is the `Style` of its own request."""

    kind: ReviewKind
    request_data: Request

    def request(self, messages: Sequence[BaseMessage], last: bool) -> Request:
        return self.request_data

    def reader(self, messages: Sequence[BaseMessage]) -> Reader:
        return PlainStyle((), {}).reader(messages)

    def repair(self, reply: Reply, error: ParseError) -> str:
        return error.message


@dataclass(frozen=True)
class Reviewer:
    capabilities: ModelCapabilities
    toolset: Toolset
    effects: Mapping[str, Effect] = field(default_factory=dict)
    """By tool name. A tool that is absent is undeclared."""
    instructions: str = ""
    checks_answers: bool = True

    def plan_reviews(
        self, reply: Reply, turn: TurnState, blocked_calls: Collection[Action] = ()
    ) -> list[Review]:
        """Return the reviews of `reply`, in order. The first that does not object accepts it.

        The reviewer may be wrong, so the model overrules it by repeating `blocked_calls`.
        """
        if reply.final is not None and self._may_claim_falsely(turn):
            case = render_line("answer", text=reply.final[:MAX_CLAIM_CHARS])
            return [self._create_review("claim", [case])]
        calls = [action for action in reply.actions if self._may_write(action.tool)]
        if all(call in blocked_calls for call in calls):
            return []
        lines = [render_line("system", text=self.instructions)] if self.instructions else []
        lines += render_history(turn.history)
        lines += [render_line("proposal", call=render_call(call)) for call in calls]
        intent = self._create_review("intent", lines)
        if any(self.effects.get(call.tool) == "destructive" for call in calls):
            return [intent]
        # Shown the conversation, a small model blocks a look-up for not being the request itself.
        return [self._create_review("effect", list(map(self._describe_call, calls))), intent]

    def _may_write(self, tool_name: str) -> bool:
        return self.effects.get(tool_name) != "read_only"

    def _may_claim_falsely(self, turn: TurnState) -> bool:
        """Whether a tool can write, and the latest call, if there is one, was refused or failed."""
        errors = [get_metadata(group.head).get("error") for group in turn.recent_replies]
        can_write = any(self._may_write(spec.name) for spec in self.toolset.specs)
        if not (self.checks_answers and can_write) or "false-claim" in errors:
            return False
        for group in iter_groups_backwards(turn.history):
            if get_metadata(group.head).get("error") in ("ungrounded", "unrequested"):
                return True
            if group.results:  # After a read, a small model takes facts for claims.
                return all(result.status == "error" for result in group.results)
        return True

    def _describe_call(self, call: Action) -> str:
        description = next((s.description for s in self.toolset.specs if s.name == call.tool), "")
        return render_line("tool", call=render_call(call), text=description[:MAX_DESCRIPTION_CHARS])

    def _create_review(self, kind: ReviewKind, lines: Sequence[str]) -> Review:
        prompt, syntax = load_prompt_data("review")[kind], self.capabilities.grammar_syntax
        prefix: list[BaseMessage] = [SystemMessage(prompt["system"])]
        for case, verdict in prompt["examples"]:
            prefix += [HumanMessage(case), AIMessage(verdict)]
        turns = [*prefix, HumanMessage("\n".join(lines))]
        grammar = syntax and _build_grammar(kind, syntax)
        if self.capabilities.chat:
            return Review(kind, Request(turns, grammar=grammar, prefix_length=len(prefix)))
        text = "".join(f"{turn.text}\n" for turn in turns)
        return Review(kind, Request(text, stop=["\n"], grammar=grammar))


def is_review_enabled(review_calls: bool | None, capabilities: ModelCapabilities) -> bool:
    """If `review_calls` is None, review where a grammar keeps the verdict short and readable."""
    return bool(capabilities.grammar_syntax if review_calls is None else review_calls)


def parse_verdict(kind: ReviewKind, verdict: str) -> ParseError | None:
    """Return the objection in `verdict`, whose final label decides."""
    prompt, text = load_prompt_data("review")[kind], " ".join(verdict.split()).rstrip(" .*")
    is_allowed, is_blocked = text.endswith(tuple(prompt["allow"])), text.endswith(prompt["block"])
    if not (is_blocked or (prompt.get("is_strict") and not is_allowed)):
        return None
    if kind == "claim":
        return ParseError("false-claim", render_notice("false_claim"))
    reason = text.removesuffix(prompt["block"]).rstrip(" *")[-MAX_REASON_CHARS:]
    return ParseError("unrequested", render_notice("unrequested_call", reason))


@cache
def _build_grammar(kind: ReviewKind, syntax: Syntax) -> str:
    grammar, prompt = Grammar(), load_prompt_data("review")[kind]
    verdict = choose(*prompt["allow"], prompt["block"])
    if prompt.get("has_reason"):
        reason = repeat(Chars(CONTROLS, negated=True), 1, MAX_REASON_CHARS)
        verdict = concatenate(reason, " ", verdict)
    return grammar.render(grammar.add_rule("reply", grammar.add_token("verdict", verdict)), syntax)
