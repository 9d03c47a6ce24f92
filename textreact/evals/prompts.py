"""Load the tasks' instructions and worked examples from packaged files."""

from importlib.resources import files

from pydantic import TypeAdapter

from textreact.text.prompting.examples import Example
from textreact.text.prompting.templates import render_macro


def render_prompt(macro: str, *arguments: object) -> str:
    """Render `macro` of `text/templates/evals.jinja`."""
    return render_macro("evals", macro, *arguments)


def load_examples(task_name: str) -> list[Example]:
    path = files("textreact.evals") / "templates" / f"{task_name}_examples.json"
    return TypeAdapter(list[Example]).validate_json(path.read_bytes())
