"""The inbox, and notifications."""

import json
import threading

import pytest
import requests

from guests import egress
from tests.autonomy.steps import at_once
from tests.harness.site import Site
from tests.harness.standin import Reply, call, say
from tests.harness.waiting import until
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn
from turns.actions.channels import create_channel, send_to_channel
from turns.models import Notification
from turns.notifications import delivery, services
from turns.routines.changes import create_routine
from turns.routines.runs import run_now

NOTICE = call("notify", text="The build is red.")


@pytest.fixture
def receiver(rest, settings):
    settings.PUBLIC_URL = "https://bots.example.com"
    with Site() as site:
        settings.PRIVATE_HOSTS = [site.address]
        rest.ask("patch", "/me/", notify_urls=[site.put("/hook", b"")])
        yield site
        site.shutdown()


def finish_sending():
    for thread in threading.enumerate():
        if thread.name.startswith("receiver-"):
            thread.join()


def deliver():
    delivery.deliver_due()
    finish_sending()


def heard(site, path="/hook"):
    return [json.loads(visit.body) for visit in site.visits if visit.path == path]


def test_the_inbox_holds_what_waits_and_only_while_it_does(rest, stranger, another):
    parked, asking, needing = map(another, ["Parked", "Asking", "Needing"])
    parked.rule("ask", "wait")
    parked.run(call("wait", ms=1))
    turn = asking.run(NOTICE, call("ask_user", question="Which?"))
    needing.run(call("secret_request", name="KEY", reason="To sign in."))
    egress.record_refusal(parked.row.guest_id, "example.com", 443)
    items = rest.all("/inbox/")
    kinds = ["approval", "question", "secret_request", "egress_blocked"]
    assert [item["kind"] for item in items] == kinds and stranger.all("/inbox/") == []
    assert items[0]["subject"]["arguments"] == {"ms": 1} and items[1]["text"] == "Which?"
    rest.ask("post", f"/approvals/{items[0]['id']}/decide/", decision="deny")
    rest.ask("post", f"/rows/{items[2]['id']}/answer/", dismiss=True)
    cancel_turn(turn, by=turn.bot.owner)
    egress.allow_host(parked.row.guest, "example.com")
    assert rest.all("/inbox/") == []


def test_the_owner_hears_of_needs_notices_and_failures_and_of_nothing_else(
    receiver, inline, broker
):
    inline.rule("ask", "save_note")
    inline.run(say("Hello."), NOTICE, call("save_note", text="Private."))
    decide_approval(inline.approval(), "allow", by=inline.owner)
    inline.run(call("ask_user", question="Which?"))
    cancel_turn(inline.question().turn, by=inline.owner)
    inline.run(Reply(status=401))
    routine = create_routine(inline.row, name="Digest", instruction="Go.", by=inline.owner)
    for _ in range(3):
        run_now(routine, by=inline.owner)
    inline.script.then(Reply(output_tokens=1_700_000))
    broker.drain()
    assert receiver.visits == []
    deliver()
    events = ["notice", "question", "turn_failed", "routine_skipped", "budget_warning"]
    assert [one["event"] for one in heard(receiver)] == events
    assert {one["link"] for one in heard(receiver)} == {
        f"https://bots.example.com/bots/{inline.row.pk}/"
    }


def test_approvals_that_come_close_together_make_one_notification(receiver, another, clock):
    bots = [another(name) for name in ("A", "B", "Settled", "Late")]
    for bot in bots:
        bot.rule("ask", "save_note")
    for bot in bots[:3]:
        bot.run(call("save_note", text="Private."))
    decide_approval(bots[2].approval(), "deny", by=bots[2].owner)
    clock.advance(seconds=4)
    deliver()
    (both,) = heard(receiver)
    assert (both["event"], both["bot"]) == ("approval", None) and both["link"].endswith("/inbox/")
    assert [line.split()[0] for line in both["body"].splitlines()] == ["A", "B"]

    bots[3].run(call("save_note", text="Private."))
    clock.advance(seconds=4)
    deliver()
    assert len(heard(receiver)) == 1
    clock.advance(minutes=1)
    deliver()
    assert [one["bot"] for one in heard(receiver)[1:]] == [str(bots[3].row.pk)]
    assert "Private." not in str(heard(receiver)) and not Notification.objects.exists()


def test_someone_who_keeps_settling_hears_only_of_the_approval_that_they_leave(
    receiver, inline, broker, clock
):
    inline.rule("ask", "save_note")
    inline.run(*(call("save_note", text=str(number)) for number in range(5)))
    for _ in range(4):
        clock.advance(seconds=30)
        deliver()
        decide_approval(inline.approval(), "allow", by=inline.owner)
        broker.drain()
    assert len(heard(receiver)) == 1
    clock.advance(minutes=2)
    deliver()
    assert len(heard(receiver)) == 2 and not Notification.objects.exists()


