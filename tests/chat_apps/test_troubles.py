"""Outages, limits and restarts lose nothing, repeat nothing, and are named."""

import time
from datetime import timedelta
from itertools import count, pairwise

from django.db import OperationalError
from django.utils import timezone
from websockets.sync.client import connect

from botsite.operations.restore import _bring_to_rest
from guests.models import Guest, Provider
from policy.plumbing.faults import traps
from tests.harness.chat_services import Refusal
from tests.harness.standin import call, say
from tests.harness.waiting import until
from turns import housekeeping
from turns.actions.bots import create_bot
from turns.chat_apps import links, taking
from turns.chat_apps.services import SERVICES
from turns.chat_apps.station import Station
from turns.models import ChatLink, ChatPost, ChatUpdate

SEND = {"telegram": "sendMessage", "slack": "chat.postMessage"}


def test_what_is_delivered_again_is_not_taken_again(scene):
    scene.run(say("Once."), text="Once?")
    scene.app.deliver_again()
    scene.write("The end.")
    assert scene.heard() == ["Once?", "The end."]
    assert len(scene.app.shown("Hello, owner")) == 1 and not scene.app.shown("expired")


def test_an_id_that_telegram_uses_again_is_a_new_message(telegram):
    telegram.app.ids = count(telegram.app.history[0]["update_id"])
    telegram.stop()
    telegram.app.unconfirmed.clear()
    telegram.start()
    telegram.write("A week later.", date=int(time.time()) + 8 * 86_400)
    assert telegram.heard() == ["A week later."]


def test_nothing_is_confirmed_before_it_is_stored(scene, monkeypatch):
    store, tries = taking.store, []

    def refuse(*_):
        tries.append(len(scene.app.unconfirmed))
        raise OperationalError("The disk is full.")

    monkeypatch.setattr(taking, "store", refuse)
    scene.app.write(scene.OWNER, "Keep this.")
    until(lambda: len(tries) > 1, "a second try")
    assert scene.app.unconfirmed
    monkeypatch.setattr(taking, "store", store)
    until(lambda: scene.heard() == ["Keep this."] and not scene.app.unconfirmed, "the message")


def test_a_message_whose_transaction_fails_is_taken_once(telegram):
    def fail_once(name, _):
        if name == "writing":
            traps.remove(fail_once)
            raise OperationalError("The connection is lost.")

    traps.append(fail_once)
    telegram.write("Once?")
    assert telegram.heard() == ["Once?"] and fail_once not in traps


def test_a_slow_file_keeps_its_place_in_the_chat(telegram):
    Guest.objects.update(provider=Provider.SANDBOX)
    telegram.app.fail("download", *[Refusal("Bad Gateway", 502)] * 2)
    telegram.app.write(telegram.OWNER, "First.", files=[("a.txt", b"a", 1)])
    telegram.write("Second.")
    until(lambda: telegram.heard() == ["First.", "Second."], "both, in order")


def test_slack_is_caught_up_on_what_it_no_longer_delivers(slack):
    group = slack.link_group()
    parent = slack.app.write(slack.OWNER, "Among ourselves.", group=group, mention=False)
    slack.write("Zero.")
    slack.stop()
    slack.app.write(slack.OWNER, "One.")
    slack.app.write(slack.OWNER, "Two.", group=group, thread_ts=parent)
    slack.app.write(slack.OWNER, "Three.", group=group)
    for person in range(80, 84):  # More chats than a page holds.
        slack.app.write(person, "A stranger.")
    slack.app.unconfirmed.clear()
    slack.app.write(slack.OWNER, "Four.")
    slack.start()
    slack.app.ask_to_reconnect()
    slack.write("Five.")
    until(lambda: "Five." in slack.heard(), "the last")
    assert slack.heard() == ["Zero.", "One.", "Two.", "Three.", "Four.", "Five."]
    assert slack.app.wait_for("pairing code", slack.app.direct(83))


def test_posts_wait_out_a_429_and_an_outage_in_order(scene):
    scene.app.fail(SEND[scene.app.kind], Refusal("ratelimited", 429, 1), Refusal("down", 503))
    began = time.monotonic()
    scene.run(say("One."), say("Two."), say("Three."))
    assert scene.app.texts(scene.home)[1:] == ["One.", "Two.", "Three."]
    assert scene.app.posted[1].at - began >= 1
    until(lambda: scene.link.chats.get().error == "", "the error to go")


def test_a_group_is_written_to_at_the_services_pace(telegram, monkeypatch):
    group = telegram.link_group()
    monkeypatch.setattr(SERVICES["telegram"], "group_seconds", 0.3)
    telegram.run(say("Line 1"), say("Line 2"), say("Line 3"), group=group)
    times = [one.at for one in telegram.app.shown("Line")]
    assert len(times) == 3 and min(later - earlier for earlier, later in pairwise(times)) >= 0.3


