import pytest

from botsite.users import ensure_user
from tests.api.world import skill_named
from tests.autonomy.conftest import Rest
from tests.harness.standin import call, say
from turns.actions.bots import create_bot, update_bot
from turns.actions.channels import create_channel
from turns.actions.memory import remember
from turns.models import Connector
from turns.routines.changes import create_routine
from turns.routines.runs import run_now
from turns.secrets import vault
from turns.skills.changes import create_skill


def hand_on(person, inline, expect=200):
    reply = person.ask("post", f"/bots/{inline.row.pk}/transfer/", expect=expect, user="heir")
    inline.row.refresh_from_db()
    return reply


@pytest.fixture
def heir(join):
    return join("reader", "heir")


def test_the_bot_goes_whole_less_what_is_the_former_owners_own(inline, join, heir, rest, owner):
    bot, path, member = inline.row, f"/bots/{inline.row.pk}", join("member")
    connector = Connector.objects.create(owner=owner, name="mail", url="http://mail.invalid/")
    update_bot(bot, skills=[create_skill(owner, skill_named("tidy"))], by=bot.owner)
    remember(bot, "profile", "Invoices go out on Fridays.", by=None)
    vault.store_secret(bot, "KEY", "value-1234")
    hook = create_routine(bot, name="Hook", instruction="Look.", hook=True, by=bot.owner)
    channel = create_channel(owner, "Plans", [bot])
    inline.rule("ask", "save_note")
    inline.run(say("Hello."), call("save_note", text="a"), say("Noted."))
    bot.connectors.add(connector)
    inline.rule("allow", "mail__send")

    shown = hand_on(rest, inline)

    assert (shown["owner"], shown["connectors"]) == ("heir", [])
    rest.ask("get", f"{path}/thread/", expect=404)
    heir.ask("post", f"/approvals/{inline.approval().pk}/decide/", decision="allow")
    inline.broker.drain()
    assert [row["text"] for row in member.all(f"{path}/thread/")] == [
        "Go ahead.",
        "Hello.",
        "Noted.",
    ]
    assert any("your owner is heir" in request.news for request in inline.script.requests)
    assert [one["hook_url"] for one in heir.all("/routines/")] == [hook.hook_url]
    assert [one["id"] for one in heir.all("/skills/")] == shown["skills"] != []
    assert [len(heir.all(f"{path}/{what}/")) for what in ("memory", "secrets", "members")] == [
        1
    ] * 3
    assert [rule["tool"] for rule in heir.all("/rules/")] == ["save_note"]
    assert len(rest.all("/skills/")) == 1 and not channel.members.exists()


def test_staff_hand_on_the_bot_of_one_who_has_left(inline, join, heir, owner):
    member, staff = join("member"), Rest(ensure_user("staff", staff=True))
    create_routine(inline.row, name="Running", instruction="Look.", by=inline.owner)
    create_routine(inline.row, name="Paused", instruction="Look.", paused=True, by=inline.owner)
    hand_on(staff, inline, expect=404)
    owner.is_active = False
    owner.save()
    path = f"/bots/{inline.row.pk}/messages/"
    assert "Staff can hand it" in member.ask("post", path, expect=409, text="Hi.")["detail"]
    hand_on(staff, inline)
    routines = [
        (one["name"], one["paused"], bool(one["next_run_at"])) for one in heir.all("/routines/")
    ]
    assert routines == [("Running", False, True), ("Paused", True, False)]
    member.write()


def test_the_former_owners_routines_reach_none_of_the_new_owners_bots(inline, heir, rest):
    private = create_bot(heir.user, name="Private", provider="none")
    routine = create_routine(inline.row, name="Daily", instruction="Ask Private.", by=inline.owner)
    hand_on(rest, inline)
    inline.script.then(call("send_to_agent", bot="Private", text="Tell me."))
    run_now(routine, by=heir.user)
    inline.broker.drain()
    assert inline.told()[0].is_error and not private.turns.exists()


OBSTACLES = {
    "named": lambda inline, heir: create_bot(heir, name=inline.row.name.upper()),
    "another skill": lambda inline, heir: create_skill(heir, skill_named("tidy") + "More."),
    "working": lambda inline, heir: inline.start(),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_refused_transfer_says_why_and_changes_nothing(inline, heir, rest, owner, obstacle):
    update_bot(inline.row, skills=[create_skill(owner, skill_named("tidy"))], by=inline.owner)
    channel = create_channel(owner, "Plans", [inline.row])
    OBSTACLES[obstacle](inline, heir.user)
    assert obstacle in hand_on(rest, inline, expect=409)["detail"]
    assert inline.row.owner == owner and channel.members.exists() and inline.row.members.exists()
