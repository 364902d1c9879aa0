"""What a turn changed in its sandbox's home, and putting that back."""

import json

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone

from guests import change_sets
from guests.models import ChangeSet, FileChange, Provider, Step
from turns import access
from turns.base.errors import Conflict
from turns.base.text import clip
from turns.engine import queueing, snapshots
from turns.events.lock import owner_lock
from turns.events.log import announce, note_activity
from turns.models import Arrival, Bot, Call, Cause, StopReason, Turn
from turns.models.kinds import COMMAND_KIND

MAX_PATHS_TOLD = 20
MAX_PATH_CHARS_TOLD = 200


class Doubted(Conflict):
    """The undo would have been done with `force`. `undo.conflicts` names the files at stake."""

    def __init__(self, undo: ChangeSet) -> None:
        super().__init__(f"{undo.error} Nothing was undone. Set `force` to undo it anyway.")
        self.undo = undo


def changes_of(turn: Turn) -> ChangeSet | None:
    """Wait for the turn's last snapshot. None if the turn changed nothing."""
    if turn.bot.guest.provider != Provider.SANDBOX:
        raise Conflict("Changes are kept only for a sandbox, and this bot does not have one.")
    if turn.state != Turn.State.DONE:
        raise Conflict("This turn has not ended yet.")
    if turn.children.unfinished().filter(kind=COMMAND_KIND).exists():
        raise Conflict("A command of this turn is still running in the background.")
    snapshots.after_turn(turn)
    change_set = change_sets.when_closed(turn.pk)
    if change_set and change_set.step == Step.FAILED:
        raise Conflict(_failure(change_set))
    if change_set and change_set.step == Step.EXPIRED:
        raise Conflict("This turn's snapshots are no longer kept, so it cannot be undone.")
    return change_set


def undo_turn(turn: Turn, *, force: bool = False, by: User) -> ChangeSet | None:
    """Return the undo's own change set, whose id is also a turn's. None if nothing had changed."""
    access.require_to_take_over(by, turn.bot)
    if not (change_set := changes_of(turn)):
        return None
    undo = change_sets.undo(change_set, force=force, objection=objection_to(turn, change_set))
    if undo.step == Step.DOUBTED:
        raise Doubted(undo)
    if undo.step in (Step.REFUSED, Step.FAILED):
        raise Conflict(undo.error)
    # The guest host made that turn, and knows nothing of people.
    Turn.objects.filter(pk=undo.pk).update(started_by=by)
    return undo


def objection_to(turn: Turn, change_set: ChangeSet) -> str:
    """Return why this turn should not be undone without a second thought, if there is a reason."""
    sentences = []
    if overlap := change_set.overlap or _overlapping_turn(turn, change_set):
        sentences.append(
            "Other work on this computer overlapped this turn, so the changes may not all be "
            f"its own. {overlap}"
        )
    if turn.bot.turns.filter(state=Turn.State.RUNNING).exists():
        sentences.append("The bot is working now, and an undo restarts its computer.")
    return " ".join(sentences)


def _overlapping_turn(turn: Turn, change_set: ChangeSet) -> str:
    """A turn that only waited meanwhile, or only read, did no work."""
    began_at, ended_at = change_set.began_at, change_set.ended_at
    others = turn.bot.turns.filter(Q(ended_at=None) | Q(ended_at__gt=began_at))
    others = others.exclude(parent=turn, kind=COMMAND_KIND)  # Its own, moved to the background.
    calls = Call.objects.filter(
        Q(finished_at=None) | Q(finished_at__gt=began_at),
        snapshots.changing_calls(turn.bot),
        turn__in=others,
        started_at__lt=ended_at,
    ).exclude(pk__in=turn.shown_calls())
    return f"Another turn used {call.tool} meanwhile." if (call := calls.first()) else ""


def undo_in_force(change_set: ChangeSet) -> ChangeSet | None:
    """The newest undo of this set, unless that has been undone itself."""
    done = change_set.undos.filter(step__in=[Step.CLOSED, Step.EXPIRED]).exclude(ended_at=None)
    undo = done.order_by("ended_at").last()
    return undo if undo and not undo_in_force(undo) else None


def record_undo(undo: ChangeSet) -> None:
    """Make the undo a turn, which can be undone like any other, and tell the bot."""
    assert undo.undoes_id
    if not (undone := Turn.objects.filter(pk=undo.undoes_id).first()):
        return
    bot = undone.bot
    with owner_lock(bot.owner_id):
        turn = Turn.objects.create(
            id=undo.pk,
            bot=bot,
            cause=Cause.UNDO,
            state=Turn.State.DONE,
            stop_reason=StopReason.FINISHED,
            detail=f"It put back what {_named(undone)} had changed.",
            started_at=undo.began_at,
            ended_at=timezone.now(),
            allowed_seconds=0,
        )
        announce(bot.owner_id, turn)
        _tell_bot(undone, _remark(undone, list(undo.files.order_by("created_at")[:MAX_PATHS_TOLD])))


def report_failure(change_set: ChangeSet) -> None:
    if bot := Bot.objects.filter(guest_id=change_set.guest_id).first():
        turn = bot.turns.filter(pk=change_set.undoes_id or change_set.pk).first()
        kind = "undo_failed" if change_set.undoes_id else "snapshot_failed"
        note_activity(bot, kind, _failure(change_set), turn)


def _failure(change_set: ChangeSet) -> str:
    if change_set.undoes_id:
        return f"An undo failed. {change_set.error}"
    return f"A snapshot failed, so this turn cannot be undone. {change_set.error}"


def _named(turn: Turn) -> str:
    moment = turn.created_at.astimezone(turn.bot.owner.account.zone)
    return f"the {'undo' if turn.cause == Cause.UNDO else 'turn'} of {moment:%Y-%m-%d %H:%M %Z}"


def _remark(undone: Turn, files: list[FileChange]) -> str:
    # Quoted, because whoever named a file could otherwise speak as the server.
    names = (json.dumps(clip(one.path, MAX_PATH_CHARS_TOLD), ensure_ascii=False) for one in files)
    listed = ", ".join(f"{one.change} {name}" for one, name in zip(files, names, strict=True))
    more = ", and perhaps more" if len(files) == MAX_PATHS_TOLD else ""
    return (
        f"[server] A person used undo on {_named(undone)}, which put the files that it changed "
        f"back as they were before it. The undo {listed}{more}. What was sent or pushed is not "
        "undone. Do not redo the work unless you are asked to."
    )


def _tell_bot(undone: Turn, text: str) -> None:
    """Turns under way hear at their next round, and the conversation when it next has a turn."""
    under_way = [turn for turn in undone.bot.turns.unfinished() if turn.is_opened]
    for turn in under_way:
        queueing.remark(turn, text)
    if not any(turn.context and turn.context.is_main for turn in under_way):
        Arrival.objects.create(bot=undone.bot, text=text)
