"""Just enough of a VNC viewer, over the live view's WebSocket."""

import struct

from websockets.sync.client import connect

VERSION = b"RFB 003.008\n"


def open_view(bot, headers, **options):
    url = f"{bot.api.deployment.url.replace('http', 'ws')}/api/v1{bot.path}/computer/view/"
    return connect(url, additional_headers=headers, proxy=None, open_timeout=60, **options)


def pointer(x, y):
    return struct.pack(">BBHH", 5, 0, x, y)


def key(symbol, *, down):
    return struct.pack(">BBxxI", 4, down, symbol)


class Viewer:
    def __init__(self, socket):
        self.socket, self.received, self.copied = socket, b"", []
        assert self.read(12) == VERSION
        socket.send(VERSION)
        self.read(self.read(1)[0])
        socket.send(b"\1")  # no security
        assert self.read(4) == bytes(4)
        socket.send(b"\1")  # shared
        *self.size, name_bytes = struct.unpack(">HH16xI", self.read(24))
        self.read(name_bytes)

    def read(self, count):
        while len(self.received) < count:
            self.received += self.socket.recv(timeout=60)
        data, self.received = self.received[:count], self.received[count:]
        return data

    def send(self, message):
        """Return once the server has dealt with it, which a reply to the next request shows."""
        self.socket.send(message + struct.pack(">BBHHHH", 3, 0, 0, 0, 1, 1))
        while (header := self.read(4))[0] == 3:
            self.copied.append(self.read(int.from_bytes(self.read(4))))
        kind, rectangles = struct.unpack(">BxH", header)
        assert kind == 0
        for _ in range(rectangles):
            width, height = struct.unpack(">4xHH4x", self.read(12))
            self.read(4 * width * height)
