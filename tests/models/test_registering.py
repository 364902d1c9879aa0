import socket

import pytest
from django.core.exceptions import ValidationError
from django.db import connection

from tests.harness import openai_standin
from turns.actions.providers import check_model, save_provider, set_default_model
from turns.llm import providers
from turns.models import ModelProvider

pytestmark = pytest.mark.django_db(transaction=True)


def local(server, **fields):
    given = {"name": "local", "kind": "openai-chat", "base_url": server.url}
    return ModelProvider(**given | fields)


def refusal(provider, model=""):
    with pytest.raises(ValidationError) as caught:
        save_provider(provider, model)
    [(field, [message])] = caught.value.message_dict.items()
    return field, message


@pytest.mark.parametrize("kind", ["openai-chat", "openai-responses"])
def test_a_provider_is_tried_and_its_key_is_stored_encrypted(server, kind):
    server.key = "sesame"
    assert save_provider(local(server, kind=kind, api_key=" sesame\n")) == ["local:small:1b"]
    with connection.cursor() as cursor:
        cursor.execute("SELECT api_key FROM turns_modelprovider")
        assert "sesame" not in cursor.fetchone()[0]


def test_an_anthropic_server_needs_no_listing(model):
    assert save_provider(local(model, kind="anthropic")) == []
    assert len(model.helper.requests) == 1


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_an_address_works_as_people_paste_it(server, ending):
    save_provider(local(server, base_url=server.url.removesuffix("/v1") + ending))
    assert ModelProvider.objects.get().base_url == server.url


def test_a_wrong_key_address_or_model_is_named(server):
    server.key = "sesame"
    field, message = refusal(local(server, api_key="barley"))
    assert field == "api_key" and "barley" not in message
    field, message = refusal(local(server, api_key="sesame"), "large")
    assert field == "model" and "small:1b" in message
    assert refusal(local(server, base_url=f"{server.url}/x"))[0] == "base_url"
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert refusal(local(server, base_url=url))[0] == "base_url"
    assert not ModelProvider.objects.exists()


@pytest.mark.parametrize(
    ("field", "fields"),
    [
        ("name", {"name": "a:b"}),
        ("kind", {"kind": "other"}),
        ("base_url", {"base_url": "ftp://127.0.0.1"}),
        ("base_url", {"base_url": "http://me:secret@127.0.0.1"}),
        ("base_url", {"base_url": "http://127.0.0.1:port"}),
        ("base_url", {"kind": "vertex"}),
        ("base_url", {"kind": "bedrock", "base_url": ""}),
        ("api_key", {"base_url": ""}),
        ("api_key", {"api_key": "two words"}),
        ("context_tokens", {"context_tokens": 5}),
    ],
)
def test_a_malformed_field_is_refused_before_any_request(server, field, fields):
    assert refusal(local(server, **fields))[0] == field and not server.bodies


def test_names_are_unique_in_any_letter_case(server):
    save_provider(local(server))
    assert refusal(local(server, name="Local"))[0] == "name"


@pytest.mark.parametrize(
    ("listed", "window"),
    [({"max_model_len": 9000}, 9000), ({"owned_by": "library"}, 4096), ({}, None)],
)
def test_a_window_is_read_from_the_listing_unless_staff_set_one(server, listed, window):
    server.models = [{"id": "small:1b", **listed}]
    save_provider(provider := local(server))
    assert providers.current().model("local:small:1b").window_tokens == window
    provider.context_tokens = 32_768
    save_provider(provider)
    assert providers.current().model("local:small:1b").window_tokens == 32_768


def test_the_default_model_is_tried_and_needs_no_restart(server, settings):
    settings.MODEL_KEY = settings.MODEL_URL = ""
    save_provider(local(server))
    with pytest.raises(ValidationError, match="not found"):
        set_default_model("local:large")
    with pytest.raises(ValidationError, match="No provider is named locl"):
        set_default_model("locl:small:1b")
    assert not providers.has_model()
    set_default_model("local:small:1b")
    assert providers.has_model() and providers.current().default_model == "local:small:1b"


def test_the_environment_makes_a_provider_whose_key_goes_to_no_other(server, settings, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    settings.OPENAI_KEY, settings.OPENAI_URL = "ours", server.url
    check_model("openai:small:1b")
    save_provider(local(server))
    assert server.keys == ["ours", "none"]
    settings.OPENAI_URL = ""
    assert providers.current().model("openai:gpt-6").provider.kind == "openai-responses"


def test_a_name_with_no_provider_in_front_is_anthropics():
    model = providers.current().model("us.claude-v1:0")
    assert (model.provider.kind, model.remote_name) == ("anthropic", "us.claude-v1:0")


def test_a_key_that_only_the_listing_tried_is_named(server, monkeypatch):
    refused = 401, {"error": {"message": "Unauthorized"}}
    monkeypatch.setattr(openai_standin.Handler, "do_GET", lambda self: self.send(*refused))
    assert refusal(local(server, api_key="barley"))[0] == "api_key"
    assert save_provider(local(server, api_key="may-not-list"), "small:1b") == []
