"""Blocking work for a reader, which runs on the event loop that all readers share."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from django.db import connection

T = TypeVar("T")


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    """Not a pool's thread: links that hang would fill the pool, and hold up the process's exit."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work(*arguments))
        except Exception as error:
            result.set_exception(error)
        finally:
            connection.close()

    threading.Thread(target=run, name="chat-app", daemon=True).start()
    return await asyncio.wrap_future(result)
