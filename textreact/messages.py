"""Store a run in LangGraph's `messages`, and read it back.

An action is an AIMessage with tool calls, and an observation is a ToolMessage. What the library
itself tells the model is a HumanMessage named `repair` or `notice`.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from secrets import token_hex
from typing import Any, Literal, TypedDict, cast

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
)

from textreact.text.content import format_content
from textreact.text.prompting.examples import Example
from textreact.text.prompting.templates import render_notice
from textreact.text.types import Action, ErrorKind

FORMAT_VERSION = 1
REPAIR, NOTICE = "repair", "notice"

SkipReason = Literal["repeat", "blocked", "dropped"]


class StepMetadata(TypedDict, total=False):
    """What the library adds to a message, under `response_metadata["textreact"]`.

    The keys are stored in checkpoints, so they cannot be renamed.
    """

    version: int
    text: str
    """The reply as the model wrote it."""
    thought: str
    error: ErrorKind
    step: int
    """The number of usable replies to the question so far, this one included."""
    repairs: int
    """The number of consecutive unusable replies, this one included."""
    repeats: int
    """The number of consecutive steps, before this one, that only repeated earlier ones."""
    unlabelled: bool
    """The reply is prose with no label."""
    review: str
    """The model's verdicts on this reply, one on each line. The usage includes those requests."""
    exact_args: str
    """The arguments of all calls as JSON, if a checkpointer cannot store them as they are."""
    guarded: list[str]
    """The tools of this reply whose calls need approval."""
    rejected: bool
    """On a tool's result: the user rejected the call."""
    skipped: SkipReason
    """On a tool's result: why the agent did not run the call."""
    unknown_outcome: bool
    """On a tool's result: the call started, and may or may not have taken effect."""
    is_json: bool
    """On a tool's result: the content is the JSON serialisation of a structured value."""
    ends_run: bool
    """On a tool's result: it is the answer."""


@dataclass
class MessageGroup:
    """A message, with the tool results that answer it."""

    head: BaseMessage
    results: list[ToolMessage] = field(default_factory=list)

    @cached_property
    def calls(self) -> list[ToolCall]:
        return get_exact_calls(self.head) if isinstance(self.head, AIMessage) else []

    @property
    def actions(self) -> tuple[Action, ...]:
        return tuple(Action(call["name"], call["args"]) for call in self.calls)

    @property
    def observations(self) -> list[str]:
        """The text of each call's result, in the order of the calls."""
        return [format_content(result.content) for _, result in self.pair_results()]

    def pair_results(self) -> list[tuple[ToolCall, ToolMessage]]:
        """Return each call with its result. A call without one has an unknown outcome."""
        by_id = {result.tool_call_id: result for result in self.results}
        return [
            (call, by_id.get(call["id"] or "") or build_unknown_result(call)) for call in self.calls
        ]

    def pair_leading_results(self) -> list[tuple[ToolCall, ToolMessage]]:
        """Return each call with its result, up to the first call that has none yet."""
        by_id = {result.tool_call_id: result for result in self.results}
        finished = takewhile(lambda call: call["id"] in by_id, self.calls)
        return [(call, by_id[call["id"] or ""]) for call in finished]

    def get_pending_calls(self) -> list[ToolCall]:
        finished_ids = {result.tool_call_id for result in self.results}
        return [call for call in self.calls if call["id"] not in finished_ids]


def group_messages(messages: Sequence[BaseMessage]) -> list[MessageGroup]:
    return list(iter_groups_backwards(messages))[::-1]


def iter_groups_backwards(messages: Sequence[BaseMessage]) -> Iterator[MessageGroup]:
    results: list[ToolMessage] = []
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            results.append(message)
        else:
            yield MessageGroup(message, results[::-1])
            results = []


def is_question(message: BaseMessage) -> bool:
    return message.type == "human" and message.name not in (REPAIR, NOTICE)


def find_question_index(messages: Sequence[BaseMessage]) -> int:
    """Return the index at which the current turn starts."""
    indices = (i for i in reversed(range(len(messages))) if messages[i].type == "human")
    return next((index for index in indices if is_question(messages[index])), 0)


