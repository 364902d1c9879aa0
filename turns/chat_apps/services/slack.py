"""Slack's Web API, read in Socket Mode.

slack-sdk's socket clients need either aiohttp or several polling threads for each connection, and
acknowledge from those threads, so the socket is a plain WebSocket on the shared loop.
"""

import asyncio
import html
import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from typing import IO, Any

import httpx2
from django.conf import settings
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from turns.chat_apps import http
from turns.chat_apps.interface import (
    CALL_SECONDS,
    FILE_SECONDS,
    MB,
    Blocked,
    Identity,
    Inlet,
    Message,
    Part,
    Refused,
    RemoteFile,
    Service,
    Throttled,
    Unavailable,
    Unusable,
    Update,
)
from turns.chat_apps.threads import in_thread

Json = dict[str, Any]

SCOPES = (
    "app_mentions:read channels:history chat:write files:read files:write groups:history "
    "im:history im:read reactions:write"
)
MAX_FALLBACK_CHARS = 3900
# A catch-up finds replies in threads that began up to this long before the outage.
THREAD_SECONDS = 7 * 86_400
WORKING = "eyes"
# Slack keeps what begins with a slash, and gives each such command to one app of a workspace.
COMMAND = re.compile(r"(?i)stop|help|here|link|unlink|start [0-9a-f]{24}")
WRITTEN_BY_PEOPLE = None, "file_share", "thread_broadcast"
BAD_TOKEN = re.compile("invalid_auth|not_authed|token_|account_inactive|_token_type|missing_scope")
CLOSED_CHAT = re.compile("channel_not_found|not_in_channel|is_archived|restricted_action|_disabled")
PASSING = re.compile("internal_error|fatal_error|service_unavailable|request_timeout")
RIVAL = "Slack counted another connection of this app. If a program has one, it takes messages."


