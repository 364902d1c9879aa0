import html
import re
from datetime import timedelta

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import ValidationError
from django.test import Client
from django.utils import timezone
from joserfc.jwk import ECKey

from botsite.console.links import invitation_link
from botsite.first_run import local_owner, token_file
from botsite.listening import Listener
from botsite.models import Identity
from botsite.operations.doctor import Status, examine
from botsite.sign_on.chores import unpair_lapsed
from botsite.tokens import issue_token
from botsite.users import ensure_user, invite, invited_users, withdraw_invitation
from tests.harness.deployment import free_port
from tests.sign_on.standin import Provider, as_json
from turns.models import Pairing

PASSWORD = "correct-horse-battery"
SECRET = "not-a-real-secret"

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def provider(settings):
    with Provider() as provider:
        settings.OIDC_ISSUER, settings.OIDC_GROUPS = provider.url, ["team"]
        settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = "botsite", SECRET
        yield provider
        provider.shutdown()


@pytest.fixture
def sign_on(provider):
    """Go to the provider and back. Return the last page, whose `user` is who is signed in."""

    def go(client=None, start="/sign-on/", **claims):
        client = client or Client()
        leaving = client.post(start)
        back = provider.allow(leaving, **claims) if "Refresh" in leaving else leaving.url
        page = client.get(back, follow=True)
        page.user, page.words = get_user(page.wsgi_request), html.unescape(page.text)
        return page

    return go


def groups_of(user):
    return sorted(user.groups.values_list("name", flat=True))


def accepting(user):
    page = Client().get(invitation_link(user)).text
    return re.search(r'action="(/sign-on/invitation/[^"]+)', page)[1]


def test_only_a_named_group_lets_a_stranger_in(sign_on, settings):
    assert "have not been invited" in sign_on(groups=["other", "Team", "teams"]).words
    assert "no claim named groups" in sign_on().words
    settings.OIDC_GROUPS = []
    assert "have not been invited" in sign_on(groups=["team"]).words
    assert not User.objects.exists() and not Group.objects.exists()


def test_no_claim_but_issuer_and_subject_finds_an_account(sign_on):
    owner = User.objects.create_superuser("owner", "owner@example.com", PASSWORD)
    user = sign_on(groups=["team"], preferred_username="Owner", email=owner.email).user
    assert (user.username, user.is_staff, user.has_usable_password()) == ("Owner-2", False, False)
    assert sign_on(groups=["team"], preferred_username="renamed").user == user
    Identity.objects.update(issuer="https://earlier.example")
    assert sign_on(groups=["team"], preferred_username="Owner-2").user not in (user, owner)


def test_any_name_makes_a_valid_username(sign_on):
    wanted = {"Zoë <b>": "Zoe-b", "12": "user12", "管理\0": "user", "x" * 300: "x" * 140}
    for number, (name, username) in enumerate(wanted.items()):
        assert sign_on(sub=str(number), groups=["team"], name=name).user.username == username


def test_groups_follow_the_claim_and_leave_the_staffs_work_alone(sign_on):
    admins = Group.objects.create(name="admins")
    admins.permissions.set(Permission.objects.all())
    user = sign_on(groups=["team", "admins"]).user
    assert groups_of(user) == ["sso:admins", "sso:team"] and not user.get_all_permissions()
    user.groups.add(Group.objects.create(name="mine"), Group.objects.create(name="sso:ops"))
    sign_on(groups=["team", "ops", "a\0", "x" * 200, "x" * 201])
    assert len(groups_of(user)) == 6
    sign_on(groups=["team"])
    assert groups_of(user) == ["mine", "sso:ops", "sso:team"]
    user.identity.delete()
    assert groups_of(user) == ["mine", "sso:ops"]


@pytest.mark.parametrize(
    ("claim", "userinfo"),
    [
        ("groups", {"groups": "team"}),
        ("realm_access.roles", {"realm_access": {"roles": ["team"]}}),
        ("https://example.com/roles", {"https://example.com/roles": {"team": {}}}),
    ],
)
def test_groups_are_found_where_providers_put_them(sign_on, provider, settings, claim, userinfo):
    settings.OIDC_GROUPS_CLAIM, provider.userinfo = claim, userinfo
    assert groups_of(sign_on().user) == ["sso:team"]


