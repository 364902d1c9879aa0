"""Looking back: a search of the bot's past, and a way to read around a hit."""

from collections.abc import Sequence
from datetime import date, datetime, time
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import Field

from policy.catalog import Category
from turns.base.errors import CallFailed
from turns.base.terms import Term, terms_of
from turns.base.text import clip, quoted
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, tool
from turns.context import recall as past
from turns.context.limits import result_chars_for
from turns.context.recall import Passage
from turns.models import Account, Bot

EXCERPT_CHARS = 400
NEIGHBOUR_CHARS = 500
HEADING = "Best first. To read a hit whole, with what surrounds it, pass its id as `around`."
MORE = "There are more. Add words or dates."
NOTHING = "Nothing was found. Words are matched as spelt, so try others, or other dates."


class Recall(Arguments):
    """Search your past by keywords: the thread, memory, reports and what left your context."""

    query: str = Field("", max_length=1000)
    since: date | None = None
    """YYYY-MM-DD"""
    until: date | None = None
    around: str = Field("", max_length=100)
    """A hit's id, to read around it."""


@tool(category=Category.MEMORY, after_crash=Recovery.REPEAT)
def recall(call: LiveCall, args: Recall) -> Result:
    zone = Account.objects.get(pk=call.bot.owner_id).zone
    if args.around.strip():
        return Result(_read_around(call.bot, args.around.strip(), zone))
    if not (terms := past.terms_in(args.query)):
        raise CallFailed("`query` has no word in it. Give the words to look for.")
    if args.since and args.until and args.since > args.until:
        raise CallFailed("`since` is after `until`.")
    start, end = _moment(args.since, time.min, zone), _moment(args.until, time.max, zone)
    hits = past.search(call.bot, args.query, start, end)
    return Result(_listed(hits, terms, zone, result_chars_for(call.bot)) if hits else NOTHING)


def _moment(day: date | None, clock: time, zone: ZoneInfo) -> datetime | None:
    if day is None:
        return None
    # The first and last years would overflow on their way to UTC.
    return datetime.combine(min(max(day, date(2, 1, 1)), date(9998, 1, 1)), clock, zone)


def _listed(hits: list[Passage], terms: Sequence[Term], zone: ZoneInfo, max_chars: int) -> str:
    lines = [HEADING]
    for hit in hits[: past.MAX_HITS]:
        note = "" if all(map(hit.has, terms)) else " (has only some of the words)"
        line = f"{_heading(hit, zone)}{note}\n{quoted(_excerpt(hit.text, terms))}"
        if len("\n".join([*lines, line, MORE])) > max_chars:
            break
        lines.append(line)
    unlisted = hits[len(lines) - 1 :]
    has_more = bool(unlisted) and all(map(unlisted[0].has, terms))
    return "\n".join([*lines, MORE] if has_more else lines)


def _heading(passage: Passage, zone: ZoneInfo) -> str:
    return f"{passage.at.astimezone(zone):%a %Y-%m-%d %H:%M}, {passage.label}, id {passage.id.hex}"


def _excerpt(text: str, terms: Sequence[Term]) -> str:
    """Return the stretch of the text that has most of the terms, on one line."""
    text = " ".join(text.split())
    if len(text) <= EXCERPT_CHARS:
        return text
    step = EXCERPT_CHARS // 4

    def terms_near(start: int) -> int:
        held = terms_of(text[start : start + 2 * step])
        return sum(term.needle in held for term in terms)

    start = max(max(range(0, len(text), step), key=terms_near) - step, 0)
    end = start + EXCERPT_CHARS
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def _read_around(bot: Bot, given_id: str, zone: ZoneInfo) -> str:
    missing = CallFailed("No hit has that id. It may have been deleted. Search with `query`.")
    try:
        wanted = UUID(given_id)
    except ValueError:
        raise missing from None
    if not (passages := past.around(bot, wanted)):
        raise missing
    return "\n".join(
        f"{_heading(one, zone)}\n"
        + quoted(one.text if one.id == wanted else clip(one.text, NEIGHBOUR_CHARS))
        for one in passages
    )
