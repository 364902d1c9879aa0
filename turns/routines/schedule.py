"""When a routine's slots are. Nothing here touches the database."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError
from django.utils import timezone

from turns.models import Routine
from turns.routines.cron import standard

DEFAULT_CRON = "0 9 * * 1-5"
# Well inside what `datetime` can convert between zones.
YEARS = range(1970, 9000)


def validate_cron(cron: str) -> None:
    shape = f"Give minute, hour, day of month, month and day of week, as in {DEFAULT_CRON}."
    try:
        next(CronSim(standard(cron), timezone.now()))
    except CronSimError as error:
        raise ValidationError({"cron": f"{error} in this cron line. {shape}"}) from None
    except StopIteration:
        raise ValidationError({"cron": "No date ever fits this cron line."}) from None


def in_utc(routine: Routine, moment: datetime, field: str) -> datetime:
    """A time with no offset is one on the routine's own clock."""
    if moment.year not in YEARS:
        raise ValidationError({field: f"Give a year from {YEARS[0]} to {YEARS[-1]}."})
    return moment.replace(tzinfo=moment.tzinfo or routine.zone).astimezone(UTC)


def upcoming(routine: Routine, after: datetime | None = None, count: int = 5) -> list[datetime]:
    """Return the next slots of its schedule, paused or not, in UTC."""
    return list(islice(_slots(routine, in_utc(routine, after or timezone.now(), "after")), count))


def next_slot(routine: Routine, after: datetime) -> datetime | None:
    return None if routine.paused else next(_slots(routine, after), None)


def _slots(routine: Routine, after: datetime) -> Iterator[datetime]:
    if not routine.cron:
        yield from [routine.at] if routine.at and routine.at > after else []
        return
    for local in CronSim(standard(routine.cron), after.astimezone(routine.zone)):
        if local.year > YEARS[-1]:
            return
        # In an hour that the clocks repeat, cronsim can name a time of its first pass.
        if (slot := local.astimezone(UTC)) > after:
            yield slot


def on_its_clock(routine: Routine, moment: datetime) -> str:
    return f"{moment.astimezone(routine.zone):%A %Y-%m-%d %H:%M} ({routine.timezone})"


def in_words(routine: Routine) -> str:
    if routine.cron:
        words = CronSim(standard(routine.cron), timezone.now()).explain()
        return f"{words} ({routine.timezone})"
    if routine.at:
        return f"Once, on {on_its_clock(routine, routine.at)}"
    return "When its hook URL is posted to"
