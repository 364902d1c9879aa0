"""How turns start, wait and stop."""

import pytest
from django.db import DatabaseError

from policy import trail
from policy.models import Decision, Rule
from tests.harness.standin import Reply, call, say, together
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn, update_bot
from turns.actions.channels import create_channel
from turns.actions.thread import answer_row, send_message
from turns.base.errors import Conflict
from turns.engine.queueing import start_turn
from turns.events.lock import owner_lock
from turns.models import Turn

NOTICE = call("notify", text="Heads up.")


@pytest.mark.parametrize("tool", ["send_to_user", "notify"])
def test_a_turn_sends_eight_rows_of_a_kind_and_goes_on(inline, tool):
    turn = inline.run(
        *(call(tool, text=f"Part {n}.") for n in range(9)), call(tool, text="x" * 3201)
    )
    assert turn.rows.count() == 1 + 8 and turn.stop_reason == "finished"
    assert all(request.results[0].is_error for request in inline.script.requests[-2:])


def test_five_identical_calls_run_with_a_warning_and_the_sixth_does_not(inline):
    calls = [
        Reply(calls=[("nothing", dict(pairs))])
        for pairs in ([("a", 1), ("b", 2)], [("b", 2), ("a", 1), ("reason", "Again.")])
    ]
    assert inline.run(*calls * 3).stop_reason == "stuck"
    warned = ["same call" in request.news for request in inline.script.requests]
    assert warned == [False, False, False, True, True, True]
    inline.run(say("Back."))
    assert inline.said() == ["Back."]


def test_a_word_from_the_owner_resets_the_loop_guard(inline, broker):
    inline.start(*[call("wait", ms=0)] * 9)
    for _ in range(8):
        broker.step()
    send_message(inline.row, "Keep at it.", by=inline.owner)
    broker.drain()
    assert Turn.objects.get().stop_reason == "finished"


def test_a_message_that_a_turn_did_not_read_starts_the_next(inline, broker):
    late = []
    first = inline.run(
        lambda _: late.append(send_message(inline.row, "Also this.", by=inline.owner)) or Reply()
    )
    late[0].refresh_from_db()
    assert late[0].first_turn_ids == [str(first.pk)] and late[0].turn_id != first.pk
    assert inline.script.requests[-1].text.count("Also this.") == 1


def test_a_message_whose_turn_was_cancelled_unread_waits_for_the_next(inline, broker):
    cancel_turn(inline.start(text="Order the tiles."), by=inline.owner)
    broker.drain()
    assert inline.script.requests == []
    second = inline.run(text="Are you there?")
    assert {row.turn_id for row in inline.row.rows.all()} == {second.pk}
    news = inline.script.requests[0].news
    assert news.index("Order the tiles.") < news.index("cancelled") < news.index("Are you there?")


def test_a_question_blocks_the_composer_until_it_is_dismissed(inline, broker):
    turn = inline.run(call("ask_user", question="Which?"), say("I chose."))
    assert turn.state == "waiting" and not turn.leased and not broker
    with pytest.raises(Conflict):
        send_message(inline.row, "Hello?", by=inline.owner)
    answer_row(inline.question(), dismiss=True, by=inline.owner)
    broker.drain()
    assert "dismissed" in inline.script.requests[1].news and inline.said() == ["I chose."]


def test_cancel_closes_a_question(inline):
    cancel_turn(inline.run(call("ask_user", question="Which?")), by=inline.owner)
    assert inline.question() is None
    assert inline.run(say("Back.")).stop_reason == "finished"


@pytest.mark.parametrize(
    ("decision", "sent", "asks_again", "rule"),
    [
        ("allow", 1, True, "ask"),
        ("deny", 0, True, "ask"),
        ("turn", 2, False, "ask"),
        ("always", 2, False, "allow"),
    ],
)
def test_the_four_choices(inline, broker, decision, sent, asks_again, rule):
    inline.rule("ask", "notify")
    inline.run(NOTICE, NOTICE)
    approval = inline.approval()
    decide_approval(approval, decision, by=inline.owner)
    with pytest.raises(Conflict):
        decide_approval(approval, decision, by=inline.owner)
    broker.drain()
    assert inline.row.rows.filter(kind="notice").count() == sent
    assert bool(inline.approval()) == asks_again and Rule.objects.get().effect == rule
    assert "[approval]" in inline.script.requests[1].news


def test_a_ceiling_written_later_ends_a_grant_for_the_turn(inline, broker):
    inline.rule("ask", "notify")

    def govern(request):
        Rule.objects.create(tier="admin", effect="ask", category="talk")
        return NOTICE

    inline.run(NOTICE, govern)
    decide_approval(inline.approval(), "turn", by=inline.owner)
    broker.drain()
    for decision in ("turn", "always"):
        with pytest.raises(Conflict):
            decide_approval(inline.approval(), decision, by=inline.owner)
    assert inline.approval().ceiling


