"""The one way that Chromium starts in a guest: `python3 chromium.py [URL or file]`.

It exits once the browser has a tab, and leaves the browser running.
"""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

# Not 9222, which a bot's own scripts may want for a browser of theirs.
DEVTOOLS_PORT = 9322
KEEPER_PORT = 9323
START_SECONDS = 30
BLANK = "about:blank"
PROFILE = ".config/browser"
DOWNLOADS = "Downloads"
LOCK = "/run/guest/browser.lock"
MIN_FREE_BYTES = 2**20
MAX_ERROR_BYTES = 2**16
MAX_COMPLAINT_CHARS = 400

SWITCHED_OFF = (
    "AutofillServerCommunication",
    "HttpsUpgrades",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PreconnectToSearch",
    "ProcessPerSiteUpToMainFrameThreshold",
    "SpareRendererForSitePerProcess",
    "Translate",
)
FLAGS = (
    f"--remote-debugging-port={DEVTOOLS_PORT}",
    # The keeper's pipe would tell pages that this is a test run, though the owner browses too.
    "--disable-blink-features=AutomationControlled",
    "--start-maximized",
    "--force-renderer-accessibility",
    "--no-first-run",
    "--hide-crash-restore-bubble",
    "--noerrdialogs",
    "--password-store=basic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-breakpad",
    "--disable-gpu",
    "--disable-smooth-scrolling",
    # A page behind another program's window must go on drawing, or nothing in it can be clicked.
    "--disable-backgrounding-occluded-windows",
    # Playwright loses track of a page that comes back from this cache.
    "--disable-back-forward-cache",
    f"--disable-features={','.join(SWITCHED_OFF)}",
)


def ask(path: str) -> str:
    with closing(HTTPConnection("127.0.0.1", DEVTOOLS_PORT, timeout=10)) as connection:
        connection.request("PUT", f"/json/{path}")
        return connection.getresponse().read().decode(errors="replace")


def tabs() -> list[dict[str, str]]:
    """The one that was last brought to the front comes first."""
    with suppress(ConnectionError):
        return [target for target in json.loads(ask("list")) if target["type"] == "page"]
    return []


def frames(tab_count: int) -> list[str]:
    """The addresses of other sites' frames, at any depth, in so many tabs from the front."""
    further_back = {tab["id"] for tab in tabs()[tab_count:]}
    with suppress(ConnectionError):
        found = [target for target in json.loads(ask("list")) if target["type"] == "iframe"]
        for _ in found:  # Each pass reaches one level deeper.
            further_back |= {one["id"] for one in found if one.get("parentId") in further_back}
        return [one["url"] for one in found if one["id"] not in further_back]
    return []


def open_tab(url: str) -> None:
    ask(f"new?{quote(url, safe='')}")


def proxy_flags() -> list[str]:
    # The first route reaches only the guest's own servers. Whatever that misses goes to the proxy,
    # a loopback address included, since the operator may have listed one.
    proxy = os.environ["HTTP_PROXY"]
    return [f"--proxy-server=direct://,{proxy}", "--proxy-bypass-list=<-loopback>"]


def error_file() -> int:
    """Return a file in memory that cannot grow, since Chromium complains for as long as it runs."""
    file = os.memfd_create("chromium-errors", os.MFD_ALLOW_SEALING)
    os.ftruncate(file, MAX_ERROR_BYTES)
    fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW)
    return file


def complaint_in(errors: int) -> str:
    text = os.pread(errors, MAX_ERROR_BYTES, 0).rstrip(b"\0").decode(errors="replace").strip()
    # A fatal error is followed by a stack trace.
    fatal = re.search(r"FATAL.*", text)
    return fatal[0][:MAX_COMPLAINT_CHARS] if fatal else text[-MAX_COMPLAINT_CHARS:]


def start(url: str) -> None:
    profile = Path.home() / PROFILE
    if shutil.disk_usage(Path.home()).free < MIN_FREE_BYTES:
        sys.exit("The disk is full. Delete some files, and try again.")
    (Path.home() / DOWNLOADS).mkdir(exist_ok=True)
    # Chromium keeps session cookies only if it is set to restore its tabs. Those are not wanted:
    # loading them again could repeat what they did.
    for folder in profile.glob("Default/Sessions*"):
        shutil.rmtree(folder, ignore_errors=True)
    arguments = [f"--user-data-dir={profile}", *FLAGS, *proxy_flags(), url]
    errors = error_file()
    browser = subprocess.Popen(
        [sys.executable, "-s", "-m", "guests.agent.chromium_keeper", *arguments],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "ACCESSIBILITY_ENABLED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=errors,
        start_new_session=True,
    )
    deadline = time.monotonic() + START_SECONDS
    while not tabs():
        if browser.poll():
            sys.exit(f"Chromium ended with code {browser.returncode}. {complaint_in(errors)}")
        if time.monotonic() > deadline:
            sys.exit(
                f"Chromium opened no window in {START_SECONDS} seconds. {complaint_in(errors)}"
            )
        time.sleep(0.05)


def address_of(argument: str) -> str:
    if re.match(r"[a-zA-Z]+://|about:", argument):
        return argument
    return Path(argument).expanduser().resolve().as_uri()


def main(argument: str = "") -> None:
    url = argument and address_of(argument)
    with Path(LOCK).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (running := tabs()):
            start(url or BLANK)
        elif url:
            open_tab(url)
        else:
            ask(f"activate/{running[0]['id']}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except OSError as error:
        sys.exit(f"The browser cannot be opened: {error}.")
