"""Arguments that arrive in another JSON shape than the schema's."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy.catalog import Category
from tests.harness.standin import call
from turns.actions.approvals import decide_approval
from turns.calls.tool import BUILT_IN, Recovery, Tool

REMOTE = Tool(
    name="app__save",
    description="",
    schema={
        "type": "object",
        "properties": {
            "id": {"type": ["integer", "string"]},
            "due": {"type": ["string", "null"]},
            "body": {"type": "string"},
            "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
            "anything": {},
        },
        "$defs": {"row": {"properties": {"n": {"type": "integer"}, "on": {"type": "boolean"}}}},
    },
    category=Category.CONNECTOR,
    parse=dict,
    run=print,
    after_crash=Recovery.REPEAT,
    connector="app",
)
TOOLS = {**BUILT_IN, "remote": REMOTE}


@pytest.mark.parametrize(
    ("tool", "sent", "meant"),
    [
        ("wait", {"ms": " 250"}, {"ms": 250}),
        ("wait", {"ms": 250.0}, {"ms": 250}),
        ("wait", {"ms": ["250.0"]}, {"ms": 250}),
        ("wait", {"arguments": {"ms": "1"}}, {"ms": 1}),
        ("wait", {"input": '{"ms": 1}'}, {"ms": 1}),
        ("shell", {"command": ["ls"], "secrets": "KEY"}, {"command": "ls", "secrets": ["KEY"]}),
        ("shell", {"secrets": '["A", "B"]'}, {"secrets": ["A", "B"]}),
        ("shell", {"secrets": "['A', 'B']"}, {"secrets": ["A", "B"]}),
        ("shell", {"timeout_seconds": "1.5"}, {"timeout_seconds": 1.5}),
        ("shell", {"timeout_seconds": "null", "secrets": "", "reason": None}, {}),
        ("send_to_user", {"text": 42, "files": "[a] b"}, {"text": "42", "files": ["[a] b"]}),
        ("send_to_user", {"files": "1.10"}, {"files": ["1.10"]}),
        ("ask_user", {"options": [1, True]}, {"options": ["1", "true"]}),
        ("type", {"clear": "False", "enter": 1}, {"clear": False, "enter": True}),
        ("scroll", {"direction": "Down"}, {"direction": "down"}),
        ("write", {"content": {"a": ["é"]}}, {"content": '{"a": ["é"]}'}),
        ("write", {"content": ["a"]}, {"content": '["a"]'}),
        ("remote", {"rows": '{"n": "1", "on": "true"}'}, {"rows": [{"n": 1, "on": True}]}),
        ("remote", {"rows": ['{"n": 2}'], "body": None}, {"rows": [{"n": 2}]}),
        ("remote", {"body": {"a": 1}}, {"body": '{"a": 1}'}),
    ],
)
def test_a_plain_meaning_is_mended(tool, sent, meant):
    assert json.dumps(TOOLS[tool].mend(sent)) == json.dumps(meant)


@pytest.mark.parametrize(
    ("tool", "sent"),
    [
        *(("wait", {"ms": ms}) for ms in ("soon", "1.5", "NaN", "1e999", True, [1, 2], None, "")),
        ("shell", {"command": ["cd x", "ls"]}),
        ("shell", {"command": {"run": "ls"}}),
        ("shell", {"command": '["ls"]'}),
        ("type", {"text": "null", "clear": 2}),
        ("write", {"content": '{"a":1}'}),
        ("remote", {"id": "007", "due": None, "anything": "[1]", "other": "5"}),
    ],
)
def test_a_value_that_fits_or_is_unclear_is_left_alone(tool, sent):
    assert json.dumps(TOOLS[tool].mend(sent)) == json.dumps(sent)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("[]{}'\"1e.,: n"),
    lambda inner: st.lists(inner) | st.dictionaries(st.just("n"), inner) | inner.map(json.dumps),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(["id", "due", "body", "rows", "args"]), values))
def test_any_arguments_come_out_as_json(sent):
    assert json.loads(json.dumps(mended := REMOTE.mend(sent), allow_nan=False)) == mended


def test_the_rule_the_approval_and_the_tool_see_the_mended_value(inline):
    inline.rule("deny", "send_to_user", match={"text": "13"})
    inline.rule("ask", "send_to_user", match={"text": "42"})
    inline.run(call("send_to_user", args={"text": [13]}), call("send_to_user", text=[42]))
    assert "denied" in inline.told()[0].text
    assert inline.approval().call.arguments == {"text": "42"}
    decide_approval(inline.approval(), "allow", by=inline.owner)
    inline.broker.drain()
    assert inline.said() == ["42"]
