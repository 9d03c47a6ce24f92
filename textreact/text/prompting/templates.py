"""Load the Jinja templates that hold every model-facing string."""

import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import SandboxedEnvironment


def read_template(name: str) -> str:
    return (files("textreact.text") / "templates" / f"{name}.jinja").read_text("utf-8")


@cache
def load_prompt_data(name: str) -> dict[str, Any]:
    """Parse the packaged file `templates/{name}.toml`."""
    path = files("textreact.text") / "templates" / f"{name}.toml"
    return tomllib.loads(path.read_text("utf-8"))


@lru_cache(maxsize=32)
def compile_template(source: str) -> Template:
    environment = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string(source)


def render_macro(template: str, macro: str, *arguments: object) -> str:
    """Call `macro` of the packaged template `templates/{template}.jinja`."""
    return str(getattr(_load_template(template).module, macro)(*arguments))


@cache
def _load_template(name: str) -> Template:
    return compile_template(read_template(name))


def render_notice(macro: str, *arguments: object) -> str:
    """Call `macro` of `templates/notices.jinja`."""
    return render_macro("notices", macro, *arguments)
