import re
from datetime import timedelta
from functools import partial

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from botsite.console import security
from botsite.console.links import invitation_link, sign_in_link
from botsite.models import SignInAttempt
from botsite.tokens import issue_token
from botsite.users import ensure_user

PASSWORD = "correct-horse-battery"
CHOSEN = {"new_password1": PASSWORD, "new_password2": PASSWORD}

pytestmark = pytest.mark.django_db


@pytest.fixture
def user():
    return User.objects.create_user("user", password=PASSWORD)


def attempt(password, username="user", path="/login/", **options):
    return Client().post(path, {"username": username, "password": password}, **options)


def test_a_link_works_once_and_asks_for_a_sound_password(client):
    link = sign_in_link(ensure_user("new"))
    assert Client().get(link.replace("-", "-0")).status_code == 403
    assert "Choose a password" in client.get(link, follow=True).text
    assert Client().get(link).status_code == 403
    assert "too short" in client.post("/welcome/", dict.fromkeys(CHOSEN, "abc")).text
    client.post("/welcome/", CHOSEN)
    assert attempt(PASSWORD, "new").status_code == 302


def test_a_link_lets_in_no_deactivated_user_and_expires(user, settings):
    link = sign_in_link(user)
    User.objects.update(is_active=False)
    assert Client().get(link).status_code == 403
    User.objects.update(is_active=True)
    settings.PASSWORD_RESET_TIMEOUT = -1
    assert Client().get(link).status_code == 403


def test_an_invitation_survives_a_preview_and_is_spent_by_a_password(client):
    link = invitation_link(ensure_user("new"))
    assert Client().get(link).status_code == 200
    assert client.post(link, CHOSEN).status_code == 302
    assert Client().post(link, CHOSEN).status_code == 403


def test_staff_get_no_link_into_an_account_that_is_in_use(client, user):
    issue_token(ensure_user("scripted"))
    client.force_login(ensure_user("staff", staff=True))
    for name in ("user", "USER", "scripted", "staff"):
        answer = client.post("/people/", {"username": name}).text
        assert "has this name already" in answer and "/invitation/" not in answer
    client.force_login(user)
    assert client.post("/people/", {"username": "friend"}).status_code == 403


@pytest.mark.parametrize("path", ["/login/", "/admin/login/"])
def test_wrong_passwords_are_limited_for_a_while(user, path):
    for number in range(security.ATTEMPTS_FOR_A_NAME):
        assert attempt("wrong", path=path, REMOTE_ADDR=f"192.0.2.{number}").status_code == 200
    refusal = attempt(PASSWORD, path=path)
    assert refusal.status_code == 429 and "Too many" in refusal.text
    SignInAttempt.objects.update(created_at=timezone.now() - timedelta(minutes=6))
    assert attempt(PASSWORD).status_code == 302


def test_one_address_cannot_try_name_after_name(user):
    for number in range(security.ATTEMPTS_FROM_AN_ADDRESS):
        attempt("wrong", f"name{number}")
    assert attempt(PASSWORD).status_code == 429
    assert attempt(PASSWORD, REMOTE_ADDR="192.0.2.1").status_code == 302


def test_signing_in_leads_back_only_to_this_site(user):
    assert attempt(PASSWORD, path="/login/?next=/usage/").url == "/usage/"
    assert attempt(PASSWORD, path="/login/?next=https://example.com/").url == "/"


@pytest.mark.parametrize(
    "path",
    ["/login/", "/logout/", "/tour/", "/account/", "/account/password/", "/api/v1/bots/"],
)
def test_a_post_needs_the_csrf_token_and_this_origin(user, path):
    client = Client(enforce_csrf_checks=True)
    client.force_login(user)
    token = {"X-CSRFToken": client.get("/account/").cookies["csrftoken"].value}
    post = partial(client.post, path, {"name": "Forged"}, "application/json")
    assert post().status_code == 403
    assert post(headers=token | {"Origin": "https://example.com"}).status_code == 403
    assert not user.bots.exists() and not user.auth_token_set.exists()
    assert post(headers=token).status_code < 400


def test_a_new_password_signs_the_other_browsers_out(client, user):
    other = Client()
    for one in (client, other):
        one.force_login(user)
    client.post("/account/password/", {"old_password": PASSWORD, **dict.fromkeys(CHOSEN, "x7" * 8)})
    assert client.get("/usage/").status_code == 200
    assert re.match("/login/", other.get("/usage/").url)


def test_a_new_link_voids_the_old_one_and_an_invitation_can_be_withdrawn(client, user):
    def invite():
        page = client.post("/people/", {"username": "new"}).text
        return re.search(r"/invitation/\d+/[\w-]+/", page)[0]

    client.force_login(ensure_user("staff", staff=True))
    old, new = invite(), invite()
    assert (Client().get(old).status_code, Client().get(new).status_code) == (403, 200)
    withdraw = f"/people/{User.objects.get(username='new').pk}/withdraw/"
    (outsider := Client()).force_login(user)
    assert outsider.post(withdraw).status_code == 403
    assert ">withdrawn<" in client.post(withdraw, follow=True).text
    assert Client().post(new, CHOSEN).status_code == 403

    assert Client().post(invite(), CHOSEN).status_code == 302
    assert "joined already" in client.post(withdraw, follow=True).text
    assert User.objects.get(username="new").check_password(PASSWORD)


def test_staff_cannot_make_a_token_for_someone_in_the_admin(client, user):
    client.force_login(ensure_user("staff", staff=True))
    assert client.post("/admin/knox/authtoken/add/", {"user": user.pk}).status_code == 404
    assert "knox" not in client.get("/admin/").text