def test_a_retry_leaves_out_the_approvals_that_were_settled_meanwhile(receiver, another, clock):
    receiver.put("/hook", b"", 503)
    first, second = another("First"), another("Second")
    for bot in (first, second):
        bot.rule("ask", "notify")
        bot.run(NOTICE)
    clock.advance(seconds=4)
    deliver()
    decide_approval(first.approval(), "deny", by=first.owner)
    receiver.put("/hook", b"")
    clock.advance(minutes=1)
    deliver()
    titles = [one["title"] for one in heard(receiver)]
    assert titles == ["2 calls need your approval", "Second needs your approval"]
    assert not Notification.objects.exists()


def test_a_notice_in_a_channel_links_there(receiver, inline, broker, owner):
    channel = create_channel(owner, "Launch", [inline.row])
    inline.script.then(NOTICE)
    send_to_channel(channel, f"@{inline.row.name} go", by=inline.owner)
    broker.drain()
    deliver()
    assert heard(receiver)[0]["link"].endswith(f"/channels/{channel.pk}/")


def test_a_failed_delivery_is_retried_ever_later_until_it_works(receiver, inline, clock):
    receiver.put("/hook", b"", 503)
    inline.run(NOTICE)
    for _ in range(12):
        clock.advance(hours=2)
        deliver()
    clock.advance(minutes=30)
    deliver()
    assert len(receiver.visits) == 12 and "503" in inline.row.owner.receivers.get().error
    receiver.put("/hook", b"")
    for _ in range(2):
        clock.advance(hours=2)
        deliver()
    assert len(receiver.visits) == 13 and len({one["id"] for one in heard(receiver)}) == 1


def test_a_dead_receiver_is_given_up_in_the_end(receiver, inline, clock, monkeypatch):
    monkeypatch.setattr(delivery, "MAX_ATTEMPTS", 3)
    receiver.shutdown()
    receiver.server_close()
    assert inline.run(NOTICE).stop_reason == "finished"
    for _ in range(3):
        assert Notification.objects.exists()
        clock.advance(hours=2)
        deliver()
    assert not Notification.objects.exists() and inline.row.owner.receivers.get().error


def test_a_hung_receiver_holds_up_no_turn_and_no_other_receiver(receiver, inline, rest):
    over = threading.Event()
    hung = receiver.route("/hung", lambda _: over.wait() and (200, {}, b""))
    rest.ask("patch", "/me/", notify_urls=[hung, f"{receiver.url}/hook"])
    inline.run(NOTICE)
    delivery.deliver_due()
    until(lambda: heard(receiver, "/hung"), "the hung receiver to be tried")
    assert inline.run(NOTICE).stop_reason == "finished"
    until(lambda: delivery.deliver_due() or len(heard(receiver)) == 2, "the other receiver")
    over.set()
    finish_sending()


def test_two_beats_send_a_notification_once(receiver, inline, owner):
    inline.run(*(call("notify", text=f"Notice {number}.") for number in range(8)))
    pk = owner.receivers.get().pk
    at_once(lambda: delivery._serve(pk))
    assert sorted(one["body"] for one in heard(receiver)) == [f"Notice {n}." for n in range(8)]


def test_a_webhook_obeys_the_address_guard(receiver, rest, private_site):
    refusal = rest.ask("patch", "/me/", expect=400, notify_urls=[private_site.url])
    assert "not a public address" in refusal["notify_urls"][0]
    receiver.put("/hook", b"", 307, {"Location": private_site.url})
    assert "307" in rest.ask("post", "/me/test-notification/")[0]["error"]
    assert private_site.visits == []


DISCORD = f"discord://{'1' * 18}/{'t' * 64}"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("json://example.com/", "webhook's http(s)://"),
        ("file:///notes.txt", "webhook's http(s)://"),
        ("tgram://nonsense", "not in the form"),
        (f"{DISCORD}?template=notes.json", "only options"),
        ("https://example.com/a b", "no spaces"),
    ],
)
def test_a_url_that_cannot_serve_is_refused_with_its_cause(url, cause):
    assert cause in services.fault_in(url)


@pytest.mark.parametrize(
    ("url", "host"),
    [
        (DISCORD, "discord.com"),
        (f"https://discord.com/api/webhooks/{'1' * 18}/{'t' * 64}?thread_id=42", "discord.com"),
        (f"https://hooks.slack.com/services/T0AAAAAAA/B0BBBBBBB/{'c' * 24}", "hooks.slack.com"),
        (f"tgram://123456789:{'a' * 35}/5551234", "api.telegram.org"),
    ],
)
def test_a_hosted_service_gets_the_link_and_no_live_mention(url, host, monkeypatch):
    sent = []

    def answer(_session, request, **_options):
        sent.append(request)
        reply = requests.Response()
        reply.status_code, reply._content = 200, b"ok" if "slack" in host else b'{"ok": true}'
        return reply

    monkeypatch.setattr(requests.Session, "send", answer)
    link = "https://bots.example.com/inbox/"
    notice = Notification(title="Scout sent a notice", body="@everyone <!channel>", link=link)
    assert services.fault_in(url) == services.send(url, notice) == ""
    [request] = sent
    assert request.url.startswith(f"https://{host}/") and link in request.body
    assert ("thread_id=42" in request.url) == ("thread_id" in url)
    assert "@everyone" not in request.body and "<!channel" not in request.body
