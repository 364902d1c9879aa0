"""A bot's owner, who keeps it busy through the API, and notes what the server promises."""

import itertools
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx2

from tests.chaos import jobs
from tests.harness.waiting import until

# A job that takes longer than this, faults and all, counts as stuck.
PATIENCE_SECONDS = 240
POLL_SECONDS = 0.5
ROUTINE_SECONDS = 2
MAX_BURST_POSTS = 12
# A message would withdraw an approval and is refused during a question, so those come last.
JOINABLE = "command", "bubbles", "edit", "child", "waited"
KINDS = *JOINABLE, "approval", "question", "routine", "burst", "parkedrun"
KINDS += "chat", "pressed", "pressed", "chat"
LAST = *KINDS, "approval"


class Owner(threading.Thread):
    """It has the `first` kinds of job done whatever happens, and then goes on until stopped."""

    def __init__(self, api, planner, random, first=()):
        super().__init__(daemon=True)
        self.api, self.random, self.first = api, random, first
        self.stopping = threading.Event()
        self.numbers = itertools.count(1)
        self.accepted, self.decisions, self.server_errors, self.stuck = [], {}, [], []
        self.longest_seconds, self.crash = 0, None
        self.planner = planner
        mission = api.deployment.model.register(planner, planner)
        self.id = api.post("/bots/", name=uuid.uuid4().hex, mission=mission)["id"]
        self.path = f"/bots/{self.id}"
        for tool in ("shell", "edit"):
            api.post("/rules/", bot=self.id, effect="allow", tool=tool)
        api.post("/rules/", bot=self.id, effect="ask", tool="shell", match={"command": "tee *"})
        api.ask("PUT", f"{self.path}/computer/files/?path=journal", content=jobs.JOURNAL_END)
        self.hook = api.post("/routines/", bot=self.id, name="hook", instruction="Read.", hook=True)
        # Posts have an order only if each is accepted before the next is sent.
        self.posting = threading.Lock()
        self.app = self.person = None

    def use_chat_app(self, app, person):
        self.app, self.person = app, person
        self.api.post(f"{self.path}/chat-apps/", kind=app.kind, **app.tokens)
        app.write(person, f"{app.prefix}start {self.api.post('/me/pairing-codes/')['code']}")

    def run(self):
        try:
            for kind in self.first:
                self.have_done([kind])
            while not (self.stopping.is_set() or self.stuck):
                joined = self.random.choices(JOINABLE, k=self.random.randrange(2))
                self.have_done([*joined, self.random.choice(LAST)])
            self.see_out()  # A fault may have posted to its hook.
            self.wait_until(lambda: all(map(self.app.shown, jobs.replies_to(self.accepted))))
        except Exception as error:
            self.crash = error

    def have_done(self, kinds):
        decision = self.random.choice(["allow", "allow", "deny"])
        # The pause lets a second message join at any round, and faults find calls parked.
        pause_seconds = self.random.uniform(0, 2)
        for kind in kinds:
            self.order(kind)
            time.sleep(pause_seconds)
        self.see_out(decision, pause_seconds)

    def see_out(self, decision="allow", pause_seconds=0):
        began = time.monotonic()
        while unfinished := self.unfinished():
            if time.monotonic() - began > PATIENCE_SECONDS:
                self.stuck += unfinished
                return
            self.attend(decision, pause_seconds)
            time.sleep(POLL_SECONDS)
        self.longest_seconds = max(self.longest_seconds, time.monotonic() - began)

    def order(self, kind):
        if kind == "burst":
            self.burst(self.random.randint(2, MAX_BURST_POSTS))
            return
        job = f"{kind}{next(self.numbers)}"
        if kind in jobs.FROM_A_CHAT:
            self.write_in_chat(job)
        else:
            (self.schedule if kind in jobs.SCHEDULED else self.send)(job)
        self.accepted.append(job)
        if kind == "parkedrun":
            self.write_while_parked()

    def burst(self, posts):
        with self.posting:
            for _ in range(posts):
                job = f"post{next(self.numbers)}"
                post = {"content": jobs.order(job), "headers": {"Idempotency-Key": job}}
                self.insist("POST", self.hook["hook_url"], **post).raise_for_status()
                self.accepted.append(job)

    def write_while_parked(self):
        """The message must be answered, and must leave the run's approval standing."""
        began = time.monotonic()
        while not self.newest(f"/approvals/?bot={self.id}&state=pending&"):
            if time.monotonic() - began > PATIENCE_SECONDS or not self.unfinished():
                return
            time.sleep(POLL_SECONDS)
        self.order("bubbles")
        while talking := [turn for turn in self.open_turns() if not turn["routine"]]:
            if time.monotonic() - began > PATIENCE_SECONDS:
                self.stuck += talking
                return
            time.sleep(POLL_SECONDS)

    def send(self, job):
        message = {"json": {"text": jobs.order(job)}, "headers": {"Idempotency-Key": job}}
        self.insist("POST", f"{self.path}/messages/", **message).raise_for_status()

    def write_in_chat(self, job):
        """It is written once, whatever is down. Arriving late, it would withdraw an approval."""
        self.app.write(self.person, order := jobs.order(job))
        self.wait_until(lambda: order in [row["text"] for row in self.rows()])

    def rows(self):
        time.sleep(POLL_SECONDS)
        return self.newest(f"{self.path}/thread/?", size=100)

    def press(self, approval, decision):
        """Again at each look, since Slack drops a press while nobody is connected."""
        for card in self.app.shown(jobs.STEP.findall(str(approval["arguments"]))[0]):
            if button := card.buttons.get(decision.capitalize()):
                self.app.press(self.person, card, data=button)

    def wait_until(self, condition):
        """The checker reports what never came."""
        with suppress(AssertionError):
            until(condition, "the chat app", PATIENCE_SECONDS)

    def schedule(self, job):
        """A post that got no answer may have been taken, so look before each new try."""
        while not any(routine["name"] == job for routine in self.routines()):
            at = datetime.now(UTC) + timedelta(seconds=ROUTINE_SECONDS)
            routine = {"bot": self.id, "name": job, "instruction": jobs.order(job), "at": str(at)}
            self.attempt("POST", "/routines/", json=routine)

    def routines(self):
        return self.newest(f"/routines/?bot={self.id}&")

    def unfinished(self):
        due = [routine for routine in self.routines() if routine["next_run_at"]]
        hook = self.insist("GET", f"/routines/{self.hook['id']}/").raise_for_status().json()
        return due or [hook] * bool(hook["waiting_posts"]) or self.open_turns()

    def open_turns(self):
        return [one for one in self.newest(f"{self.path}/turns/?") if one["state"] != "done"]

    def attend(self, decision, pause_seconds):
        for item in self.insist("GET", "/inbox/").json()["results"]:
            # The checker reports a failed turn, so nobody retries it.
            if item["bot"] != self.id or item["kind"] == "turn_failed":
                continue
            time.sleep(pause_seconds)
            if item["kind"] == "approval":
                path, body = f"/approvals/{item['id']}/decide/", {"decision": decision}
                self.decisions.setdefault(item["id"], decision)
                if "pressed" in str(item["subject"]["arguments"]):
                    self.press(item["subject"], decision)
                    continue
            else:
                answer = jobs.sequel(item["subject"]["text"].partition(".")[0], "answer")
                path, body = f"/rows/{item['id']}/answer/", {"text": jobs.order(answer)}
            # 409: an earlier try was taken, and its reply was lost.
            if (response := self.insist("POST", path, json=body)).status_code != 409:
                response.raise_for_status()

    def newest(self, path, size=25):
        response = self.insist("GET", f"{path}ordering=-created_at&page_size={size}")
        return response.raise_for_status().json()["results"]

    def insist(self, method, path, **options):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (response := self.attempt(method, path, **options)) is None:
            assert time.monotonic() < deadline, f"{method} {path} is never answered"
            time.sleep(POLL_SECONDS)
        return response

    def attempt(self, method, path, **options):
        try:
            response = self.api.http.request(method, path, **options)
        except httpx2.TransportError:
            return None
        if response.status_code == 500:
            self.server_errors.append(f"{method} {path}")
        return None if response.is_server_error else response
