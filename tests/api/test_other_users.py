"""Every route, as someone else. The schema lists the routes, so a new one is walked unasked."""

import uuid

import pytest
from django.core.cache import cache
from rest_framework.throttling import UserRateThrottle

from tests.api.operations import OPERATIONS

HOOK = "/hooks/{id}/{token}/"
NAMING = [one for one in OPERATIONS if "{" in one.path and one.path != HOOK]
LISTS = [one for one in OPERATIONS if one.method == "GET" and "{" not in one.path]
# What staff see of other users. Anything else is as closed to them as to anyone.
OPEN_TO_STAFF = "/providers/", "/ssh-hosts/", "/usage/"
ID_FIELDS = [
    (operation, name)
    for operation in OPERATIONS
    for name, field in operation.fields.items()
    if field.get("items", field).get("format") == "uuid"
]
THINGS = {
    "bot": "bot",
    "bots": "bot",
    "chat": "chat",
    "members": "bot",
    "skills": "skill",
    "connectors": "connector",
    "ssh_host": "ssh_host",
}


@pytest.mark.parametrize("operation", [one for one in OPERATIONS if one.path != HOOK], ids=str)
def test_no_token_gets_401(operation, worlds, client_of):
    assert client_of(None).request(**operation.request(worlds["owner"])).status_code == 401


@pytest.mark.parametrize("operation", NAMING, ids=str)
def test_another_users_thing_is_as_unknown_as_none(operation, worlds, client_of):
    owners = operation.request(worlds["owner"])["url"]
    if operation.path.startswith(("/ssh-hosts/", "/providers/")):
        response = client_of(worlds["outsider"]).request(operation.method, owners)
        assert response.status_code == 403
        return
    own = client_of(worlds["owner"]).request(**operation.request(worlds["owner"]))
    assert own.status_code != 404
    nobodys = operation.path.format(**dict.fromkeys(operation.ids(worlds["owner"]), uuid.uuid4()))
    for world in (worlds["outsider"], worlds["staff"]):
        client = client_of(world)
        response = client.request(**operation.request(world, url=owners))
        assert response.status_code == 404
        assert response.text == client.request(**operation.request(world, url=nobodys)).text


@pytest.mark.parametrize("operation", [one for one in NAMING if one.path.count("{") > 1], ids=str)
def test_ones_own_bot_does_not_open_anothers_things(operation, worlds, client_of):
    outsider = worlds["outsider"]
    url = operation.path.format(**operation.ids(worlds["owner"]) | {"bot_id": outsider.bot.pk})
    assert client_of(outsider).request(operation.method, url).status_code == 404


@pytest.mark.parametrize("operation", LISTS, ids=str)
def test_a_list_shows_nothing_of_another_user(operation, worlds, client_of):
    owner = worlds["owner"]
    askers = ["outsider"] if operation.path in OPEN_TO_STAFF else ["outsider", "staff"]
    for asker in askers:
        for query in ({}, {"bot": str(owner.bot.pk)}, {"user": "owner"}):
            text = client_of(worlds[asker]).get(operation.path, params=query).text
            assert owner.mark not in text
            assert str(owner.bot.pk) not in text


@pytest.mark.parametrize(("operation", "name"), ID_FIELDS, ids=str)
def test_another_users_id_in_a_body_is_refused_by_field(operation, name, worlds, client_of):
    id = str(getattr(worlds["owner"], THINGS[name]).pk)
    for world in (worlds["outsider"], worlds["staff"]):
        request = operation.request(world)
        request["json"][name] = [id] if operation.fields[name]["type"] == "array" else id
        response = client_of(world).request(**request)
        assert (response.status_code, list(response.json())) == (400, [name])
        assert worlds["owner"].mark not in response.text


def test_a_hook_opens_only_to_its_own_token(worlds, client_of):
    hook, other = worlds["owner"].hook, worlds["outsider"].hook
    assert client_of(None).post(f"/hooks/{hook.pk}/{hook.hook_token}/").status_code == 202
    assert client_of(None).post(f"/hooks/{hook.pk}/{other.hook_token}/").status_code == 404


def test_me_is_the_caller(worlds, client_of):
    me = client_of(world := worlds["outsider"]).get("/me/").json()
    assert (me["id"], me["username"], me["is_staff"]) == (str(world.user.pk), "outsider", False)


def test_one_users_flood_holds_up_no_other(worlds, client_of, settings, monkeypatch):
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    monkeypatch.setattr(UserRateThrottle, "THROTTLE_RATES", {"user": "3/hour"})
    cache.clear()
    replies = [client_of(worlds["owner"]).get("/me/") for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert int(replies[-1].headers["Retry-After"]) > 0
    assert client_of(worlds["outsider"]).get("/me/").status_code == 200
