"""Turns on each kind of provider, and on what their servers really send."""

import io
import json
from decimal import Decimal

import pytest
from PIL import Image

from tests.harness import standin
from tests.harness.openai_standin import chunk
from tests.harness.standin import Reply, call, say, together
from turns.actions.bots import update_bot
from turns.context import artifacts
from turns.llm.errors import AccountError
from turns.llm.grounding import grounding_model
from turns.models import Activity, Entry, ModelProvider, Usage

BOTH = pytest.mark.parametrize("kind", ["openai-chat", "openai-responses"])


def calling(arguments, name="send_to_user", **more):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": 0, "id": "c", "function": function, **more}])


def picture_call(inline):
    Image.new("RGB", (8, 8)).save(data := io.BytesIO(), "png")
    return call("read_artifact", id=artifacts.store(inline.row, data.getvalue(), "image/png").id)


@BOTH
def test_a_bot_keeps_its_context_from_one_provider_to_another_and_back(inline, register, kind):
    inline.run(say("First."))
    update_bot(inline.row, model=register(kind=kind, vision=True))
    inline.run(together(picture_call(inline), call("wait", ms=1)), say("Second."))
    assert inline.script.requests[-1].images
    update_bot(inline.row, model="")
    assert inline.run(say("Third.")).stop_reason == "finished"
    sent = [block["input"] for block in inline.script.requests[-1].blocks if "input" in block]
    assert [one["text"] for one in sent if "text" in one] == inline.said()
    assert inline.said() == ["First.", "Second.", "Third."]


def test_responses_get_their_reasoning_and_phase_back(inline, register, server):
    update_bot(inline.row, model=register(kind="openai-responses"))
    inline.run(Reply(calls=say("Hi.").calls, text="Greeting."))
    reasoning, message = server.bodies[1]["input"][-4:-2]
    assert (reasoning["encrypted_content"], message["phase"]) == ("sealed", "commentary")


def test_chat_servers_get_their_own_fields_back(inline, register, server):
    update_bot(inline.row, model=register())
    details = [{"type": "reasoning.text", "index": 0, "text": text} for text in ("Hm", "m.")]
    thoughts = [chunk(reasoning_content=d["text"], reasoning_details=[d]) for d in details]
    first = calling('{"text": "A"}', extra_content={"google": {"thought_signature": "s"}})
    # Gemini repeats the index, and Ollama sends an object and may give no reason for stopping.
    server.raw.append([*thoughts, first, calling({"text": "B"}, id="d"), "[DONE]"])
    assert inline.run().stop_reason == "finished" and inline.said() == ["A", "B"]
    [sent] = [one for one in server.bodies[1]["messages"] if one["role"] == "assistant"]
    assert sent["reasoning_content"] == sent["reasoning_details"][0]["text"] == "Hmm."
    assert sent["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "s"}}


@pytest.mark.parametrize(
    ("name", "limit", "reasoning"),
    [("deepseek-chat", "max_tokens", ""), ("gpt-5-mini", "max_completion_tokens", None)],
)
def test_a_server_is_sent_what_it_needs(inline, register, server, name, limit, reasoning):
    register()
    server.models = [{"id": name}]
    update_bot(inline.row, model=f"local:{name}")
    inline.run(say("Hi."))
    assert [key for key in server.bodies[1] if key.startswith("max")] == [limit]
    assert server.bodies[1]["messages"][-2].get("reasoning_content") == reasoning


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [
        (json.dumps('{"text": "Hi"}'), "Hi"),
        ('[{"text": "Hi"}]', "Hi"),
        ('{"text": "Two\nlines"}', "Two\nlines"),
        ('{"text": "Hi', "not valid JSON"),
        ("7", "must be a JSON object"),
        ('{"text": "Hi", "n": 1e999, "m": NaN}', "Invalid arguments"),
    ],
)
def test_arguments_are_read_or_fail_their_call(inline, register, server, arguments, outcome):
    update_bot(inline.row, model=register())
    server.raw.append([calling(arguments), chunk("tool_calls")])
    assert inline.run().stop_reason == "finished"
    assert inline.said() == [outcome] or (not inline.said() and outcome in inline.told()[0].text)


def test_no_reply_of_any_shape_leaves_a_bot_unable_to_talk(inline, register, server):
    update_bot(inline.row, model=register())
    for events in (
        ["[1, 2]"],
        ["<html>"],
        [chunk(content=7)],
        [{"error": {"message": "upstream died", "code": 502}}],
        [chunk("stop", tool_calls=[{}]) | {"usage": {"prompt_tokens": "many"}}],
        [chunk("stop", content=" ") | {"usage": {"prompt_tokens": -5, "total_tokens": 1e99}}],
    ):
        server.raw.append(events)
        assert inline.run().stop_reason == "finished"
    assert inline.run(say("Still here.")).stop_reason == "finished"
    assert 0 < Usage.objects.get().cost_usd < 1


def test_a_small_model_that_repeats_a_call_is_stopped_after_it(inline, register):
    update_bot(inline.row, model=register(context_tokens=8192))
    inline.run(Reply(calls=say("Hi.").calls * 20, stop_reason="length"))
    assert inline.said() == ["Hi."]


