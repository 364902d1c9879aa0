"""Chromium's parent. It holds what must outlast a call, whichever worker makes the next one.

Only a client that was attached when a dialog opened can answer it, so this one always is.
A worker sends lines of JSON, `[request, *arguments]`, and gets a line for each.
"""

import asyncio
import json
import signal
import socket
import sys
from collections import OrderedDict, deque
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from guests.agent import chromium
from guests.agent.chromium_console import Console

Json = dict[str, Any]

COUNTER = Path("/var/lib/botsite/browser-references")
MAX_REFERENCES = 60_000
MAX_NEWS = 30
MAX_SEEN_TABS = 8
MESSAGE_BYTES = 64 * 2**20
# With no network interface, Chromium would tell every page that it is offline.
ONLINE = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
DOCUMENTS = [{"urlPattern": "http*", "resourceType": "Document", "requestStage": "Response"}]


class References:
    """Numbers for elements. None is given twice, not even after a restart."""

    def __init__(self) -> None:
        self.last = 0
        with suppress(OSError, ValueError):
            self.last = int(COUNTER.read_text())
        self.numbers: OrderedDict[str, int] = OrderedDict()
        self.elements: dict[int, str] = {}

    def number(self, elements: list[str]) -> list[int]:
        for element in elements:
            if element not in self.numbers:
                self.last += 1
                self.numbers[element], self.elements[self.last] = self.last, element
            self.numbers.move_to_end(element)
        numbers = [self.numbers[element] for element in elements]
        while len(self.numbers) > MAX_REFERENCES:
            del self.elements[self.numbers.popitem(last=False)[1]]
        COUNTER.touch()
        with COUNTER.open("r+") as file:  # In place, which works on a full disk too.
            file.write(str(self.last))
        return numbers


