"""Every route, in each role and with each scope. A new route is the owner's until it is listed."""

import pytest
from django.contrib.auth.models import Group

from botsite.tokens import create_token, issue_token
from botsite.users import ensure_user
from tests.api.operations import OPERATIONS
from turns.actions.members import share

ROLES = ["reader", "member", "approver", "owner"]
SCOPES = dict(zip(ROLES, ["read", "send", "approve", "manage"], strict=True))
LOWEST_ROLE = {
    "reader": """
        GET /approvals/{id}/  GET /artifacts/{id}/  GET /bots/{id}/  GET /bots/{bot_id}/activity/
        GET /bots/{bot_id}/computer/  GET /bots/{bot_id}/computer/screenshot/
        GET /bots/{bot_id}/decisions/  GET /bots/{bot_id}/thread/  GET /bots/{bot_id}/turns/
        GET /files/{id}/  GET /turns/{id}/  GET /turns/{id}/calls/  GET /turns/{id}/changes/
    """,
    "member": """
        POST /bots/{bot_id}/messages/  POST /rows/{id}/answer/  POST /turns/{id}/cancel/
        POST /turns/{id}/dismiss/  POST /turns/{id}/retry/
    """,
    "approver": """
        POST /approvals/{id}/decide/  POST /blocked-hosts/{id}/allow/
        POST /blocked-hosts/{id}/dismiss/  POST /turns/{id}/undo/
        POST /bots/{bot_id}/computer/wake/
        GET /bots/{bot_id}/computer/files/  PUT /bots/{bot_id}/computer/files/
        POST /bots/{bot_id}/computer/control/  DELETE /bots/{bot_id}/computer/control/
        POST /bots/{bot_id}/computer/type/
    """,
}
TAKING_OVER = "/control/", "/type/", "/files/", "/undo/"
# These are a user's own, and hang from no bot.
NO_BOTS = "/channels/", "/connectors/", "/me/", "/providers/", "/skills/", "/ssh-hosts/"
LEAVE = "/bots/{bot_id}/leave/"
NAMING = [one for one in OPERATIONS if "{" in one.path and not one.path.startswith("/hooks/")]
ON_BOTS = [one for one in NAMING if not one.path.startswith(NO_BOTS) and one.path != LEAVE]
LISTS = [one for one in OPERATIONS if one.method == "GET" and "{" not in one.path]


def lowest_role(operation):
    listed = (
        role
        for role, text in LOWEST_ROLE.items()
        if f"{operation} " in f"{text}".replace("\n", " ")
    )
    return next(listed, "owner")


class Holder:
    def __init__(self, token):
        self.token = token


@pytest.fixture
def world(worlds, application):
    return worlds["owner"]


@pytest.fixture
def person_in(world, client_of):
    """A client for someone who has this role on all of the owner's bots."""

    def person_in(role, through_group=False):
        user = ensure_user(f"a-{role}")
        whom = {"group": Group.objects.create(name=role)} if through_group else {"user": user}
        user.groups.set([whom["group"]] if through_group else [])
        for bot in world.user.bots.all():
            share(bot, role, **whom, by=world.user)
        return client_of(Holder(issue_token(user)))

    return person_in


@pytest.fixture
def limited(world, client_of):
    return lambda *limits: client_of(Holder(create_token(world.user, "Limited", *limits)[1]))


def status_of(operation, client, world):
    request = operation.request(world)
    if operation.path.endswith("/decide/"):
        request["json"] = {"decision": "allow"}
    return client.request(**request).status_code


def test_every_listed_route_exists():
    listed = sum(text.count(" /") for text in LOWEST_ROLE.values())
    assert listed == sum(lowest_role(one) != "owner" for one in ON_BOTS)


@pytest.mark.parametrize("through_group", [False, True], ids=["by name", "by group"])
@pytest.mark.parametrize("role", ROLES[:-1])
def test_a_role_opens_its_own_routes_and_gets_403_from_the_rest(
    role, through_group, world, person_in, client_of
):
    client, owner = person_in(role, through_group), client_of(world)
    got = {str(one): status_of(one, client, world) for one in ON_BOTS}
    assert got == {
        str(one): status_of(one, owner, world)
        if ROLES.index(role) >= ROLES.index(lowest_role(one))
        else 403
        for one in ON_BOTS
    }


