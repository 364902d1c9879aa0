"""How a long thread and a shared one open: .venv/bin/python -m scripts.benchmarks.console"""

import argparse
import statistics
from collections import defaultdict

from playwright.sync_api import Browser, Page

from tests.console.browsing import bubbles, chromium, new_page, run_python
from tests.harness.client import Bot
from tests.harness.deployment import Deployment
from tests.harness.standin import StandIn

FEW_ROWS = 100
WARM_UPS = 2
TIMINGS = """() => {
    const [visit] = performance.getEntriesByType("navigation");
    return {
        "the server's answer": visit.responseEnd - visit.requestStart,
        "the loaded page": visit.loadEventStart,
    };
}"""


def thread_of(browser: Browser, deployment: Deployment, name: str, rows: int, members: int) -> Page:
    """Each has an owner of its own, so that the short one's side list does not pay for the long."""
    api = deployment.user(name)
    bot = Bot(api, provider="none")
    run_python(
        deployment,
        "from tests.console.history import give_history\n"
        f"print(give_history(Bot.objects.get(pk={bot.id!r}), {rows}, {members}))",
    )
    page = new_page(browser, deployment, api)
    page.goto(f"{bot.path}/")
    assert f"Order {rows // 2 - 1} has" in bubbles(page).last.inner_text()
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--members", type=int, default=50)
    parser.add_argument("--openings", type=int, default=30)
    options = parser.parse_args()
    timings: dict[str, list[list[float]]] = defaultdict(lambda: [[], [], []])
    with Deployment(StandIn()) as deployment, chromium() as browser:
        sizes = {
            "short": (FEW_ROWS, 0),
            "long": (options.rows, 0),
            "shared": (FEW_ROWS, options.members),
        }
        pages = [thread_of(browser, deployment, name, *size) for name, size in sizes.items()]
        for _ in range(WARM_UPS + options.openings):
            for index, page in enumerate(pages):
                page.goto(page.url)
                for what, ms in page.evaluate(TIMINGS).items():
                    timings[what][index].append(ms)
    print(f"Medians of {options.openings} openings in Chromium, taken in turn.")
    for what, series in timings.items():
        short, long, shared = (statistics.median(times[WARM_UPS:]) for times in series)
        print(
            f"{what}: {short:.1f} ms with {FEW_ROWS} rows, "
            f"{long:.1f} ms with {options.rows:,} ({long / short:.2f}x), "
            f"{shared:.1f} ms with {FEW_ROWS} rows by {options.members} members "
            f"({shared / short:.2f}x)"
        )


if __name__ == "__main__":
    main()
