import pytest

from tests.connectors.server import App
from tests.harness.deployment import free_port
from turns.actions.bots import update_bot
from turns.connectors import client, refresh
from turns.connectors.changes import create_connector


@pytest.fixture
def app(port):
    with App(port) as app:
        yield app


@pytest.fixture
def port(settings):
    """One for a test's own server, which the address guard lets through."""
    port = free_port()
    settings.PRIVATE_HOSTS = [f"127.0.0.1:{port}"]
    return port


@pytest.fixture
def connect(inline, monkeypatch):
    """Give the inline bot a connector named `app`, whose tools it may call."""
    monkeypatch.setattr(refresh, "PATIENCE_SECONDS", 600)
    monkeypatch.setattr(client, "LIST_SECONDS", 600)

    def connect(url, *allowed):
        connector = create_connector(inline.row.owner, name="app", url=url)
        update_bot(inline.row, connectors=[connector], by=inline.owner)
        for tool in allowed:
            inline.rule("allow", f"app__{tool}")
        return connector

    return connect
