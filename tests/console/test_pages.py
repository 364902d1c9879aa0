"""Every route, without a browser: who may see it, what it lets run, and what it costs."""

import re
import uuid
from datetime import timedelta
from itertools import product

import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from botsite.console.bot_settings import SECTIONS
from botsite.console.urls import urlpatterns
from botsite.tokens import create_token
from botsite.users import ensure_user
from guests.desktop.elements import Element
from guests.models import BlockedHost
from tests.console.history import give_history
from tests.harness.inline import InlineBot
from tests.harness.standin import Reply, call, say, together
from turns.actions.bots import create_bot, create_tour
from turns.actions.channels import create_channel, send_to_channel
from turns.actions.members import share
from turns.events.log import note_activity
from turns.models import Attachment, Connector, Memory, Row, Usage
from turns.routines.changes import create_routine
from turns.routines.runs import run_now
from turns.secrets import vault
from turns.skills.changes import create_skill

MARKUP = "<u onclick='x'>\"</u>"
OPEN_TO_ALL = {"login", "logout", "welcome", "invitation"}
POSTED_TO = {"undo"}


class Household:
    """An owner with a bit of everything, all of it named and filled with markup."""

    def __init__(self, inline, model):
        self.bot, self.owner, self.model = inline, inline.row.owner, model
        inline.row.change(name=MARKUP, mission=inline.row.mission + MARKUP)
        inline.rule("ask", "notify")
        self.channel = create_channel(self.owner, name=MARKUP, members=[inline.row])
        inline.run(call("notify", text="The next message withdraws this."))
        self.grow()

    def grow(self):
        bot, row, name = self.bot, self.bot.row, f"n{uuid.uuid4().hex[:8]}"
        run_now(
            create_routine(row, name=name + MARKUP, instruction=MARKUP, by=row.owner), by=self.owner
        )
        send_to_channel(self.channel, MARKUP, by=self.owner)
        bot.run()
        bot.rule("deny", "shell", match={"command": name + MARKUP}, reason=MARKUP)
        bot.children.then(Reply(text=MARKUP))
        self.turn = bot.run(
            together(say(MARKUP), call("task", kind="explore", brief=MARKUP, wait=True)),
            call("notify", text=MARKUP),
            text=MARKUP,
        )
        Row.objects.create(bot=row, channel=self.channel, kind="message", text=MARKUP)
        Attachment.objects.create(row=row.rows.filter(kind="user").last(), name=MARKUP, size=1)
        Memory.objects.create(bot=row, tier="profile", text=MARKUP, digest=name)
        vault.store_secret(row, name, "not-a-real-secret")
        note_activity(row, "wake_failed", MARKUP)
        BlockedHost.objects.create(guest=row.guest, host=name + MARKUP)
        create_skill(self.owner, f"---\nname: {name}\ndescription: a{MARKUP}\n---\nsudo {MARKUP}")
        Connector.objects.create(owner=self.owner, name=name, url="https://example.com/")
        create_channel(self.owner, name=name, members=[row])
        create_token(self.owner, MARKUP, ["read"], [row])
        share(row, "approver", ensure_user(name), by=self.owner)
        share(row, "reader", group=Group.objects.create(name=name + MARKUP), by=self.owner)
        for step in (call("ask_user", question=MARKUP, options=[MARKUP]), call("notify", text=".")):
            other = InlineBot(self.owner, self.model, bot.broker)
            other.rule("ask", "notify")
            other.run(step)
            self.channel.members.add(other.row)

    def paths(self):
        """A path for each route that shows something, so that a new route is tested unasked."""
        ids = {"bot_id": self.bot.row.pk, "channel_id": self.channel.pk, "turn_id": self.turn.pk}
        paths = {name: reverse("settings", args=[ids["bot_id"], name]) for name in SECTIONS}
        for route in urlpatterns:
            names = route.pattern.converters.keys()
            if route.name not in OPEN_TO_ALL | POSTED_TO and names <= ids.keys():
                paths[route.name] = reverse(route.name, kwargs={one: ids[one] for one in names})
        return paths


@pytest.fixture
def household(inline, model, client):
    client.force_login(ensure_user("owner", staff=True))
    return Household(inline, model)


