"""POST /ground/, and the client that BOTSITE_GROUNDING_URL switches on."""

import base64
import io
import json

import pytest
from rest_framework.test import APIClient

from guests.desktop.targets import Finder, Tree
from guests.errors import GuestError
from guests.grounding.controls import Purpose
from policy.plumbing.waiting import never
from tests.grounding.eyes import NOT_FOUND, point_at_magenta, screen_with
from tests.grounding.screens import flat, leaf
from tests.harness.standin import Reply

FILE = io.BytesIO()
screen_with((700, 300)).save(FILE, "PNG")
PNG = FILE.getvalue()
SAVE = {"role": "button", "name": "Save", "x": 10, "y": 10, "width": 80, "height": 20}


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.fixture
def ground(owner):
    client = APIClient()
    client.force_authenticate(owner)
    body = {"target": "the Save button", "screenshot": encoded(PNG)}
    return lambda **fields: client.post("/api/v1/ground/", body | fields, format="json")


def test_controls_answer_without_a_model(ground, model):
    found = ground(controls=[SAVE]).json()
    assert found == {"found": True, "x": 50, "y": 20, "method": "tree", "attempts": 0, "reason": ""}
    assert not model.helper.requests


def test_a_control_off_the_screenshot_is_not_an_answer(ground, model):
    model.helper.otherwise = NOT_FOUND
    found = ground(controls=[SAVE | {"x": 5000}]).json()
    assert (found["found"], found["attempts"]) == (False, 3)
    assert [(len(r.images), r.tools) for r in model.helper.requests] == [(1, set())] * 3


def test_a_failing_model_is_asked_once(ground, model):
    model.helper.otherwise = Reply(status=529)
    assert ground().status_code == 503
    assert len(model.helper.requests) == 1


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("target", " "),
        ("target", "x" * 1001),
        ("screenshot", "é"),
        ("screenshot", encoded(b"GIF89a")),
        ("screenshot", encoded(PNG[:-200])),
        ("controls", [{"role": "button"}]),
        ("controls", [SAVE | {"parent": 0}]),
    ],
    ids=["blank", "long", "not base64", "not PNG", "cut short", "no box", "its own parent"],
)
def test_bad_input_is_refused_by_field(ground, model, field, value):
    reply = ground(**{field: value})
    assert (reply.status_code, [*reply.json()]) == (400, [field])
    assert not model.helper.requests


def find(target):
    finder = Finder(guest=None, check=never, ask=None)
    controls = flat(leaf("push button", "Save", 0, 0))
    finder.tree, finder.png = Tree(controls=controls, windows=[], too_large=""), PNG
    return finder.find(target, Purpose.CLICK).aim.point


def test_another_deployment_grounds_and_its_caller_pays(settings, deployment, api, model):
    model.helper.otherwise = point_at_magenta
    settings.GROUNDING_URL = deployment.url
    with pytest.raises(GuestError, match="status 401"):
        find("Save")
    settings.GROUNDING_TOKEN = api.http.headers["Authorization"].split()[1]
    before = api.get("/usage/")
    assert find("Save") == (50, 12)
    assert find("the square") == (700, 300)
    assert api.get("/usage/") != before


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("<html>", "could not be read"),
        ([], "could not be read"),
        ({"found": True}, "no point"),
        ({"found": True, "x": 1280, "y": 0}, "no point"),
        ({"found": False, "reason": "It is foggy."}, "foggy"),
    ],
)
def test_a_remote_answer_is_checked(settings, site, reply, reason):
    settings.GROUNDING_URL = site.put("/other/ground", json.dumps(reply).encode())
    with pytest.raises(GuestError, match=reason):
        find("Save")


def test_a_service_that_is_down_fails_the_call_with_the_cause(settings, private_site):
    private_site.shutdown()
    private_site.server_close()
    settings.GROUNDING_URL = private_site.url
    with pytest.raises(GuestError, match="cannot be reached"):
        find("Save")
