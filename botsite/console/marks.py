"""What a thread shows between its rows: stops, failures and settled approvals."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from botsite.console.cards import Card
from turns.models import Approval, StopReason, Turn

# Of each kind, on one page of rows. The computer's page lists every turn and call.
MAX_MARKS = 100


@dataclass(frozen=True)
class Mark:
    created_at: datetime
    failure: Turn | None = None
    card: Card | None = None


def marks_between(
    turns: QuerySet[Turn],
    approvals: QuerySet[Approval],
    start: datetime | None,
    end: datetime | None,
) -> list[Mark]:
    ended = turns.filter(parent=None).exclude(stop_reason=StopReason.FINISHED)
    failures = _newest(
        ended.select_related("stopped_by").prefetch_related("bot"), "ended_at", start, end
    )
    settled = _newest(approvals.select_related("call"), "settled_at", start, end)
    return [
        *(Mark(one.settled_at, card=Card(one)) for one in settled),
        *(Mark(one.ended_at, failure=one) for one in failures),
    ]


def _newest(records: QuerySet[Any], time: str, start: datetime | None, end: datetime | None) -> Any:
    limits = {f"{time}__isnull": False, f"{time}__gte": start, f"{time}__lt": end}
    given = {lookup: value for lookup, value in limits.items() if value is not None}
    return records.filter(**given).order_by(f"-{time}")[:MAX_MARKS]
