"""Addresses that reached a bot from outside, as opposed to those that a model made up.

A URL can carry data out, so one that only repeats what a model wrote does not count as found.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import Any, Self
from urllib.parse import unquote_plus

from httpx2 import URL

from turns.base.hosts import addresses_in
from turns.models import Bot, Call, FoundAddress
from turns.web.http import WebError, parse_url

MAX_ADDRESSES = 5000
# A shorter value, such as a page number, turns up in a link by chance.
MIN_ECHO_CHARS = 4
# How long before an address was found a model may have planted it.
LOOK_BACK = timedelta(days=30)


@dataclass(frozen=True)
class Sent:
    """What a model put into one request. The reply may hand it back as a link or a redirect."""

    values: tuple[str, ...] = ()
    # The path and query of a URL that the model composed.
    target: str = ""

    @classmethod
    def in_arguments(cls, arguments: Any) -> Self:
        return cls(tuple(map(_decoded, _strings_in(arguments))))

    @classmethod
    def in_url(cls, url: URL) -> Self:
        values = (part.partition("=")[2] or part for part in url.query.decode().split("&"))
        return cls(tuple(map(_decoded, values)), _decoded(url.raw_path.decode()))

    @cached_property
    def _letters_of_values(self) -> list[str]:
        return [_letters(value) for value in self.values]

    def is_echoed_by(self, url: URL) -> bool:
        if url.host in self.target or url.raw_host.decode() in self.target:
            return True
        query, whole = _letters(_decoded(url.query.decode())), _letters(_decoded(str(url)))
        for value, letters in zip(self.values, self._letters_of_values, strict=True):
            holder = whole if "://" in value else query
            if (len(letters) >= MIN_ECHO_CHARS and letters in holder) or _spells(value, url):
                return True
        return False


def digests_of(addresses: Iterable[str], sent: Sent | None = None) -> set[str]:
    digests = set()
    for address in islice(addresses, MAX_ADDRESSES):
        with suppress(WebError, UnicodeError):
            url = parse_url(address)
            if not (sent and sent.is_echoed_by(url)):
                digests.add(digest_of(url))
    return digests


def digest_of(url: URL) -> str:
    """Of all that a request for it sends, which a fragment is not part of."""
    parts = url.scheme.encode(), url.userinfo, url.netloc, url.raw_path
    return hashlib.sha256(b" ".join(parts)).hexdigest()[:32]


def keep(bot: Bot, digests: Iterable[str]) -> None:
    # Sorted, so that two turns that store the same page cannot deadlock.
    rows = [FoundAddress(bot=bot, digest=digest) for digest in sorted(digests)]
    FoundAddress.objects.bulk_create(rows, ignore_conflicts=True)


def keep_those_in(bot: Bot, text: str, sent: Sent) -> None:
    keep(bot, digests_of(addresses_in(text), sent))


def was_found(bot: Bot, url: URL) -> bool:
    rows = FoundAddress.objects.filter(bot__owner=bot.owner_id, digest=digest_of(url))
    times = dict(rows.values_list("bot", "created_at"))
    return bot.pk in times and not was_planted(bot, url, before=min(times.values()))


def was_planted(bot: Bot, url: URL, before: datetime) -> bool:
    """Whether a bot of this owner wrote the address, perhaps to a place that is read back."""
    calls = Call.objects.filter(
        turn__bot__owner=bot.owner_id,
        turn__created_at__gt=before - LOOK_BACK,
        created_at__lt=before,
        input__icontains=url.host,
    )
    # A search stores nothing, and a fetch sends only its path and query.
    for call in calls.exclude(tool="web_search").only("tool", "input"):
        for text in _strings_in(call.arguments):
            if call.tool == "web_fetch":
                text = re.sub(r"^\s*\w+://[^/?]*", "", text)
            if _spells(_decoded(text), url):
                return True
    return False


def _spells(text: str, url: URL) -> bool:
    """Whether the text holds this address, or one that differs only by further parameters."""
    if url.host not in text:
        return False
    port = f":{url.port}" if url.port else ""
    wanted = _letters(re.split(r"\s", _decoded(f"{url.host}{port}{url.raw_path.decode()}"))[0])
    for written in re.findall(rf"""{re.escape(url.host)}[^\s"'<>#]*""", text):
        letters = _letters(written)
        if (
            letters == wanted
            or (url.query and letters.startswith(wanted))
            or ("=" in written and wanted.startswith(letters))
        ):
            return True
    return False


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _decoded(text: str) -> str:
    """A URL inside a URL inside a URL is escaped three times."""
    return unquote_plus(unquote_plus(unquote_plus(text))).lower()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
