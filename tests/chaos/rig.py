"""A deployment with two of everything that can be doubled, on a PostgreSQL of its own."""

import os
import re
import signal
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psycopg

from policy.plumbing.full_disk import DISK_FULL
from tests.harness.deployment import Deployment
from tests.harness.postgres import Postgres
from tests.harness.slack import Slack
from tests.harness.telegram import Telegram
from tests.harness.waiting import until

READY_SECONDS = 120
BUG = re.compile(r"^.* ERROR (?:botsite|turns|guests|policy)\..*", re.MULTILINE)
NAMES = {
    "serve": ["serve"],
    "worker": ["worker", "worker-2"],
    "beat": ["beat", "beat-2"],
    "guesthost": ["guesthost", "guesthost-2"],
}
# Workers reach the first host's guests by Unix socket, and the second's through its relay.
SECOND_HOST = {"BOTSITE_GUEST_HOST_NAME": "second", "BOTSITE_GUEST_HOST_ADDRESS": "127.0.0.1"}


@contextmanager
def new_rig(model):
    with Postgres() as postgres, Rig(model, postgres) as rig:
        for name in ("worker-2", "beat-2", "guesthost-2"):
            rig.start(name)
        try:
            rig.heal()
            yield rig
        finally:
            rig.thaw_all()


class Rig(Deployment):
    def __init__(self, model, postgres):
        self.chat_servers = Telegram(), Slack()
        super().__init__(
            model,
            **{f"BOTSITE_{server.setting}": server.url for server in self.chat_servers},
            DATABASE_URL=postgres.new_database(),
            DJANGO_SETTINGS_MODULE="tests.chaos.settings",
            BOTSITE_MODEL_RETRY_SECONDS="120",
        )
        self.postgres = postgres
        self.folder = self.root / "chaos"
        self.folder.mkdir()
        self.env["CHAOS_FOLDER"] = str(self.folder)
        self.lease_seconds = float(self.env["BOTSITE_LEASE_SECONDS"])
        self.thaws = {}

    def migrate(self):
        super().migrate()
        self.execute(Path(__file__).with_name("full_disk.sql").read_text())

    def execute(self, statement, values=None):
        with psycopg.connect(self.env["DATABASE_URL"], autocommit=True) as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def full_disk(self):
        """Yield a function that says whether a write has been refused yet."""

        def count():
            return self.execute("SELECT nextval('chaos_refusals')")[0][0]

        before = count()
        self.execute("INSERT INTO chaos_disk VALUES (true)")
        try:
            yield lambda: count() > before + 1
        finally:
            self.execute("DELETE FROM chaos_disk")

    def backdate_outage(self, bot_id, hours):
        """Return the runs that were waiting for a retry. A new epoch makes workers reread them."""
        return self.execute(
            "UPDATE turns_turn SET failing_since = now() - %s * interval '1 hour', "
            "epoch = epoch + 1 WHERE bot_id = %s AND lane <> '' AND state = 'running' "
            "AND NOT leased AND failing_since IS NOT NULL RETURNING id",
            [hours, bot_id],
        )

    def start(self, name, *arguments, **settings):
        super().start(name, *arguments, **(SECOND_HOST if name == "guesthost-2" else settings))

    def arm(self, role, point, how):
        """The next process of that role to reach the point sends itself the signal."""
        # Written whole, so that no process finds it empty.
        (self.folder / "new").write_text(str(how.value))
        (self.folder / "new").rename(self.folder / f"trap-{role}-{point}")

    def caught(self, seconds):
        """Return the name of the process that the trap halted, or disarm it and return None."""
        with suppress(AssertionError):
            until(lambda: any(self.folder.glob("sprung-*")), "the trap", seconds)
        for trap in self.folder.glob("trap-*"):
            trap.unlink(missing_ok=True)
        for name, process in self.processes.items():
            if (sprung := self.folder / f"sprung-{process.pid}").exists():
                until(partial(self.has_halted, name), f"{name} to halt")
                sprung.unlink()
                return name

    def is_working(self, name):
        is_frozen = name in self.thaws and self.thaws[name].is_alive()
        return not is_frozen and (self.folder / f"ready-{self.processes[name].pid}").exists()

    def has_halted(self, name):
        return status_of(self.processes[name].pid)[0] in "TZ"

    def wait_for(self, name):
        def is_over():
            return self.is_working(name) or self.processes[name].poll() is not None

        until(is_over, f"{name} to be at work", READY_SECONDS)

    def restart(self, name, how=signal.SIGKILL):
        (self.folder / f"ready-{self.processes[name].pid}").unlink(missing_ok=True)
        status = self.stop(name, how)
        self.start(name)
        return status

    def thaw_after(self, name, seconds):
        thaw = self.processes[name].send_signal
        self.thaws[name] = threading.Timer(seconds, thaw, [signal.SIGCONT])
        self.thaws[name].start()

    def thaw_all(self):
        for thaw in self.thaws.values():
            thaw.join()

    def heal(self):
        for names in NAMES.values():
            for name in names:
                self.wait_for(name)

    def revive(self):
        """Start whatever died by itself, as a supervisor would, and return its names."""
        dead = [name for name, process in self.processes.items() if process.poll() is not None]
        for name in dead:
            self.restart(name)
        return dead

    def bugs(self):
        """The lines in which a process says that it met an exception that it did not expect."""
        logs = {log.stem: log.read_text(errors="replace") for log in self.root.glob("*.log")}
        lines = [f"{name}: {line}" for name, text in logs.items() for line in BUG.findall(text)]
        return [line for line in lines if DISK_FULL not in line]

    def cut_ssh(self):
        """Kill the sshd of each connection to this deployment's guests. False if there is none."""
        cut = False
        for name in NAMES["guesthost"]:
            for pid in descendants(self.processes[name].pid):
                with suppress(OSError):
                    if Path(f"/proc/{pid}/comm").read_text().startswith("sshd"):
                        os.kill(pid, signal.SIGKILL)
                        cut = True
        return cut

    @contextmanager
    def without(self, safeguard):
        switch = self.folder / f"without-{safeguard}"
        switch.touch()
        try:
            yield
        finally:
            switch.unlink()


def status_of(pid):
    """Return the process's state and its parent's id."""
    state, parent, *_ = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return state, int(parent)


def descendants(pid):
    children = defaultdict(list)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            children[status_of(process.name)[1]].append(int(process.name))
    found = children[pid]
    for one in found:
        found += children[one]
    return found
