"""What a bound secret costs a download: .venv/bin/python -m scripts.benchmarks.proxy"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import django
from django.core.management import call_command

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A scratch home, and no way to a model.
django.setup()

from botsite.users import ensure_user  # noqa: E402
from guests import lifecycle  # noqa: E402
from tests.guests.hosts import GuestHostProcess, out  # noqa: E402
from tests.harness.secure_site import SecureSite  # noqa: E402
from turns.actions.bots import create_bot  # noqa: E402
from turns.secrets import placeholders, vault  # noqa: E402

VALUE = "ghp_Zq81hT0v5mXc7Lr2Ne9KdW4sYb6AuJ3fGp1E"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--pairs", type=int, default=15)
    options = parser.parse_args()
    call_command("migrate", verbosity=0)
    body = os.urandom(options.megabytes * 10**6)
    plain, bound = SecureSite(), SecureSite()
    addresses = [plain.address, bound.address]
    with tempfile.NamedTemporaryFile("w") as trusted:
        Path(trusted.name).write_text(bound.certificate)
        settings = {"BOTSITE_PRIVATE_HOSTS": ",".join(addresses), "SSL_CERT_FILE": trusted.name}
        with GuestHostProcess(**settings):
            bot = create_bot(ensure_user("owner"), name="Downloader", egress=addresses)
            secret = vault.store_secret(bot, "TOKEN", VALUE, hosts=[bound.address])
            env = {"TOKEN": placeholders.issue(secret, "benchmark", 3600)}
            lifecycle.wake(bot.guest)
            # One bundle for both, since reading it is part of curl's time.
            out(bot.guest, f'{{ cat $SSL_CERT_FILE; echo "{plain.certificate}"; }} > bundle')

            def download(site: SecureSite, target: str) -> float:
                curl = "curl -sSf --noproxy '' --cacert bundle -H \"Authorization: Bearer $TOKEN\""
                report = "-w '%{size_download} %{time_total}'"
                command = f"rm -f download; {curl} {report} -o {target} {site.put('/', body)}"
                size, seconds = out(bot.guest, command, env=env).split()
                assert int(size) == len(body)
                return float(seconds)

            for target in ("download", "/dev/null"):
                pairs = [
                    (download(plain, target), download(bound, target)) for _ in range(options.pairs)
                ]
                tunnel, opened = (statistics.median(times) for times in zip(*pairs, strict=True))
                print(
                    f"to {target}: {1000 * opened:.0f} ms with a bound secret, against "
                    f"{1000 * tunnel:.0f} ms through a plain tunnel ({opened / tunnel:.2f}x)"
                )
            assert bound.visits[-1].headers["Authorization"] == f"Bearer {VALUE}"


if __name__ == "__main__":
    main()
