"""The doors to providers: the API, the admin and doctor."""

import pytest
from django.urls import reverse

from botsite.operations import doctor
from botsite.users import ensure_user
from tests.harness.openai_standin import OpenAIStandIn
from tests.harness.standin import Reply
from turns.actions.bots import create_bot
from turns.llm import providers
from turns.models import ModelProvider

KEY = "sk-right-4417"


@pytest.fixture
def server(model):
    with OpenAIStandIn(model) as server:
        server.key = KEY
        yield server
        server.shutdown()


@pytest.fixture
def send(client, transactional_db):
    client.force_login(ensure_user("staff", staff=True))

    def send(method, path, **body):
        return getattr(client, method)(f"/api/v1{path}", body, content_type="application/json")

    return send


@pytest.fixture
def fields(server):
    return {"name": "local", "kind": "openai-chat", "base_url": server.url, "api_key": KEY}


@pytest.fixture
def path(send, fields):
    return f"/providers/{send('post', '/providers/', **fields).json()['id']}/"


def test_a_wrong_key_or_model_is_named_and_nothing_is_saved(send, fields, model):
    assert list(send("post", "/providers/", **fields | {"api_key": "x"}).json()) == ["api_key"]
    model.helper.then(Reply(status=404))
    assert list(send("post", "/providers/", **fields, model="large").json()) == ["model"]
    assert not ModelProvider.objects.exists()


def test_a_key_is_kept_through_edits_but_never_shown_or_sent_elsewhere(send, path, private_site):
    changed = send("patch", path, context_tokens=8192)
    assert changed.json()["has_key"] and ModelProvider.objects.get().api_key == KEY
    assert KEY not in changed.text + send("get", "/providers/").text
    assert list(send("patch", path, base_url=private_site.url).json()) == ["api_key"]
    assert list(send("patch", path, name="other").json()) == ["name"]
    assert private_site.visits == []


def test_the_default_model_is_chosen_from_a_list_and_no_other_takes_its_place(send, path, client):
    [name] = send("post", f"{path}check/").json()["models"]
    assert send("post", "/default-model/", model=name).json() == {"model": "local:small:1b"}
    assert send("delete", path).status_code == 204
    assert providers.current().default_model == name and not providers.has_model()
    assert client.get("/models/").status_code == 200


def test_only_staff_reach_providers(client, path):
    client.force_login(ensure_user("member"))
    urls = f"/api/v1{path}", "/api/v1/default-model/", "/models/", "/models/local/choice/"
    assert {client.get(url).status_code for url in urls} == {403}


def test_the_admin_tries_a_provider_and_keeps_its_key_hidden(send, client, fields):
    add = reverse("admin:turns_modelprovider_add")
    refused = client.post(add, fields | {"api_key": "wrong"})
    assert list(refused.context["adminform"].form.errors) == ["api_key"]
    assert client.post(add, fields).status_code == 302
    change = reverse("admin:turns_modelprovider_change", args=[ModelProvider.objects.get().pk])
    assert KEY not in client.get(change).text
    assert client.post(change, fields | {"api_key": "", "free": "on"}).status_code == 302
    assert ModelProvider.objects.get(free=True).api_key == KEY


def test_doctor_names_the_provider_or_the_bots_model_at_fault(send, path, server, settings):
    def finding():
        return next(doctor.examine(["model-key"]))

    settings.MODEL_KEY = settings.MODEL_URL = ""
    assert "No model is connected" in finding().text
    send("post", "/default-model/", model="local:small:1b")
    assert (finding().status, finding().text) == ("ok", "local:small:1b answers.")
    create_bot(ensure_user("member"), name="Typo", provider="none", model="locl:small:1b")
    assert finding().status == "warning" and "locl" in finding().text
    server.key = "revoked"
    assert finding().status == "FAULT" and "The provider local" in finding().text
