"""The admin's pages for bots and their work."""

import pytest
from django.contrib import admin
from django.urls import reverse

from botsite.users import ensure_user
from tests.harness.standin import call
from turns.models import Bot
from turns.secrets.vault import store_secret


def test_every_page_opens_and_none_shows_a_secret_or_runs_markup(inline, client):
    store_secret(inline.row, "KEY", "hunter2")
    inline.rule("ask", "notify")
    inline.run(call("notify", text="<script>alert(1)</script>"))
    client.force_login(ensure_user("staff", staff=True))
    for model in admin.site._registry:
        page = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        urls = [reverse(f"{page}_changelist"), reverse(f"{page}_changelist") + "?q=x"]
        urls += [reverse(f"{page}_change", args=[one.pk]) for one in model.objects.all()[:1]]
        for url in urls:
            response = client.get(url, follow=True)
            assert response.status_code == 200, url
            assert "hunter2" not in response.text and "<script>alert" not in response.text


@pytest.mark.parametrize("page", ["turns_bot", "auth_user"])
def test_staff_can_delete_a_bot_or_its_owner_in_mid_turn(inline, client, page):
    inline.run(call("ask_user", question="Which?"))
    client.force_login(ensure_user("staff", staff=True))
    target = inline.row.pk if page == "turns_bot" else inline.row.owner_id
    client.post(reverse(f"admin:{page}_delete", args=[target]), {"post": "yes"})
    assert not Bot.objects.exists()
