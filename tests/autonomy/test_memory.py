"""The three tiers, and how they reach the model."""

import pytest

from tests.autonomy.steps import shown
from tests.harness.standin import Reply, call, together
from turns.actions.memory import remember


@pytest.fixture
def path(inline):
    return f"/bots/{inline.row.pk}/memory/"


def keep(tier, text, **more):
    return call("update_memory", tier=tier, text=text, **more)


def texts(rest, path):
    return [entry["text"] for entry in rest.all(path)]


def test_a_new_context_holds_the_profile_the_newest_12_of_the_log_and_live_notes(inline, clock):
    clock.set("2027-03-05T08:30Z")
    remember(inline.row, "profile", "Invoices go to Lisbon.", by=None)
    remember(inline.row, "note", "Stale note.", by=None)
    clock.advance(hours=1)
    remember(inline.row, "note", "Fresh note.", by=None)
    for number in range(14):
        remember(inline.row, "log", f"Entry {number};", by=None)
    clock.advance(hours=47, minutes=30)
    inline.children.then(Reply(text="Seen."))
    inline.run(call("task", kind="explore", brief="Look.", wait=True))
    for text in (shown(inline), inline.children.requests[0].text):
        assert "Lisbon" in text and "Fresh note." in text and "Stale note." not in text
        assert [n for n in range(14) if f"2027-03-05: Entry {n};" in text] == [*range(2, 14)]
    assert inline.row.memory.filter(tier="log").count() == 14


def test_a_change_is_appended_and_so_keeps_the_prompt_cache(inline, rest, path):
    remember(inline.row, "profile", "Invoices go to Lisbon. " * 150, by=None)
    inline.run(call("wait", ms=1))
    before = inline.script.requests[-1]
    entry = rest.ask("post", path, tier="profile", text="Use metric units.")
    inline.run(call("wait", ms=2))
    after = inline.script.requests[-2]
    assert after.text.startswith(before.text) and "Lisbon" not in after.news
    assert "Use metric units." in after.news
    assert after.usage["cache_read_input_tokens"] > 0.9 * sum(after.usage.values())
    rest.ask("delete", f"{path}{entry['id']}/")
    inline.run()
    news = inline.script.requests[-1].news
    assert "Lisbon" in news and "metric" not in inline.script.requests[-1].text


def test_a_duplicate_is_dropped_whatever_its_case_and_spacing(inline, rest, path):
    inline.run(together(keep("note", "Call the bank."), keep("note", " call  the BANK.\r\n")))
    assert not any(result.is_error for result in inline.told())
    rest.ask("post", path, expect=200, tier="note", text="Call the bank.")
    assert texts(rest, path) == ["Call the bank."]


def test_an_expired_note_is_gone_and_can_be_made_again(inline, rest, path, clock):
    remember(inline.row, "note", "Call the bank.", by=None)
    clock.advance(hours=48)
    assert texts(rest, path) == []
    rest.ask("post", path, expect=201, tier="note", text="Call the bank.")


def test_a_full_profile_refuses_a_new_entry_and_takes_a_replacement(inline, rest, path):
    for number in range(24):
        remember(inline.row, "profile", f"Fact {number};", by=None)
    assert "full" in rest.ask("post", path, expect=409, tier="profile", text="More.")["detail"]
    inline.run(
        together(
            keep("profile", "More."),
            keep("profile", "Vague.", replaces="Fact"),
            keep("profile", "x" * 4001, replaces="Fact 8;"),
            keep("profile", "Newer.", replaces="fact 7;"),
        )
    )
    assert [result.is_error for result in inline.told()] == [True, True, True, False]
    assert texts(rest, path) == [*(f"Fact {n};" for n in range(24) if n != 7), "Newer."]


def test_each_tier_has_its_size_and_its_one_owner(rest, stranger, path, another):
    for tier, most in (("profile", 4000), ("log", 500), ("note", 500)):
        entry = rest.ask("post", path, tier=tier, text="é" * most)
        refusal = rest.ask("post", path, expect=400, tier=tier, text="é" * (most + 1))
        assert f"{most:,}" in refusal["text"][0]
    assert "tier" in rest.ask("post", path, expect=400, tier="diary", text="Dear.")
    stranger.ask("get", path, expect=404)
    rest.ask("delete", f"/bots/{another('Other').row.pk}/memory/{entry['id']}/", expect=404)


def test_a_replaced_memory_leaves_with_the_words_that_picked_it_out(inline):
    remember(inline.row, "profile", "The door code is tulip.", by=None)
    inline.run(keep("profile", "There is a key now.", replaces="code is tulip"))
    inline.run()
    assert "tulip" not in str(inline.script.requests[-1].body)
