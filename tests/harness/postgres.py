"""A private PostgreSQL, from Debian's programs.

`python -m tests.harness.postgres COMMAND…` runs a command with TEST_DATABASE_URL naming one.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from urllib.parse import quote, urlsplit

import psycopg

# PostgreSQL refuses to run as root.
USER = None if os.geteuid() else "nobody"


def program(name: str) -> Path:
    versions = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    newest = max(versions, key=lambda path: float(path.parts[-3]), default=None)
    assert newest, "PostgreSQL is not installed. Run scripts/setup fleet."
    return newest


def new_database(server_url: str, name: str = "") -> str:
    """Make an empty database on that server, and return its URL."""
    name = name or f"botsite_{uuid.uuid4().hex[:8]}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return urlsplit(server_url)._replace(path=f"/{name}").geturl()


def copy_template_if_empty(url: str) -> bool:
    """Migrating takes seconds, so an empty database becomes a copy of the server's `migrated`."""
    server_url, _, name = url.rpartition("/")
    with psycopg.connect(url) as connection:
        has_tables = connection.execute("SELECT FROM pg_stat_user_tables").rowcount
        found = connection.execute("SELECT FROM pg_database WHERE datname = 'migrated'").rowcount
    if has_tables or not found:
        return False
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
        connection.execute(f"CREATE DATABASE {name} TEMPLATE migrated")
    return True


class Postgres:
    """`settings` are lines of postgresql.conf, such as `fsync="off"`."""

    def __init__(
        self, address: str = "127.0.0.1", port: int = 0, password: str = "", **settings: object
    ) -> None:
        with socket.create_server((address, port)) as probe:
            port = probe.getsockname()[1]
        self._password = password or secrets.token_hex(8)
        self.url = f"postgres://botsite:{quote(self._password, safe='')}@{address}:{port}/postgres"
        self.settings = {"listen_addresses": address, "port": port, "unix_socket_directories": ""}
        self.settings |= settings

    def __enter__(self) -> "Postgres":
        self.root = Path(tempfile.mkdtemp(prefix="bs-pg-"))
        self.data, self.log = self.root / "data", self.root / "postgres.log"
        if USER:
            shutil.chown(self.root, USER)
        (self.root / "password").write_text(self._password)
        self._run(
            *("initdb", "--username=botsite", "--pwfile=password", "--auth=scram-sha-256"),
            *("--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"),
        )
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in self.settings.items())
        (self.data / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self.data / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.root)

    def start(self) -> None:
        """Return once it takes connections."""
        self._run("pg_ctl", "start", "--wait", f"--log={self.log}")

    def stop(self, mode: str = "immediate") -> None:
        """`immediate` is a crash, from which the next start recovers. `fast` is a clean stop."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def restart(self, mode: str = "immediate") -> None:
        self.stop(mode)
        self.start()

    def new_database(self, name: str = "") -> str:
        return new_database(self.url, name)

    def _run(self, name: str, *arguments: str) -> None:
        done = subprocess.run(
            [program(name), *arguments],
            env={"PATH": os.defpath, "PGDATA": str(self.data)},
            cwd=self.root,
            user=USER,
            group=USER and "nogroup",
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr


if __name__ == "__main__":
    with Postgres(fsync="off", max_connections=300) as server:
        env = {"DATABASE_URL": server.new_database("migrated"), "BOTSITE_ENV_FILE": os.devnull}
        env["BOTSITE_HOME"] = str(server.root / "home")
        subprocess.run([sys.executable, "manage.py", "migrate", "-v0"], env=env, check=True)
        status = subprocess.call(sys.argv[1:], env=os.environ | {"TEST_DATABASE_URL": server.url})
    sys.exit(status)
