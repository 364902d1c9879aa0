"""OAuth from the console, against the official SDK's authorization server."""

import html
import re
import secrets
import time

import httpx2
import pytest
from django.test import Client
from mcp.server import MCPServer
from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from botsite.users import ensure_user
from tests.connectors.server import Served
from tests.engine.test_secrets import assert_stored_nowhere
from tests.harness.standin import call
from turns.actions.inbox import inbox_of
from turns.connectors.changes import delete_connector, update_connector
from turns.models import Connector

WHO = call("app__who")


class Guarded(Served):
    """An MCP server that is its own authorization server, at which everybody consents."""

    def __init__(self, port, registers=True):
        super().__init__(port)
        self.registers, self.issued = registers, []
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    def application(self):
        auth = AuthSettings(
            issuer_url=self.url.removesuffix("/mcp"),
            resource_server_url=self.url,
            validate_token_resource=True,
            client_registration_options=ClientRegistrationOptions(enabled=self.registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer("guarded", auth_server_provider=self, auth=auth)
        server.tool("who")(lambda: "the owner")
        return server.streamable_http_app()

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        given = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = provider.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **given
        )
        uri = str(params.redirect_uri)
        return provider.construct_redirect_uri(uri, code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        common = {"client_id": client.client_id, "scopes": []}
        self.access[access] = provider.AccessToken(token=access, resource=self.url, **common)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **common)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()


@pytest.fixture
def guarded(port):
    with Guarded(port) as guarded:
        yield guarded


def browser_of(user):
    browser = Client(headers={"Host": "localhost"})
    browser.force_login(user)
    return browser


def start(browser, connector, **form):
    return html.unescape(browser.post(f"/connectors/{connector.pk}/sign-in/", form).text)


def consent(page):
    link = re.search(r'href="([^"]*/authorize[^"]*)"', page)[1]
    return httpx2.get(link, trust_env=False).headers["Location"]


def sign_in(connector, **form):
    browser = browser_of(connector.owner)
    page = browser.get(consent(start(browser, connector, **form)), follow=True).text
    assert "You are signed in." in page and "app__who" in Connector.objects.get().tools
    connector.refresh_from_db()


def test_a_sign_in_is_used_refreshed_and_stored_encrypted(inline, connect, guarded):
    connector = connect(guarded.url, "who")
    assert connector.sign_in == "needed" and not inbox_of(connector.owner)
    sign_in(connector)
    inline.run(WHO)
    guarded.access.clear()
    inline.run(WHO)
    assert inline.told()[0].text == "the owner" and len(guarded.issued) == 4
    for token in guarded.issued:
        assert_stored_nowhere(token)
    delete_connector(connector)
    assert not guarded.access


def test_a_lapsed_sign_in_waits_in_the_inbox_with_the_servers_cause(inline, connect, guarded):
    sign_in(connector := connect(guarded.url, "who"))
    guarded.access.clear()
    guarded.refresh.clear()
    inline.run(WHO, WHO)
    told, [item] = inline.told()[0], inbox_of(connector.owner)
    assert told.is_error and "sign in again" in told.text and item.kind == "sign_in_lapsed"
    for text in (told.text, item.text, browser_of(connector.owner).get("/inbox/").text):
        assert "invalid_grant" in text and "refresh token does not exist" in text
    assert (
        browser_of(connector.owner).get("/api/v1/inbox/").json()["results"][0]["kind"] == item.kind
    )
    assert inline.row.activity.filter(kind="sign_in_lapsed").count() == 1
    sign_in(connector)
    inline.run(WHO)
    assert inline.told()[0].text == "the owner" and not inbox_of(connector.owner)


def test_only_the_browser_that_began_can_finish(connect, guarded):
    connector = connect(guarded.url)
    callback = consent(start(browser_of(connector.owner), connector))
    assert browser_of(ensure_user("outsider")).get(callback).status_code == 404
    assert "different browser session" in browser_of(connector.owner).get(callback).text
    assert not guarded.issued


def test_a_new_url_ends_the_sign_in(connect, guarded):
    sign_in(connector := connect(guarded.url))
    update_connector(connector, url=f"{guarded.url}?v=2")
    assert connector.sign_in == "needed" and not connector.sign_in_records.exists()


def test_a_client_can_be_registered_by_hand(connect, port):
    with Guarded(port, registers=False) as guarded:
        connector = connect(guarded.url)
        page = start(browser_of(connector.owner), connector)
        client = {"client_id": "ours", "client_secret": "hush-5521"}
        guarded.clients["ours"] = OAuthClientInformationFull(
            redirect_uris=[re.search(r"redirect URI (\S+)", page)[1]],
            token_endpoint_auth_method="client_secret_post",
            **client,
        )
        sign_in(connector, **client)
    assert_stored_nowhere("hush-5521")


def test_an_authorization_server_must_pass_the_address_guard(connect, site, private_site, settings):
    settings.PRIVATE_HOSTS = [site.address]
    url = site.put("/locked", b"", 401, {"WWW-Authenticate": "Bearer"})
    metadata = f'{{"resource": "{url}", "authorization_servers": ["{private_site.url}"]}}'
    site.put("/.well-known/oauth-protected-resource/locked", metadata.encode())
    connector = connect(url)
    assert "not a public address" in start(browser_of(connector.owner), connector)
    assert not private_site.visits
