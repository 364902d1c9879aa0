"""What a model is sent before the owner's first word."""

import json

import pytest

from guests.models import Guest
from policy.catalog import Category
from tests.harness.standin import call
from turns.calls import registry
from turns.calls.schemas import portable
from turns.calls.tool import BUILT_IN, Recovery, Result, Tool
from turns.models import ModelProvider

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


@pytest.fixture
def small(full, model):
    fields = {"kind": "anthropic", "base_url": model.url, "api_key": "k", "context_tokens": 8192}
    ModelProvider.objects.create(name="local", **fields)
    full.row.change(model="local:small")
    return full


@pytest.fixture
def connect(monkeypatch):
    def connect(count, description="Do a thing."):
        more = {
            "run": lambda *_: Result("Ran."),
            "after_crash": Recovery.REPEAT,
            "connector": "app",
        }
        tools = [
            Tool(f"app__thing_{n}", description, {}, Category.CONNECTOR, dict, **more)
            for n in range(count)
        ]
        monkeypatch.setattr(registry, "_sources", [lambda _: tools])

    return connect


def test_a_small_window_gets_the_core_tools_and_the_names_of_the_rest(small, connect):
    connect(500)
    small.run()
    request = small.script.requests[0]
    # SmolLM2's tokenizer and chat template make a token of 3.4 of these characters.
    assert len(sent := json.dumps(request.body)) < 1800 * 3.3
    assert {"shell", "send_to_user", "load_tools"} <= request.tools
    assert "browser" not in request.tools
    assert "grounded_click" in sent and "500 tools of app" in sent


def test_a_loaded_tool_stays_for_later_turns_until_others_need_its_room(small):
    small.run(call("load_tools", names="routine"), call("routine", action="list"))
    assert small.told()[0].text == "You have no routines."
    small.run(call("load_tools", names=["browser", "type", "task", "scroll"]))
    before, *between, last = [request.tools for request in small.script.requests]
    assert "routine" not in before | last and all("routine" in tools for tools in between)
    assert {"scroll", "task", "shell"} <= last


def test_a_tool_too_large_for_the_window_is_not_loaded(small, connect):
    connect(1, "Long. " * 1000)
    assert small.run(call("load_tools", names=["app__thing_0"])).stop_reason == "finished"
    assert "no room" in small.told()[0].text and small.told()[0].is_error


@pytest.mark.parametrize(("count", "offered"), [(40, 40), (41, 0)])
def test_more_than_40_connector_tools_are_loaded_by_name(inline, connect, count, offered):
    connect(count)
    inline.run()
    tools = inline.script.requests[0].tools
    assert sum("__" in name for name in tools) == offered and "routine" in tools
    assert ("load_tools" in tools) == (not offered)


def test_tools_can_be_searched_loaded_and_called_unloaded(inline, connect):
    """The scripted model signs its thinking, and refuses a request whose tools changed under it."""
    connect(50)
    load = call("load_tools", names=["thing_4", "app__thing_7"])
    turn = inline.run(call("wait", ms=1), load, call("app__thing_7"), call("app__thing_8"))
    _, _, loaded, first, second = inline.script.requests
    assert turn.stop_reason == "finished" and "app__thing_49: Do a thing." in loaded.results[0].text
    assert {name for name in loaded.tools if "__" in name} == {"app__thing_7"}
    assert first.results[0].text == second.results[0].text == "Ran."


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
