"""Grounding on a real desktop: .venv/bin/python -m scripts.benchmarks.grounding"""

import argparse
import os
import statistics
from collections import Counter

import django
from django.conf import settings
from django.core.management import call_command

# Read first, since the tests' settings, which give a scratch home, shut every way to a model.
KEY, URL = os.environ.get("ANTHROPIC_API_KEY"), os.environ.get("ANTHROPIC_BASE_URL")
MODEL = os.environ.get("BOTSITE_GROUNDING_MODEL")
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from botsite.users import ensure_user  # noqa: E402
from guests import lifecycle  # noqa: E402
from guests.desktop.actions import Desktop  # noqa: E402
from policy.plumbing.waiting import never  # noqa: E402
from scripts.benchmarks.grounding import scenes, trials  # noqa: E402
from scripts.benchmarks.grounding.trials import Outcome, Trial  # noqa: E402
from tests.guests.hosts import GuestHostProcess  # noqa: E402
from turns.llm.grounding import grounding_model  # noqa: E402


def report(title: str, tried: list[Trial]) -> None:
    print(f"\n{title}")
    for group in dict.fromkeys(trial.scene.group for trial in tried):
        for kind, is_answerable in ("answerable", True), ("absent or ambiguous", False):
            own = [t for t in tried if (t.scene.group, t.is_answerable) == (group, is_answerable)]
            counts = Counter(trial.outcome for trial in own)
            told = ", ".join(
                f"{counts[outcome]} {outcome}"
                for outcome in Outcome
                if counts[outcome] or outcome == Outcome.WRONG
            )
            print(f"  {group}, {len(own)} {kind}: {told}")
    for trial in tried:
        if trial.outcome == Outcome.WRONG or (
            trial.is_answerable and trial.outcome != Outcome.RIGHT
        ):
            print(
                f"  {trial.outcome}: {trial.sentence!r} ({trial.scene.group}, {trial.scene.name})"
            )


def report_times(tried: list[Trial]) -> None:
    found = [trial for trial in tried if trial.outcome == Outcome.RIGHT]
    ours = statistics.median(trial.seconds for trial in found)
    print(f"\nMedian over {len(found)} targets: {1000 * ours:.0f} ms, from sentence to point")
    for name, theirs in (
        ("a plain walk", statistics.median(trial.walk.seconds for trial in found)),
        ("a walk of what is showing", statistics.median(t.walk.pruned_seconds for t in found)),
    ):
        print(f"  {name}: {1000 * theirs:.0f} ms (ours is {ours / theirs:.2f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="scenes or groups to run, such as held-out-2")
    parser.add_argument("--vision", action="store_true", help="try the model too; this costs money")
    options = parser.parse_args()
    chosen = [s for s in scenes.load() if not options.only or {s.name, s.group} & {*options.only}]
    if not chosen:
        parser.error(f"the scenes are {', '.join(scene.name for scene in scenes.load())}")
    if options.vision:
        if not KEY:
            parser.error("--vision needs ANTHROPIC_API_KEY")
        settings.MODEL_KEY, settings.MODEL_URL = KEY, URL or settings.MODEL_URL
        settings.GROUNDING_MODEL = MODEL or settings.GROUNDING_MODEL
    call_command("migrate", verbosity=0)
    by_tree, by_picture = [], []
    with GuestHostProcess():
        desktop = Desktop(lifecycle.create_guest(), never, grounding_model(ensure_user("ana").pk))
        lifecycle.wake(desktop.guest)
        scenes.furnish(desktop)
        for scene in chosen:
            walk = scene.stage(desktop)
            for sentence in scene.lost_in(walk):
                print(f"{scene.name}: no one node is {scene.targets[sentence]!r}")
            by_tree += trials.by_tree(scene, walk, desktop)
            if options.vision:
                by_picture += trials.by_picture(scene, walk, desktop)
    report("From the tree, with no model call", by_tree)
    if options.vision:
        report(f"From the picture alone, by {settings.GROUNDING_MODEL}", by_picture)
    report_times(by_tree)


if __name__ == "__main__":
    main()
