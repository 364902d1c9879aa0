import pytest

from tests.chat_apps.scene import Scene
from tests.harness.slack import Slack
from tests.harness.telegram import Telegram
from turns.chat_apps import reading, sending, station, taking
from turns.chat_apps.services import SERVICES


@pytest.fixture(scope="session")
def servers():
    return {"telegram": Telegram(), "slack": Slack()}


@pytest.fixture
def new_scene(servers, inline, settings, monkeypatch):
    """A linked bot with a station in this process, whose timers are quick."""
    settings.SWEEP_SECONDS = 0.1
    for server in servers.values():
        setattr(settings, server.setting, server.url)
    for name in ("BUSY_TICK_SECONDS", "IDLE_TICK_SECONDS", "DUE_SECONDS"):
        monkeypatch.setattr(station, name, 0.03)
    for module in (reading, sending, taking):
        monkeypatch.setattr(module, "MAX_WAIT_SECONDS", 0.1)
    for service in SERVICES.values():
        monkeypatch.setattr(service, "direct_seconds", 0)
        monkeypatch.setattr(service, "group_seconds", 0)
    scenes = []

    def new_scene(kind):
        scenes.append(scene := Scene(inline, servers[kind]))
        scene.start()
        scene.pair(inline.owner, Scene.OWNER)
        return scene

    yield new_scene
    for scene in scenes:
        scene.server.is_down = False
        scene.stop()
        assert scene.app.refused == []
        assert [one.live for one in scene.app.posted if one.live] == []


@pytest.fixture(params=["telegram", "slack"])
def scene(request, new_scene):
    return new_scene(request.param)


@pytest.fixture
def telegram(new_scene):
    return new_scene("telegram")


@pytest.fixture
def slack(new_scene):
    return new_scene("slack")
