"""What the database, Redis and the bucket are really sent."""

import subprocess
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from kombu import Connection
from kombu.exceptions import OperationalError
from storages.backends.s3 import S3Storage

from botsite.settings import services
from tests.harness.deployment import free_port
from tests.harness.waiting import until


def test_the_options_of_a_database_url_are_added_to_ours(monkeypatch, folder):
    url = "postgres://me@127.0.0.1/botsite?sslmode=require&options=-c%20search_path%3Dbots"
    monkeypatch.setenv("DATABASE_URL", url)
    options = services.database(folder)["OPTIONS"]
    assert options["options"].startswith("-c idle_in_transaction_session_timeout=")
    assert options["options"].endswith(" -c search_path=bots") and options["sslmode"] == "require"


@pytest.fixture
def tls_redis(folder):
    """Return its port, and its self-signed certificate, which is for `localhost`."""
    key, certificate, port, log = folder / "key", folder / "crt", free_port(), folder / "log"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
    make += f" -addext subjectAltName=DNS:localhost -keyout {key} -out {certificate}"
    subprocess.run(make.split(), check=True, capture_output=True)
    serve = f"redis-server --bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
    serve += f" --tls-cert-file {certificate} --tls-key-file {key} --dir {folder} --logfile {log}"
    with subprocess.Popen(serve.split()) as server:
        try:
            until(lambda: log.exists() and "Ready to accept" in log.read_text(), "Redis")
            yield port, certificate
        finally:
            server.kill()


def test_rediss_checks_the_certificate_and_its_name(tls_redis):
    port, certificate = tls_redis

    def ping(host, query=""):
        with Connection(services.broker_url(f"rediss://{host}:{port}/0?{query}", Path())) as redis:
            return redis.ensure_connection(max_retries=0).default_channel.client.ping()

    assert ping("localhost", f"ssl_ca_certs={certificate}")
    assert ping("localhost", "ssl_cert_reqs=CERT_NONE")
    with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
        ping("localhost")
    with pytest.raises(OperationalError, match="mismatch"):
        ping("127.0.0.1", f"ssl_ca_certs={certificate}")
    with pytest.raises(ImproperlyConfigured, match="ssl_cert_reqs"):
        ping("localhost", "ssl_cert_reqs=yes")


def test_an_upload_over_https_has_no_chunked_checksum(monkeypatch, folder):
    monkeypatch.setenv("BOTSITE_S3_URL", f"https://127.0.0.1:{free_port()}/bucket")
    monkeypatch.setenv("BOTSITE_S3_ACCESS_KEY", "dummy")
    monkeypatch.setenv("BOTSITE_S3_SECRET_KEY", "dummy")
    storage, headers = S3Storage(**services.file_storage(folder)["OPTIONS"]), {}

    def intercept(request, **_):
        headers.update(request.headers)
        raise LookupError

    storage.connection.meta.client.meta.events.register("before-send.s3.PutObject", intercept)
    with pytest.raises(LookupError):
        storage.save("notes", ContentFile(b"words"))
    assert headers["Content-Length"] == "5"
    assert not any(word in str(headers).lower() for word in ("chunked", "trailer", "checksum"))
