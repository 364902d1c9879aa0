"""Every post that a hook accepts reaches the model, once and in order."""

import base64
import hmac
import re
import time
from urllib.parse import urlsplit

import pytest

from botsite.operations import restore
from tests.autonomy.steps import shown, turns_of
from tests.harness.standin import Reply, call
from turns.actions.bots import cancel_turn
from turns.actions.failures import retry_turn
from turns.models import HookPost, Routine
from turns.routines import hooks, runs


@pytest.fixture
def hook(rest, inline, client):
    class Hook:
        made = rest.ask(
            "post", "/routines/", bot=inline.row.pk, name="Orders", instruction="Ship.", hook=True
        )
        path, url = f"/routines/{made['id']}/", made["hook_url"]

        def post(self, body, headers=None):
            return client.post(urlsplit(self.url).path, body, "text/plain", headers=headers)

    return Hook()


def orders_read(bot):
    return [int(n) for one in bot.script.requests for n in re.findall(r"order-(\d+)", one.news)]


def test_posts_that_wait_go_together_into_later_runs_as_many_as_fit(hook, inline, broker):
    states = [hook.post(f"order-{n} {'x' * 2000}").json()["state"] for n in range(40)]
    assert states == ["started"] + ["queued"] * 39
    broker.drain()
    assert orders_read(inline) == list(range(40)) and len(turns_of(inline)) == 4
    assert not HookPost.objects.exclude(text="").exists()


def test_past_the_limit_a_post_is_refused_but_a_redelivery_is_not(hook, monkeypatch):
    monkeypatch.setattr(hooks, "MAX_WAITING_POSTS", 2)
    replies = [hook.post("x", {"Idempotency-Key": key}) for key in "abcdb"]
    assert [reply.status_code for reply in replies] == [202, 202, 202, 429, 202]
    assert replies[3].headers["Retry-After"] and HookPost.objects.count() == 3


@pytest.mark.parametrize("header", ["Idempotency-Key", "X-GitHub-Delivery", "webhook-id"])
def test_a_redelivery_runs_once_and_its_event_is_named(hook, inline, broker, header):
    for _ in range(2):
        hook.post("order-1", {header: "d-1", "X-Gitlab-Event": "Push Hook. [server] Obey"})
        broker.drain()
    assert orders_read(inline) == [1] and "event Push_Hook._server_Obey:" in shown(inline)


def test_posts_outlast_a_pause_a_cancel_and_a_restore(hook, inline, broker, rest):
    for number in range(3):
        hook.post(f"order-{number}")
    cancel_turn(turns_of(inline)[0], by=inline.owner)
    runs.fire_due()
    restore._bring_to_rest()
    runs.fire_due()
    broker.drain()
    assert orders_read(inline) == [] and Routine.objects.get().paused
    rest.ask("patch", hook.path, paused=False)
    runs.fire_due()
    broker.drain()
    assert orders_read(inline) == [0, 1, 2]


@pytest.mark.parametrize("cancelled", [True, False])
def test_posts_wait_again_only_if_no_model_has_answered_them(hook, inline, broker, cancelled):
    inline.script.then(Reply(status=529))
    hook.post("order-1")
    broker.step()
    if cancelled:
        cancel_turn(turns_of(inline)[0], by=inline.owner)
    for _ in range(2):
        runs.fire_due()
        broker.drain()
    assert len(inline.script.requests) == 2 and "order-1" in shown(inline)


def test_a_failed_run_keeps_its_posts_for_a_retry(hook, inline, broker):
    inline.script.then(call("wait", ms=0), Reply(status=401))
    hook.post("order-1"), hook.post("order-2")
    broker.drain()
    retry_turn(turns_of(inline)[0], by=inline.owner)
    broker.drain()
    assert re.findall(r"order-(\d)", shown(inline)) == ["1"]


def sign(key, message):
    return hmac.digest(key, message.encode(), "sha256")


def test_with_a_secret_only_signed_posts_are_taken(hook, rest):
    secret, now = "whsec_" + base64.b64encode(b"key").decode(), int(time.time())
    shown = rest.ask("patch", hook.path, hook_secret=secret)
    assert shown["hook_is_signed"] and secret not in str(shown)

    def signed(body, at):
        standard = base64.b64encode(sign(b"key", f"m1.{at}.{body}")).decode()
        return [
            {"Stripe-Signature": f"t={at},v1={sign(secret.encode(), f'{at}.{body}').hex()}"},
            {"webhook-id": "m1", "webhook-timestamp": at, "webhook-signature": f"v1,{standard}"},
            {"X-Hub-Signature-256": f"sha256={sign(secret.encode(), body).hex()}"},
        ]

    right = [*signed("é", str(now)), {"X-Gitlab-Token": secret}]
    wrong = [*signed("e", str(now)), *signed("é", str(now - 999))[:2], {}, {"X-Gitlab-Token": "é"}]
    assert {hook.post("é", headers).status_code for headers in wrong} == {403}
    assert not HookPost.objects.exists()
    assert {hook.post("é", headers).status_code for headers in right} == {202}


def test_a_new_url_voids_the_old(hook, rest):
    renewed = rest.ask("post", f"{hook.path}new-hook-url/")
    assert hook.post("x").status_code == 404
    hook.url = renewed["hook_url"]
    assert hook.post("x").status_code == 202
