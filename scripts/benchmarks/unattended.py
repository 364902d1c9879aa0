"""A burst of hook posts, and a run that finds nothing: python -m scripts.benchmarks.unattended"""

import argparse
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, pairwise
from pathlib import Path

from scripts.benchmarks.rounds.systems import checkout_of
from tests.harness.client import Api, Bot
from tests.harness.deployment import PROJECT, Deployment
from tests.harness.postgres import Postgres
from tests.harness.standin import Reply, Request, StandIn, call, say
from tests.harness.waiting import until

RELEASE = "d658281"
WORKERS = "worker", "worker-2"
KILLS = 5
# Long enough for a worker to be killed while the model has its request.
THINKING_SECONDS = 0.5
PATIENCE_SECONDS = 600
MESSAGES, MESSAGE_CHARS = 7, 10_000


def new_deployment(postgres: Postgres, project: Path = PROJECT) -> Deployment:
    deployment = Deployment(StandIn(), DATABASE_URL=postgres.new_database())
    deployment.project = project
    return deployment


def report_posts(request: Request) -> Reply:
    """The bubbles, which are stored once, then show what was read and in which order."""
    if request.results:
        return Reply()
    reply = say(" ".join(re.findall(r"<post (\d+)>", request.text)))
    reply.delay = THINKING_SECONDS
    return reply


def post_all(api: Api, url: str, posts: int) -> None:
    for number in range(posts):
        api.http.post(url, content=f"<post {number}>").raise_for_status()


def burst(deployment: Deployment, posts: int) -> bool:
    deployment.start(WORKERS[1])
    api = deployment.user("owner")
    bot = Bot(api, provider="none")
    bot.script.otherwise = report_posts
    hook = api.post("/routines/", bot=bot.id, name="Posts", instruction="Read them.", hook=True)
    began, kills, victims = time.monotonic(), 0, cycle([WORKERS, WORKERS[:1], WORKERS[1:]])

    def is_over() -> bool:
        waiting = api.get(f"/routines/{hook['id']}/")["waiting_posts"]
        return not waiting and all(turn["state"] == "done" for turn in bot.list("turns"))

    def is_thinking() -> bool:
        newest = bot.script.requests[-1:]
        return bool(newest) and not newest[0].results and newest[0].arrived > killed_at

    with ThreadPoolExecutor(1) as pool:
        posting, killed_at = pool.submit(post_all, api, hook["hook_url"], posts), began
        for _ in range(KILLS):
            until(
                lambda: is_thinking() or (posting.done() and is_over()), "a run", PATIENCE_SECONDS
            )
            if posting.done() and is_over():
                break
            deployment.crash(*(names := next(victims)))
            kills, killed_at = kills + len(names), time.monotonic()
        posting.result()
    until(is_over, "every post to be read", PATIENCE_SECONDS)

    read = [int(number) for row in bot.list("thread") for number in row["text"].split()]
    print(f"{posts:,} posts, {kills} workers killed, {time.monotonic() - began:.0f} s")
    print(f"  runs          {len(bot.list('turns'))}")
    print(f"  recoveries    {bot.activity().count('recovered')}")
    print(f"  lost          {len(set(range(posts)) - set(read))}")
    print(f"  repeated      {len(read) - len(set(read))}")
    print(f"  out of order  {sum(one > following for one, following in pairwise(read))}")
    return read == list(range(posts))


def quiet_run_bytes(deployment: Deployment) -> int:
    """The input of a run that makes one call and finds nothing, after a long conversation."""
    api = deployment.user("owner")
    bot = Bot(api, provider="none")
    for number in range(MESSAGES):
        text = f"Part {number} of the plan. " * MESSAGE_CHARS
        bot.run(say("Noted."), text=text[:MESSAGE_CHARS])
    routine = api.post("/routines/", bot=bot.id, name="Check", instruction="Look.", paused=True)
    before = len(bot.script.requests)
    bot.script.then(call("routine", action="list"), Reply(text="Nothing."))
    turn = bot.finish(api.post(f"/routines/{routine['id']}/run/")["turn"], PATIENCE_SECONDS)
    assert turn["stop_reason"] == "finished", turn
    return sum(len(json.dumps(request.body)) for request in bot.script.requests[before:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=1000)
    posts = parser.parse_args().posts
    with Postgres() as postgres:
        with new_deployment(postgres) as deployment:
            now = quiet_run_bytes(deployment)
            is_whole = burst(deployment, posts)
        with new_deployment(postgres, checkout_of(RELEASE)) as deployment:
            then = quiet_run_bytes(deployment)
    print(f"A run that finds nothing: {now:,} bytes, against {then:,} ({now / then:.2f}x)")
    if not is_whole:
        raise SystemExit("The posts were not each read once and in order.")


if __name__ == "__main__":
    main()
