"""Word the text style's transcript with a Jinja template."""

from collections.abc import Sequence

from jinja2 import TemplateError

from textreact.text.markup import defuse_tokens
from textreact.text.prompting.quoting import quote_message
from textreact.text.prompting.render import (
    render_final,
    render_observation,
    render_signature,
    render_step,
    render_usage,
)
from textreact.text.prompting.templates import compile_template, read_template, render_notice
from textreact.text.types import Action, Dialect, ParseError, ToolSpec

MAX_REPEATED_CHARS = 300
MACROS = ("tool_list", "question", "results", "failure", "opening", "repair", "wrap_up")


class Prompt:
    """A template's body is the system prompt. Its macros, or the default's, word later turns."""

    def __init__(
        self,
        specs: Sequence[ToolSpec],
        dialect: Dialect,
        instructions: str = "",
        template: str | None = None,
        example_count: int = 0,
        primed: bool = False,
        listed_specs: Sequence[ToolSpec] = (),
    ) -> None:
        listed_specs = listed_specs or specs
        self.specs = {spec.name: spec for spec in specs}
        self.dialect = dialect
        any_tool = ToolSpec("<tool>", "", {"properties": {"parameter": {"type": "string"}}})
        any_call = Action(any_tool.name, {"parameter": "value"})
        self._action_form = render_step("...", [any_call], dialect, {any_tool.name: any_tool})
        self._answer_form = render_final("...", "...", dialect)
        variables = {
            "tools": [render_signature(spec) for spec in listed_specs],
            "tool_names": [spec.name for spec in listed_specs],
            "action_form": self._action_form,
            "answer_form": self._answer_form,
            "instructions": instructions,
            "dialect": dialect,
            "example_count": example_count,
            "primed": primed,
        }
        default = compile_template(read_template("react")).make_module(variables)
        try:
            module = compile_template(template).make_module(variables) if template else default
        except TemplateError as error:
            raise ValueError(f"template is not valid: {error}") from error
        self.system = str(module).strip()
        self._macros = {name: getattr(module, name, getattr(default, name)) for name in MACROS}
        for name, macro in self._macros.items():
            expected = getattr(default, name).arguments
            if surplus := macro.arguments[len(expected) :]:
                raise ValueError(
                    f"template macro {name} has the extra parameters {', '.join(surplus)}; "
                    f"expected at most {name}({', '.join(expected)})"
                )

    def render_tool_list(self, specs: Sequence[ToolSpec]) -> str:
        return self._call_macro("tool_list", [render_signature(spec) for spec in specs]) + "\n"

    def render_question(self, text: str) -> str:
        return self._call_macro("question", quote_message(text))

    def render_results(
        self, results: Sequence[str], question: str, step_number: int, has_failed: bool = False
    ) -> str:
        """Label `results`, which the caller has already quoted."""
        observations = [render_observation(text, self.dialect, step_number) for text in results]
        reminder = quote_message(question) if len(question) <= MAX_REPEATED_CHARS else ""
        return self._call_macro("failure" if has_failed else "results", observations, reminder)

    def render_opening(self, event: str, number: str = "") -> str:
        """Return the words that must start the thought after `event`, such as "limit"."""
        return self._call_macro("opening", event, number).strip()

    def render_repair(self, error: ParseError) -> str:
        if error.is_from_check:  # Showing the form would invite the same call again.
            return defuse_tokens(str(error))
        if spec := self.specs.get(error.tool or ""):
            form = render_usage(spec, self.dialect)
        else:
            form = render_notice("either_form", self._action_form, self._answer_form)
        return self._call_macro("repair", defuse_tokens(str(error)), form)

    def render_wrap_up(self) -> str:
        return self._call_macro("wrap_up")

    def _call_macro(self, name: str, *arguments: object) -> str:
        macro = self._macros[name]
        return str(macro(*arguments[: len(macro.arguments)]))