class Slack(Service):
    kind, label = "slack", "Slack"
    token_fields = {
        "bot_token": ("Bot token", r"xoxb-[A-Za-z0-9_.-]{1,250}"),
        "app_token": ("App token", r"xapp-[A-Za-z0-9_.-]{1,250}"),
    }
    steps = (
        "At api.slack.com/apps, create an app from the manifest below.",
        "Under Basic Information, make an app-level token with the scope connections:write.",
        "Install the app to your workspace, which gives the bot token, and paste both tokens.",
    )
    command_prefix = ""
    max_chars = 3000
    max_download_bytes = max_upload_bytes = 100 * MB

    @classmethod
    def manifest(cls, bot_name: str) -> str:
        handle = re.sub(r"[^a-z0-9._-]+", "-", bot_name.lower()).strip("-") or "bot"
        manifest = {
            "display_information": {"name": bot_name[:35]},
            "features": {
                "bot_user": {"display_name": handle[:80], "always_online": True},
                "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            },
            "oauth_config": {"scopes": {"bot": SCOPES.split()}},
            "settings": {
                "socket_mode_enabled": True,
                "interactivity": {"is_enabled": True},
                "event_subscriptions": {"bot_events": ["app_mention", "message.im"]},
            },
        }
        return json.dumps(manifest, ensure_ascii=False)

    def identify(self) -> Identity:
        with self._client() as client:
            me = client.auth_test()
        self._socket_url()
        return Identity(f"{me['team_id']}:{me['user_id']}", f"@{me['user']}")

    async def read(self, inlet: Inlet) -> None:
        # Before connecting, so that what was missed is taken ahead of what is new.
        await self._catch_up(inlet)
        while True:
            url = await in_thread(self._socket_url)
            secure: Json = {"ssl": http.certificates()} if url.startswith("wss:") else {}
            try:
                async with connect(url, compression=None, close_timeout=1, **secure) as socket:
                    await self._listen(socket, inlet)
            except (WebSocketException, OSError) as error:
                raise self.unreachable(error) from None

    async def _listen(self, socket: ClientConnection, inlet: Inlet) -> None:
        """Return when Slack asks for a new connection, as it does every few hours."""
        hello = json.loads(await asyncio.wait_for(socket.recv(), CALL_SECONDS))
        # An envelope must be acknowledged within 3 seconds, so this cannot wait for a catch-up.
        receiving = asyncio.create_task(self._receive(socket, inlet))
        try:
            await self._catch_up(inlet)
            if not receiving.done():
                await inlet.connected(RIVAL if hello.get("num_connections", 1) > 1 else "")
            await receiving
        finally:
            receiving.cancel()
            await asyncio.gather(receiving, return_exceptions=True)

    async def _receive(self, socket: ClientConnection, inlet: Inlet) -> None:
        while (envelope := json.loads(await socket.recv())).get("type") != "disconnect":
            if update := self._update_in(envelope.get("payload") or {}):
                await inlet.store([update])
            if "envelope_id" in envelope:
                await socket.send(json.dumps({"envelope_id": envelope["envelope_id"]}))
        if envelope.get("reason") == "link_disabled":
            raise Unusable("Socket Mode has been turned off in the Slack app's settings.")

    async def _catch_up(self, inlet: Inlet) -> None:
        """Slack stops redelivering after five minutes, so read what it has in its history."""
        since, groups = await inlet.missed()
        await inlet.store(await in_thread(self._history, since.timestamp(), groups))

    def _history(self, since: float, groups: list[str]) -> list[Update]:
        with self._client() as client:
            client.retry_handlers.append(RateLimitErrorRetryHandler(max_retry_count=5))
            pages = client.conversations_list(types="im", limit=200)
            direct = [chat["id"] for page in pages for chat in page["channels"]]
        found = []
        for address in [*direct, *groups]:
            # A post to a chat that is closed to the bot names that fault.
            with suppress(Blocked, Refused), self._client() as client:
                client.retry_handlers.append(RateLimitErrorRetryHandler(max_retry_count=5))
                for message in _messages_since(client, address, since):
                    found.append(self._message_in(message, address, is_direct=address in direct))
        return sorted(filter(None, found), key=lambda update: update.written_at)

    def send(self, address: str, thread: str, message: Message) -> str:
        quiet: Json = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        with self._client() as client:
            where: Json = {"channel": address, "thread_ts": thread or None}
            return str(client.chat_postMessage(**where, **_content(message), **quiet)["ts"])

    def edit(self, address: str, message_id: str, message: Message) -> None:
        with self._client() as client:
            client.chat_update(channel=address, ts=message_id, **_content(message))

    def upload(self, address: str, thread: str, name: str, file: IO[bytes]) -> None:
        if not (content := file.read()):
            raise Refused("Slack takes no empty file.")
        with self._client(FILE_SECONDS) as client:
            where: Json = {"channel": address, "thread_ts": thread or None}
            client.files_upload_v2(**where, filename=name, content=content)

    def download(self, file: RemoteFile, into: IO[bytes]) -> None:
        # The address of a file that is kept elsewhere is its author's choice, and gets no token.
        if not file.reference.startswith(("https://files.slack.com/", f"{_root()}/")):
            raise Refused("It is not kept in Slack.")
        headers = {"Authorization": f"Bearer {self.tokens['bot_token']}"}
        try:
            with http.client().stream("GET", file.reference, headers=headers) as response:
                self.copy(response, into)
        except httpx2.HTTPError as error:
            raise self.unreachable(error) from None

    def show_working(self, address: str, thread: str, message_id: str, *, is_on: bool) -> None:
        with self._client() as client:
            react = client.reactions_add if is_on else client.reactions_remove
            react(channel=address, timestamp=message_id, name=WORKING)

    def answer_press(self, update: Update, text: str, *, is_refusal: bool) -> None:
        if is_refusal:  # Otherwise the card changes.
            where: Json = {"channel": update.address, "thread_ts": update.thread or None}
            with self._client() as client:
                content = _content(Message([Part(text)]))
                client.chat_postEphemeral(**where, user=update.name, **content)

    def _socket_url(self) -> str:
        with self._client() as client:
            return str(client.apps_connections_open(app_token=self.tokens["app_token"])["url"])

    @contextmanager
    def _client(self, seconds: int = CALL_SECONDS) -> Iterator[WebClient]:
        options: Json = {"timeout": seconds, "ssl": http.certificates(), "retry_handlers": []}
        try:
            yield WebClient(self.tokens["bot_token"], f"{_root()}/api/", **options)
        except SlackApiError as error:
            raise _fault_in(error.response) from None
        except (SlackClientError, HTTPException, OSError) as error:
            raise self.unreachable(error) from None

    def _update_in(self, payload: Json) -> Update | None:
        if payload.get("type") == "block_actions" and payload.get("channel"):
            action, user, address = payload["actions"][0], payload["user"], payload["channel"]["id"]
            return Update(
                key=f"{user['id']}:{action['action_ts']}",
                person=self._person(user["id"]),
                name=user["id"],
                address=address,
                is_direct=address.startswith("D"),
                thread=payload.get("message", {}).get("thread_ts", ""),
                button=action.get("value", ""),
                press=action["action_ts"],
            )
        event = payload.get("event") or {}
        if event.get("type") not in ("message", "app_mention"):
            return None
        return self._message_in(
            event, event["channel"], is_direct=event.get("channel_type") == "im"
        )

    def _message_in(self, message: Json, address: str, *, is_direct: bool) -> Update | None:
        by_a_person = message.get("user") and not message.get("bot_id")
        if not by_a_person or message.get("subtype") not in WRITTEN_BY_PEOPLE:
            return None
        me = self.account.partition(":")[2]
        text, mentions = re.subn(rf"<@{me}(\|[^>]*)?> ?", "", message.get("text") or "")
        if not (is_direct or mentions):
            return None
        text = _as_typed(text).strip()
        return Update(
            # Not the event's id, which a message from the history lacks.
            key=f"{address}:{message['ts']}",
            person=self._person(message["user"]),
            name=message["user"],
            address=address,
            is_direct=is_direct,
            title=f"Channel {address}",
            thread=message.get("thread_ts", "")
            if message.get("thread_ts") != message["ts"]
            else "",
            message_id=message["ts"],
            written_at=float(message["ts"]),
            text=f"/{text}" if COMMAND.fullmatch(text) else text,
            files=[
                RemoteFile(
                    one.get("name") or "file", one.get("size", 0), one.get("url_private", "")
                )
                for one in message.get("files", [])
            ],
            replies_to=message.get("thread_ts", ""),
        )

    def _person(self, user_id: str) -> str:
        return f"{self.account.partition(':')[0]}:{user_id}"


def _root() -> str:
    return str(settings.SLACK_URL).rstrip("/").removesuffix("/api")


def _messages_since(client: WebClient, address: str, since: float) -> Iterator[Json]:
    oldest = f"{min(since, time.time()) - THREAD_SECONDS:.6f}"
    for page in client.conversations_history(channel=address, oldest=oldest, limit=999):
        for message in page["messages"]:
            found = [message]
            if float(message.get("latest_reply", 0)) > since:
                replies = client.conversations_replies(channel=address, ts=message["ts"])
                found += [reply for some in replies for reply in some["messages"]]
            yield from (one for one in found if float(one["ts"]) > since)


def _fault_in(response: Any) -> Exception:
    # For a body that is not JSON, slack-sdk gives a plain dict.
    if isinstance(response, dict):
        return Unavailable(f"Slack is not working ({response.get('status')}).")
    why = str(response.get("error") or response.status_code)
    if response.status_code == 429:
        headers = {name.lower(): value for name, value in response.headers.items()}
        seconds = int(headers.get("retry-after", 5))
        return Throttled(f"Slack asks for a wait of {seconds} s (429).", seconds)
    if response.status_code != 200 or PASSING.search(why):
        return Unavailable(f"Slack is not working ({why}).")
    if BAD_TOKEN.search(why):
        return Unusable(
            f"Slack refuses a token ({why}). Install the app again, and give both anew."
        )
    if CLOSED_CHAT.search(why):
        return Blocked(f"Slack does not let the bot write there ({why}).")
    return Refused(f"Slack refused it ({why}).")


def _as_typed(text: str) -> str:
    """Undo what Slack does to links and to the three characters that it escapes."""

    def plain(link: re.Match[str]) -> str:
        target, _, label = link[1].partition("|")
        if target.startswith(("@", "#", "!")):
            return target[0] + (label or target[1:])
        return f"{label} ({target})" if label and not target.endswith(label) else label or target

    text = re.sub(r"<([^<>]+)>", plain, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _content(message: Message) -> Json:
    """Slack parses neither `plain_text` nor a rich text's `text`. The fallback is escaped."""
    blocks = [_block(part) for part in message.parts]
    if message.url:
        link = {"type": "mrkdwn", "text": f"<{message.url}|Open the console>", "verbatim": True}
        blocks.append({"type": "context", "elements": [link]})
    if message.buttons:
        buttons = [
            {"type": "button", "text": _plain(label), "value": data, "action_id": data}
            for label, data in message.buttons
        ]
        blocks.append({"type": "actions", "elements": buttons})
    fallback = html.escape("\n".join(part.text for part in message.parts), quote=False)
    fallback = fallback.encode()[:MAX_FALLBACK_CHARS].decode(errors="ignore")
    return {"text": fallback, "blocks": blocks, "parse": "none", "link_names": False}


def _block(part: Part) -> Json:
    if not part.exact:
        return {"type": "section", "text": _plain(part.text)}
    code = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": part.text}]}
    return {"type": "rich_text", "elements": [code]}


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}
