import io
import zipfile

import pytest
from django.utils import timezone

from guests import egress, files, lifecycle
from guests.signals import egress_blocked
from tests.guests.hosts import out, sh

# The sites are on loopback, for which a guest's programs would skip the proxy.
PROXIED = "export no_proxy= NO_PROXY=;"


def fetch(guest, url, options=""):
    return out(guest, f"{PROXIED} curl -sSm 9 {options} {url}")


@pytest.fixture
def reports():
    hosts = []

    def note(host, **_):
        hosts.append(host)

    egress_blocked.connect(note)
    yield hosts
    egress_blocked.disconnect(note)


@pytest.mark.parametrize("options", ["", "--proxytunnel"])
def test_a_refused_host_is_named_at_once_and_passes_once_allowed(guest, site, options):
    url, began = site.put("/page", b"let through"), timezone.now()
    assert "let through" not in fetch(guest, url, options)
    assert egress.refused_since(guest, began) == [site.address]
    assert egress.refused_since(guest, timezone.now()) == []
    egress.allow_host(guest, guest.blocked_hosts.open().get().host)
    assert fetch(guest, url, options) == "let through"
    assert not guest.blocked_hosts.exists()
    lifecycle.update_guest(guest, egress=[])
    assert "let through" not in fetch(guest, url, options)


@pytest.mark.parametrize("allowed", [[], ["*"]])
def test_a_private_address_is_refused_and_never_offered(guest, site, private_site, allowed):
    lifecycle.update_guest(guest, egress=[site.address, *allowed])
    redirect = site.put("/away", b"", 302, {"Location": private_site.url})
    by_name = private_site.url.replace("127.0.0.1", "localhost")
    for url in (private_site.url, by_name, redirect):
        assert "not a public address" in fetch(guest, url, "--location")
    assert "403" in fetch(guest, private_site.url, "--proxytunnel")
    assert sh(guest, f"curl -m 3 --noproxy '*' {private_site.url}").exit_code == 7
    assert private_site.visits == []
    assert not guest.blocked_hosts.exists()


def test_uploads_git_and_pip_go_through_the_proxy(guest, site):
    lifecycle.update_guest(guest, egress=[site.address])
    size = site.route("/size", lambda visit: (200, {}, str(len(visit.body)).encode()))
    sh(guest, "head -c 900000 /dev/zero > upload")
    assert fetch(guest, size, "--data-binary @upload") == "900000"

    site.put("/repo/info/refs", b"a" * 40 + b"\trefs/heads/main\n")
    assert "refs/heads/main" in out(guest, f"{PROXIED} git ls-remote {site.url}/repo")

    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greeting.py", "print('installed')")
        archive.writestr("greeting-1.dist-info/METADATA", "Name: greeting\nVersion: 1\n")
        archive.writestr("greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        archive.writestr("greeting-1.dist-info/RECORD", "")
    url = site.put("/greeting-1-py3-none-any.whl", wheel.getvalue())
    installed = out(
        guest, f"{PROXIED} python3 -m pip install --no-index {url}; python3 -m greeting"
    )
    assert installed.endswith("\ninstalled")
    assert files.stat(guest, ".local/lib").is_folder


def test_a_host_is_reported_once_and_stays_dismissed(db, reports):
    guest = lifecycle.create_guest()
    egress.record_refusal(guest.id, "A.test", 443)
    egress.dismiss(guest.blocked_hosts.get())
    began = timezone.now()
    egress.record_refusal(guest.id, "a.test", 80)
    assert reports == egress.refused_since(guest, began) == ["a.test"]
    assert not guest.blocked_hosts.open()


def test_a_stream_of_hosts_does_not_flood_the_owner(db, reports):
    guest, began = lifecycle.create_guest(), timezone.now()
    for number in range(70):
        egress.record_refusal(guest.id, f"{number}.test", 443)
    assert len(reports) == egress.MAX_REPORTS
    refused = egress.refused_since(guest, began)
    assert (len(refused), refused[-1]) == (egress.MAX_BLOCKED_HOSTS, "69.test")


def test_chromiums_own_requests_are_not_reported(db, reports):
    guest = lifecycle.create_guest()
    egress.record_refusal(guest.id, "update.googleapis.com", 443)
    assert not reports and not guest.blocked_hosts.exists()
