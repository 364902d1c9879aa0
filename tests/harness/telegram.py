"""A stand-in for Telegram's Bot API, which refuses what that is documented to refuse."""

import re
import time
from itertools import count

from tests.harness import chat_services
from tests.harness.chat_services import Posted, Refusal, require

DETECTED = re.compile(r"\B@\w{2,}|(?<![\w/<>])/\w+|(?<![\w/])#[a-z]\w*|\btg://\S+")


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Telegram(chat_services.Server):
    setting = "TELEGRAM_URL"

    def new_account(self):
        self.accounts.append(account := Account(100_000 + len(self.accounts)))
        return account

    def answer(self, path, fields, request):
        under, token, name = re.fullmatch(r"(/file)?/bot([^/]*)/(.*)", path).groups()
        try:
            account = next((one for one in self.accounts if one.token == token), None)
            require(account and not account.is_revoked, "Unauthorized", 401)
            account.raise_fault("download" if under else name)
            if under:
                return 200, account.files[name], {}
            require(hasattr(account, name), "Not Found", 404)
            return 200, {"ok": True, "result": getattr(account, name)(**fields)}, {}
        except Refusal as refusal:
            reply = {"ok": False, "error_code": refusal.status, "description": str(refusal)}
            if refusal.retry_after:
                reply["parameters"] = {"retry_after": refusal.retry_after}
            return refusal.status, reply, {}


class Account(chat_services.Account):
    kind, prefix = "telegram", "/"

    def __init__(self, number):
        super().__init__()
        self.number, self.token = number, f"{number}:{'dummy' * 7}"
        self.me = {"id": number, "is_bot": True, "first_name": "Bot", "username": f"t{number}_bot"}
        self.unconfirmed, self.history, self.known = [], [], set()
        self.ids, self.message_ids, self.polls = count(1000), count(1), 0

    @property
    def tokens(self):
        return {"token": self.token}

    def renew_tokens(self):
        self.token, self.is_revoked = f"{self.token}2", False

    def direct(self, person):
        return str(person)

    def group(self, number):
        return str(-number)

    # What people do.

    def write(self, person, text="", group=None, files=(), mention=True, **more):
        chat = self._chat(group or person)
        text = f"@{self.me['username']} {text}" if group and mention else text
        message = {"message_id": next(self.message_ids), "date": int(time.time()), "chat": chat}
        message |= {"from": _user(person), "caption" if files else "text": text, **more}
        for name, content, size in files:
            self.files[file_id := f"file{len(self.files)}"] = content
            message["document"] = {"file_id": file_id, "file_name": name, "file_size": size}
        self._add(message=message)

    def press(self, person, posted, label=None, data=None, chat=None):
        message = {"message_id": int(posted.id), "chat": self._chat(chat or posted.chat)}
        query = {"id": str(next(self.ids)), "data": data or posted.buttons[label]}
        self._add(callback_query=query | {"from": _user(person), "message": message})

    def deliver_again(self):
        with self.changed:
            self.unconfirmed = list(self.history)
            self.changed.notify_all()

    def _chat(self, number):
        self.known.add(number := int(number))
        return {"id": number, **({"type": "private"} if number > 0 else GROUP)}

    def _add(self, **update):
        with self.changed:
            self.history.append({"update_id": next(self.ids), **update})
            self.unconfirmed.append(self.history[-1])
            self.changed.notify_all()

    # The API.

    def getMe(self):
        return self.me

    def getUpdates(self, allowed_updates, timeout=0, offset=0):
        with self.changed:
            self.polls = mine = self.polls + 1
            self.unconfirmed = [one for one in self.unconfirmed if one["update_id"] >= offset]
            self.changed.notify_all()
            self.changed.wait_for(lambda: self.unconfirmed or self.polls != mine, timeout)
            require(self.polls == mine, "Conflict: terminated by other getUpdates request", 409)
            return [one for one in self.unconfirmed if one.keys() & allowed_updates][:100]

    def sendMessage(self, chat_id, message_thread_id="", **content):
        posted = self._new(chat_id, message_thread_id)
        self._fill(posted, **content)
        self.posted.append(posted)
        return {"message_id": int(posted.id)}

    def editMessageText(self, chat_id, message_id, **content):
        found = [one for one in self.shown("", chat_id) if one.id == str(message_id)]
        require(found, "Bad Request: message to edit not found")
        before = found[0].text, found[0].buttons
        self._fill(found[0], **content)
        require(before != (found[0].text, found[0].buttons), "Bad Request: message is not modified")
        return True

    def sendDocument(self, chat_id, document, message_thread_id=""):
        require(document[1], "Bad Request: file must be non-empty")
        require(len(document[1]) <= 50 * 2**20, "Request Entity Too Large", 413)
        posted = self._new(chat_id, message_thread_id)
        posted.file = document
        self.posted.append(posted)
        return {"message_id": int(posted.id)}

    def getFile(self, file_id):
        require(len(self.files[file_id]) <= 20 * 2**20, "Bad Request: file is too big")
        return {"file_path": file_id}

    def sendChatAction(self, chat_id, action, message_thread_id=""):
        self.working.append(str(chat_id))
        return True

    def answerCallbackQuery(self, callback_query_id, text="", show_alert=False):
        self.check(len(text) <= 200, "Bad Request: MESSAGE_TOO_LONG")
        if show_alert:
            self.answers.append(text)
        return True

    def _new(self, chat_id, thread):
        require(int(chat_id) in self.known, "Bad Request: chat not found")
        require(str(chat_id) not in self.blocked, "Forbidden: bot was blocked by the user", 403)
        return Posted(
            str(next(self.message_ids)), str(chat_id), time.monotonic(), thread=str(thread)
        )

    def _fill(self, posted, text, entities=(), reply_markup=None, **options):
        self.check(text.strip(), "Bad Request: message text is empty")
        self.check(units(text) <= 4096, "Bad Request: message is too long")
        keys = [key for row in (reply_markup or {}).get("inline_keyboard", []) for key in row]
        for key in keys:
            self.check(0 < len(key["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")
        spans = [(one["offset"], one["offset"] + one["length"]) for one in entities[:100]]
        self.check(all(start < end <= units(text) for start, end in spans), "ENTITY_BOUNDS_INVALID")
        live = [one["type"] for one in entities if one["type"] not in ("code", "pre")]
        for found in DETECTED.finditer(text):
            if not any(start <= units(text[: found.start()]) < end for start, end in spans):
                live.append(found[0])
        if "://" in text and not options.get("link_preview_options", {}).get("is_disabled"):
            live.append("preview")
        wide = text.encode("utf-16-le")
        posted.code = [wide[2 * start : 2 * end].decode("utf-16-le") for start, end in spans]
        posted.text, posted.live = text, live + ["markup"] * ("parse_mode" in options)
        posted.buttons = {key["text"]: key["callback_data"] for key in keys}


GROUP = {"type": "supergroup", "title": "The team"}


def _user(number):
    return {"id": number, "is_bot": False, "first_name": f"Person {number}"}
