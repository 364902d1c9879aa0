"""What a context holds: within the model's window, whole while unread, and kept warm."""

import json
import re
from importlib import import_module
from pathlib import Path

import httpx2
import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tests.harness.standin import call, say
from turns import migrations
from turns.actions.bots import update_bot
from turns.actions.memory import remember
from turns.context import artifacts, transcript
from turns.llm import errors, providers
from turns.llm.adapters import faults
from turns.llm.caps import require_budget
from turns.models import Artifact, Entry, ModelProvider, ServerCap


@pytest.mark.parametrize(
    ("status", "said", "tokens"),
    [
        (400, "prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        (400, "input length and `max_tokens` exceed context limit: 9 + 8 > 200000", 200_000),
        (500, "request (9100 tokens) exceeds the available context size (8192 tokens)", 8192),
        (400, "This model's maximum context length is 4,096 tokens. You requested 5000", 4096),
        (400, "The prompt (length 9000) is longer than the maximum model length of 8192.", 8192),
        (400, "input token count (9) exceeds the maximum number of tokens allowed (32768)", 32_768),
        (400, "Your input exceeds the context window of this model.", 0),
        (400, "Input is too long for requested model.", 0),
    ],
)
def test_an_overflow_is_known_in_each_servers_words(status, said, tokens):
    body = {"error": {"message": said}}
    error = faults.explain(ModelProvider(), status, body, httpx2.Headers())
    assert isinstance(error, errors.TooLong) and error.tokens == tokens


def test_a_rate_limit_on_tokens_is_no_overflow():
    error = faults.explain(ModelProvider(), 429, "Too many tokens, please wait", httpx2.Headers())
    assert isinstance(error, errors.Unavailable)


def test_every_request_fits_a_small_window(inline, register, server):
    update_bot(inline.row, model=register(context_tokens=8192), by=inline.owner)
    for number in range(24):
        remember(inline.row, "profile", f"Fact {number}: " + "moss " * 100, by=None)
    long = artifacts.store(inline.row, b"fern " * 9000)
    pages = [call("read_artifact", id=long.id, start=start) for start in range(8)]
    assert inline.run(*pages).stop_reason == "finished"
    assert inline.told()[0].text.startswith("Characters 7 to")
    assert max(len(json.dumps(body)) // 4 + body["max_tokens"] for body in server.bodies) < 8192


def test_a_window_and_a_reply_limit_are_learnt_once(inline, register, server):
    update_bot(inline.row, model=(name := register()), by=inline.owner)
    for said in ("the valid range of max_tokens is [1, 1024]", "maximum context length is 8192"):
        server.raw.append((400, {"error": {"message": said}}))
    assert inline.run(say("Hi.")).stop_reason == "finished"
    assert providers.current().model(name).window_tokens == 8192
    assert {body["max_tokens"] for body in server.bodies[1:]} == {1024}


def test_a_rewrite_cuts_no_unread_message(inline, model):
    for letter in "abc":
        inline.run(text=(text := f"{letter}word " * 5000 + "end"))
        assert text in inline.script.requests[-1].text
    assert len(model.helper.requests) == 1


def test_a_message_that_the_window_cannot_hold_goes_whole_into_an_artifact(inline, register):
    update_bot(inline.row, model=register(context_tokens=8192), by=inline.owner)
    inline.run(text=(text := "word " * 6000 + "end"))
    [name] = re.findall(r"art_\w+", inline.script.requests[0].text)
    assert text in artifacts.content_of(Artifact.objects.get(pk=name)).decode()


@pytest.mark.parametrize("tier", ["profile", "log"])
@pytest.mark.parametrize("turns_before", [0, 1])
def test_a_deleted_memory_is_gone_by_the_next_turn(inline, tier, turns_before):
    remember(inline.row, tier, "Likes:\n- tea", by=None)
    inline.run(call("update_memory", tier=tier, text="The door code is 4711."))
    for _ in range(turns_before):
        inline.run()
    inline.row.memory.filter(text__contains="4711").delete()
    inline.run(say("Done."))
    shown = json.dumps(inline.script.requests[-1].body)
    assert "4711" not in shown and shown.count("- tea") == 1
    inline.run()
    assert any(block["type"] == "thinking" for block in inline.script.requests[-1].blocks)


def test_entries_are_read_once_and_nothing_stale_or_rolled_back_is_kept(inline):
    context = inline.run(say("Hi.")).context_id
    first = transcript.load(context)
    with transaction.atomic():
        transcript.append(context, [Entry.saying("remark", "Undone.")])
        assert len(transcript.load(context)) == len(first) + 1
        transaction.set_rollback(True)
    transcript.append(context, [Entry.saying("remark", "Done.")])
    *same, new = transcript.load(context)
    assert [*map(id, same)] == [*map(id, first)] and "Done." in new.content
    transcript.replace(context, [new])
    assert [entry.content for entry in transcript.load(context)] == [new.content]


def test_all_caps_and_the_catalog_cost_one_statement(inline):
    ServerCap.objects.create(daily_budget_usd=100)
    turn = inline.run()
    assert turn.bot
    with CaptureQueriesContext(connection) as statements:
        require_budget(inline.owner.pk, turn)
    assert len(statements) == 1


def test_a_stored_context_with_a_repeated_call_id_is_mended_by_the_migration():
    [path] = Path(migrations.__file__).parent.glob("*_neutral_entries.py")
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    use = {"type": "tool_use", "id": "call_0", "name": "wait", "input": {}}
    content = [{"type": "text", "text": "No."}, {"type": "image", "artifact": "art_1"}]
    result = {"type": "tool_result", "tool_use_id": "call_0", "content": content, "is_error": True}
    entries = [
        Entry(kind=kind, content=json.dumps(blocks))
        for kind, blocks in [("reply", [thinking, use]), ("results", [result])] * 2
    ]
    import_module(f"turns.migrations.{path.stem}").convert(entries)
    ids = [entry.parts[-1]["id"] for entry in entries]
    assert ids[0] == ids[1] != ids[2] == ids[3] == "call_0"
    assert entries[0].parts[0]["private"] == {"messages": thinking}
    converted = {"type": "result", "id": "call_0", "text": "No.", "picture": "art_1"}
    assert entries[3].parts == [converted | {"failed": True}]
