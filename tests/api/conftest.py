"""The site in this process, where no request leaves a trace, and none can reach another host."""

import socket
import warnings

import httpx2
import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.db import connections, transaction

from guests import lifecycle
from tests.api.operations import PREFIX, TELEGRAM
from tests.api.world import World


def harness_transaction():
    """Marked as Django marks a test's, so that a wait inside it is not blamed on the product."""
    block = transaction.atomic()
    block._from_testcase = True
    return block


class ForgetfulSite(WSGIHandler):
    """Rolls each request back, so that the next meets the same world."""

    forgets = True

    def get_response(self, request):
        with harness_transaction():
            response = super().get_response(request)
            transaction.set_rollback(self.forgets)
        if response.get("Content-Type") == "text/event-stream":
            response.streaming_content = []  # It would never end.
        return response


@pytest.fixture(scope="module")
def worlds(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), harness_transaction():
        yield {name: World(name, staff=name == "staff") for name in ("owner", "outsider", "staff")}
        transaction.set_rollback(True)


@pytest.fixture
def no_other_hosts(monkeypatch):
    """Generated URLs could name anything. The address guard refuses loopback by itself."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "These tests look no host up.")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def application(worlds, db, no_other_hosts, settings, monkeypatch):
    # The rate limit counts in the cache.
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.dummy.DummyCache"}}
    settings.TELEGRAM_URL = TELEGRAM.url
    # Saving a provider tries it, and a generated address must never be visited.
    monkeypatch.setattr("turns.llm.transport.list_models", lambda *_: [])
    monkeypatch.setattr("turns.actions.providers._ask", lambda *_: None)
    # There is no guest host to wait for.
    monkeypatch.setattr(lifecycle, "WAKE_SECONDS", 0)
    warnings.filterwarnings("ignore", "StreamingHttpResponse must consume asynchronous")
    # Closing it would end the transaction that holds the worlds.
    monkeypatch.setattr(connections["default"], "close", lambda: None)
    return ForgetfulSite()


@pytest.fixture
def client_of(application):
    def client_of(world):
        return httpx2.Client(
            transport=httpx2.WSGITransport(application),
            base_url=f"http://localhost{PREFIX}",
            headers={"Authorization": f"Bearer {world.token}"} if world else {},
        )

    return client_of
