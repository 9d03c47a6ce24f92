"""Generate the decoding grammar, which restricts a model to exactly one valid step."""

import string
from collections.abc import Iterable, Mapping
from typing import Literal

from textreact.text.decoding import prose
from textreact.text.decoding.cfg import (
    Chars,
    Grammar,
    Node,
    Syntax,
    choose,
    concatenate,
    make_optional,
    repeat,
)
from textreact.text.decoding.values import DIGIT, NAME_CHARS, ValueRules
from textreact.text.prompting.render import get_text_parameter
from textreact.text.schema.shapes import Schema
from textreact.text.types import Dialect, ToolSpec

Allow = Literal["any", "action", "answer"]

MAX_ACTIONS = 10
NO_SUCH_TOOL = "(no such tool)"


def decoding_grammar(
    specs: Iterable[ToolSpec] | Mapping[str, ToolSpec],
    dialect: Dialect,
    *,
    syntax: Syntax = "lark",
    allow: Allow = "any",
    opening: str = "",
    answer_schema: Schema | None = None,
    chat_model: bool = False,
    unknown_tools: bool = True,
) -> str:
    """Return the grammar of one reply, in llguidance's Lark syntax or in GBNF.

    `allow` restricts the reply to actions or to an answer; without tools it is always an answer.
    `opening` requires a thought that starts with that text. `answer_schema` requires an answer that
    is a JSON object of that schema. `chat_model` admits `Human:` lines in an answer.
    Without `unknown_tools`, an action can only name one of `specs`.
    """
    tools = list(specs.values() if isinstance(specs, Mapping) else specs)
    step = _StepRules(dialect, tools, opening, answer_schema, chat_model)
    if allow == "answer" or not tools:
        reply = step.build_final()
    elif allow == "action":
        reply = step.build_actions()
    elif unknown_tools:
        reply = step.build_any_step()
    else:
        reply = choose(step.build_actions(), step.build_final())
    return step.grammar.render(step.grammar.add_rule("reply", reply), syntax)


