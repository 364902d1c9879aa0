"""What runs inside the deployment's processes. Files in CHAOS_FOLDER tell it what to do."""

import os
import signal
import sys
import threading
import uuid
from contextlib import suppress
from pathlib import Path

from celery import signals
from django.apps import AppConfig
from django.db.backends.signals import connection_created

from policy.plumbing.faults import traps

FOLDER = Path(os.environ["CHAOS_FOLDER"])
ROLE = sys.argv[1]

thawed = set()


def reach(point):
    """Renaming the trap claims it, so that it catches one process once."""
    with suppress(FileNotFoundError):
        sprung = (FOLDER / f"trap-{ROLE}-{point}").rename(FOLDER / f"sprung-{os.getpid()}")
        signal.raise_signal(int(sprung.read_text()))
        thawed.add(threading.get_ident())


def mark_step_over(**_):
    """From here on, the step that was frozen can do no more harm."""
    if threading.get_ident() in thawed:
        thawed.remove(threading.get_ident())
        (FOLDER / "thawed-step-over").touch()


def at_engine_point(name, turn):
    if name == "waiting":
        return
    if turn and any(FOLDER.glob(f"trap-{ROLE}-{name}-*")):
        for call in turn.calls.filter(state="started"):
            reach(f"{name}-{call.tool}")
    reach(name)


def before_publishing(**_):
    reach("recorded")


def mark_ready(**_):
    (FOLDER / f"ready-{os.getpid()}").touch()


def is_off(safeguard):
    return (FOLDER / f"without-{safeguard}").exists()


def add_switches():
    """Let a test take a safeguard away, to show that the checker notices."""
    from guests import jobs
    from turns.engine.lease import Lease
    from turns.models import Turn

    folder, fence = jobs._folder, Lease._update_turn

    def job_folder(guest, job_id):
        return folder(guest, uuid.uuid4().hex if is_off("job-lock") else job_id)

    def fence_or_not(lease, *arguments, **options):
        if is_off("fencing") and lease.hold:
            stored = Turn.objects.get(pk=lease.turn.pk)
            lease.turn.epoch = lease.hold.epoch = stored.epoch
            lease.turn.write_id = stored.write_id
        return fence(lease, *arguments, **options)

    jobs._folder, Lease._update_turn = job_folder, fence_or_not


class Inside(AppConfig):
    name = "tests.chaos"

    def ready(self):
        traps.append(at_engine_point)
        signals.before_task_publish.connect(before_publishing)
        signals.task_postrun.connect(mark_step_over)
        signals.worker_ready.connect(mark_ready)
        if ROLE == "worker":
            add_switches()
        else:  # A worker connects before it can take a signal.
            connection_created.connect(mark_ready)
