"""A client that knows a deployment only through its HTTP API."""

import uuid
from typing import Any

import httpx2

from tests.harness.standin import Json, Result, Script, Step
from tests.harness.waiting import until


class Api:
    def __init__(self, deployment: Any, token: str) -> None:
        self.deployment = deployment
        self.http = httpx2.Client(
            base_url=f"{deployment.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            limits=httpx2.Limits(max_keepalive_connections=0),
            timeout=60,
            trust_env=False,
        )

    def ask(self, method: str, path: str, **options: Any) -> Any:
        response = self.http.request(method, path, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text[:500]}"
        return response.json() if response.content else None

    def get(self, path: str) -> Any:
        return self.ask("GET", path)

    def post(self, path: str, /, **body: Any) -> Any:
        return self.ask("POST", path, json=body)

    def patch(self, path: str, /, **body: Any) -> Any:
        return self.ask("PATCH", path, json=body)

    def status(self, method: str, path: str, /, **body: Any) -> int:
        return self.http.request(method, path, json=body or None).status_code

    def all(self, path: str | None) -> list[Json]:
        items: list[Json] = []
        while path:
            page = self.get(path)
            items += page["results"]
            path = page["next"]
        return items


class Bot:
    """A bot whose model follows `script`, and whose children follow `children`."""

    def __init__(self, api: Api, **fields: Any) -> None:
        self.api = api
        self.script, self.children = Script(), Script()
        marker = api.deployment.model.register(self.script, self.children)
        self.name = f"bot{uuid.uuid4().hex[:8]}"
        self.id = api.post("/bots/", name=self.name, mission=f"Follow {marker}.", **fields)["id"]
        self.path = f"/bots/{self.id}"

    def send(self, text: str = "Go ahead.") -> str:
        return str(self.api.post(f"{self.path}/messages/", text=text)["turn"])

    def start(self, *steps: Step, text: str = "Go ahead.") -> str:
        self.script.then(*steps)
        return self.send(text)

    def turn(self, turn: str) -> Json:
        return dict(self.api.get(f"/turns/{turn}/"))

    def finish(self, turn: str, seconds: float = 45) -> Json:
        until(lambda: self.turn(turn)["state"] == "done", "the turn to end", seconds)
        return self.turn(turn)

    def run(self, *steps: Step, text: str = "Go ahead.", seconds: float = 45) -> Json:
        return self.finish(self.start(*steps, text=text), seconds)

    def do(self, step: Step, seconds: float = 60, **message: Any) -> Result:
        """Run a turn of one call, and return what the model was told of it."""
        turn = self.run(step, seconds=seconds, **message)
        assert turn["stop_reason"] == "finished", turn
        return self.told()[0]

    def told(self) -> list[Result]:
        """The newest results that the model has seen."""
        return next(r.results for r in reversed(self.script.requests) if r.results)

    def rule(self, effect: str, tool: str, **fields: Any) -> Json:
        return dict(self.api.post("/rules/", bot=self.id, effect=effect, tool=tool, **fields))

    def allow(self, *tools: str) -> "Bot":
        for tool in tools:
            self.rule("allow", tool)
        return self

    def pending(self) -> list[Json]:
        return self.api.all(f"/approvals/?bot={self.id}&state=pending")

    def approval(self) -> Json:
        return until(self.pending, "an approval")[0]

    def decide(self, approval: Json, decision: str, **fields: Any) -> int:
        path = f"/approvals/{approval['id']}/decide/"
        return self.api.status("POST", path, decision=decision, **fields)

    def list(self, what: str) -> "list[Json]":
        return self.api.all(f"{self.path}/{what}/")

    def said(self) -> "list[str]":
        return [row["text"] for row in self.list("thread") if row["kind"] == "message"]

    def open_row(self) -> Json:
        def rows() -> "list[Json]":
            return [row for row in self.list("thread") if row.get("state") == "open"]

        return until(rows, "a question")[0]

    def activity(self) -> "list[str]":
        return [event["kind"] for event in self.list("activity")]

    def computer(self) -> str:
        return str(self.api.get(f"{self.path}/computer/")["state"])

    def file(self, path: str) -> str | None:
        response = self.api.http.get(f"{self.path}/computer/files/", params={"path": path})
        assert response.status_code in (200, 404), response.text
        return response.content.decode() if response.is_success else None

    def upload(self, path: str, content: bytes) -> None:
        self.api.ask("PUT", f"{self.path}/computer/files/", params={"path": path}, content=content)
