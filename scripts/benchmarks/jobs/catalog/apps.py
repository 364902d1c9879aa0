"""A job in a connected app, which is served on loopback."""

import base64
import json
import uuid
from typing import Any

from scripts.benchmarks.jobs.job import Job, require
from tests.harness.site import Visit
from tests.harness.standin import Json, Step, call, say

STOCK = "item,in_stock,minimum\nbolts,12,40\nnuts,90,40\nwashers,35,50\n"
WANTED = {"bolts": 28, "washers": 15}
LINE = {"item": {"type": "string"}, "quantity": {"type": "integer"}}
TOOLS = [
    {"name": name, "description": description, "inputSchema": {"type": "object", **schema}}
    for name, description, schema in (
        ("stock_report", "Link to today's stock report.", {}),
        ("add_to_cart", "Put an item in the cart.", {"properties": LINE, "required": [*LINE]}),
        ("place_order", "Order what is in the cart.", {}),
    )
]
GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}, "resources": {}},
    "serverInfo": {"name": "depot", "version": "1"},
    "instructions": "Each order costs a fee, so put everything in one.",
}


class Restock(Job):
    """It takes a file behind a link, and a cart that lives in the session."""

    name = "restock"
    request = "In the depot app, order just enough of each item to bring it up to its minimum."
    bot_fields = {"provider": "none"}

    def prepare(self) -> None:
        self.carts: dict[str, dict[str, int]] = {}
        self.orders: list[dict[str, int]] = []
        self.app = f"depot{uuid.uuid4().hex[:4]}"
        url = self.site.route(f"/{self.app}", self._serve)
        connector = self.api.post("/connectors/", name=self.app, url=url)
        self.api.patch(f"{self.bot.path}/", connectors=[connector["id"]])

    def _serve(self, visit: Visit) -> tuple[int, dict[str, str], bytes]:
        message = json.loads(visit.body or "{}")
        if "id" not in message:
            return 405 if visit.method == "GET" else 202, {}, b""
        session = visit.headers["Mcp-Session-Id"] or uuid.uuid4().hex
        result = self._result(message["method"], message.get("params", {}), session)
        unknown = {"error": {"code": -32601, "message": "No such method or resource"}}
        reply = {
            "jsonrpc": "2.0",
            "id": message["id"],
            **({"result": result} if result else unknown),
        }
        headers = {"Content-Type": "application/json", "Mcp-Session-Id": session}
        return 200, headers, json.dumps(reply).encode()

    def _result(self, method: str, params: Json, session: str) -> dict[str, Any] | None:
        match method, params:
            case "initialize", _:
                return GREETING
            case "tools/list", _:
                return {"tools": TOOLS}
            case "resources/read", {"uri": "depot://reports/stock.csv" as uri}:
                blob = base64.b64encode(STOCK.encode()).decode()
                return {"contents": [{"uri": uri, "mimeType": "text/csv", "blob": blob}]}
            case "tools/call", {"name": "stock_report"}:
                link = {"name": "Stock", "uri": "depot://reports/stock.csv"}
                return {"content": [{"type": "resource_link", **link}]}
            case "tools/call", {"name": "add_to_cart", "arguments": line}:
                cart = self.carts.setdefault(session, {})
                cart[line["item"]] = cart.get(line["item"], 0) + line["quantity"]
                return {"content": [{"type": "text", "text": f"The cart has {cart}."}]}
            case "tools/call", {"name": "place_order"}:
                self.orders.append(self.carts.pop(session, {}))
                return {"content": [{"type": "text", "text": f"Ordered {self.orders[-1]}."}]}
        return None

    def check(self) -> None:
        require(self.orders == [WANTED], f"The depot received {self.orders}.")

    def right(self) -> list[Step]:
        return self._ordering(WANTED)

    def wrong(self) -> list[Step]:
        return self._ordering({"bolts": 40, "washers": 50})

    def _ordering(self, cart: dict[str, int]) -> list[Step]:
        return [
            call(f"{self.app}__stock_report"),
            call(f"{self.app}__read_resource", uri="depot://reports/stock.csv"),
            *(call(f"{self.app}__add_to_cart", item=k, quantity=n) for k, n in cart.items()),
            call(f"{self.app}__place_order"),
            say("The order is placed."),
        ]
