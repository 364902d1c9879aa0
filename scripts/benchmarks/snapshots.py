"""What a snapshot of an unchanged home costs: .venv/bin/python -m scripts.benchmarks.snapshots"""

import argparse
import statistics
import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from django.core.management import call_command

from scripts.benchmarks.guests import seconds  # It also sets Django up.

# isort: split
from guests import change_sets, lifecycle
from guests.host.disk import Disk
from guests.host.snapshots.store import SETTLING_SECONDS, Store
from guests.models import Guest
from tests.guests.hosts import GuestHostProcess, sh

RUNS = 5
FILL = """python3 -c '
import os
for number in range({files}):
    os.makedirs(folder := f"project{{number // 2500}}/folder{{number // 50}}", exist_ok=True)
    open(f"{{folder}}/file{{number}}.txt", "w").write(os.urandom(500).hex())
'"""


def compare(name: str, work: Callable[[], object], home: Path) -> None:
    def find() -> None:
        subprocess.run(["find", home, "-ls"], stdout=subprocess.DEVNULL, check=True)

    pairs = [(seconds(work), seconds(find)) for _ in range(RUNS)]
    ours, plain = map(statistics.median, zip(*pairs, strict=True))
    print(f"{name}: {ours:.2f} s, against {plain:.2f} s for find -ls ({ours / plain:.2f}x)")


def time_a_turn(guest: Guest) -> None:
    name = uuid.uuid4()
    waited = seconds(lambda: change_sets.begin(guest, name))
    sh(guest, "echo more >> project0/folder0/file0.txt")
    listed = seconds(lambda: (change_sets.end(name), change_sets.when_closed(name)))
    print(f"a turn's first command waits {waited:.2f} s; one edit is listed after {listed:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000, help="the size of the home")
    options = parser.parse_args()
    call_command("migrate", verbosity=0)
    with GuestHostProcess():
        guest = lifecycle.create_guest()
        lifecycle.wake(guest)
        sh(guest, FILL.format(files=options.files), timeout_seconds=600)
        time.sleep(SETTLING_SECONDS)
        store = Store(disk := Disk(guest.disk))
        print(f"first snapshot: {seconds(lambda: store.take(set())):.1f} s")
        compare("unchanged", lambda: store.take(set()), disk.home)
        time_a_turn(guest)


if __name__ == "__main__":
    main()
