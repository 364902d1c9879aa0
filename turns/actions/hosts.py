"""Allowing a host that a bot was refused, which also resumes the job that needed it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.db.models import Q

from guests import egress
from guests.models import BlockedHost
from turns.context import people
from turns.engine import askers, queueing
from turns.events.lock import change_by
from turns.models import Bot, Call, Cause, Role, Turn

RECENT_TURNS = 200


def allow_blocked_host(blocked: BlockedHost, *, by: User) -> None:
    bot = blocked.guest.bot
    with change_by(by, bot, Role.APPROVER), resuming_jobs(bot, by):
        egress.allow_host(blocked.guest, blocked.host)


def dismiss_blocked_host(blocked: BlockedHost, *, by: User) -> None:
    with change_by(by, blocked.guest.bot, Role.APPROVER):
        egress.dismiss(blocked)


@contextmanager
def resuming_jobs(bot: Bot, by: User) -> Iterator[None]:
    """Tell the bot of each blocked host that the change inside allows. Hold the owner's lock."""
    waiting = list(BlockedHost.objects.open().filter(guest=bot.guest_id).order_by("refused_at"))
    yield
    left = set(BlockedHost.objects.filter(guest=bot.guest_id).values_list("pk", flat=True))
    hosts_by_turn: dict[Turn | None, list[str]] = defaultdict(list)
    for blocked in waiting:
        if blocked.pk not in left:
            for turn in _refused_turns(bot, blocked) or [None]:
                hosts_by_turn[turn].append(blocked.host)
    for turn, hosts in hosts_by_turn.items():
        text = (
            f"[approval] {people.named(by, bot)} allowed {', '.join(hosts)}, which you had been "
            "refused. Go on with the job that needed it, if that is unfinished."
        )
        about = None if turn and queueing.has_left_channel(turn) else turn
        asked_by = askers.of(turn) if turn else askers.of_person(by, bot)
        queueing.deliver(bot, Cause.APPROVAL, text, about=about, by=by, asked_by=asked_by)


def _refused_turns(bot: Bot, blocked: BlockedHost) -> list[Turn | None]:
    """The turns that were running a call when the host was last refused."""
    recent = bot.turns.filter(created_at__lte=blocked.refused_at).order_by("-created_at")
    told = Q(finished_at__gte=blocked.refused_at, result__contains=blocked.host)
    calls = Call.objects.filter(
        Q(state=Call.State.STARTED) | told,
        turn__in=list(recent.values_list("pk", flat=True)[:RECENT_TURNS]),
        started_at__lte=blocked.refused_at,
    )
    return list(Turn.objects.filter(calls__in=calls).distinct())
