import uuid
from decimal import Decimal
from typing import Any

from django.db import models
from django.utils import timezone

from turns.base import prepared


def trimmed(dollars: Decimal) -> Decimal:
    """Return the amount in cents, unless it is finer than that."""
    cents = round(dollars, 2)
    return cents if cents == dollars else dollars.normalize()


class DollarsField(models.DecimalField):
    def from_db_value(self, value: Decimal | None, *_: Any) -> Decimal | None:
        return None if value is None else trimmed(value)


class Record(models.Model):
    """Something that clients name by id, and list by age."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True

    def change(self, **fields: Any) -> None:
        """Write these fields and no others, which someone else may be changing."""
        if fields:
            prepared.update(type(self), {"id": self.pk}, fields)
        for name, value in fields.items():
            setattr(self, name, value)
