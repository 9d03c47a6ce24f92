"""Refuse a reply that uses a value that came from nowhere."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass

from textreact.generation.answer_grounding import iter_invented_figures
from textreact.generation.argument_grounding import iter_invented_values
from textreact.generation.sources import Sources
from textreact.generation.turn import TurnState
from textreact.messages import get_metadata
from textreact.styles.factory import PromptConfig
from textreact.text.prompting.templates import render_notice
from textreact.text.toolset import Toolset
from textreact.text.types import GROUNDING_ERRORS, Reply

MAX_NAMED_TOOLS = 4
"""A repair names the read-only tools, unless there are more than this."""


@dataclass(frozen=True)
class GroundingCheck:
    prompt_text: str
    """What the developer told the model: instructions, own examples and tool schemas."""
    read_only_tools: Collection[str] = ()
    checks_answers: bool = True

    def find_problem(self, reply: Reply, turn: TurnState, can_repair: bool = True) -> str | None:
        """Return what to tell the model about the invented values in `reply`, if it has any.

        The model may have derived a value, so one that was refused before is accepted, and so is
        any if not `can_repair`. The exception is a wrong copy of the user's email address.
        """
        replies = (get_metadata(group.head) for group in turn.recent_replies)
        refused = [m["text"] for m in replies if m.get("error") in GROUNDING_ERRORS]
        sources = Sources(turn.history, [self.prompt_text])
        if reply.final is not None:
            is_checked = self.checks_answers and can_repair and not refused
            return _check_answer(reply.final, sources, turn) if is_checked else None
        writes = [a.args for a in reply.actions if a.tool not in self.read_only_tools]
        values = list(dict.fromkeys(iter_invented_values(writes, sources)))
        for value in values:
            if original := sources.find_miscopied_address(value):
                return render_notice("miscopied_address", value, original)
        values = [value for value in values if not Sources((), refused).contains_value(value)]
        if not (values and can_repair):
            return None
        tools = sorted(self.read_only_tools) if len(self.read_only_tools) <= MAX_NAMED_TOOLS else []
        return render_notice("invented_values", values, tools)


def create_grounding_check(
    config: PromptConfig,
    toolset: Toolset,
    read_only_tools: Collection[str] = (),
    checks_answers: bool = True,
) -> GroundingCheck:
    """The default examples are not in `config`, so a value copied from them counts as invented."""
    examples = [asdict(example) for example in config.examples or ()]
    prompt = [config.instructions, config.template, examples, [asdict(s) for s in toolset.specs]]
    prompt_text = json.dumps(prompt, ensure_ascii=False, default=str)
    return GroundingCheck(prompt_text, read_only_tools, checks_answers and bool(toolset.specs))


def _check_answer(answer: str, sources: Sources, turn: TurnState) -> str | None:
    values = sources.find_unknown_addresses(answer)
    # Without a result, a figure is the model's own knowledge.
    if any(group.results for group in turn.recent_replies):
        values += iter_invented_figures(answer, sources)
    return render_notice("invented_answer", list(dict.fromkeys(values))) if values else None
