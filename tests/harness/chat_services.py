"""What the stand-ins for Telegram and Slack share: a loopback server, and faults on request."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.harness.waiting import until


class Refusal(Exception):
    def __init__(self, why, status=400, retry_after=None):
        super().__init__(why)
        self.status, self.retry_after = status, retry_after


def require(holds, why, status=400):
    if not holds:
        raise Refusal(why, status)


@dataclass
class Posted:
    """A message of the bot's, as a person sees it now."""

    id: str
    chat: str
    at: float
    text: str = ""
    thread: str = ""
    # By label.
    buttons: dict = field(default_factory=dict)
    # What the service would make something of: markup, mentions, commands and previews.
    live: list = field(default_factory=list)
    code: list = field(default_factory=list)
    file: tuple | None = None


class Account:
    """One bot of a service."""

    def __init__(self):
        self.changed = threading.Condition()
        self.posted, self.answers, self.working = [], [], []
        # Requests that the real service would refuse as malformed.
        self.refused = []
        self.is_revoked = False
        self.blocked, self.files = set(), {}
        # By method, the refusals that its next calls get.
        self.faults = {}

    def fail(self, method, *refusals):
        self.faults.setdefault(method, deque()).extend(refusals)

    def raise_fault(self, method):
        if self.faults.get(method):
            raise self.faults[method].popleft()

    def check(self, holds, why, status=400):
        if not holds:
            self.refused.append(why)
        require(holds, why, status)

    def shown(self, words, chat=None):
        found = (one for one in self.posted if words in one.text)
        return [one for one in found if chat is None or one.chat == str(chat)]

    def wait_for(self, words, chat=None, seconds=45):
        return until(lambda: self.shown(words, chat), f"a message with {words!r}", seconds)[-1]

    def texts(self, chat):
        return [one.text for one in self.shown("", chat)]


class Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.accounts, self.is_down = [], False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """Clients are killed in the middle of requests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        url = urlsplit(self.path)
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.server.is_down:
            status, reply, headers = 502, b"Bad Gateway", {}
        else:
            status, reply, headers = self.server.answer(url.path, self.fields(url.query), self)
        kind = "text/plain" if isinstance(reply, bytes) else "application/json"
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def fields(self, query):
        kind = self.headers["Content-Type"] or ""
        if "json" in kind:
            return json.loads(self.body or "{}")
        if "multipart" not in kind:
            return dict(parse_qsl(query or self.body.decode(errors="replace")))
        form = BytesParser(policy=HTTP).parsebytes(
            f"Content-Type: {kind}\r\n\r\n".encode() + self.body
        )
        return {
            part.get_param("name", header="content-disposition"): (
                (part.get_filename(), part.get_payload(decode=True))
                if part.get_filename()
                else part.get_payload(decode=True).decode()
            )
            for part in form.iter_parts()
        }
