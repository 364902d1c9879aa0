"""A server's tools, in a form that the model's API accepts.

One name or schema that it refuses would fail every request of every bot that has the connector.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

# With the longest connector name and `__`, this fills the API's 128 characters.
NAME_CHARS = 86
DESCRIPTION_CHARS = 4000
SCHEMA_CHARS = 30_000
PROPERTY_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
UNIONS = ("allOf", "anyOf", "oneOf")

Schema = dict[str, Any]
_meta_schema = Draft202012Validator(Draft202012Validator.META_SCHEMA)


@dataclass(frozen=True)
class RemoteTool:
    name: str
    remote_name: str
    description: str
    schema: Schema
    read_only: bool

    @classmethod
    def adapt(cls, name: str, description: str, schema: object, read_only: bool) -> "RemoteTool":
        description = description.strip() or f"The connected app's tool {name}."
        offered = _offered_schema(schema)
        if not isinstance(schema, dict) or offered != {**schema, "type": "object"}:
            description += f"\nIts arguments follow this schema: {json.dumps(schema)}"
        description = description.replace("\0", "")[:DESCRIPTION_CHARS]
        return cls(_offered_name(name), name, description, offered, read_only)

    def fault_in(self, arguments: dict[str, Any]) -> str:
        """What is missing or of the wrong type, or nothing.

        The rest is for the server to check: its regexes and references are not safe to run here.
        """
        types = {
            name: {"type": part["type"]}
            for name, part in self.schema.get("properties", {}).items()
            if isinstance(part, dict) and "type" in part
        }
        outline = {"required": self.schema.get("required", []), "properties": types}
        error = best_match(Draft202012Validator(outline).iter_errors(arguments))
        return ": ".join([*map(str, error.path), error.message[-300:]]) if error else ""


def _offered_name(name: str) -> str:
    safe = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    if safe == name and 0 < len(name) <= NAME_CHARS:
        return name
    # By its own name alone, so that a rule never passes to another tool when the list changes.
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{safe[: NAME_CHARS - len(digest) - 1]}_{digest}"


def _offered_schema(schema: object) -> Schema:
    """The schema if it will do, or else an open object with those of its properties that will."""
    if not isinstance(schema, dict) or not _is_small(schema):
        return {"type": "object"}
    whole = {**schema, "type": "object"}
    if not whole.keys() & set(UNIONS) and _is_acceptable(whole):
        return whole
    branches = [part for key in UNIONS if isinstance(schema.get(key), list) for part in schema[key]]
    options: dict[str, list[object]] = {}
    for branch in [schema, *branches]:
        given = branch.get("properties") if isinstance(branch, dict) else None
        for name, part in given.items() if isinstance(given, dict) else ():
            if "$ref" not in str(part) and _is_acceptable({"properties": {name: part}}):
                options.setdefault(name, []).append(part)
    properties = {
        name: {"anyOf": parts} if parts[1:] else parts[0] for name, parts in options.items()
    }
    return {"type": "object", "properties": properties}


def _is_small(schema: Schema) -> bool:
    try:
        return len(json.dumps(schema, allow_nan=False)) <= SCHEMA_CHARS
    except ValueError:
        return False


def _is_acceptable(schema: Schema) -> bool:
    try:
        valid = _meta_schema.is_valid(schema)
    except RecursionError:
        return False
    return valid and all(map(PROPERTY_NAME.fullmatch, schema.get("properties", {})))


# Offered beside the tools of a server that has resources.
RESOURCE_READER = RemoteTool(
    name="read_resource",
    remote_name="",
    description="Read one of this app's resources, such as a link in a result.",
    schema={"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]},
    read_only=True,
)
