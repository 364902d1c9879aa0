"""What pages say about caps, spending and tasks is so."""

import html
import re
import uuid
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from botsite.users import ensure_user
from turns.models import Account, Usage


def test_a_spent_cap_points_to_whoever_can_raise_it(inline, client):
    owner, thread = inline.row.owner, reverse("bot", args=[inline.row.pk])
    account = Account.objects.filter(pk=owner.pk)
    client.force_login(owner)
    account.update(daily_budget_usd=0)
    assert inline.run().stop_reason == "budget"
    page = client.get(thread).text
    assert "Only an administrator can raise the account’s cap" in page
    assert "Raise the cap" not in page

    ensure_user(owner.username, staff=True)
    assert reverse("admin:turns_account_change", args=[owner.pk]) in client.get(thread).text
    account.update(daily_budget_usd=None)
    assert "There is room again" in client.get(thread).text


def test_the_csv_holds_what_the_usage_page_shows(owner, client):
    staff, today = ensure_user("the+staff", staff=True), timezone.now().date()
    for user, ago, name in ((staff, 29, "Shown"), (staff, 30, "Old"), (owner, 0, "Theirs")):
        bot = {"bot_id": uuid.uuid4(), "payer_id": uuid.uuid4(), "bot_name": name}
        Usage.objects.create(owner=user, day=today - timedelta(ago), model="x", cost_usd=1, **bot)
    client.force_login(staff)
    link = re.search(r'href="([^"]*format=csv[^"]*)"', client.get("/usage/").text)[1]
    _, row = client.get(html.unescape(link)).text.splitlines()
    assert "Shown" in row


def test_findings_are_acknowledged_only_for_the_text_that_was_read(owner, client):
    client.force_login(owner)
    read = "---\nname: risky\ndescription: A recipe.\n---\nsudo true"
    send = {"content_type": "application/json"}
    path = (
        f"/api/v1/skills/{client.post('/api/v1/skills/', {'content': read}, **send).json()['id']}/"
    )
    client.patch(path, {"content": f"{read}; sudo false"}, **send)
    assert client.post(f"{path}acknowledge/", {"content": read}, **send).status_code == 409
    assert client.get(path).json()["needs_acknowledgement"]


def test_the_admin_says_that_a_bots_cap_is_not_binding_and_undoes_no_change(inline, client):
    client.force_login(ensure_user("staff", staff=True))
    path = reverse("admin:turns_bot_change", args=[inline.row.pk])
    page = client.get(path).text
    assert "The owner can change this at any time" in page
    shown = dict(re.findall(r'name="([\w-]*daily_budget_usd)" value="([^"]*)"', page))
    inline.row.change(daily_budget_usd=3)
    assert client.post(path, {**shown, "fetch_within_egress": "on"}).status_code == 302
    inline.row.refresh_from_db()
    assert (inline.row.daily_budget_usd, inline.row.fetch_within_egress) == (3, True)
