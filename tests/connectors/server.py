"""A real MCP server on loopback, made with the official SDK."""

import asyncio
import base64
import io
import threading

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from PIL import Image

from tests.harness.waiting import until

NUMBERS = {"a": {"type": "integer"}, "b": {"type": "integer"}}
EITHER = [{"properties": {"id": {"type": "integer"}}}, {"properties": {"id": {"type": "string"}}}]


def tool(name, read_only=False, **schema):
    marks = types.ToolAnnotations(read_only_hint=read_only)
    return types.Tool(name=name, input_schema={"type": "object", **schema}, annotations=marks)


TOOLS = [
    tool("add", properties=NUMBERS, required=["a", "b"]),
    tool("peek", read_only=True),
    tool("files.find/é", oneOf=EITHER),
    *map(tool, ("picture", "sketch", "ramble", "fail", "stall", "measure")),
]


def text(words):
    return types.TextContent(text=words)


def picture():
    Image.new("RGB", (40, 30), "teal").save(file := io.BytesIO(), "BMP")
    return types.ImageContent(
        data=base64.b64encode(file.getvalue()).decode(), mime_type="image/bmp"
    )


class Served:
    """Serves `self.application()` while its block runs."""

    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}/mcp"

    def __enter__(self):
        config = uvicorn.Config(
            self.application(), port=self.port, log_config=None, timeout_graceful_shutdown=1
        )
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, daemon=True)
        self.thread.start()
        until(lambda: self.server.started, "the MCP server")
        return self

    def __exit__(self, *_):
        self.server.should_exit = True
        self.thread.join()


class App(Served):
    def __init__(self, port):
        super().__init__(port)
        self.tools, self.calls, self.keys = list(TOOLS), [], []
        self.listings, self.hung = 0, False

    def application(self):
        server = Server("notes", on_list_tools=self.list_tools, on_call_tool=self.call_tool)
        return server.streamable_http_app()

    async def list_tools(self, context, params):
        start = int(params.cursor or 0) if params else 0
        self.listings += not start
        while self.hung:
            await asyncio.sleep(0.05)
        following = str(start + 3) if self.tools[start + 3 :] else None
        return types.ListToolsResult(tools=self.tools[start : start + 3], next_cursor=following)

    async def call_tool(self, context, params):
        self.calls.append(params.name)
        self.keys.append(context.request.headers.get("x-key"))
        match params.name:
            case "add":
                return types.CallToolResult(content=[text(f"sum {sum(params.arguments.values())}")])
            case "picture":
                return types.CallToolResult(content=[text("A chart."), picture(), picture()])
            case "sketch":
                drawing = types.ImageContent(data="dG9ybg==", mime_type="image/png")
                return types.CallToolResult(content=[text("Saved."), drawing, picture()])
            case "ramble":
                return types.CallToolResult(content=[text("word \0\n" * 300_000)])
            case "fail":
                return types.CallToolResult(
                    content=[text("No such note."), picture()], is_error=True
                )
            case "measure":
                return types.CallToolResult(content=[], structured_content={"depth": 4})
            case "stall":
                await asyncio.Event().wait()
        return types.CallToolResult(content=[text(f"ran {params.name}")])
