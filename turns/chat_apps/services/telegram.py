"""Telegram's Bot API, read by long polling."""

import asyncio
import re
import time
from typing import IO, Any

import httpx2
from django.conf import settings

from turns.base.text import quoted
from turns.chat_apps import http
from turns.chat_apps.interface import (
    CALL_SECONDS,
    FILE_SECONDS,
    MB,
    Blocked,
    Identity,
    Inlet,
    Message,
    Refused,
    RemoteFile,
    Service,
    Throttled,
    Unavailable,
    Unusable,
    Update,
    length,
)

Json = dict[str, Any]

POLL_SECONDS = 50
# In case a server answers an empty poll at once.
MIN_POLL_SECONDS = 0.25
MAX_ENTITIES = 100
MAX_ANSWER_CHARS = 200
BUTTON_ROW_CHARS = 30
# What Telegram makes a mention, a command, a tag or an action of, even in plain text.
LIVE = re.compile(r"@\w|(?<![\w/<>])/\w|(?<![\w/])#\D|\$[A-Z]|(?i:tg|ton):", re.ASCII)
COMMAND = re.compile(r"(/\w+)@(\w+)")
# For each kind of file, a name for one that has none.
FILES = {
    "document": "file",
    "photo": "photo.jpg",
    "audio": "audio.mp3",
    "voice": "voice.ogg",
    "video": "video.mp4",
    "video_note": "video.mp4",
}
CLOSED_CHAT = re.compile("chat not found|upgraded to a supergroup|rights to send")


class Telegram(Service):
    kind, label = "telegram", "Telegram"
    token_fields = {"token": ("Token", r"[0-9]{1,20}:[A-Za-z0-9_-]{1,100}")}
    steps = (
        "In Telegram, send /newbot to @BotFather, and choose a name.",
        "For use in groups, also send it /setprivacy and choose Disable, so that mentions arrive.",
        "Paste the token that it gives you.",
    )
    max_chars = 3800
    max_download_bytes, max_upload_bytes = 20 * MB, 50 * MB
    group_seconds, working_seconds = 3, 4

    @classmethod
    def url_of(cls, identity: Identity, code: str = "") -> str:
        return f"https://t.me/{identity.handle.lstrip('@')}" + (f"?start={code}" if code else "")

    def identify(self) -> Identity:
        me = self._call("getMe")
        return Identity(str(me["id"]), f"@{me['username']}")

    async def read(self, inlet: Inlet) -> None:
        # The first poll returns at once, to show that the token works.
        asked: Json = {"timeout": 0}
        timeout = httpx2.Timeout(CALL_SECONDS, read=POLL_SECONDS + CALL_SECONDS)
        async with httpx2.AsyncClient(verify=http.certificates(), timeout=timeout) as client:
            while True:
                began, wanted = time.monotonic(), {"allowed_updates": ["message", "callback_query"]}
                try:
                    response = await client.post(self._url("getUpdates"), json=asked | wanted)
                except httpx2.HTTPError as error:
                    raise self.unreachable(error) from None
                found = _result_of(response)
                await inlet.store([update for one in found if (update := self._update_in(one))])
                await inlet.connected()
                # An offset confirms all below it. It is not kept, since ids may begin again lower.
                asked = {"timeout": POLL_SECONDS}
                if found:
                    asked["offset"] = max(one["update_id"] for one in found) + 1
                else:
                    await asyncio.sleep(MIN_POLL_SECONDS - (time.monotonic() - began))

    def send(self, address: str, thread: str, message: Message) -> str:
        sent = self._call("sendMessage", **_place(address, thread), **_content(message))
        return str(sent["message_id"])

    def edit(self, address: str, message_id: str, message: Message) -> None:
        where = _place(address) | {"message_id": int(message_id)}
        self._call("editMessageText", **where, **_content(message))

    def upload(self, address: str, thread: str, name: str, file: IO[bytes]) -> None:
        files = {"document": (name, file)}
        self._post("sendDocument", data=_place(address, thread), files=files, timeout=FILE_SECONDS)

    def download(self, file: RemoteFile, into: IO[bytes]) -> None:
        path = self._call("getFile", file_id=file.reference)["file_path"]
        try:
            with http.client().stream("GET", self._url(path, "/file")) as response:
                self.copy(response, into)
        except httpx2.HTTPError as error:
            raise self.unreachable(error) from None

    def show_working(self, address: str, thread: str, message_id: str, *, is_on: bool) -> None:
        if is_on:
            self._call("sendChatAction", **_place(address, thread), action="typing")

    def answer_press(self, update: Update, text: str, *, is_refusal: bool) -> None:
        shown = {"text": text[:MAX_ANSWER_CHARS], "show_alert": is_refusal}
        self._call("answerCallbackQuery", callback_query_id=update.press, **shown)

    def _url(self, name: str, under: str = "") -> str:
        return f"{settings.TELEGRAM_URL.rstrip('/')}{under}/bot{self.tokens['token']}/{name}"

    def _call(self, method: str, **fields: Any) -> Any:
        return self._post(method, json=fields)

    def _post(self, method: str, **request: Any) -> Any:
        try:
            return _result_of(http.client().post(self._url(method), **request))
        except httpx2.HTTPError as error:
            raise self.unreachable(error) from None

    def _update_in(self, found: Json) -> Update | None:
        press = found.get("callback_query") or {}
        message = (press or found).get("message") or {}
        sender, chat = (press or message).get("from"), message.get("chat")
        if not sender or not chat or sender.get("is_bot"):
            return None
        update = Update(
            # Not the id alone, since ids begin again anywhere after a silent week.
            key=f"{found['update_id']}:{chat['id']}:{press.get('id') or message.get('date')}",
            person=str(sender["id"]),
            name=f"@{sender['username']}" if "username" in sender else sender.get("first_name", ""),
            address=str(chat["id"]),
            is_direct=chat.get("type") == "private",
            title=chat.get("title", ""),
            thread=str(message["message_thread_id"]) if message.get("is_topic_message") else "",
            message_id=str(message.get("message_id", "")),
        )
        if press:
            update.button, update.press = press.get("data", ""), str(press["id"])
            return update
        return update if self._fill(update, message) else None

    def _fill(self, update: Update, message: Json) -> bool:
        """Add the message's content. False if it is not for this bot."""
        text = message.get("text") or message.get("caption") or ""
        command = COMMAND.match(text)
        is_ours = command and f"@{command[2]}".lower() == self.handle.lower()
        if command and is_ours:
            text = command[1] + text[command.end() :]
        elif command and not update.is_direct:
            return False
        text, mentions = re.subn(rf"(?i)(?<!\w){re.escape(self.handle)}\b ?", "", text)
        earlier = message.get("reply_to_message") or {}
        if str(earlier.get("from", {}).get("id")) == self.account:
            update.replies_to = str(earlier["message_id"])
        # Somebody else wrote it, so it is neither a command nor this person's own words.
        is_forwarded = "forward_origin" in message and text
        update.text = f"Forwarded:\n{quoted(text)}" if is_forwarded else text.strip()
        update.written_at = message.get("date", 0)
        for kind, name in FILES.items():
            if file := message.get(kind):
                file = file[-1] if kind == "photo" else file  # Its sizes, the largest last.
                size = file.get("file_size", 0)
                update.files.append(RemoteFile(file.get("file_name", name), size, file["file_id"]))
        # Any other text with a slash is for another bot of the group, or for nobody.
        return bool(update.is_direct or is_ours or mentions or update.replies_to or update.command)


