"""Beat's schedule, and a scheduler that runs it in beat's own process.

The sweep is what rescues a server whose Redis is empty or whose slots are all taken, so it must
depend on neither.
"""

import threading
from collections.abc import Callable
from typing import Any

from celery.beat import ScheduleEntry, Scheduler
from django.conf import settings

from botsite.operations import broker
from botsite.sign_on.chores import unpair_lapsed
from policy.plumbing.threads import start_once
from policy.plumbing.waiting import release_connection
from turns import chores

EVERY_SECONDS = {
    chores.recover_turns: settings.SWEEP_SECONDS,
    chores.stop_abandoned_commands: settings.SWEEP_SECONDS,
    chores.close_connector_sessions: settings.SWEEP_SECONDS,
    chores.tend_guests: settings.SWEEP_SECONDS,
    chores.lapse_control: settings.SWEEP_SECONDS,
    chores.fire_routines: settings.SWEEP_SECONDS,
    chores.cancel_overdue_waits: settings.SWEEP_SECONDS,
    chores.deliver_notifications: settings.SWEEP_SECONDS,
    chores.run_chat_apps: settings.SWEEP_SECONDS,
    chores.send_reminders: min(60, settings.REMINDER_SECONDS),
    chores.file_artifacts: settings.SWEEP_SECONDS,
    chores.remove_orphans: settings.SWEEP_SECONDS,
    chores.expire: 3600,
    unpair_lapsed: 600,
    broker.mark_beat: settings.SWEEP_SECONDS,
}


class ChoreScheduler(Scheduler):
    # Celery would connect to the broker for this before every entry.
    producer: Any = None

    def setup_schedule(self) -> None:
        self.wakers = {chore.name: threading.Event() for chore in EVERY_SECONDS}
        for chore, seconds in EVERY_SECONDS.items():
            self.apply_entry(self.add(name=chore.name, task=chore.name, schedule=float(seconds)))

    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        """Wake the chore's thread. If a fault has ended that, start another."""
        name = str(entry.task)
        self.wakers[name].set()
        start_once(name, _repeat, self.app.tasks[name], self.wakers[name])


def _repeat(chore: Callable[[], object], waker: threading.Event) -> None:
    """One thread does every run, since opening SQLite costs more than an idle chore does."""
    while waker.wait():
        waker.clear()
        chore()
        release_connection()
