"""Mend arguments that a model sent in another JSON shape than the schema's, such as "5" for 5.

Only a value whose meaning is plain is changed. Any other is left for validation to refuse.
"""

import ast
import json
from collections.abc import Collection, Iterator
from typing import Any

from turns.calls.schemas import Schema

# Some models put all the arguments under one of these names.
WRAPPERS = "arguments", "args", "input", "parameters", "params", "properties"
MAX_PYTHON_LITERAL_CHARS = 20_000
NOTHING = "", "null", "none"
TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def mend(arguments: dict[str, Any], schema: Schema, json_text: Collection[str]) -> dict[str, Any]:
    """`schema` is a simplified one. `json_text` names strings that may well be JSON documents."""
    properties = schema.get("properties", {})
    if properties and len(arguments) == 1:
        [(name, value)] = arguments.items()
        if name in WRAPPERS and name not in properties:
            inner = _decoded(value)
            if isinstance(inner, dict) and inner.keys() <= properties.keys():
                arguments = inner
    documents = {
        name: json.dumps(value, ensure_ascii=False)
        for name, value in arguments.items()
        if name in json_text and isinstance(value, dict | list)
    }
    return _mend_object(arguments | documents, schema)


def _mend(value: Any, schema: Schema) -> Any:
    branches = schema.get("anyOf", [schema])
    for candidate in (value, *_readings(value, branches)):
        if fitting := [branch for branch in branches if _has_type(candidate, branch)]:
            # Among several objects or lists, there is no telling whose rules apply inside.
            return _mend_inside(candidate, fitting[0]) if len(fitting) == 1 else candidate
    return value


def _readings(value: Any, branches: list[Schema]) -> Iterator[Any]:
    """What else the value could stand for, likeliest first."""
    wanted = {branch.get("type") for branch in branches}
    decoded = _decoded(value)
    if decoded is not value:
        yield decoded
    if isinstance(decoded, float) and decoded.is_integer():
        yield int(decoded)
    if isinstance(decoded, int) and decoded in (0, 1) and "boolean" in wanted:
        yield bool(decoded)
    if isinstance(value, int | float):
        yield json.dumps(value)
    if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], list):
        yield value[0]
        yield from _readings(value[0], branches)
    elif value is not None:
        yield [value]


def _mend_inside(value: Any, schema: Schema) -> Any:
    if isinstance(value, dict):
        return _mend_object(value, schema)
    if isinstance(value, list) and "items" in schema:
        return [_mend(item, schema["items"]) for item in value]
    if isinstance(value, str) and value not in (choices := schema.get("enum", [value])):
        alike = [one for one in choices if str(one).casefold() == value.strip().casefold()]
        return alike[0] if len(alike) == 1 else value
    return value


def _mend_object(given: dict[str, Any], schema: Schema) -> dict[str, Any]:
    properties, required = schema.get("properties", {}), schema.get("required", [])
    return {
        name: _mend(value, properties[name]) if name in properties else value
        for name, value in given.items()
        if name in required or not _means_left_out(value, properties.get(name, {}))
    }


def _means_left_out(value: Any, schema: Schema) -> bool:
    if any(_has_type(value, branch) for branch in schema.get("anyOf", [schema])):
        return False
    return value is None or (isinstance(value, str) and value.strip().lower() in NOTHING)


def _has_type(value: Any, schema: Schema) -> bool:
    return "type" not in schema or type(value) in TYPES.get(schema["type"], ())


def _decoded(value: Any) -> Any:
    """The value that a string spells, in JSON or as Python prints it. Otherwise `value` itself."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        try:
            decoded = json.loads(text)
        except ValueError:
            if not text.startswith(("[", "{")) or len(text) > MAX_PYTHON_LITERAL_CHARS:
                return value
            decoded = ast.literal_eval(text)
        # The round trip refuses what JSON cannot hold, such as NaN or a set.
        return json.loads(json.dumps(decoded, allow_nan=False))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value
