"""What a turn needs of its bot's computer, apart from the tools."""

import logging
from datetime import timedelta

from django.utils import timezone

from guests import files, jobs, lifecycle
from guests.errors import GuestError, WakeFailed
from guests.models import Guest
from turns.engine.lease import Lease
from turns.events.lock import owner_lock
from turns.events.log import note_activity
from turns.models import Attachment, Bot, Call, Turn

logger = logging.getLogger(__name__)

# By then the guest has ended the command itself, since no timeout is longer.
STOP_PATIENCE = timedelta(seconds=jobs.MAX_SECONDS)


def wake(lease: Lease) -> None:
    """Wake the guest, or put the cause in the activity feed and raise it."""
    turn = lease.turn
    lease.claim()
    try:
        lifecycle.wake(turn.bot.guest, lease.check_or_let_go)
    except WakeFailed as error:
        with lease.write(wake_failed=True):
            note_activity(turn.bot, "wake_failed", str(error), turn)
        raise
    if turn.wake_failed:
        with lease.write(announces=False, wake_failed=False):
            pass


def deliver_attachments(lease: Lease) -> list[str]:
    """Put the owner's files in the guest. Return what the model should know of any that failed."""
    bot, problems = lease.turn.bot, []
    for attachment in Attachment.objects.filter(undelivered=True, row__bot=bot):
        try:
            if lease.turn.wake_failed:
                raise GuestError("The computer could not be woken.")
            lease.claim()
            with attachment.file.open("rb") as source:
                files.write(bot.guest, attachment.path, source, check=lease.check_or_let_go)
        except (GuestError, FileNotFoundError) as error:
            problems.append(f"[server] {attachment.path} has not been delivered yet. {error}")
        else:
            attachment.change(undelivered=False)
    return problems


def screen_of(guest: Guest) -> str:
    """Return something that differs once the screen may no longer be the one that was seen."""
    return f"{guest.boot}/{guest.control_changes}"


def stop_abandoned_commands(bot: Bot | None = None) -> None:
    """End the commands of turns that have ended. Any that cannot be reached are tried again."""
    calls = Call.objects.filter(abandoned=True).select_related("turn__bot__guest")
    for call in calls.filter(turn__bot=bot) if bot else calls:
        try:
            jobs.stop(call.turn.bot.guest, str(call.pk))
        except GuestError as error:
            logger.warning(
                "A command of turn %s is not stopped yet: %s",
                call.turn_id,
                error,
                extra={"turn": call.turn_id},
            )
            _report_unstopped(call, error)
            if (call.started_at or call.created_at) > timezone.now() - STOP_PATIENCE:
                continue
        call.change(abandoned=False)


def _report_unstopped(call: Call, error: GuestError) -> None:
    turn = call.turn
    with owner_lock(turn.bot.owner_id):
        if Turn.objects.filter(pk=turn.pk).exclude(activity__kind="stop_failed").exists():
            detail = f"A command may still be running, until its timeout. {error}"
            note_activity(turn.bot, "stop_failed", detail, turn)
