"""A bot's thread, a channel's, and the inbox."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from botsite.console.cards import cards_of
from botsite.console.marks import marks_between
from botsite.console.pages import Visit, bot_of, channel_of, id_in, page, signed_in
from botsite.console.rights import rights_on
from turns import access
from turns.base.text import storable
from turns.models import Bot, Channel, Role, Row
from turns.models.approvals import ApprovalQuerySet
from turns.models.thread import RowQuerySet
from turns.models.turns import TurnQuerySet

PAGE_ROWS = 40
SEARCH_CHARS = 200
# A row that a search found is shown with this many after it.
FOLLOWING_ROWS = 10
PAUSE = timedelta(minutes=5)


@dataclass(frozen=True)
class Shown:
    """A row, and how it stands to the one above it."""

    row: Row
    above: Row | None

    @property
    def created_at(self) -> datetime:
        return self.row.created_at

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


def _speaker(row: Any) -> tuple[UUID, str] | int | None:
    """A routine's run speaks apart from the conversation."""
    return row.author_id if row.kind == Row.Kind.USER else (row.bot_id, row.lane or "")


@signed_in
def bot_thread(request: Visit, bot_id: UUID) -> HttpResponse:
    bot = bot_of(request, bot_id, Role.READER)
    turns = access.turns_of(request.user).filter(bot=bot)
    approvals = access.approvals_of(request.user).filter(bot=bot)
    # Of the work for a channel, others see only a call that waits for them to settle it.
    in_sight = approvals.filter(
        Exists(turns.filter(pk=Coalesce(OuterRef("turn__parent"), OuterRef("turn"))))
    )
    rows = _window(request, bot.rows.filter(channel=None), turns, in_sight)
    if "before" in request.GET:
        return render(request, "console/parts/rows.html", rows)
    _mark_read(request, bot, rows["rows"])
    return page(
        request,
        "bot_thread",
        bot=bot,
        blocked=bot.rows.blocking().values_list("kind", flat=True)[:1],
        cards=cards_of(approvals if rights_on(request, bot.pk).approve else in_sight),
        **_work(turns),
        **rows,
    )


@signed_in
def channel_thread(request: Visit, channel_id: UUID) -> HttpResponse:
    channel = channel_of(request, channel_id)
    turns = channel.turns.all()
    approvals = access.approvals_of(request.user).filter(
        Q(turn__channel=channel) | Q(turn__parent__channel=channel)
    )
    rows = _window(request, channel.rows.all(), turns, approvals)
    if "before" in request.GET:
        return render(request, "console/parts/rows.html", rows | {"channel": channel})
    _mark_read(request, channel, rows["rows"])
    return page(
        request,
        "channel_thread",
        channel=channel,
        members=channel.members.order_by("name"),
        cards=cards_of(approvals),
        **_work(turns),
        **rows,
    )


@signed_in
def inbox(request: Visit) -> HttpResponse:
    theirs = access.approvals_of(request.user, Role.APPROVER).exclude(settled_by=request.user)
    return page(request, "inbox", cards=cards_of(theirs))


def _window(
    request: Visit, thread: RowQuerySet, turns: TurnQuerySet, approvals: ApprovalQuerySet
) -> dict[str, Any]:
    """One page of rows: the newest, or those that `q`, `before` or `at` ask for."""
    search = storable(request.GET.get("q", "")).strip()[:SEARCH_CHARS]
    rows = thread.containing(search) if search else thread
    end = None
    if before := id_in(request, "before"):
        end = get_object_or_404(thread, pk=before).created_at
    if at := id_in(request, "at"):
        later = thread.filter(created_at__gt=get_object_or_404(thread, pk=at).created_at)
        for beyond in later.order_by("created_at")[FOLLOWING_ROWS : FOLLOWING_ROWS + 1]:
            end = beyond.created_at
    rows = rows.filter(created_at__lt=end) if end else rows
    newest = rows.for_clients().prefetch_related("bot").order_by("-created_at")
    found = list(newest.annotate(lane=F("turn__lane"))[: PAGE_ROWS + 1])[::-1]
    shown = [Shown(row, above) for row, above in zip(found, [None, *found], strict=False)]
    shown, has_older = shown[-PAGE_ROWS:], len(found) > PAGE_ROWS
    # What came before a page's first row belongs to the page above it.
    start = shown[0].created_at if has_older else None
    marks = [] if search else marks_between(turns, approvals, start, end)
    return {
        "rows": shown,
        "timeline": sorted([*shown, *marks], key=attrgetter("created_at")),
        "has_older": has_older,
        "is_past": bool(before),
        "search": search,
        "at": at,
    }


def _mark_read(request: Visit, thread: Bot | Channel, rows: list[Shown]) -> None:
    """Only if its end is shown, in a tab that is in sight."""
    in_sight = not request.GET and request.headers.get("X-Refresh") != "hidden"
    if not (in_sight and rows):
        return
    read_at = rows[-1].row.created_at
    if isinstance(thread, Channel):
        if thread.read_at != read_at:
            thread.change(read_at=read_at)
    elif not thread.read_marks.filter(user=request.user, read_at=read_at).exists():
        thread.read_marks.update_or_create(user=request.user, defaults={"read_at": read_at})


def _work(turns: TurnQuerySet) -> dict[str, Any]:
    # With a join, SQLite reads all of a bot's turns to find the unfinished ones.
    mine = turns.shown().prefetch_related("bot")
    return {
        "turns": mine.unfinished().oldest_first(),
        "last_turn": mine.top_level().order_by("-created_at").first(),
    }
