"""What routines cost: .venv/bin/python -m scripts.benchmarks.routines"""

import argparse
import os
import statistics
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any

import django

from tests.harness.deployment import Deployment
from tests.harness.postgres import Postgres
from tests.harness.standin import StandIn
from tests.harness.waiting import until

FEW = 100
SWEEPS = 200
BOTS_FOR_AN_OWNER = 20
# The test harness shortens these. Empty, they are Botsite's defaults.
DEFAULT_TIMERS = {f"BOTSITE_{name}_SECONDS": "" for name in ("LEASE", "SWEEP", "MODEL_RETRY")}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--idle", type=int, default=10_000, help="routines that are not due")
    parser.add_argument("--due", type=int, default=500, help="routines due at the same moment")
    parser.add_argument("--sqlite", action="store_true", help="in place of PostgreSQL")
    return parser.parse_args()


def join(deployment: Deployment) -> None:
    """Make this process one of the deployment's, so that it can reach the same database."""
    os.environ.clear()
    os.environ.update(deployment.env, DJANGO_SETTINGS_MODULE="botsite.settings")
    django.setup()


def make_bots(count: int) -> list[Any]:
    from botsite.users import ensure_user
    from turns.actions.bots import create_bot

    owners = [ensure_user(f"owner{number}") for number in range(0, count, BOTS_FOR_AN_OWNER)]
    return [
        create_bot(owners[number // BOTS_FOR_AN_OWNER], name=f"bot{number}", provider="none")
        for number in range(count)
    ]


def add_routines(bots: list[Any], count: int, slot: datetime) -> list[Any]:
    from turns.models import Routine

    shared = {"instruction": "Go.", "timezone": "UTC", "wait_limit_minutes": 60}
    cron = f"{slot.minute} {slot.hour} * * *"
    return Routine.objects.bulk_create(
        Routine(bot=bots[n % len(bots)], name=f"r{n}", cron=cron, next_run_at=slot, **shared)
        for n in range(count)
    )


def sweep_ms() -> float:
    """The median time of beat's two chores that concern routines."""
    runs, times = import_module("turns.routines.runs"), []
    for _ in range(SWEEPS):
        began = time.perf_counter()
        runs.fire_due()
        runs.cancel_overdue_waits()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def measure_idle(bots: list[Any], many: int) -> None:
    later = datetime.now(UTC) + timedelta(hours=12)
    add_routines(bots, FEW, later)
    few_ms = sweep_ms()
    add_routines(bots, many - FEW, later)
    many_ms = sweep_ms()
    print(
        f"A sweep with nothing due: {few_ms:.2f} ms with {FEW} routines, "
        f"{many_ms:.2f} ms with {many:,} ({many_ms / few_ms:.2f}x)"
    )


def measure_crowd(deployment: Deployment, bots: list[Any]) -> None:
    from turns.models import Run, Turn

    for name in ("beat", "beat-2"):
        deployment.start(name)
    slot = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=10)
    routines = add_routines(bots, len(bots), slot)
    ended = Turn.objects.filter(state=Turn.State.DONE)
    until(lambda: time.sleep(1) or ended.count() >= len(bots), "every run to end", 600)
    assert all(deployment.processes[name].poll() is None for name in ("beat", "beat-2"))

    runs, turns = list(Run.objects.all()), list(Turn.objects.all())
    fired = Counter(run.routine_id for run in runs)
    once = sum(fired[routine.pk] == 1 for routine in routines)
    finished = sum(turn.stop_reason == "finished" for turn in turns)
    queued, started = max(run.created_at for run in runs), max(turn.started_at for turn in turns)
    print(
        f"{len(bots)} routines due at once, two beats: {once} ran exactly once, in {len(turns)} "
        f"turns of which {finished} finished.\nThe last was queued "
        f"{(queued - slot).total_seconds():.1f} s after its slot, and started "
        f"{(started - slot).total_seconds():.1f} s after it."
    )
    assert once == finished == len(turns) == len(bots), deployment.logs()


def main(options: argparse.Namespace) -> None:
    database = "SQLite" if options.sqlite else "PostgreSQL"
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}, {database}")
    with ExitStack() as stack:
        url = "" if options.sqlite else stack.enter_context(Postgres()).new_database()
        deployment = stack.enter_context(Deployment(StandIn(), DATABASE_URL=url, **DEFAULT_TIMERS))
        for name in ("beat", "serve", "guesthost"):
            deployment.stop(name)
        join(deployment)
        bots = make_bots(options.due)
        measure_idle(bots, options.idle)
        measure_crowd(deployment, bots)


if __name__ == "__main__":
    main(parse_options())
