"""Run calls on BFCL's simulated APIs, which are imported from its wheel.

BFCL's own executor passes call strings to `eval` and keeps the instances in module globals, so it
is never used. Methods are called directly, with parsed arguments.
"""

import ast
import inspect
import json
import sys
import threading
from contextlib import suppress
from copy import deepcopy
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any, NamedTuple

from textreact.evals.prompts import render_prompt

PACKAGE = "bfcl_eval"
# Some of the APIs set module globals, such as the precision of mpmath.
_api_lock = threading.Lock()


class ApiCall(NamedTuple):
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class BfclPackage:
    """The parts of `bfcl_eval` that need no third-party package except mpmath."""

    def __init__(self, location: Path) -> None:
        """`location` is the wheel, or a directory into which it was unpacked."""
        if not find_spec("mpmath"):
            raise ImportError("BFCL's multi-turn categories require: pip install 'textreact[eval]'")
        spec = PathFinder.find_spec(PACKAGE, [str(location.resolve())])
        if not spec:
            raise ValueError(f"data={str(location)!r} is not an unpacked bfcl-eval wheel")
        sys.modules.setdefault(PACKAGE, module_from_spec(spec))
        self.config = import_module(f"{PACKAGE}.constants.executable_backend_config")
        self.checker = import_module(f"{PACKAGE}.eval_checker.multi_turn_eval.multi_turn_checker")

    def create_api(self, class_name: str, initial_state: Any, long_context: bool) -> Any:
        module = import_module(self.config.CLASS_FILE_PATH_MAPPING[class_name])
        api = getattr(module, class_name)()
        if class_name not in self.config.STATELESS_CLASSES:
            # The method is private, but it is BFCL's only loader, and the release is pinned.
            api._load_scenario(deepcopy(initial_state), long_context=long_context)
        return deepcopy(api)  # The long-context state refers to objects at module level.


class Simulation:
    """The API instances of one entry, in their initial state."""

    def __init__(self, package: BfclPackage, row: dict[str, Any]) -> None:
        long_context = "long_context" in row["id"]
        self.apis = {
            name: package.create_api(name, row["initial_config"].get(name, {}), long_context)
            for name in row["involved_classes"]
        }
        self._methods = {
            name: method
            for api in self.apis.values()
            for name, method in inspect.getmembers(api, inspect.ismethod)
            if not name.startswith("_")
        }

    def execute_call(self, call: ApiCall) -> str:
        """Return the result as text, in the form that BFCL's executor gives it."""
        with _api_lock:
            try:
                result = self._methods[call.name](*deepcopy(call.args), **deepcopy(call.kwargs))
            except Exception as error:
                return render_prompt("bfcl_execution_error", error)
            if isinstance(result, dict):
                with suppress(TypeError, ValueError):
                    return json.dumps(result)
            return str(result)


def parse_call(source: str) -> ApiCall:
    """Parse a ground-truth call, such as `cd(folder='..')`, without evaluating it."""
    match ast.parse(source, mode="eval").body:
        case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords):
            kwargs = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            return ApiCall(name, tuple(map(ast.literal_eval, args)), kwargs)
    raise ValueError(f"The ground truth {source!r} is not a function call")
