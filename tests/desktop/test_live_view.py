"""The live view of the desktop, on a real deployment."""

import io
import re
import struct
from itertools import product

import pytest
from PIL import Image
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.desktop.viewer import Viewer, open_view, pointer
from tests.harness.client import Bot
from tests.harness.standin import call
from tests.harness.waiting import until

SESSION = """
from django.test import Client
client = Client()
client.force_login(User.objects.get(username={!r}))
print(client.cookies.output(attrs=[], header="", sep=";").strip())
"""


def token_of(api):
    return {"Authorization": api.http.headers["Authorization"]}


def status_of(bot, headers):
    try:
        with open_view(bot, headers):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


def test_the_owner_watches_and_steers_only_with_control(bot, api):
    def where():
        told = bot.do(call("shell", command="xdotool getmouselocation")).text
        return re.search(r"x:(\d+) y:(\d+)", told).groups()

    bot.allow("shell")
    with open_view(bot, token_of(api), subprotocols=["binary"]) as socket:
        viewer = Viewer(socket)
        assert (viewer.size, bot.computer()) == ([1280, 800], "running")
        assert api.post(f"{bot.path}/computer/control/")["controller"] == "owner"
        viewer.send(pointer(100, 200))
        assert where() == ("100", "200")
        assert api.ask("DELETE", f"{bot.path}/computer/control/")["controller"] == "bot"
        viewer.send(pointer(300, 400))
        assert where() == ("100", "200")
        socket.send(b"\x63 is no message")
        with pytest.raises(ConnectionClosed, match="does not speak VNC"):
            viewer.read(10**7)


def test_a_member_watches_but_steers_and_gets_the_clipboard_only_as_an_approver(
    bot, api, deployment
):
    colleague = deployment.user("colleague")
    name = colleague.get("/me/")["username"]

    def try_as(role, x):
        """Whether their pointer moved, and whether they were sent what was copied."""
        api.post(f"{bot.path}/members/", user=name, role=role)
        theirs.send(pointer(x, 50))
        command = f"xdotool getmouselocation; printf {x} | xclip -sel c >/dev/null 2>&1"
        has_moved = f"x:{x} " in bot.do(call("shell", command=command)).text
        until(lambda: mine.send(b"") or b"%d" % x in mine.copied, "the owner to get the clipboard")
        theirs.send(b"")
        return has_moved, b"%d" % x in theirs.copied

    bot.allow("shell")
    member = api.post(f"{bot.path}/members/", user=name, role="reader")
    with open_view(bot, token_of(api)) as first, open_view(bot, token_of(colleague)) as second:
        mine, theirs = Viewer(first), Viewer(second)
        api.post(f"{bot.path}/computer/control/")
        assert try_as("reader", 101) == (False, False)
        assert try_as("approver", 102) == (True, True)
        assert try_as("member", 103) == (False, False)
        bot.rule("ask", "write", approvers=2)
        assert try_as("approver", 104) == (False, False)
        api.ask("DELETE", f"{bot.path}/members/{member['id']}/")
        with pytest.raises(ConnectionClosed, match="no longer shared"):
            theirs.read(10**7)
    assert status_of(bot, token_of(colleague)) == 404


def test_each_encoding_of_the_real_server_is_measured(bot, api):
    """A wrong measure would end the view, or lose its place before the fence that comes last."""
    colours = {8: (7, 7, 3, 0, 3, 6), 16: (31, 63, 31, 11, 5, 0), 32: (255, 255, 255, 16, 8, 0)}
    hextile, fences, cursor, last_rectangle = 5, -312, -239, -224
    for bits, encodings in product(colours, ([0], [16], [7], [7, -26], [hextile])):
        pixel_format = struct.pack(">4xBBBB3H3B3x", bits, min(bits, 24), 0, 1, *colours[bits])
        with open_view(bot, token_of(api), max_size=None) as socket:
            viewer, asked = Viewer(socket), [*encodings, fences, cursor, last_rectangle]
            socket.send(pixel_format + struct.pack(f">BxH{len(asked)}i", 2, len(asked), *asked))
            socket.send(struct.pack(">BBHHHH", 3, 0, 0, 0, 1280, 800))
            viewer.read(26)  # The server's own fence, and the start of the picture.
            socket.send(struct.pack(">B3xIB", 248, 2**31, 8) + b"the end.")
            while b"the end." not in viewer.received[-100:]:
                viewer.received += socket.recv(timeout=60)
            socket.send(struct.pack(">4xBBBB3H3B3x", 16, 15, 0, 1, 31, 31, 31, 10, 5, 0))
            with pytest.raises(ConnectionClosed, match="pixel format"):
                viewer.read(10**8)


def test_the_screenshot_wakes_the_computer_and_a_view_ends_with_it(bot, api):
    reply = api.http.get(f"{bot.path}/computer/screenshot/")
    assert Image.open(io.BytesIO(reply.content), formats=["PNG"]).size == (1280, 800)
    with open_view(bot, token_of(api)) as socket:
        viewer = Viewer(socket)
        api.post(f"{bot.path}/computer/hibernate/")
        with pytest.raises(ConnectionClosed):
            viewer.read(10**7)


def test_an_outsider_is_not_let_in(bot, talker, api, outsider, staff):
    assert status_of(bot, {}) == status_of(bot, {"Authorization": "Bearer wrong"}) == 401
    for other in outsider, staff:
        assert status_of(bot, token_of(other)) == 404
        assert other.status("POST", f"{bot.path}/computer/control/") == 404
        assert other.status("GET", f"{bot.path}/computer/screenshot/") == 404
    assert bot.computer() == "stopped"
    assert status_of(talker, token_of(api)) == 409
    assert api.status("POST", f"{talker.path}/computer/control/") == 409
    assert api.status("GET", f"{talker.path}/computer/screenshot/") == 409


def test_a_session_opens_the_view_only_from_this_site_and_while_its_user_is_active(deployment):
    api = deployment.user("watcher")
    bot, username = Bot(api), api.get("/me/")["username"]
    cookie = {"Cookie": deployment.manage("shell", "-c", SESSION.format(username)).splitlines()[-1]}
    for origin in "https://elsewhere.example", "null", f"{deployment.url}0", "http://[":
        assert status_of(bot, cookie | {"Origin": origin}) == 403
        assert status_of(bot, token_of(api) | {"Origin": origin}) == 403
    assert status_of(bot, cookie) == 403
    with open_view(bot, cookie | {"Origin": deployment.url}) as socket:
        viewer = Viewer(socket)
        deactivate = f"User.objects.filter(username={username!r}).update(is_active=False)"
        deployment.manage("shell", "-c", deactivate)
        with pytest.raises(ConnectionClosed, match="signed out"):
            viewer.read(10**7)
