import pytest

from policy.models import Rule
from tests.harness.standin import call
from turns.models import Approval, Call, Notification
from turns.notifications import reminders


@pytest.fixture
def parked(inline, join):
    """A call that two people must allow, on a bot that has three who could."""
    join("approver"), join("approver", "third")
    inline.rule("ask", "save_note", approvers=2)
    inline.run(call("save_note", text="Pay."))
    return inline.approval()


def decide(person, approval, decision="allow", expect=200, **fields):
    path = f"/approvals/{approval.pk}/decide/"
    return person.ask("post", path, expect=expect, decision=decision, **fields)


def has_run(inline):
    inline.broker.drain()
    return Call.objects.filter(tool="save_note", state="done").exists()


def test_two_different_people_must_allow_it(inline, parked, join, rest):
    approver = join("approver")
    first = decide(rest, parked)
    assert (first["state"], first["approvers"], first["settled_by"]) == ("pending", 2, ["owner"])
    decide(rest, parked, expect=409)
    assert not has_run(inline)
    assert (len(rest.all("/inbox/")), len(approver.all("/inbox/"))) == (0, 1)
    assert decide(approver, parked)["settled_by"] == ["approver", "owner"]
    assert has_run(inline)
    assert (
        inline.row.decisions.latest("created_at").reason == "approver and owner allowed this call."
    )


@pytest.mark.parametrize("denier", ["owner", "approver"])
def test_one_denial_settles_it(inline, parked, join, rest, denier):
    decide(rest, parked)
    denied = decide(rest if denier == "owner" else join("approver"), parked, "deny")
    assert (denied["state"], denied["settled_by"]) == ("denied", [denier])
    assert not has_run(inline)


@pytest.mark.parametrize("choice", ["turn", "job", "always"])
def test_no_wider_choice_is_open(inline, parked, rest, choice):
    decide(rest, parked, choice, expect=409)
    assert not parked.settled_by.exists() and Rule.objects.count() == 1


def test_what_was_allowed_for_the_turn_does_not_cover_it(inline, join, rest):
    inline.rule("ask", "save_note")
    inline.rule("ask", "save_note", match={"text": "Pay*"}, approvers=2)
    inline.run(call("save_note", text="Look."), call("save_note", text="Pay."))
    decide(rest, inline.approval(), "turn")
    inline.broker.drain()
    assert inline.approval().arguments == {"text": "Pay."}


def test_a_narrower_ask_does_not_lower_an_admins_count(inline, rest):
    Rule.objects.create(tier="admin", effect="ask", category="memory", approvers=3)
    inline.rule("ask", "save_note", match={"text": "*"})
    inline.run(call("save_note", text="Pay."))
    assert decide(rest, inline.approval())["approvers"] == 3


def test_one_who_has_lost_their_role_no_longer_counts(inline, parked, join, rest):
    decide(join("approver"), parked)
    join("member", "approver")
    assert decide(rest, parked)["settled_by"] == ["owner"]
    assert not has_run(inline)


def test_the_count_follows_the_rules_as_they_are(inline, parked, rest):
    decide(rest, parked)
    Rule.objects.update(approvers=1)
    assert decide(rest, parked)["state"] == "allowed"
    Rule.objects.update(approvers=2)
    assert not has_run(inline)
    assert "has come to want 2 approvers" in inline.told()[0].text


def test_an_edit_starts_the_count_again_even_if_the_rule_no_longer_matches(inline, join, rest):
    approver, third = join("approver"), join("approver", "third")
    inline.rule("ask", "shell", match={"command": "pay *"}, approvers=2)
    turn = inline.start()
    turn.change(state="waiting", due_at=None, tools=["shell"])
    parked = Call.objects.create(turn=turn, round=0, tool="shell", input='{"command": "pay 5"}')
    approval = Approval.objects.create(bot=inline.row, turn=turn, call=parked, approvers=2)
    decide(rest, approval)
    edited = decide(approver, approval, arguments={"command": "python3 pay.py 500"})
    assert (edited["state"], edited["settled_by"], edited["revision"]) == (
        "pending",
        ["approver"],
        1,
    )
    decide(third, approval, revision=0, expect=409)
    again = decide(third, approval, revision=1, arguments={"command": "python3 pay.py 50"})
    assert (again["settled_by"], again["proposed_arguments"]) == (["third"], {"command": "pay 5"})
    assert decide(rest, approval, revision=2)["state"] == "allowed"
    assert turn.arrivals.filter(text__endswith="> python3 pay.py 50").count() == 1


def test_a_rule_that_cannot_be_met_is_pointed_out(inline, join, rest, owner):
    owner.receivers.create(url="http://receiver.invalid/")
    join("member")
    rule = rest.ask(
        "post", "/rules/", bot=inline.row.pk, effect="ask", tool="save_note", approvers=2
    )
    assert "only 1 can approve" in rule["warning"]
    inline.run(call("save_note", text="Pay."))
    assert rest.all("/approvals/")[0]["warning"] == rule["warning"]
    assert Notification.objects.get(event="too_few_approvers").body == rule["warning"]
    join("approver")
    assert [rest.all(path)[0]["warning"] for path in ("/rules/", "/approvals/")] == [None, None]


@pytest.mark.parametrize(
    ("effect", "approvers"), [("allow", 2), ("deny", 2), ("ask", 0), ("ask", 6)]
)
def test_only_an_ask_rule_takes_up_to_five_approvers(inline, rest, effect, approvers):
    body = {"bot": inline.row.pk, "effect": effect, "tool": "shell", "approvers": approvers}
    assert list(rest.ask("post", "/rules/", expect=400, **body)) == ["approvers"]


def test_a_made_bot_inherits_the_count(inline, parked):
    inline.run(call("create_agent", name="Helper", mission="Help."))
    assert Rule.objects.get(bot__name="Helper").approvers == 2


def test_a_long_wait_reminds_those_who_have_not_allowed_it(parked, join, rest, owner, clock):
    for user in (owner, join("approver").user, join("member").user):
        user.receivers.create(url="http://receiver.invalid/")
    decide(rest, parked)
    counts = []
    for hours in (0.5, 1, 1, 24, 24 * 7):
        clock.advance(hours=hours)
        reminders.send_due()
        counts.append(Notification.objects.filter(event="approval_reminder").count())
    assert counts == [0, 1, 1, 2, 2]
    assert {one.receiver.owner.username for one in Notification.objects.all()} == {"approver"}
