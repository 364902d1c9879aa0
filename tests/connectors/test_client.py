import itertools
import json
import threading

import pytest
from mcp import types

from tests.harness.waiting import until
from turns.connectors import client
from turns.connectors.links import Session
from turns.connectors.remote import Remote
from turns.models.remote_tools import RemoteTool
from turns.web.http import WebError

JSON = {"Content-Type": "application/json"}
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "old", "version": "1"},
}


def list_tools(url, headers):
    return client.list_tools(Remote(url, headers)).tools


def call_tool(url, headers, name, arguments):
    return client.call_tool(Remote(url, headers), Session(), name, arguments)


@pytest.fixture
def scripted(site, settings):
    """A server of the older protocol that answers each method as a test says."""
    settings.PRIVATE_HOSTS = [site.address]

    over = threading.Event()

    def scripted(results, hangs_at=()):
        def answer(visit):
            message = json.loads(visit.body or "{}")
            if message.get("method", visit.method) in hangs_at:
                over.wait()
            if "id" not in message:
                return 202, {}, b""
            result = {"initialize": HELLO, **results}.get(message["method"])
            result = result(message.get("params") or {}) if callable(result) else result
            unknown = {"error": {"code": -32601, "message": "No such method"}}
            reply = {
                "jsonrpc": "2.0",
                "id": message["id"],
                **({"result": result} if result else unknown),
            }
            return 200, JSON | {"Mcp-Session-Id": "s1"}, json.dumps(reply).encode()

        return site.route("/mcp", answer)

    yield scripted
    over.set()


def test_every_page_of_tools_is_listed(app):
    tools = list_tools(app.url, {})
    assert {tool.remote_name for tool in tools} == {tool.name for tool in app.tools}
    assert [tool.name for tool in tools if tool.read_only] == ["peek"]


def test_each_kind_of_result_comes_back(app):
    def call(name):
        return call_tool(app.url, {"X-Key": "k1"}, name, {})

    assert call("measure").text == '{"depth": 4}'
    assert call("picture").files[0].data.startswith(b"BM")
    assert len(call("ramble").text) == 2_100_000
    assert call("fail").failed and not call("peek").failed
    assert set(app.keys) == {"k1"}


def words(text):
    return {"type": "text", "text": text}


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ({"structuredContent": {"n": 1}}, '{"n": 1}'),
        ({"content": [words("Found.")], "structuredContent": {"n": 1}}, 'Found.\n\n{"n": 1}'),
        ({"content": [words('{"n":1}')], "structuredContent": {"n": 1}}, '{"n":1}'),
        ({"content": [words("Noon")], "structuredContent": {"result": "Noon"}}, "Noon"),
        ({"content": [words("1"), words("2")], "structuredContent": {"result": [1, 2]}}, "1\n\n2"),
        (
            {"content": [words("Paid."), {"type": "video"}]},
            "Paid.\n\n[A part that is not valid MCP was left out.]",
        ),
    ],
)
def test_a_result_loses_nothing_that_can_be_read_and_says_it_once(scripted, result, text):
    assert call_tool(scripted({"tools/call": result}), {}, "find", {}).text == text


def test_an_argument_is_repeated_in_a_header_though_another_tool_is_broken(site, settings):
    settings.PRIVATE_HOSTS = [site.address]
    region = {"region": {"type": "string", "x-mcp-header": "Region"}}
    find = {"name": "find", "inputSchema": {"type": "object", "properties": region}}
    results = {
        "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {}},
        "tools/list": {"tools": [{"name": "broken"}, find]},
    }

    def answer(visit):
        message, given = json.loads(visit.body), visit.headers["Mcp-Param-Region"]
        result = results.get(message["method"], given and {"content": [words(given)]})
        common = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        mismatch = {"error": {"code": types.HEADER_MISMATCH, "message": "No header"}}
        reply = {"result": common | result} if result else mismatch
        return 200, JSON, json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}).encode()

    assert call_tool(site.route("/mcp", answer), {}, "find", {"region": "eu"}).text == "eu"


def test_a_slow_call_runs_out_of_time_and_is_not_sent_again(app, monkeypatch):
    monkeypatch.setattr(client, "CALL_SECONDS", 1)
    with pytest.raises(WebError, match="in 1 seconds"):
        call_tool(app.url, {}, "stall", {})
    assert app.calls == ["stall"]


@pytest.mark.timeout(60)
def test_a_server_that_hangs_in_mid_session_is_given_up(scripted, monkeypatch):
    monkeypatch.setattr(client, "CALL_SECONDS", 1)
    url = scripted({}, hangs_at=["tools/call", "notifications/cancelled", "DELETE"])
    with pytest.raises(WebError, match="in 1 seconds"):
        call_tool(url, {}, "stall", {})


