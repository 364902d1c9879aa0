"""One running sandbox."""

import os
import shutil
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from django.conf import settings

from guests import shipping
from guests.agent.init import MEASURED
from guests.errors import GuestError
from guests.host import cgroups, proxy, system
from guests.host.authority import Authority
from guests.host.census import Census
from guests.host.confinement import LAUNCHER_ENV, confined
from guests.host.disk import Disk
from guests.host.quota import MB
from guests.host.streams import Server
from guests.models import Guest
from guests.sockets import ssh_socket_path

START_SECONDS = 25
STOP_SECONDS = 5
MAX_PROXY_CONNECTIONS = 256
RUNTIME_MB = 128
PACKAGES = {
    "bubblewrap": "bwrap",
    "openssh-server": "/usr/sbin/sshd",
    "python3": "/usr/bin/python3",
}
NAMESPACE_ADVICE = (
    " This machine may not allow unprivileged user namespaces (see the sysctls "
    "user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns). "
    "Allow them, or see Compose in docs/deployment.md."
)


class Sandbox:
    """It dies with the thread that started it, so a host that is killed leaves nothing running."""

    def __init__(self, guest: Guest) -> None:
        _require_packages()
        self._watchers: list[threading.Thread] = []
        self.stopped = threading.Event()
        with ExitStack() as cleanup:
            try:
                self._start(guest, cleanup)
            except OSError as error:
                raise GuestError(f"The sandbox could not start: {error}.") from error
            self._cleanup = cleanup.pop_all()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def watch(self, work: Callable[[], None]) -> None:
        """Run `work` in a thread that may use `census`. It must return once this is not alive."""
        self._watchers.append(threading.Thread(target=work, daemon=True))
        self._watchers[-1].start()

    def kill(self) -> None:
        """End its programs at once, from any thread. `stop` must still follow."""
        self._process.kill()
        self._process.wait()

    def stop(self) -> None:
        self._cleanup.close()
        self.stopped.set()
        for watcher in self._watchers:
            watcher.join()
        self.census.close()

    def _start(self, guest: Guest, cleanup: ExitStack) -> None:
        disk, authority = Disk(guest.disk), Authority()
        disk.prepare()
        group = cgroups.make(guest.disk)
        self.has_cgroup = group is not None
        cleanup.callback(cgroups.remove, group)
        self._control, inside = socket.socketpair()
        cleanup.enter_context(self._control)
        with inside, ExitStack() as handed_over:
            listener = handed_over.enter_context(_listen(guest, cleanup)).fileno()
            files = {
                _in_memory(content, handed_over): path
                for path, content in system.files_for(guest, authority.certificate).items()
            }
            self._process = subprocess.Popen(
                [*cgroups.entering(group), *confined(disk.folder), *_boot(guest, files, listener)],
                stdin=inside.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[listener, *files],
                env=LAUNCHER_ENV,
                cwd="/",
                start_new_session=True,
            )
        cleanup.enter_context(self._process)
        cleanup.callback(self._end)
        serve = partial(proxy.serve, guest.id, authority)
        cleanup.callback(Server(self._wait_until_ready(), serve, MAX_PROXY_CONNECTIONS).close)

    def _wait_until_ready(self) -> socket.socket:
        """Its first process reports by handing over the port on which it expects its proxy."""
        self._control.settimeout(START_SECONDS)
        if received := socket.recv_fds(self._control, 16, 1 + len(MEASURED))[1]:
            self.census = Census(received[1:])
            return socket.socket(fileno=received[0])
        complaint = self._process.communicate()[1][-400:].decode(errors="replace").strip()
        is_forbidden = any(sign in complaint for sign in ("namespace", "uid map", "not permitted"))
        advice = NAMESPACE_ADVICE if is_forbidden else ""
        raise GuestError(f"The sandbox could not start: {complaint.rstrip('.')}.{advice}")

    def _end(self) -> None:
        self._control.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        self._process.kill()


def _require_packages() -> None:
    for package, program in PACKAGES.items():
        if not shutil.which(program, path=LAUNCHER_ENV["PATH"]):
            raise GuestError(
                f"The sandbox could not start: {program} is missing. Install {package}."
            )


def _listen(guest: Guest, cleanup: ExitStack) -> socket.socket:
    """The socket is ours and out of the guest's reach. The guest only accepts on it."""
    path = Path(cleanup.enter_context(ssh_socket_path(guest.disk)))
    path.unlink(missing_ok=True)
    cleanup.callback(path.unlink, missing_ok=True)
    return socket.create_server(str(path), family=socket.AF_UNIX)


def _in_memory(content: bytes, cleanup: ExitStack) -> int:
    """Files go in by descriptor, so no key touches the disk and the checkout may lie anywhere."""
    file = os.memfd_create("guest")
    cleanup.callback(os.close, file)
    os.pwrite(file, content, 0)
    return file


def _boot(guest: Guest, files: dict[int, str], listener: int) -> list[str]:
    options = ["--as-pid-1", "--chdir", shipping.IMPORT_ROOT, "--symlink", "/tmp", "/var/tmp"]
    for name, value in system.ENVIRONMENT.items():
        options += ["--setenv", name, value]
    for file, path in files.items():
        options += ["--perms", "0500", "--file", str(file), path]
    for path, mode, size_mb in (
        ("/tmp", "1777", settings.GUEST_TMP_MB),
        ("/dev/shm", "1777", settings.GUEST_TMP_MB),
        (system.RUNTIME_FOLDER, "0700", RUNTIME_MB),
    ):
        options += ["--perms", mode, "--size", str(size_mb * MB), "--tmpfs", path]
    # Both are in memory, with no limit on their size.
    options += ["--remount-ro", "/dev", "--remount-ro", "/"]
    numbers = listener, system.PROXY_PORT, settings.GUEST_MEMORY_MB * MB, settings.GUEST_PROCESSES
    arguments = map(str, [*numbers, int(guest.may_only_delete)])
    return [*options, "/usr/bin/python3", "-S", "-m", "guests.agent.init", *arguments]