def remove_old_repairs(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Drop earlier turns' repairs, which may demand the form of another mode or dialect."""
    start = find_question_index(messages)
    kept = [m for m in messages[:start] if not (_is_repair(m) or "error" in get_metadata(m))]
    return [*kept, *messages[start:]]


def get_metadata(message: BaseMessage) -> StepMetadata:
    return cast(StepMetadata, message.response_metadata.get("textreact", {}))


def attach_metadata(
    message: AIMessage, actions: Sequence[Action], metadata: StepMetadata
) -> AIMessage:
    """Return a copy of `message` with `actions` and `metadata`, in a form that can be stored."""
    call_ids = [call["id"] for call in message.tool_calls]
    if len(set(filter(None, call_ids))) != len(actions):
        call_ids = [f"call_{token_hex(12)}" for _ in actions]
    exact_args = json.dumps([action.args for action in actions])
    storable_args = _STORABLE_DECODER.decode(exact_args)
    metadata = {**metadata, "version": FORMAT_VERSION}
    metadata.pop("exact_args", None)
    if storable_args != [action.args for action in actions]:
        metadata["exact_args"] = exact_args
    calls = [
        ToolCall(name=action.tool, args=args, id=call_id, type="tool_call")
        for action, args, call_id in zip(actions, storable_args, call_ids, strict=True)
    ]
    response_metadata = {**message.response_metadata, "textreact": metadata}
    return message.model_copy(update={"tool_calls": calls, "response_metadata": response_metadata})


def get_exact_calls(message: AIMessage) -> list[ToolCall]:
    if not (exact_args := get_metadata(message).get("exact_args")):
        return message.tool_calls
    pairs = zip(message.tool_calls, json.loads(exact_args), strict=True)
    return [{**call, "args": args} for call, args in pairs]


def build_error_result(call: ToolCall, text: str, metadata: StepMetadata) -> ToolMessage:
    """Build the result of a call that did not return one of its own."""
    return ToolMessage(
        text,
        tool_call_id=call["id"] or "",
        name=call["name"],
        status="error",
        response_metadata={"textreact": metadata},
    )


def build_unknown_result(call: ToolCall) -> ToolMessage:
    return build_error_result(call, render_notice("unknown_outcome"), {"unknown_outcome": True})


def has_run(result: ToolMessage) -> bool:
    """Whether the call was started, as opposed to rejected or skipped."""
    metadata = get_metadata(result)
    return not (metadata.get("rejected") or metadata.get("skipped"))


def has_failed(result: ToolMessage) -> bool:
    """Whether the call is known to have failed. The wording of `result` plays no part."""
    is_known = not get_metadata(result).get("unknown_outcome")
    return result.status == "error" and has_run(result) and is_known


def build_example_messages(examples: Sequence[Example]) -> list[BaseMessage]:
    """Return the history that `examples` would have left."""
    messages: list[BaseMessage] = []
    for example in examples:
        messages.append(HumanMessage(example.question))
        for step in example.steps:
            calls = [
                ToolCall(name=action.tool, args=action.args, id=f"example{index:02}")
                for index, action in enumerate(step.actions, len(messages))
            ]
            messages.append(AIMessage(step.thought, tool_calls=calls))
            for text, call in zip(step.observations, calls, strict=True):
                messages.append(ToolMessage(text, tool_call_id=call["id"], name=call["name"]))
        metadata = {"textreact": StepMetadata(thought=example.thought)}
        messages.append(AIMessage(example.answer, response_metadata=metadata))
    return messages


def add_turn(turns: list[BaseMessage], turn: BaseMessage) -> None:
    """Append `turn`. Many chat templates require one system turn, then alternating roles."""
    if turn.type == "system":
        earlier = [turns.pop(0).text] if turns and turns[0].type == "system" else []
        turns.insert(0, SystemMessage("\n\n".join([*earlier, turn.text])))
    elif turns and turn.type == turns[-1].type == "human" and _are_text(turns[-1], turn):
        turns[-1] = turn.model_copy(update={"content": f"{turns[-1].content}\n{turn.content}"})
    else:
        turns.append(turn)


def _are_text(*turns: BaseMessage) -> bool:
    return all(isinstance(turn.content, str) for turn in turns)


def _is_repair(message: BaseMessage) -> bool:
    return message.type == "human" and message.name == REPAIR


def _parse_storable_integer(digits: str) -> Any:
    # Checkpointers use MessagePack, whose integers end at 64 bits.
    return int(digits) if len(digits) < 19 else digits


_STORABLE_DECODER = json.JSONDecoder(parse_int=_parse_storable_integer)
