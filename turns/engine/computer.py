"""What a turn needs of its bot's computer, apart from the tools."""

import logging
from datetime import timedelta
from typing import Any

from django.utils import timezone

from guests import change_sets, egress, files, jobs, lifecycle
from guests.errors import GuestError, WakeFailed
from guests.models import Guest
from policy.decide import Verdict
from turns.base.errors import CallFailed
from turns.calls.tool import LiveCall, Needs, Result, Tool
from turns.engine import snapshots, tasks, transitions
from turns.engine.lease import Lease
from turns.events.lock import owner_lock
from turns.events.log import note_activity
from turns.models import Approval, Attachment, Bot, Call, Turn

logger = logging.getLogger(__name__)

# By then the guest has ended the command itself, since no timeout is longer.
STOP_PATIENCE = timedelta(seconds=jobs.MAX_SECONDS)
STALE = (
    "This call was not run: while it waited, the computer restarted or the owner used the desktop. "
    "Look at the screen again."
)


def wake(lease: Lease) -> None:
    """Wake the guest, or put the cause in the activity feed and raise it."""
    turn = lease.turn
    transitions.claim(lease)
    try:
        lifecycle.wake(turn.bot.guest, lease.check_or_drain)
    except WakeFailed as error:
        transitions.note_wake_failed(lease, str(error))
        raise
    if turn.wake_failed:
        transitions.note_awake(lease)


def prepare_for(
    lease: Lease, live: LiveCall, tool: Tool, arguments: Any, approval: Approval | None
) -> dict[str, Any]:
    """Make the computer ready for a call. Return what it is judged by besides its arguments."""
    if tool.needs == Needs.DESKTOP:
        tasks.require_desktop(live.turn)
    if tool.needs_computer(arguments):
        wake(lease)
    if approval and approval.screen and approval.screen != _screen_of(live.guest):
        raise CallFailed(STALE)
    facts = tool.facts(live, arguments)
    if approval and approval.facts != facts:
        raise CallFailed("This call was not run: the page changed while it waited. Look again.")
    return facts


def approval_for(live: LiveCall, tool: Tool, facts: dict[str, Any], verdict: Verdict) -> Approval:
    """Return an unsaved approval, with what `prepare_for` needs to tell that it has gone stale."""
    return Approval(
        bot=live.bot,
        turn=live.turn,
        call=live.record,
        reason=(live.record.arguments.get("reason") or "") if tool.takes_reason else "",
        ceiling=verdict.reason if verdict.ceiling else "",
        facts=facts,
        screen=_screen_of(live.guest) if tool.needs == Needs.DESKTOP else "",
    )


def with_blocked_hosts(live: LiveCall, result: Result) -> Result:
    hosts = egress.refused_since(live.guest, live.record.started_at or timezone.now())
    if not hosts:
        return result
    return result.plus(
        f"[server] Your computer was not allowed to reach {', '.join(hosts[:20])}. "
        "The owner can allow a host from their inbox."
    )


def deliver_attachments(lease: Lease) -> list[str]:
    """Put the owner's files in the guest. Return what the model should know of any that failed."""
    bot, problems = lease.turn.bot, []
    for attachment in Attachment.objects.filter(undelivered=True, row__bot=bot):
        try:
            if lease.turn.wake_failed:
                raise GuestError("The computer could not be woken.")
            what = f"{attachment.path} was attached meanwhile."
            change_sets.before_other_work(bot.guest, what, lease.check_or_drain)
            with attachment.file.open("rb") as source:
                files.write(bot.guest, attachment.path, source, check=lease.check_or_drain)
        except (GuestError, FileNotFoundError) as error:
            problems.append(f"[server] {attachment.path} has not been delivered yet. {error}")
        else:
            attachment.change(undelivered=False)
    return problems


def _screen_of(guest: Guest) -> str:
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
        snapshots.close_ended_turns()


def _report_unstopped(call: Call, error: GuestError) -> None:
    turn = call.turn
    with owner_lock(turn.bot.owner_id):
        if Turn.objects.filter(pk=turn.pk).exclude(activity__kind="stop_failed").exists():
            detail = f"A command may still be running, until its timeout. {error}"
            note_activity(turn.bot, "stop_failed", detail, turn)
