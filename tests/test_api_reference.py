"""Every name in docs/api.md can be imported from the module that it is listed under."""

import re
from importlib import import_module
from pathlib import Path

import pytest

import textreact

PAGE = (Path(__file__).resolve().parents[1] / "docs" / "api.md").read_text("utf-8")
NAMES = [
    (module, name)
    for module, section in re.findall(r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)", PAGE, re.M | re.S)
    for name in re.findall(r"^\| `(\w+)", section, re.M)
]


@pytest.mark.parametrize(("module", "name"), NAMES)
def test_name_imports_and_is_documented(module, name):
    value = getattr(import_module(module), name)
    # A tool's docstring is its description, and a dataclass without one gets its signature.
    docstring = getattr(value, "description", None) or value.__doc__
    assert docstring and not docstring.startswith(f"{name}(")


def test_every_top_level_name_is_listed():
    assert {name for module, name in NAMES if module == "textreact"} == set(textreact.__all__)
