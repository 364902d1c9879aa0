"""Linking, pairing, and who is a stranger."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from rest_framework.test import APIClient

from botsite.tokens import create_token
from botsite.users import ensure_user
from tests.autonomy.conftest import Rest
from turns.actions.bots import create_bot
from turns.actions.transfer import transfer_bot
from turns.chat_apps import pairing
from turns.models import ChatLink, Pairing, PairingCode


def test_a_stranger_reaches_no_model_and_is_told_once(scene):
    for text in ("Hello.", "Hello?", f"{scene.app.prefix}stop"):
        scene.write(text, scene.STRANGER)
    scene.settle()
    [hint] = scene.app.texts(scene.app.direct(scene.STRANGER))
    assert "pairing code" in hint and scene.bot.name not in hint
    assert not scene.bot.turns.exists() and not scene.link.updates.exclude(content="").exists()


def test_a_code_works_once_for_a_short_time_and_never_after_a_group_saw_it(telegram):
    used, seen, old = (pairing.make_code(telegram.owner).code for _ in range(3))
    telegram.command(f"start {used}", 72)
    telegram.command(f"start {used}", 73)
    telegram.command(f"start {seen}", 74, group=telegram.app.group(5))
    telegram.command(f"start {seen}", 74)
    PairingCode.objects.update(expires_at=timezone.now())
    telegram.command(f"start {old}", 75)
    assert {one.person for one in Pairing.objects.all()} == {"71", "72"}
    assert telegram.app.wait_for("wrong, used or expired", 75)


def test_unpairing_and_deactivating_make_strangers(telegram):
    member, rest = telegram.join("member", 72), Rest(telegram.owner)
    code = pairing.make_code(member).code
    for is_active in (False, True):  # Nothing comes back to life.
        member.is_active = is_active
        member.save()
    telegram.command(f"start {code}", 72)
    [mine] = rest.all("/me/pairings/")
    rest.ask("delete", f"/me/pairings/{mine['id']}/")
    telegram.write("Still me.")
    telegram.write("And me.", 72)
    assert telegram.heard() == []


@pytest.mark.parametrize("limit", ["scopes", "bots", "expires_at"])
def test_a_token_with_any_limit_makes_no_code(inline, limit):
    whole = {"scopes": ["read", "send", "approve", "manage"]}
    limits = {"scopes": ["manage"], "bots": [inline.row]}
    limits["expires_at"] = timezone.now() + timedelta(days=1)

    def status(**fields):
        token = create_token(inline.owner, "Test", **fields)[1]
        client = APIClient(headers={"Authorization": f"Bearer {token}"})
        return client.post("/api/v1/me/pairing-codes/").status_code

    assert (status(**whole), status(**whole | {limit: limits[limit]})) == (201, 403)


def test_a_member_finds_the_bot_and_chooses_a_place(telegram):
    group = telegram.link_group()
    rest = Rest(telegram.join("reader", 72))
    made = rest.ask("post", "/me/pairing-codes/")
    assert made["links"][0]["url"].endswith(f"_bot?start={made['code']}")
    [place] = rest.all("/me/chat-places/")
    assert [one["id"] for one in place["chats"]] == [place["chat"]]
    the_group = str(telegram.link.chats.get(address=group).pk)
    rest.ask("post", "/me/chat-places/", expect=400, bot=place["bot"], chat=the_group)
    rest.ask("post", "/me/chat-places/", bot=place["bot"], chat=None)
    telegram.command("help", 72)
    assert rest.all("/me/chat-places/")[0]["chat"] is None


def test_bad_tokens_are_refused_by_name_and_good_ones_are_never_shown(scene):
    rest, other = Rest(scene.owner), create_bot(scene.owner, name="Other", provider="none")
    path, kind, tokens = f"/bots/{other.pk}/chat-apps/", scene.app.kind, scene.app.tokens
    for name, token in tokens.items():
        for bad in ("../getMe?", f"{token}0"):
            assert name in rest.ask("post", path, expect=400, kind=kind, **tokens | {name: bad})
    assert "Another bot" in rest.ask("post", path, expect=409, kind=kind, **tokens)["detail"]
    scene.server.is_down = True
    assert "Try again" in rest.ask("post", path, expect=409, kind=kind, **tokens)["detail"]
    with connection.cursor() as cursor:
        cursor.execute("SELECT tokens FROM turns_chatlink")
        assert "dummy" not in f"{cursor.fetchall()} {rest.all(f'/bots/{scene.bot.pk}/chat-apps/')}"


def test_a_bot_that_is_handed_on_leaves_its_chat_apps(telegram):
    transfer_bot(telegram.bot, ensure_user("heir"), by=telegram.owner)
    telegram.thread.join(10)
    assert not ChatLink.objects.exists() and not telegram.thread.is_alive()
