"""The checks that a parsed reply must pass, the same in every style and front end."""

import json
from dataclasses import dataclass

from langchain_core.utils.json import parse_json_markdown
from pydantic import BaseModel, ValidationError

from textreact.generation.grounding import GroundingCheck
from textreact.generation.turn import TurnState
from textreact.messages import REPAIR
from textreact.text.prompting.templates import render_notice
from textreact.text.schema.errors import format_validation_error
from textreact.text.truncation import find_omission_marker
from textreact.text.types import ParseError, Reply

MAX_CALLS_PER_REPLY = 128


@dataclass(frozen=True)
class ReplyValidator:
    output_type: type[BaseModel] | None = None
    grounding: GroundingCheck | None = None

    def validate(self, reply: Reply, turn: TurnState, is_last: bool, can_repair: bool) -> Reply:
        """Return `reply`, or a reply with an `error` if it must not be used."""
        # The format is asked for once. Prose that comes again is the answer.
        if is_unlabelled_prose(reply) and (turn.is_after_prose or is_last):
            reply = Reply(final=reply.thought, text=reply.text)
        error = None
        if reply.actions:
            error = self._check_actions(reply, turn, is_last)
        elif reply.final is not None:
            error = self._check_answer(reply.final)
        if self.grounding and not (error or reply.error or is_last):
            problem = self.grounding.find_problem(reply, turn, can_repair)
            if problem:
                error = ParseError("ungrounded" if reply.actions else "ungrounded-answer", problem)
        return Reply(reply.thought, error=error, text=reply.text) if error else reply

    def _check_actions(self, reply: Reply, turn: TurnState, is_last: bool) -> ParseError | None:
        if is_last:
            return ParseError("malformed", render_notice("action_forbidden"))
        if (count := len(reply.actions)) > MAX_CALLS_PER_REPLY:
            problem = render_notice("too_many_calls", count, MAX_CALLS_PER_REPLY)
            return ParseError("too-large", problem)
        marker = find_omission_marker(repr([action.args for action in reply.actions]))
        if marker and not any(
            marker in m.text for m in turn.history if m.type != "ai" and m.name != REPAIR
        ):
            return ParseError("bad-type", render_notice("truncated_argument"))
        return None

    def _check_answer(self, answer: str) -> ParseError | None:
        if not self.output_type:
            return None
        try:
            parse_typed_answer(self.output_type, answer)
        except ValueError as error:
            problem = format_validation_error(error) if isinstance(error, ValidationError) else ""
            schema = json.dumps(self.output_type.model_json_schema(), ensure_ascii=False)
            return ParseError("bad-type", render_notice("invalid_answer", problem, schema))
        return None


def parse_typed_answer(output_type: type[BaseModel], answer: str) -> BaseModel:
    value = parse_json_markdown(answer, parser=json.loads)
    return output_type.model_validate_json(json.dumps(value))


def is_unlabelled_prose(reply: Reply) -> bool:
    """Whether `reply` is plain text. A labelled thought without an action is not an answer."""
    if not (reply.error and reply.error.kind == "no-action" and reply.thought):
        return False
    before_prose = reply.text.rpartition(reply.thought)[0].rstrip("*_ \n")
    return not before_prose.endswith((":", "："))
