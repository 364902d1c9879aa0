"""Prepared statements give what the ORM gives."""

from decimal import Decimal

import pytest
from django.forms import model_to_dict

from tests.harness.standin import call
from turns.base import prepared
from turns.engine import warm
from turns.models import Context, Entry, Turn, Usage


def test_a_turn_is_read_as_the_orm_reads_it(inline, broker):
    inline.row.change(fallback_models=["é"], daily_budget_usd="1.25")
    turn = inline.start(call("wait", ms=0))
    broker.step()
    ours = warm.load_turn(turn.pk, 0, "act")
    theirs = Turn.objects.get()
    pairs = [(ours.turn, theirs), (ours.turn.context, theirs.context)]
    pairs += [(ours.turn.bot, theirs.bot), (ours.turn.bot.guest, theirs.bot.guest)]
    for one, other in [*pairs, (ours.calls[0], theirs.calls.get())]:
        for field in one._meta.concrete_fields:
            assert repr(field.value_from_object(one)) == repr(field.value_from_object(other))


def test_an_update_touches_only_the_rows_and_fields_that_it_names(inline):
    first, second = inline.run(), inline.run()
    where, text = {"id": first.pk, "state": "done"}, "100%s '; --"
    assert not prepared.run_if(
        prepared.update(Turn, where | {"state": "queued"}, {"doing": "x"}), []
    )
    prepared.run(prepared.update(Turn, where, {"detail": text, "granted": ["é"]}, {"cost_usd": 2}))

    expected = model_to_dict(first) | {"detail": text, "granted": ["é"]}
    assert model_to_dict(Turn.objects.get(pk=first.pk)) == expected | {
        "cost_usd": first.cost_usd + 2
    }
    assert model_to_dict(Turn.objects.get(pk=second.pk)) == model_to_dict(second)
    assert Usage.objects.get().cost_usd == first.cost_usd + second.cost_usd > Decimal(0)


@pytest.mark.parametrize(("state", "stored"), [("done", True), ("queued", False)])
def test_writes_are_stored_only_if_the_first_finds_its_row(inline, state, stored):
    turn, returned = inline.run(), []
    entry = Entry(context_id=turn.context_id, kind="remark", content="100%s $1 '; --")
    usage = Usage.objects.get()
    rest = [
        prepared.update(Context, {"id": turn.context_id}, {"rejections": 7}),
        prepared.add_or_insert(usage, ["day", "owner_id", "bot_id", "model"], ["calls"]),
        prepared.insert(entry).returns(("kind", "content"), lambda *row: returned.append(row)),
    ]
    first = prepared.update(Turn, {"id": turn.pk, "state": state}, {"doing": "x"})

    assert prepared.run_if(first.returns(("doing",), returned.append), rest) == stored
    assert returned == (["x", ("remark", entry.content)] if stored else [])
    assert Entry.objects.filter(content=entry.content).count() == stored
    assert Context.objects.get().rejections == 7 * stored
    assert Usage.objects.get().calls == usage.calls * (1 + stored)
