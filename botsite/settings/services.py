"""Where the database, Redis and stored files are."""

import hashlib
import os
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from botsite.settings import environment as env
from botsite.settings.product import LEASE_SECONDS

MAX_SOCKET_PATH = 107


def database(home: Path) -> dict[str, Any]:
    url = env.url("DATABASE_URL", "postgres", "postgresql", "sqlite")
    config: dict[str, Any] = (
        environ.Env.db_url_config(url)
        if url
        else {"ENGINE": "django.db.backends.sqlite3", "NAME": home / "database" / "botsite.sqlite3"}
    )
    if config["NAME"] in ("", ":memory:"):
        raise ImproperlyConfigured("DATABASE_URL must end in a database, as in …/botsite.")
    if config["ENGINE"].endswith("sqlite3"):
        # A deferred transaction that starts to write fails at once if another has; this one waits.
        options: dict[str, Any] = {"transaction_mode": "IMMEDIATE", "timeout": 30}
        options["init_command"] = "PRAGMA journal_mode=WAL"
    else:
        config["ENGINE"] = "botsite.postgresql"
        options = {
            "pool": {
                "min_size": 1,
                "max_size": env.count("BOTSITE_DATABASE_CONNECTIONS", 10),
                # The pool doubles its pause until it gives up. Then the next borrower starts anew.
                "reconnect_timeout": 5,
                "timeout": 10,
            },
            # Only `turns.base.prepared` has the server bind values, so only its SQL is prepared.
            "prepare_threshold": 0,
            "connect_timeout": 5,
            # A server whose machine vanishes never hangs up.
            "keepalives_idle": 10,
            "keepalives_interval": 5,
            "tcp_user_timeout": 30_000,
            "options": (
                # A process that freezes inside a transaction must not keep its locks.
                f"-c idle_in_transaction_session_timeout={LEASE_SECONDS * 1000:.0f} "
                # A prepared statement finds rows by their keys, so one plan serves all values.
                "-c plan_cache_mode=force_generic_plan"
            ),
        }
        if theirs := config.get("OPTIONS", {}).pop("options", ""):
            options["options"] += f" {theirs}"  # Of two values for one setting, the last holds.
    return {**config, "OPTIONS": options | config.get("OPTIONS", {})}


def broker_url(redis_url: str, socket: Path) -> str:
    parts = urlsplit(redis_url)
    if parts.scheme != "rediss":
        return (redis_url or f"unix://{socket}").replace("unix://", "redis+socket://", 1)
    # Kombu checks no certificate unless it is told to, nor if it cannot read what it is told.
    query = {"ssl_cert_reqs": "required"} | dict(parse_qsl(parts.query))
    query["ssl_cert_reqs"] = check = query["ssl_cert_reqs"].lower().removeprefix("cert_")
    if check not in ("required", "optional", "none"):
        raise ImproperlyConfigured("REDIS_URL's ssl_cert_reqs must be required, optional or none.")
    return parts._replace(query=urlencode(query)).geturl()


def redis_socket(home: Path) -> Path:
    """Return where the private Redis listens, when REDIS_URL names no other."""
    path = home / "run" / "redis.sock"
    if len(bytes(path)) <= MAX_SOCKET_PATH:
        return path
    folder = f"botsite-{os.geteuid()}-{hashlib.sha256(bytes(home)).hexdigest()[:12]}"
    return Path(tempfile.gettempdir(), folder, path.name)


def file_storage(home: Path) -> dict[str, Any]:
    if url := env.url("BOTSITE_S3_URL", "http", "https"):
        return {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": _bucket(urlsplit(url))}
    return {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"location": home / "files"},
    }


def _bucket(url: SplitResult) -> dict[str, Any]:
    bucket, _, folder = url.path.strip("/").partition("/")
    if not bucket:
        raise ImproperlyConfigured(
            "BOTSITE_S3_URL must end in a bucket, as in https://HOST/BUCKET."
        )
    # Without keys boto3 would go looking for some, in files and at a cloud's metadata address.
    needed = r"[!-~]+", "set, because BOTSITE_S3_URL is"
    return {
        "endpoint_url": f"{url.scheme}://{url.netloc}",
        "bucket_name": bucket,
        "location": folder,
        "region_name": env.text("BOTSITE_S3_REGION", "us-east-1"),
        "access_key": env.matching("BOTSITE_S3_ACCESS_KEY", "", *needed),
        "secret_key": env.matching("BOTSITE_S3_SECRET_KEY", "", *needed),
        # A larger download goes to a temporary file.
        "max_memory_size": 4 * 2**20,
        # Imported here, so that a server with no bucket does not pay for it in every process.
        "client_config": import_module("botocore.config").Config(
            connect_timeout=5,
            read_timeout=30,
            s3={"addressing_style": "path"},
            # By default boto3 sends checksums in a chunked encoding that only AWS is sure to take.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        ),
    }
