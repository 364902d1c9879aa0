"""Run a coroutine from a worker's thread, in a way that can be given up at any moment."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from policy.plumbing.waiting import CHECK_SECONDS, Check, never, release_connection

T = TypeVar("T")

_lock = threading.Lock()
# By process, because a loop's thread does not survive a fork.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def shared_loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if (pid := os.getpid()) not in _loops:
            _loops[pid] = asyncio.new_event_loop()
            threading.Thread(target=_loops[pid].run_forever, name="loop", daemon=True).start()
        return _loops[pid]


def run(
    coroutine: Coroutine[Any, Any, T], check: Check = never, check_seconds: float = CHECK_SECONDS
) -> T:
    """Return the coroutine's result. If `check` raises, cancel it, which closes its sockets."""
    future = asyncio.run_coroutine_threadsafe(coroutine, shared_loop())
    # A bare lock is the cheapest thing to wait on, and hundreds of threads wait here.
    (pending := threading.Lock()).acquire()
    future.add_done_callback(lambda _: pending.release())
    try:
        release_connection()
        while not pending.acquire(timeout=check_seconds):
            check()
        return future.result()
    finally:
        future.cancel()
