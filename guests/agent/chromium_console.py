"""Each tab's console, as the keeper hears it over DevTools."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

MAX_MESSAGES = 200
# Far more than is shown, since secrets are masked later and must still be whole.
MAX_CHARS = 10_000


@dataclass
class TabLog:
    id: str
    url: str
    messages: deque[Json] = field(default_factory=lambda: deque(maxlen=MAX_MESSAGES))


class Console:
    def __init__(self) -> None:
        self.tabs: dict[str, TabLog] = {}
        self.faults: deque[Json] = deque(maxlen=MAX_MESSAGES)

    def hear(self, method: str, session: str, event: Json) -> None:
        match method:
            case "Target.attachedToTarget":
                target = event["targetInfo"]
                self.tabs[event["sessionId"]] = TabLog(target["targetId"], target["url"])
            case "Target.detachedFromTarget":
                self.tabs.pop(event["sessionId"], None)
            case "Page.frameNavigated" if session in self.tabs and "parentId" not in event["frame"]:
                self.tabs[session] = TabLog(self.tabs[session].id, event["frame"]["url"])
            case "Runtime.exceptionThrown":
                self.add(session, f"Script error: {thrown(event['exceptionDetails'])}", True)
            case "Runtime.consoleAPICalled":
                text = " ".join(map(spelled, event["args"]))
                self.add(session, f"console.{event['type']}: {text}", event["type"] == "error")
            case "Log.entryAdded":
                self.add_entry(session, event["entry"])

    def add_entry(self, session: str, entry: Json) -> None:
        """One of Chromium's own messages."""
        url, text = entry.get("url", "").partition("?")[0], entry["text"]
        if entry["level"] == "verbose" or url.endswith("/favicon.ico"):
            return
        if entry["source"] == "network":
            text = f"Request failed: {url}: {text.removeprefix('Failed to load resource: ')}"
        else:
            text = f"Browser {entry['level']}: {text}"
        self.add(session, text, entry["level"] == "error")

    def add(self, session: str, text: str, is_fault: bool) -> None:
        if tab := self.tabs.get(session):
            message = {"page": tab.url, "text": text[:MAX_CHARS].encode(errors="replace").decode()}
            tab.messages.append(message)
            if is_fault:
                self.faults.append(message)

    def take_faults(self) -> list[Json]:
        faults = [*self.faults]
        self.faults.clear()
        return faults

    def messages_of(self, tab_id: str) -> list[Json]:
        """Since its page was loaded."""
        return [one for tab in self.tabs.values() if tab.id == tab_id for one in tab.messages]


def thrown(details: Json) -> str:
    error = spelled(details["exception"]) if "exception" in details else details["text"]
    file = details.get("url", "").partition("?")[0].rpartition("/")[2]
    return f"{error} ({file or 'line'}:{details['lineNumber'] + 1})"


def spelled(value: Json) -> str:
    """A JavaScript value, about as the console shows it. An error is given without its stack."""
    if value.get("subtype") == "error" or "preview" not in value:
        text = value.get("description") or value.get("value", value.get("subtype", value["type"]))
        return str(text).partition("\n    at ")[0]
    # Chromium cuts a long string in a preview, and part of a secret would escape its mask.
    parts = [
        f"{part['name']}: {'…' if '…' in (text := part.get('value', '')) else text}"
        for part in value["preview"]["properties"]
    ]
    return f"{{{', '.join(parts)}}}"