def test_query_counts_do_not_grow_with_what_a_page_lists(household, client):
    def queries(path):
        client.get(path)  # The first look marks the thread as read.
        with CaptureQueriesContext(connection) as made:
            assert client.get(path).status_code in (200, 302)
        return len(made)

    few = {name: queries(path) for name, path in household.paths().items()}
    household.grow()
    assert {name: queries(path) for name, path in household.paths().items()} == few


@pytest.mark.skipif(connection.vendor != "sqlite", reason="It counts SQLite's instructions.")
@pytest.mark.parametrize("role", ["owner", "reader"])
@pytest.mark.parametrize("route", ["bot", "computer"])
def test_the_database_does_no_more_for_a_long_past_than_for_a_short_one(db, client, route, role):
    def instructions(bot):
        visitor = bot.owner if role == "owner" else ensure_user(f"{bot.name}-reader")
        if role != "owner":
            share(bot, role, visitor, by=bot.owner)
        client.force_login(visitor)
        path, counted = reverse(route, args=[bot.pk]), []
        client.get(path)
        connection.connection.set_progress_handler(lambda: counted.append(1), 1)
        assert client.get(path).status_code == 200
        connection.connection.set_progress_handler(None, 1)
        return len(counted)

    short, long = (create_bot(ensure_user(name), name=name) for name in ("short", "long"))
    give_history(short, 100)
    alone = instructions(short)
    give_history(long, 1000)
    assert instructions(long) < 1.1 * alone
    assert instructions(short) < 1.1 * alone


def test_a_thread_with_fifty_members_makes_no_more_queries_than_with_none(db, client):
    def look(bot, visitor):
        client.force_login(visitor)
        client.get(path := reverse("bot", args=[bot.pk]))
        with CaptureQueriesContext(connection) as made:
            page = client.get(path).text
        return len(made), len(set(re.findall(r"member-\d+", page)))

    alone, shared = (create_bot(ensure_user(name), name=name) for name in ("alone", "shared"))
    give_history(alone, 100)
    give_history(shared, 100, members=50)
    queries, _ = look(alone, alone.owner)
    assert look(shared, shared.owner) == (queries, 20)
    assert look(shared, ensure_user("member-40")) == (queries, 20)


def test_no_page_holds_inline_script_or_lets_text_become_markup(household, client):
    escaped = 0
    for path in household.paths().values():
        response = client.get(path)
        policy = response["Content-Security-Policy"]
        assert "script-src 'self';" in policy and "unsafe" not in policy
        assert not re.search(r"<u |<script(?![^>]* src=\"/static/)|<style| style=", response.text)
        assert not re.search(r"<\w[^>]* (on\w+|hx-on\S*)=[\"']", response.text)
        escaped += "&lt;u onclick" in response.text
    assert escaped >= 20


def test_no_page_shows_to_a_stranger_or_to_other_staff(household):
    stranger, staff = Client(), Client()
    staff.force_login(ensure_user("staff", staff=True))
    for path in household.paths().values():
        assert stranger.get(path).url.startswith("/login/?next=")
        answer = staff.get(path)
        assert "onclick" not in answer.text
        assert (answer.status_code == 404) == bool(re.search("[0-9a-f-]{36}", path))


def test_no_query_string_breaks_a_page(household, client):
    values = "../(\0" + "\u202e" * 5000, str(uuid.uuid4())
    for path, value in product(household.paths().values(), values):
        query = dict.fromkeys(("q", "before", "at", "path", "cron", "timezone"), value)
        assert client.get(path, query).status_code in (200, 302, 404)


def test_a_hidden_tab_or_a_search_does_not_mark_a_thread_as_read(inline, client):
    client.force_login(inline.row.owner)
    inline.run(say("News."))
    thread = reverse("bot", args=[inline.row.pk])
    assert "Unread" in client.get(thread, headers={"X-Refresh": "hidden"}).text
    assert "Unread" in client.get(thread, {"q": "news"}).text
    assert "Unread" not in client.get(thread).text


