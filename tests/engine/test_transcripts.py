"""Whatever happens to a turn, the API accepts the next request, and each message is read once."""

import itertools
from contextlib import suppress

from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from tests.harness.inline import InlineBot
from tests.harness.standin import Reply, call, say, together
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn, delete_bot, update_bot
from turns.actions.thread import answer_row, send_message
from turns.base.errors import Conflict

calls = st.sampled_from(
    [
        say("Hello."),
        call("notify", text="This one asks."),
        call("ask_user", question="Which?"),
        call("wait", ms=0),
        call("unknown"),
        call("task", kind="explore", brief="Look."),
        call("task", kind="explore", brief="Look.", wait=True),
        call("notify", text="z" * 45_000),
    ]
)
replies = st.one_of(
    st.lists(calls, min_size=1, max_size=3).map(lambda some: together(*some)),
    st.sampled_from(
        [
            Reply(),
            Reply(text="Prose."),
            Reply(text=" "),
            Reply(text="z" * 85_000, calls=call("wait", ms=0).calls),
            Reply(text="Wait.", stop_reason="pause_turn"),
            Reply(calls=say("Cut").calls, stop_reason="max_tokens"),
            Reply(calls=say("Cut").calls, break_stream="close"),
            Reply(calls=say("No.").calls, stop_reason="refusal"),
            Reply(status=400, error="prompt is too long"),
            Reply(status=401),
        ]
    ),
)
EVENTS = "message", "cancel", "allow", "deny", "turn", "answer", "mission"
events = st.lists(st.tuples(st.integers(0, 5), st.sampled_from(EVENTS)), min_size=3, max_size=10)


def happen(bot, event, numbers):
    turn = bot.row.turns.unfinished().order_by("created_at").first()
    if event == "message":
        with suppress(Conflict):
            send_message(bot.row, f"remark-{next(numbers)};", by=bot.row.owner)
    elif event == "cancel" and turn:
        cancel_turn(turn, by=bot.row.owner)
    elif event == "answer" and (question := bot.question()):
        answer_row(question, text="That one.", by=bot.row.owner)
    elif event == "mission":
        update_bot(bot.row, mission=f"{bot.row.mission} More.", by=bot.row.owner)
    elif event in ("allow", "deny", "turn") and (approval := bot.approval()):
        decide_approval(approval, event, by=bot.row.owner)


@hypothesis_settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.lists(replies, min_size=2, max_size=8), events)
def test_any_sequence_leaves_a_transcript_that_the_api_accepts(
    owner, model, broker, replies, events
):
    bot, numbers = InlineBot(owner, model, broker), itertools.count()
    bot.rule("ask", "notify")
    bot.start(*replies)
    for steps, event in events:
        for _ in range(steps):
            if broker:
                broker.step()
        happen(bot, event, numbers)
    bot.script.steps.clear()
    broker.drain()
    while bot.approval() or bot.question():
        happen(bot, "allow" if bot.approval() else "answer", numbers)
        broker.drain()

    assert bot.run(say("Still here.")).stop_reason == "finished"
    assert model.refused == [] and bot.said()[-1] == "Still here."
    assert not bot.row.turns.unfinished().exists() and not bot.row.arrivals.exists()
    assert not bot.row.turns.filter(detail__contains="fault of its own").exists()
    for row in bot.row.rows.filter(text__startswith="remark-"):
        sent = [request.blocks for request in bot.script.requests]
        counts = [sum(b.get("text", "").startswith(row.text) for b in blocks) for blocks in sent]
        assert max(counts) == 1
    delete_bot(bot.row, by=bot.row.owner)