def test_always_does_not_outrank_a_denial_written_meanwhile(inline, broker):
    asking = inline.rule("ask", "notify")
    inline.run(NOTICE)
    asking.delete()
    inline.rule("deny", "", category="talk")
    decide_approval(inline.approval(), "always", by=inline.owner)
    broker.drain()
    assert inline.told()[0].is_error and not Rule.objects.filter(effect="allow").exists()


def test_a_message_withdraws_a_parked_call_and_those_after_it(inline, broker):
    inline.rule("ask", "notify")
    inline.run(together(say("Before."), NOTICE, say("After.")))
    inline.run(text="Not now.")
    assert inline.said() == ["Before."] and inline.approval() is None
    assert [result.is_error for result in inline.told()] == [False, True, True]
    assert "Not now." in inline.script.requests[1].news


def test_a_call_whose_verdict_cannot_be_recorded_does_not_run(inline, monkeypatch):
    def broken(*_):
        raise DatabaseError("no room")

    with monkeypatch.context() as patch:
        patch.setattr(trail, "entry", broken)
        assert inline.run(say("Unrecorded.")).stop_reason == "error"
    inline.run(say("Recorded."))
    assert inline.said() == ["Recorded."] and Decision.objects.count() == 1


def test_a_changed_mission_or_model_drops_the_thinking(inline):
    inline.run(say("One."))
    update_bot(inline.row, mission=f"{inline.row.mission} Be brief.", by=inline.owner)
    inline.run(say("Two."))
    update_bot(inline.row, model="claude-opus-5-6", by=inline.owner)
    inline.run(say("Three."))
    assert inline.said() == ["One.", "Two.", "Three."]
    assert inline.script.requests[-1].body["model"] == "claude-opus-5-6"


def test_a_bot_with_no_computer_is_offered_no_tool_that_needs_one(inline):
    inline.run(call("shell", command="true"), call("send_to_user", text="Here.", files=["a"]))
    assert not {"shell", "read", "browser"} & inline.script.requests[0].tools
    assert all(request.results[0].is_error for request in inline.script.requests[1:])
    assert inline.approval() is None


def test_deactivating_an_owner_ends_their_turns(inline, owner):
    turn = inline.run(call("ask_user", question="Which?"))
    owner.is_active = False
    owner.save()
    assert Turn.objects.get(pk=turn.pk).stop_reason == "cancelled"
    with pytest.raises(Conflict, match="deactivated"):
        inline.start()


def test_a_message_that_joined_a_turn_which_never_opened_starts_another(inline, broker):
    first = inline.start(say("Here."), text="Order the tiles.")
    assert inline.start(text="The blue ones.") == first
    cancel_turn(first, by=inline.owner)
    broker.drain()
    news = inline.script.requests[0].news
    assert news.index("tiles") < news.index("cancelled") < news.index("blue")
    assert inline.said() == ["Here."]


def test_a_message_withdraws_an_approval_though_an_earlier_one_is_queued(inline, broker):
    inline.rule("ask", "notify")
    with owner_lock(inline.row.owner_id):
        elsewhere = create_channel(inline.row.owner, name="Elsewhere", members=[inline.row])
        start_turn(inline.row, "routine", "[routine] First.", channel_id=elsewhere.pk)
        parked = start_turn(inline.row, "routine", "[routine] Second.")
    inline.run(Reply(), NOTICE, text="Early word.")
    assert inline.approval().turn == parked
    assert inline.run(text="Late word.") == parked and inline.approval() is None
    news = inline.script.requests[-1].news
    assert news.index("Early word.") < news.index("Late word.")
    assert {row.turn_id for row in inline.row.rows.all()} == {parked.pk}
    assert not Turn.objects.unfinished().exists()


def test_a_cancel_does_not_silence_the_report_of_an_earlier_turns_task(inline, broker):
    inline.rule("ask", "wait")
    inline.children.then(call("wait", ms=0), Reply(text="Total is 9157."))
    inline.run(call("task", kind="research", brief="Add it up."))
    childs_call = inline.approval()
    later = inline.run(call("ask_user", question="Which?"))
    decide_approval(childs_call, "allow", by=inline.owner)
    broker.drain()
    cancel_turn(later, by=inline.owner)
    broker.drain()
    assert inline.script.requests[-1].text.count("9157") == 1


def test_a_task_that_is_waited_for_again_and_again_earns_the_warning(inline):
    inline.run(*[call("task", kind="research", brief="Add it up.", wait=True)] * 3)
    warned = ["same call" in request.news for request in inline.script.requests]
    assert warned == [False, False, False, True]