def test_leaving_the_group_ends_sessions_and_password_and_suspends_tokens(sign_on, client):
    user = sign_on(groups=["team"]).user
    user.set_password(PASSWORD)
    user.save()
    sign_on(client, groups=["team"])
    assert client.session.get_expiry_age() <= 24 * 3600
    program = Client(headers={"Authorization": f"Bearer {issue_token(user)}"})
    stream = Listener(user.pk, user.auth_token_set.get().pk, "")

    assert "too many" in sign_on(_claim_names={"groups": "elsewhere"}).words
    assert client.get("/usage/").status_code == 200 and stream.person() == user

    page = sign_on(groups=["other"])
    assert "no longer in a group" in page.words and page.user.is_anonymous
    assert client.get("/usage/").status_code == 302 and not groups_of(user)
    assert not client.login(username=user.username, password=PASSWORD)
    assert "suspended" in program.get("/api/v1/me/").text and not stream.person()

    assert sign_on(groups=["team"]).user == user
    assert program.get("/api/v1/me/").status_code == 200
    Identity.objects.update(signed_on_at=timezone.now() - timedelta(days=31))
    assert program.get("/api/v1/me/").status_code == 401


def test_chat_accounts_are_unpaired_on_leaving_the_group_or_staying_away(sign_on):
    users = {name: sign_on(sub=name, groups=["team"]).user for name in ("left", "away", "here")}
    users["invited"] = sign_on(start=accepting(invite("invited"))).user
    for name, user in users.items():
        user.pairings.create(kind="telegram", person=name, name=name)
    sign_on(sub="left", groups=[])
    assert not users["left"].pairings.exists()
    long_ago = timezone.now() - timedelta(days=31)
    Identity.objects.exclude(subject="here").update(signed_on_at=long_ago)
    unpair_lapsed()
    assert [pairing.name for pairing in Pairing.objects.all()] == ["here", "invited"]


def test_someone_let_in_by_a_group_cannot_get_round_it(sign_on, client):
    user = sign_on(client, groups=["team"]).user
    chosen = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    assert "no password here" in client.post("/welcome/", chosen, follow=True).text
    assert not User.objects.get().has_usable_password()
    Identity.objects.update(issuer="https://earlier.example")
    assert "in no group" in sign_on(client, "/sign-on/link/", sub="two").words
    sign_on(client, "/sign-on/link/", sub="two", groups=["team"])
    assert Identity.objects.get(user=user, subject="two").needs_group


def test_a_deactivated_user_stays_out_and_can_be_deleted(sign_on):
    user = sign_on(groups=["team"]).user
    User.objects.update(is_active=False)
    page = sign_on(groups=["team"])
    assert "deactivated" in page.words and page.user.is_anonymous and User.objects.count() == 1
    user.delete()
    assert not Identity.objects.exists()


def test_a_user_with_no_password_is_no_invitation_and_no_first_owner(sign_on, client):
    user = sign_on(groups=["team"], name="owner").user
    User.objects.update(last_login=None)
    assert not invited_users()
    with pytest.raises(ValidationError, match="came in by sign-on"):
        ensure_user("owner", staff=True)
    User.objects.update(is_staff=True)
    Identity.objects.update(needs_group=False)
    token_file().unlink(missing_ok=True)
    client.force_login(staff := local_owner())
    page = client.post("/people/", {"username": "owner"}).text
    assert staff != user and ">sign-on<" in page and "/invitation/" not in page
    assert client.get(f"/admin/botsite/identity/{user.identity.pk}/change/").status_code == 200


def test_an_invitation_is_accepted_once_and_needs_no_group(sign_on):
    start = accepting(invitee := invite("invitee"))
    assert sign_on(start=start, name="other").user == invitee
    assert Client().post(start).status_code == 403
    assert sign_on().user.username == "invitee"
    assert "already signs in here" in sign_on(start=accepting(invite("second"))).words
    assert invited_users().get().username == "second"


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_an_invitation_voided_during_the_sign_on_lets_nobody_in(client, provider, is_withdrawn):
    back = provider.allow(client.post(accepting(user := invite("new"))))
    withdraw_invitation(user.pk) if is_withdrawn else invite("new")
    assert "replaced or withdrawn" in client.get(back, follow=True).text
    assert not Identity.objects.exists()


def test_a_user_links_their_own_account_and_no_one_elses(sign_on, client):
    sign_on(sub="taken", groups=["team"])
    assert client.post("/sign-on/link/").url.startswith("/login/")
    client.force_login(user := User.objects.create_user("linker", password=PASSWORD))
    assert "already signs in here" in sign_on(client, "/sign-on/link/", sub="taken").words
    assert "is linked" in sign_on(client, "/sign-on/link/").words
    assert "linked to another" in sign_on(client, "/sign-on/link/", sub="two").words
    assert sign_on().user == user and Client().login(username="linker", password=PASSWORD)


