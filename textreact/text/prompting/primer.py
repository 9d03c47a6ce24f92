"""Load the text style's default examples from `templates/primer.toml`."""

from functools import cache
from typing import Any, NamedTuple

from textreact.text.prompting.examples import Example
from textreact.text.prompting.templates import load_prompt_data
from textreact.text.types import ToolSpec


class Primer(NamedTuple):
    """Worked examples, and the made-up tools that they call."""

    tools: tuple[ToolSpec, ...]
    examples: tuple[Example, ...]


@cache
def load_primer() -> Primer:
    data = load_prompt_data("primer")
    tools = tuple(_build_spec(**tool) for tool in data["tools"])
    return Primer(tools, tuple(map(Example.from_dict, data["examples"])))


def _build_spec(name: str, description: str, parameters: dict[str, Any]) -> ToolSpec:
    properties = {parameter: {"type": type_name} for parameter, type_name in parameters.items()}
    return ToolSpec(name, description, {"properties": properties, "required": list(parameters)})
