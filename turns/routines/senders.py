"""What the services that post to hooks put in their headers: event, delivery id and signature."""

import base64
import binascii
import hashlib
import hmac
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

EVENT_HEADERS = (
    *("X-GitHub-Event", "X-Gitlab-Event", "X-Gitea-Event", "X-Forgejo-Event", "X-Gogs-Event"),
    *("X-Event-Key", "X-Shopify-Topic", "Linear-Event", "Sentry-Hook-Resource", "Ce-Type"),
    *("X-Event-Type", "X-Event-Name", "X-Event"),
)
# Not X-Request-Id, which proxies add anew to each try.
DELIVERY_HEADERS = (
    *("Idempotency-Key", "X-GitHub-Delivery", "X-Gitlab-Event-UUID", "X-Gitea-Delivery"),
    *("X-Forgejo-Delivery", "X-Gogs-Delivery", "X-Request-UUID", "X-Shopify-Webhook-Id"),
    *("Linear-Delivery", "Webhook-Id", "Svix-Id", "Ce-Id"),
)
# Each holds the body's HMAC-SHA256 in hexadecimal, perhaps after `sha256=`.
HEX_SIGNATURE_HEADERS = (
    *("X-Hub-Signature-256", "X-Hub-Signature", "X-Gitea-Signature", "X-Forgejo-Signature"),
    *("X-Gogs-Signature", "Linear-Signature", "Sentry-Hook-Signature"),
)
# For the schemes that sign the time, so that a recorded post cannot be sent again later.
MAX_AGE_SECONDS = 300

# Its keys ignore letter case, as those of a request's headers do.
Headers = Mapping[str, str]


def event_of(headers: Headers) -> str:
    return next(filter(None, map(headers.get, EVENT_HEADERS)), "")


def delivery_id_of(headers: Headers) -> str:
    return next(filter(None, map(headers.get, DELIVERY_HEADERS)), "")


def is_signed(headers: Headers, body: bytes, secret: str) -> bool:
    pairs = _given_and_expected(headers, body, secret)
    return any(hmac.compare_digest(given.encode(), wanted.encode()) for given, wanted in pairs)


def _given_and_expected(headers: Headers, body: bytes, secret: str) -> Iterator[tuple[str, str]]:
    key = secret.encode()
    digest = _sign(key, body)
    for name in HEX_SIGNATURE_HEADERS:
        yield headers.get(name, "").lower().removeprefix("sha256="), digest.hex()
    yield headers.get("X-Shopify-Hmac-Sha256", ""), base64.b64encode(digest).decode()
    yield headers.get("X-Gitlab-Token", ""), secret

    stripe = [
        part.strip().partition("=") for part in headers.get("Stripe-Signature", "").split(",")
    ]
    if _is_recent(sent := next((value for name, _, value in stripe if name == "t"), "")):
        wanted = _sign(key, f"{sent}.".encode() + body).hex()
        yield from ((value, wanted) for name, _, value in stripe if name == "v1")

    for prefix in ("Webhook", "Svix"):  # Standard Webhooks, whose secret is in base64.
        if _is_recent(sent := headers.get(f"{prefix}-Timestamp", "")):
            signed = f"{headers.get(f'{prefix}-Id')}.{sent}.".encode() + body
            with suppress(binascii.Error, ValueError):
                decoded = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
                wanted = "v1," + base64.b64encode(_sign(decoded, signed)).decode()
                yield from ((one, wanted) for one in headers.get(f"{prefix}-Signature", "").split())


def _sign(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, hashlib.sha256)


def _is_recent(seconds: str) -> bool:
    is_time = seconds.isascii() and seconds.isdigit() and len(seconds) <= 12
    return is_time and abs(time.time() - int(seconds)) <= MAX_AGE_SECONDS