def test_a_channel_is_unread_until_it_is_opened(inline, client):
    client.force_login(inline.row.owner)
    channel = create_channel(inline.row.owner, name="launch", members=[inline.row])
    send_to_channel(channel, f"@{inline.row.name} ready?", by=inline.owner)
    assert "Unread" not in client.get("/inbox/").text
    inline.script.then(say("Ready."))
    inline.broker.drain()
    assert client.get("/inbox/").text.count("Unread") == 1
    assert "Unread" not in client.get(reverse("channel", args=[channel.pk])).text


def test_a_card_shows_the_element_that_was_recorded(inline, client):
    inline.rule("ask", "notify")
    inline.run(call("notify", text="."))
    approval = inline.approval()
    approval.call.change(tool="browser", input='{"action": "click", "ref": "e7"}')
    pay = Element(role="button", name="Pay <now>", row="Rent $9,000", fields=[("Memo", "<i>May")])
    approval.change(elements=[pay.model_dump()])
    client.force_login(inline.row.owner)
    card = client.get("/inbox/").text
    assert "Pay &lt;now&gt;" in card and "Rent $9,000" in card and "&lt;i&gt;May" in card
    assert ">e7<" not in card

    client.force_login(ensure_user("outsider"))
    approval.call.change(tool="write")
    assert client.get(reverse("comparison", args=[approval.pk])).status_code == 404


def test_the_chart_has_a_bar_for_each_day_and_bot(owner, client):
    today, ids = timezone.now().date(), {"A": uuid.uuid4(), "B": uuid.uuid4()}
    spending = [("A", 0, "x", 1), ("A", 0, "y", 2), ("B", 0, "x", 1), ("B", 3, "x", 2)]
    for name, ago, model, cost in [*spending, ("B", 30, "x", 50)]:
        bot = {"bot_id": ids[name], "payer_id": ids[name], "bot_name": name}
        day = today - timedelta(ago)
        Usage.objects.create(owner=owner, day=day, model=model, cost_usd=cost, **bot)
    client.force_login(owner)
    page = client.get("/usage/").text
    bars = re.findall(r'height="([\d.]+)%"><title>(\w), [^:]*: \$(\d)', page)
    assert sorted(bars) == [("19.50", "B", "1"), ("39.00", "B", "2"), ("58.50", "A", "3")]
    assert re.findall(r'"figure">([^<]*)', page) == ["$4.00", "$6.00"]


def test_the_first_page_is_the_welcome_then_the_tour_then_a_real_bot(owner, client, broker):
    client.force_login(owner)
    tour = create_tour(owner)
    assert client.get("/tour/").url == "/bots/new/"
    assert "Make your first bot" in client.get("/", follow=True).text
    client.post("/tour/")
    assert client.get("/").url == reverse("bot", args=[tour.pk])
    real = create_bot(owner, name="Real", provider="none")
    assert client.get("/").url == reverse("bot", args=[real.pk])


def test_a_channel_shows_a_childs_approval_and_each_bots_bad_ending(inline, model, client):
    owner, other = inline.row.owner, InlineBot(inline.row.owner, model, inline.broker)
    channel = create_channel(owner, name="launch", members=[inline.row, other.row])
    path = reverse("channel", args=[channel.pk])
    client.force_login(owner)
    inline.script.then(Reply(status=401))
    other.rule("ask", "save_note")
    other.script.then(call("task", kind="explore", brief="Look.", wait=True))
    other.children.then(call("save_note", text="Seen."))
    failed = send_to_channel(
        channel, f"@{inline.row.name} @{other.row.name} ready?", by=inline.owner
    ).turn
    inline.broker.drain()
    page = client.get(path).text
    assert f"approval-{other.approval().pk}" in page and f"failure-{failed.pk}" in page

    inline.script.then(say("Ready."))
    send_to_channel(channel, f"@{inline.row.name} and now?", by=inline.owner)
    inline.broker.drain()
    page = client.get(path).text
    assert page.index(f"failure-{failed.pk}") < page.index("and now?")


def test_a_rule_may_match_an_argument_named_items(inline, client):
    Connector.objects.create(owner=inline.row.owner, name="shop", url="https://example.com/")
    inline.rule("deny", "shop__order", match={"items": "*gold*"})
    client.force_login(inline.row.owner)
    assert "*gold*" in client.get(reverse("settings", args=[inline.row.pk, "rules"])).text
