from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from botsite.models import Token


@pytest.fixture
def make(worlds, application, client_of):
    """Make a token, and return the reply. Here a request is not rolled back."""
    application.forgets = False

    def make(by=None, **fields):
        client = client_of(SimpleNamespace(token=by) if by else worlds["owner"])
        return client.post("/me/tokens/", json={"name": "CI", "scopes": ["manage"], **fields})

    return make


def in_days(days):
    return (timezone.now() + timedelta(days=days)).isoformat()


def test_the_list_shows_names_and_last_use_and_never_a_token(make, worlds, client_of):
    made = make(scopes=["send", "read"]).json()

    def listed():
        reply = client_of(worlds["owner"]).get("/me/tokens/")
        assert made["token"][:8] not in reply.text
        return next(one for one in reply.json()["results"] if one["id"] == made["id"])

    assert (listed()["name"], listed()["scopes"]) == ("CI", ["read", "send"])
    assert listed()["last_used_at"] is None
    assert client_of(SimpleNamespace(**made)).get("/bots/").status_code == 200
    assert listed()["last_used_at"]


def test_no_token_makes_or_revokes_a_stronger_one(make, worlds, client_of):
    bots = [str(worlds["owner"].bot.pk)]
    limits = {"scopes": ["manage", "read"], "bots": bots, "expires_at": in_days(2)}
    maker = make(**limits).json()["token"]
    for wider in (
        {"scopes": ["send"]},
        {"bots": None},
        {"expires_at": None},
        {"expires_at": in_days(3)},
    ):
        assert make(maker, **limits | wider).status_code == 403, wider
    assert make(maker, **limits | {"bots": [str(worlds["owner"].turn.bot_id)]}).status_code == 400
    weaker = make(maker, **limits | {"scopes": ["read"], "expires_at": in_days(1)}).json()
    client = client_of(SimpleNamespace(token=maker))
    assert client.delete(f"/me/tokens/{make().json()['id']}/").status_code == 403
    assert client.delete(f"/me/tokens/{weaker['id']}/").status_code == 204
    assert client_of(SimpleNamespace(**weaker)).get("/bots/").status_code == 401


def test_a_token_stops_at_its_time(make, client_of):
    made = make(expires_at=in_days(1)).json()
    assert client_of(SimpleNamespace(**made)).get("/me/").status_code == 200
    key = Token.objects.get(pk=made["id"]).key
    key.expiry = timezone.now()
    key.save()
    assert client_of(SimpleNamespace(**made)).get("/me/").status_code == 401


@pytest.mark.parametrize(
    "fields",
    [
        {"scopes": []},
        {"scopes": ["all"]},
        {"bots": []},
        {"name": ""},
        {"expires_at": "2001-01-01T00:00Z"},
    ],
    ids=str,
)
def test_a_token_that_could_do_nothing_is_refused_by_field(fields, make):
    reply = make(**fields)
    assert (reply.status_code, list(reply.json())) == (400, list(fields))