class Keeper:
    def __init__(self, pipe: asyncio.StreamWriter) -> None:
        self.pipe, self.ids = pipe, count(1)
        self.references = References()
        self.console = Console()
        # Each tab's last snapshot, against which the next action's changes are told.
        self.seen: dict[str, Json] = {}
        self.dialogs: dict[str, Json] = {}
        self.downloads: dict[str, str] = {}
        self.news: deque[str] = deque(maxlen=MAX_NEWS)
        # For each call in progress, how it answers a dialog. Between calls a person may do that.
        self.answers: dict[object, tuple[bool, str | None]] = {}
        pages: Json = {"autoAttach": True, "flatten": True, "filter": [{"type": "page"}]}
        self.send("Target.setAutoAttach", waitForDebuggerOnStart=True, **pages)
        self.send("Browser.setDownloadBehavior", behavior="default", eventsEnabled=True)

    def send(self, method: str, session: str = "", **params: Any) -> None:
        message = {"id": next(self.ids), "method": method, "params": params}
        if session:
            message["sessionId"] = session
        self.pipe.write(json.dumps(message).encode() + b"\0")

    def hear(self, method: str, session: str, event: Json) -> None:
        self.console.hear(method, session, event)
        match method:
            case "Target.attachedToTarget":
                for domain in ("Page", "Runtime", "Log"):
                    self.send(f"{domain}.enable", event["sessionId"])
                self.send("Network.overrideNetworkState", event["sessionId"], **ONLINE)
                self.send("Runtime.runIfWaitingForDebugger", event["sessionId"])
            case "Page.frameNavigated":
                self.send("Network.overrideNetworkState", session, **ONLINE)
            case "Page.javascriptDialogOpening":
                self.dialogs[session] = event
                if self.answers:
                    self.answer(session, *[*self.answers.values()][-1])
            case "Page.javascriptDialogClosed" | "Target.detachedFromTarget":
                self.dialogs.pop(event.get("sessionId", session), None)
            case "Browser.downloadWillBegin":
                self.downloads[event["guid"]] = event["suggestedFilename"]
            case "Browser.downloadProgress" if event["state"] != "inProgress":
                self.end_download(event)
            case "Fetch.requestPaused":
                self.download_if_pdf(event)

    def answer(self, session: str, accept: bool, text: str | None) -> None:
        dialog = self.dialogs.pop(session)
        kind, message = dialog["type"], json.dumps(dialog["message"][:500], ensure_ascii=False)
        if kind == "beforeunload":
            accept, said = True, "The page warned of unsaved changes, and was left anyway."
        elif kind == "alert":
            said = f"The page showed an alert: {message}"
        elif accept:
            said = f"The page asked {message}, and got OK."
        else:
            said = f"The page asked {message}, and got Cancel. For OK, repeat with accept_dialog."
        text = dialog.get("defaultPrompt", "") if text is None else text
        self.send("Page.handleJavaScriptDialog", session, accept=accept, promptText=text)
        self.news.append(said)

    def end_download(self, event: Json) -> None:
        if (name := self.downloads.pop(event["guid"], None)) is None:
            return
        if event["state"] == "completed":
            self.news.append(f"Downloaded {event['filePath']} ({event['receivedBytes']:,} bytes).")
        else:
            self.news.append(f"The download of {name} failed: it was cut off, or the disk is full.")

    def download_if_pdf(self, event: Json) -> None:
        """A bot cannot read Chromium's PDF viewer. It can read a file."""
        request = {"requestId": event["requestId"]}
        headers = event.get("responseHeaders", [])
        values = {header["name"].lower(): header["value"] for header in headers}
        if not values.get("content-type", "").lower().startswith("application/pdf"):
            return self.send("Fetch.continueRequest", **request)
        filename = values.get("content-disposition", "").partition(";")[2]
        headers = [header for header in headers if header["name"].lower() != "content-disposition"]
        headers.append({"name": "Content-Disposition", "value": f"attachment;{filename}"})
        response = {"responseCode": event["responseStatusCode"], "responseHeaders": headers}
        return self.send("Fetch.continueResponse", **request, **response)

    def attend(self, call: object, accept: bool, text: str | None) -> None:
        for session in [*self.dialogs]:  # The call's answer was not meant for these.
            self.answer(session, False, None)
        self.answers[call] = accept, text
        self.send("Fetch.enable", patterns=DOCUMENTS)

    def take_news(self) -> list[str]:
        news = [*dict.fromkeys(self.news)]
        self.news.clear()
        return news

    def swap_seen(self, tab_id: str, snapshot: Json) -> Json | None:
        earlier = self.seen.pop(tab_id, None)
        self.seen[tab_id] = snapshot
        if len(self.seen) > MAX_SEEN_TABS:
            del self.seen[next(iter(self.seen))]
        return earlier

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        requests: dict[str, Any] = {
            "attend": lambda *answer: self.attend(writer, *answer),
            "news": self.take_news,
            "faults": self.console.take_faults,
            "console": self.console.messages_of,
            "swap_seen": self.swap_seen,
            "downloads": lambda: [*self.downloads.values()],
            "number": self.references.number,
            "element": self.references.elements.get,
            "tabs": chromium.tabs,
            "frames": chromium.frames,
            "open_tab": chromium.open_tab,
            "devtools": chromium.ask,
        }
        try:
            async for line in reader:
                request, *arguments = json.loads(line)
                try:
                    reply = {"result": requests[request](*arguments)}
                except OSError as error:
                    reply = {"error": str(error)}
                writer.write(json.dumps(reply).encode() + b"\n")
        finally:
            writer.close()
            if self.answers.pop(writer, None) and not self.answers:
                self.send("Fetch.disable")


async def main(arguments: list[str]) -> int:
    listener = socket.create_server(("127.0.0.1", chromium.KEEPER_PORT))
    ours, theirs = socket.socketpair()
    with theirs:
        command = 'cd && exec chromium --remote-debugging-pipe "$@" 3<&0 4<&0 </dev/null'
        browser = await asyncio.create_subprocess_exec(
            "sh", "-c", command, "sh", *arguments, stdin=theirs.fileno()
        )
    reader, pipe = await asyncio.open_connection(sock=ours, limit=MESSAGE_BYTES)
    keeper = Keeper(pipe)
    # On SIGTERM Chromium itself drops the cookies of its last 30 seconds. Closed this way, it
    # saves everything, and lets no page object.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, keeper.send, "Browser.close")
    server = await asyncio.start_server(keeper.serve, sock=listener, limit=MESSAGE_BYTES)
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            message = json.loads((await reader.readuntil(b"\0"))[:-1].decode(errors="replace"))
            if "method" in message:
                keeper.hear(message["method"], message.get("sessionId", ""), message["params"])
    server.close()
    return await browser.wait()


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])))
