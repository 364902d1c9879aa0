"""A bot's memory. It reaches the model as briefings, which are only ever appended."""

import hashlib

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.utils import timezone

from turns.base.errors import Conflict
from turns.events.lock import change_by
from turns.models import Bot, Memory

Tier = Memory.Tier

ENTRY_CHARS: dict[str, int] = {Tier.PROFILE: 4000, Tier.LOG: 500, Tier.NOTE: 500}
# Every entry of these tiers is shown, so together they must leave room in the model's window.
MAX_ENTRIES: dict[str, int] = {Tier.PROFILE: 24, Tier.NOTE: 400}


def remember(
    bot: Bot, tier: str, text: str, replaces: str = "", *, by: User | None
) -> tuple[Memory, bool]:
    """Return the entry, and whether it is new: a duplicate is dropped for the one it repeats."""
    text = text.strip()
    _validate(tier, text)
    with change_by(by, bot):
        bot.memory.expired().delete()
        if replaces:
            _entry_named(bot, tier, replaces).delete()
        entries = bot.memory.filter(tier=tier)
        if twin := entries.filter(digest=_digest(text)).first():
            return twin, False
        _require_room(bot, tier)
        return bot.memory.create(tier=tier, text=text, digest=_digest(text)), True


def revise(entry: Memory, tier: str | None = None, text: str | None = None, *, by: User) -> None:
    """The entry keeps its date, except that one which becomes a note starts its 48 hours now."""
    bot = entry.bot
    with change_by(by, bot):
        entry.refresh_from_db()
        tier, text = tier or entry.tier, (entry.text if text is None else text).strip()
        _validate(tier, text)
        bot.memory.expired().delete()
        if bot.memory.filter(tier=tier, digest=_digest(text)).exclude(pk=entry.pk).exists():
            raise ValidationError({"text": f"Another {tier} entry says this already."})
        if tier != entry.tier:
            _require_room(bot, tier)
            if tier == Tier.NOTE:
                entry.change(created_at=timezone.now())
        entry.change(tier=tier, text=text, digest=_digest(text))


def forget(entry: Memory, *, by: User) -> None:
    with change_by(by, entry.bot):
        entry.delete()


def _require_room(bot: Bot, tier: str) -> None:
    if tier in MAX_ENTRIES and bot.memory.filter(tier=tier).count() >= MAX_ENTRIES[tier]:
        raise Conflict(
            f"The {tier} tier is full, at {MAX_ENTRIES[tier]} entries. "
            "Replace or delete one to make room."
        )


def _validate(tier: str, text: str) -> None:
    if not 0 < len(text) <= ENTRY_CHARS[tier]:
        limit = f"A {tier} entry has 1 to {ENTRY_CHARS[tier]:,} characters"
        raise ValidationError({"text": f"{limit}, and this has {len(text):,}."})


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _digest(text: str) -> str:
    return hashlib.sha256(_plain(text).encode()).hexdigest()


def _entry_named(bot: Bot, tier: str, words: str) -> Memory:
    """Find an entry of the tier by its id, its text, or words that no other entry has."""
    entries, wanted = list(bot.memory.filter(tier=tier)), _plain(words)
    exact = [one for one in entries if wanted in (str(one.pk), _plain(one.text))]
    found = exact or [one for one in entries if wanted in _plain(one.text)]
    if len(found) != 1:
        raise Conflict(
            f"Nothing was changed: {len(found)} entries of the {tier} tier fit `replaces`. "
            "Quote words that exactly one has."
        )
    return found[0]
