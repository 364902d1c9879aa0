"""What the console shows of work that went on, or failed, while nobody watched."""

import re

from django.urls import reverse

from tests.console.history import give_history
from tests.harness.standin import Reply, call, say
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn
from turns.actions.failures import dismiss_failure
from turns.models import Approval
from turns.routines.changes import create_routine
from turns.routines.hooks import accept_post
from turns.routines.runs import run_now


def test_stops_failures_and_approvals_keep_their_place(inline, client):
    client.force_login(inline.owner)
    failed = inline.run(Reply(status=401), text="First.")
    cancel_turn(stopped := inline.start(text="Second."), by=inline.owner)
    inline.rule("ask", "save_note")
    inline.run(call("save_note", text="x"), say("Fourth."), text="Third.")
    decide_approval(approval := inline.approval(), "deny", by=inline.owner)
    inline.broker.drain()

    path = reverse("bot", args=[inline.row.pk])
    page, retry = client.get(path).text, f"/turns/{failed.pk}/retry/"
    order = "First.", f"failure-{failed.pk}", "Second.", f"failure-{stopped.pk}", "Third."
    places = [page.index(one) for one in (*order, f"settled-{approval.pk}", "Fourth.")]
    assert places == sorted(places)
    assert retry in page and "A turn failed" in page and retry in client.get("/inbox/").text

    dismiss_failure(failed, by=failed.bot.owner)
    page = client.get(path).text
    assert f"failure-{failed.pk}" in page and retry not in page and "A turn failed" not in page


def test_each_settled_approval_is_on_exactly_one_page(inline, client):
    client.force_login(inline.owner)
    give_history(inline.row, 90)
    path = reverse("bot", args=[inline.row.pk])
    pages = [client.get(path).text]
    while older := re.search(r'hx-get="([^"]*\?before=[\w-]+)', pages[-1]):
        pages.append(client.get(older[1]).text)
    shown = [id for page in reversed(pages) for id in re.findall(r'id="settled-([\w-]+)', page)]
    assert len(pages) == 3
    assert shown == [str(one.pk) for one in Approval.objects.order_by("settled_at")]


def test_a_run_is_named_and_its_question_leaves_the_composer_free(inline, client):
    client.force_login(inline.owner)
    inline.script.then(call("ask_user", question="Which?"))
    run_now(
        create_routine(inline.row, name="Stock <check>", instruction="Look.", by=inline.owner),
        by=inline.owner,
    )
    inline.broker.drain()
    page = client.get(reverse("bot", args=[inline.row.pk])).text
    assert page.count("Stock &lt;check&gt;") == 2 and "composer-blocked" not in page
    assert "Stock &lt;check&gt;" in client.get(reverse("computer", args=[inline.row.pk])).text


def test_a_hooks_page_counts_waiting_posts_and_never_shows_its_secret(inline, client):
    client.force_login(inline.owner)
    routine = create_routine(
        inline.row, name="r", instruction="x", hook=True, hook_secret="s3cr3t", by=inline.owner
    )
    for body in "abc":
        accept_post(routine, body)
    page = client.get(f"/bots/{inline.row.pk}/settings/routines/").text
    assert "2 posts wait" in page and "s3cr3t" not in page
    assert client.get(f"/api/v1/routines/{routine.pk}/").json()["waiting_posts"] == 2
    assert client.get("/api/v1/routines/").json()["results"][0]["waiting_posts"] == 2
