"""One run: owners keep their bots busy, faults strike, and the checker counts."""

import time
from collections import Counter
from datetime import UTC, datetime
from random import Random

from tests.chaos import checker, jobs
from tests.chaos.faults import FAULTS
from tests.chaos.owner import KINDS, Owner
from tests.chaos.planner import Planner, Summariser

MISHAPS = "other failures"
USERS = 2
MAX_PAUSE_SECONDS = 1


class Run:
    """The seed fixes the faults, their targets and the jobs. How they interleave is left open."""

    def __init__(self, rig, seed, bots=4):
        self.rig, self.seed = rig, seed
        rig.model.helper = Summariser()
        self.owners = [
            Owner(rig.user(f"owner{n % USERS}"), Planner(), Random(f"{seed} {n}"), KINDS[n::bots])
            for n in range(bots)
        ]
        for number, owner in enumerate(self.owners):
            server = rig.chat_servers[number % len(rig.chat_servers)]
            owner.use_chat_app(server.new_account(), person=100 * seed + number + 1)
        for owner in self.owners:
            owner.app.wait_for("You are paired")
            owner.api.post("/me/chat-places/", bot=owner.id, chat=None)
        self.struck, self.reboots, self.mishaps = Counter(), [], []
        self.evidence, self.broken = [], []

    def suffer(self, faults, count, log=print):
        """Go through `faults` until `count` have struck, let the work end, and check it."""
        for owner in self.owners:
            owner.start()
        for number, fault in enumerate(faults):
            random = Random(f"{self.seed} fault {number}")
            time.sleep(random.uniform(0, MAX_PAUSE_SECONDS))
            self._revive()
            struck = FAULTS[fault](self, random)
            self.struck[fault] += struck
            tally = self.struck.total() if struck else "missed"
            log(f"{datetime.now(UTC):%H:%M:%S} {tally:>6} {fault}")
            if self.struck.total() >= count or not all(one.is_alive() for one in self.owners):
                break
        self._settle()
        self.evidence = [checker.gather(owner, self.reboots) for owner in self.owners]
        for owner, evidence in zip(self.owners, self.evidence, strict=True):
            self.broken += [
                (promise, f"bot {owner.id}: {what}") for promise, what in checker.check(evidence)
            ]
            self.mishaps += [f"a chat app refused: {why}" for why in owner.app.refused]
            self.mishaps += [f"{request} got 500" for request in owner.server_errors]
            if owner.crash:
                self.mishaps.append(f"the owner of bot {owner.id} met {owner.crash!r}")
        self.mishaps += self.rig.bugs()
        self.broken += [(MISHAPS, what) for what in self.mishaps + self.rig.model.refused]
        return self

    def _revive(self):
        self.mishaps += [f"{name} exited by itself" for name in self.rig.revive()]

    def _settle(self):
        for owner in self.owners:
            owner.stopping.set()
        self.rig.heal()
        self._revive()
        for owner in self.owners:
            owner.join()

    def figures(self):
        def every(name):
            return [item for evidence in self.evidence for item in getattr(evidence, name)]

        broken = Counter(promise for promise, _ in self.broken)
        kinds = Counter(map(jobs.kind_of, every("accepted")))
        feeds = [owner.api.all(f"{owner.path}/activity/") for owner in self.owners]
        return {
            "faults": self.struck.total(),
            "messages": sum(row["kind"] == "user" for row in every("rows")),
            "commands": sum(call["tool"] == "shell" for call in every("calls")),
            "bubbles": sum(row["kind"] == "message" for row in every("rows")),
            "approvals": len(every("approvals")),
            "children": sum(bool(turn["parent"]) for turn in every("turns")),
            "routines": kinds["routine"] + kinds["parkedrun"],
            "parked runs": kinds["parkedrun"],
            "hook posts": kinds["post"],
            "chat messages": kinds["chat"] + kinds["pressed"],
            "approvals in a chat": kinds["pressed"],
            "chat posts sent twice": sum(len(e.chat) - len(set(e.chat)) for e in self.evidence),
            "recoveries": sum(one["kind"] == "recovered" for feed in feeds for one in feed),
            "outcomes unknown": sum(map(checker.in_doubt, every("calls"))),
            "longest wait, seconds": round(max(owner.longest_seconds for owner in self.owners)),
            **{promise: broken[promise] for promise in (*checker.PROMISES, MISHAPS)},
        }
