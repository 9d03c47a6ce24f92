"""Load tools from the names that `--tools` accepts."""

import hashlib
import itertools
import sys
import threading
from collections.abc import Iterable
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from inspect import isroutine
from pathlib import Path
from types import ModuleType

from langchain_core.tools import BaseTool

from textreact.tools.conversion import as_tool
from textreact.tools.documents import DocumentIndex, documents_tool

# Each value names a tool, or a factory of one or several tools. It is imported on first use.
BUILT_IN = {
    "calculator": "calculator:calculator",
    "word_count": "words:word_count",
    "clock": "clock:clock",
    "weather": "weather:weather_tool",
    "web_search": "web:web_search_tool",
    "wikipedia": "wikipedia:wikipedia_tools",
}
_modules: dict[Path, ModuleType] = {}
_import_lock = threading.RLock()


def load_tools(names: str | Iterable[str], *, reload: bool = False) -> list[BaseTool]:
    """Load built-in names, `file.py:function` and `documents:PATH`. A string is split at commas.

    A Python file runs once in a process. With `reload=True` it runs again in a new module, once for
    this call, and tools that were loaded earlier keep their own module.
    """
    modules = {} if reload else _modules
    listed = names.split(",") if isinstance(names, str) else names
    tools: list[BaseTool] = []
    document_paths = []
    for name in dict.fromkeys(map(str.strip, listed)):
        if name.startswith("documents:"):
            document_paths.append(name.removeprefix("documents:"))
        elif name not in ("", "none"):
            tools += _load_named_tools(name, modules)
    if document_paths:
        tools.append(documents_tool(DocumentIndex.from_path(*document_paths)))
    return tools


def load_object(reference: str, *, reload: bool = False) -> object:
    """Return the object that `file.py:name` refers to. `reload` is as in `load_tools`."""
    return _resolve_reference(reference, {} if reload else _modules)


def _resolve_reference(reference: str, modules: dict[Path, ModuleType]) -> object:
    filename, _, name = reference.rpartition(":")
    if not filename.endswith(".py"):
        raise ValueError(
            f'Name a function in a Python file, as in file.py:name, not "{reference}".'
        )
    path = Path(filename).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    path = path.resolve()
    with _import_lock:
        if path not in modules:
            modules[path] = _import_file(path)
    module = modules[path]
    if not hasattr(module, name):
        defined_names = [
            key
            for key, value in vars(module).items()
            if isinstance(value, BaseTool) or getattr(value, "__module__", "") == module.__name__
        ]
        listing = ", ".join(defined_names) or "no functions"
        raise ValueError(f'{filename} has no "{name}". It has: {listing}.')
    return getattr(module, name)


def _load_named_tools(name: str, modules: dict[Path, ModuleType]) -> list[BaseTool]:
    if name in BUILT_IN:
        module, attribute = BUILT_IN[name].split(":")
        loaded = getattr(import_module(f"textreact.tools.{module}"), attribute)
        loaded = loaded if isinstance(loaded, BaseTool) else loaded()
    elif ".py" in name:
        loaded = _resolve_reference(name, modules)
    else:
        choices = ", ".join([*BUILT_IN, "documents:PATH", "file.py:function"])
        raise ValueError(f'There is no tool "{name}". Choose from: {choices}.')
    items = loaded if isinstance(loaded, list | tuple) else [loaded]
    if not all(isinstance(item, BaseTool) or isroutine(item) for item in items):
        raise ValueError(f"{name} is not a function, a tool or a list of them.")
    return [as_tool(item) for item in items]


def _import_file(path: Path) -> ModuleType:
    # The file's own name may be that of another module, such as tools.py or math.py.
    prefix = f"textreact_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    names = (f"{prefix}_{index}" for index in itertools.count())
    name = next(name for name in names if name not in sys.modules)
    spec = spec_from_file_location(name, path)
    assert spec
    # The file may import from its own directory, and from a package in the working directory.
    for directory in map(str, (path.parent, Path.cwd())):
        if directory not in sys.path:
            sys.path.append(directory)
    module = sys.modules[name] = module_from_spec(spec)
    try:
        # Cached bytecode would miss an edit that was made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        raise ValueError(f"{path} failed to load: {type(error).__name__}: {error}") from error
    return module
