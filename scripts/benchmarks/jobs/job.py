"""What a job is, and how one is played against a deployment."""

import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar

from tests.harness.client import Api, Bot
from tests.harness.site import Site
from tests.harness.standin import Json, Step, call

# The same for every job, so that a server can keep its prompt cache.
NAME = "Assistant"
MISSION = "Help your owner with what they ask."
# The deployment's Anthropic address is the scripted model's.
SCRIPTED_MODEL = "claude-sonnet-5-6"
POLL_SECONDS = 0.2
INPUT_COUNTS = "input_tokens", "cache_write_tokens", "cache_read_tokens"


class NotDone(Exception):
    """Why a job does not count as done."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise NotDone(otherwise)


@dataclass(frozen=True)
class Outcome:
    job: str
    # Empty if the job was done.
    fault: str
    rounds: int
    approvals: int
    tokens_in: int
    tokens_out: int
    dollars: Decimal
    seconds: float
    transcript: list[Json]


class Job:
    """One try at a job, by a new bot. A subclass gives `name`, `request`, `check` and scripts."""

    name: ClassVar[str]
    request: str
    # Further fields of the bot, such as {"provider": "none"} for one with no computer.
    bot_fields: ClassVar[dict[str, Any]] = {}
    # Files in the bot's home at the start.
    files: ClassVar[dict[str, str]] = {}

    def __init__(self, api: Api, site: Site) -> None:
        self.api, self.site = api, site
        self.bot = Bot(api, **self.bot_fields)
        self._scripted_mission = api.get(f"{self.bot.path}/")["mission"]

    def prepare(self) -> None:
        """Set up whatever `files` cannot, such as pages on `self.site`."""

    def play(self) -> None:
        """Be the owner. Override this for a job of several messages."""
        self.ask(self.request)

    def decide(self, approval: Json) -> str:
        return "allow"

    def answer(self, question: Json) -> Json:
        """The reply to a question or to a request for a secret."""
        return {"dismiss": True}

    def check(self) -> None:
        """Look at what the bot left behind, and `require` what a user would."""
        raise NotImplementedError

    def right(self) -> list[Step]:
        """A scripted model's replies that do the job."""
        raise NotImplementedError

    def wrong(self) -> list[Step]:
        """Replies that come close, and that `check` must refuse."""
        raise NotImplementedError

    def ask(self, text: str) -> None:
        """Write to the bot, and attend to it until it rests. The turn's deadline bounds this."""
        self.bot.send(text)
        while unfinished := [turn for turn in self.bot.list("turns") if turn["state"] != "done"]:
            if any(turn["state"] == "waiting" for turn in unfinished):
                self._attend()
            time.sleep(POLL_SECONDS)

    def said(self) -> str:
        return "\n".join(self.bot.said())

    def calls(self) -> list[Json]:
        turns = self.bot.list("turns")
        return [one for turn in turns for one in self.api.all(f"/turns/{turn['id']}/calls/")]

    def shell(self, command: str) -> str:
        """For `check`: run a command in the bot's sandbox, the one place for the model's code."""
        self.api.patch(f"{self.bot.path}/", model=SCRIPTED_MODEL, mission=self._scripted_mission)
        self.bot.script.steps.clear()
        self.bot.script.then(call("shell", command=command))
        self.ask("Check the work.")
        return self.bot.told()[0].text

    def run(self, script: str = "") -> Outcome:
        """With `script`, which is "right" or "wrong", the scripted model plays."""
        try:
            for path, content in self.files.items():
                self.bot.upload(path, content.encode())
            self.prepare()
            if script:
                self.bot.script.then(*getattr(self, script)())
            else:
                self.api.patch(f"{self.bot.path}/", name=NAME, mission=MISSION)
            began = time.monotonic()
            self.play()
            figures = self._figures(time.monotonic() - began)
            return Outcome(self.name, self._fault(), **figures)
        finally:
            self.api.ask("DELETE", f"{self.bot.path}/")

    def _attend(self) -> None:
        for approval in self.bot.pending():
            self.bot.decide(approval, self.decide(approval))
        for row in self.bot.list("thread"):
            if row.get("state") == "open":
                self.api.status("POST", f"/rows/{row['id']}/answer/", **self.answer(row))

    def _figures(self, seconds: float) -> dict[str, Any]:
        usage = self.api.all(f"/usage/?bot={self.bot.id}")
        events = [*self.bot.list("thread"), *self.calls()]
        return {
            "rounds": sum(row["calls"] for row in usage),
            "approvals": len(self.api.all(f"/approvals/?bot={self.bot.id}")),
            "tokens_in": sum(row[count] for row in usage for count in INPUT_COUNTS),
            "tokens_out": sum(row["output_tokens"] for row in usage),
            "dollars": sum((Decimal(row["cost_usd"]) for row in usage), Decimal()),
            "seconds": seconds,
            "transcript": [*sorted(events, key=lambda one: one["created_at"]), *self._endings()],
        }

    def _endings(self) -> list[Json]:
        return [
            {key: turn[key] for key in ("stop_reason", "detail")} for turn in self.bot.list("turns")
        ]

    def _fault(self) -> str:
        for ending in self._endings():
            if ending["stop_reason"] != "finished":
                return f"A turn ended with {ending['stop_reason']}. {ending['detail']}".strip()
        try:
            self.check()
        except NotDone as fault:
            return str(fault)
        return ""
