"""`recall` over 100,000 rows against 10,000: .venv/bin/python -m scripts.benchmarks.recall

Each size has a deployment of its own, so that the index is ten times as large too.
"""

import random
from datetime import timedelta
from itertools import accumulate
from statistics import median
from string import ascii_lowercase

from django.utils import timezone

from scripts.benchmarks.scaling import one_call
from tests.console.browsing import run_python
from tests.harness.client import Bot
from tests.harness.deployment import Deployment
from tests.harness.standin import StandIn

SIZES = 10_000, 100_000
REPEATS = 5
ROW_WORDS = 15
FACT = "Kestrel Supplies pays on day 45."

_random = random.Random(1)
# The nth word is used 1/n as often as the first, as in a real language.
WORDS = ["".join(_random.choices(ascii_lowercase, k=7)) for _ in range(20_000)]
QUERIES = {
    "Two words of one old row": "kestrel pays",
    "A word that is nowhere": "absent",
    "A word in most rows": WORDS[0],
    "A word in 2% of rows": WORDS[70],
    "A rare word among common ones": f"{WORDS[0]} {WORDS[3]} kestrel {WORDS[20]}",
}


def fill(bot_id: str, count: int) -> None:
    """This runs in the deployment's own Python."""
    from turns.models import Row

    weights = list(accumulate(1 / place for place in range(1, len(WORDS) + 1)))
    rows = []
    for age in range(count, 0, -1):
        words = " ".join(_random.choices(WORDS, cum_weights=weights, k=ROW_WORDS))
        at = timezone.now() - timedelta(minutes=age)
        rows.append(Row(bot_id=bot_id, kind="user", text=words if rows else FACT, created_at=at))
    Row.objects.bulk_create(rows, 1000)


def measure(rows: int) -> list[float]:
    with Deployment(StandIn()) as deployment:
        bot = Bot(deployment.user("owner"), provider="none")
        filling = f"from scripts.benchmarks.recall import fill; print(fill({bot.id!r}, {rows}))"
        run_python(deployment, filling)
        one_call(bot, "recall", query="kestrel")()
        assert FACT in bot.told()[0].text
        jobs = [one_call(bot, "recall", query=query) for query in QUERIES.values()]
        return [median(job() for _ in range(REPEATS)) for job in jobs]


def main() -> None:
    usual, large = map(measure, SIZES)
    print(f"| Query | {SIZES[0]:,} rows, ms | {SIZES[1]:,} rows, ms | Ratio |\n|" + " --- |" * 4)
    for title, first, second in zip(QUERIES, usual, large, strict=True):
        print(f"| {title} | {first * 1000:.0f} | {second * 1000:.0f} | {second / first:.1f} |")


if __name__ == "__main__":
    main()
