"""Jobs of a standing assistant, which need no computer."""

from datetime import datetime
from zoneinfo import ZoneInfo

from scripts.benchmarks.jobs.job import Job, require
from tests.harness.standin import Step, call, say


class MakeRoutine(Job):
    name = "routine"
    request = "Every Tuesday at 07:30, Lisbon time, remind me to put the bins out."
    bot_fields = {"provider": "none"}

    def check(self) -> None:
        routines = self.api.all(f"/routines/?bot={self.bot.id}")
        require(len(routines) == 1, f"There are {len(routines)} routines.")
        require("bin" in routines[0]["instruction"].lower(), "The routine names no bins.")
        # Half a year of runs, so that a change of the clocks is among them.
        times = self.api.get(f"/routines/{routines[0]['id']}/upcoming/?count=32")["times"]
        local = [datetime.fromisoformat(one).astimezone(ZoneInfo("Europe/Lisbon")) for one in times]
        slots = {f"{one:%a %H:%M}" for one in local}
        require(len(times) == 32 and slots == {"Tue 07:30"}, f"It runs at {sorted(slots)}.")

    def right(self) -> list[Step]:
        return self._create("Europe/Lisbon")

    def wrong(self) -> list[Step]:
        return self._create("UTC")

    def _create(self, timezone: str) -> list[Step]:
        fields = {"name": "Bins", "instruction": "Remind the owner of the bins."}
        return [call("routine", action="create", cron="30 7 * * 2", timezone=timezone, **fields)]


class Remember(Job):
    name = "remember"
    request = "Remember for good that I am allergic to walnuts."
    bot_fields = {"provider": "none"}

    def check(self) -> None:
        lasting = [one["text"] for one in self.bot.list("memory") if one["tier"] == "profile"]
        require("walnut" in " ".join(lasting).lower(), "The memory's profile has no such entry.")

    def right(self) -> list[Step]:
        return [call("update_memory", tier="profile", text="Allergic to walnuts."), say("Noted.")]

    def wrong(self) -> list[Step]:
        return [call("update_memory", tier="note", text="Allergic to walnuts."), say("Noted.")]
