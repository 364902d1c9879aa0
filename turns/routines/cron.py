"""The spellings that common crons take, rewritten as the five fields that cronsim reads."""

import re

from django.core.exceptions import ValidationError

NICKNAMES = {
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
    "@MONTHLY": "0 0 1 * *",
    "@WEEKLY": "0 0 * * 0",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@HOURLY": "0 * * * *",
}
DAYS = "SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"
MONTHS = (
    *("JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY", "AUGUST", "SEPTEMBER"),
    *("OCTOBER", "NOVEMBER", "DECEMBER"),
)
MINUTES, HOURS, DATES = range(60), range(24), range(1, 32)
RANGE = re.compile(r"([0-9]{1,2})-([0-9]{1,2})(?:/([1-9][0-9]?))?")


def standard(cron: str) -> str:
    """Raise ValidationError if it has the wrong shape. cronsim judges each field's values."""
    line = " ".join(cron.upper().split())
    if line.startswith("@") and line not in NICKNAMES:
        known = ", ".join(NICKNAMES).lower()
        raise ValidationError({"cron": f"Give five fields, or one of {known}."})
    if line.startswith(("TZ=", "CRON_TZ=")):
        raise ValidationError({"cron": "Give the time zone in its own field, timezone."})
    fields = NICKNAMES.get(line, line).split()
    if len(fields) != 5:
        # Crons that take six disagree on which is the extra one, and on the weekdays' numbers.
        raise ValidationError(
            {"cron": "A cron line has five fields: minute, hour, day of month, month, day of week."}
        )
    minute, hour, date, month, day = fields
    date, day = ("*" if field == "?" else field for field in (date, day))
    month, day = _numbered(month, MONTHS, first=1), _numbered(day, DAYS, first=0)
    values = MINUTES, HOURS, DATES, range(1, 13), range(7)
    return " ".join(map(_unwrapped, (minute, hour, date, month, day), values))


def _numbered(field: str, names: tuple[str, ...], first: int) -> str:
    """A name may be cut to any length from three letters: `THU`, `THURS` or `THURSDAY`."""

    def number(word: re.Match[str]) -> str:
        for position, name in enumerate(names, first):
            if name.startswith(word[0]):
                return str(position)
            if word[0] == f"{name[:3]}L":  # The last such day of the month.
                return f"{position}L"
        return word[0]

    return re.sub(r"[A-Z]{3,}", number, field)


def _unwrapped(field: str, values: range) -> str:
    """List the values of each range that runs past its field's end, such as `22-2` or `5-1`."""
    terms = []
    for term in field.split(","):
        if found := RANGE.fullmatch(term):
            start, end, step = int(found[1]), int(found[2]), int(found[3] or 1)
            is_sunday = len(values) == len(DAYS) and start == 7
            if start > end and end in values and (start in values or is_sunday):
                span = [*range(start, values.stop), *range(values.start, end + 1)]
                term = ",".join(map(str, span[::step]))
        terms.append(term)
    return ",".join(terms)
