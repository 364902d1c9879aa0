"""Metering, the three caps, and the report of usage."""

import csv
from decimal import Decimal

import pytest
from django.db.models import Sum

from botsite.users import ensure_user
from tests.autonomy.conftest import Rest
from tests.autonomy.steps import activity, turns_of
from tests.harness.standin import Reply, call
from turns.actions.bots import delete_bot, update_bot
from turns.actions.spending import usage_csv
from turns.actions.thread import send_message
from turns.llm import prices, providers
from turns.llm.reply import Tokens
from turns.models import Bot, Turn, Usage


def costing(usd, step=None):
    """At the default model's $10 for a million tokens out. Its input adds less than a cent."""
    return Reply(calls=step.calls if step else [], output_tokens=int(usd * 100_000))


@pytest.fixture
def admin(client, owner):
    client.force_login(ensure_user("staff", staff=True))

    def submit(page, **fields):
        assert client.post(f"/admin/turns/{page}/", fields).status_code == 302

    return submit


def test_the_owner_is_warned_once_and_no_call_goes_out_at_the_cap_until_tomorrow(inline, clock):
    clock.set("2027-03-05T23:00Z")
    assert inline.row.daily_budget_usd == 20
    inline.run(costing(15.9))
    assert activity(inline, "budget_warning") == []
    inline.run(costing(0.2))
    assert "80%" in activity(inline, "budget_warning")[0]
    turn = inline.run(costing(4, call("wait", ms=1)))
    assert turn.stop_reason == "budget" and "$20.00" in turn.detail and "midnight" in turn.detail
    assert inline.run(text="Still there?").stop_reason == "budget"
    assert len(inline.script.requests) == 3 and len(activity(inline, "budget_warning")) == 1
    clock.advance(hours=1)
    assert inline.run().stop_reason == "finished"
    assert "Still there?" in inline.script.requests[-1].text


def test_children_searches_and_summaries_are_metered_and_capped(inline, model):
    inline.children.then(Reply(text="Done."))
    inline.run(call("task", kind="explore", brief="Go.", wait=True), call("web_search", query="a"))
    for letter in "abc":
        inline.run(text=letter * 30_000)
    made = [*inline.script.requests, *inline.children.requests, *model.helper.requests]
    totals = Usage.objects.aggregate(Sum("calls"), Sum("output_tokens"), Sum("cost_usd"))
    assert len(model.helper.requests) == 2
    assert (totals["calls__sum"], totals["output_tokens__sum"]) == (len(made), 50 * len(made))
    assert totals["cost_usd__sum"] == pytest.approx(sum(t.cost_usd for t in turns_of(inline)))
    assert inline.run(costing(20, call("web_search", query="b"))).stop_reason == "budget"
    assert len(model.helper.requests) == 2


def test_staff_cap_a_user_and_the_server(inline, another, admin, owner):
    theirs = another("Theirs", ensure_user("stranger"))
    admin(f"account/{owner.pk}/change", timezone="UTC", daily_budget_usd="1")
    inline.run(costing(1))
    delete_bot(inline.row, by=inline.owner)
    assert "Your account" in another("Fresh").run().detail
    assert theirs.run(costing(1)).stop_reason == "finished"
    admin("servercap/add", daily_budget_usd="2")
    assert "This server" in theirs.run().detail and len(theirs.script.requests) == 1


def test_a_price_is_the_staffs_or_the_shipped_or_else_the_highest(owner, admin):
    def cost(model, served_by="", **millions):
        tokens = Tokens(**{kind: int(count * 10**6) for kind, count in millions.items()})
        return prices.cost_of(tokens, providers.current().model(model), served_by)

    assert cost("claude-sonnet-5-6", input=1, output=1) == 12
    assert cost("claude-sonnet-5-6", cache_write=1, cache_read=1) == Decimal("2.6")
    assert cost("claude-fable-5-2", input=1, output=1) == 48
    assert cost("claude-haiku-5-5", input=0.1) * 10 == cost("claude-haiku-5-5", input=1) / 5
    assert cost("unheard-of", input=1, output=1) == 60
    assert cost("auto", served_by="anthropic/claude-opus-5-6", input=1, output=1) == 24
    admin("price/add", model="claude-sonnet-5-6", input_usd="0", output_usd="70")
    assert cost("claude-sonnet-5-6", input=1, output=1) == 70
    assert cost("unheard-of", input=1, output=1) == 80


@pytest.fixture
def line(inline, broker):
    """Three bots, each made by the one before, that all follow one script."""

    def run(bot, *steps):
        inline.script.then(*steps)
        turn = send_message(Bot.objects.get(pk=bot.pk), "Go.", by=inline.owner).turn
        broker.drain()
        return Turn.objects.get(pk=turn.pk)

    bots = [inline.row]
    for name in ("Second", "Third"):
        run(bots[-1], call("create_agent", name=name, mission=inline.row.mission))
        bots.append(Bot.objects.get(name=name))
    return run, *bots


def test_made_bots_spend_from_the_first_makers_cap_even_once_it_is_gone(line):
    run, first, second, third = line
    update_bot(first, daily_budget_usd=2, by=first.owner)
    update_bot(third, daily_budget_usd=100, by=third.owner)
    run(first, costing(1))
    run(third, costing(1))
    assert [run(bot).stop_reason for bot in (first, second, third)] == ["budget"] * 3
    delete_bot(first, by=first.owner)
    assert [run(bot).stop_reason for bot in (second, third)] == ["budget"] * 2


def test_a_made_bot_does_not_escape_its_own_cap_by_making_another(line):
    run, first, second, third = line
    update_bot(second, daily_budget_usd=2, by=second.owner)
    run(second, costing(1))
    run(third, costing(1))
    assert "Second, from whose cap Third spends" in run(third).detail
    assert [run(bot).stop_reason for bot in (first, second)] == ["finished", "budget"]


def test_an_owner_is_deleted_with_a_line_of_made_bots(line, owner):
    owner.delete()
    assert not Bot.objects.exists()


def test_usage_is_json_or_csv_and_only_staff_see_everyones(rest, another):
    mine = another('=HYPERLINK("x"),1')
    mine.run(costing(1))
    another("Theirs", ensure_user("stranger")).run()
    [used] = rest.all("/usage/")
    assert (used["bot"], used["output_tokens"]) == (str(mine.row.pk), 100_000)
    assert 1 < Decimal(used["cost_usd"]) < Decimal("1.05")
    for asked in ({"data": {"format": "csv"}}, {"headers": {"Accept": "text/csv"}}):
        [row] = csv.DictReader(rest.get("/api/v1/usage/", **asked).text.splitlines())
        assert row == {**{k: str(v) for k, v in used.items()}, "bot_name": f"'{mine.row.name}"}
    staff = Rest(ensure_user("staff", staff=True))
    assert [row["user"] for row in staff.all("/usage/")] == ["owner", "stranger"]
    assert staff.all("/usage/?user=owner") == [used] and not staff.all("/usage/?until=2020-01-01")
    assert "since" in rest.ask("get", "/usage/?format=csv&since=never", expect=400)


def test_a_name_stays_text_in_a_spreadsheet(owner):
    misread = ["=1+1", "+1", "-x", "@SUM(A1)", "＝1", "007", "1/2", "3e5", "$5", "TRUE"]
    plain = ["Scout", "R2-D2", "24 hour desk", 'a "b", c', "Zoë"]
    sheet = usage_csv(Usage(owner=owner, bot_name=name) for name in misread + plain)
    names = [row["bot_name"] for row in csv.DictReader(sheet.splitlines())]
    assert names == [*(f"'{name}" for name in misread), *plain]
