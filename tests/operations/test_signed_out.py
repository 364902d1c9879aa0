"""A stream, or a live view, ends with the session or token that opened it."""

import asyncio
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from knox.models import AuthToken

from botsite import listening
from botsite.api import events
from botsite.users import issue_token


def a_moment_ago():
    return timezone.now() - timedelta(seconds=1)


def change_password(owner):
    owner.set_password("another-password")
    owner.save()


ENDINGS = {
    "session expired": lambda owner: Session.objects.update(expire_date=a_moment_ago()),
    "session signed out": lambda owner: Session.objects.all().delete(),
    "session's password changed": change_password,
    "token revoked": lambda owner: AuthToken.objects.all().delete(),
    "token expired": lambda owner: AuthToken.objects.update(expiry=a_moment_ago()),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_nothing_more_is_sent_after(ending, owner, client, monkeypatch):
    client.force_login(owner)
    issue_token(owner)
    token = AuthToken.objects.get().pk if ending.startswith("token") else ""
    listener = listening.Listener(owner.pk, token, "" if token else client.session.session_key)
    assert listener.is_welcome()

    async def an_event_comes_after_the_end(_owner, after, _seconds):
        await listening.in_thread(ENDINGS[ending], owner)
        return after + 1

    async def frames():
        return [frame async for frame in events._stream(listener, None, 0)]

    monkeypatch.setattr(listening, "newest_event", an_event_comes_after_the_end)
    assert asyncio.run(asyncio.wait_for(frames(), 30)) == ["retry: 1000\nid: 0\n\n"]
    assert not listener.is_welcome()  # Which is also what the live view watches.
