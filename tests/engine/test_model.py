"""Every way that a model's reply can end, or fail to come."""

from decimal import Decimal

import pytest

from tests.harness.standin import Reply, call, say, together
from turns.actions.bots import create_tour, update_bot
from turns.actions.thread import send_message
from turns.models import Price, Turn, Usage


def thinking_in(request):
    return [block for block in request.blocks if block["type"] == "thinking"]


def test_prose_is_never_shown_and_earns_one_reminder(inline):
    inline.script.otherwise = Reply(text="It is four.")
    assert inline.run().stop_reason == "finished"
    assert len(inline.script.requests) == 2 and inline.said() == []
    assert "send_to_user" in inline.script.requests[1].news


@pytest.mark.parametrize("steps", [[Reply()], [say("Four."), Reply(text="Done.")]])
def test_silence_or_an_answer_earns_no_reminder(inline, steps):
    inline.run(*steps)
    assert len(inline.script.requests) == len(steps)


@pytest.mark.parametrize(
    "fault",
    [
        Reply(status=429),
        Reply(status=500),
        Reply(status=529),
        Reply(calls=say("Half.").calls, break_stream="close"),
        Reply(calls=say("Half.").calls, break_stream="error"),
    ],
)
def test_a_passing_fault_is_retried_within_a_second(inline, broker, fault):
    assert inline.run(fault, say("Whole.")).stop_reason == "finished"
    assert inline.said() == ["Whole."]
    assert 0 < max(broker.delays) < 1


def test_retry_after_is_honoured_without_a_worker(inline, broker):
    inline.run(Reply(status=429, retry_after=7))
    assert max(broker.delays) == 7


def test_a_wait_past_the_retry_window_ends_the_turn(inline):
    turn = inline.run(Reply(status=429, retry_after=3600), text="Book room 4417.")
    assert turn.stop_reason == "model_unavailable" and "saved" in turn.detail
    inline.run()
    assert "4417" in inline.script.requests[-1].text


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (Reply(status=401), "ANTHROPIC_API_KEY"),
        (Reply(status=402), "billing"),
        (Reply(status=403), "may not use"),
        (Reply(status=404), "not found"),
        (Reply(status=429, error="enforced_spend_limit_reached"), "spending limit"),
        (Reply(status=400, error="You have reached your API usage limits"), "spending limit"),
        (Reply(status=400, error="Your credit balance is too low"), "billing"),
        (Reply(status=403, error="organization_on_hold"), "on hold"),
        (Reply(status=400, error="Send anthropic-workspace-id"), "ANTHROPIC_WORKSPACE_ID"),
    ],
)
def test_a_fault_that_will_not_heal_is_not_retried(inline, fault, named):
    turn = inline.run(fault)
    assert turn.stop_reason == "model_unavailable" and named in turn.detail
    assert len(inline.script.requests) == 1


def test_no_request_goes_out_without_a_key(inline, settings):
    settings.MODEL_KEY = ""
    turn = inline.run()
    assert turn.stop_reason == "model_unavailable" and "ANTHROPIC_API_KEY" in turn.detail
    assert inline.script.requests == [] and inline.said() == []


def test_the_tour_never_asks_a_model(owner, broker, model):
    tour = create_tour(owner)
    update_bot(tour, provider="none", by=tour.owner)
    turn = send_message(tour, "Hello", by=owner).turn
    broker.drain()
    assert Turn.objects.get(pk=turn.pk).stop_reason == "finished"
    assert "fixed script" in tour.rows.filter(kind="message").earliest("created_at").text
    assert not Usage.objects.exists()


@pytest.mark.parametrize("stop_reason", ["max_tokens", "schema_enforcement_failed"])
def test_a_reply_that_was_cut_short_runs_nothing_and_gets_more_room(inline, stop_reason):
    inline.run(Reply(calls=say("Trunca").calls, stop_reason=stop_reason), say("Whole."))
    first, second = (request.body["max_tokens"] for request in inline.script.requests[:2])
    assert inline.said() == ["Whole."] and second > first


def test_replies_that_are_always_cut_short_end_the_turn(inline):
    inline.script.otherwise = Reply(text="And so", stop_reason="max_tokens")
    assert inline.run().stop_reason == "error"


