"""A wheel must hold every package and data file, which pyproject.toml lists by hand."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
PACKAGES = [path.parent for path in ROOT.glob("textreact/**/__init__.py")]


def test_every_package_is_listed():
    names = {".".join(package.relative_to(ROOT).parts) for package in PACKAGES}
    assert set(SETTINGS["packages"]) == names | {"textreact.grammars"}


def test_every_data_file_is_included():
    patterns = ["*.py", *SETTINGS["package-data"]["*"]]
    packages = [*PACKAGES, ROOT / "grammars"]
    included = {path for package in packages for p in patterns for path in package.glob(p)}
    files = {path for package in packages for path in package.rglob("*.*") if path.suffix != ".pyc"}
    assert files - included == set()
