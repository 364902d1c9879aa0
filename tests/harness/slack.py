"""A stand-in for Slack's Web API and Socket Mode, which refuses what is documented as refused."""

import html
import json
import re
import threading
import time
import uuid
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.harness import chat_services
from tests.harness.chat_services import Posted, Refusal, require

PAGE = 3


class Slack(chat_services.Server):
    setting = "SLACK_URL"

    def __init__(self):
        super().__init__()
        self.tickets, self.uploads = {}, {}
        self.sockets = serve(self._connected, "127.0.0.1", 0)
        self.socket_url = f"ws://127.0.0.1:{self.sockets.socket.getsockname()[1]}"
        threading.Thread(target=self.sockets.serve_forever, daemon=True).start()

    def new_account(self):
        self.accounts.append(account := Account(self, len(self.accounts)))
        return account

    def answer(self, path, fields, request):
        _, family, name = path.split("/", 2)
        if family == "upload":
            self.uploads[name] = self.uploads[name][0], request.body
            return 200, b"OK", {}
        token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        try:
            account = next((one for one in self.accounts if token in one.tokens.values()), None)
            require(account, "invalid_auth")
            require(not account.is_revoked, "token_revoked")
            is_for_app = name == "apps.connections.open"
            require(token.startswith("xapp") == is_for_app, "not_allowed_token_type")
            account.raise_fault("download" if family == "files" else name)
            if family == "files":
                return 200, account.files[name], {}
            fields.pop("token", None)
            require(hasattr(account, method := name.replace(".", "_")), "unknown_method")
            return 200, {"ok": True, **(getattr(account, method)(**fields) or {})}, {}
        except Refusal as refusal:
            status = 200 if refusal.status == 400 else refusal.status
            headers = {"Retry-After": refusal.retry_after} if refusal.retry_after else {}
            return status, {"ok": False, "error": str(refusal)}, headers

    def _connected(self, socket):
        with suppress(ConnectionClosed):
            self.tickets.pop(socket.request.path[1:]).serve(socket)


