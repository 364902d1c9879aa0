"""The desktop tools, on the editor, the file manager and the terminal."""

import pytest

from guests import files
from tests.harness.messages_rules import open_image
from tests.harness.waiting import until
from turns.secrets import vault

WORLD = "Čech 你好 Привет مرحبا 😀 e\u0301 ß"
ASCII = "".join(map(chr, range(33, 127)))
SECRET = "pä$$ wörd-7731"


def test_a_screenshot_reaches_the_model_as_a_picture(desk):
    assert "art_" in desk.do("screenshot")
    assert open_image(desk.script.requests[-1].images[-1]).size == (1280, 800)


def test_a_document_is_typed_and_saved_with_no_vision_call(desk):
    assert "Mousepad" in desk.do("open_app", name="editor")
    desk.do("type", text=f"{WORLD}\r\n\tindented\n")
    desk.do("type", text=ASCII)
    desk.click("the File menu")
    desk.click("Save As")
    desk.wait_for_title("Save As")
    assert "not one clear target" in desk.fails("grounded_click", target="the Document menu")
    desk.model.helper.requests.clear()
    desk.do("type", target="the Name field in the dialog", text="~/letter.txt", clear=True)
    desk.click("the Save button in the dialog")
    desk.wait_for_file("letter.txt", f"{WORLD}\n\tindented\n{ASCII}")
    assert desk.vision_calls == 0


def test_a_message_box_is_a_dialog_named_by_its_title(desk):
    name = desk.edit()
    desk.do("type", text="kept")
    desk.do("hotkey", keys="ctrl+w")
    desk.wait_for_title("Save Changes")
    desk.click("the Save button in the Save Changes dialog")
    desk.wait_for_file(name, "kept")


def test_the_longest_text_replaces_a_document(desk):
    name, text = desk.edit("old words"), ("你好" * 24 + "!\n") * 1999 + "end"
    desk.do("type", target="the text area", text=text, clear=True)
    desk.do("hotkey", keys="Ctrl+S")
    desk.wait_for_file(name, text)


def test_the_terminal_takes_any_text(desk):
    desk.do("open_app", name="terminal")
    desk.do("type", text="half a comm")
    desk.do("type", target="the terminal", text=f"echo '{WORLD}' > said", clear=True, enter=True)
    desk.wait_for_file("said", WORLD)
    assert desk.vision_calls == 0


@pytest.mark.parametrize("program", ["editor", "terminal"])
def test_a_secret_is_typed_unseen_and_left_on_no_clipboard(desk, program):
    vault.store_secret(desk.row, "PASSWORD", SECRET)
    desk.sh("printf kept | xclip -selection clipboard >/dev/null 2>&1")
    if program == "editor":
        name = desk.edit()
        desk.do("type", secret="PASSWORD")
        desk.do("hotkey", keys="ctrl+s")
    else:
        name = "entered"
        desk.do("open_app", name="terminal")
        desk.do("type", text='read -rs word; echo "$word" > entered', enter=True)
        desk.do("type", secret="PASSWORD", enter=True)
    desk.wait_for_file(name, SECRET)
    assert desk.sh("xclip -out -selection clipboard") == "kept"
    assert "7731" not in desk.sh("xclip -out -selection primary; xprop -root")
    assert not any("7731" in request.text for request in desk.script.requests)


def test_a_secret_that_is_missing_or_bound_to_a_site_is_not_typed(desk):
    vault.store_secret(desk.row, "BANK", SECRET, origins=["https://bank.example"])
    desk.edit()
    assert "no secret named OTHER" in desk.fails("type", secret="OTHER")
    assert "bank.example" in desk.fails("type", secret="BANK")
    assert not desk.title().startswith("*")


def test_windows_are_switched_by_title_or_by_program(desk):
    name = desk.edit()
    desk.do("open_app", name="xterm")
    assert name in desk.do("switch_app", name=name.upper())
    assert name in desk.title()
    desk.sh("xdotool getactivewindow windowminimize --sync")
    assert name in desk.do("switch_app", name="the text editor")
    desk.do("switch_app", name="terminal")
    assert desk.title() == "Terminal"
    assert '"Terminal" (xterm)' in desk.fails("switch_app", name="spreadsheet")


def test_a_file_is_dragged_into_a_folder_and_the_folder_opened(desk):
    desk.sh("mkdir -p work/Archive; echo hello > work/report.txt")
    desk.do("open_app", name="~/work")
    desk.do("drag", source="the file report.txt", target="the Archive folder")
    desk.wait_for_file("work/Archive/report.txt", "hello")
    desk.click("the Archive folder", count=2)
    desk.wait_for_title("Archive")
    desk.click("report.txt", button="right")
    desk.click("Rename in the context menu")
    desk.wait_for_title("Rename")
    assert desk.vision_calls == 0


def test_the_file_managers_open_menus_are_read_and_its_closed_ones_are_not(desk):
    desk.do("open_app", name="files")
    desk.click("the View menu")
    desk.click("Sort Files")
    desk.click("By Size")
    desk.click("the Edit menu")
    assert desk.vision_calls == 0
    desk.fails("grounded_click", target="Reload Folder")
    desk.click("Preferences")
    desk.wait_for_title("Preferences")


def test_a_control_under_another_window_is_not_clicked(desk):
    desk.edit()
    desk.do("open_app", name="terminal")
    desk.do("hotkey", keys="super+Up")
    until(lambda: "MAXIMIZED" in desk.sh("xprop -id $(xdotool getactivewindow)"), "a full window")
    desk.fails("grounded_click", target="the Document menu")
    desk.do("switch_app", name="editor")
    desk.click("the Document menu")


@pytest.mark.parametrize("name", ["xterm -e touch opened", "$(touch opened)", "nosuch.txt", "true"])
def test_open_app_runs_no_command_and_says_when_nothing_opened(desk, name):
    assert name in desk.fails("open_app", name=name)
    assert "opened" not in [entry.name for entry in files.listing(desk.guest, "")]


def test_an_unknown_key_presses_nothing(desk):
    desk.edit()
    for keys in "a Banana", "ctrl+", "a --window", "a sleep":
        assert "no key named" in desk.fails("hotkey", keys=keys)
    assert "control character" in desk.fails("type", text="a\x1b")
    assert "either text or secret" in desk.fails("type")
    assert not desk.title().startswith("*")
    desk.do("hotkey", keys="a")
    desk.wait_for_title("*")
