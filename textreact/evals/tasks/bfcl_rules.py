"""BFCL's rules for matching calls, including its irregularities, so that the results agree."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from textreact.text.types import Action

TYPES: dict[str, type] = {
    "string": str,
    "any": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "array": list,
    "tuple": list,
    "dict": dict,
}
OPTIONAL = ""

AcceptedValues = dict[str, list[Any]]
"""The values that each parameter may have. `OPTIONAL` among them allows its omission."""


class CallExpectation(NamedTuple):
    functions: dict[str, Any]
    calls: list[tuple[str, AcceptedValues]]
    accepts_any_call: bool = False


def find_call_error(expectation: CallExpectation, actions: Sequence[Action]) -> str | None:
    """Return the kind of error in `actions`, or None. Their order is irrelevant."""
    if expectation.accepts_any_call:
        return None if actions else "no_call"
    if not expectation.calls:
        return "needless_call" if actions else None
    if not actions:
        return "no_call"
    if len(actions) != len(expectation.calls):
        return "wrong_number_of_calls"
    if Counter(action.tool for action in actions) != Counter(tool for tool, _ in expectation.calls):
        return "wrong_tool"
    unmatched = list(actions)
    for tool, accepted in expectation.calls:
        schema = expectation.functions[tool]["parameters"]
        matching = (
            index
            for index, action in enumerate(unmatched)
            if action.tool == tool and _matches_call(action.args, schema, accepted)
        )
        if (index := next(matching, None)) is None:
            return "wrong_arguments"
        del unmatched[index]
    return None


def _matches_call(args: dict[str, Any], schema: dict[str, Any], accepted: AcceptedValues) -> bool:
    declared = schema["properties"]
    return (
        set(schema["required"]) <= args.keys() <= declared.keys()
        and _matches_keys(args, accepted)
        and all(_matches_value(args[name], declared[name], accepted[name]) for name in args)
    )


def _matches_keys(given: dict[str, Any], accepted: AcceptedValues) -> bool:
    required = {name for name, values in accepted.items() if OPTIONAL not in values}
    return required <= given.keys() <= accepted.keys()


def _matches_value(value: Any, schema: dict[str, Any], options: list[Any]) -> bool:
    declared = TYPES[schema["type"]]
    item = TYPES[schema["items"]["type"]] if declared is list else None
    if declared is float and type(value) is int:
        value = float(value)
    if not _has_type(value, declared, options):
        return False
    if item and type(value) is list and not _has_item_type(value, item, options):
        return False
    if _get_option_type(options) not in (declared, None):  # For example, a variable's name.
        return value in options
    if declared is dict:
        return any(_matches_dict(value, option) for option in options if option != OPTIONAL)
    if item is dict:
        return any(len(value) == len(o) and all(map(_matches_dict, value, o)) for o in options)
    if declared is list:
        return list(map(_normalize_value, value)) in [
            list(map(_normalize_value, option)) for option in options
        ]
    return _normalize_value(value) in map(_normalize_value, options)


def _get_option_type(options: list[Any]) -> type | None:
    return next((type(option) for option in options if option != OPTIONAL), None)


def _has_type(value: Any, declared: type, options: list[Any]) -> bool:
    return type(value) in (declared, _get_option_type(options))


def _has_item_type(values: list[Any], declared: type, options: list[Any]) -> bool:
    return any(
        type(option) is not list or all(_has_type(value, declared, option) for value in values)
        for option in options
    )


def _matches_dict(given: Any, accepted: AcceptedValues) -> bool:
    return (
        isinstance(given, dict)
        and _matches_keys(given, accepted)
        and all(
            _normalize_value(given[key]) in map(_normalize_value, accepted[key]) for key in given
        )
    )


def _normalize_value(value: Any) -> Any:
    """Strings match regardless of letter case, spacing and some of their punctuation."""
    if not isinstance(value, str):
        return value
    return re.sub(r"[ ,./_*^-]", "", value).lower().replace("'", '"')
