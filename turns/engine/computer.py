"""What a turn needs of its bot's computer, apart from the tools."""

import logging
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from typing import Any

from django.db.models import TextField, Value
from django.db.models.functions import Replace
from django.utils import timezone

from guests import change_sets, egress, files, jobs, lifecycle
from guests.desktop.elements import Element, Sighting
from guests.errors import Exists, GuestError, WakeFailed
from guests.models import Guest, State
from policy.decide import Verdict
from turns.base.errors import CallFailed
from turns.base.storage import file_storage
from turns.calls.tool import BUILT_IN, LiveCall, Needs, Recovery, Result, Tool
from turns.context import artifacts, pictures
from turns.engine import desktop, snapshots, transitions
from turns.engine.lease import Lease
from turns.events.lock import owner_lock
from turns.events.log import note_activity
from turns.models import Approval, Arrival, Attachment, Bot, Call, Turn
from turns.models.files import inbox_paths

logger = logging.getLogger(__name__)

# By then the guest has ended the command itself, since no timeout is longer.
STOP_PATIENCE = timedelta(seconds=jobs.MAX_SECONDS)
MAX_NAMES = 1000
STALE = (
    "This call was not run: while it waited, the computer restarted, or the owner or another "
    "turn used the desktop. Look at the screen again."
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
    if not live.recovered and tool.changes_computer(arguments):
        _require_no_failure(lease.loaded.calls)
    if tool.needs == Needs.DESKTOP and tool.after_crash == Recovery.REPEAT:  # It only looks.
        desktop.require_free(live.turn)
    elif tool.needs == Needs.DESKTOP:
        desktop.take(lease)
    if tool.needs_computer(arguments):
        wake(lease)
    if approval and approval.screen and approval.screen != _screen_of(live.guest):
        raise CallFailed(STALE)
    facts = live.facts = tool.facts(live, arguments)
    # A server of the guest's own may have been started meanwhile, which changes only `outside`.
    if approval and approval.facts not in (facts, facts | {"outside": True}):
        raise CallFailed("This call was not run: the page changed while it waited. Look again.")
    if approval and approval.elements:
        live.approved = Sighting([Element(**one) for one in approval.elements], None, approval.pins)
    return facts


def _require_no_failure(calls: list[Call]) -> None:
    """A reply's later steps were written on the assumption that its earlier ones would work."""
    for call in calls:
        tool = BUILT_IN.get(call.tool)
        if call.state == Call.State.FAILED and tool and tool.needs != Needs.NOTHING:
            raise CallFailed(
                f"This call was not run, since the {call.tool} call before it failed. "
                "Repeat it if it is still right."
            )


def approval_for(live: LiveCall, tool: Tool, arguments: Any, verdict: Verdict) -> Approval:
    """Return an unsaved approval, with what `prepare_for` needs to tell that it has gone stale.

    It raises for a call whose element cannot be found, which nobody need be asked about.
    """
    seen = tool.sight(live, arguments) or Sighting([], None)
    live.record.element = " onto ".join(map(str, seen.elements))
    return Approval(
        bot=live.bot,
        turn=live.turn,
        call=live.record,
        reason=(live.record.arguments.get("reason") or "") if tool.takes_reason else "",
        ceiling=verdict.reason if verdict.ceiling else "",
        approvers=verdict.approvers,
        facts=live.facts,
        elements=[element.model_dump() for element in seen.elements],
        pins=seen.pins,
        picture=artifacts.store(live.bot, *pictures.fit(seen.picture)).id if seen.picture else "",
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
    turn, problems = lease.turn, list[str]()
    if turn.parent_id or turn.lane:  # They belong to messages, which only the conversation reads.
        return problems
    for attachment in Attachment.objects.filter(undelivered=True, row__bot=turn.bot):
        try:
            if turn.wake_failed:
                raise GuestError("The computer could not be woken.")
            what = f"{attachment.path} was attached meanwhile."
            with change_sets.other_work(turn.bot.guest, what, lease.check_or_drain):
                path = _write_new_file(lease, attachment)
        except (GuestError, FileNotFoundError) as error:
            problems.append(f"[server] {attachment.path} has not been delivered yet. {error}")
        else:
            transitions.store(lease, partial(_mark_delivered, turn, attachment, path))
    return problems


def _write_new_file(lease: Lease, attachment: Attachment) -> str:
    """Return where it went: under another name, if a file has the one that was chosen."""
    others = Attachment.objects.filter(row__bot=lease.turn.bot).exclude(pk=attachment.pk)
    for path in chain([attachment.path], islice(inbox_paths(attachment.name), 1, MAX_NAMES)):
        if not others.filter(path=path).exists():
            with suppress(Exists), file_storage(), attachment.file.open("rb") as source:
                guest = lease.turn.bot.guest
                files.write(guest, path, source, replace=False, check=lease.check_or_drain)
                return path
    raise GuestError("~/Inbox has too many files of that name.")


def _mark_delivered(turn: Turn, attachment: Attachment, path: str) -> None:
    Attachment.objects.filter(pk=attachment.pk).update(undelivered=False, path=path)
    if path == attachment.path:
        return
    named, placed = (Value(f"attached {one} (") for one in (attachment.path, path))
    unread = Arrival.objects.filter(row=attachment.row_id)
    if not unread.update(text=Replace("text", named, placed, output_field=TextField())):
        moved = f"[server] {attachment.path} was taken, so the attached file is at {path}."
        Arrival.objects.create(bot=turn.bot, turn=turn, text=moved)


def screen_is_gone(approval: Approval) -> bool:
    """Whether `prepare_for` would refuse the call as stale. A guest that sleeps has to restart."""
    guest = approval.bot.guest
    changed = guest.state != State.RUNNING or approval.screen != _screen_of(guest)
    return bool(approval.screen) and changed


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
