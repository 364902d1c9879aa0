"""OAuth for connected apps. The MCP SDK runs the flow, and keeps its records in our database."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

import httpx2
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from mcp.client import oauth

from policy.addresses import resolve_public
from policy.plumbing import loop
from turns.base.errors import Conflict
from turns.base.text import storable
from turns.connectors.remote import SignInNeeded, describe_oauth
from turns.events.lock import owner_lock
from turns.events.outbox import alert
from turns.models import Connector, SignInRecord
from turns.web.http import GuardedTransport, WebError

T = TypeVar("T")
SignIn = Connector.SignIn


def auth_for(connector: Connector) -> oauth.UserAuth | None:
    """Return what puts the token on requests and refreshes it, if the owner has signed in."""
    return _auth(connector) if connector.has_tokens else None


def start(connector: Connector, redirect_uri: str, browser_session: str) -> str:
    """Return the page at which the owner signs in. `redirect_uri` has `{issuer_hash}` in it."""
    if not connector.url:
        raise Conflict("Only a connector with a URL has a sign-in.")
    if connector.client_id and not connector.client_issuer:
        # Fixed from now on, so that the server cannot send the client's secret elsewhere later.
        found = _run(_auth(connector).discover())
        connector.change(client_issuer=found.authorization_server.issuer)
    request = _auth(connector, redirect_uri).start_authorization(
        session_id=browser_session, additional_scopes=connector.wanted_scopes
    )
    return _run(request).url


def finish(connector: Connector, callback_url: str, browser_session: str) -> None:
    if not connector.url:
        raise Conflict("Only a connector with a URL has a sign-in.")
    _run(_auth(connector).finish_authorization(callback_url, session_id=browser_session))
    connector.change(sign_in=SignIn.DONE, sign_in_error="", wanted_scopes=[])
    connector.sessions.update(connector=None)  # They may be another account's.


def sign_out(connector: Connector) -> None:
    """Forget the tokens, and revoke them if the server allows that."""
    if connector.has_tokens:
        with suppress(Conflict):
            _run(_auth(connector).delete_tokens())
    with transaction.atomic():
        connector.sign_in_records.all().delete()
        connector.sessions.update(connector=None)
        connector.change(sign_in=SignIn.NONE, sign_in_error="", wanted_scopes=[])


def note_refusal(connector: Connector, refusal: SignInNeeded) -> str:
    """Tell the owner, once, of a sign-in that lapsed. Return the reason to show."""
    row = Connector.objects.filter(pk=connector.pk)
    if not connector.has_tokens:
        row.filter(sign_in=SignIn.NONE).update(sign_in=SignIn.NEEDED)
        return str(refusal)
    with owner_lock(connector.owner_id):
        if refusal.scopes:
            row.update(wanted_scopes=[storable(scope) for scope in refusal.scopes])
        # Only the first refusal has the server's own words.
        lapse = {"sign_in_error": storable(str(refusal)), "lapsed_at": timezone.now()}
        is_news = row.filter(sign_in=SignIn.DONE).update(sign_in=SignIn.LAPSED, **lapse)
        cause = row.values_list("sign_in_error", flat=True).first() or refusal
        if is_news and (bot := connector.bots.order_by("created_at").first()):
            alert(bot, "sign_in_lapsed", f"Sign in to {connector.name} again. {cause}")
    return f"The sign-in has lapsed, and the owner must sign in again. {cause}"


def _auth(connector: Connector, redirect_uri: str | None = None) -> oauth.UserAuth:
    client = None
    if connector.client_issuer:
        client = oauth.RegisteredClient(
            issuer=connector.client_issuer,
            client_id=connector.client_id,
            client_secret=connector.client_secret or None,
        )
    app = oauth.OAuthApp(
        "Botsite",
        store=Store(connector),
        redirect_uri=redirect_uri,
        server_settings={connector.url: oauth.ServerSettings(client=client)},
        # The server chooses where its metadata and tokens are fetched from.
        http_client_factory=lambda: httpx2.AsyncClient(
            transport=GuardedTransport(resolve_public), trust_env=False
        ),
    )
    return app.auth(connector.url, user_id=str(connector.owner_id))


def _run(step: Coroutine[Any, Any, T]) -> T:
    try:
        return loop.run(step)
    except oauth.PreRegistrationRequiredError as error:
        raise Conflict(
            f"{error.issuer} takes only clients that were registered by hand. Register one there "
            f"with the redirect URI {error.redirect_uri} and give this connector its id and secret."
        ) from None
    except oauth.OAuthError as error:
        raise Conflict(describe_oauth(error)) from None
    except WebError as error:
        raise Conflict(str(error)) from None


class Store:
    """The SDK's `OAuthStore`, for one connector."""

    def __init__(self, connector: Connector) -> None:
        self.connector_id = connector.pk

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        return await _in_thread(lambda: self._value(key))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        @transaction.atomic
        def replace() -> bool:
            lock = Connector.objects.filter(pk=self.connector_id).select_for_update().values("pk")
            if not lock or self._value(key) != expected:
                return False
            self._row(key).delete()
            if value is not None:
                expires_at = None if ttl is None else timezone.now() + timedelta(seconds=ttl)
                SignInRecord.objects.create(
                    connector_id=self.connector_id, key=str(key), value=value, expires_at=expires_at
                )
            return True

        return await _in_thread(replace)

    def _row(self, key: oauth.StoreKey) -> QuerySet[SignInRecord]:
        return SignInRecord.objects.filter(connector=self.connector_id, key=str(key))

    def _value(self, key: oauth.StoreKey) -> str | None:
        current = self._row(key).exclude(expires_at__lte=timezone.now())
        return current.values_list("value", flat=True).first()


async def _in_thread(query: Callable[[], T]) -> T:
    def run() -> T:
        try:
            return query()
        finally:
            connection.close()

    return await asyncio.to_thread(run)
