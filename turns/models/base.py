import uuid
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


def trimmed(dollars: Decimal) -> Decimal:
    """Return the amount in cents, unless it is finer than that."""
    cents = round(dollars, 2)
    return cents if cents == dollars else dollars.normalize()


class DollarsField(models.DecimalField):
    def from_db_value(self, value: Decimal | None, *_: Any) -> Decimal | None:
        return None if value is None else trimmed(value)


def person_field() -> "models.ForeignKey[User | None, User | None]":
    """Who did something. The record outlives their account."""
    return models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )


def askers_field() -> models.JSONField:
    """The people whose limits hold for this work. See `turns/engine/askers.py`."""
    return models.JSONField(default=list, blank=True, editable=False)


def model_hosts_field() -> models.JSONField:
    """The hosts that a model wrote into this record's text. They do not count as a person's."""
    return models.JSONField(default=list, blank=True, editable=False)


class Record(models.Model):
    """Something that clients name by id, and list by age."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True

    def change(self, **fields: Any) -> None:
        """Write these fields and no others, which someone else may be changing."""
        if fields:
            type(self)._base_manager.filter(pk=self.pk).update(**fields)
        for name, value in fields.items():
            setattr(self, name, value)
        if computed := [name for name in fields if hasattr(fields[name], "resolve_expression")]:
            self.refresh_from_db(fields=computed)