def test_a_server_with_no_anthropic_key_works_or_says_why(inline, register, settings, server):
    settings.MODEL_KEY = settings.MODEL_URL = ""
    update_bot(inline.row, model=register())
    inline.run(together(call("web_search", query="tides"), picture_call(inline)))
    search, picture = inline.told()
    assert "SearXNG" in search.text and "cannot see pictures" in picture.text
    turn = inline.run(Reply(status=413))
    assert "went as planned" in inline.script.requests[-1].text
    with pytest.raises(AccountError, match="no model that can see"):
        grounding_model(inline.owner.pk, turn)("Where?", b"", "image/png")


def test_a_server_that_refuses_pictures_gets_none(inline):
    refusal = Reply(status=500, error="image input is not supported - hint: provide the mmproj")
    assert inline.run(picture_call(inline), refusal).stop_reason == "finished"
    assert not inline.script.requests[-1].images and "cannot see" in inline.told()[0].text


def test_a_provider_sets_its_own_patience(inline, register, settings):
    settings.MODEL_RETRY_SECONDS = 0
    update_bot(inline.row, model=register(timeout_seconds=1))
    assert "silent" in inline.run(Reply(delay=30)).detail


@pytest.mark.parametrize("fault", ["inference_geo_required", "cmek_key_unavailable"])
def test_an_account_fault_that_comes_as_400_leaves_the_context_alone(inline, fault):
    turn = inline.run(picture_call(inline), Reply(status=400, error=fault))
    assert turn.stop_reason == "model_unavailable" and Entry.objects.filter(pictures=1).exists()


def test_a_paused_search_is_resumed_and_keeps_its_spaces(inline, model):
    asked = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}}
    hits = [{"type": "web_search_result", "url": "https://a.test/"}]
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": hits}
    words = [{"type": "text", "text": text} for text in ("High", " ", "tide.")]
    model.helper.then(
        Reply(blocks=[asked], stop_reason="pause_turn"), Reply(blocks=[found, *words])
    )
    inline.run(call("web_search", query="tides"))
    assert model.helper.requests[1].blocks[-1] == asked
    assert inline.told()[0].text == "https://a.test/\n\nHigh tide."


@pytest.mark.parametrize(
    ("kind", "ending", "path"),
    [
        ("bedrock", "/anthropic", "/anthropic/v1/messages"),
        (
            "vertex",
            "/v1/projects/p/locations/r",
            "/v1/projects/p/locations/r/publishers/anthropic/models/m:streamRawPredict",
        ),
        ("bedrock", "/bedrock-runtime", "/bedrock-runtime/model/m/invoke-with-response-stream"),
    ],
)
def test_the_clouds_run_a_turn(inline, model, kind, ending, path):
    ModelProvider.objects.create(name="c", kind=kind, base_url=model.url + ending, api_key="dummy")
    update_bot(inline.row, model="c:m")
    assert inline.run(say("One."), say("Two.")).stop_reason == "finished"
    assert inline.said() == ["One.", "Two."]
    last = inline.script.requests[-1]
    assert last.path == path and last.usage["cache_read_input_tokens"]


def fallbacks():
    return list(Activity.objects.filter(kind="model_fallback").values_list("detail", flat=True))


def models_asked(inline):
    return [request.body["model"].partition("-")[0] for request in inline.script.requests]


@pytest.mark.parametrize(("status", "tries"), [(529, 2), (401, 1)])
def test_a_turn_falls_back_and_the_next_starts_over(inline, register, status, tries):
    update_bot(inline.row, fallback_models=[register()])
    turn = inline.run(say("One."), *[Reply(status=status)] * tries, say("Two."))
    assert turn.stop_reason == "finished" and inline.said() == ["One.", "Two."]
    inline.run()
    assert models_asked(inline) == ["claude"] * (1 + tries) + ["small:1b"] * 2 + ["claude"]
    [note] = fallbacks()
    assert "local:small:1b" in note and str(status) in note
    calls = dict(Usage.objects.values_list("model", "calls"))
    assert calls == {"claude-sonnet-5-6": 2, "local:small:1b": 2}


def test_a_broken_fallback_does_not_end_a_turn_that_the_first_could_finish(
    inline, register, settings
):
    settings.FALLBACK_MODELS = [register()]
    busy, broken = Reply(status=529), Reply(status=401)
    assert inline.run(busy, busy, broken, busy, busy).stop_reason == "finished"
    assert models_asked(inline) == ["claude"] * 2 + ["small:1b"] + ["claude"] * 3
    assert inline.run(broken, broken).stop_reason == "model_unavailable"


def test_unreported_tokens_are_estimated_and_a_free_provider_costs_nothing(
    inline, register, server
):
    update_bot(inline.row, model=register())
    server.raw.extend([[chunk(content="word " * 600)], [chunk("stop")]])
    inline.run()
    usage = Usage.objects.get()
    assert (usage.calls, usage.estimated_calls, usage.output_tokens) == (2, 2, 1000)
    assert usage.input_tokens > 1000 and usage.cost_usd > Decimal("0.05")
    provider = ModelProvider.objects.get()
    provider.free = True
    provider.save()
    assert inline.run().cost_usd == 0


def test_anthropics_stream_with_no_usage_is_estimated_too(inline, monkeypatch):
    whole = standin.message_for
    monkeypatch.setattr(standin, "message_for", lambda *given: whole(*given) | {"usage": None})
    assert inline.run().cost_usd > 0 and Usage.objects.get().estimated_calls == 1
