"""Secrets at the proxy, with a real sandbox's programs against loopback HTTPS servers."""

import base64
import gzip
import hashlib
import io
import subprocess
import uuid
import zipfile
from contextlib import ExitStack

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botsite.users import ensure_user
from guests import lifecycle, loopback
from guests.agent import chromium
from guests.bound_secrets import BoundSecret, Scrubber, Swap
from guests.host import proxy, system
from guests.host.interception import Interception
from guests.host.refusal import Refused
from guests.models import DiscardedDisk, Guest
from tests.guests.hosts import GuestHostProcess, out
from tests.harness import git_server
from tests.harness.secure_site import SecureSite
from tests.harness.waiting import until
from turns.actions.bots import create_bot
from turns.secrets import placeholders, vault

VALUE = "tk-51f0/canary+7c1d9e"
STARS = "*" * len(VALUE)
CHROMIUM_FLAGS = [
    *chromium.FLAGS,
    "--proxy-server=$HTTP_PROXY",
    "'--proxy-bypass-list=<-loopback>'",
]
BEARER = '-H "Authorization: Bearer $TOKEN"'


def basic(user):
    return "Basic " + base64.b64encode(f"{user}:{VALUE}".encode()).decode()


@pytest.fixture(scope="module")
def sites():
    names = {"misnamed": "DNS:elsewhere.test"}
    with ExitStack() as stack:
        sites = {}
        for name in ("bound", "other", "untrusted", "misnamed"):
            sites[name] = stack.enter_context(SecureSite(names.get(name, "IP:127.0.0.1")))
            stack.callback(sites[name].shutdown)
        yield sites


@pytest.fixture
def bound(sites):
    sites["bound"].visits.clear()
    return sites["bound"]


@pytest.fixture(scope="module")
def keeper(db, sites, site, tmp_path_factory):
    """A bot that is awake, whose TOKEN is bound to every site but `other`."""
    trusted = tmp_path_factory.mktemp("trust") / "certificates.pem"
    trusted.write_text("".join(sites[name].certificate for name in ("bound", "misnamed")))
    addresses = [site.address, *(one.address for one in sites.values())]
    with GuestHostProcess(BOTSITE_PRIVATE_HOSTS=",".join(addresses), SSL_CERT_FILE=str(trusted)):
        bot = create_bot(ensure_user("keeper"), name="Keeper", egress=addresses)
        vault.store_secret(bot, "TOKEN", VALUE, hosts={*addresses} - {sites["other"].address})
        lifecycle.wake(bot.guest)
        yield bot
        bot.owner.delete()
        until(lambda: not DiscardedDisk.objects.exists(), "its disk to be removed")


@pytest.fixture
def run(keeper):
    def run(command):
        placeholder = placeholders.issue(vault.find(keeper, "TOKEN"), uuid.uuid4().hex, 60)
        return out(keeper.guest, command, env={"TOKEN": placeholder, **loopback.THROUGH_THE_PROXY})

    return run


def signed_in(user, answer):
    """A route that asks for credentials first, as git and pip expect."""
    refusal = 401, {"WWW-Authenticate": 'Basic realm="test"'}, b""
    return lambda visit: answer(visit) if visit.headers["Authorization"] == basic(user) else refusal


def test_curl_and_python_send_the_value_without_holding_it(run, bound):
    url = bound.put("/", b"ok")
    script = "import os, urllib.request as r; "
    script += f"print(r.urlopen(r.Request('{url}', None, dict(Key=os.getenv('TOKEN')))).status)"
    output = run(
        f'curl -sS {BEARER} {url} {url}; curl -sS -u "git:$TOKEN" {url}; python3 -c "{script}"; env'
    )
    assert output.startswith("okokok200") and VALUE not in output
    sent = [visit.headers["Authorization"] or visit.headers["Key"] for visit in bound.visits]
    assert sent == [f"Bearer {VALUE}", f"Bearer {VALUE}", basic("git"), VALUE]


