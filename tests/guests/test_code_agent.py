"""The code agent's loop, on a whole deployment."""

import pytest

from tests.harness.standin import Reply, call
from tests.harness.waiting import until


def test_it_has_only_a_shell_and_the_owner_sees_only_its_cost(bot, api):
    script = "python3 - <<END\nprint(6 * 7)\nEND"
    bot.children.then(
        call("shell", command=script),
        call("code_agent", goal="Go deeper."),
        call("send_to_user", text="Hello."),
        Reply(text="It is 42.", output_tokens=10_000),
    )
    assert bot.allow("code_agent").do(call("code_agent", goal="Multiply.")).text == "It is 42."
    first, *later = bot.children.requests
    assert "Multiply." in first.text and "Go ahead." not in first.text
    assert [request.results[0].is_error for request in later] == [False, True, True]
    assert "42" in later[0].results[0].text
    assert bot.said() == [] and api.all(f"/approvals/?bot={bot.id}") == []
    assert float(bot.list("turns")[0]["cost_usd"]) > 10_000 * 10 / 10**6


@pytest.mark.parametrize("approved", [True, False])
def test_it_lifts_an_ask_rule_only_if_a_person_approved_that_call(bot, api, approved):
    if not approved:
        api.post("/rules/", bot=bot.id, effect="allow", category="shell")
    bot.rule("ask", "shell", match={"command": "touch *"})
    bot.children.then(call("shell", command="touch pushed"), Reply(text="Done."))
    turn = bot.start(call("code_agent", goal="Push it."))
    if approved:
        bot.decide(bot.approval(), "allow")
    bot.finish(turn)
    assert bot.file("pushed") == ("" if approved else None)


def test_it_stops_at_the_spending_cap(new_bot):
    bot = new_bot(daily_budget_usd="0.50").allow("code_agent")
    costly = Reply(calls=[("shell", {"command": "true"})], output_tokens=60_000)
    bot.children.then(costly, call("shell", command="touch more"))
    assert bot.run(call("code_agent", goal="Spend."))["stop_reason"] == "budget"
    assert len(bot.children.requests) == 1


def test_a_cancel_ends_its_command_and_the_next_turn_works(bot, api):
    bot.allow("code_agent", "shell").children.then(
        call("shell", command="echo $$ > pid; sleep 600")
    )
    turn = bot.start(call("code_agent", goal="Wait."))
    until(lambda: bot.file("pid"), "the command")
    assert api.post(f"/turns/{turn}/cancel/")["stop_reason"] == "cancelled"
    assert "Exit code 1" in bot.do(call("shell", command="test -e /proc/$(cat pid)")).text
    assert len(bot.children.requests) == 1
