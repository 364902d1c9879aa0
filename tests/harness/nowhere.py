"""Where the chat services are for a test that has no stand-in: a port of ours that refuses."""

import socket

# Bound and never listening, so that no other program can get it.
_held = socket.socket()
_held.bind(("127.0.0.1", 0))

NO_CHAT_SERVICES = dict.fromkeys(
    ["BOTSITE_TELEGRAM_URL", "BOTSITE_SLACK_URL"], f"http://127.0.0.1:{_held.getsockname()[1]}"
)
