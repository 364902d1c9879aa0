"""The faults. Each does its harm, arranges its own end, and returns whether it struck anything."""

import signal
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import redis

from tests.chaos.rig import NAMES
from tests.harness.waiting import until

STRIKE_SECONDS = 20
SIGNALS = {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}
# What becomes of the model's next replies.
BAD_REPLIES = {
    "overloaded": [{"status": 529}, {"status": 500}] * 2,
    "rate-limited": [{"status": 429, "retry_after": 2}] * 2,
    "stream-breaks": [{"break_stream": "close"}, {"break_stream": "error"}],
    "cut-short": [{"stop_reason": "max_tokens"}],
    "stalls": [{"delay": 6}],
}
POINTS = [
    *(("worker", point) for point in ("replied", "writing", "recorded")),
    *(
        ("worker", f"{point}-{tool}")
        for point in ("started", "ran")
        for tool in ("shell", "edit", "send_to_user")
    ),
    *((role, point) for role in ("serve", "beat") for point in ("writing", "recorded")),
    *(("beat", point) for point in ("received", "sent")),
]


def signal_process(role, harm, run, random):
    name = random.choice(NAMES[role])
    run.rig.wait_for(name)
    run.rig.processes[name].send_signal(SIGNALS[harm])
    return follow_up(name, harm, run, random)


def set_trap(role, point, harm, run, random):
    run.rig.arm(role, point, SIGNALS[harm])
    if point == "received":  # Chats may be quiet for longer than a trap waits.
        chat_redelivery(run, random)
    name = run.rig.caught(STRIKE_SECONDS)
    return bool(name) and follow_up(name, harm, run, random)


def follow_up(name, harm, run, random):
    rig = run.rig
    if harm == "freeze":
        # Mostly for long enough that its turns go to another worker, and its locks are taken away.
        rig.thaw_after(name, rig.lease_seconds * random.uniform(0.8, 2.5))
        return True
    killed_at = datetime.now(UTC)
    rig.restart(name)
    if name in NAMES["guesthost"]:
        run.reboots.append((killed_at, datetime.now(UTC)))
    return True


def drain_worker(run, random):
    name = random.choice(NAMES["worker"])
    run.rig.wait_for(name)
    if status := run.rig.restart(name, signal.SIGTERM):
        run.mishaps.append(f"{name} was drained, and exited with {status}")
    return True


def empty_redis(run, random):
    with redis.Redis(port=run.rig.redis_port, host="127.0.0.1") as client:
        return client.flushall()


def kill_redis(run, random):
    run.rig.stop("redis")
    time.sleep(random.uniform(0, 3))
    run.rig.start("redis")
    return True


def restart_postgres(mode, run, random):
    run.rig.postgres.stop(mode)
    time.sleep(random.uniform(0, 3))
    run.rig.postgres.start()
    return True


def cut_ssh(run, random):
    with suppress(AssertionError):
        return until(run.rig.cut_ssh, "a connection", STRIKE_SECONDS)
    return False


def spoil_replies(changes, run, random):
    faults = random.choice(run.owners).planner.faults
    faults.extend(changes)
    with suppress(AssertionError):
        until(lambda: len(faults) < len(changes), "a request", STRIKE_SECONDS)
        return True
    faults.clear()
    return False


def long_outage(run, random):
    """The model refuses a bot's runs. Their outage is backdated, so that hours take seconds."""
    owner = random.choice(run.owners)
    planner, hours = owner.planner, random.uniform(1, 20)
    planner.is_down = True
    try:
        owner.burst(random.randint(1, 3))
        with suppress(AssertionError):
            until(partial(run.rig.backdate_outage, owner.id, hours), "a retry", STRIKE_SECONDS)
            refusals = planner.refusals
            return until(lambda: planner.refusals > refusals, "another", 2 * STRIKE_SECONDS)
        return False
    finally:
        planner.is_down = False


def chat_outage(run, random):
    """Both services fail and drop their sockets, and Slack gives up what it could not deliver."""
    sockets = [socket for owner in run.owners for socket in getattr(owner.app, "sockets", [])]
    for server in run.rig.chat_servers:
        server.is_down = True
    for socket in sockets:
        socket.close()
    time.sleep(random.uniform(1, 3))
    for owner in run.owners:
        if owner.app.kind == "slack":
            owner.app.unconfirmed.clear()
    for server in run.rig.chat_servers:
        server.is_down = False
    return True


def chat_redelivery(run, random):
    for owner in run.owners:
        owner.app.deliver_again()
    return True


def fill_disk(run, random):
    with run.rig.full_disk() as has_refused:
        time.sleep(run.rig.lease_seconds * random.uniform(0.2, 1.5))
        return has_refused()


FAULTS = {
    **{f"{harm} {role}": partial(signal_process, role, harm) for role in NAMES for harm in SIGNALS},
    **{
        f"{harm} {role} at {point}": partial(set_trap, role, point, harm)
        for role, point in POINTS
        for harm in SIGNALS
    },
    "drain worker": drain_worker,
    "empty redis": empty_redis,
    "kill redis": kill_redis,
    "crash postgres": partial(restart_postgres, "immediate"),
    "restart postgres": partial(restart_postgres, "fast"),
    "cut ssh": cut_ssh,
    "fill disk": fill_disk,
    "chat outage": chat_outage,
    "chat redelivery": chat_redelivery,
    "model long-outage": long_outage,
    **{f"model {name}": partial(spoil_replies, bad) for name, bad in BAD_REPLIES.items()},
}
# Traps come in many kinds, so these are dealt more than once.
COMMON = [
    *("empty redis", "kill redis", "crash postgres", "cut ssh", "cut ssh", "kill guesthost"),
    *("fill disk", "model long-outage", "chat outage"),
]


def deal(random):
    """Yield every kind of fault in a shuffled order, again and again."""
    while True:
        deck = [*FAULTS, *COMMON * 2]
        random.shuffle(deck)
        yield from deck
