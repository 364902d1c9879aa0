"""What a job covers, which edits are refused, and what a card says of a call that cannot run."""

import pytest
from django.core.exceptions import ValidationError

from guests.models import Guest
from policy.catalog import Category
from policy.decide import Proposal, decide, job_covers
from policy.models import Rule
from tests.harness.standin import call
from turns.actions.approvals import decide_approval
from turns.base.errors import Conflict
from turns.base.text import to_json
from turns.engine.ending import end_turn
from turns.models import Approval, Call, Turn
from turns.secrets import vault


@pytest.mark.parametrize(
    ("tool", "arguments", "rule", "is_covered"),
    [
        ("shell", {"command": "make", "secrets": []}, None, True),
        ("browser", {"origin": "http://localhost:3000", "secret": None}, None, True),
        ("shell", {"command": "make", "secrets": ["TOKEN"]}, None, False),
        ("type", {"secret": "PASSWORD"}, None, False),
        ("hotkey", {"origin": "https://shop.test", "outside": True}, None, False),
        ("mail__send", {}, None, False),
        ("shell", {"command": "make"}, {"tier": "owner", "tool": "shell"}, False),
        ("shell", {"command": "make"}, {"tier": "admin", "category": "shell"}, False),
    ],
)
def test_a_job_covers_what_asks_by_default_and_stays_inside(tool, arguments, rule, is_covered):
    proposal = Proposal(tool, Category.SHELL, arguments, True, tool.rpartition("__")[0])
    verdict = decide([Rule(effect="ask", **rule)] if rule else [], proposal)
    assert job_covers(proposal, verdict) == is_covered


@pytest.fixture
def park(inline):
    """Park a call that needs a computer, without starting one."""
    inline.rule("ask", "notify")
    inline.run(call("notify", text="Hello."))
    Guest.objects.filter(pk=inline.row.guest_id).update(provider="sandbox")

    def park(tool, **arguments):
        approval = inline.approval()
        approval.turn.change(tools=[tool])
        approval.call.change(tool=tool, input=to_json(arguments))
        return inline.approval()

    return park


@pytest.fixture
def page(inline, client):
    client.force_login(inline.owner)
    return lambda: client.get(f"/bots/{inline.row.pk}/").text


def test_a_job_is_refused_on_an_ssh_machine(inline, park, page):
    approval = park("shell", command="make")
    assert "Allow this job" in page()
    Guest.objects.filter(pk=inline.row.guest_id).update(provider="ssh")
    with pytest.raises(Conflict, match="SSH machine"):
        decide_approval(approval, "job", by=inline.owner)
    assert inline.approval() and not Turn.objects.get(pk=approval.turn_id).job_allowed
    assert "Allow this job" not in page() and "For this turn" in page()


@pytest.mark.parametrize(
    ("decision", "arguments", "cause"),
    [
        ("allow", {"command": " "}, "blank"),
        ("allow", {"command": ["ls"]}, "valid string"),
        ("allow", {"command": "a\0"}, "NUL"),
        ("allow", {"secrets": ["TOKEN"]}, "Only `command`"),
        ("allow", {"command": "echo tk-canary"}, "value of TOKEN"),
        ("job", {"command": "make; rm a"}, "denies"),
        ("deny", {"command": "ls"}, "takes no edit"),
    ],
)
def test_a_bad_edit_leaves_the_call_parked_as_it_was(inline, park, decision, arguments, cause):
    vault.store_secret(inline.row, "TOKEN", "tk-canary")
    inline.rule("deny", "shell", match={"command": "rm *"})
    with pytest.raises(ValidationError, match=cause):
        decide_approval(
            park("shell", command="make"), decision, "", None, arguments, by=inline.owner
        )
    approval = inline.approval()
    assert (approval.arguments, approval.proposed_arguments) == ({"command": "make"}, None)


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("shell", {"command": "rm a"}, "rule denies"),
        ("shell", {"command": "ls", "secrets": ["GONE"]}, "no secret named GONE"),
        ("type", {"secret": "TOKEN"}, "cannot be typed"),
        ("write", {"path": "a", "content": "[secret:TOKEN]"}, "only stands in"),
        ("mail__send", {}, "taken away"),
    ],
)
def test_a_card_offers_no_allow_for_a_call_that_must_fail(
    inline, park, page, tool, arguments, cause
):
    vault.store_secret(inline.row, "TOKEN", "tk-canary", hosts=["example.com"])
    inline.rule("deny", "shell", match={"command": "rm *"})
    park(tool, **arguments)
    assert cause in page() and ">Allow<" not in page() and ">Deny<" in page()


def test_a_card_offers_no_allow_once_its_screen_is_gone(inline, park, page):
    approval = park("hotkey", keys="Return")
    approval.change(screen="0/0")
    guest = Guest.objects.filter(pk=inline.row.guest_id)
    guest.update(state="running")
    assert ">Allow<" in page()
    guest.update(control_changes=1)
    assert ">Allow<" not in page() and "screen that it saw is gone" in page()


def test_a_call_that_a_rule_then_denied_is_never_shown_as_allowed(inline, broker, page):
    inline.rule("ask", "notify")
    inline.run(call("notify", text="Hello."))
    inline.rule("deny", "notify", reason="Quiet hours.")
    decide_approval(inline.approval(), "allow", by=inline.owner)
    before_it_is_judged = page()
    broker.drain()
    assert Approval.objects.get(bot=inline.row).call.state == Call.State.FAILED
    for shown in (before_it_is_judged, page()):
        assert "Not run" in shown and "Quiet hours." in shown and "Allowed" not in shown


def test_the_model_hears_of_an_edit_though_its_turn_is_cancelled(inline, park):
    approval = park("shell", command="make")
    decide_approval(approval, "allow", arguments={"command": "make check"}, by=inline.owner)
    end_turn(approval.turn, "cancelled")
    Guest.objects.filter(pk=inline.row.guest_id).update(provider="none")
    inline.row.guest.refresh_from_db()
    inline.run()
    assert "make check" in inline.script.requests[-1].news
