"""Writing to a thread: people's messages and answers, and the bot's rows."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.files import File
from django.db.models import QuerySet

from guests.errors import TooLarge
from turns import access
from turns.actions import attachments
from turns.base.errors import Conflict
from turns.base.text import quoted, storable
from turns.calls import results
from turns.calls.tool import Result
from turns.context import people
from turns.engine import askers, queueing, requests, transitions
from turns.engine.ending import end_turn
from turns.events import outbox
from turns.events.lock import owner_lock
from turns.events.log import announce
from turns.models import Attachment, Bot, Call, Cause, Role, Row, StopReason, Turn
from turns.secrets import vault

MESSAGE_CHARS = 32_000


def validate_text(text: str, *, required: bool = True) -> None:
    if required and not text.strip():
        raise ValidationError({"text": "Write something first."})
    if len(text) > MESSAGE_CHARS:
        raise ValidationError({"text": f"A message has at most {MESSAGE_CHARS:,} characters."})
    if storable(text) != text:
        raise ValidationError({"text": "Text must not hold NUL or half of a surrogate pair."})


def send_message(
    bot: Bot, text: str = "", files: Sequence[File] = (), idempotency_key: str = "", *, by: User
) -> Row:
    """Accept a person's message. Once this returns, no crash can lose it."""
    access.require_role(by, bot, Role.MEMBER)
    validate_text(text, required=not files)
    _validate_files(bot, files)
    stored = [attachments.store(file, file.name or "") for file in files]
    return accept_message(bot, text, stored, idempotency_key, by=by)


def accept_message(
    bot: Bot, text: str, stored: Sequence[Attachment], idempotency_key: str = "", *, by: User
) -> Row:
    """The part that waits on no storage, and so can be in a caller's transaction."""
    text = vault.masked(bot, text)
    with owner_lock(bot.owner_id):
        if first := sent_before(bot.rows.filter(author=by), idempotency_key):
            return first
        if bot.rows.blocking().exists():
            raise Conflict("The bot is waiting for an answer. Answer or dismiss that first.")
        row = Row.objects.create(
            bot=bot, kind=Row.Kind.USER, text=text, author=by, idempotency_key=idempotency_key
        )
        attachments.attach(row, stored)
        notes = [people.attached(by, bot, one) for one in stored]
        turn = hear(bot, "\n".join([people.message_from(by, bot, text), *notes]).strip(), row, by)
        row.change(turn=turn, first_turn_ids=[str(turn.pk)])
        announce(bot.owner_id, row)
    return row


def sent_before(rows: QuerySet[Row], idempotency_key: str) -> Row | None:
    return rows.filter(idempotency_key=idempotency_key).first() if idempotency_key else None


def _validate_files(bot: Bot, files: Sequence[File]) -> None:
    if files and not bot.guest.has_computer:
        raise ValidationError({"files": "This bot has no computer to put files on."})
    if len(files) > attachments.MAX_FILES:
        raise ValidationError({"files": f"A message has at most {attachments.MAX_FILES} files."})
    if any(file.size > attachments.MAX_BYTES for file in files):
        raise TooLarge("A file has at most 100 MB.")


def hear(bot: Bot, text: str, row: Row, by: User, channel_id: UUID | None = None) -> Turn:
    """Put a person's words before the bot. The caller holds the owner's lock."""
    # A request that was let in just before its user lost the bot gets the lock just after.
    access.require(by, bot, Role.MEMBER)
    asked_by = askers.of_person(by, bot)
    turn = queueing.deliver(
        bot, Cause.MESSAGE, text, channel_id=channel_id, row=row, by=by, asked_by=asked_by
    )
    if not access.may(by, bot, Role.APPROVER):
        turn.arrivals.filter(row=row).update(ends_grants=True)
    # An earlier message may be queued behind a turn that has begun since.
    if ahead := queueing.bring_forward(turn):
        end_turn(turn, StopReason.FINISHED)
        turn = ahead
    requests.interrupt(turn, by)
    return turn


def add_row(
    turn: Turn,
    kind: str,
    text: str,
    files: Sequence[Attachment] = (),
    call: Call | None = None,
    **fields: Any,
) -> Row:
    """Write the bot's row. One with a `call` awaits an answer, in the bot's own thread."""
    row = Row.objects.create(
        bot=turn.bot,
        channel_id=None if call else turn.channel_id,
        turn=turn,
        kind=kind,
        text=vault.masked(turn.bot, text),
        call=call,
        state=Row.State.OPEN if call else "",
        **fields,
    )
    attachments.attach(row, files)
    announce(turn.bot.owner_id, row)
    outbox.tell_of_row(row)
    if turn.lane:
        queueing.echo(row, f"[server] {_run_of(turn)} sent the owner this:\n{quoted(row.text)}")
    return row


def answer_row(
    row: Row,
    text: str | None = None,
    value: str | None = None,
    dismiss: bool = False,
    hosts: list[str] | None = None,
    *,
    by: User,
) -> None:
    """Answer a question with `text` or a secret request with `value`, or dismiss either."""
    if row.bot is None or row.call is None:
        raise Conflict("This row is not waiting for an answer.")
    bot, call = row.bot, row.call
    with owner_lock(bot.owner_id):
        gives_secret = row.kind == Row.Kind.SECRET_REQUEST and not dismiss
        access.require(by, bot, Role.OWNER if gives_secret else Role.MEMBER)
        row.refresh_from_db(fields=["state"])
        if row.state != Row.State.OPEN:
            raise Conflict(f"This has already been {row.state}.")
        answer, who = "", people.named(by, bot)
        if dismiss:
            told = f"{who} dismissed this without an answer. Go on without it if you can."
        elif gives_secret:
            hosts = row.hosts if hosts is None else hosts
            secret = vault.store_secret(bot, row.secret_name, value or "", hosts=hosts)
            told = f"The owner put this in your vault: {vault.describe(secret)}."
        else:
            validate_text(text or "")
            answer = vault.masked(bot, text or "")
            told = f"{who} answered:{people.words_of(by, bot, text or '')}"
        transitions.conclude_call(call, results.prepare(bot, Result(told)))
        state = Row.State.DISMISSED if dismiss else Row.State.ANSWERED
        requests.close_row(row, state, answer, by=by)
        turn = Turn.objects.get(pk=call.turn_id)
        if answer:
            askers.add(turn, askers.of_person(by, bot))
        if answer and not access.may(by, bot, Role.APPROVER):
            transitions.end_grants(turn)
        transitions.resume_with_answer(turn)
        if turn.lane and answer:
            heard = f"[server] {_run_of(turn)} asked, and got this answer. {who} answered:"
            queueing.echo(row, f"{heard}\n{quoted(answer)}")


def _run_of(turn: Turn) -> str:
    routine = turn.bot.routines.filter(pk=turn.lane).first()
    return f"A run of your routine {routine.name}" if routine else "A run of a routine of yours"
