import pytest

from tests.harness.openai_standin import OpenAIStandIn
from turns.models import ModelProvider


@pytest.fixture
def server(model):
    with OpenAIStandIn(model) as server:
        yield server
        server.shutdown()


@pytest.fixture
def register(server, transactional_db):
    """Store a provider for `server`, and return the name of its model."""

    def register(name="local", kind="openai-chat", **fields):
        ModelProvider.objects.create(name=name, kind=kind, base_url=server.url, **fields)
        return f"{name}:small:1b"

    return register
