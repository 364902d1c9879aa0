"""The system that a sandbox finds itself in: its environment, and the files made for it."""

import json
from pathlib import Path

from guests import keys, shipping
from guests.agent.desktop import session
from guests.host.confinement import HOSTNAME, UID_INSIDE
from guests.models import SANDBOX_HOME, SANDBOX_USER, Guest

PROXY_PORT = 3128
RUNTIME_FOLDER = str(session.RUN)
HOST_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
# Those, and the sandbox's own authority.
CERTIFICATES = "/etc/ssl/sandbox-certificates.pem"

_CERTIFICATE_VARIABLES = (
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
)
_PROXY = {
    "HTTP_PROXY": f"http://127.0.0.1:{PROXY_PORT}",
    "HTTPS_PROXY": f"http://127.0.0.1:{PROXY_PORT}",
    "NO_PROXY": "localhost,127.0.0.1,::1",
}
ENVIRONMENT = {
    "HOME": SANDBOX_HOME,
    "USER": SANDBOX_USER,
    "SHELL": "/bin/bash",
    "PATH": f"{SANDBOX_HOME}/.local/bin:/usr/local/bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "DISPLAY": ":1",
    "XDG_RUNTIME_DIR": RUNTIME_FOLDER,
    "DBUS_SESSION_BUS_ADDRESS": f"unix:path={session.BUS_SOCKET}",
    # /usr is read-only, so pip can break nothing, and installs in the home.
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    **session.environment(shipping.agent_folder()),
    **dict.fromkeys(_CERTIFICATE_VARIABLES, CERTIFICATES),
    **_PROXY,
    **{name.lower(): value for name, value in _PROXY.items()},
}

SSHD_CONFIG = f"""\
HostKey /etc/ssh/host_key
AuthorizedKeysFile /etc/ssh/authorized_keys
AuthenticationMethods publickey
UsePAM no
StrictModes no
PidFile none
PermitUserRC no
MaxSessions 200
SetEnv {" ".join(f"{name}={value}" for name, value in ENVIRONMENT.items())}
"""


def files_for(guest: Guest, authority: str) -> dict[str, bytes]:
    """`authority` is the certificate, in PEM, with which the sandbox's proxy signs."""
    # The login shell is sh because sshd's bash would read a ~/.bashrc that the bot may break.
    account = f"{SANDBOX_USER}:x:{UID_INSIDE}:{UID_INSIDE}::{SANDBOX_HOME}:/bin/sh"
    texts = {
        "/etc/passwd": f"{account}\nnobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n",
        "/etc/group": f"{SANDBOX_USER}:x:{UID_INSIDE}:\nnogroup:x:65534:\n",
        "/etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n",
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        "/etc/bash.bashrc": "PS1='\\w\\$ '\n",
        "/etc/gitconfig": f"[user]\nname = Bot\nemail = {SANDBOX_USER}@botsite.invalid\n",
        "/etc/machine-id": f"{guest.disk.hex}\n",
        "/etc/ssh/sshd_config": SSHD_CONFIG,
        "/etc/ssh/host_key": guest.private_host_key,
        "/etc/ssh/authorized_keys": keys.public_half(guest.client_key),
        **_trusting(authority),
    }
    files = {path: text.encode() for path, text in texts.items()}
    for source in shipping.agent_files():
        name, content = source.relative_to(shipping.SOURCE), source.read_bytes()
        files[f"{shipping.agent_folder()}/{name}"] = content
        if name.parent.name == "chromium-policies":
            files[f"/etc/chromium/policies/managed/{name.name}"] = content
    return files


def _trusting(authority: str) -> dict[str, str]:
    usual = HOST_CERTIFICATES.read_text() if HOST_CERTIFICATES.exists() else ""
    in_base64 = "".join(authority.splitlines()[1:-1])
    return {
        CERTIFICATES: authority + usual,
        "/etc/wgetrc": f"ca_certificate = {CERTIFICATES}\n",
        "/etc/chromium/policies/managed/ca.json": json.dumps({"CACertificates": [in_base64]}),
    }
