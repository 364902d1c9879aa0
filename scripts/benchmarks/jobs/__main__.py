"""Give a model small real jobs on a scratch server, and check what it did.

The provider's key, if it needs one, is read from BENCHMARK_API_KEY.
"""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from scripts.benchmarks.jobs.catalog import all_jobs
from scripts.benchmarks.jobs.job import Outcome
from tests.harness.deployment import Deployment
from tests.harness.site import Site
from tests.harness.standin import StandIn

PROVIDER = "live"
KINDS = "anthropic", "openai-chat", "openai-responses", "bedrock", "vertex"
# The harness shortens these for tests.
TIMERS = {
    "BOTSITE_LEASE_SECONDS": "15",
    "BOTSITE_SWEEP_SECONDS": "5",
    "BOTSITE_MODEL_RETRY_SECONDS": "120",
}
CLOUD_PREFIXES = "AWS_", "GOOGLE_", "CLOUD_ML_", "ANTHROPIC_VERTEX_"
COLUMNS = "rounds", "approvals", "tokens_in", "tokens_out", "dollars", "seconds"
ROW = "{:<16}{:>6}{:>8}{:>11}{:>11}{:>12}{:>9}{:>9}  {}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m scripts.benchmarks.jobs", description=__doc__)
    player = parser.add_mutually_exclusive_group(required=True)
    player.add_argument("--model", help="the model's name at its provider")
    player.add_argument("--scripted", choices=("right", "wrong"), help="play a script instead")
    parser.add_argument("--kind", choices=KINDS, default="anthropic")
    parser.add_argument("--base-url", help="the provider's address, if not its kind's usual one")
    parser.add_argument("--context-tokens", type=int, help="the model's window")
    parser.add_argument("--free", action="store_true", help="count no dollars")
    parser.add_argument("--jobs", nargs="+", choices=all_jobs(), default=list(all_jobs()))
    parser.add_argument("--turn-seconds", type=int, default=900, help="each turn's deadline")
    parser.add_argument("--json", type=Path, help="a file for the figures and transcripts")
    return parser.parse_args()


def settings_for(options: argparse.Namespace, site: Site) -> dict[str, str]:
    settings = TIMERS | {
        "BOTSITE_PRIVATE_HOSTS": site.address,
        "BOTSITE_TURN_SECONDS": str(options.turn_seconds),
    }
    if options.model:
        roles = "BOTSITE_MODEL", "BOTSITE_HELPER_MODEL", "BOTSITE_GROUNDING_MODEL"
        settings |= dict.fromkeys(roles, f"{PROVIDER}:{options.model}")
    if options.kind in ("bedrock", "vertex"):
        settings |= {key: os.environ[key] for key in os.environ if key.startswith(CLOUD_PREFIXES)}
    return settings


def register_provider(deployment: Deployment, options: argparse.Namespace) -> None:
    fields = {
        "name": PROVIDER,
        "kind": options.kind,
        "base_url": options.base_url,
        "api_key": os.environ.get("BENCHMARK_API_KEY"),
        "context_tokens": options.context_tokens,
        "free": options.free,
        "model": options.model,
    }
    given = {name: value for name, value in fields.items() if value}
    response = deployment.user("staff", staff=True).http.post("/providers/", json=given)
    if not response.is_success:
        sys.exit(f"The provider cannot be used: {response.text}")


def row(label: str, done: str, outcomes: Sequence[Outcome], note: str = "") -> str:
    *counts, dollars, seconds = (sum(getattr(one, name) for one in outcomes) for name in COLUMNS)
    figures = *(f"{count:,}" for count in counts), f"{dollars:.4f}", f"{seconds:.0f}"
    return ROW.format(label, done, *figures, note).rstrip()


def main() -> None:
    options, site, outcomes = parse_options(), Site(), []
    with Deployment(StandIn(), **settings_for(options, site)) as deployment:
        if options.model:
            register_provider(deployment, options)
        print(ROW.format("job", "done", *(name.replace("_", " ") for name in COLUMNS), "").rstrip())
        for name in options.jobs:
            job = all_jobs()[name](deployment.user("owner"), site)
            outcomes.append(one := job.run(options.scripted or ""))
            print(row(name, "no" if one.fault else "yes", [one], one.fault), flush=True)
            if options.json:
                report = json.dumps(list(map(asdict, outcomes)), indent=2, default=str)
                options.json.write_text(report)
    print(row("all", f"{sum(not one.fault for one in outcomes)}/{len(outcomes)}", outcomes))


if __name__ == "__main__":
    main()
