"""How the proxy tells a program that its request goes no further."""

from http import HTTPStatus


class Refused(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    @property
    def reply(self) -> bytes:
        body = f"{self}\n".encode()
        # The reason is in the first line too, which is all that a client shows of a refused tunnel.
        head = (
            f"HTTP/1.1 {self.status.value} {self}\r\n"
            "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        return head.encode() + body
