import json
import subprocess

import pytest

from tests.fleet.compose import PASSWORDS, PUBLIC_HOST, read_config
from tests.fleet.network import HUB, Network
from tests.harness.backups import PASSPHRASE
from tests.harness.postgres import Postgres, program


@pytest.fixture(scope="module")
def network():
    with Network() as network:
        yield network
        assert not network.model.refused


@pytest.fixture(scope="module")
def env_file():
    """What a module adds to .env."""
    return {}


@pytest.fixture(scope="module")
def services(tmp_path_factory, network, env_file):
    done = read_config(
        tmp_path_factory.mktemp("compose"),
        **PASSWORDS,
        ANTHROPIC_API_KEY="not-a-real-key",
        ANTHROPIC_BASE_URL=network.model.url,
        BOTSITE_BACKUP_PASSPHRASE=PASSPHRASE,
        BOTSITE_PUBLIC_URL=f"https://{PUBLIC_HOST}",
        **env_file,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def postgres(network, services):
    """Debian's PostgreSQL, set up as the image would set itself up."""
    service = services["postgres"]
    assert service["environment"]["POSTGRES_USER"] == "botsite"
    settings = dict(word.split("=") for word in service["command"][2::2])
    password = service["environment"]["POSTGRES_PASSWORD"]
    with Postgres("0.0.0.0", port=5432, password=password, fsync="off", **settings) as server:
        network.name("postgres", HUB)
        server.new_database("botsite")
        _, check, *options = service["healthcheck"]["test"]
        subprocess.run([program(check), *options], check=True)
        yield server
