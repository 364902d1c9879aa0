"""The Computer tab: the desktop, the files, and the timeline of calls."""

import posixpath
import zlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from botsite.console.cards import as_text, gist_of
from botsite.console.pages import Visit, bot_of, id_in, page, signed_in
from guests import files, lifecycle
from guests.desktop.control import is_awake
from guests.errors import GuestError
from turns import access
from turns.base.text import clip
from turns.models import Call, Role, Row, Turn

PAGE_TURNS = 15
PAGE_CALLS = 30
PAGE_ACTIVITY = 20
ARGUMENT_CHARS = 4000
LISTED_FILES = 1000


@dataclass(frozen=True)
class Step:
    call: Call

    @property
    def arguments(self) -> list[tuple[str, str]]:
        given = self.call.arguments.items()
        return [(name, clip(as_text(value), ARGUMENT_CHARS)) for name, value in given]

    @property
    def gist(self) -> str:
        return gist_of(self.call.arguments, self.call.element)

    @property
    def preview(self) -> str:
        """Less the line that gives the model a picture's id: here the picture itself is shown."""
        result, picture = self.call.result, self.call.picture
        return result.rpartition("\n")[0] if picture and result.endswith(f"{picture}.") else result

    @property
    def seconds(self) -> float | None:
        started, finished = self.call.started_at, self.call.finished_at
        return (finished - started).total_seconds() if started and finished else None


@signed_in
def computer(request: Visit, bot_id: UUID) -> HttpResponse:
    bot = bot_of(request, bot_id, Role.READER)
    asked = Row.objects.filter(turn=OuterRef("pk"), kind=Row.Kind.USER).order_by("created_at")
    top_level = access.turns_of(request.user).filter(bot=bot).top_level()
    titled = top_level.annotate(asked=Subquery(asked.values("text")[:1]))
    turns = _page_of(request, titled, PAGE_TURNS)
    _note_progress(turns.items)
    if "before" in request.GET:
        return render(request, "console/parts/turns.html", {"turns": turns})
    newest = turns.items[0] if turns.items else None
    activity = access.activity_of(request.user).filter(bot=bot).exclude(kind="task_progress")
    return page(
        request,
        "computer",
        bot=bot,
        guest=bot.guest,
        is_awake=is_awake(bot.guest),
        may_take_over=access.may_take_over(request.user, bot),
        has_viewer=settings.NOVNC.exists(),
        activity=activity.select_related("turn").order_by("-created_at")[:PAGE_ACTIVITY],
        turns=turns,
        newest=newest,
        **(_steps(request, newest) if newest else {}),
    )


def _note_progress(turns: list[Any]) -> None:
    """Give each turn a `tasks_progress`, which changes whenever one of its tasks moves on."""
    tasks = Turn.objects.filter(parent__in=turns).values_list("parent", "state", "round", "phase")
    progress = defaultdict(list)
    for parent_id, *place in sorted(tasks):
        progress[parent_id].append(place)
    for turn in turns:
        turn.tasks_progress = zlib.crc32(str(progress[turn.pk]).encode())


@signed_in
def steps(request: Visit, turn_id: UUID) -> HttpResponse:
    turn = get_object_or_404(access.turns_of(request.user), pk=turn_id)
    template = "calls" if "before" in request.GET else "steps"
    return render(request, f"console/parts/{template}.html", _steps(request, turn))


def _steps(request: Visit, turn: Turn) -> dict[str, Any]:
    calls = _page_of(request, turn.shown_calls(), PAGE_CALLS)
    return {
        "turn": turn,
        "steps": [Step(call) for call in reversed(calls.items)],
        "earlier": calls.last_id,
        "children": access.turns_of(request.user).filter(parent=turn).order_by("created_at"),
    }


@dataclass(frozen=True)
class Newest:
    items: list[Any]
    # Set if there are older ones, to ask for as `before`.
    last_id: UUID | None


def _page_of(request: Visit, records: Any, size: int) -> Newest:
    if before := id_in(request, "before"):
        records = records.filter(created_at__lt=get_object_or_404(records, pk=before).created_at)
    found = list(records.order_by("-created_at")[: size + 1])
    return Newest(found[:size], found[size - 1].pk if len(found) > size else None)


@signed_in
def folder(request: Visit, bot_id: UUID) -> HttpResponse:
    bot = bot_of(request, bot_id, Role.APPROVER)
    path = posixpath.normpath(request.GET.get("path") or "~")
    parts = path.split("/")
    crumbs = [(name, "/".join(parts[: depth + 1])) for depth, name in enumerate(parts)]
    context: dict[str, Any] = {"bot": bot, "path": path, "crumbs": crumbs}
    context["may_take_over"] = access.may_take_over(request.user, bot)
    try:
        if request.GET.get("wake") != "false":
            lifecycle.wake(bot.guest)
        elif not is_awake(bot.guest):
            return HttpResponse(status=204)
        entries = sorted(files.listing(bot.guest, path), key=_folders_first)
        context |= {"entries": entries[:LISTED_FILES], "unlisted": len(entries[LISTED_FILES:])}
    except GuestError as error:
        context["problem"] = str(error)
    return render(request, "console/parts/folder.html", context)


def _folders_first(entry: files.Entry) -> tuple[bool, bool, str]:
    return entry.name.startswith("."), not entry.is_folder, entry.name.casefold()
