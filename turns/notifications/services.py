"""One try at sending to a webhook, or to a hosted service."""

import re
from typing import Any

from policy.plumbing.waiting import release_connection
from turns.models import Notification
from turns.web import http
from turns.web.http import WebError

SEND_SECONDS = 10
URL_CHARS = 2000

# Apprise does not pass through the address guard, so it serves only services with a fixed host.
SCHEMES = "slack", "discord", "tgram", "gchat", "pover", "pbul"
OWN_ADDRESSES = (
    "https://hooks.slack.com/services/",
    "https://discord.com/api/webhooks/",
    "https://discordapp.com/api/webhooks/",
    "https://chat.googleapis.com/v1/spaces/",
)
# Among Apprise's other options are some that read a file or fetch a URL.
OPTIONS = "to", "thread", "topic", "key", "token"
PLAIN_QUERY = re.compile(rf"(({'|'.join(OPTIONS)})=[\w%.,=-]*(&|$))*")


def fault_in(url: str) -> str:
    """Return why the URL cannot be used, or nothing. The URL itself may be a secret."""
    if len(url) > URL_CHARS or not url.isprintable() or " " in url:
        return f"A URL has at most {URL_CHARS:,} characters, and no spaces."
    if _is_hosted(url):
        if not PLAIN_QUERY.fullmatch(_for_apprise(url).partition("?")[2]):
            return f"The only options that it can have are {', '.join(OPTIONS)}."
        return "" if _service(url) else "It is not in the form that this service needs."
    if not url.lower().startswith(("http://", "https://")):
        return f"Give a webhook's http(s):// URL, or one of {'://, '.join(SCHEMES)}://."
    try:
        http.require_public(http.parse_url(url))
    except WebError as error:
        return str(error)
    return ""


def send(url: str, notification: Notification) -> str:
    """Return why it was not delivered, or nothing."""
    release_connection()
    if _is_hosted(url):
        return _send_hosted(url, notification)
    try:
        reply = http.request("POST", url, json=_payload(notification), seconds=SEND_SECONDS)
    except WebError as error:
        return str(error)
    return "" if reply.is_success else f"The receiver answered with status {reply.status_code}."


def _payload(notification: Notification) -> dict[str, Any]:
    return {
        "id": str(notification.pk),
        "event": notification.event,
        "bot": notification.bot_id and str(notification.bot_id),
        "title": notification.title,
        "body": notification.body,
        "link": notification.link,
        "created_at": notification.created_at.isoformat(),
        # The field that chat servers' incoming webhooks show.
        "text": f"{_inert(notification.title)}\n{_body_with_link(notification)}",
    }


def _is_hosted(url: str) -> bool:
    return url.lower().startswith((*OWN_ADDRESSES, *(f"{scheme}://" for scheme in SCHEMES)))


def _for_apprise(url: str) -> str:
    """Discord's own URLs say `thread_id` for what Apprise calls `thread`."""
    is_discord = url.lower().removeprefix("https://").startswith("discord")
    return re.sub(r"(?<=[?&])thread_id=", "thread=", url) if is_discord else url


def _service(url: str) -> Any:
    import apprise  # It is slow to import, and most servers never need it.

    asset = apprise.AppriseAsset(app_id="Botsite", async_mode=False)
    services = apprise.Apprise([_for_apprise(url)], asset=asset)
    for service in services:
        # For a Discord thread Apprise would switch to Markdown, whose escapes break the link.
        if service.service_name == "Discord":
            service.notify_format = apprise.NotifyFormat.TEXT
    return services


def _send_hosted(url: str, notification: Notification) -> str:
    delivered = _service(url).notify(
        title=_inert(notification.title),
        body=_body_with_link(notification),
        body_format="text",
    )
    return "" if delivered else "The service could not be reached, or refused the message."


def _body_with_link(notification: Notification) -> str:
    return f"{_inert(notification.body)}\n{notification.link}"


def _inert(text: str) -> str:
    """Keep a chat service from reading a bot's words as a mention or a disguised link."""
    return re.sub(r"[@<\]]", "\\g<0>\N{ZERO WIDTH SPACE}", text)
