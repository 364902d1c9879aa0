"""A turn has one session with each server. It is a row, since any worker may make the next call."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from uuid import UUID

from guests import loopback
from turns.base.errors import CallFailed
from turns.connectors import client, sign_in
from turns.connectors.links import Link, Session, SessionLost
from turns.connectors.local import Local
from turns.connectors.remote import Remote
from turns.models import Bot, Call, Connector, ConnectorSession
from turns.secrets import placeholders, vault


def remote_link(connector: Connector) -> Remote:
    return Remote(connector.url, connector.headers, sign_in.auth_for(connector))


@contextmanager
def local_link(
    connector: Connector, bot: Bot, server: UUID, seconds: float, call: Call | None = None
) -> Iterator[Local]:
    """The server's placeholders work only inside this block, since other commands can see them."""
    secrets = {}
    try:
        for name in connector.secrets:
            secret = vault.find(bot, name)
            if not secret.hosts:
                raise CallFailed(
                    f"{name} has no hosts, so any command could read it from {connector.name}'s "
                    "server. The owner must bind it to the hosts that it is for."
                )
            secrets[name] = placeholders.issue(secret, str(server), seconds, call)
        env = loopback.environment_for(bot.guest, connector.command) | secrets
        yield Local(bot.guest, server, connector.command, env)
    finally:
        placeholders.withdraw(secrets.values())


@contextmanager
def session_for(connector: Connector, call: Call) -> Iterator[tuple[Link, Session]]:
    row, _ = ConnectorSession.objects.get_or_create(
        turn_id=call.turn_id, connector=connector, defaults={"is_local": not connector.url}
    )
    session = Session(**json.loads(row.state_json))
    try:
        if connector.url:
            yield remote_link(connector), session
        else:
            with local_link(connector, call.turn.bot, row.pk, client.CALL_SECONDS, call) as link:
                yield link, session
    except SessionLost:
        session.forget()
        raise
    finally:
        if (state := json.dumps(asdict(session))) != row.state_json:
            ConnectorSession.objects.filter(pk=row.pk).update(state_json=state)


def close(row: ConnectorSession) -> None:
    session = Session(**json.loads(row.state_json))
    if row.is_local:
        Local(row.turn.bot.guest, row.pk).close(session)
    elif row.connector:
        remote_link(row.connector).close(session)
    ConnectorSession.objects.filter(pk=row.pk).delete()
