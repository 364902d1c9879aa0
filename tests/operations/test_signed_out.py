"""A stream, or a live view, ends with the session or token that opened it."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from knox.models import AuthToken

from botsite import listening
from botsite.api import events
from botsite.tokens import issue_token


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
    token = AuthToken.objects.get() if ending.startswith("token") else None
    request = SimpleNamespace(user=owner, auth=token, session=client.session)
    feed = events.Feed(request, None, None)
    assert feed.listener.person() == owner

    async def an_event_comes_after_the_end(*_):
        await listening.in_thread(ENDINGS[ending], owner)

    async def frames():
        return [frame async for frame in events._stream(feed)]

    monkeypatch.setattr(listening, "wait_past", an_event_comes_after_the_end)
    assert asyncio.run(asyncio.wait_for(frames(), 30)) == ["retry: 1000\nid: 0\n\n"]
    assert feed.listener.person() is None  # Which is also what the live view watches.
