"""Turns on each kind of provider, and on what their servers really send."""

import io
import json
from decimal import Decimal

import pytest
from httpx2 import Headers
from PIL import Image

from tests.harness import standin
from tests.harness.openai_standin import chunk
from tests.harness.standin import Reply, call, say, together
from turns.actions.bots import update_bot
from turns.actions.providers import delete_provider
from turns.context import artifacts
from turns.engine import fallback, outages
from turns.llm import providers, transport
from turns.llm.adapters import faults
from turns.llm.ask import helper_for
from turns.llm.errors import AccountError, BadSignature, TooLong, Unavailable
from turns.llm.grounding import grounding_model
from turns.llm.reply import Reply as ModelReply
from turns.llm.request import Request, preamble_of
from turns.models import Activity, Entry, ModelProvider, ModelSettings, Turn, Usage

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
    update_bot(inline.row, model=register(kind=kind, vision=True), by=inline.owner)
    inline.run(together(picture_call(inline), call("wait", ms=1)), say("Second."))
    assert inline.script.requests[-1].images
    update_bot(inline.row, model="", by=inline.owner)
    assert inline.run(say("Third.")).stop_reason == "finished"
    sent = [block["input"] for block in inline.script.requests[-1].blocks if "input" in block]
    assert [one["text"] for one in sent if "text" in one] == inline.said()
    assert inline.said() == ["First.", "Second.", "Third."]


def test_responses_get_their_reasoning_and_phase_back(inline, register, server):
    update_bot(inline.row, model=register(kind="openai-responses"), by=inline.owner)
    inline.run(Reply(calls=say("Hi.").calls, text="Greeting."))
    reasoning, message = server.bodies[1]["input"][-4:-2]
    assert (reasoning["encrypted_content"], message["phase"]) == ("sealed", "commentary")


def test_chat_servers_get_their_own_fields_back(inline, register, server):
    update_bot(inline.row, model=register(), by=inline.owner)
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
    update_bot(inline.row, model=f"local:{name}", by=inline.owner)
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
        ('{"text": "\ud83d\0', "not valid JSON"),
        pytest.param('{"text": ' + "[" * 900 + "]" * 900 + "}", "nested more", id="deep"),
        ("7", "must be a JSON object"),
        ('{"text": "Hi", "n": 1e999, "m": NaN}', "Invalid arguments"),
    ],
)
def test_arguments_are_read_or_fail_their_call(inline, register, server, arguments, outcome):
    update_bot(inline.row, model=register(), by=inline.owner)
    server.raw.append([calling(arguments), chunk("tool_calls")])
    assert inline.run().stop_reason == "finished"
    assert inline.said() == [outcome] or (not inline.said() and outcome in inline.told()[0].text)


def test_no_reply_of_any_shape_leaves_a_bot_unable_to_talk(inline, register, server):
    update_bot(inline.row, model=register(), by=inline.owner)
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
    update_bot(inline.row, model=register(context_tokens=8192), by=inline.owner)
    inline.run(Reply(calls=say("Hi.").calls * 20, stop_reason="length"))
    assert inline.said() == ["Hi."]


def test_a_server_with_no_anthropic_key_works_or_says_why(inline, register, settings, server):
    settings.MODEL_KEY = settings.MODEL_URL = ""
    update_bot(inline.row, model=register(), by=inline.owner)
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
    update_bot(inline.row, model=register(timeout_seconds=1), by=inline.owner)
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
    update_bot(inline.row, model="c:m", by=inline.owner)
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
    update_bot(inline.row, fallback_models=[register()], by=inline.owner)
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
    update_bot(inline.row, model=register(), by=inline.owner)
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


def test_output_is_estimated_if_only_the_streams_start_counts_it(inline, monkeypatch):
    plain = standin.events

    def events(*given):
        for event in plain(*given):
            event.pop("usage", None)
            if event["type"] == "message_start":
                event["message"]["usage"]["output_tokens"] = 5
            yield event

    monkeypatch.setattr(standin, "events", events)
    inline.run(say("word " * 600))
    assert Usage.objects.get().output_tokens > 1000


def test_a_long_outage_outlasts_a_fallback_whose_key_is_wrong(
    inline, register, settings, monkeypatch
):
    monkeypatch.setattr(outages, "MAX_BACKOFF_SECONDS", 0.01)
    settings.FALLBACK_MODELS = [register()]
    busy, broken = Reply(status=529), Reply(status=401)
    a_lap = [busy] * (fallback.RETRIES_BEFORE_MOVING_ON - fallback.TRIES)
    assert inline.run(busy, busy, broken, *a_lap, broken, busy).stop_reason == "finished"
    assert models_asked(inline)[-3:] == ["small:1b", "claude", "claude"]
    assert inline.run(busy, busy, *[broken] * 4).stop_reason == "model_unavailable"


