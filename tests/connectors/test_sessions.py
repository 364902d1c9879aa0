"""Sessions, files and instructions, against the official SDK's servers."""

import json

import pytest
from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from starlette.responses import JSONResponse

from tests.connectors.server import Served
from tests.harness.standin import call
from turns.connectors.changes import update_connector
from turns.connectors.sweep import close_finished_sessions
from turns.context import artifacts
from turns.models import ConnectorSession

COUNT = call("app__count")


class Counter(Served):
    """A server of the protocol that has sessions, which counts the calls in each."""

    def __init__(self, port):
        super().__init__(port)
        self.ids, self.closed, self.refusal = {}, [], None

    def application(self):
        server = MCPServer("counter", instructions="Count before you export.")

        @server.tool()
        def count(context: Context) -> str:
            ids = self.ids.setdefault(context.request_context.request.headers["mcp-session-id"], [])
            ids.append(context.request_id)
            return f"count {len(ids)}"

        @server.tool(structured_output=False)
        def export() -> list[types.ContentBlock]:
            blobs = {"a/../stock.csv": "Q2Fm6SwxMiBib2x0cwo=", "scan": "JVBERi0xLjQgAAE="}
            return [
                types.ResourceLink(name="Notes", uri="notes://today"),
                *(
                    types.EmbeddedResource(
                        resource=types.BlobResourceContents(uri=f"drive:///{name}", blob=blob)
                    )
                    for name, blob in blobs.items()
                ),
            ]

        @server.resource("notes://today")
        def today() -> str:
            return "Order more bolts."

        inner = server.streamable_http_app()

        async def outer(scope, receive, send):
            headers = dict(scope.get("headers", []))
            if headers.get(b"mcp-method") == b"server/discover":
                return await JSONResponse({}, 400)(scope, receive, send)
            if scope.get("method") == "DELETE":
                self.closed.append(headers[b"mcp-session-id"].decode())
            if self.refusal and headers.get(b"mcp-session-id", b"").decode() in self.ids:
                refusal, self.refusal = self.refusal, None
                return await refusal(scope, receive, send)
            await inner(scope, receive, send)

        return outer


class OldServer(Served):
    def application(self):
        server = MCPServer("old")
        server.tool("count")(lambda: "counted")
        return server.sse_app(sse_path="/mcp")


@pytest.fixture
def counter(port):
    with Counter(port) as counter:
        yield counter


def results(inline):
    return [one for request in inline.script.requests for one in request.results]


def test_a_turn_has_one_session_which_ends_with_it(inline, connect, counter):
    connect(counter.url, "count")
    inline.run(COUNT, COUNT, COUNT)
    inline.run(COUNT)
    assert [one.text[:7] for one in results(inline)] == ["count 1", "count 2", "count 3", "count 1"]
    assert len({*next(iter(counter.ids.values()))}) == 3
    close_finished_sessions()
    assert {*counter.ids} <= {*counter.closed} and not ConnectorSession.objects.exists()


@pytest.mark.parametrize(("status", "words"), [(404, ""), (400, "No valid session ID provided")])
def test_the_model_is_told_of_a_lost_session(inline, connect, counter, status, words):
    def after_a_restart(request):
        counter.refusal = JSONResponse({"error": words}, status)
        return COUNT

    connect(counter.url, "count")
    inline.run(COUNT, after_a_restart, COUNT, COUNT)
    _, lost, *later = results(inline)
    assert lost.is_error and "not run: your session with app was lost" in lost.text
    assert [one.text[:7] for one in later] == ["count 1", "count 2"]


def test_a_session_waits_for_an_approval_and_never_passes_to_a_new_url(inline, connect, counter):
    connector = connect(counter.url, "count")
    inline.run(COUNT, call("app__export"))
    close_finished_sessions()
    assert ConnectorSession.objects.get().connector == connector
    update_connector(connector, url=f"{counter.url}?v=2")
    close_finished_sessions()
    assert not ConnectorSession.objects.exists() and not {*counter.ids} & {*counter.closed}


def test_files_are_shown_or_kept_and_a_link_can_be_read(inline, connect, counter):
    connect(counter.url, "export", "read_resource")
    inline.run(call("app__export"), call("app__read_resource", uri="notes://today"))
    exported, read = results(inline)
    assert "stock.csv" in exported.text and "12 bolts" in exported.text
    assert "notes://today" in exported.text and "app__read_resource" in exported.text
    kept = inline.row.artifacts.get()
    assert kept.id in exported.text and artifacts.content_of(kept).startswith(b"%PDF")
    assert "Order more bolts." in read.text
    assert "Count before you export." in json.dumps(inline.script.requests[0].body)


def test_a_server_that_speaks_only_sse_works(inline, connect, port):
    with OldServer(port) as old:
        connect(old.url, "count")
        inline.run(COUNT, COUNT)
    assert [one.text for one in results(inline)] == ["counted", "counted"]
    assert "a new session for each call" in json.dumps(inline.script.requests[0].body)
