"""Notice any wait on the network or on file storage inside a transaction, which holds locks."""

import sys
import traceback

from django.core.files.storage import Storage
from django.db import connection

from policy.plumbing.faults import traps

NETWORK_EVENTS = {"socket.connect", "socket.getaddrinfo", "subprocess.Popen"}

# Where each such wait happened.
found = []


def note_wait():
    # A test with the `db` fixture runs inside a transaction of its own.
    if any(not block._from_testcase for block in connection.atomic_blocks):
        found.append("".join(traceback.format_stack(limit=12)))


def noting(method):
    def noted(*arguments, **options):
        note_wait()
        return method(*arguments, **options)

    return noted


def watch():
    sys.addaudithook(lambda event, _: event in NETWORK_EVENTS and note_wait())
    traps.append(lambda name, _: name == "waiting" and note_wait())
    Storage.save, Storage.open = noting(Storage.save), noting(Storage.open)
