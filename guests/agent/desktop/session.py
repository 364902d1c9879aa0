"""Start the desktop's programs, and start again any that dies."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

AGENT = Path(__file__).resolve().parent.parent
LOOK = AGENT / "desktop" / "look"
RUN = Path("/run/guest")
X_SOCKET = "/tmp/.X11-unix/X1"
BUS_SOCKET = f"{RUN}/bus"
# A program that dies as soon as it starts must not spin.
MIN_LIFE_SECONDS = 1


def environment(agent_folder: str) -> dict[str, str]:
    """What makes a program look like the desktop's own, and readable to the agent."""
    look = f"{agent_folder}/desktop/look"
    return {
        "XDG_CONFIG_DIRS": f"/etc/xdg:{look}",
        "XDG_DATA_DIRS": f"{look}:/usr/local/share:/usr/share",
        "XENVIRONMENT": f"{look}/xterm",
        "XCURSOR_THEME": "Adwaita",
        "GSETTINGS_BACKEND": "keyfile",
        "GTK2_RC_FILES": f"{look}/gtkrc",
        "GTK_MODULES": "gail:atk-bridge",
        "GTK_OVERLAY_SCROLLING": "0",
    }


# The bus starts the accessibility service by itself, whenever a program asks for it.
SERVERS = {
    X_SOCKET: [
        *("Xvnc", ":1", "-geometry", "1280x800", "-depth", "24", "-dpi", "96", "-noreset"),
        *("-rfbport", "-1", "-nolisten", "tcp", "-rfbunixpath", f"{RUN}/vnc.sock"),
        *("-SecurityTypes", "None", "-AlwaysShared", "-AcceptSetDesktopSize=0"),
        # Selecting text must not overwrite a viewer's clipboard.
        *("-SendPrimary=0", "-desktop", "Botsite"),
        # OpenGL would load a software renderer as large as the rest of the desktop.
        *("-extension", "GLX"),
    ],
    BUS_SOCKET: ["dbus-daemon", "--session", "--nofork", f"--address=unix:path={BUS_SOCKET}"],
}
WALLPAPER = "hsetroot -add '#16324f' -add '#2a628f' -add '#3e92a3' -gradient 315"
CLIENTS = {
    "windows": ["openbox", "--config-file", f"{LOOK}/openbox.xml", "--startup", WALLPAPER],
    "panel": ["tint2", "-c", f"{LOOK}/tint2rc"],
    "agent": ["env", f"--chdir={AGENT}", "/usr/bin/python3", "-s", "-m", "desktop.server"],
}

running: dict[str, subprocess.Popen[bytes]] = {}


def is_running(name: str) -> bool:
    return name in running and running[name].poll() is None


def start(name: str, command: list[str]) -> None:
    # Each ends with this process, so that the next session finds the display free.
    running[name] = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command])


def is_listening(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


def start_missing() -> None:
    for path, command in SERVERS.items():
        if not is_running(path):
            Path(path).unlink(missing_ok=True)
            if path == X_SOCKET:
                Path("/tmp/.X1-lock").unlink(missing_ok=True)
            start(path, command)
    for path in SERVERS:
        while is_running(path) and not is_listening(path):
            time.sleep(0.01)
    for name, command in CLIENTS.items():
        if not is_running(name):
            start(name, command)


def install_browser_command() -> None:
    """Let menus and launchers, which cannot know the agent's folder, say `browser`."""
    command = RUN / "bin" / "browser"
    command.parent.mkdir(exist_ok=True)
    command.write_text(f'#!/bin/sh\nexec /usr/bin/python3 -s "{AGENT}/chromium.py" "$@"\n')
    command.chmod(0o755)
    os.environ["PATH"] = f"{command.parent}:{os.environ.get('PATH', os.defpath)}"


def install_preferences() -> None:
    """GSettings takes no defaults from a folder of ours, so a new home starts with a copy."""
    own = Path.home() / ".config/glib-2.0/settings/keyfile"
    with suppress(OSError):  # A full disk must not keep the desktop from starting.
        own.parent.mkdir(parents=True, exist_ok=True)
        if not own.exists():
            own.write_bytes((LOOK / "settings.keyfile").read_bytes())


def main() -> None:
    install_browser_command()
    install_preferences()
    while True:
        started = time.monotonic()
        start_missing()
        if all(map(is_running, running)):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
        time.sleep(max(0, started + MIN_LIFE_SECONDS - time.monotonic()))


if __name__ == "__main__":
    main()
