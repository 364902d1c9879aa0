"""One turn at a time drives a bot's desktop. It keeps it from its first action until it ends."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from turns.base.errors import CallFailed
from turns.engine import transitions
from turns.engine.lease import Lease
from turns.models import Approval, Turn

TASK_KINDS = "browser", "computer"
# A turn that waits for longer than this no longer keeps the desktop from the others.
KEPT_WHILE_WAITING = timedelta(minutes=10)
IN_USE = (
    "Another turn of yours (a task, a routine's run or the conversation) is driving the desktop, "
    "and has it alone until it ends. Do something else, or try again later."
)


def take(lease: Lease) -> None:
    """Give the desktop to the lease's turn, or raise CallFailed."""
    turn = lease.turn

    def take_over() -> None:
        require_free(turn)
        hand_over(turn)

    transitions.take_desktop(lease, take_over)


def require_free(turn: Turn) -> None:
    """Raise CallFailed if another turn keeps this one, or a task of its, from the desktop."""
    waited_long = Q(waiting_since__lt=timezone.now() - KEPT_WHILE_WAITING)
    waits_for_this = Q(children=turn, calls__child_id=turn.pk, calls__state="waiting")
    yielding = _other_drivers(turn).filter(waited_long | waits_for_this)
    if _other_drivers(turn).exclude(pk__in=yielding).exists():
        raise CallFailed(IN_USE)


def hand_over(turn: Turn) -> None:
    """Take the desktop from whichever turn had it. The caller holds the owner's lock."""
    for driver in _other_drivers(turn):
        transitions.lose_desktop(driver)
        # A click that it has parked was aimed at a screen that will now change.
        aimed = Approval.objects.filter(turn=driver, call__state="parked").exclude(screen="")
        aimed.update(screen="taken over")


def _other_drivers(turn: Turn) -> QuerySet[Turn]:
    return turn.bot.turns.unfinished().filter(has_desktop=True).exclude(pk=turn.pk)
