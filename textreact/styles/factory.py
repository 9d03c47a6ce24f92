"""Build a style from a prompt configuration. Default examples are chosen here and nowhere else."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, get_args

from textreact.styles.base import Style
from textreact.styles.choice import ChoiceStyle
from textreact.styles.function import FunctionStyle
from textreact.styles.selection import (
    FunctionSelectionStyle,
    TextSelectionStyle,
    create_search_spec,
)
from textreact.styles.text import TextStyle
from textreact.styles.tool_index import ToolIndex, exceeds_budget
from textreact.text.decoding import Allow
from textreact.text.prompting.examples import Example
from textreact.text.prompting.primer import load_primer
from textreact.text.prompting.templates import render_notice
from textreact.text.schema.shapes import Schema
from textreact.text.toolset import Toolset
from textreact.text.types import Dialect, ToolSpec

Mode = Literal["text", "function"]
DEFAULT_MAX_TOOL_TOKENS = 3000


class ModelInterface(Protocol):
    """The part of a model's capabilities that shapes a prompt."""

    @property
    def chat(self) -> bool: ...

    @property
    def grammar_syntax(self) -> Literal["lark", "gbnf"] | None: ...


@dataclass(frozen=True, kw_only=True)
class PromptConfig:
    """Every setting that shapes a prompt. `dataclasses.asdict` turns it into JSON data."""

    mode: Mode = "text"
    dialect: Dialect = "call"
    instructions: str = ""
    examples: Sequence[Example] | None = None
    """None selects the mode's default."""
    template: str | None = None
    """Jinja source."""
    constrain: bool = True
    answer_schema: Schema | None = None
    allow: Allow = "any"
    """The kind of reply that text mode accepts."""
    max_tool_tokens: int | None = DEFAULT_MAX_TOOL_TOKENS
    """If the signatures take more, each question is shown a selection. None shows every tool."""

    def __post_init__(self) -> None:
        for name, allowed in ("mode", get_args(Mode)), ("dialect", get_args(Dialect)):
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"Unknown {name} {value!r}; expected one of {', '.join(allowed)}")
        if self.max_tool_tokens is not None and self.max_tool_tokens < 1:
            raise ValueError(
                f"max_tool_tokens must be at least 1, or None for no limit, "
                f"not {self.max_tool_tokens}"
            )


def read_template_source(template: str | Path | None) -> str | None:
    return template.read_text("utf-8-sig") if isinstance(template, Path) else template


def build_style(config: PromptConfig, toolset: Toolset, capabilities: ModelInterface) -> Style:
    if config.max_tool_tokens is None or not exceeds_budget(toolset.specs, config.max_tool_tokens):
        return _build_base_style(config, toolset, capabilities)
    search_spec = create_search_spec(toolset)
    # A caller that requires a call puts its tool for a structured answer last.
    listed_specs = [toolset.specs[-1], search_spec] if config.allow == "action" else [search_spec]
    style = _build_base_style(
        config, Toolset([*toolset.specs, search_spec]), capabilities, listed_specs
    )
    wrapper = FunctionSelectionStyle if config.mode == "function" else TextSelectionStyle
    return wrapper(style, ToolIndex(toolset.specs, config.max_tool_tokens), search_spec.name)


def _build_base_style(
    config: PromptConfig,
    toolset: Toolset,
    capabilities: ModelInterface,
    listed_specs: Sequence[ToolSpec] = (),
) -> Style:
    instructions, examples = config.instructions, config.examples or ()
    if config.answer_schema:
        schema = json.dumps(config.answer_schema, ensure_ascii=False)
        instructions = f"{instructions}\n{render_notice('answer_schema', schema)}".strip()
    if config.mode == "function":
        return FunctionStyle(toolset, instructions=instructions, examples=examples)
    grammar_syntax = capabilities.grammar_syntax if config.constrain else None
    style = TextStyle(
        toolset,
        dialect=config.dialect,
        instructions=instructions,
        examples=examples,
        primer=load_primer() if _needs_primer(config, toolset, bool(grammar_syntax)) else None,
        template=config.template,
        grammar_syntax=grammar_syntax,
        answer_schema=config.answer_schema,
        is_chat=capabilities.chat,
        listed_specs=listed_specs,
    )
    return style if config.allow == "any" else ChoiceStyle(style, config.allow)


def _needs_primer(config: PromptConfig, toolset: Toolset, is_constrained: bool) -> bool:
    if config.examples is not None or not toolset.specs:
        return False
    # Its plain answers would contradict a typed answer that no grammar enforces.
    contradicts_schema = bool(config.answer_schema) and not is_constrained
    # With one tool that must be called, it would only offer values to copy.
    has_no_choice = config.allow == "action" and len(toolset.specs) == 1
    return not (contradicts_schema or has_no_choice)
