"""What a model is sent before the owner's first word."""

import json

import pytest

from guests.models import Guest
from turns.calls.schemas import portable
from turns.calls.tool import BUILT_IN

KEYWORDS = {"type", "description", "properties", "required", "items", "enum", "anyOf"}


@pytest.fixture
def full(inline, monkeypatch):
    """A bot that is offered what one with a sandbox is, and whose computer is never woken."""
    monkeypatch.setattr(Guest, "has_computer", True)
    monkeypatch.setattr(Guest, "has_desktop", True)
    monkeypatch.setattr("turns.engine.computer.wake", lambda *_: None)
    monkeypatch.setattr("turns.engine.computer.stop_abandoned_commands", lambda *_: None)
    return inline


def keywords_in(schema):
    parts = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    parts += [schema["items"]] if "items" in schema else []
    return set(schema).union(*map(keywords_in, parts))


def test_a_full_bots_first_request_is_under_16000_characters(full):
    full.run()
    request = full.script.requests[0]
    assert request.tools >= {"shell", "browser", "grounded_click", "routine", "task"}
    size = len(json.dumps(request.body))
    assert size < 16_000, "Shorten a tool's description or the system prompt."


@pytest.mark.parametrize("name", sorted(BUILT_IN))
def test_a_built_in_schema_uses_only_what_every_server_takes(name):
    tool = BUILT_IN[name]
    sent = tool.definition["input_schema"]
    assert keywords_in(sent) <= KEYWORDS
    assert sent["properties"].keys() == tool.schema["properties"].keys()
    assert sent.get("required") == tool.schema.get("required")


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (
            {"type": "string", "description": "A code.", "pattern": "\\d+", "maxLength": 90000},
            {"type": "string", "description": 'A code. (pattern: "\\\\d+") (maxLength: 90000)'},
        ),
        ({"type": ["integer", "null"], "title": "N"}, {"type": "integer"}),
        ({"type": ["string", "number"]}, {"anyOf": [{"type": "string"}, {"type": "number"}]}),
        ({"oneOf": [{"const": "a"}, {"type": "null"}]}, {"type": "string", "enum": ["a"]}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"$ref": "https://a.test/schema"}, {}),
        (
            {"allOf": [{"$ref": "#/$defs/node"}]},
            {"type": "object", "properties": {"pattern": {}}, "required": ["pattern"]},
        ),
        (True, {}),
    ],
)
def test_a_connectors_schema_is_simplified_and_keeps_its_limits_in_words(given, sent):
    node = {"properties": {"pattern": {"$ref": "#/$defs/node"}}, "required": ["pattern", "gone"]}
    schema = {"type": "object", "properties": {"x": given}, "$defs": {"node": node}}
    assert portable(schema, hints=True) == {"type": "object", "properties": {"x": sent}}
