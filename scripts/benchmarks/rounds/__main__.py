"""What a round costs, beside its peers: .venv/bin/python -m scripts.benchmarks.rounds"""

import argparse
import os
import platform
import re
from pathlib import Path

import psycopg

from scripts.benchmarks.rounds.measures import MEASURES
from scripts.benchmarks.rounds.systems import HERE, PEERS, RELEASE, Bench

SIZES = {
    "--repeats": 5,
    "--rounds": 100,
    "--long-rounds": 2000,
    "--stored-rounds": 200,
    "--turns": 300,
    "--workers": 1,
    "--model-seconds": 10.0,
    "--parked": 10_000,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument(
        "--peers",
        nargs="+",
        choices=[RELEASE, *PEERS, "none"],
        default=[],
        help="default: all for overhead and storage, the release for length and crowd",
    )
    for name, default in SIZES.items():
        parser.add_argument(name, type=type(default), default=default, help=f"default: {default}")
    return parser.parse_args()


def describe_machine(bench: Bench) -> None:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    with psycopg.connect(bench.postgres.url) as connection:
        postgres = connection.info.parameter_status("server_version")
    pins = (HERE / "requirements.txt").read_text()
    print(
        f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}, "
        f"{memory_gb:.0f} GB, load {os.getloadavg()[0]:.1f} at the start.\n"
        f"Python {platform.python_version()}, PostgreSQL {postgres},",
        ", ".join(re.findall(r"(?m)^(?:anthropic|dbos|langgraph)==.*", pins)).replace("==", " "),
    )


if __name__ == "__main__":
    options = parse_options()
    with Bench() as bench:
        describe_machine(bench)
        for name in options.measures:
            MEASURES[name](bench, options)
