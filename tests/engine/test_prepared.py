"""Prepared statements give what the ORM gives."""

from decimal import Decimal

from django.forms import model_to_dict

from turns.base import prepared
from turns.models import Turn, Usage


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