def test_sign_on_starts_only_from_this_site_and_leads_back_only_to_it(provider, settings):
    for place, reached in {"/usage/?a=b": "/usage/?a=b", "//example.com": "/", "": "/"}.items():
        client = Client()
        back = provider.allow(client.post("/sign-on/", {"next": place}), groups=["team"])
        assert client.get(back).url == reached
    assert Client(enforce_csrf_checks=True).post("/sign-on/").status_code == 403
    settings.PUBLIC_URL = "https://bots.example"
    page = Client().post("/sign-on/", headers={"Origin": "http://localhost"}, follow=True)
    assert "works only at https://bots.example" in page.text


def test_a_state_works_once_in_one_browser_and_not_for_ever(provider, client):
    def is_stale(client, back):
        return "used already, took too long" in client.get(back, follow=True).text

    back = provider.allow(client.post("/sign-on/"), groups=["team"])
    assert is_stale(Client(), back) and not is_stale(client, back) and is_stale(client, back)
    back = provider.allow(client.post("/sign-on/"), groups=["team"])
    session = client.session
    session[f"_state_sign_on_{back.partition('state=')[2]}"] |= {"exp": 1}
    session.save()
    assert is_stale(client, back) and is_stale(client, "/sign-on/callback/")


def test_a_token_that_is_not_for_this_sign_on_is_refused(sign_on, provider, client):
    for wrong in ({"iss": "https://other.example"}, {"aud": "other"}, {"nonce": "x"}, {"exp": 1}):
        assert "failed a check" in sign_on(groups=["team"], **wrong).words
    assert "no usable subject" in sign_on(groups=["team"], sub="").words
    assert "not a list of names" in sign_on(groups=[{"name": "team"}]).words
    back = provider.allow(client.post("/sign-on/"), groups=["team"])
    assert "must match exactly" in client.get(f"{back}&iss=other", follow=True).text
    provider.userinfo = {"sub": "another", "groups": ["team"]}
    assert "failed a check" in sign_on().words
    provider.key = ECKey.generate_key(parameters={"kid": provider.key.kid})
    assert "failed a check" in sign_on(groups=["team"]).words
    assert not User.objects.exists()


FAULTS = {
    "must match exactly": lambda p: {"OIDC_ISSUER": f"{p.url}/"},
    "describes no OpenID provider": lambda p: {"OIDC_ISSUER": f"{p.url}/realm"},
    "cannot be reached": lambda p: {"OIDC_ISSUER": f"http://127.0.0.1:{free_port()}"},
    "must be like https://HOST": lambda p: {"OIDC_ISSUER": p.address},
    "BOTSITE_OIDC_CLIENT_SECRET must be set": lambda p: {"OIDC_CLIENT_SECRET": ""},
    "curly quotes": lambda p: {"OIDC_CLIENT_SECRET": f"“{SECRET}”"},
    "token_endpoint is missing": lambda p: p.metadata.update(token_endpoint="ftp://localhost"),
    "answered with 502": lambda p: p.routes.update({"/keys": lambda _: (502, {}, b"")}),
    "cannot be used": lambda p: p.routes.update({"/keys": lambda _: (200, {}, b"<html>")}),
    "Check BOTSITE_OIDC_CLIENT_ID and BOTSITE_OIDC_CLIENT_SECRET": lambda p: p.routes.update(
        {"/token": lambda _: as_json({"error": "invalid_client"}, 401)}
    ),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_named_everywhere_and_passwords_still_work(
    sign_on, provider, settings, caplog, client, words
):
    for name, value in (FAULTS[words](provider) or {}).items():
        setattr(settings, name, value)
    [finding] = examine(["sign-on"])
    assert finding.status == Status.FAULT
    for told in (finding.text, sign_on(groups=["team"]).words, caplog.text):
        assert words in told and SECRET not in told
    User.objects.create_user("user", password=PASSWORD)
    assert client.post("/login/", {"username": "user", "password": PASSWORD}).url == "/"


def test_a_server_with_no_sign_on_shows_none(client, settings):
    settings.OIDC_ISSUER = settings.OIDC_CLIENT_ID = settings.OIDC_CLIENT_SECRET = ""
    settings.OIDC_GROUPS = []
    assert "sign-on" not in client.get("/login/").text
    assert [finding.status for finding in examine(["sign-on"])] == [Status.OK]
