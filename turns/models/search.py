"""Records that full-text search finds. Each stores its terms, which `search_index` indexes."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

from django.db import models
from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from turns.base.terms import Term, terms_of
from turns.models import search_index
from turns.models.base import Record

# The index lists every match, which is slow for a word that is everywhere. Such a word shows
# in a sample of the newest records, and then those are read in order, until there are enough.
SAMPLE_RECORDS = 2000
MAX_MATCHES = 50

Records = TypeVar("Records", bound=QuerySet[Any])


class TermsField(models.TextField):
    """The terms of the fields named by `of`. It fills itself in whenever its record is saved."""

    def __init__(self, of: Sequence[str], **options: Any) -> None:
        self.of = tuple(of)
        options.update(default="", editable=False)
        super().__init__(**options)

    def deconstruct(self) -> Any:
        name, path, _, _ = super().deconstruct()
        return name, path, [], {"of": self.of}

    def compute(self, record: models.Model, changes: dict[str, Any]) -> str:
        return terms_of(" ".join(changes.get(name, getattr(record, name)) for name in self.of))

    def pre_save(self, model_instance: models.Model, add: bool) -> str:
        terms = self.compute(model_instance, {})
        setattr(model_instance, self.attname, terms)
        return terms


class Searchable(Record):
    """A subclass has a TermsField named `terms`. Change its text by `change`, never `update`."""

    class Meta:
        abstract = True

    def change(self, **fields: Any) -> None:
        field: Any = self._meta.get_field("terms")
        if fields.keys() & field.of:
            fields["terms"] = field.compute(self, fields)
        super().change(**fields)


def matching(records: Records, terms: Sequence[Term]) -> Records:
    """Return those that have all the terms."""
    if _enough_since(records, terms):
        return records.filter(_having(terms))
    return _through_index(records, terms)


def newest_matches(records: Records, terms: Sequence[Term]) -> Records:
    if since := _enough_since(records, terms):
        found = records.filter(_having(terms), created_at__gte=since)
    else:
        found = _through_index(records, terms)
    return found.order_by("-created_at")[:MAX_MATCHES]


def _having(terms: Sequence[Term]) -> Q:
    return Q(*(Q(terms__contains=term.needle) for term in terms))


def _enough_since(records: QuerySet[Any], terms: Sequence[Term]) -> datetime | None:
    """If the newest records hold MAX_MATCHES matches, return how far back those go."""
    newest = records.order_by("-created_at")[:SAMPLE_RECORDS]
    sample = newest.aggregate(matches=Count("pk", filter=_having(terms)), since=Min("created_at"))
    return sample["since"] if sample["matches"] >= MAX_MATCHES else None


def _through_index(records: Records, terms: Sequence[Term]) -> Records:
    # The other conditions move to a subquery. Left beside the match, they would have the database
    # walk all of a bot's records in order of date.
    found = records.all()
    found.query.clear_where()
    ids = search_index.ids_matching(records.model._meta.db_table, terms)
    return found.filter(Exists(records.filter(pk=OuterRef("pk"))), pk__in=ids)
