"""A short run, and proof that the checker notices when a safeguard is gone."""

import signal
from contextlib import nullcontext
from itertools import cycle, islice
from random import Random

import pytest

from tests.chaos import checker
from tests.chaos.faults import FAULTS, deal
from tests.chaos.owner import Owner
from tests.chaos.planner import Planner
from tests.chaos.run import Run
from tests.harness.waiting import until

# One of each family.
SHORT_RUN = [
    "kill worker at ran-shell",
    "model stream-breaks",
    "empty redis",
    "freeze serve at writing",
    "cut ssh",
    "freeze worker at writing",
    "kill beat at received",
    "chat outage",
    "fill disk",
    "model long-outage",
    "crash postgres",
    "model overloaded",
    "kill guesthost",
    "kill serve at recorded",
    "freeze worker at replied",
]


def test_nothing_is_lost_repeated_forgotten_or_stuck(rig):
    run = Run(rig, seed=1).suffer(cycle(SHORT_RUN), len(SHORT_RUN))
    assert run.broken == [], rig.logs()
    figures = run.figures()
    counted = "messages", "commands", "bubbles", "approvals", "children", "routines", "recoveries"
    counted += "parked runs", "hook posts", "chat messages", "approvals in a chat"
    assert [name for name in counted if not figures[name]] == []


def promises_broken_by_a_frozen_worker(rig, kind, point):
    """Freeze a worker there until another has finished the job, and then let it go on."""
    rig.heal()
    owner = Owner(rig.user("owner0"), Planner(), Random(0))
    (over := rig.folder / "thawed-step-over").unlink(missing_ok=True)
    rig.arm("worker", point, signal.SIGSTOP)
    owner.order(kind)
    frozen = rig.processes[rig.caught(seconds=120)]
    try:
        owner.see_out()
    finally:
        frozen.send_signal(signal.SIGCONT)
    until(over.exists, "the frozen step to end")
    broken = {promise for promise, _ in checker.check(checker.gather(owner, reboots=[]))}
    owner.api.ask("DELETE", f"{owner.path}/")
    return broken


@pytest.mark.parametrize("is_off", [False, True], ids=["on", "off"])
@pytest.mark.parametrize(
    ("safeguard", "kind", "point"),
    [("job-lock", "command", "ran-shell"), ("fencing", "answer", "ran-send_to_user")],
)
def test_an_effect_is_seen_to_repeat_only_without_its_safeguard(
    rig, model, safeguard, kind, point, is_off
):
    with rig.without(safeguard) if is_off else nullcontext():
        broken = promises_broken_by_a_frozen_worker(rig, kind, point)
    if is_off:
        assert checker.REPEATED in broken
        model.refused.clear()  # An unfenced worker also spoils the transcript.
    else:
        assert broken == set()


def test_the_seed_fixes_the_faults_and_a_long_run_has_every_kind():
    first, again, other = (list(islice(deal(Random(seed)), 200)) for seed in (1, 1, 2))
    assert first == again != other
    assert set(first) == set(FAULTS)