def test_a_blocked_chat_is_named_keeps_its_posts_and_holds_up_no_other(scene):
    scene.join("member", 72)
    scene.app.blocked.add(theirs := scene.app.direct(72))
    scene.inline.script.then(say("Kept."))
    scene.write("Hello.", 72)
    scene.inline.broker.drain()
    [alert] = until(scene.alerts, "the alert")
    assert "member72" in alert and "does not let the bot write" in alert
    scene.command("help")
    scene.app.wait_for("You are owner")
    scene.app.blocked.clear()
    scene.command("help", 72)
    scene.settle()
    assert scene.app.texts(theirs)[1] == "Kept."


def test_a_question_that_did_not_go_is_not_answered_by_the_next_message(scene):
    scene.app.blocked.add(scene.home)
    scene.inline.run(call("ask_user", question="Delete it all?"))
    until(scene.alerts, "the alert")
    scene.app.blocked.clear()
    scene.write("Yes, I am back.")
    scene.app.wait_for("Delete it all?")
    assert scene.inline.question()


def test_a_post_that_is_refused_with_the_whole_account_waits(telegram):
    for method in ("sendMessage", "getMe"):
        telegram.app.fail(method, Refusal("Bad Request: no such account"))
    telegram.run(say("Kept."))
    assert telegram.app.texts(telegram.home)[1:] == ["Kept."]


def test_a_revoked_token_is_named_and_a_new_one_loses_nothing(scene):
    scene.inline.script.then(say("Kept."))
    scene.write("Hello.")
    scene.stop()
    scene.app.is_revoked = True
    scene.inline.broker.drain()
    scene.start("failing")
    assert "token" in scene.wait_for_state("failing").error
    assert "dummy" not in str(until(scene.alerts, "the alert"))
    until(scene.link.posts.filter(attempts__gt=0).exists, "a try")
    scene.app.renew_tokens()
    assert scene.link_again() == scene.link
    scene.app.wait_for("Kept.")
    assert scene.wait_for_state("connected").error == ""


def test_a_second_reader_is_named_once(telegram):
    telegram.app.fail("getUpdates", *[Refusal("Conflict: terminated", 409)] * 3)
    telegram.write("One.")
    telegram.write("Two.")
    [alert] = telegram.alerts()
    assert "Another program reads" in alert and telegram.heard() == ["One.", "Two."]


def test_a_second_slack_connection_is_named_and_what_it_took_is_caught_up(slack):
    with connect(slack.app.apps_connections_open()["url"], proxy=None):
        until(lambda: len(slack.app.sockets) == 2, "the second connection")
        slack.app.write(slack.OWNER, "Taken by the other.")
        slack.app.unconfirmed.clear()
        links.resume(slack.link, by=slack.owner)
        assert "another connection" in slack.wait_for_state("connected").error
        until(lambda: slack.heard() == ["Taken by the other."], "the message")


def test_a_link_has_one_reader_until_its_lease_lapses(telegram):
    (second := Station()).run()
    assert not second.lines and ChatLink.objects.get().holder == telegram.station.id
    ChatLink.objects.update(holder=second.id, held_until=timezone.now() + timedelta(minutes=1))
    telegram.thread.join(10)
    assert not telegram.thread.is_alive()


def test_a_restored_server_is_silent_until_resumed_and_replays_nothing(slack):
    slack.inline.script.then(say("Stale."))
    slack.write("Before the backup.")
    slack.inline.broker.drain()
    slack.stop()
    slack.link.posts.create(address=slack.home, text="Stale too.")
    slack.app.posted.clear()
    slack.app.write(slack.OWNER, "The old server took this.")
    slack.app.unconfirmed.clear()
    _bring_to_rest()
    (station := Station()).run()
    assert not station.lines and "restored" in slack.wait_for_state("paused").error
    links.resume(slack.link, by=slack.owner)
    slack.start()
    slack.run(say("Fresh."), text="After.")
    assert slack.heard() == ["Before the backup.", "After."]
    assert slack.app.texts(slack.home) == ["Fresh."]


def test_idle_links_cost_the_same_queries_however_many(telegram, django_assert_max_num_queries):
    for number in range(5):
        bot = create_bot(telegram.owner, name=f"Bot {number}", provider="none")
        links.link_bot(bot, "telegram", by=telegram.owner, **telegram.server.new_account().tokens)
    until(lambda: ChatLink.objects.filter(state="connected").count() == 6, "every link")
    with django_assert_max_num_queries(3):
        telegram.station._start_due()


def test_old_records_go_except_those_of_work_that_still_waits(telegram):
    card = telegram.park()
    for model in (ChatPost, ChatUpdate):
        model.objects.update(created_at=timezone.now() - timedelta(days=31))
    housekeeping.expire()
    assert (ChatPost.objects.count(), ChatUpdate.objects.count()) == (1, 1)
    telegram.inline.script.then(say("At last."))
    telegram.press(card, "Allow")
    telegram.finish()
    assert telegram.app.shown("At last.")