def _result_of(response: httpx2.Response) -> Any:
    status = response.status_code
    try:
        body = dict(response.json())
    except (ValueError, TypeError):
        body = {}
    if body.get("ok"):
        return body.get("result")
    why = str(body.get("description", status))
    if status == 429:
        seconds = body.get("parameters", {}).get("retry_after", 5)
        raise Throttled(f"Telegram asks for a wait of {seconds} s (429).", seconds)
    if status == 413:
        raise Refused("Telegram refuses it as too large.")
    if not body or not response.is_client_error:
        raise Unavailable(f"Telegram is not working ({why}).")
    if status in (401, 404):
        raise Unusable(f"Telegram refuses the token ({why}). If it was revoked, give the new one.")
    if status == 409:
        raise Unusable(
            f"Another program reads with this token, or it has a webhook (409, {why}). Stop that "
            "program, or get a new token from @BotFather."
        )
    if status == 403 or CLOSED_CHAT.search(why):
        raise Blocked(f"Telegram does not let the bot write there ({why}).")
    raise Refused(f"Telegram refused it ({why}).")


def _place(address: str, thread: str = "") -> Json:
    return {"chat_id": int(address)} | ({"message_thread_id": int(thread)} if thread else {})


def _content(message: Message) -> Json:
    """No `parse_mode`, so nothing is markup. Telegram finds nothing to link inside code."""
    text, entities = "", []

    def mark(kind: str, before: str, marked: str) -> Json:
        return {"type": kind, "offset": length(before), "length": length(marked)}

    for part in message.parts:
        text += "\n" if text else ""
        if part.exact:
            entities.append(mark("pre", text, part.text))
        else:
            live = (word for word in re.finditer(r"\S+", part.text) if LIVE.search(word[0]))
            entities += [mark("code", text + part.text[: one.start()], one[0]) for one in live]
        text += part.text
    if len(entities) > MAX_ENTITIES:  # Telegram would ignore the rest.
        entities = [mark("pre", "", text)]
    keys = [{"text": button.label, "callback_data": button.data} for button in message.buttons]
    fit_a_row = sum(len(key["text"]) for key in keys) <= BUTTON_ROW_CHARS and 0 < len(keys) <= 3
    content = {
        "text": f"{text}\n{message.url}" if message.url else text,
        "entities": entities,
        "link_preview_options": {"is_disabled": True},
    }
    # An edit without this takes the buttons away.
    rows = [keys] if fit_a_row else [[key] for key in keys]
    return content | ({"reply_markup": {"inline_keyboard": rows}} if keys else {})
