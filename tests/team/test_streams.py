"""Event streams of shared bots."""

import re
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group
from knox.models import AuthToken

from botsite import positions, tokens
from botsite.api.events import Feed
from botsite.users import ensure_user
from tests.harness.standin import call, say
from turns.actions.channels import create_channel, send_to_channel
from turns.actions.members import remove_member, share
from turns.engine.queueing import create_child
from turns.models.kinds import CODE_KIND


def feed_of(user, after=None, bots=None):
    token, _ = tokens.create_token(user, "Stream", ["read"], bots)
    key = AuthToken.objects.get(details=token)
    return Feed(SimpleNamespace(user=tokens.holder_of(key), auth=key), None, after)


def texts(frames):
    return re.findall(r'"text": "(.*?)"', frames)


def test_a_stream_of_two_owners_bots_resumes_from_any_event_with_no_gap(inline, join, another):
    user = join("reader").user
    own, feed = another("Own", user), feed_of(user)
    for bot, text in [(inline, "a"), (own, "b"), (inline, "c"), (another("Closed"), "x")]:
        bot.run(text=text)
    frames = feed.read().split("\n\n")[:-1]
    assert sorted(texts("".join(frames))) == ["a", "b", "c"]
    for place, frame in enumerate(frames):
        resumed = feed_of(user, after=frame.split()[1]).read()
        assert resumed.split("\n\n")[:-1] == frames[place + 1 :]


def test_an_open_stream_takes_in_a_bot_that_is_shared(inline, join):
    inline.run(text="Before.")
    feed = feed_of(user := ensure_user("reader"))
    join("reader")
    assert positions.newest(user)[user.pk] > feed.position[user.pk]  # Which is what wakes it.
    inline.run(text="After.")
    assert texts(feed.read()) == ["After."]


@pytest.mark.parametrize("how", ["removed", "out of the group", "group deleted"])
def test_losing_a_bot_wakes_and_ends_the_stream(inline, owner, how):
    user, group = ensure_user("reader"), Group.objects.create(name="finance")
    user.groups.add(group)
    member = share(inline.row, "reader", group=group, by=owner)
    feed = feed_of(user)
    {
        "removed": lambda: remove_member(member, by=owner),
        "out of the group": user.groups.clear,
        "group deleted": group.delete,
    }[how]()
    assert positions.newest(user)[user.pk] > feed.position[user.pk]
    assert feed.read() is None


def test_a_page_hears_of_a_bot_that_was_shared_before_its_stream_opened(inline, client):
    client.force_login(user := ensure_user("reader"))
    shown = positions.spell(positions.newest(user), user.pk)
    share(inline.row, "reader", user, by=inline.owner)
    page = Feed(SimpleNamespace(user=user, auth=None, session=client.session), None, shown)
    assert "event: bots" in page.read() and page.read() == ""
    assert feed_of(user, after=shown).read() == ""


def test_a_channel_is_in_the_owners_stream_alone(inline, join, owner):
    inline.row.change(name="Scout")
    feeds = feed_of(owner), feed_of(join("approver").user), feed_of(owner, bots=[inline.row])
    inline.script.then(say("Hello."))
    send_to_channel(create_channel(owner, "Plans", [inline.row]), "@Scout hi", by=owner)
    inline.broker.drain()
    owners, *others = (feed.read() for feed in feeds)
    assert texts(owners) == ["@Scout hi", "Hello."] and others == ["", ""]


@pytest.mark.parametrize(("role", "sees"), [("member", False), ("approver", True)])
def test_a_call_for_a_channel_is_shown_only_to_those_who_can_settle_it(inline, join, role, sees):
    inline.row.change(name="Scout")
    inline.rule("ask", "wait")
    person, owner = join(role), inline.owner
    feed = feed_of(person.user)
    inline.script.then(call("wait", ms=47))
    send_to_channel(create_channel(owner, "Plans", [inline.row]), "@Scout hi", by=owner)
    inline.broker.drain()
    assert ("event: approval" in feed.read()) == bool(person.all("/approvals/")) == sees


def test_nor_is_a_call_of_a_code_agent_under_a_channels_task(inline, join, owner):
    inline.rule("ask", "wait")
    inline.run(call("wait", ms=47))
    member, turn = join("member"), inline.row.turns.get()
    assert member.all("/approvals/")
    channel = create_channel(owner, "Plans", [inline.row])
    top = inline.row.turns.create(channel=channel, state="done", allowed_seconds=1)
    turn.change(kind=CODE_KIND, parent=create_child(top, "executor", 1))
    assert not member.all("/approvals/")


def test_a_members_stream_follows_the_bot_until_they_are_removed(talker, api, outsider):
    member = api.post(
        f"{talker.path}/members/", user=outsider.get("/me/")["username"], role="reader"
    )
    with outsider.http.stream("GET", "/events/") as stream:
        lines = stream.iter_lines()
        talker.run(say("Here."))
        assert any('"text": "Here."' in line for line in lines)
        api.ask("DELETE", f"{talker.path}/members/{member['id']}/")
        talker.run(say("Later."))
        assert "Later." not in "".join(lines)  # It has ended, or this would wait for ever.