@pytest.mark.parametrize("index", [0, None])
@pytest.mark.parametrize("call_id", ["c", ""])
def test_calls_are_told_apart_with_no_index_or_id_of_their_own(
    inline, register, server, index, call_id
):
    update_bot(inline.row, model=register(), by=inline.owner)
    pieces = '{"text":', '"A"}', "", '{"text": "B"}'
    server.raw.append([*(calling(one, index=index, id=call_id) for one in pieces), chunk("stop")])
    inline.run()
    assert inline.said() == ["A", "B"]


@BOTH
def test_a_long_tool_name_is_shortened_and_read_back(register, server, model, monkeypatch, kind):
    long = "tracker__" + "x" * 100
    tools = [{"name": long, "description": "", "input_schema": {"type": "object"}}]
    name = register(kind=kind)
    chosen = providers.current().model(name)
    script = standin.Script()
    script.otherwise = lambda request: call(*request.tools)
    monkeypatch.setattr(model, "script_for", lambda _: script)
    request = Request(preamble_of("", tools), [Entry.saying("request", "Hi.")], 100)
    transport.stream(chosen, request, reply := ModelReply(name), lambda: None)
    assert reply.calls[0].tool == long and "x" * 64 not in json.dumps(server.bodies)


@pytest.mark.parametrize("chosen", [False, True])
def test_a_local_bots_transcript_and_screen_stay_local_by_default(
    inline, register, settings, chosen
):
    settings.CHOSEN_HELPERS = [settings.HELPER_MODEL, settings.GROUNDING_MODEL] if chosen else []
    update_bot(inline.row, model=register(vision=True), by=inline.owner)
    inline.run(say("One."))
    turn = inline.run(Reply(status=400, error="maximum context length is 100000 tokens"))
    turn.context = inline.row.contexts.get(is_main=True)
    Image.new("RGB", (8, 8)).save(data := io.BytesIO(), "png")
    grounding_model(inline.owner.pk, turn)("Where?", data.getvalue(), "image/png")
    elsewhere = set(Usage.objects.values_list("model", flat=True)) - {"local:small:1b"}
    assert elsewhere == ({settings.HELPER_MODEL, settings.GROUNDING_MODEL} if chosen else set())


def test_an_overflow_does_not_ask_for_a_longer_reply(inline, register, server):
    update_bot(inline.row, model=register(), by=inline.owner)
    inline.run(Reply(status=400, error="maximum context length is 16384 tokens"))
    assert server.bodies[-1]["max_tokens"] == 16384 // 4


def test_ollamas_window_is_assumed_with_no_listing(settings):
    settings.OPENAI_URL = "http://localhost:11434/v1"
    assert providers.Catalog(None).model("openai:qwen3:8b").window_tokens == 4096


@pytest.mark.parametrize(
    ("status", "words", "kind", "window"),
    [
        (200, "This model's maximum context length is 8192 tokens", TooLong, 8192),
        (400, "Your request exceeded model token limit: 8192", TooLong, 8192),
        (400, "prompt token count of 9000 exceeds the limit of 8192", TooLong, 8192),
        (400, "Input length 9000 exceeds the maximum allowed input length of 8192", TooLong, 8192),
        (400, "Range of input length should be [1, 8192]", TooLong, 8192),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000", TooLong, 8192),
        (200, "The upstream server died", Unavailable, None),
        (400, "This organization has been disabled.", AccountError, None),
        (400, "User location is not supported for the API use.", AccountError, None),
        (400, "property 'reasoning_content' is unsupported", BadSignature, None),
    ],
)
def test_what_a_servers_error_means(status, words, kind, window):
    error = faults.explain(ModelProvider(), status, {"error": {"message": words}}, Headers())
    assert type(error) is kind and getattr(error, "tokens", None) == window


def test_an_estimate_allows_a_token_for_each_chinese_character(inline, register, server):
    update_bot(inline.row, model=register(), by=inline.owner)
    server.raw.extend([[chunk("stop", content="潮" * 3000)], [chunk("stop")]])
    inline.run()
    assert Usage.objects.get().output_tokens == 3000


def test_a_silence_falls_back_at_once_if_another_would_reach_the_deadline(
    inline, register, monkeypatch
):
    update_bot(
        inline.row,
        model=register(timeout_seconds=2),
        fallback_models=["claude-opus-5-6"],
        by=inline.owner,
    )
    monkeypatch.setattr(Turn, "seconds_left", 1.5)
    assert inline.run(Reply(delay=30)).stop_reason == "finished"
    assert models_asked(inline) == ["small:1b", "claude"]


@pytest.mark.parametrize("named_by", ["bot", "default"])
def test_a_deleted_providers_bots_send_nothing_to_anthropic(inline, register, settings, named_by):
    settings.CHOSEN_HELPERS = [name := register().upper()]
    if named_by == "bot":
        update_bot(inline.row, model=name, by=inline.owner)
    else:
        ModelSettings.change(default_model=name)
    delete_provider(provider := ModelProvider.objects.get())
    turn = inline.run(text="For the local model only.")
    assert turn.stop_reason == "model_unavailable" and "has been deleted" in turn.detail
    assert not inline.script.requests
    assert helper_for(turn, settings.HELPER_MODEL) is helper_for(turn, name) is None
    provider.save()
    assert providers.current().model_of(inline.row).is_configured