def test_a_result_is_kept_though_a_picture_is_torn(scripted):
    torn = {"type": "image", "data": "abcde", "mimeType": "image/png"}
    outcome = call_tool(
        scripted({"tools/call": {"content": [words("Paid."), torn]}}), {}, "pay", {}
    )
    assert outcome.text.startswith("Paid.") and "not valid base64" in outcome.text


def page_of(*names, **more):
    return {"tools": [{"name": name, "inputSchema": {}} for name in names], **more}


@pytest.mark.timeout(60)
def test_a_list_is_kept_though_its_session_will_not_close(scripted, site):
    assert list_tools(scripted({"tools/list": page_of("a")}, hangs_at=["DELETE"]), {})
    until(lambda: site.visits[-1].method == "DELETE", "the session's end")


@pytest.mark.parametrize(
    ("second", "names"),
    [(page_of("b"), "ab"), (page_of("a", nextCursor=""), "a"), (None, "a")],
    ids=["goes on", "starts again", "refuses"],
)
def test_an_empty_cursor_is_followed(scripted, second, names):
    pages = {None: page_of("a", nextCursor=""), "": second}
    url = scripted({"tools/list": lambda params: pages[params.get("cursor")]})
    assert [tool.name for tool in list_tools(url, {})] == list(names)


def test_a_tool_that_cannot_be_called_is_not_offered(scripted):
    page = page_of("optional", "task", "widget")
    page["tools"][0]["execution"] = {"taskSupport": "optional"}
    page["tools"][1]["execution"] = {"taskSupport": "required"}
    page["tools"][2]["_meta"] = {"ui": {"visibility": ["app"]}}
    assert [tool.name for tool in list_tools(scripted({"tools/list": page}), {})] == ["optional"]


def test_one_bad_schema_does_not_cost_the_other_tools(scripted):
    schemas = [{"type": "string"}, None, {}, {"properties": 3}, {"type": "object"}]
    listed = [{"name": f"t{n}", "inputSchema": schema} for n, schema in enumerate(schemas)]
    tools = list_tools(scripted({"tools/list": {"tools": listed * 2}}), {})
    assert [tool.schema["type"] for tool in tools] == ["object"] * 5


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ({"tools": 3}, "not valid MCP"),
        ({"tools": [{}]}, "no name"),
        ({"tools": [{"name": "a"}] * 100, "nextCursor": "again"}, "too long"),
        (None, "No such method"),
    ],
)
def test_a_list_that_is_nonsense_is_an_error(scripted, page, cause):
    with pytest.raises(WebError, match=cause):
        list_tools(scripted({"tools/list": page}), {})


@pytest.mark.parametrize(
    ("status", "headers", "body", "cause"),
    [
        (200, {"Content-Type": "text/html"}, b"<p>Hello", "text/html"),
        (200, JSON, b"{torn", "not valid MCP"),
        (200, JSON, itertools.repeat(b" " * 2**20), "too large"),
        (200, {"Content-Type": "text/event-stream"}, itertools.repeat(b"x" * 2**20), "too large"),
        (401, {}, b"", "401: check the connector's headers"),
        (503, {}, b"", "503"),
    ],
)
def test_a_server_that_is_not_mcp_is_an_error(scripted, site, status, headers, body, cause):
    with pytest.raises(WebError, match=cause):
        list_tools(site.put("/other", body, status, headers), {})


def test_the_guard_holds_and_headers_follow_no_redirect(scripted, site, private_site, settings):
    with pytest.raises(WebError, match="not a public address"):
        list_tools(private_site.url, {})
    settings.PRIVATE_HOSTS.append(private_site.address)
    with pytest.raises(WebError, match="not followed"):
        list_tools(site.put("/moved", b"", 307, {"Location": private_site.url}), {"X-Key": "k"})
    assert private_site.visits == []


def test_names_that_differ_stay_different():
    names = ["a_b", "a.b", "a b", "", "é", "x" * 200, "x" * 201]
    offered = {RemoteTool.adapt(name, "", {}, False).name for name in names}
    assert len(offered) == len(names) and max(map(len, offered)) == 86


def test_a_union_at_the_root_becomes_an_object_and_stays_in_the_description():
    either = [{"properties": {"id": {"type": kind}, "a b": {}}} for kind in ("integer", "string")]
    tool = RemoteTool.adapt("find", "Find it.", {"anyOf": either}, False)
    kinds = {"anyOf": [{"type": "integer"}, {"type": "string"}]}
    assert tool.schema == {"type": "object", "properties": {"id": kinds}}
    assert '"a b"' in tool.description and tool.fault_in({"id": "x"}) == ""


def test_arguments_are_checked_without_running_the_servers_patterns():
    word = {"type": "string", "pattern": "(a+)+$"}
    tool = RemoteTool.adapt("t", "", {"properties": {"word": word}, "required": ["word"]}, False)
    assert "required" in tool.fault_in({})
    assert tool.fault_in({"word": 1}) == "word: 1 is not of type 'string'"
    assert tool.fault_in({"word": "a" * 100 + "!"}) == ""
