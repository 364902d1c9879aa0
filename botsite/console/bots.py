"""The first page, and making bots and channels."""

import json
from dataclasses import dataclass
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q
from django.http import HttpResponse
from django.shortcuts import redirect

from botsite.console.pages import Visit, channel_of, page, signed_in
from turns import access
from turns.actions.bots import create_tour
from turns.actions.inbox import inbox_of
from turns.actions.thread import send_message
from turns.base.errors import Conflict
from turns.models import Role, Row


@dataclass(frozen=True)
class Starter:
    name: str
    summary: str
    mission: str

    @property
    def fields(self) -> str:
        return json.dumps({"name": self.name, "mission": self.mission})


STARTERS = [
    Starter(
        "Researcher",
        "Looks into a question and cites its sources",
        "Research the questions I bring you. Read the sources themselves, say where they "
        "disagree, and answer briefly, with links. Attach longer findings as a file.",
    ),
    Starter(
        "Watcher",
        "Checks pages and tells you what changed",
        "Watch the pages I name, on a routine. Remember what each one said, and notify me only "
        "when something that matters has changed.",
    ),
    Starter(
        "Coder",
        "Works in a repository and runs its tests",
        "Work on the repositories I give you. Make small changes on a branch, run the tests, and "
        "show me the diff. Ask before you push.",
    ),
    Starter(
        "Clerk",
        "Turns documents into tidy spreadsheets",
        "Read the invoices, receipts and statements I send. Keep their dates, parties and "
        "amounts in one CSV file, and ask me about anything unclear.",
    ),
]


@signed_in
def home(request: Visit) -> HttpResponse:
    # `up` makes the Tour ahead of time. Until it is taken, the owner is still a newcomer.
    begun = Exists(Row.objects.filter(bot=OuterRef("pk")))
    bots = access.bots_of(request.user).filter(Q(scripted=False) | begun)
    first = bots.order_by("scripted", "created_at").first()
    if first is None:
        return redirect("new-bot")
    return redirect("inbox") if inbox_of(request.user) else redirect("bot", first.pk)


@signed_in
def new_bot(request: Visit) -> HttpResponse:
    is_first = not access.bots_of(request.user, Role.OWNER).filter(scripted=False).exists()
    return page(request, "new_bot", starters=STARTERS, is_first=is_first)


@signed_in
def tour(request: Visit) -> HttpResponse:
    if request.method != "POST":  # An expired sign-in leads back here.
        return redirect("new-bot")
    try:
        bot = create_tour(request.user)
    except (Conflict, ValidationError) as error:
        reasons = error.messages if isinstance(error, ValidationError) else [str(error)]
        messages.error(request, f"The Tour could not be made. {' '.join(reasons)}")
        return redirect("new-bot")
    if not bot.rows.exists():
        send_message(bot, "Show me around.", by=bot.owner)
    return redirect("bot", bot.pk)


@signed_in
def channel_form(request: Visit, channel_id: UUID | None = None) -> HttpResponse:
    own = access.bots_of(request.user, Role.OWNER).order_by("created_at")
    if channel_id is None:
        return page(request, "channel_form", own=own)
    channel = channel_of(request, channel_id)
    return page(request, "channel_form", own=own, channel=channel, members=channel.members.all())
