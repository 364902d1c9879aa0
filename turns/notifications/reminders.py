"""Remind people of a call that has waited long for their approval."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from turns.events import outbox
from turns.events.lock import owner_lock
from turns.models import Approval

AGAIN = timedelta(days=1)
GIVEN_UP = timedelta(days=7)


def send_due() -> None:
    for approval in list(_due().select_related("bot", "call")):
        with owner_lock(approval.bot.owner_id):
            if _due().filter(pk=approval.pk).update(reminded_at=timezone.now()):
                outbox.remind_of(approval)


def _due() -> QuerySet[Approval]:
    now = timezone.now()
    first = Q(reminded_at=None, created_at__lt=now - timedelta(seconds=settings.REMINDER_SECONDS))
    again = Q(reminded_at__lt=now - AGAIN, created_at__gt=now - GIVEN_UP)
    return Approval.objects.pending().filter(first | again)
