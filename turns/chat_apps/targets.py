"""Which chats hear of a turn's work. A group hears nothing of what was asked elsewhere."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone

from turns.chat_apps import cards
from turns.chat_apps.services import SERVICES
from turns.engine.queueing import REPORTS
from turns.events import outbox
from turns.models import (
    Arrival,
    Cause,
    Chat,
    ChatLink,
    ChatPlace,
    ChatPost,
    Role,
    Row,
    StopReason,
    Turn,
)

WITHHELD = (
    "The bot is also working on something that was written elsewhere, so it does not answer here. "
    "Look in your direct chat with it, or in the console."
)


@dataclass
class Target:
    """A chat, and the person on whose role it depends that the chat is told."""

    link: ChatLink
    address: str
    thread: str = ""
    chat: Chat | None = None
    user: User | None = None
    role: str = ""

    def has_heard(self, topic: str) -> bool:
        return self.link.posts.filter(address=self.address, topic=topic).exists()

    def post(self, topic: str, **content: Any) -> None:
        ChatPost.objects.create(**vars(self), topic=topic, **content)

    def say(self, topic: str, text: str, **card: Any) -> None:
        """Long text takes several posts, of which the last is the card or has the link."""
        room = SERVICES[self.link.kind].max_chars - (cards.STATE_CHARS if "row" in card else 0)
        pieces = list(cards.split(text, room))
        for piece in pieces[:-1]:
            self.post(topic, text=piece)
        for piece in pieces[-1:]:
            self.post(topic, text=piece, **card)


def page_of(link: ChatLink) -> str:
    return f"/bots/{link.bot_id}/"


def hearers(
    link: ChatLink, turn: Turn | None, event: str = "", channel_id: UUID | None = None
) -> list[Target]:
    """The chats that asked for the turn's work, and the places of those who hear of `event`."""
    people = outbox.audience(link.bot, event, channel_id) if event else User.objects.none()
    if channel_id:  # It is for the owner alone, whoever else is in their chosen group.
        return [one for one in places(link, people, Role.OWNER) if one.chat and one.chat.pairing]
    theirs = places(link, people, outbox.EVENTS[event][1]) if event else []
    if turn is None:
        return theirs
    work = Work(link, turn)
    asking, topic = work.askers(), f"withheld:{turn.pk}"
    for target in asking:
        if work.is_closed_to(target) and not target.has_heard(topic):
            target.say(topic, WITHHELD, page=page_of(link))
    return work.keep_private(asking) + (theirs if turn.lane else work.keep_private(theirs))


def places(link: ChatLink, people: QuerySet[User], role: str) -> list[Target]:
    chosen = ChatPlace.objects.filter(bot=link.bot, chat__link=link, user__in=people)
    return [
        Target(link, place.chat.address, "", place.chat, place.user, role)
        for place in chosen.select_related("chat", "user")
        if place.chat
    ]


@dataclass
class Work:
    """The messages and answers that a turn works on."""

    link: ChatLink
    turn: Turn

    def askers(self) -> list[Target]:
        updates = self.link.updates.filter(self._related("row__")).exclude(chat=None)
        updates = updates.exclude(row__in=self._unread)
        newest_first = updates.select_related("chat", "row").defer("content").order_by("-pk")
        return [
            Target(self.link, one.address, one.thread, one.chat, user, Role.READER)
            for one in newest_first
            if one.row and (user := one.row.author or one.row.answered_by)
        ]

    def keep_private(self, targets: list[Target]) -> list[Target]:
        """A group that must not hear gives way to its person's direct chat, if they have one."""
        kept = []
        for target in targets:
            if not self.is_closed_to(target):
                kept.append(target)
            elif chat := self.link.chats.filter(pairing__user=target.user).last():
                kept.append(replace(target, address=chat.address, thread="", chat=chat))
        return kept

    def is_closed_to(self, target: Target) -> bool:
        """A group has people with no role, so it hears only of work that is all its own."""
        if not (target.chat and target.chat.is_group):
            return False
        from_there = self.link.updates.filter(chat=target.chat).exclude(row=None).values("row")
        rows = Row.objects.filter(self._related(), turn__bot__owner=self.link.bot.owner_id)
        elsewhere = rows.exclude(pk__in=self._unread).exclude(pk__in=from_there)
        answers = elsewhere.exclude(answer="").values_list("answer", "options")
        return (
            bool((self.turn.parent or self.turn).channel_id)
            or self._began_with_other_work()
            or elsewhere.filter(kind=Row.Kind.USER).exists()
            or any(answer not in options for answer, options in answers)
        )

    @property
    def _unread(self) -> QuerySet[Any]:
        waiting = Arrival.objects.filter(bot=self.turn.bot_id).exclude(turn=None)
        return waiting.exclude(row=None).values("row")

    @cached_property
    def _first_message(self) -> Row | None:
        read = self.turn.rows.filter(kind=Row.Kind.USER).exclude(pk__in=self._unread)
        return read.order_by("created_at").first()

    def _related(self, row: str = "") -> Q:
        related = Q(**{f"{row}turn__in": [self.turn.pk, *self._parents]})
        if self._first_message:
            return related
        # A task, a report or a retry goes on with what an earlier turn was asked.
        return related | Q(**{f"{row}turn__origin": self.turn.origin})

    @cached_property
    def _parents(self) -> list[UUID]:
        """Its own, or those of the tasks whose reports it got, since a report joins any turn."""
        turn = self.turn
        if turn.parent_id or turn.lane:
            return [turn.parent_id] if turn.parent_id else []
        tasks = Turn.objects.filter(bot=turn.bot_id, lane="", parent__channel=turn.channel_id)
        tasks = tasks.exclude(parent=None).exclude(stop_reason=StopReason.CANCELLED)
        parents = tasks.order_by("-ended_at").values_list("parent", flat=True)
        found = list(
            parents.filter(ended_at__range=(turn.created_at, turn.ended_at or timezone.now()))
        )
        if turn.cause in REPORTS:
            found += parents.filter(ended_at__lt=turn.created_at)[:1]
        return found

    def _began_with_other_work(self) -> bool:
        """A message that joins a turn replaces its origin, so whose work that was is unknown."""
        turn, first = self.turn, self._first_message
        if first is None or turn.cause in REPORTS:
            return False
        return turn.cause != Cause.MESSAGE or first.created_at > turn.created_at
