"""Turn a history into one valid reply. Every front end calls a model through this module."""

import time
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from typing import Literal

from langchain_core.exceptions import (
    ContextOverflowError,
    ModelTimeoutError,
    OutputParserException,
)
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.ai import add_usage

from textreact.concurrency import iterate_until
from textreact.generation.collector import Completion, EmptyReplyError
from textreact.generation.endpoint import Endpoint, Retry, format_failure
from textreact.generation.review import Review, Reviewer, parse_verdict
from textreact.generation.turn import TurnState, read_turn
from textreact.generation.validation import ReplyValidator, is_unlabelled_prose
from textreact.messages import NOTICE, REPAIR, StepMetadata, attach_metadata
from textreact.styles.base import Style
from textreact.styles.trimming import truncate_results
from textreact.text.prompting.templates import render_notice
from textreact.text.types import Action, Delta, Reply

MAX_FREE_TOOL_SEARCHES = 3
"""Searches of a large toolset, for one reply, that do not count against `max_repairs`."""

FailureStatus = Literal["repair_limit", "empty_reply", "context_limit", "provider_error"]


@dataclass(frozen=True)
class GenerationFailure:
    status: FailureStatus
    message: str
    exception: Exception


@dataclass(frozen=True)
class GenerationResult:
    messages: list[BaseMessage]
    """To append to the history: notices, refused replies and repairs, then the valid reply."""
    answer: str | None
    """The reply's answer. After a failure or a limit it is only a best effort."""
    failure: GenerationFailure | None = None


GenerationEvent = Delta | Retry | GenerationResult


@dataclass(frozen=True)
class ReplyGenerator:
    """Both stream methods yield deltas and `Retry` events, and end with one `GenerationResult`.

    A `Retry` voids the deltas before it. With `is_last`, the model gets one attempt to answer.
    """

    endpoint: Endpoint
    max_repairs: int
    timeout: float | None
    """Seconds for one reply, including retries after an outage. A repair starts a new period."""
    max_observation_chars: int | None = None
    validator: ReplyValidator = field(default_factory=ReplyValidator)
    reviewer: Reviewer | None = None

    def stream(
        self, style: Style, turn: TurnState, is_last: bool = False
    ) -> Generator[GenerationEvent, None, None]:
        attempts = _ReplyAttempts(self, style, turn, is_last)
        while not attempts.is_finished:
            deadline = attempts.start_timer()
            events = self.endpoint.stream(*attempts.build_arguments(), deadline=deadline)
            if deadline is not None:  # A client that blocks must not hold up the caller.
                events = iterate_until(deadline, events, ModelTimeoutError())
            with closing(events):
                try:
                    while not isinstance(progress := next(events), Completion):
                        if not attempts.pending:
                            yield progress
                    if outcome := attempts.handle_completion(progress):
                        yield outcome
                except Exception as error:
                    yield attempts.handle_error(error)

    async def astream(
        self, style: Style, turn: TurnState, is_last: bool = False
    ) -> AsyncGenerator[GenerationEvent, None]:
        attempts = _ReplyAttempts(self, style, turn, is_last)
        while not attempts.is_finished:
            deadline = attempts.start_timer()
            events = self.endpoint.astream(*attempts.build_arguments(), deadline=deadline)
            async with aclosing(events):
                try:
                    while not isinstance(progress := await anext(events), Completion):
                        if not attempts.pending:
                            yield progress
                    if outcome := attempts.handle_completion(progress):
                        yield outcome
                except Exception as error:
                    yield attempts.handle_error(error)


@dataclass
class _PendingReply:
    """A valid reply that waits for its remaining `reviews`."""

    message: AIMessage
    reply: Reply
    reviews: list[Review]
    verdicts: list[str] = field(default_factory=list)


