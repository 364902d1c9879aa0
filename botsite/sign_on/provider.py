"""Talking to the provider. Authlib does state, nonce, PKCE and the ID token's checks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from authlib.integrations.base_client.errors import InvalidIDTokenError, InvalidUserInfoError
from authlib.integrations.django_client import DjangoIntegration, DjangoOAuth2App, OAuthError
from django.conf import settings
from django.http import HttpRequest
from joserfc.errors import JoseError

from botsite.sign_on import configuration
from botsite.sign_on.claims import Person, groups_in, name_in, person_in
from botsite.sign_on.errors import Fault, Refusal

TIMEOUT_SECONDS = 10
MAX_QUOTED_CHARS = 200
ENDPOINTS = "authorization_endpoint", "token_endpoint", "jwks_uri"
# What to do about each of OAuth's errors.
REMEDIES = {
    "invalid_client": "Check BOTSITE_OIDC_CLIENT_ID and BOTSITE_OIDC_CLIENT_SECRET.",
    "unauthorized_client": "Check BOTSITE_OIDC_CLIENT_ID and BOTSITE_OIDC_CLIENT_SECRET, and that "
    "the client may use the authorization code flow.",
    "invalid_scope": "Check BOTSITE_OIDC_SCOPES.",
}
STALE = "This sign-on was used already, took too long, or began in another browser. Start again."

_states = DjangoIntegration("sign_on")


def begin(request: HttpRequest, callback: str, purpose: dict[str, Any], **asks: str) -> str:
    """Return where to send the browser. `purpose` waits in its session until it is back."""
    client = _client()
    with _explained():
        attempt = client.create_authorization_url(callback, **asks)
    client.save_authorize_data(request, redirect_uri=callback, purpose=purpose, **attempt)
    return str(attempt["url"])


def purpose_of(request: HttpRequest) -> dict[str, Any]:
    attempt = _states.get_state_data(request.session, request.GET.get("state"))
    if not attempt:
        raise Refusal(STALE)
    return dict(attempt["purpose"])


def finish(request: HttpRequest) -> Person:
    """Return who the browser came back as. Whatever happens, its state is spent."""
    try:
        # RFC 9207: the code of another provider must not be sent to ours.
        if request.GET.get("iss", settings.OIDC_ISSUER) != settings.OIDC_ISSUER:
            raise Fault(_wrong_issuer(request.GET["iss"]))
        client = _client()
        with _explained():
            return person_in(_claims(client, client.authorize_access_token(request)))
    finally:
        _states.clear_state_data(request.session, request.GET.get("state"))


def _claims(client: DjangoOAuth2App, token: Any) -> dict[str, Any]:
    if not token.get("id_token"):
        raise Fault("The provider sent no ID token. Allow the client the scope openid.")
    claims = dict(token["userinfo"])
    is_whole = groups_in(claims) is not None and name_in(claims)
    if is_whole or not client.server_metadata.get("userinfo_endpoint"):
        return claims
    return {**client.userinfo(token=token), **claims}


def try_client(callback: str) -> None:
    """Offer a made-up code. A provider that knows the client faults the code, not the client."""
    client = _client()
    with _explained():
        client.fetch_jwk_set()
        try:
            client.fetch_access_token(callback, code="botsite-doctor", code_verifier="x" * 43)
        except OAuthError as error:
            if error.error not in ("invalid_grant", "invalid_request"):
                raise


def _client() -> DjangoOAuth2App:
    """Made anew each time, so that a provider's new keys or addresses need no restart."""
    if fault := configuration.fault():
        raise Fault(fault)
    metadata = _discover()
    has_groups = "groups" in (metadata.get("scopes_supported") or ())
    scopes = settings.OIDC_SCOPES or ["profile", "email", *["groups"] * has_groups]
    methods = metadata.get("token_endpoint_auth_methods_supported") or ()
    only_post = "client_secret_post" in methods and "client_secret_basic" not in methods
    client = DjangoOAuth2App(
        _states,
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET,
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *scopes])),
            "code_challenge_method": "S256",
            "token_endpoint_auth_method": f"client_secret_{'post' if only_post else 'basic'}",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )
    client.server_metadata.update(metadata)
    return client


def _discover() -> dict[str, Any]:
    url = f"{settings.OIDC_ISSUER.rstrip('/')}/.well-known/openid-configuration"
    with _explained():
        answer = requests.get(url, timeout=TIMEOUT_SECONDS)
        if answer.status_code >= 500:
            answer.raise_for_status()
    try:
        metadata = dict(answer.json())
        issuer = metadata["issuer"]
    except (ValueError, TypeError, KeyError):
        raise Fault(
            f"{url} answers {answer.status_code} and describes no OpenID provider. "
            "Check BOTSITE_OIDC_ISSUER."
        ) from None
    if issuer != settings.OIDC_ISSUER:
        raise Fault(_wrong_issuer(issuer))
    for name in (*ENDPOINTS, *["userinfo_endpoint"] * bool(metadata.get("userinfo_endpoint"))):
        if not configuration.is_safe_url(metadata.get(name)):
            raise Fault(f"The provider's {name} is missing, or is not an https:// address.")
    return metadata


def _wrong_issuer(found: object) -> str:
    return (
        f"BOTSITE_OIDC_ISSUER is {_quoted(settings.OIDC_ISSUER)}, but the provider calls itself "
        f"{_quoted(found)}. They must match exactly."
    )


def _quoted(words: object) -> str:
    """The provider's words, on one line of a log."""
    return repr(str(words)[:MAX_QUOTED_CHARS])


@contextmanager
def _explained() -> Iterator[None]:
    provider = f"The provider at {settings.OIDC_ISSUER}"
    try:
        yield
    except OAuthError as error:
        raise _explain(error) from None
    except requests.exceptions.SSLError:
        remedy = "For a private authority, name its certificate in REQUESTS_CA_BUNDLE."
        raise Fault(f"{provider} has no certificate that this server trusts. {remedy}") from None
    except (requests.ConnectionError, requests.Timeout):
        remedy = "Check BOTSITE_OIDC_ISSUER, and that the provider is up."
        raise Fault(f"{provider} cannot be reached from this server. {remedy}") from None
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", "an error")
        raise Fault(f"{provider} answered with {status}. Its own log may say why.") from None
    except (OSError, JoseError, ValueError, TypeError, KeyError) as error:
        raise Fault(f"{provider} sent an answer that cannot be used: {_quoted(error)}.") from None


def _explain(error: OAuthError) -> Refusal:
    said = _quoted(f"{error.error}: {error.description}" if error.description else error.error)
    if isinstance(error, InvalidIDTokenError | InvalidUserInfoError):
        remedy = "Check this server's clock, and that the client's tokens are signed by a key pair."
        return Fault(f"The provider's token failed a check: {said}. {remedy}")
    if error.error == "access_denied":
        return Refusal(f"Sign-on was cancelled, or the provider did not allow it: {said}.")
    if error.error in ("invalid_grant", "mismatching_state"):
        return Refusal(f"{STALE} The provider said {said}.")
    return Fault(f"The provider refused this server: {said}. {REMEDIES.get(str(error.error), '')}")