def test_a_refusal_runs_nothing_and_the_next_message_works(inline):
    turn = inline.run(Reply(calls=say("No.").calls, stop_reason="refusal"))
    assert turn.stop_reason == "error" and "refused" in turn.detail
    inline.run(say("Yes."))
    assert inline.said() == ["Yes."]


def test_a_context_that_is_always_refused_is_set_aside(inline):
    inline.script.otherwise = lambda request: Reply(
        stop_reason="refusal" if "poison" in request.text else None
    )
    reasons = [inline.run(text=text).stop_reason for text in ("poison", "Hello?", "Hello!")]
    assert reasons == ["error", "error", "finished"] and "art_" in inline.script.requests[-1].news


def test_a_request_that_was_met_with_silence_is_not_put_again(inline):
    inline.run(text="Order the tiles.")
    inline.run(text="Good morning.")
    assert "tiles" not in inline.script.requests[1].news


def test_a_paused_reply_is_sent_back(inline):
    inline.run(Reply(text="Still looking.", stop_reason="pause_turn"), say("Found."))
    assert "Still looking." in inline.script.requests[1].text and inline.said() == ["Found."]


@pytest.mark.parametrize(
    "fault",
    [
        Reply(status=400, error="prompt is too long: 300000 tokens"),
        Reply(status=413),
        Reply(text="So", stop_reason="model_context_window_exceeded"),
    ],
)
def test_a_context_that_is_too_long_for_the_model_is_rewritten(inline, model, fault):
    assert inline.run(call("wait", ms=0), fault, say("Done.")).stop_reason == "finished"
    assert len(model.helper.requests) == 1 and "art_" in inline.script.requests[-1].text


def test_a_bad_signature_strips_the_thinking_and_is_tried_once_more(inline):
    bad = Reply(status=400, error="Invalid `signature` in `thinking` block")
    assert inline.run(say("One."), bad, bad).stop_reason == "error"
    assert [bool(thinking_in(request)) for request in inline.script.requests] == [
        False,
        True,
        False,
    ]


def test_a_round_that_the_api_always_rejects_does_not_silence_the_bot(inline):
    def picky(request):
        poisoned = any(block.get("input") == {"text": "poison"} for block in request.blocks)
        return Reply(status=400) if poisoned else Reply()

    inline.script.otherwise = picky
    reasons = [inline.run(*steps).stop_reason for steps in ([say("poison")], [], [])]
    assert reasons == ["error", "error", "finished"]


def test_odd_calls_are_answered_and_can_be_sent_back(inline):
    odd = call("no such tool!"), say("nul\0"), say("half \ud800 a pair"), call("wait", ms=1e99)
    assert inline.run(together(*odd)).stop_reason == "finished"
    assert [result.is_error for result in inline.told()] == [True, True, False, True]


@pytest.mark.parametrize(
    ("name", "into", "cached", "out"),
    [("", 2, "0.1", 10), ("unheard-of", 10, "1", 50), ("priced", 1, "0.1", 3)],
)
def test_each_call_is_metered_in_tokens_and_dollars(inline, name, into, cached, out):
    Price.objects.create(model="priced", input_usd=1, output_usd=3)
    update_bot(inline.row, model=name, by=inline.owner)
    turn = inline.run(Reply(calls=say("Half.").calls, break_stream="close"), say("Hello."))
    usage, sent = Usage.objects.get(), [request.usage for request in inline.script.requests]
    written = sum(one["cache_creation_input_tokens"] for one in sent)
    read = sum(one["cache_read_input_tokens"] for one in sent)
    assert (usage.calls, usage.cache_write_tokens, usage.cache_read_tokens) == (3, written, read)
    dollars = written * Decimal("1.25") * into + read * Decimal(cached) + 150 * out
    assert turn.cost_usd == usage.cost_usd == dollars / 10**6 and usage.estimated_calls == 1


@pytest.mark.parametrize("calls_in_a_reply", [1, 15])
def test_the_cache_serves_nine_tenths_of_thirty_rounds(inline, calls_in_a_reply):
    reply = together(*(call("wait", ms=n % 2) for n in range(calls_in_a_reply)))
    for _ in range(3):
        inline.run(*[reply, call("save_note", text="Even.")] * 5)
    usage = [request.usage for request in inline.script.requests]
    read = sum(one["cache_read_input_tokens"] for one in usage)
    assert read / sum(sum(one.values()) for one in usage) > 0.9
