"""Flatten a JSON schema into shapes: its alternatives, each without combinators.

Signatures, decoding grammars and coercion use `get_shapes`, so none of them handles references,
unions or intersections.
"""

from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_COMBINATORS = ("$ref", "allOf", "anyOf", "oneOf", "const", "nullable")
_IMPLIED_TYPES = {"properties": "object", "items": "array", "prefixItems": "array"}
_MAX_COMBINATIONS = 64


def get_shapes(schema: Any, root: Schema, _followed: tuple[str, ...] = ()) -> list[Schema]:
    """Return the alternatives of `schema`, each with at most one `type` and no combinator.

    Fields and items are not expanded, so a recursive schema terminates. A shape that was reached
    through a reference keeps that `$ref`.
    """
    if not isinstance(schema, dict):
        return [{}]
    found = _split_by_type(schema)
    if isinstance(ref := schema.get("$ref"), str) and ref not in _followed:
        targets = get_shapes(_resolve_reference(ref, root), root, (*_followed, ref))
        found = _intersect_shapes([{"$ref": ref} | target for target in targets], found)
    for part in schema.get("allOf", ()):
        found = _intersect_shapes(get_shapes(part, root, _followed), found)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        found = _intersect_shapes(
            [s for part in branches for s in get_shapes(part, root, _followed)], found
        )
    return [*found, {"type": "null"}] if schema.get("nullable") is True else found


def get_fields(shape: Schema) -> dict[str, Any]:
    """Return the schema of each named field of an object, in declaration order."""
    declared = {name: s for name, s in (shape.get("properties") or {}).items() if s is not False}
    return declared | {name: {} for name in get_required(shape) if name not in declared}


def get_ordered_fields(shape: Schema) -> dict[str, Any]:
    """Return the fields in signature order: as listed in `required`, then the optional ones."""
    fields = get_fields(shape)
    return {name: fields[name] for name in (*get_required(shape), *fields)}


def get_required(shape: Schema) -> list[str]:
    names = shape.get("required")
    return names if isinstance(names, list) else []


def get_tuple_items(shape: Schema) -> list[Any]:
    """Return the schemas in an array's `prefixItems`, or in a draft 7 `items` list."""
    items = shape.get("prefixItems", shape.get("items"))
    return items if isinstance(items, list) else []


def get_parameters_shape(parameters: Schema) -> Schema:
    """Return a tool's parameters as one object. In a union, a field that any branch omits is
    optional.
    """
    options = get_shapes(parameters, parameters)
    if len(options) == 1:
        return options[0]
    names = {name: None for option in options for name in get_fields(option)}
    return {
        "properties": {
            name: {
                "anyOf": [
                    get_fields(option)[name] for option in options if name in get_fields(option)
                ]
            }
            for name in names
        },
        "required": [name for name in names if all(name in get_required(o) for o in options)],
    }


def _split_by_type(schema: Schema) -> list[Schema]:
    own = {key: value for key, value in schema.items() if key not in _COMBINATORS}
    if "const" in schema:
        own["enum"] = [schema["const"]]
    implied = [kind for keyword, kind in _IMPLIED_TYPES.items() if keyword in own]
    kinds = own.get("type") or implied[:1]
    if not kinds:
        return [own]
    return [own | {"type": kind} for kind in (kinds if isinstance(kinds, list) else [kinds])]


def _intersect_shapes(left: list[Schema], right: list[Schema]) -> list[Schema]:
    if min(len(left), len(right)) > 1 and len(left) * len(right) > _MAX_COMBINATIONS:
        return right
    return [_merge_shapes(a, b) for a in left for b in right if _is_compatible(a, b)] or right


def _is_compatible(a: Schema, b: Schema) -> bool:
    kinds = {str(shape["type"]) for shape in (a, b) if "type" in shape}
    return len(kinds) < 2 or kinds == {"integer", "number"}


def _merge_shapes(a: Schema, b: Schema) -> Schema:
    merged = a | b
    if a.get("type") == "integer":
        merged["type"] = "integer"
    if a.get("properties") and b.get("properties"):
        left_fields, right_fields = a["properties"], b["properties"]
        both = {
            name: {"allOf": [left_fields[name], right_fields[name]]}
            for name in left_fields
            if name in right_fields
        }
        merged["properties"] = left_fields | right_fields | both
    if get_required(a):
        merged["required"] = get_required(a) + get_required(b)
    return merged


def _resolve_reference(ref: str, root: Schema) -> Any:
    """Return the target of the local reference `ref`, or the empty schema if it has none."""
    document, _, pointer = ref.partition("#")
    if document or pointer[:1] not in ("", "/"):
        return {}
    target: Any = root
    for part in unquote(pointer).split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        if not isinstance(target, dict):
            return {}
        target = target.get(part.replace("~1", "/").replace("~0", "~"))
    return target
