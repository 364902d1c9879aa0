"""Remove what is past keeping, in batches small enough that no turn waits on a delete."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain
from typing import Any
from uuid import UUID

from django.contrib.sessions.models import Session
from django.db.models import Q, QuerySet
from django.utils import timezone

from policy import trail
from policy.plumbing.waiting import release_connection
from turns.models import (
    Activity,
    Approval,
    Arrival,
    Artifact,
    Attachment,
    CapWarning,
    Chain,
    ChatPost,
    ChatUpdate,
    Context,
    Entry,
    Event,
    FoundAddress,
    HookPost,
    Memory,
    PairingCode,
    Placeholder,
    Row,
    Run,
    SignInRecord,
    Turn,
)

BATCH_ROWS = 500
ARTIFACTS_KEPT = timedelta(days=30)
EVENTS_KEPT = timedelta(days=7)
CHAT_RECORDS_KEPT = timedelta(days=30)
HISTORY_KEPT = timedelta(days=90)
# A file is stored a moment before the row that carries it.
UNATTACHED_KEPT = timedelta(hours=1)

ARTIFACT_ID = re.compile(r"art_[0-9a-f]{20}")


def expire() -> None:
    now = timezone.now()
    history = {"created_at__lt": now - HISTORY_KEPT}
    unfinished = Turn.objects.unfinished()
    for rows in (
        Memory.objects.expired(),
        trail.expired(),
        Event.objects.filter(created_at__lt=now - EVENTS_KEPT),
        Activity.objects.filter(**history),
        FoundAddress.objects.filter(**history),
        Run.objects.filter(**history).exclude(turn__in=unfinished),
        Chain.objects.filter(**history).exclude(origin__in=unfinished.values("origin")),
        CapWarning.objects.filter(day__lt=now.date()),
        Placeholder.objects.filter(expires_at__lt=now),
        SignInRecord.objects.filter(expires_at__lt=now),
        Context.objects.filter(is_main=False).exclude(pk__in=_contexts_in_use(now)),
        PairingCode.objects.filter(expires_at__lt=now),
        *_old_chat_records(now),
        Session.objects.filter(expire_date__lt=now),
    ):
        _delete(rows)
    old = Artifact.objects.filter(created_at__lt=now - ARTIFACTS_KEPT).exclude(bot=None)
    for bot_id in list(old.values_list("bot", flat=True).distinct()):
        ids = set(old.filter(bot=bot_id).values_list("pk", flat=True))
        _disown(ids - _artifacts_named_for(bot_id))


def _old_chat_records(now: datetime) -> list[QuerySet[Any]]:
    """Work that goes on keeps its way back to the chat, and its buttons."""
    old, going = {"created_at__lt": now - CHAT_RECORDS_KEPT}, Turn.objects.unfinished()
    updates = ChatUpdate.objects.filter(**old, due_at=None)
    posts = ChatPost.objects.filter(**old).exclude(row__state=Row.State.OPEN)
    return [
        updates.exclude(row__turn__origin__in=going.values("origin")),
        posts.exclude(approval__state=Approval.State.PENDING),
    ]


def _contexts_in_use(now: datetime) -> QuerySet[Any]:
    """A run's context outlives the run for a while, since a retry or a report may go on with it."""
    lately = Q(ended_at=None) | Q(ended_at__gt=now - EVENTS_KEPT) | Q(in_inbox=True)
    waited_on = Q(children__isnull=False, children__ended_at=None)
    return Turn.objects.filter(lately | waited_on).exclude(context=None).values("context")


def remove_orphans() -> None:
    """Remove files that belong to no bot or row: each file first, so that none is left behind."""
    stale = timezone.now() - UNATTACHED_KEPT
    orphans: list[QuerySet[Any]] = [
        Artifact.objects.filter(bot=None),
        Attachment.objects.filter(row=None, created_at__lt=stale),
    ]
    for rows in orphans:
        while batch := list(rows[:BATCH_ROWS]):
            release_connection()
            for one in batch:
                one.file.delete(save=False)
            rows.filter(pk__in=[one.pk for one in batch]).delete()


def _delete(rows: QuerySet[Any]) -> None:
    while batch := list(rows.values_list("pk", flat=True)[:BATCH_ROWS]):
        rows.filter(pk__in=batch).delete()


def _disown(artifact_ids: Iterable[str]) -> None:
    """Make them orphans, whose files `remove_orphans` removes."""
    ids = list(artifact_ids)
    for start in range(0, len(ids), BATCH_ROWS):
        Artifact.objects.filter(pk__in=ids[start : start + BATCH_ROWS]).update(bot=None)


def _artifacts_named_for(bot_id: UUID) -> set[str]:
    rows = Row.objects.filter(bot=bot_id), Row.objects.filter(channel__members=bot_id)
    places: list[tuple[QuerySet[Any], str]] = [
        # In the order in which a text moves from one to the next.
        (HookPost.objects.filter(routine__bot=bot_id), "text"),
        (Arrival.objects.filter(bot=bot_id), "text"),
        (Entry.objects.filter(context__bot=bot_id), "content"),
        (Approval.objects.pending().filter(bot=bot_id), "picture"),
        *((some, field) for some in rows for field in ("text", "answer")),
    ]
    texts = chain.from_iterable(
        some.filter(**{f"{field}__contains": "art_"}).values_list(field, flat=True)
        for some, field in places
    )
    return {name for text in texts for name in ARTIFACT_ID.findall(text)}
