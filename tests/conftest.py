"""A scripted model for every test, and one real deployment at a time for those that ask."""

import gc
from contextlib import ExitStack
from pathlib import Path

import hypothesis
import pytest
from django.db import connection

from botsite.users import ensure_user
from tests.harness import sqlite, waits
from tests.harness.client import Bot
from tests.harness.deployment import Deployment
from tests.harness.inline import Broker, InlineBot
from tests.harness.site import Site
from tests.harness.standin import StandIn
from turns.context import transcript

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")
waits.watch()
gc.set_threshold(20_000)  # As the `botsite` command does.


@pytest.fixture(scope="session")
def django_db_setup(request):
    if connection.vendor == "sqlite":
        sqlite.copy_migrated(Path(connection.settings_dict["NAME"]))
    else:
        request.getfixturevalue("django_db_setup")  # pytest-django's own


@pytest.fixture(autouse=True)
def fresh_cache(monkeypatch):
    """Each test's database uses the same ids again."""
    monkeypatch.setattr(transcript, "_cache", transcript._Cache())


@pytest.fixture(autouse=True)
def no_wait_in_a_transaction():
    waits.found.clear()
    yield
    assert not waits.found, f"a transaction waited on the network or storage:\n{waits.found[0]}"


@pytest.fixture(scope="session")
def standin():
    return StandIn()


@pytest.fixture(autouse=True)
def model(standin, settings):
    """The only model that a test can reach. A request that the real API would refuse fails it."""
    settings.MODEL_URL, settings.MODEL_KEY = standin.url, "not-a-real-key"
    standin.reset()
    yield standin
    assert not standin.refused, f"the model API refused a request: {standin.refused}"


@pytest.fixture(scope="session")
def site():
    """A site that deployments let through the address guard."""
    return Site()


@pytest.fixture
def private_site():
    """A site that the address guard must refuse."""
    with Site() as site:
        yield site
        site.shutdown()


@pytest.fixture(scope="session")
def deploy(standin, site):
    """Keep a deployment up until a test asks for other settings."""
    with ExitStack() as stack:
        current = {}

        def switch_to(settings):
            key = tuple(sorted(settings.items()))
            if key not in current:
                stack.close()
                current.clear()
                fresh = Deployment(standin, **{"BOTSITE_PRIVATE_HOSTS": site.address, **settings})
                current[key] = stack.enter_context(fresh)
            return current[key]

        yield switch_to


def settings_of(item):
    marker = item.get_closest_marker("settings")
    return marker.kwargs if marker else {}


@pytest.fixture
def deployment(request, deploy):
    return deploy(settings_of(request.node))


@pytest.fixture
def api(deployment):
    return deployment.user("owner")


@pytest.fixture
def staff(deployment):
    return deployment.user("staff", staff=True)


@pytest.fixture
def outsider(deployment):
    return deployment.user("outsider")


@pytest.fixture
def new_bot(api):
    yield lambda **fields: Bot(api, **fields)
    for bot in api.all("/bots/"):
        api.ask("DELETE", f"/bots/{bot['id']}/")


@pytest.fixture
def bot(new_bot):
    return new_bot()


@pytest.fixture
def talker(new_bot):
    """A bot with no computer."""
    return new_bot(provider="none")


@pytest.fixture
def broker(monkeypatch):
    broker = Broker()
    monkeypatch.setattr("turns.engine.broker.publish", broker.publish)
    return broker


@pytest.fixture
def owner(transactional_db):
    return ensure_user("owner")


@pytest.fixture
def inline(owner, model, broker):
    return InlineBot(owner, model, broker)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Run tests of the same settings together, since each switch starts a deployment."""
    items.sort(key=lambda item: sorted(settings_of(item).items()))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    deployment = (getattr(item, "funcargs", None) or {}).get("deployment")
    if report.failed and deployment:
        report.sections.append(("logs", deployment.logs()))
    return report
