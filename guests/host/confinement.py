"""The command line that runs a program where it sees nothing of the server."""

import os
import stat
from pathlib import Path

from django.conf import settings

from guests.agent.skills import SANDBOX_SKILLS
from guests.jobs import SANDBOX_FOLDER
from guests.models import SANDBOX_HOME

UID_INSIDE = 1000
HOSTNAME = "computer"
LAUNCHER_ENV = {"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"}
STAGE = Path("/tmp")

# What programs under /usr need from elsewhere. None of it is secret.
SHARED = (
    "etc/alternatives",
    "etc/chromium.d",
    "etc/chromium/master_preferences",
    "etc/debian_version",
    "etc/fonts",
    "etc/gtk-[23].0",
    "etc/ImageMagick-*",
    "etc/inputrc",
    "etc/ld.so.cache",
    "etc/libreoffice",
    "etc/matplotlibrc",
    "etc/mime.types",
    "etc/os-release",
    "etc/protocols",
    "etc/python3*",
    "etc/services",
    "etc/ssl/certs",
    "etc/ssl/openssl.cnf",
    "etc/X11",
    "etc/xdg",
    "var/cache/fontconfig",
    "var/lib/libreoffice",
    "var/spool/libreoffice",
)


def guest_uid() -> int:
    """Whom a guest runs as on the host. Under a root launcher it would otherwise be root."""
    return os.geteuid() or int(settings.GUEST_UID)


def confined(folder: Path, *, uid: int = UID_INSIDE) -> list[str]:
    """bubblewrap with the folder's home mounted. More options, then the program, may follow."""
    launcher, source = _as_guest_user(folder)
    return [
        *launcher,
        *["bwrap", "--unshare-all", "--unshare-user", "--uid", str(uid), "--gid", str(uid)],
        *["--cap-drop", "ALL", "--new-session", "--die-with-parent", "--clearenv"],
        *["--hostname", HOSTNAME, "--proc", "/proc", "--dev", "/dev"],
        *_system_folders(),
        *["--bind", str(source / "home"), SANDBOX_HOME],
        *["--bind", str(source / "state"), SANDBOX_FOLDER],
        *["--ro-bind-try", str(source / "skills"), SANDBOX_SKILLS],
    ]


def _as_guest_user(folder: Path) -> tuple[list[str], Path]:
    """The commands that go before bubblewrap, and where it then finds the folder."""
    if os.geteuid():
        return [], folder
    drop = ["setpriv", f"--reuid={guest_uid()}", f"--regid={guest_uid()}", "--clear-groups"]
    if all(parent.stat().st_mode & stat.S_IXOTH for parent in folder.parents):
        return drop, folder
    # That user cannot get there, as under /root. Mount it elsewhere, for this launch's eyes only.
    stage = f'mount --no-mtab --bind "$0" {STAGE} && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", stage, str(folder), *drop], STAGE


def _system_folders() -> list[str]:
    root, options = Path("/"), ["--ro-bind", "/usr", "/usr"]
    for path in [root / "bin", root / "sbin", *root.glob("lib"), *root.glob("lib*[0-9]")]:
        if path.is_symlink():
            options += ["--symlink", str(path.readlink()), str(path)]
        else:
            options += ["--ro-bind", str(path), str(path)]
    for path in (path for pattern in SHARED for path in root.glob(pattern)):
        options += ["--ro-bind-try", str(path), str(path)]
    return options + _masks()


def _masks() -> list[str]:
    """Cover the server's own files, where they lie under /usr."""
    env_file = Path(os.environ.get("BOTSITE_ENV_FILE", ".env")).resolve()
    options = []
    if env_file.is_relative_to("/usr") and env_file.is_file():
        options += ["--ro-bind", os.devnull, str(env_file)]
    if settings.HOME.is_relative_to("/usr"):
        options += ["--tmpfs", str(settings.HOME), "--remount-ro", str(settings.HOME)]
    return options
