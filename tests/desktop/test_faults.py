"""What goes wrong on a desktop fails one call, with a reason."""

import pytest

from guests import lifecycle
from guests.desktop import control
from tests.guests.hosts import reaches
from tests.harness.standin import Reply, call
from tests.harness.waiting import until
from turns.actions.approvals import decide_approval

MIDDLE = Reply(text='{"found": true, "x": 640, "y": 400}')


def test_a_hung_program_gets_no_input_and_the_others_still_work(desk):
    name = desk.edit()
    desk.signal("STOP", "mousepad")
    assert "not responding" in desk.fails("grounded_click", target="the File menu")
    assert "not responding" in desk.fails("type", text="lost")
    desk.do("open_app", name="files")
    desk.click("the Bookmarks menu")
    desk.do("hotkey", keys="Escape")
    desk.signal("CONT", "mousepad")
    desk.do("switch_app", name="editor")
    desk.do("type", text="found")
    desk.do("hotkey", keys="ctrl+s")
    desk.wait_for_file(name, "found")


def test_a_window_that_closes_while_its_target_is_sought_is_not_clicked_through(desk, model):
    desk.edit()
    model.helper.then(lambda _: desk.signal("KILL", "mousepad") or MIDDLE)
    assert "window closed" in desk.fails("grounded_click", target="the drawing")
    assert "No window has the keyboard" in desk.fails("type", text="lost")
    assert "No window is open" in desk.fails("scroll", direction="down")
    assert "No window is open" in desk.fails("switch_app", name="editor")


def test_an_editor_that_was_killed_opens_again_with_no_question(desk):
    desk.edit()
    desk.do("type", text="unsaved")
    desk.signal("KILL", "mousepad")
    assert "Untitled" in desk.do("open_app", name="editor")


def test_a_browser_that_cannot_start_says_why(desk):
    desk.sh("touch Downloads")
    assert "File exists" in desk.fails("open_app", name="browser")


def test_the_desktop_works_on_with_its_temporary_space_full(desk):
    name = desk.edit()
    try:
        assert "No space left" in desk.sh(
            "cat /dev/zero > /tmp/fill; cat /dev/zero > /run/guest/fill"
        )
        desk.do("type", target="the text area", text="žádné místo")
        desk.do("hotkey", keys="ctrl+s")
        desk.wait_for_file(name, "žádné místo")
        assert "disk is full" in desk.sh("HOME=/tmp python3 /opt/botsite/guests/agent/chromium.py")
    finally:
        desk.sh("rm /tmp/fill /run/guest/fill")


@pytest.mark.parametrize(
    "pattern", ["^Xvnc", "^openbox", "^tint2", "^dbus-daemon", "desktop.server$", "session.py$"]
)
def test_a_desktop_program_that_dies_is_started_again(desk, pattern):
    def pids():
        return set(desk.sh(f"pgrep --oldest --full '{pattern}'").split())

    desk.do("screenshot")
    [dead] = pids()
    desk.sh(f"kill -KILL {dead}")
    until(lambda: pids() - {dead}, "its successor")
    desk.do("open_app", name="editor")
    desk.click("the File menu")
    assert desk.vision_calls == 0


def restart(guest):
    lifecycle.hibernate(guest)
    reaches(guest, "hibernated")


def take_and_hand_back(guest):
    control.take(guest)
    control.hand_back(guest)


@pytest.mark.parametrize("change", [restart, take_and_hand_back, None])
def test_a_parked_call_runs_only_on_the_screen_that_it_was_meant_for(desk, change):
    desk.rules["open_app"].delete()
    desk.run(call("open_app", name="terminal"))
    if change:
        change(desk.guest)
    decide_approval(desk.approval(), "allow", by=desk.row.owner)
    desk.broker.drain()
    assert ("was not run" in desk.told()[0].text) == bool(change)
    assert len(desk.pids("xterm")) == (0 if change else 1)


def test_the_bot_keeps_off_the_desktop_while_its_owner_has_it(desk):
    desk.rule("allow", "browser")
    desk.rule("allow", "shell")
    control.take(desk.guest)
    for tool, arguments in {
        "screenshot": {},
        "grounded_click": {"target": "Save"},
        "type": {"text": "a"},
        "hotkey": {"keys": "a"},
        "scroll": {"direction": "up"},
        "drag": {"source": "a", "target": "b"},
        "open_app": {"name": "editor"},
        "switch_app": {"name": "editor"},
        "browser": {"action": "snapshot"},
    }.items():
        assert "taken control" in desk.fails(tool, **arguments)
    assert not desk.script.requests[-1].images and desk.vision_calls == 0
    desk.do("shell", command="true")
    control.hand_back(desk.guest)
    desk.do("screenshot")


def test_control_taken_while_a_target_is_sought_stops_the_click(desk, model):
    model.helper.then(lambda _: control.take(desk.guest) or MIDDLE)
    desk.sh("xdotool mousemove 1 2")
    assert "taken control" in desk.fails("grounded_click", target="the drawing")
    assert desk.sh("xdotool getmouselocation").startswith("x:1 y:2 ")


def test_no_picture_goes_to_the_vision_model_once_the_owner_has_control(desk, model):
    model.helper.then(lambda _: control.take(desk.guest) or Reply(text='{"found": false}'))
    assert "taken control" in desk.fails("grounded_click", target="the drawing")
    assert desk.vision_calls == 1