class _StepRules:
    """Builds the rules of one dialect for one toolset.

    A thought, its line break and the next label form one token, because a greedy lexer cannot find
    the end of a thought.
    """

    def __init__(
        self,
        dialect: Dialect,
        tools: list[ToolSpec],
        opening: str,
        answer_schema: Schema | None,
        chat_model: bool,
    ) -> None:
        self.dialect = dialect
        self.tools = tools
        self.answer_schema = answer_schema
        self.chat_model = chat_model
        self.grammar = Grammar()
        self.values = ValueRules(self.grammar, python=dialect in ("call", "bracket"))
        self.newline = concatenate(make_optional(" "), repeat("\n", 1, 2))
        start = prose.build_opening(self.grammar, opening) if opening else ""
        label = concatenate(self._build_label("Thought"), start)
        thought = concatenate(label, prose.build_thought(self.grammar), repeat("\n", 1, 2))
        prefix = thought if opening else make_optional(thought)
        self.prefix = self.grammar.add_token("lead", make_optional(Chars(" \n")), prefix)
        self.json_opening = self.grammar.add_token("head", '{"action":', make_optional(" "))
        self.action_label = self.grammar.add_token(
            "action", self.prefix, self._build_label("Action"), " "
        )

    def build_any_step(self) -> Node:
        """Build actions or an answer, optionally after calls of unknown tools.

        An unknown name must not be forced into an existing one. The model completes the name, is
        forced to write NO_SUCH_TOOL, and chooses again. It must answer after the second unknown
        name, and cannot after the first, where small models would give up on a misspelling.
        """
        actions, final = self.build_actions(self._build_unknown_tool()), self.build_final()
        unknown_action = concatenate(self.action_label, self._build_unknown_tool(), "\n")
        return choose(
            actions,
            final,
            concatenate(unknown_action, choose(actions, concatenate(unknown_action, final))),
        )

    def build_actions(self, *invalid_endings: Node) -> Node:
        call = self.grammar.add_rule("call", choose(*map(self._build_call, self.tools)))
        again = self.grammar.add_token("again", self.newline, self._build_label("Action"), " ")
        # A model that continues may write its next label, and is stopped there. If "Action" were
        # the only continuation, it would be forced into an unintended call.
        labels = (self._build_label("Observation"), self._build_label("Thought"), "Final Answer:")
        stop = self.grammar.add_token("stop", self.newline, make_optional(choose(*labels)))
        return self.grammar.add_rule(
            "actions",
            self.action_label,
            call,
            repeat(self.grammar.add_rule("next", again, call), 0, MAX_ACTIONS - 1),
            make_optional(choose(stop, *(concatenate(again, end) for end in invalid_endings))),
        )

    def build_final(self) -> Node:
        token, values = self.grammar.add_token, self.values
        label = token("final", self.prefix, "Final Answer:")
        if self.answer_schema:
            typed = ValueRules(self.grammar, python=False).build_tool_object(self.answer_schema)
            return self.grammar.add_rule("final", label, " ", typed)
        options = [concatenate(label, prose.build_answer(self.grammar, self.chat_model))]
        if self.dialect == "bracket":
            text = token("text", "Finish[", prose.build_bracketed_answer(self.grammar), "]")
            options.append(concatenate(self.action_label, text, make_optional("\n")))
        if self.dialect == "json":
            text = self._build_json_action("Final Answer", values.scalars["string"])
            options.append(concatenate(self.action_label, text, make_optional("\n")))
        return self.grammar.add_rule("final", choose(*options))

    def _build_label(self, word: str) -> Node:
        number = make_optional(" ", repeat(DIGIT, 1, 3)) if self.dialect == "bracket" else ""
        return concatenate(word, number, ":")

    def _build_call(self, tool: ToolSpec) -> Node:
        values = self.values
        match self.dialect:
            case "call":
                arguments = values.build_tool_arguments(tool.parameters, positional=True)
                return concatenate(tool.name, values.opening["("], arguments, values.closing[")"])
            case "action-input":
                label = self.grammar.add_token("input", self.newline, "Action Input:", Chars(" \n"))
                return concatenate(tool.name, label, values.build_tool_object(tool.parameters))
            case "bracket":
                return self._build_bracket_call(tool)
            case "json":
                return self._build_json_action(tool.name, values.build_tool_object(tool.parameters))

    def _build_bracket_call(self, tool: ToolSpec) -> Node:
        takes_text = get_text_parameter(tool) is not None
        arguments = self.values.build_tool_arguments(tool.parameters, positional=not takes_text)
        options = [concatenate(arguments, "]")]
        if takes_text:
            texts = choose(prose.build_bare_argument(self.grammar), self.values.scalars["string"])
            options.append(self.grammar.add_token("argument", texts, "]"))
        return concatenate(choose(*self._get_spellings(tool)), "[", choose(*options))

    def _get_spellings(self, tool: ToolSpec) -> list[str]:
        """Return the names of `tool`. The bracket dialect also admits Search[...]."""
        capital = tool.name[:1].upper() + tool.name[1:]
        alike = sum(other.name.lower() == tool.name.lower() for other in self.tools)
        return [tool.name, capital] if self.dialect == "bracket" and alike == 1 else [tool.name]

    def _build_json_action(self, name: str, argument: Node) -> Node:
        values = self.values
        middle = self.grammar.add_rule("input", values.comma, '"action_input"', values.colon)
        return concatenate(
            self.json_opening, values.build_constant(name), middle, argument, values.closing["}"]
        )

    def _build_unknown_tool(self) -> Node:
        known = [name for tool in self.tools for name in self._get_spellings(tool)]
        alphabet = Chars(NAME_CHARS + ".-")
        tail = self.grammar.add_token("tail", repeat(alphabet, 0, 63))
        # A name cannot start like a list item or a sentence, as in "1." or "Use the calculator".
        not_first = string.digits + ".-"
        if self.dialect != "bracket" and not any(name[0].isupper() for name in known):
            not_first += string.ascii_uppercase
        name = self.grammar.add_word_except([*known, "Finish"], alphabet, tail, not_first=not_first)
        # If the usual terminator of a name is masked, the model extends the name instead.
        if self.dialect == "json":
            rest = self.grammar.add_token(
                "unknown", '"', name, '"', make_optional(","), NO_SUCH_TOOL
            )
            return concatenate(self.json_opening, rest)
        return self.grammar.add_token("unknown", name, make_optional(Chars(" [\n")), NO_SUCH_TOOL)
