"""Rewrites, artifacts and briefings."""

import json
import re

import pytest

from tests.harness.inline import InlineBot
from tests.harness.standin import Reply, call, say, together
from turns.actions.accounts import update_account
from turns.actions.thread import answer_row
from turns.context import artifacts
from turns.models import Artifact
from turns.secrets.vault import store_secret


def size_of(request):
    return len(json.dumps(request.body["messages"], ensure_ascii=False, separators=(",", ":")))


def filler(number, chars=6000):
    return Reply(text=f"step-{number}; " + "z" * chars, calls=call("wait", ms=number % 2).calls)


@pytest.mark.parametrize("summary", [Reply(text="Logs were read."), Reply(), Reply(status=500)])
def test_a_rewrite_keeps_what_the_turn_needs_and_loses_nothing(inline, model, broker, summary):
    model.helper.otherwise = summary
    steps = call("ask_user", question="Which region?"), call("save_note", text="code 5521")
    inline.run(*steps, *map(filler, range(30)), text="Audit the quartz logs.")
    answer_row(inline.question(), text="north-seven", by=inline.owner)
    broker.drain()

    requests, last = inline.script.requests, inline.script.requests[-1].text
    assert max(map(size_of, requests)) < 82_000 and len(model.helper.requests) in (2, 3)
    for kept in ("Which region?", "north-seven", "code 5521", "step-29;", summary.text):
        assert kept in last
    opening = [block.get("text", "") for block in requests[-1].body["messages"][0]["content"]]
    assert opening.count("Audit the quartz logs.") == 1
    assert sum(text.startswith("[server] It is") for text in opening) == 1
    stored = "".join(artifacts.content_of(one).decode() for one in Artifact.objects.all())
    assert all(f"step-{n}; {'z' * 6000}" in stored + last for n in range(30))


@pytest.mark.parametrize(
    "huge",
    [
        call("notify", text="y" * 300_000),
        together(*(call("save_note", text=f"{n} " + "y" * 7000) for n in range(30))),
        together(*(call("nothing", n=n) for n in range(700))),
    ],
    ids=["one call", "many long calls", "very many calls"],
)
def test_a_rewrite_leaves_at_most_40000_characters(inline, huge):
    assert inline.run(huge, text="Sort the opals.").stop_reason == "finished"
    after = inline.script.requests[-1]
    assert size_of(after) <= 40_000 and after.results and "Sort the opals." in after.text


def test_a_long_message_survives_the_rewrite_that_it_causes(inline):
    texts = [letter * 30_000 for letter in "abc"]
    for text in texts:
        inline.run(say("Read."), text=text)
    assert texts[-1] in inline.script.requests[-1].text
    assert size_of(inline.script.requests[-1]) <= 40_000


def test_an_artifact_is_read_and_searched_by_its_own_bot_alone(inline, owner, model, broker):
    text = "".join(f"línea {n};\n" for n in range(5000))
    artifact, preview = artifacts.set_aside(inline.row, text)
    assert artifact.id in preview and "línea 0;" in preview and "línea 4999;" in preview

    inline.run(call("grep_artifact", id=artifact.id, text="línea 1234;"))
    line, offset = map(int, re.search(r"line (\d+), offset (\d+)", inline.told()[0].text).groups())
    assert (line, offset) == (1235, text.index("línea 1234;"))
    inline.run(call("read_artifact", id=artifact.id, start=offset, length=11))
    assert inline.told()[0].text.endswith("\nlínea 1234;")
    inline.run(
        together(
            call("read_artifact", id=artifact.id, length=10**6),
            call("grep_artifact", id=artifact.id, text="línea"),
        )
    )
    assert all(7000 < len(result.text) <= 8000 for result in inline.told())

    other = InlineBot(owner, model, broker)
    other.run(call("read_artifact", id=artifact.id))
    assert other.told()[0].is_error


def test_an_artifact_past_its_limit_is_cut_and_says_so(inline, monkeypatch):
    monkeypatch.setattr(artifacts, "MAX_BYTES", 10_001)
    artifact, preview = artifacts.set_aside(inline.row, "é" * 9000)
    assert "cut" in preview and artifact.file.size == 10_001


def test_a_briefing_is_sent_once_and_again_after_a_rewrite(inline):
    store_secret(inline.row, "SHOP_KEY", "hunter2")
    inline.run()
    inline.run()
    assert inline.script.requests[-1].text.count("SHOP_KEY") == 1
    inline.run(filler(0, 90_000))
    assert inline.script.requests[-1].text.count("SHOP_KEY") == 1


def test_a_turn_opens_with_the_time_in_the_owners_zone(inline, owner):
    update_account(owner, timezone="Asia/Tokyo")
    inline.run()
    assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d in Asia/Tokyo", inline.script.requests[0].news)
