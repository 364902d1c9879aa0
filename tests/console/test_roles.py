"""Every page in every role, without a browser. A new route is the owner's until it is listed."""

import re

import pytest
from django.contrib.auth.models import Group
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from botsite.console.bot_settings import SECTIONS
from botsite.console.urls import urlpatterns
from botsite.users import ensure_user
from guests.models import BlockedHost, ChangeSet
from tests.api.operations import OPERATIONS
from tests.api.test_roles import ROLES, lowest_role
from tests.harness.standin import Reply, call, say
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn, create_bot
from turns.actions.channels import create_channel, send_to_channel
from turns.actions.members import share
from turns.actions.memory import remember
from turns.actions.thread import answer_row, send_message
from turns.models import Connector
from turns.routines.changes import create_routine
from turns.routines.runs import run_now
from turns.secrets import vault
from turns.skills.changes import create_skill

PRIVATE = "ownersonly"
LOWEST_ROLE = {
    **dict.fromkeys(("bot", "computer", "membership", "steps", "changes", "changed"), "reader"),
    **dict.fromkeys(("folder", "comparison", "edit-trial", "undo"), "approver"),
}
POSTED_TO = {"undo"}
# These hang from no bot, so they are as unknown to its members as to anyone.
OWNERS_OWN = {"channel_id", "connector_id"}


def client_of(user):
    client = Client()
    client.force_login(user)
    return client


def join(bot, role, name=None):
    share(bot, role, user := ensure_user(name or f"a-{role}"), by=bot.owner)
    return user


def thread_of(bot, user):
    return client_of(user).get(reverse("bot", args=[bot.pk])).text


class Office:
    """A bot with a bit of everything. What is only its owner's holds `PRIVATE`."""

    def __init__(self, inline):
        self.bot, self.owner = bot, owner = inline.row, inline.owner
        bot.change(mission=f"{PRIVATE} {bot.mission}")
        create_bot(owner, name=PRIVATE, provider="none")
        remember(bot, "profile", PRIVATE, by=None)
        vault.store_secret(bot, PRIVATE, "not-a-real-secret")
        create_skill(owner, f"---\nname: {PRIVATE}\ndescription: Tidy.\n---\nSort the files.")
        connector = Connector.objects.create(owner=owner, name=PRIVATE, url="https://example.com/")
        BlockedHost.objects.create(guest=bot.guest, host="example.com")
        inline.rule("deny", "shell", match={"command": PRIVATE}, reason=PRIVATE)
        inline.rule("ask", "notify")

        channel = create_channel(owner, name=PRIVATE, members=[bot])
        task = call("task", kind="explore", brief=PRIVATE, wait=True)
        inline.script.then(say(PRIVATE), task, call("notify", text=PRIVATE))
        inline.children.then(Reply(text=PRIVATE))
        self.for_channel = send_to_channel(channel, f"@{bot.name} {PRIVATE}", by=owner)
        inline.broker.drain()
        decide_approval(inline.approval(), "deny", by=owner)
        inline.script.then(Reply(status=401))
        inline.broker.drain()

        for steps in [Reply(status=401)], [call("secret_request", name="KEY", reason="To read.")]:
            inline.script.then(*steps)
            run_now(create_routine(bot, name=PRIVATE, instruction=PRIVATE, by=bot.owner), by=owner)
            inline.broker.drain()
        inline.run(Reply(status=401))
        turn = inline.run(say("Shared news."), call("notify", text="Shared news."))
        self.ids = {
            "bot_id": bot.pk,
            "turn_id": turn.pk,
            "approval_id": inline.approval().pk,
            "channel_id": channel.pk,
            "connector_id": connector.pk,
            "issuer_hash": "issuer",
        }

    def pages(self):
        """Each path, with the lowest role that opens it. None if it is anyone's own page."""
        for route in urlpatterns:
            names = set(route.pattern.converters)
            if route.name == "logout" or "user_id" in names or not route.name:
                continue
            lowest = LOWEST_ROLE.get(route.name, "owner") if names else None
            for name in SECTIONS if "name" in names else [None]:
                given = {one: (self.ids | {"name": name})[one] for one in names}
                path = reverse(route.name, kwargs=given)
                yield route.name, path, "unshared" if names & OWNERS_OWN else lowest


@pytest.fixture
def office(inline):
    return Office(inline)


def role_for_control(verb, path):
    for one in OPERATIONS:
        if one.method == verb.upper() and re.fullmatch(re.sub("{.*?}", "[^/]+", one.path), path):
            return lowest_role(one)
    raise AssertionError(f"{verb} {path} is no route of the API")


@pytest.mark.parametrize("role", ["outsider", *ROLES[:-1], "group"])
def test_a_role_opens_its_pages_and_sees_nothing_more(office, role):
    user = ensure_user("visitor")
    if role == "group":
        role, group = "member", Group.objects.create(name="team")
        user.groups.add(group)
        share(office.bot, role, group=group, by=office.owner)
    elif role != "outsider":
        share(office.bot, role, user, by=office.owner)
    held = ROLES[: ROLES.index(role) + 1] if role in ROLES else []
    client, owner, controls = client_of(user), client_of(office.owner), set()
    for name, path, lowest in office.pages():
        method = "post" if name in POSTED_TO else "get"
        answer = getattr(client, method)(path, follow=not lowest)
        assert PRIVATE not in answer.text, path
        if lowest is None:
            continue
        if lowest in held:
            expected = getattr(owner, method)(path, follow=name == "membership").status_code
            controls |= set(re.findall(r'hx-(\w+)="/api/v1(/[^"]*)"', answer.text))
        else:
            expected = 403 if held and lowest != "unshared" else 404
        assert answer.status_code == expected, path
    needed = {role_for_control(*one) for one in controls if not one[1].endswith("/leave/")}
    assert needed == set(held[1:])


