"""Prepared statements give what the ORM gives. They lean on parts of Django that may change."""

from decimal import Decimal

from django.db.models import Exists, OuterRef
from django.forms import model_to_dict

from tests.harness.standin import call
from turns.base import prepared
from turns.models import Call, Turn, Usage


def test_a_prepared_query_reads_what_its_queryset_reads(inline):
    def build(turn_id, round):
        calls = Exists(Call.objects.filter(turn=OuterRef("pk"), round=round))
        return Turn.objects.filter(pk=turn_id).annotate(called=calls).select_related("bot__payer")

    query = prepared.Query(build)
    turns = inline.run(call("wait", ms=0)), inline.run()
    for turn, called in zip(turns, (True, False), strict=True):
        [ours], [theirs] = query(turn.pk, 0), build(turn.pk, 0)
        assert model_to_dict(ours) == model_to_dict(theirs) and ours.pk == turn.pk
        assert model_to_dict(ours.bot) == model_to_dict(theirs.bot) and ours.bot.payer is None
        assert ours.called is called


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
