"""Closing the sessions that no turn will use again."""

from django.db.models import Q

from turns.models import ConnectorSession, Turn


def close_finished_sessions() -> None:
    finished = ConnectorSession.objects.filter(Q(turn__state=Turn.State.DONE) | Q(connector=None))
    for row in finished.select_related("connector", "turn__bot__guest"):
        from turns.connectors import sessions  # The MCP SDK takes a second to import.

        sessions.close(row)
