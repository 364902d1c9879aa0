"""Prepared statements give what the ORM gives."""

from decimal import Decimal

from django.forms import model_to_dict

from tests.harness.standin import call
from turns.base import prepared
from turns.engine import warm
from turns.models import Turn, Usage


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
    assert prepared.update(Turn, where | {"state": "queued"}, {"detail": "x"}) == 0
    assert prepared.update(Turn, where, {"detail": text, "granted": ["é"]}, {"cost_usd": 2}) == 1

    expected = model_to_dict(first) | {"detail": text, "granted": ["é"]}
    assert model_to_dict(Turn.objects.get(pk=first.pk)) == expected | {
        "cost_usd": first.cost_usd + 2
    }
    assert model_to_dict(Turn.objects.get(pk=second.pk)) == model_to_dict(second)
    assert Usage.objects.get().cost_usd == first.cost_usd + second.cost_usd > Decimal(0)
