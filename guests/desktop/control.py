"""Who has the mouse and keyboard: the bot, or its owner."""

import re

from django.db.models import F, Q
from django.utils import timezone

from guests.desktop.agent import ask, require_desktop
from guests.errors import GuestError
from guests.models import Controller, Guest, GuestQuerySet, State, seconds_ago
from policy.plumbing.waiting import never

LAPSE_SECONDS = 300
KEYS = {"\t": "Tab", "\n": "Return"}


def take(guest: Guest) -> None:
    require_desktop(guest)
    note_viewer(guest)
    _give(Guest.objects.filter(pk=guest.pk), Controller.OWNER)
    guest.refresh_from_db()


def hand_back(guest: Guest) -> None:
    _give(Guest.objects.filter(pk=guest.pk), Controller.BOT)
    guest.refresh_from_db()


def is_awake(guest: Guest) -> bool:
    """Running, and not under an order to sleep."""
    return guest.state == guest.wanted == State.RUNNING


def type_for_owner(guest: Guest, text: str) -> None:
    """Type where the keyboard is, pressing Tab and Return as the text does.

    Not by VNC key events: the server has spare keys for only about 19 unusual characters.
    """
    require_desktop(guest)
    if not is_awake(guest):
        raise GuestError("The computer is asleep, so nothing was typed.")
    for piece in filter(None, re.split(r"([\t\n])", text.replace("\r\n", "\n"))):
        if not owner_has_it(guest):
            raise GuestError("You do not have control of the desktop, so the typing stopped.")
        if piece in KEYS:
            ask(guest, never, "hotkey", object, keys=KEYS[piece])
        else:
            ask(
                guest,
                never,
                "type",
                object,
                text=piece,
                clear=False,
                was_clicked=False,
                enter=False,
            )


def lapse() -> None:
    """Give back to their bots the desktops that were taken and then left."""
    unwatched = Q(watched_at__lt=seconds_ago(LAPSE_SECONDS)) | Q(watched_at=None)
    _give(Guest.objects.filter(unwatched), Controller.BOT)


def note_viewer(guest: Guest) -> None:
    Guest.objects.filter(pk=guest.pk).update(watched_at=timezone.now())


def owner_has_it(guest: Guest) -> bool:
    return Guest.objects.filter(pk=guest.pk, controller=Controller.OWNER).exists()


def require_bot(guest: Guest) -> None:
    if owner_has_it(guest):
        raise GuestError(
            "Your owner has taken control of the desktop, so you can neither see nor use it. "
            "Do other work, or ask them to hand it back."
        )


def _give(guests: GuestQuerySet, controller: str) -> None:
    guests.exclude(controller=controller).update(
        controller=controller, control_changes=F("control_changes") + 1
    )
