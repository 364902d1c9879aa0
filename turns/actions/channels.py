"""Channels: threads that an owner shares with several bots, where `@name` addresses one."""

import re
from collections.abc import Sequence

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from turns.actions.colleagues import wake_colleague
from turns.actions.thread import hear, sent_before, validate_text
from turns.base import prompts
from turns.base.text import clip, quoted
from turns.engine.ending import end_turn
from turns.events.lock import owner_lock
from turns.events.log import announce
from turns.models import Bot, Channel, Membership, Row, StopReason, Turn
from turns.secrets import vault

HISTORY_ROWS = 200
HISTORY_CHARS = 20_000
HISTORY_ROW_CHARS = 8000


def create_channel(owner: User, name: str, members: Sequence[Bot]) -> Channel:
    update_channel(channel := Channel(owner=owner), name, members, by=owner)
    return channel


def update_channel(
    channel: Channel, name: str | None = None, members: Sequence[Bot] | None = None, *, by: User
) -> None:
    if members is not None and {bot.owner_id for bot in members} != {channel.owner_id}:
        raise ValidationError({"members": "Name one or more of your own bots."})
    with owner_lock(channel.owner_id):
        if name is not None:
            channel.name = name.strip()
            channel.clean_fields()
            channel.save()
        if members is not None:
            channel.members.set(members)
            _end_turns_of_outsiders(channel, by)


def delete_channel(channel: Channel, *, by: User) -> None:
    with owner_lock(channel.owner_id):
        channel.members.clear()
        _end_turns_of_outsiders(channel, by)
        channel.delete()


def leave_channels(bot: Bot, *, by: User) -> None:
    for channel in bot.channels.all():
        channel.members.remove(bot)
        _end_turns_of_outsiders(channel, by)


def _end_turns_of_outsiders(channel: Channel, by: User) -> None:
    """A bot that has left would go on writing there. So would one that its children woke."""
    outsiders = Turn.objects.filter(bot__owner_id=channel.owner_id).exclude(bot__channels=channel)
    going = outsiders.unfinished().order_by("-created_at")
    while turn := (going.filter(channel=channel) | going.filter(parent__channel=channel)).first():
        end_turn(turn, StopReason.CANCELLED, by=by, report=False)


def send_to_channel(channel: Channel, text: str, idempotency_key: str = "", *, by: User) -> Row:
    """Accept the owner's message, and put it before the bots that it addresses."""
    validate_text(text)
    with owner_lock(channel.owner_id):
        if first := sent_before(channel.rows.all(), idempotency_key):
            return first
        written = text  # Mentions are found in this, since a secret may equal a bot's name.
        for bot in channel.members.all():
            text = vault.masked(bot, text)
        row = channel.rows.create(
            kind=Row.Kind.USER, text=text, author=by, idempotency_key=idempotency_key
        )
        turns: list[Turn] = []
        for member in _addressed(row, written):
            told = f"{text}\n{_setting(member, row)}"
            turns.append(hear(member.bot, told, row, by, channel.pk))
            _mark_shown(member, row)
        if turns:  # A row can name only one of the turns that read it.
            row.change(turn=turns[0], first_turn_ids=[str(turn.pk) for turn in turns])
        announce(channel.owner_id, row)
    return row


def wake_addressed(row: Row) -> None:
    """A bot's `@name` is a message to another bot, and counts toward the same limit."""
    if not (row.channel_id and row.turn):
        return
    for member in _addressed(row, row.text):
        told = f"{_line(row)}\n{_setting(member, row)}"
        if wake_colleague(row.turn, member.bot, told, row.channel_id):
            _mark_shown(member, row)


def _addressed(row: Row, text: str) -> list[Membership]:
    memberships = Membership.objects.filter(channel=row.channel_id).select_related("bot", "channel")
    members = {member.bot.name.casefold(): member for member in memberships}
    # Longest first, since a name may hold spaces and begin with another.
    names = "|".join(map(re.escape, sorted(members, key=len, reverse=True)))
    found = re.findall(rf"(?<!\w)@({names})(?!-?\w)", text.casefold()) if members else []
    return [members[name] for name in dict.fromkeys(found) if members[name].bot_id != row.bot_id]


def _setting(member: Membership, row: Row) -> str:
    """Tell the bot where it is, and what was said there since it was last shown."""
    unseen = member.channel.rows.exclude(pk=row.pk).exclude(bot=member.bot)
    if member.shown_until:
        unseen = unseen.filter(created_at__gt=member.shown_until)
    history, room = list[str](), HISTORY_CHARS
    for earlier in unseen.select_related("bot").order_by("-created_at")[:HISTORY_ROWS]:
        line = _line(earlier)
        if (room := room - len(line)) < 0:
            break
        history.insert(0, line)
    return prompts.render(
        "channel",
        channel=member.channel,
        others=[bot.name for bot in member.channel.members.exclude(pk=member.bot_id)],
        history="\n".join(history),
        left_out=unseen.count() - len(history),
    )


def _line(row: Row) -> str:
    author = f"The bot {row.bot.name}" if row.bot else "The owner"
    return f"{author} wrote:\n{clip(quoted(row.text), HISTORY_ROW_CHARS)}"


def _mark_shown(member: Membership, row: Row) -> None:
    member.shown_until = row.created_at
    member.save(update_fields=["shown_until"])
