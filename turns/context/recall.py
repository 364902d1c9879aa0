"""Search a bot's past: its thread and channels, its memory, reports, and what rewrites dropped."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from turns.base.terms import Term, fold, parse_query, terms_of
from turns.context import people
from turns.models import Bot, DroppedText, Memory, Row, Turn
from turns.models.search import MAX_MATCHES, newest_matches
from turns.secrets import vault
from turns.secrets.masking import mask

MAX_HITS = 10
# When few texts have every word, this many of the longest words are searched for one by one.
MAX_SINGLE_TERMS = 8
MIN_PREFIX_CHARS = 3
NEIGHBOURS = 3


@dataclass(frozen=True)
class Passage:
    id: UUID
    at: datetime
    # Who wrote it, or what it is.
    label: str
    text: str
    terms: str
    channel_id: UUID | None = None

    def has(self, term: Term) -> bool:
        return term.needle in self.terms


def terms_in(query: str) -> list[Term]:
    """A number or a very short word must match whole: `day 4` does not find day 45."""

    def is_whole(text: str) -> bool:
        return text.isdigit() or (text.isascii() and len(text) < MIN_PREFIX_CHARS)

    return [Term(text, prefix and not is_whole(text)) for text, prefix in parse_query(query)]


def search(
    bot: Bot, query: str, start: datetime | None = None, end: datetime | None = None
) -> list[Passage]:
    """Return all that was found, best first. The query must have a word in it."""
    terms, past = terms_in(query), _Past(bot)
    whole = [term._replace(is_prefix=False) for term in terms]
    # First alone, so that longer words which are newer cannot crowd the very words out.
    found = past.find([whole], start, end)
    if len(found) < MAX_HITS and terms != whole:
        found |= past.find([terms], start, end)
    if len(found) < MAX_HITS and len(terms) > 1:
        longest = sorted(terms, key=lambda term: -len(term.text))[:MAX_SINGLE_TERMS]
        found |= past.find([[term] for term in longest], start, end)
    return _ranked(list(found.values()), terms, fold(query))


def around(bot: Bot, passage_id: UUID) -> list[Passage]:
    """Return a passage with those before and after it, or nothing if the bot has no such one."""
    past = _Past(bot)
    for source in past.sources:
        if record := source.filter(pk=passage_id).first():
            records = [record]
            if isinstance(record, Row | DroppedText):
                earlier = source.filter(created_at__lt=record.created_at).order_by("-created_at")
                later = source.filter(created_at__gt=record.created_at).order_by("created_at")
                records = [*list(earlier[:NEIGHBOURS])[::-1], record, *later[:NEIGHBOURS]]
            return past.passages(records)
    return []


def _ranked(passages: list[Passage], terms: Sequence[Term], phrase: str) -> list[Passage]:
    """By the words that each has, rare ones counting for more; then by how closely, and by age."""
    counts = {term: sum(passage.has(term) for passage in passages) for term in terms}
    weights = {term: math.log(1 + MAX_MATCHES / count) for term, count in counts.items() if count}

    def rank(passage: Passage) -> tuple[float, int, bool, datetime]:
        held = [term for term in terms if passage.has(term)]
        whole = sum(passage.has(term._replace(is_prefix=False)) for term in held)
        in_order = len(held) == len(terms) and phrase in fold(passage.text)
        return sum(weights[term] for term in held), whole, in_order, passage.at

    return sorted(passages, key=rank, reverse=True)


class _Past:
    """All that one bot may recall. Its secrets are masked as it is read."""

    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self.channels = {channel.pk: channel for channel in bot.channels.all()}
        self.sources: list[QuerySet[Any]] = [
            bot.rows.filter(channel=None),
            *(channel.rows.prefetch_related("bot") for channel in self.channels.values()),
            bot.memory.live(),
            bot.turns.all(),
            bot.dropped.all(),
        ]
        self.secrets: dict[UUID | None, list[tuple[str, str]]] = {None: _secrets_of([bot])}

    def find(
        self, queries: list[list[Term]], start: datetime | None, end: datetime | None
    ) -> dict[UUID, Passage]:
        """Return the newest passages of each source that match any of the queries."""
        limits = {"created_at__gte": start, "created_at__lt": end}
        dates = {lookup: time for lookup, time in limits.items() if time}
        records = {
            record.pk: record
            for source in self.sources
            for terms in queries
            for record in newest_matches(source.filter(**dates), terms)
        }
        # Matched again once masked, or a bot could spell a secret out by what is found.
        return {
            passage.id: passage
            for passage in self.passages(records.values())
            if any(all(map(passage.has, terms)) for terms in queries)
        }

    def passages(self, records: Iterable[Any]) -> list[Passage]:
        unmasked = [self._passage_of(record) for record in records]
        places = {passage.channel_id for passage in unmasked}
        return [
            passage
            for place in places
            for passage in self._masked([one for one in unmasked if one.channel_id == place], place)
        ]

    def _masked(self, passages: list[Passage], channel_id: UUID | None) -> Iterator[Passage]:
        """A value may have been stored after the text was. A channel hides every member's."""
        if channel_id and channel_id not in self.secrets:
            self.secrets[channel_id] = _secrets_of(self.channels[channel_id].members.all())
        # In one pass, which is far quicker. No stored text and no secret holds NUL.
        joined = mask("\0".join(one.text for one in passages), self.secrets[channel_id])
        for passage, text in zip(passages, joined.split("\0"), strict=True):
            is_same = text == passage.text
            yield passage if is_same else replace(passage, text=text, terms=terms_of(text))

    def _passage_of(self, record: Row | Memory | Turn | DroppedText) -> Passage:
        channel_id = None
        if isinstance(record, Row):
            label, text, channel_id = self._author_of(record), record.text, record.channel_id
            if record.answer:
                words = people.words_of(record.answered_by, self.bot, record.answer)
                text += f"\n{people.named(record.answered_by, self.bot)} answered:{words}"
            label += f", in the channel {self.channels[channel_id].name}" if channel_id else ""
        elif isinstance(record, Memory):
            label, text = f"your memory ({record.tier})", record.text
        elif isinstance(record, Turn):
            label = f"report of a task ({record.kind})" if record.kind else "report of a routine"
            text = record.report
        else:
            label, text = record.label, record.text
        # SQLite, unlike PostgreSQL, would have stored a NUL.
        text = text.replace("\0", " ")
        return Passage(record.pk, record.created_at, label, text, record.terms, channel_id)

    def _author_of(self, row: Row) -> str:
        if row.kind == Row.Kind.USER:
            is_owners = row.author_id == self.bot.owner_id
            return "your owner" if is_owners else f"{row.author or 'a former user'}, not your owner"
        if row.kind == Row.Kind.NOTICE or not row.bot:
            return "the server"
        return "you" if row.bot_id == self.bot.pk else f"the bot {row.bot.name}"


def _secrets_of(bots: Iterable[Bot]) -> list[tuple[str, str]]:
    pairs = (pair for bot in bots for pair in vault.values_to_mask(bot))
    return [(name, value) for name, value in pairs if len(value) >= vault.MIN_IN_WORDS]
