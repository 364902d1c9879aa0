"""Tool schemas in the part of JSON Schema that every model server takes.

llama.cpp compiles a schema into a grammar, and refuses a whole request for one unanchored pattern
or one large length. OpenAI refuses an array with no `items`, and Gemini most other keywords.
Whatever is left out here is still checked when the call is run, by us or by the connector's server.
"""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

Schema = dict[str, Any]

# References are written out, which a schema that refers to itself could go on with for ever.
MAX_REFERENCES = 100
MAX_DEPTH = 12
# Keywords that are not sent, but that tell a model how to write a value.
HINTS = (
    *("default", "format", "pattern", "minLength", "maxLength", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)


def portable(schema: Schema, *, hints: bool = False, nulls: bool = False) -> Schema:
    """With `hints`, the limits and defaults that are left out move into the descriptions.

    A model is not offered null, since it can leave an argument out. `nulls` keeps that choice.
    """
    plain = _Simplifier(schema, hints, nulls).simplify(schema, ())
    kept: Schema = {key: plain[key] for key in ("required", "additionalProperties") if key in plain}
    return {"type": "object", "properties": plain.get("properties", {}), **kept}


class _Simplifier:
    def __init__(self, root: Schema, hints: bool, nulls: bool) -> None:
        self.root, self.hints, self.nulls = root, hints, nulls
        self.references: Iterator[int] = count()

    def simplify(self, part: object, path: tuple[str, ...]) -> Schema:
        """`path` has an entry for each level above: the reference followed there, if any."""
        if not isinstance(part, dict) or len(path) > MAX_DEPTH:
            return {}
        part, path = self._flattened(part, path)
        plain = self._shape(part, path)
        notes = [part["description"]] if isinstance(part.get("description"), str) else []
        if self.hints:
            given = [key for key in HINTS if part.get(key) is not None]
            notes += [f"({key}: {json.dumps(part[key], ensure_ascii=False)})" for key in given]
        return {**plain, "description": " ".join(" ".join(notes).split())} if notes else plain

    def _flattened(self, part: Schema, path: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
        """Merge into a schema what its `$ref` and `allOf` point at."""
        path = (*path, "")
        merged: Schema = {}
        pending = [part]
        while pending:
            one = pending.pop(0)
            if isinstance(reference := one.get("$ref"), str) and reference not in path:
                path = (*path, reference)
                pending.append(self._target(reference))
            pending += [branch for branch in _list(one.get("allOf")) if isinstance(branch, dict)]
            joined: Schema = {
                "required": _list(merged.get("required")) + _list(one.get("required"))
            }
            if isinstance(more := one.get("properties"), dict):
                joined["properties"] = {**more, **_dict(merged.get("properties"))}
            merged = {**one, **merged, **joined}
        return merged, path

    def _target(self, reference: str) -> Schema:
        if not reference.startswith("#") or next(self.references) >= MAX_REFERENCES:
            return {}
        target = self.root
        for key in reference.split("/")[1:]:
            target = _dict(target.get(key.replace("~1", "/").replace("~0", "~")))
        return target

    def _shape(self, part: Schema, path: tuple[str, ...]) -> Schema:
        kinds = part.get("type")
        choices = [part["const"]] if "const" in part else _list(part.get("enum"))
        if isinstance(kinds, list):
            return self._any_of([self._shape({**part, "type": kind}, path) for kind in kinds])
        if kinds == "object" or (not kinds and "properties" in part):
            return self._object(part, path)
        if kinds == "array":
            return {"type": "array", "items": self.simplify(part.get("items"), path)}
        if branches := _list(part.get("anyOf")) or _list(part.get("oneOf")):
            own = {"type": kinds} if kinds else {}
            return self._any_of([self.simplify({**own, **_dict(one)}, path) for one in branches])
        choices = [choice for choice in choices if choice is not None]
        if not kinds and choices and all(isinstance(choice, str) for choice in choices):
            kinds = "string"
        plain: Schema = {"type": kinds} if kinds else {}
        return {**plain, "enum": choices} if choices and kinds != "null" else plain

    def _object(self, part: Schema, path: tuple[str, ...]) -> Schema:
        branches = _list(part.get("anyOf")) or _list(part.get("oneOf"))
        given = _dict(part.get("properties"))
        if branches and not given:
            return self._any_of([self.simplify(branch, path) for branch in branches])
        plain: Schema = {"type": "object"}
        if given:
            plain["properties"] = {name: self.simplify(one, path) for name, one in given.items()}
        if required := [name for name in given if name in _list(part.get("required"))]:
            plain["required"] = required
        if others := part.get("additionalProperties"):
            plain["additionalProperties"] = self.simplify(others, path) or True
        return plain

    def _any_of(self, branches: list[Schema]) -> Schema:
        flat = [one for branch in branches for one in branch.get("anyOf", [branch])]
        kept = [one for one in flat if self.nulls or one.get("type") != "null"] or flat
        return kept[0] if len(kept) == 1 else {"anyOf": kept} if kept else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _dict(value: object) -> Schema:
    return value if isinstance(value, dict) else {}