def test_no_search_or_address_opens_a_channel_to_a_member(office):
    client, owner = client_of(join(office.bot, "approver")), client_of(office.owner)
    thread, row = reverse("bot", args=[office.bot.pk]), office.for_channel
    assert PRIVATE in owner.get(thread).text and "Shared news" in client.get(thread).text
    assert PRIVATE in owner.get(f"{thread}computer/").text
    assert "Nothing found" in client.get(thread, {"q": PRIVATE}).text
    paths = [f"{thread}?at={row.pk}", f"{thread}?before={row.pk}"]
    paths.append(f"{thread}computer/?before={row.turn_id}")
    for turn in row.turn, row.turn.children.get():
        paths += [reverse(name, args=[turn.pk]) for name in ("steps", "changes", "changed")]
    assert {client.get(path).status_code for path in paths} == {404}


def test_a_call_for_a_channel_shows_only_to_those_who_must_settle_it(inline):
    inline.rule("ask", "notify")
    inline.script.then(call("notify", text=PRIVATE))
    channel = create_channel(inline.owner, name="launch", members=[inline.row])
    send_to_channel(channel, f"@{inline.row.name} go", by=inline.owner)
    inline.broker.drain()
    assert PRIVATE not in thread_of(inline.row, join(inline.row, "member"))
    assert PRIVATE in thread_of(inline.row, join(inline.row, "approver"))


def test_what_a_file_holds_is_for_approvers(inline, monkeypatch):
    bot, turn = inline.row, inline.run(say("Done."))
    changes = ChangeSet.objects.create(pk=turn.pk, guest=bot.guest, step="closed")
    changes.began_at = changes.ended_at = now = timezone.now()
    changes.files.create(path="pay.csv", change="added", diff=f"@@\n+{PRIVATE}", created_at=now)
    monkeypatch.setattr("botsite.console.changes.changes_of", lambda _: changes)

    def shown(role):
        page = client_of(join(bot, role)).get(reverse("changes", args=[turn.pk])).text
        return [text in page for text in ("pay.csv", PRIVATE, "Undo this turn")]

    assert shown("member") == [True, False, False]
    assert shown("approver") == [True, True, True]
    inline.rule("ask", "shell", approvers=2)
    assert shown("approver") == [True, True, False]


def test_only_the_owner_is_offered_always(inline):
    inline.rule("ask", "notify")
    inline.run(call("notify", text="."))

    def choices(user):
        return set(re.findall(r'"decision": "(\w+)"', thread_of(inline.row, user)))

    assert choices(inline.owner) == {"allow", "turn", "always", "deny"}
    assert choices(join(inline.row, "approver")) == {"allow", "turn", "deny"}
    assert choices(member := join(inline.row, "member")) == set()
    assert "Your message will wait" in thread_of(inline.row, member)


def test_the_thread_says_who_wrote_answered_denied_and_stopped(inline):
    bot = inline.row
    people = {deed: join(bot, "approver", deed) for deed in ("writer", "answerer", "denier")}
    inline.rule("ask", "notify")
    inline.script.then(call("ask_user", question="Which?"), *[call("notify", text=".")] * 2)
    turn = send_message(bot, "Go.", by=people["writer"]).turn
    inline.broker.drain()
    answer_row(inline.question(), "Blue", by=people["answerer"])
    inline.broker.drain()
    decide_approval(inline.approval(), "deny", by=people["denier"])
    cancel_turn(turn, by=join(bot, "member", "stopper"))
    text = " ".join(re.sub("<[^>]*>", "", thread_of(bot, inline.owner)).split())
    assert re.search("writer.*Go.*answered by answerer.*by denier.*Stopped by stopper", text)


def test_unread_marks_are_each_persons_own(inline):
    bot, member, reader = inline.row, join(inline.row, "member"), join(inline.row, "reader")

    def unread():
        people = inline.owner, member, reader
        return ["Unread" in client_of(user).get("/inbox/").text for user in people]

    send_message(bot, "Hello.", by=member)
    assert unread() == [True, False, True]
    thread_of(bot, reader)
    assert unread() == [True, False, False]


def test_staff_hand_on_a_bot_in_the_admin_once_its_owner_is_deactivated(inline):
    bot, staff = inline.row, client_of(ensure_user("staff", staff=True))
    heir = join(bot, "approver")
    assert "a-approver (approver)" in staff.get(f"/admin/turns/bot/{bot.pk}/change/").text

    def hand_on(name):
        form = {"action": "hand_on", "_selected_action": bot.pk, "new_owner": name}
        return staff.post("/admin/turns/bot/", form, follow=True).text

    assert "is active, and only they" in hand_on(heir.username)
    inline.owner.is_active = False
    inline.owner.save()
    assert "Give an active user" in hand_on("nobody")
    twin = create_bot(heir, name=bot.name, provider="none")
    assert "Rename one of the two" in hand_on(heir.username)
    twin.change(name="Renamed")
    assert "now belongs to a-approver" in hand_on(heir.username)
    assert heir.bots.filter(pk=bot.pk).exists()


def test_the_admin_points_out_a_rule_that_a_bot_cannot_meet(inline):
    staff = client_of(ensure_user("staff", staff=True))

    def save(tool):
        form = {"effect": "ask", "tool": tool, "approvers": 2}
        page = staff.post("/admin/policy/rule/add/", form, follow=True).text
        assert "added successfully" in page
        return page

    assert f"only 1 can approve for {inline.row.name}" in save("shell")
    join(inline.row, "approver")
    assert "can approve for" not in save("write")