class _ReplyAttempts:
    """Every decision on the way to one valid reply, shared by the sync and async drivers."""

    def __init__(
        self, generator: ReplyGenerator, style: Style, turn: TurnState, is_last: bool
    ) -> None:
        self._generator, self._style, self._turn = generator, style, turn
        self._is_at_limit = self._is_last = is_last
        self._start = len(turn.history)
        self._notices: list[BaseMessage] = []
        if turn.is_after_repeat:
            self._notices.append(HumanMessage(render_notice("repeat"), name=NOTICE))
        self._deadline: float | None = None
        self._search_count = 0
        self._blocked_calls: Sequence[Action] = ()
        self.pending: _PendingReply | None = None
        self.is_finished = False

    def start_timer(self) -> float | None:
        """Return the `time.monotonic()` deadline of the next attempt, if it has one."""
        generator = self._generator
        if generator.timeout is not None and generator.endpoint.capabilities.needs_timeout:
            self._deadline = time.monotonic() + generator.timeout
        return self._deadline

    def build_arguments(self) -> tuple[Style, list[BaseMessage], bool]:
        """Return the style, the history and the `last` flag of the next request."""
        if self.pending:
            return self.pending.reviews[0], [], False
        history = truncate_results(self._turn.history, self._generator.max_observation_chars)
        return self._style, history + self._notices, self._is_last

    def handle_error(self, error: Exception) -> GenerationResult:
        is_late = self._deadline is not None and time.monotonic() >= self._deadline
        if is_late and isinstance(error, ModelTimeoutError):
            error = ModelTimeoutError(
                f"No reply in {self._generator.timeout:g} seconds (model_timeout)"
            )
        failure = GenerationFailure("provider_error", format_failure(error), error)
        if isinstance(error, EmptyReplyError):
            failure = GenerationFailure("empty_reply", str(error), error)
        elif isinstance(error, ContextOverflowError):
            failure = GenerationFailure("context_limit", str(error), error)
        return self._finish([], self._turn.find_unlabelled_prose(), failure)

    def handle_completion(self, completion: Completion) -> Retry | GenerationResult | None:
        """Return None if the reply must be reviewed first, which is the next request."""
        if self.pending:
            return self._handle_verdict(self.pending, completion.message)
        generator, turn = self._generator, self._turn
        # A refused call can always be replaced by an answer, but a refused answer needs a repair.
        can_refuse = self._can_repair() or bool(completion.reply.actions and generator.max_repairs)
        reply = generator.validator.validate(completion.reply, turn, self._is_last, can_refuse)
        reviewer = generator.reviewer if can_refuse and not self._is_last else None
        if reviewer and (reviews := reviewer.plan_reviews(reply, turn, self._blocked_calls)):
            self.pending = _PendingReply(completion.message, reply, reviews)
            return None
        return self._handle_reply(completion.message, reply)

    def _can_repair(self) -> bool:
        return self._turn.repair_count - self._search_count < self._generator.max_repairs

    def _handle_verdict(
        self, pending: _PendingReply, verdict: AIMessage
    ) -> Retry | GenerationResult | None:
        error = parse_verdict(pending.reviews.pop(0).kind, verdict.text)
        pending.verdicts.append(" ".join(verdict.text.split()) or "-")
        if verdict.usage_metadata:
            usage = add_usage(pending.message.usage_metadata, verdict.usage_metadata)
            pending.message = pending.message.model_copy(update={"usage_metadata": usage})
        if error and pending.reviews:
            return None
        self.pending, reply = None, pending.reply
        if error:
            self._blocked_calls = reply.actions
            reply = Reply(reply.thought, error=error, text=reply.text)
        return self._handle_reply(pending.message, reply, pending.verdicts)

    def _handle_reply(
        self, message: AIMessage, reply: Reply, verdicts: Sequence[str] = ()
    ) -> Retry | GenerationResult:
        turn, can_repair = self._turn, self._can_repair()
        messages = [*self._notices, _build_stored_reply(message, reply, turn, verdicts)]
        if not reply.error:
            return self._finish(messages, reply.final)
        if self._is_at_limit:
            return self._finish(messages, turn.find_unlabelled_prose())
        if reply.error.kind == "tool-search" and self._search_count < MAX_FREE_TOOL_SEARCHES:
            self._search_count += 1
            can_repair = True
        elif not can_repair and reply.error.is_from_check and self._generator.max_repairs:
            self._is_last = can_repair = True  # The call must not run, so request an answer.
        if can_repair:
            repair = self._style.repair(reply, reply.error)
            self._turn = read_turn([*turn.history, *messages, HumanMessage(repair, name=REPAIR)])
            self._notices = []
            return Retry(repair)
        status: FailureStatus = "empty_reply" if reply.error.kind == "empty" else "repair_limit"
        cause = f"No usable reply in {turn.repair_count + 1} tries. The last: {reply.error.message}"
        exception = OutputParserException(cause, llm_output=reply.text)
        failure = GenerationFailure(status, cause, exception)
        return self._finish(messages, turn.find_unlabelled_prose(), failure)

    def _finish(
        self,
        messages: list[BaseMessage],
        answer: str | None,
        failure: GenerationFailure | None = None,
    ) -> GenerationResult:
        self.is_finished = True
        return GenerationResult([*self._turn.history[self._start :], *messages], answer, failure)


def _build_stored_reply(
    message: AIMessage, reply: Reply, turn: TurnState, verdicts: Sequence[str]
) -> AIMessage:
    metadata = StepMetadata(text=reply.text, thought=reply.thought, repeats=turn.repeat_count)
    metadata["step"] = turn.step_count + (reply.error is None)
    if verdicts:
        metadata["review"] = "\n".join(verdicts)
    if reply.error:
        metadata["error"] = reply.error.kind
        metadata["repairs"] = turn.repair_count + 1
        metadata["unlabelled"] = is_unlabelled_prose(reply)
    # A native call stays as it came, for the signatures in it. Raw text moves to the metadata.
    if not (message.tool_calls and reply.actions):
        content = reply.thought if reply.final is None else reply.final
        plain: dict[str, object] = {"content": content, "name": None, "additional_kwargs": {}}
        message = message.model_copy(update={**plain, "tool_calls": [], "invalid_tool_calls": []})
    return attach_metadata(message, reply.actions, metadata)
