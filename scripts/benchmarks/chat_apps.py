"""What chat apps cost, against stand-ins: .venv/bin/python -m scripts.benchmarks.chat_apps"""

import argparse
import os
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scripts.benchmarks.routines import DEFAULT_TIMERS
from tests.harness.client import Bot
from tests.harness.deployment import Deployment
from tests.harness.slack import Slack
from tests.harness.standin import StandIn, say
from tests.harness.telegram import Telegram
from tests.harness.waiting import until

PERSON = 71
LOOK_SECONDS = 0.02
# Each message meets a server that has gone idle, at no fixed point of its ticks.
REST_SECONDS = 2.5, 3.5


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=15, help="sent each way")
    parser.add_argument("--bots", type=int, default=100, help="linked to each service")
    parser.add_argument("--seconds", type=int, default=60, help="of each idle measurement")
    return parser.parse_args()


def link(bot: Bot, server: Any) -> tuple[Any, str]:
    """Return the stand-in's account, and the link's path."""
    app = server.new_account()
    made = bot.api.post(f"{bot.path}/chat-apps/", kind=app.kind, **app.tokens)
    return app, f"{bot.path}/chat-apps/{made['id']}/"


def seconds_until(send: Callable[[], object], has_come: Callable[[], object]) -> float:
    time.sleep(random.uniform(*REST_SECONDS))
    began = time.monotonic()
    send()
    while not has_come():
        assert time.monotonic() - began < 60, "the bubble never came"
        time.sleep(LOOK_SECONDS)
    return time.monotonic() - began


def time_bubbles(bot: Bot, telegram: Any, count: int) -> None:
    app, path = link(bot, telegram)
    app.write(PERSON, f"/start {bot.api.post('/me/pairing-codes/')['code']}")
    app.wait_for("You are paired")
    newest = f"{bot.path}/thread/?ordering=-created_at&page_size=1"

    def by_api(text: str) -> float:
        return seconds_until(bot.send, lambda: bot.api.get(newest)["results"][0]["text"] == text)

    def by_telegram(text: str) -> float:
        return seconds_until(lambda: app.write(PERSON, "Go ahead."), lambda: app.shown(text))

    bot.run(say("Warm."))
    times: dict[str, list[float]] = {"the API": [], "Telegram": []}
    for number in range(count):
        for name, way in zip(times, (by_api, by_telegram), strict=True):
            bot.script.then(say(text := f"Bubble {number} by {name}."))
            times[name].append(way(text))
    for name, some in times.items():
        print(
            f"To a bubble by {name}: median {statistics.median(some):.3f} s, most {max(some):.3f}"
        )
    api, chat = map(statistics.median, times.values())
    print(f"Telegram takes {chat - api:.3f} s more")
    bot.api.ask("DELETE", path)


def beat_share(deployment: Deployment, seconds: int) -> float:
    """Beat is the only process that does anything for an idle link."""

    def used_seconds() -> float:
        stat = Path(f"/proc/{deployment.processes['beat'].pid}/stat").read_text()
        return sum(map(int, stat.rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")

    time.sleep(REST_SECONDS[1])
    before = used_seconds()
    time.sleep(seconds)
    return (used_seconds() - before) / seconds


def measure_idle(deployment: Deployment, bots: list[Bot], server: Any, seconds: int) -> float:
    api, paths = bots[0].api, [link(bot, server)[1] for bot in bots]
    until(lambda: all(api.get(path)["state"] == "connected" for path in paths), "the links", 120)
    share = beat_share(deployment, seconds)
    for path in paths:
        api.ask("DELETE", path)
    return share


def main() -> None:
    options, servers = parse_options(), [Telegram(), Slack()]
    urls = {f"BOTSITE_{server.setting}": server.url for server in servers}
    with Deployment(StandIn(), **DEFAULT_TIMERS, **urls) as deployment:
        api = deployment.user("owner")
        bots = [Bot(api, provider="none") for _ in range(options.bots)]
        print(f"Beat with no link: {beat_share(deployment, options.seconds):.1%} of a core")
        time_bubbles(bots[0], servers[0], options.messages)
        for server in servers:
            share = measure_idle(deployment, bots, server, options.seconds)
            print(
                f"Beat with {len(bots)} idle {type(server).__name__} links: {share:.1%} of a core"
            )


if __name__ == "__main__":
    main()
