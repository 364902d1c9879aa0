"""The loopback site, over HTTPS and with connections that are kept open."""

import ssl
import subprocess
import tempfile
from pathlib import Path

from tests.harness.site import Handler, Site


class KeepingHandler(Handler):
    protocol_version = "HTTP/1.1"

    def end_headers(self):
        framed = any(b"content-length" in line.lower() for line in self._headers_buffer)
        if not framed and b" 100 " not in self._headers_buffer[0]:
            self.close_connection = True
        super().end_headers()


class SecureSite(Site):
    """`certificate` is the site's own, which it signed itself."""

    def __init__(self, valid_for="IP:127.0.0.1"):
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -days 2 "
                f"-subj /O={Path(folder).name} -addext subjectAltName={valid_for}".split(),
                cwd=folder,
                check=True,
                capture_output=True,
            )
            self.context.load_cert_chain(f"{folder}/certificate", f"{folder}/key")
            self.certificate = Path(folder, "certificate").read_text()
        super().__init__()
        self.RequestHandlerClass = KeepingHandler
        self.url = f"https://{self.address}"

    def finish_request(self, request, client_address):
        with self.context.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)