def test_what_is_the_owners_own_stays_unknown_to_an_approver(world, person_in):
    client = person_in("approver")
    own = [one for one in NAMING if one.path.startswith(NO_BOTS)]
    assert {status_of(one, client, world) for one in own} <= {403, 404}
    for path in ("/channels/", "/connectors/", "/routines/", "/rules/", "/skills/", "/usage/"):
        assert client.get(path).json()["results"] == [], path


@pytest.mark.parametrize("path", ["/routines/", "/rules/"])
def test_a_shared_bot_in_a_body_gets_403(path, world, person_in):
    [operation] = [one for one in OPERATIONS if str(one) == f"POST {path}"]
    assert status_of(operation, person_in("approver"), world) == 403


def test_always_is_the_owners(world, person_in, limited):
    path, body = f"/approvals/{world.approval.pk}/decide/", {"decision": "always"}
    assert person_in("approver").post(path, json=body).status_code == 403
    assert limited(["approve"]).post(path, json=body).status_code == 403
    assert limited(["approve", "manage"]).post(path, json=body).status_code == 200


def test_under_a_rule_for_two_only_the_owner_takes_over(world, person_in, client_of):
    approver = person_in("approver")
    world.bot.rules.create(effect="ask", tool="shell", approvers=2)
    changing = [one for one in ON_BOTS if one.path.endswith(TAKING_OVER) and one.method != "GET"]
    assert len(changing) == 5
    assert {status_of(one, approver, world) for one in changing} == {403}
    assert 403 not in {status_of(one, client_of(world), world) for one in changing}


def test_a_channel_is_closed_to_the_members_of_its_bots(world, person_in):
    client, turn = person_in("approver"), world.bot.turns.earliest("created_at")
    turn.change(channel=world.channel)
    world.bot.activity.create(kind="task_started", detail="Said in the channel.", turn=turn)
    world.file.row.change(channel=world.channel)
    for path in (f"/turns/{turn.pk}/", f"/turns/{turn.pk}/calls/", f"/files/{world.file.pk}/"):
        assert client.get(path).status_code == 404
    assert "in the channel" not in client.get(f"/bots/{world.bot.pk}/activity/").text


@pytest.mark.parametrize("role", ROLES)
def test_a_scope_opens_the_routes_of_its_role_and_no_others(role, world, limited, client_of):
    client = limited([SCOPES[role]])

    def is_open(one):
        lowest = lowest_role(one)
        return lowest == role or (role, one.method, lowest) == ("reader", "GET", "owner")

    got = {str(one): status_of(one, client, world) for one in ON_BOTS}
    owner = client_of(world)
    assert got == {
        str(one): status_of(one, owner, world) if is_open(one) else 403 for one in ON_BOTS
    }


def test_a_token_that_only_reads_changes_nothing_and_learns_no_key(world, limited):
    world.user.receivers.create(url="http://receiver.invalid/hunter2")
    client = limited(["read"])
    writes = [one for one in OPERATIONS if one.method != "GET" and "/hooks/" not in one.path]
    assert {status_of(one, client, world) for one in writes} == {403}
    shown = client.get("/routines/").text + client.get("/me/").text
    assert world.hook.name in shown
    assert world.hook.hook_token not in shown and "hunter2" not in shown


@pytest.mark.parametrize("name", ["owner", "staff"])
def test_a_token_for_one_bot_reaches_nothing_else(name, worlds, application, client_of):
    world = worlds[name]
    only = world.user.bots.create(name="Only", guest=type(world.bot.guest).objects.create())
    client = client_of(Holder(create_token(world.user, "One", SCOPES.values(), [only])[1]))
    assert {status_of(one, client, world) for one in NAMING} <= {403, 404}
    for operation in LISTS:
        if operation.path != "/me/tokens/":
            text = client.get(operation.path).text
            assert world.mark not in text and str(world.bot.pk) not in text, operation
    made = [one for one in OPERATIONS if one.method != "GET" and "{" not in one.path]
    assert {status_of(one, client, world) for one in made} <= {400, 403}
    assert [bot["name"] for bot in client.get("/bots/").json()["results"]] == ["Only"]
