"""Build the arms of a comparison: one style of agent on one model."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

from jinja2 import TemplateError

from textreact.agent.agent import Agent
from textreact.evals.experiment import Arm, Episode, Question
from textreact.evals.task import UNSUPPORTED_EPISODE, Task, run_episode
from textreact.providers.base import Model
from textreact.providers.detection import get_capabilities
from textreact.providers.local import LocalModel
from textreact.providers.registry import describe_model
from textreact.text.prompting.templates import compile_template, read_template
from textreact.text.types import Dialect
from textreact.tools.conversion import ToolLike, get_tool_spec

SAMPLING_FIELDS = ("temperature", "top_p", "max_tokens", "max_output_tokens", "num_predict")


def parse_arm_name(name: str) -> dict[str, Any]:
    """Convert a name such as text:json:unconstrained to keyword arguments of `Agent`."""
    if name == "function":
        return {"mode": name}
    mode, *modifiers = name.split(":")
    dialects = [modifier for modifier in modifiers if modifier not in ("unconstrained", "primer")]
    if mode != "text" or len(dialects) > 1 or not set(dialects) <= set(get_args(Dialect)):
        raise ValueError(
            f"arms has the unknown arm {name!r}. Use function or text; text may be followed by "
            f":unconstrained, :primer and one of :{', :'.join(get_args(Dialect))}."
        )
    dialect = dialects[0] if dialects else "call"
    style = {"mode": mode, "dialect": dialect, "constrain": "unconstrained" not in modifiers}
    return style | ({"examples": None} if "primer" in modifiers else {})


@dataclass(frozen=True)
class ArmFactory:
    task: Task
    server: str
    """The host and port of `base_url`."""

    def create_arm(self, name: str, model: Model, style: dict[str, Any], remark: str = "") -> Arm:
        """`style` is the result of `parse_arm_name`. `remark` is added to the description."""
        task, capabilities = self.task, get_capabilities(model)
        settings = {
            "model": describe_model(model),
            "mode": style["mode"],
            "server": self.server,
            "sampling": {
                key: getattr(model, key) for key in SAMPLING_FIELDS if hasattr(model, key)
            },
        }
        if style["mode"] == "function" and not capabilities.tools:
            description = f"Function calling. Model: {settings['model']}."
            return Arm(name, lambda _: UNSUPPORTED_EPISODE, settings, description)
        options: dict[str, Any] = {"examples": task.examples} | style | task.agent_options
        options["instructions"] = f"{task.instructions}\n{task.output_instructions}".strip()
        if not capabilities.grammar_syntax:
            # A server that is down now may accept grammars later, but the manifest must stay true.
            options["constrain"] = False
        with closing(task.create_environment(task.questions[0])) as environment:
            first_tools = environment.start_turn(0)
            first_agent = Agent(model, first_tools, **options)

        def create_agent(tools: Sequence[ToolLike]) -> Agent:
            return first_agent if tools is first_tools else Agent(model, tools, **options)

        def run_question(question: Question) -> Episode:
            return run_episode(task.create_environment(question), create_agent)

        settings |= first_agent.describe()
        settings["tools"] = [asdict(get_tool_spec(tool)) for tool in first_agent.tools]
        if settings["emulated_tools"]:
            template = getattr(model, "tool_template", None)
            settings["tool_template"] = template or read_template("native_tools")
        return Arm(name, run_question, settings, _describe_arm(settings, style) + remark)

    def create_template_arm(self, name: str, model: Model, path: Path) -> Arm:
        """Create an arm that offers the tools to the embedded model in the template at `path`."""
        parameter = f"tool_template={str(path)!r}"
        if not isinstance(model, LocalModel):
            raise ValueError(f"{parameter} applies only to the embedded model")
        source = path.read_text("utf-8-sig")
        try:
            has_slot = "\0" in compile_template(source).render(tools="\0")
        except TemplateError as error:
            raise ValueError(f"{parameter} is not a valid template: {error}") from error
        if not has_slot:
            raise ValueError(f"{parameter} has no {{{{ tools }}}} slot")
        model = model.model_copy(update={"tool_template": source})
        return self.create_arm(name, model, {"mode": "function"}, f" The template is {path.name}.")


def _describe_arm(settings: dict[str, Any], style: dict[str, Any]) -> str:
    if settings["emulated_tools"]:
        text = "Function calling, emulated with a prompt template; decoding is free"
    elif settings["mode"] == "function":
        text = "The provider's own function calling"
    else:
        text = f"Text ReAct in the {settings['dialect']} dialect; decoding is "
        if settings["constrained"]:
            text += "constrained by a grammar"
        else:
            text += "free, as this model takes no grammar" if style["constrain"] else "free"
    if "examples" in style:
        text += ". Its worked examples are the default primer"
    return f"{text}. Model: {settings['model']}."
