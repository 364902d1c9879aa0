"""A bot's thread, a channel's, and the inbox."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from botsite.console.cards import Card, cards_of
from botsite.console.pages import Visit, bot_of, channel_of, id_in, page, signed_in
from turns.base.text import storable
from turns.models import Approval, Bot, Channel, Row, StopReason, Turn
from turns.models.thread import RowQuerySet

PAGE_ROWS = 40
SEARCH_CHARS = 200
# A row that a search found is shown with this many after it.
FOLLOWING_ROWS = 10
SETTLED_APPROVALS = 3
RECENT_TURNS = 24
PAUSE = timedelta(minutes=5)


@dataclass(frozen=True)
class Shown:
    """A row, and how it stands to the one above it."""

    row: Row
    above: Row | None

    @property
    def starts_day(self) -> bool:
        day = timezone.localdate(self.row.created_at)
        return self.above is None or timezone.localdate(self.above.created_at) != day

    @property
    def starts_run(self) -> bool:
        return (
            self.above is None
            or self.starts_day
            or _speaker(self.above) != _speaker(self.row)
            or self.row.created_at - self.above.created_at > PAUSE
        )


def _speaker(row: Row) -> UUID | None:
    return None if row.kind == Row.Kind.USER else row.bot_id


@signed_in
def bot_thread(request: Visit, bot_id: UUID) -> HttpResponse:
    bot = bot_of(request, bot_id)
    rows = _window(request, bot.rows.filter(channel=None))
    if "before" in request.GET:
        return render(request, "console/parts/rows.html", rows)
    _mark_read(request, bot, rows["rows"])
    return page(
        request,
        "bot_thread",
        bot=bot,
        blocked=bot.rows.blocking().exists(),
        cards=cards_of(Approval.objects.filter(bot=bot)),
        **_work(rows["rows"], bot=bot),
        **rows,
    )


@signed_in
def channel_thread(request: Visit, channel_id: UUID) -> HttpResponse:
    channel = channel_of(request, channel_id)
    rows = _window(request, channel.rows.all())
    if "before" in request.GET:
        return render(request, "console/parts/rows.html", rows)
    _mark_read(request, channel, rows["rows"])
    asked_here = Q(turn__channel=channel) | Q(turn__parent__channel=channel)
    return page(
        request,
        "channel_thread",
        channel=channel,
        members=channel.members.order_by("name"),
        cards=cards_of(Approval.objects.filter(asked_here)),
        **_work(rows["rows"], channel=channel),
        **rows,
    )


@signed_in
def inbox(request: Visit) -> HttpResponse:
    return page(request, "inbox", cards=cards_of(Approval.objects.owned_by(request.user)))


def _window(request: Visit, thread: RowQuerySet) -> dict[str, Any]:
    """One page of rows: the newest, or those that `q`, `before` or `at` ask for."""
    search = storable(request.GET.get("q", "")).strip()[:SEARCH_CHARS]
    rows = thread.containing(search) if search else thread
    if before := id_in(request, "before"):
        rows = rows.filter(created_at__lt=get_object_or_404(thread, pk=before).created_at)
    if at := id_in(request, "at"):
        later = thread.filter(created_at__gt=get_object_or_404(thread, pk=at).created_at)
        for beyond in later.order_by("created_at")[FOLLOWING_ROWS : FOLLOWING_ROWS + 1]:
            rows = rows.filter(created_at__lt=beyond.created_at)
    newest = rows.prefetch_related("bot", "files").order_by("-created_at")[: PAGE_ROWS + 1]
    found = list(newest)[::-1]
    shown = [Shown(row, above) for row, above in zip(found, [None, *found], strict=False)]
    return {
        "rows": shown[-PAGE_ROWS:],
        "has_older": len(found) > PAGE_ROWS,
        "search": search,
        "at": at,
    }


def _mark_read(request: Visit, thread: Bot | Channel, rows: list[Shown]) -> None:
    """Only if its end is shown, in a tab that is in sight."""
    in_sight = not request.GET and request.headers.get("X-Refresh") != "hidden"
    if in_sight and rows and rows[-1].row.created_at != thread.read_at:
        thread.change(read_at=rows[-1].row.created_at)


def _work(rows: list[Shown], **place: Any) -> dict[str, Any]:
    """The turns in progress, what was settled since the last row, and endings that were bad."""
    # With a join, SQLite reads all of a bot's turns to find the unfinished ones.
    mine = Turn.objects.filter(**place).shown().prefetch_related("bot")
    unfinished = mine.unfinished().oldest_first()
    recent = list(mine.top_level().order_by("-created_at")[:RECENT_TURNS])
    settled = Approval.objects.filter(turn__in=unfinished + recent[:1], settled_at__isnull=False)
    if rows:
        settled = settled.filter(settled_at__gt=rows[-1].row.created_at)
    latest = settled.select_related("call").order_by("-settled_at")[:SETTLED_APPROVALS]
    return {
        "turns": unfinished,
        "last_turn": recent[0] if recent else None,
        "settled": [Card(approval) for approval in latest][::-1],
        "failures": _failures(recent),
    }


def _failures(newest_first: list[Turn]) -> list[Turn]:
    """Each bot's last bad ending stays until another turn is asked for."""
    by_bot = {
        turn.bot_id: turn
        for turn in reversed(newest_first)
        if turn.stop_reason != StopReason.FINISHED
        and turn.ended_at
        and turn.ended_at >= newest_first[0].created_at
    }
    return list(by_bot.values())
