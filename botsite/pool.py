"""The threads that a worker runs its steps in."""

from typing import Any

from celery.concurrency.thread import TaskPool
from celery.worker import state


class Pool(TaskPool):
    """A full worker stops reading from Redis, and Celery would look again only a second later."""

    hub: Any = None
    was_full = False

    def register_with_event_loop(self, loop: Any) -> None:
        self.hub = loop

    def on_apply(self, *arguments: Any, **options: Any) -> Any:
        self.was_full |= len(state.reserved_requests) >= self.num_processes
        result = super().on_apply(*arguments, **options)
        result.f.add_done_callback(self._wake_event_loop)
        return result

    def _wake_event_loop(self, _: object) -> None:
        if self.was_full:
            self.was_full = False
            self.hub.call_soon(lambda: None)
