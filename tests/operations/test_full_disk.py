"""A full disk is called that, wherever it shows."""

import errno
import os
from pathlib import Path

import psycopg
import pytest
from botocore.exceptions import ClientError
from django.core.management import CommandError
from django.db import OperationalError, connection
from django.db.utils import ConnectionHandler

from botsite.operations import backup, doctor
from botsite.tokens import issue_token
from botsite.users import ensure_user
from policy.plumbing import full_disk
from tests.operations.scraping import parse


def write_to_a_full_disk(*_):
    Path("/dev/full").write_text("more")


def test_sqlites_own_error_is_recognised_through_django(db, folder):
    config = {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "small"}
    small = ConnectionHandler({"default": config})["default"]
    with small.cursor() as cursor, pytest.raises(OperationalError) as raised:
        cursor.execute("PRAGMA max_page_count = 1")
        cursor.execute("CREATE TABLE more (words)")
    small.close()
    assert full_disk.is_disk_full(raised.value)


@pytest.mark.parametrize(
    ("error", "is_full"),
    [
        (OSError(errno.EDQUOT, "quota"), True),
        (psycopg.errors.DiskFull(), True),
        (psycopg.OperationalError(f"FATAL: could not write: {os.strerror(errno.ENOSPC)}"), True),
        (ClientError({"Error": {"Code": "XMinioStorageFull"}}, "PutObject"), True),
        (ClientError({"Error": {"Code": "AccessDenied"}}, "PutObject"), False),
        (psycopg.errors.TooManyConnections(), False),
        (ValueError("No space left on device"), False),
        (PermissionError(errno.EACCES, "no"), False),
    ],
)
def test_only_a_full_disk_is_recognised(error, is_full):
    assert full_disk.is_disk_full(error) == is_full


@pytest.mark.parametrize("path", ["/api/v1/bots/", "/inbox/"])
def test_the_api_and_the_console_name_it(path, owner, client):
    client.force_login(owner)
    with connection.execute_wrapper(write_to_a_full_disk):
        answer = client.get(path)
    assert answer.status_code == 503 and "disk is full" in answer.text


def test_a_backup_names_it(manage, folder, monkeypatch):
    monkeypatch.setattr(backup, "_add_files", write_to_a_full_disk)
    with pytest.raises(CommandError, match="disk is full"):
        manage("backup", folder / "backup")


@pytest.mark.parametrize(("free", "status"), [(0, "FAULT"), (2**25, "warning"), (2**40, "ok")])
def test_doctor_and_the_metrics_show_it(free, status, db, client, monkeypatch):
    monkeypatch.setattr(full_disk, "free_bytes", lambda: free)
    assert next(doctor.examine(["disk"])).status == status
    token = issue_token(ensure_user("staff", staff=True))
    figures = parse(client.get("/metrics", headers={"Authorization": f"Bearer {token}"}).text)
    assert (figures["disk_free_bytes"], figures["disk_full"]) == (free, status == "FAULT")
