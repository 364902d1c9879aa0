"""Ask a model, within the caps, and count what it cost."""

from importlib import import_module
from typing import Any

from policy.plumbing.waiting import Check, never, pause
from turns.base.text import to_json
from turns.llm.caps import require_budget
from turns.llm.errors import AccountError, Unavailable
from turns.llm.metering import meter
from turns.llm.replies import Reply
from turns.models import Turn

MAX_PAUSE_SECONDS = 5


def send(body: bytes, model: str, owner_id: int, turn: Turn | None, check: Check) -> Reply:
    """Return a whole reply, for the caller to meter. One that breaks off is metered here."""
    if turn and turn.bot.scripted:
        raise AccountError("This bot follows a script, and has no model to ask.")
    require_budget(owner_id, turn)
    reply = Reply(model)
    try:
        # The SDK takes a second to import, and most commands never ask a model.
        import_module("turns.llm.client").stream(body, reply, check)
    except BaseException:
        meter(reply, owner_id, turn)
        raise
    return reply


def ask(
    request: dict[str, Any],
    owner_id: int,
    turn: Turn | None = None,
    check: Check = never,
    *,
    attempts: int = 3,
) -> Reply:
    """Make a request other than the planner's: a summary, a search or a grounding."""
    body = to_json({**request, "stream": True}).encode()
    while True:
        try:
            reply = send(body, request["model"], owner_id, turn, check)
        except Unavailable as error:
            attempts -= 1
            if not attempts or error.retry_after_seconds > MAX_PAUSE_SECONDS:
                raise
            pause(max(error.retry_after_seconds, 1 / attempts), check)
        else:
            meter(reply, owner_id, turn)
            return reply
