"""The list of tools is read again as a turn opens."""

import threading

import pytest

from tests.connectors.server import tool
from tests.harness.waiting import until
from turns.actions.bots import update_bot
from turns.connectors import client, refresh
from turns.connectors.changes import create_connector
from turns.models import Connector


def settled():
    return not any(thread.name.startswith("connector-") for thread in threading.enumerate())


@pytest.fixture
def notes(inline, app, monkeypatch):
    monkeypatch.setattr(refresh, "PATIENCE_SECONDS", 600)
    monkeypatch.setattr(client, "LIST_SECONDS", 600)
    update_bot(
        inline.row,
        connectors=[create_connector(inline.row.owner, name="n", url=app.url)],
        by=inline.owner,
    )
    yield
    app.hung = False
    until(settled, "the listings to end")


def test_a_tool_that_the_server_adds_appears_from_the_next_turn(notes, inline, app):
    app.tools.append(tool("fresh"))
    inline.run()
    assert "n__fresh" in inline.script.requests[-1].tools


def test_turns_go_on_while_a_server_hangs_and_its_late_list_is_kept(
    notes, inline, app, monkeypatch
):
    app.hung = True
    app.tools.append(tool("fresh"))
    for patience_seconds in (0.1, 600):  # Only the first turn waits at all.
        monkeypatch.setattr(refresh, "PATIENCE_SECONDS", patience_seconds)
        assert inline.run().stop_reason == "finished"
        assert {"n__add", "n__fresh"} & inline.script.requests[-1].tools == {"n__add"}
    app.hung = False
    until(settled, "the listing to end")
    assert app.listings == 2 and not Connector.objects.get().slow
    inline.run()
    assert "n__fresh" in inline.script.requests[-1].tools