def test_git_clones_and_pushes_and_what_it_saved_is_of_no_use_later(run, keeper, bound, tmp_path):
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "repo"], check=True)
    for path in git_server.PATHS:
        bound.route(f"/repo/{path}", signed_in("bot", git_server.backend_for(tmp_path)))
    output = run(f"""git clone -q https://bot:$TOKEN@{bound.address}/repo && cd repo
        git -c user.name=Bot -c user.email=bot@example.com commit -q --allow-empty -m Pushed
        git push -q origin HEAD:refs/heads/work; git remote get-url origin""")
    log = subprocess.check_output(["git", "-C", tmp_path / "repo", "log", "work"], text=True)
    assert "Pushed" in log and VALUE not in output
    placeholders.withdraw([output.rpartition("bot:")[2].partition("@")[0]])
    assert "Authentication failed" in run("git -C repo fetch")


def test_pip_installs_from_a_private_index(run, bound):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greeting.py", "print('installed')")
        archive.writestr("greeting-1.dist-info/METADATA", "Name: greeting\nVersion: 1\n")
        archive.writestr("greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        archive.writestr("greeting-1.dist-info/RECORD", "")
    link = b'<a href="/greeting-1-py3-none-any.whl">greeting</a>'
    for path, body in (
        ("simple/greeting/", link),
        ("greeting-1-py3-none-any.whl", wheel.getvalue()),
    ):
        reply = 200, {"Content-Type": "text/html"}, body
        bound.route(f"/{path}", signed_in("pip", lambda _, reply=reply: reply))
    index = f"https://pip:$TOKEN@{bound.address}/simple"
    assert run(f"python3 -m pip install -q -i {index} greeting; python3 -m greeting") == "installed"


def test_chromium_trusts_the_sandboxs_authority(run, bound):
    page = bound.put("/page", b"<img src=/seen>")
    run(f"chromium {' '.join(CHROMIUM_FLAGS)} {page} &> /tmp/log &")
    until(lambda: any(visit.path == "/seen" for visit in bound.visits), "the page to load", 90)


@pytest.mark.parametrize(
    ("headers", "encode"),
    [
        ({}, lambda body: body),
        ({}, lambda body: (bytes([byte]) for byte in body)),
        ({"Content-Encoding": "gzip"}, gzip.compress),
    ],
    ids=["whole", "bytewise", "compressed"],
)
def test_the_value_is_taken_out_of_a_reply(run, bound, headers, encode):
    def echo(visit):
        seen = visit.headers["Authorization"]
        return 200, {"X-Seen": seen, **headers}, encode(f"<{seen}>tk-".encode())

    url = bound.route("/echo", echo)
    output = run(f"curl -sS -i --compressed {BEARER} {url}")
    assert f"X-Seen: Bearer {STARS}" in output and output.endswith(f"<Bearer {STARS}>tk-")
    assert run(f'curl -sS -u "me:$TOKEN" {url}') == f"<Basic {'*' * (len(basic('me')) - 6)}>tk-"


def test_a_host_that_repeats_the_value_later_does_not_give_it_away(keeper, bound):
    url = bound.put("/log", f"Last seen: {VALUE}".encode())
    assert out(keeper.guest, f"curl -sS --noproxy '' {url}") == f"Last seen: {STARS}"


def test_a_reply_in_parts_does_not_give_the_value_away(run, bound):
    log = f"{'a' * 100}<{VALUE}>{'z' * 100}".encode()

    def ranged(visit):
        if not visit.headers["Range"]:
            return 200, {}, log
        first, last = visit.headers["Range"].removeprefix("bytes=").split("-")
        every = range(len(log))
        part = every[int(first) : int(last or len(log)) + 1] if first else every[-int(last) :]
        stated = {"Content-Range": f"bytes {part[0]}-{part[-1]}/{len(log)}"}
        return 206, stated, log[part.start : part.stop]

    url = bound.route("/ranged", ranged)
    parts = run(f"for part in 0-104 105-110 111-; do curl -sS -r $part {url}; done")
    assert parts == log.decode().replace(VALUE, STARS)
    assert run(f"curl -sS -r -104 {url}") == f"***>{'z' * 100}"
    assert run(f"curl -sS -r 101-105,106-130 {url}") == parts
    assert f"bytes 99-102/{len(log)}" in run(f"curl -sS -i -r 99-102 {url}")
    assert " 416 " in run(f"curl -sS -i -r {len(log)}- {url}")


@pytest.mark.parametrize(
    ("value", "echo"),
    [
        (" tk-pasted-7c1d ", "tk-pasted-7c1d"),
        ("tk-caf\u00e9-7c1d", r"tk-caf\u00c3\u00a9-7c1d"),
        ("tk&7c1d<9e>", "tk&amp;7c1d&lt;9e&gt;"),
        ("tk/7c1d+9e=", "tk%2f7c1d%2b9e%3d"),
        ("tk?7c>1d?9e>", "dGs_N2M-MWQ_OWU-"),
    ],
)
def test_the_value_is_found_as_servers_repeat_it(value, echo):
    scrubber = Swap([BoundSecret(value.encode(), [])]).scrubber()
    assert scrubber.whole(echo.encode()) == b"*" * len(echo)


def test_basic_credentials_that_a_command_encodes_itself_fit_on_one_line(run, bound):
    header = '"Authorization: Basic $(printf x-access-token:$TOKEN | base64)"'
    run(f"curl -sS -H {header} {bound.put('/', b'')}")
    assert bound.visits[0].headers["Authorization"] == basic("x-access-token")


def test_a_reply_that_cannot_be_searched_is_refused(run, bound):
    url = bound.put("/packed", VALUE.encode(), headers={"Content-Encoding": "br"})
    assert run(f"curl -sS {url}").endswith("cannot be searched for secrets.")


def test_only_headers_get_the_value_and_only_for_the_host_that_was_dialled(run, bound, sites):
    url, other = bound.put("/form", b""), sites["other"]
    run(f'curl -sS {BEARER} -H "Host: stranger.test" -d "$TOKEN" "{url}?$TOKEN"')
    [visit] = bound.visits
    assert visit.headers.get_all("Host") == [bound.address]
    assert VALUE not in visit.path and visit.body.startswith(placeholders.PREFIX.encode())
    assert "only a path" in run(f"curl -sS {BEARER} --request-target https://stranger.test/ {url}")

    # Its own certificate passes, so its TLS was not opened.
    options = f'--cacert <(echo "{other.certificate}") -H "Host: {bound.address}"'
    assert run(f"curl -sS {options} {BEARER} {other.put('/', b'ok')}") == "ok"
    assert placeholders.PREFIX in other.visits[0].headers["Authorization"]


@pytest.mark.parametrize(("name", "cause"), [("untrusted", "self"), ("misnamed", "mismatch")])
def test_nothing_is_sent_to_a_host_whose_certificate_is_wrong(run, sites, name, cause):
    output = run(f"curl -sSk {BEARER} {sites[name].url}")
    assert "certificate is not trusted" in output and cause in output
    assert not sites[name].visits


@pytest.mark.parametrize("options", ["", "--proxytunnel"])
def test_a_listed_private_host_gets_it_over_plain_http(run, site, options):
    url = site.route("/plain", lambda visit: (200, {}, visit.headers["Authorization"].encode()))
    assert run(f"curl -sS {options} {BEARER} {url}") == f"Bearer {STARS}"
    assert site.visits[-1].headers["Authorization"] == f"Bearer {VALUE}"


def test_a_request_is_searched_however_it_begins():
    for opening in (b"G", b"GET ", b"\r\nGET / HTTP/1.1", b"get /", b"GET http://a/ HTTP/1.1"):
        assert proxy.HTTP_REQUEST.match(opening)
    for opening in (b"SSH-2.0-OpenSSH\r\n", b"PING\r\n", b"*1\r\n", b"\0\0\0\x08"):
        assert not proxy.HTTP_REQUEST.match(opening)


def test_no_other_host_gets_it_over_plain_http():
    request = h11.Request(method="GET", target="/", headers=[("Host", "a"), ("Key", "stand-in")])
    plain = Interception(None, None, "example.com", list, is_safe_for_secrets=False)
    with pytest.raises(Refused, match="only over TLS"):
        plain._filled(request, Swap([BoundSecret(VALUE.encode(), [b"stand-in"])]))


def test_a_placeholder_ends_on_a_connection_that_stays_open(run, keeper, bound):
    def end(visit):
        placeholders.withdraw([visit.path.partition("?")[2]])
        return 200, {}, b""

    urls = f'"{bound.route("/end", end)}?$TOKEN" {bound.put("/after", b"")}'
    assert run(f"curl -sS -w '%{{num_connects}}' {BEARER} {urls}") == "10"
    assert [VALUE in visit.headers["Authorization"] for visit in bound.visits] == [True, False]


def test_large_bodies_pass_whole_both_ways(run, keeper, bound):
    url = bound.route("/mirror", lambda visit: (200, {}, visit.body))
    digests = run(f"""head -c 5000000 /dev/urandom > /tmp/up; sha256sum < /tmp/up
        curl -sS {BEARER} --data-binary @/tmp/up {url} | sha256sum""")
    assert digests.split()[::2] == [hashlib.sha256(bound.visits[0].body).hexdigest()] * 2


def test_a_long_download_is_searched_and_leaves_its_connection_usable(run, bound):
    url = bound.put("/long", f"{VALUE}\n".encode() * 50_000)
    output = run(f"curl -sS -w '%{{num_connects}}\\n' {url} {url} | uniq -c")
    assert output.split() == ["50000", STARS, "1", "1", "50000", STARS, "1", "0"]


@pytest.mark.parametrize("length", [8, 8_000_000])
def test_a_download_that_is_cut_off_fails(run, bound, length):
    url = bound.put(
        "/cut", iter([b"half"]), headers={"Content-Length": length, "Connection": "close"}
    )
    assert run(f"curl -s {url}; echo $?") == "half18"


def test_a_websocket_gets_the_value_and_does_not_give_it_back(run, bound):
    def upgrade(visit):
        return 101, {"Upgrade": "websocket", "Connection": "Upgrade"}, [f"<{VALUE}>".encode()]

    bound.route("/socket", upgrade)
    request = "GET /socket HTTP/1.1\\r\\nHost: a\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket"
    client = (
        f"openssl s_client -quiet -proxy 127.0.0.1:{system.PROXY_PORT} -connect {bound.address}"
    )
    assert f"<{STARS}>" in run(f'printf "{request}\\r\\nKey: $TOKEN\\r\\n\\r\\n" | {client}')
    assert bound.visits[0].headers["Key"] == VALUE


def test_the_sandbox_has_its_authoritys_certificate_and_no_key(run):
    assert "Botsite sandbox" in run(f"openssl x509 -noout -subject -in {system.CERTIFICATES}")
    assert run("grep -rls 'BEGIN PRIVATE KEY' /etc /run /tmp ~") == ""


@given(st.lists(st.sampled_from([b"ab", b"a", b"abac", b"ad", b"c", b"x"])), st.integers(1, 7))
def test_a_text_is_found_however_a_body_is_split(parts, size):
    body, scrubber = b"".join(parts), Scrubber([b"abacad"])
    pieces = [scrubber.feed(body[at : at + size]) for at in range(0, len(body), size)]
    assert b"".join(pieces) + scrubber.flush() == body.replace(b"abacad", b"******")


def test_a_short_value_is_left_in_replies_to_requests_that_did_not_carry_it():
    swap = Swap([BoundSecret(b"2024", [b"stand-in"])])
    assert swap.scrubber().whole(b"in 2024") == b"in 2024"
    swap.fill(b"stand-in")
    assert swap.scrubber().whole(b"in 2024") == b"in ****"


@pytest.mark.parametrize(
    ("command", "is_proxied", "is_explained"),
    [
        ("curl http://localhost:8001/a", True, False),
        ("curl http://localhost:8001 http://localhost:3000", False, True),
        ("curl http://localhost:8002", False, True),
        ("curl http://localhost:80011", False, False),
        ("curl http://localhost:3000", False, False),
    ],
)
def test_a_listed_loopback_host_is_reached_or_explained(
    settings, command, is_proxied, is_explained
):
    settings.PRIVATE_HOSTS = ["localhost:8001", "localhost:8002"]
    guest = Guest(egress=["localhost:8001"])
    assert bool(loopback.environment_for(guest, command)) == is_proxied
    assert bool(loopback.explain_failure(guest, command, "")) == is_explained
