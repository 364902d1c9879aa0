"""A sandbox's first process, which no other in it can kill.

Standard input is a socket to the guest host. When that closes, the sandbox ends.
"""

import ctypes
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from guests.agent import restrictions, skills
from guests.agent.processes import children, reap

SESSION = Path(__file__).parent / "desktop" / "session.py"
SESSION_RESTART_SECONDS = 1
# Time for a program to save its state, as a browser does its cookies.
GRACE_SECONDS = 3
PR_SET_DUMPABLE = 4
# What the host measures the sandbox through: its processes, System V objects and tmpfs folders.
MEASURED = (
    *("/proc", "/proc/sysvipc/shm", "/proc/sysvipc/msg", "/proc/sysvipc/sem"),
    *("/tmp", "/dev/shm", "/run/guest"),
)


def main(
    ssh_listener: int, proxy_port: int, memory_bytes: int, processes: int, may_only_delete: int
) -> None:
    host, listener = socket.socket(fileno=0), socket.socket(fileno=ssh_listener)
    limit(memory_bytes, processes)
    with suppress(OSError):
        skills.link_home()
    restrictions.refuse_unmeasurable_calls()
    if may_only_delete:
        restrictions.allow_only_deleting_in_home()
    os.chdir(Path.home())
    # The host accepts on this, so it serves the guest's loopback without touching its folders.
    with socket.create_server(("127.0.0.1", proxy_port)) as proxy:
        measured = [os.open(path, os.O_RDONLY) for path in MEASURED]
        socket.send_fds(host, [b"ready"], [proxy.fileno(), *measured])
    log = os.open(Path(os.environ["XDG_RUNTIME_DIR"], "log"), os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)

    session, session_due = None, 0.0
    while True:
        if session in reap():
            session, session_due = None, time.monotonic() + SESSION_RESTART_SECONDS
        if session is None and time.monotonic() >= session_due:
            session = start([sys.executable, "-s", str(SESSION)], stdin=subprocess.DEVNULL)
        ready = select.select([host, listener], [], [], 0.25)[0]
        if host in ready:
            return end_programs(spared=session)
        if listener in ready:
            with suppress(OSError), listener.accept()[0] as client:
                sshd = ["/usr/sbin/sshd", "-i", "-f", "/etc/ssh/sshd_config"]
                start(sshd, stdin=client, stdout=client)


def limit(memory_bytes: int, processes: int) -> None:
    """Set here, inside the user namespace, the count of processes is this guest's alone."""
    resource.setrlimit(resource.RLIMIT_NPROC, (processes, processes))
    # Not RLIMIT_AS: Chromium reserves terabytes of addresses that it never uses.
    resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Short of memory, the kernel should end a guest's program before the server.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("200")
    # Python's handler is the one way for a signal from inside to reach the first process.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)


def start(command: list[str], **streams: Any) -> int | None:
    try:
        process = subprocess.Popen(command, start_new_session=True, **streams)
    except OSError:  # The guest is at its limit of processes.
        return None
    process.returncode = 0  # `reap` collects it, so Popen must not.
    return process.pid


def end_programs(spared: int | None) -> None:
    """Ask top-level programs to end while the desktop is still up. The kernel kills the rest."""
    programs = set(children()) - {spared}
    for pid in programs:
        os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while (programs := programs - reap().keys()) and time.monotonic() < deadline:
        time.sleep(0.02)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
