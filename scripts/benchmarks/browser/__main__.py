"""Count the characters of browser results for one job in Django's admin."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
PROJECT = HERE.parents[2]


def walk(walker: str, checkout: Path) -> list[list[str]]:
    """Each walk gets a new admin, served by this checkout's Django."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(HERE / "admin.py"), f"{folder}/admin.sqlite3"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as admin:
            try:
                assert admin.stdout
                address = f"127.0.0.1:{int(admin.stdout.readline())}"
                printed = subprocess.check_output(
                    [checkout / ".venv/bin/python", HERE / "walk.py", walker, address],
                    cwd=checkout,
                    env=os.environ | {"PYTHONPATH": str(checkout)},
                )
            finally:
                admin.terminate()
    return list(json.loads(printed))


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.benchmarks.browser", description=__doc__)
    parser.add_argument("--baseline", type=Path, help="an older checkout, with its own .venv")
    parser.add_argument("--show", action="store_true", help="print this checkout's results")
    options = parser.parse_args()
    walks = {"This checkout": walk("botsite", PROJECT)}
    if options.show:
        print(*(sent for sent, _ in walks["This checkout"]), sep="\n\n", flush=True)
    if options.baseline:
        walks["Baseline"] = walk("botsite", options.baseline.resolve())
    walks["Playwright"] = walk("playwright", PROJECT)
    ours = sum(len(sent) for sent, _ in walks["This checkout"])
    print(f"{'':<14}{'sent':>8}{'ratio':>7}{'uncut':>8}{'ratio':>7}")
    for name, results in walks.items():
        totals = (sum(map(len, column)) for column in zip(*results, strict=True))
        print(f"{name:<14}" + "".join(f"{total:>8,}{ours / total:>7.2f}" for total in totals))


if __name__ == "__main__":
    main()
