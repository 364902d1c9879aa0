"""The resident agent. Each request is served by a fork, so one that hangs holds up no other."""

import json
import os
import signal
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import accessibility, keyboard, mouse, overlays, pages, ports, programs, screen, windows
from .protocol import PORT, REQUEST_SECONDS, Refusal

ACTIONS: dict[str, Callable[..., Any]] = {
    "ready": windows.wait_for_manager,
    "screenshot": screen.screenshot,
    "controls": accessibility.read_controls,
    "windows": accessibility.read_windows,
    "ports": ports.listening,
    "whole_page": pages.read_whole,
    "address": pages.address_of,
    "reach": overlays.reach,
    "click": mouse.click,
    "scroll": mouse.scroll,
    "drag": mouse.drag,
    "type": keyboard.type_text,
    "hotkey": keyboard.hotkey,
    "open": programs.open_app,
    "switch": programs.switch_app,
}


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        # A web page can reach this port too, but the first line that it sends is never JSON.
        request = json.loads(self.rfile.readline())
        action = request.pop("action")
        if action == "view":
            return self.relay_vnc()
        signal.alarm(REQUEST_SECONDS)
        try:
            windows.wait_for_manager()
            reply = {"result": ACTIONS[action](**request)}
        except Refusal as refusal:
            reply = {"error": str(refusal)}
        except Exception as error:
            reply = {"error": f"The desktop failed ({error!r}). Take a screenshot and try again."}
        self.wfile.write(json.dumps(reply).encode())
        return None

    def relay_vnc(self) -> None:
        """SSH forwards ports but not sockets, so a viewer reaches the VNC server through here."""
        windows.wait_for_manager()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with socket.socket(socket.AF_UNIX) as vnc:
            vnc.connect(f"{os.environ['XDG_RUNTIME_DIR']}/vnc.sock")
            threading.Thread(target=pour, args=(self.connection, vnc), daemon=True).start()
            pour(vnc, self.connection)


def pour(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Server(socketserver.ForkingTCPServer):
    allow_reuse_address = True

    def finish_request(self, request: Any, client_address: Any) -> None:
        # A fork that outlives the agent must not keep the port from its successor.
        self.socket.close()
        super().finish_request(request, client_address)


if __name__ == "__main__":
    Server(("127.0.0.1", PORT), Handler).serve_forever(poll_interval=5)
