"""The page that shows what a turn changed in its computer's home, and undoes it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from botsite.console.diffs import Line
from botsite.console.pages import Visit, page, signed_in
from botsite.console.rights import rights_on
from guests.errors import GuestError
from guests.models import ChangeSet, FileChange, Step
from turns import access
from turns.actions.undo import Doubted, changes_of, objection_to, undo_in_force, undo_turn
from turns.base.errors import Conflict
from turns.models import Row, Turn
from turns.secrets import vault

PAGE_FILES = 100
# The diffs of this many files start open.
OPEN_FILES = 10


@dataclass(frozen=True)
class Shown:
    file: FileChange
    lines: list[Line]


@signed_in
def changes(request: Visit, turn_id: UUID) -> HttpResponse:
    turn = _turn(request, turn_id)
    context: dict[str, Any] = {"turn": turn, "bot": turn.bot, "open_files": OPEN_FILES}
    context["asked"] = turn.rows.filter(kind=Row.Kind.USER).order_by("created_at").first()
    try:
        change_set = changes_of(turn)
    except (Conflict, GuestError) as error:
        return page(request, "changes", problem=str(error), **context)
    if change_set:
        listed = Paginator(change_set.files.order_by("created_at"), PAGE_FILES)
        files = listed.get_page(request.GET.get("page"))
        # Anyone may know which files changed. What is in them is for those who may use the files.
        reads_files = rights_on(request, turn.bot_id).approve
        context |= {
            "may_undo": access.may_take_over(request.user, turn.bot),
            "change_set": change_set,
            "files": files,
            "shown": [
                Shown(file, _lines(turn, file.diff) if reads_files else []) for file in files
            ],
            "undo": undo_in_force(change_set),
            "objection": objection_to(turn, change_set),
            "doubt": change_set.undos.filter(step=Step.DOUBTED).first()
            if "doubted" in request.GET
            else None,
        }
    return page(request, "changes", **context)


@signed_in
@require_POST
def undo(request: Visit, turn_id: UUID) -> HttpResponse:
    turn, back = _turn(request, turn_id), redirect("changes", turn_id)
    try:
        done = undo_turn(turn, force="force" in request.POST, by=request.user)
    except Doubted:
        return redirect(f"{back.url}?doubted")
    except (Conflict, GuestError) as error:
        messages.error(request, str(error))
        return back
    if done and done.step == Step.RESTORING:
        messages.info(request, "The files are still being put back.")
    return back


@signed_in
def summary(request: Visit, turn_id: UUID) -> HttpResponse:
    """The line that leads to the page, once the turn's last snapshot is taken."""
    turn = _turn(request, turn_id)
    with suppress(Conflict, GuestError):  # The line says so, from the change set's own step.
        changes_of(turn)
    return render(
        request, "console/parts/changed.html", summary_of(request, turn) | {"has_waited": True}
    )


def summary_of(request: Visit, turn: Turn) -> dict[str, Any]:
    change_set = ChangeSet.objects.filter(pk=turn.pk).first() if turn.ended_at else None
    is_closed = change_set and change_set.step == Step.CLOSED
    return {
        "can": rights_on(request, turn.bot_id),
        "change_set": change_set,
        "count": change_set.files.count() if change_set and is_closed else 0,
        "is_undone": change_set and is_closed and undo_in_force(change_set),
    }


def _turn(request: Visit, turn_id: UUID) -> Turn:
    turns = access.turns_of(request.user).select_related("bot__guest")
    return get_object_or_404(turns, pk=turn_id)


def _lines(turn: Turn, diff: str) -> list[Line]:
    lines = vault.masked(turn.bot, diff).split("\n")[1:] if diff else []
    # diff marks a last line that has no line break with a backslash.
    return [Line(line[:1], line[1:]) for line in lines if not line.startswith("\\")]
