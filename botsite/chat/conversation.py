"""One bot's thread in a terminal: what its events show, and what a typed line does."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from botsite.chat.client import Client, Json, Refused
from botsite.chat.display import Display

HISTORY_ROWS = 8
ASIDE = "A routine's run waits for you. /next takes that up, and /later puts it back."
HELP = "/stop cancels the turn · /attach FILE [message] · /skip dismisses a question · /quit"
DECISIONS = {
    **dict.fromkeys(("allow", "a", "y", "yes"), "allow"),
    **dict.fromkeys(("deny", "d", "n", "no"), "deny"),
    **dict.fromkeys(("job", "j"), "job"),
    **dict.fromkeys(("turn", "t"), "turn"),
    "always": "always",
}
# The argument that a pattern after `always` is about.
MATCHED = "command", "path", "origin", "url", "target", "name"


def is_secret(request: Json | None) -> bool:
    return bool(request and request.get("kind") == "secret_request")


class Conversation:
    def __init__(self, client: Client, bot: Json, username: str, *, echoes: bool) -> None:
        """`echoes` says that the terminal already shows what the person types."""
        self.client, self.bot_id, self.path = client, bot["id"], f"/bots/{bot['id']}"
        speaker = f"{bot['name']} (scripted)" if bot["scripted"] else bot["name"]
        self.display = Display(speaker, username)
        self.username, self.role = username, bot["role"]
        self.echoes = echoes
        self.turns: dict[str, Json] = {}
        self.approvals: dict[str, Json] = {}
        # Those that wait for other people: this person has allowed them, or has too low a role.
        self.watched: dict[str, Json] = {}
        self.question: Json | None = None
        # Routines' runs go on beside the conversation, and their requests wait for `/next`.
        # Otherwise a "yes" that was meant as a message could approve a run's call.
        self.runs: set[str] = set()
        self.aside: dict[str, Json] = {}
        self.connected = False
        self.changed = asyncio.Event()
        # Held while a line is sent, so that its own events find it accounted for.
        self._lock = asyncio.Lock()
        self._shown: set[str] = set()

    @property
    def approval(self) -> Json | None:
        return next(iter(self.approvals.values()), None)

    @property
    def awaited(self) -> Json | None:
        return self.question or self.approval

    @property
    def wants_input(self) -> bool:
        return self.connected and bool(self.question or self.approvals or not self.turns)

    @property
    def prompt(self) -> str:
        if self.question:
            return f"{self.question.get('name', 'answer')}> "
        return "allow?> " if self.approvals else "> "

    @property
    def status(self) -> str:
        if not self.connected:
            return "Connecting…"
        if self.question or self.approvals:
            return "Waiting for you"
        if self.watched:
            return "Waiting for an approver"
        doing = [turn.get("doing") or "Thinking" for turn in self.turns.values()]
        status = f"{' · '.join(doing)}…  Ctrl-C stops it" if doing else HELP
        return f"{len(self.aside)} from routines: /next · {status}" if self.aside else status

    async def follow(self) -> None:
        caught_up = False
        async for kind, data in self.client.events(self.bot_id):
            async with self._lock:
                if kind == "connected" and not caught_up:
                    await self._catch_up()
                    caught_up = True
                if kind == "activity" and data["kind"].startswith("member_"):
                    await self._follow_role()
                self.connected = kind != "disconnected"
                self._take(kind, data)
            self.changed.set()

    async def _follow_role(self) -> None:
        with suppress(Refused):  # If the bot is lost, the stream says so next.
            self.role = (await self.client.ask("GET", f"{self.path}/"))["role"]
        for approval in [*self.watched.values(), *self.approvals.values()]:
            self._take("approval", approval)

    async def _catch_up(self) -> None:
        newest: dict[str, Any] = {"ordering": "-created_at"}
        for state in ("queued", "running", "waiting"):
            for turn in await self.client.listed(f"{self.path}/turns/", state=state, **newest):
                self._take("turn", turn)
        rows = await self.client.listed(f"{self.path}/thread/", page_size=HISTORY_ROWS, **newest)
        # A run's question may be older than those rows.
        rows += [
            item["subject"]
            for item in await self.client.listed("/inbox/")
            if item["bot"] == self.bot_id and item["kind"] in ("question", "secret_request")
        ]
        for row in sorted(rows, key=lambda row: row["created_at"]):
            self._take("row", row)
        for approval in await self.client.listed("/approvals/", bot=self.bot_id, state="pending"):
            self._take("approval", approval)

    def _take(self, kind: str, data: Json) -> None:
        if kind == "row" and not data["channel"]:
            self._take_row(data)
        elif kind == "turn":
            self._take_turn(data)
        elif kind == "approval":
            self._sort_approval(data)
        elif kind == "activity" and data["kind"] != "task_progress":
            self.display.note(f"{data['kind'].replace('_', ' ')}: {data['detail']}")

    def _sort_approval(self, approval: Json) -> None:
        is_pending, key = approval["state"] == "pending", approval["id"]
        before = self.watched.pop(key, None) or self.approvals.get(key)
        if not is_pending:
            self.display.outcome(approval)
        if is_pending and not self._can_settle(approval):
            self.aside.pop(key, None)
            self._watch(approval, before)
            self._take_approval(key, None)
        elif approval["turn"] in self.runs and key not in self.approvals:
            self._set_aside(approval)
        else:
            if is_pending and key not in self.approvals:
                self._put_back()
            self._take_approval(key, approval if is_pending else None)

    def _can_settle(self, approval: Json) -> bool:
        names = approval["settled_by"]
        has_counted = self.username in names and len(names) < approval["approvers"]
        return self.role in ("approver", "owner") and not has_counted

    def _watch(self, approval: Json, before: Json | None) -> None:
        self.watched[approval["id"]] = approval
        if not before or before["revision"] != approval["revision"]:
            self.display.approval(approval)
            self.display.note("It waits for someone else to settle it.", "yellow")
        elif before["settled_by"] != approval["settled_by"]:
            self.display.tally(approval)

    def _take_row(self, row: Json) -> None:
        if row["id"] not in self._shown:
            self._shown.add(row["id"])
            self.display.row(row)
            if row.get("state") == "open" and not self._can_answer(row):
                self.display.note("It waits for someone else to answer.", "yellow")
            elif row.get("state") == "open" and row["turn"] in self.runs:
                self._set_aside(row)
            elif row.get("state") == "open":
                self._put_back()
                self.question = row
        elif row["id"] in self.aside:
            self._set_aside(row)
        elif self.question and self.question["id"] == row["id"] and row["state"] != "open":
            self.question = None

    def _can_answer(self, row: Json) -> bool:
        return bool(self.role == "owner" if is_secret(row) else self.role != "reader")

    def _set_aside(self, request: Json) -> None:
        if request["state"] not in ("open", "pending"):
            self.aside.pop(request["id"], None)
            return
        if request["id"] not in self.aside:
            self.display.note(ASIDE, "yellow")
        self.aside[request["id"]] = request

    def _take_up(self) -> None:
        if self.awaited or not self.aside:
            self.display.note("Settle the request above first." if self.aside else "No run waits.")
        elif "tool" in (request := self.aside.pop(next(iter(self.aside)))):
            self._take_approval(request["id"], request)
        else:
            self.display.row(request)
            self.question = request

    def _put_back(self) -> None:
        if (request := self.awaited) and request["turn"] in self.runs:
            self.aside[request["id"]] = request
            self.question = None
            self._take_approval(request["id"], None)

    def _take_turn(self, turn: Json) -> None:
        if turn["routine"]:
            self.runs.add(turn["id"])
            if turn["state"] == "done" and turn["detail"] and not turn["parent"]:
                self.display.note(f"A routine's run ended early. {turn['detail']}", "red")
            return
        if turn["state"] != "done":
            if turn.get("doing") and not self.echoes:
                self.display.note(turn["doing"])
            self.turns[turn["id"]] = turn
            return
        self.turns.pop(turn["id"], None)
        if turn["detail"] and not turn["parent"]:
            self.display.note(turn["detail"], "red")

    def _take_approval(self, approval_id: str, pending: Json | None) -> None:
        before, known = self.approval, self.approvals.get(approval_id)
        if pending and known and known["revision"] == pending["revision"]:
            if known is before and known["settled_by"] != pending["settled_by"]:
                self.display.tally(pending)
            known.update(pending)
        elif pending:
            # An edited call is another request, which a line that was begun earlier is not for.
            self.approvals[approval_id] = pending
        else:
            self.approvals.pop(approval_id, None)
        # One at a time, so that an answer is always to the call that was shown last.
        if self.approval and self.approval is not before:
            self.display.approval(self.approval)
            self.display.choices(self.approval, self.role)

    async def submit(self, line: str, meant_for: Json | None) -> None:
        try:
            async with self._lock:
                if line.strip():
                    await self._carry_out(line, meant_for)
        except (Refused, OSError) as error:
            self.display.note(str(error), "red")

    async def _carry_out(self, line: str, meant_for: Json | None) -> None:
        word, _, rest = line.strip().partition(" ")
        decision = DECISIONS.get(word.lower())
        if word == "/stop":
            parents = [turn_id for turn_id, turn in self.turns.items() if not turn.get("parent")]
            for turn_id in parents or list(self.turns):
                await self.client.ask("POST", f"/turns/{turn_id}/cancel/")
        elif word == "/help":
            self.display.note(HELP)
        elif word == "/next":
            self._take_up()
        elif word == "/later":
            self._put_back()
        elif meant_for is not self.awaited and (meant_for or is_secret(self.awaited)):
            self.display.note("That was not sent: the request changed while you typed.", "red")
        elif self.question:
            await self._answer(self.question, line)
        elif self.approval and decision and (not rest or word.lower() in ("deny", "n", "always")):
            await self._decide(self.approval, decision, rest.strip())
        elif word == "/edit":
            await self._edit(rest.strip())
        elif word == "/attach":
            name, _, text = rest.strip().partition(" ")
            with Path(name).expanduser().open("rb") as file:
                await self._send(data={"text": text}, files={"files": file})
        else:
            await self._send(json={"text": line})

    async def _send(self, **body: Any) -> None:
        accepted = await self.client.ask("POST", f"{self.path}/messages/", **body)
        self.turns.setdefault(accepted["turn"], {})
        for approval in [one for one in self.approvals.values() if one["turn"] == accepted["turn"]]:
            self._take_approval(approval["id"], None)
        if self.role == "member" and any(
            one["turn"] == accepted["turn"] for one in self.watched.values()
        ):
            self.display.note("Your message waits until an approver settles the request above.")
        if self.echoes:
            self._shown.add(accepted["row"])

    async def _answer(self, question: Json, line: str) -> None:
        options = {str(n): option for n, option in enumerate(question.get("options", []), 1)}
        body: Json = {"value": line} if is_secret(question) else {"text": options.get(line, line)}
        if line.strip() == "/skip":
            body = {"dismiss": True}
        await self.client.ask("POST", f"/rows/{question['id']}/answer/", json=body)
        self.question = None

    async def _decide(self, approval: Json, decision: str, rest: str) -> None:
        body: Json = {"decision": decision}
        if rest and decision == "always":
            known = approval["arguments"] | approval["facts"]
            body["match"] = {next((name for name in MATCHED if name in known), "command"): rest}
        elif rest:
            body["note"] = rest
        await self._settle(approval, body)

    async def _edit(self, command: str) -> None:
        if self.approval and self.approval["tool"] == "shell":
            await self._settle(
                self.approval, {"decision": "allow", "arguments": {"command": command}}
            )
        else:
            self.display.note("/edit works only while a command waits for approval.", "red")

    async def _settle(self, approval: Json, body: Json) -> None:
        body["revision"] = approval["revision"]
        after = await self.client.ask("POST", f"/approvals/{approval['id']}/decide/", json=body)
        if after["state"] == "pending":
            self._watch(after, approval)
        self._take_approval(approval["id"], None)
