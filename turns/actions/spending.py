"""Usage as a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

from turns.llm.metering import NO_BOT
from turns.models import Usage

COUNTS = "calls", "input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens"
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
NOT_TEXT = re.compile(r"(?i)[=+\-@＝＋－＠]|[$€£(.]*\d[\d .,:/%()e+-]*$|(true|false)$")


def usage_csv(usage: Iterable[Usage]) -> str:
    sheet = io.StringIO()
    writer = csv.writer(sheet, quoting=csv.QUOTE_ALL)
    writer.writerow(
        ["day", "user", "bot", "bot_name", "model", *COUNTS, "cost_usd", "estimated_calls"]
    )
    for one in usage:
        bot = "" if one.bot_id == NO_BOT else one.bot_id
        user, name, model = map(_as_text, [one.owner.username, one.bot_name, one.model])
        counts = [getattr(one, count) for count in COUNTS]
        writer.writerow(
            [one.day, user, bot, name, model, *counts, f"{one.cost_usd:f}", one.estimated_calls]
        )
    return sheet.getvalue()


def _as_text(cell: str) -> str:
    return f"'{cell}" if NOT_TEXT.match(cell.strip()) else cell