class Account(chat_services.Account):
    kind, prefix = "slack", ""

    def __init__(self, server, number):
        super().__init__()
        self.server, self.user = server, f"UBOT{number}"
        self.tokens = {"bot_token": f"xoxb-dummy-{number}", "app_token": f"xapp-dummy-{number}"}
        self.sockets, self.history, self.envelopes, self.last_ts = [], {}, [], 0
        # Envelopes that nobody has acknowledged. Slack gives them up after some minutes.
        self.unconfirmed = {}

    def renew_tokens(self):
        self.tokens = {name: f"{token}-2" for name, token in self.tokens.items()}
        self.is_revoked = False

    def direct(self, person):
        return f"D{person}"

    def group(self, number):
        return f"C{number}"

    def serve(self, socket):
        with self.changed:
            socket.send(json.dumps({"type": "hello", "num_connections": len(self.sockets) + 1}))
            self.sockets.append(socket)
        try:
            for envelope in list(self.unconfirmed.values()):
                socket.send(json.dumps(envelope))
            for text in socket:
                self.unconfirmed.pop(json.loads(text)["envelope_id"], None)
        finally:
            self.sockets.remove(socket)

    # What people do.

    def write(self, person, text="", group=None, files=(), mention=True, **more):
        channel, text = group or self.direct(person), html.escape(text, quote=False)
        text = f"<@{self.user}> {text}" if group and mention else text
        message = {"type": "message", "user": f"U{person}", "text": text, "ts": self._ts(), **more}
        for name, content, size in files:
            self.files[file_id := f"F{len(self.files)}"] = content
            file = {"name": name, "size": size, "url_private": f"{self.server.url}/files/{file_id}"}
            message |= {"subtype": "file_share", "files": [file]}
        self.history.setdefault(channel, []).append(message)
        kind = {"type": "app_mention"} if group else {"channel_type": "im"}
        if mention or not group:
            event = message | kind | {"channel": channel}
            self._add("events_api", {"type": "event_callback", "event": event})
        return message["ts"]

    def press(self, person, posted, label=None, data=None, chat=None):
        action = {"value": data or posted.buttons[label], "action_ts": self._ts()}
        where = {"channel": {"id": chat or posted.chat}, "message": {"ts": posted.id}}
        payload = {"type": "block_actions", "user": {"id": f"U{person}"}, "actions": [action]}
        self._add("interactive", payload | where)

    def deliver_again(self):
        for envelope in list(self.envelopes):
            self._deliver(envelope | {"envelope_id": uuid.uuid4().hex, "retry_attempt": 1})

    def ask_to_reconnect(self):
        self.sockets[-1].send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))

    def _ts(self):
        with self.changed:
            self.last_ts = max(self.last_ts + 2e-6, time.time())
            return f"{self.last_ts:.6f}"

    def _add(self, kind, payload):
        self.envelopes.append({"type": kind, "envelope_id": uuid.uuid4().hex, "payload": payload})
        self._deliver(self.envelopes[-1])

    def _deliver(self, envelope):
        # A press is never delivered again: its person sees an error.
        if envelope["type"] == "events_api":
            self.unconfirmed[envelope["envelope_id"]] = envelope
        with suppress(IndexError, ConnectionClosed):
            self.sockets[-1].send(json.dumps(envelope))

    # The API.

    def auth_test(self):
        return {"team_id": "T1", "user_id": self.user, "user": self.user.lower()}

    def apps_connections_open(self):
        self.server.tickets[ticket := uuid.uuid4().hex] = self
        return {"url": f"{self.server.socket_url}/{ticket}"}

    def conversations_list(self, types, limit, cursor=0):
        return _page("channels", [{"id": one} for one in self.history if one[0] == "D"], cursor)

    def conversations_history(self, channel, oldest, limit, cursor=0):
        require(channel not in self.blocked, "not_in_channel")
        every = self.history.get(channel, [])
        latest = {
            one["thread_ts"]: {"latest_reply": one["ts"]} for one in every if "thread_ts" in one
        }
        tops = [one | latest.get(one["ts"], {}) for one in every if "thread_ts" not in one]
        found = [one for one in reversed(tops) if float(one["ts"]) > float(oldest)]
        return _page("messages", found, cursor, int(limit))

    def conversations_replies(self, channel, ts, cursor=0):
        thread = [one for one in self.history[channel] if ts in (one["ts"], one.get("thread_ts"))]
        return _page("messages", thread, cursor)

    def chat_postMessage(self, channel, thread_ts="", **content):
        posted = self._new(channel, thread_ts)
        self._fill(posted, **content)
        if content.get("unfurl_links") is not False or content.get("unfurl_media") is not False:
            posted.live.append("preview")
        self.posted.append(posted)
        own = {"user": self.user, "bot_id": "B1", "ts": posted.id, "text": content["text"]}
        self.history.setdefault(channel, []).append(own)
        if channel[0] == "D":  # A bot hears itself.
            event = own | {"type": "message", "channel": channel, "channel_type": "im"}
            self._add("events_api", {"type": "event_callback", "event": event})
        return {"ts": posted.id}

    def chat_update(self, channel, ts, **content):
        found = [one for one in self.shown("", channel) if one.id == ts]
        require(found, "message_not_found")
        self.check(len(content["text"]) <= 4000, "msg_too_long")
        self._fill(found[0], **content)

    def chat_postEphemeral(self, channel, user, thread_ts="", **content):
        self._fill(posted := self._new(channel, thread_ts), **content)
        self.answers.append(posted.text)

    def reactions_add(self, channel, timestamp, name):
        self.working.append(channel)

    def reactions_remove(self, channel, timestamp, name):
        require(channel in self.working, "no_reaction")
        self.working.remove(channel)

    def files_getUploadURLExternal(self, filename, length):
        self.check(int(length), "invalid_arguments")
        self.server.uploads[file_id := uuid.uuid4().hex] = filename, None
        return {"file_id": file_id, "upload_url": f"{self.server.url}/upload/{file_id}"}

    def files_completeUploadExternal(self, files, channel_id, thread_ts=""):
        posted = self._new(channel_id, thread_ts)
        posted.file = self.server.uploads.pop(json.loads(files)[0]["id"])
        self.posted.append(posted)
        return {"files": json.loads(files)}

    def _new(self, channel, thread):
        require(channel not in self.blocked, "not_in_channel")
        return Posted(self._ts(), channel, time.monotonic(), thread=thread)

    def _fill(self, posted, text, blocks, **options):
        self.check(0 < len(blocks) <= 50, "invalid_blocks")
        lines, code, buttons, live = [], [], {}, re.findall(r"<[^>]*>", text)
        if options.get("link_names") or options.get("parse") != "none":
            live.append("names")
        for block in blocks:
            elements = block.get("elements", [])
            if block["type"] == "section":
                self.check(0 < len(block["text"]["text"]) <= 3000, "invalid_blocks")
                lines.append(block["text"]["text"])
                live += ["markup"] * (block["text"]["type"] != "plain_text")
            elif block["type"] == "rich_text":
                code.append(elements[0]["elements"][0]["text"])
                self.check(code[-1], "invalid_blocks")
                lines.append(code[-1])
            elif block["type"] == "context":
                lines.append(elements[0]["text"])
            else:
                ids = {one["action_id"] for one in elements}
                self.check(0 < len(elements) == len(ids) <= 25, "invalid_blocks")
                buttons = {one["text"]["text"]: one["value"] for one in elements}
                self.check(all(0 < len(label) <= 75 for label in buttons), "invalid_blocks")
        posted.text, posted.code, posted.buttons, posted.live = (
            "\n".join(lines),
            code,
            buttons,
            live,
        )


def _page(name, items, cursor, size=PAGE):
    end = int(cursor) + size
    more = {"next_cursor": str(end) if end < len(items) else ""}
    return {name: items[int(cursor) : end], "response_metadata": more}
