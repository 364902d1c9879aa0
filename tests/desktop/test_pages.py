"""The desktop tools, on pages in Chromium."""

import pytest

from guests.agent.desktop import protocol
from guests.browser import places
from policy.plumbing.waiting import never
from tests.desktop.test_programs import WORLD
from tests.grounding.eyes import point_at_magenta
from tests.harness.standin import Reply
from tests.harness.waiting import until
from turns.secrets import vault

TWINS = """
<fieldset><legend>Billing</legend><button onclick="hit('billing')">Edit</button></fieldset>
<fieldset><legend>Shipping</legend><button onclick="hit('shipping')">Edit</button></fieldset>
<button disabled>Pay</button>"""
CANVAS = """<canvas id=c width=700 height=400></canvas><script>
const pen = c.getContext('2d'); pen.fillStyle = '#f0f'; pen.fillRect(640, 350, 20, 20);
c.onclick = e => hit(Math.abs(e.offsetX - 650) < 10 && Math.abs(e.offsetY - 360) < 10)</script>"""


def test_fields_take_any_text_and_a_secret(desk):
    vault.store_secret(desk.row, "PIN", "plain-4417")
    desk.show("""<form onsubmit="hit(city.value + '|' + pin.value); return false">
        <label>City <input id=city value=old></label>
        <label>PIN <input id=pin type=password></label><button>Send</button></form>""")
    desk.do("type", target="the City field", text=WORLD, clear=True)
    desk.do("type", target="the PIN field", secret="PIN", enter=True)
    desk.wait_for_hits(f"{WORLD}|plain-4417")
    # The page has put the secret in its title, which this result quotes.
    assert "|" in desk.do("switch_app", name="browser")
    assert not any("4417" in request.text for request in desk.script.requests)
    assert desk.vision_calls == 0


def test_the_browsers_own_controls_are_found_on_a_blank_tab(desk):
    desk.show(TWINS)
    desk.click("the browser's New Tab button")
    until(lambda: desk.page not in desk.title(), "the new tab")
    page = f"file:///home/bot/{desk.page}.html"
    desk.do("type", target="the address bar", text=page, clear=True, enter=True)
    desk.wait_for_title(desk.page)
    assert desk.vision_calls == 0


def test_only_a_clear_target_is_clicked(desk):
    desk.show(TWINS)
    told = desk.fails("grounded_click", target="the Edit button")
    assert "Billing" in told and "Shipping" in told
    assert "disabled" in desk.fails("grounded_click", target="the Pay button")
    assert desk.vision_calls == 0
    assert 'button "Edit"' in desk.fails("grounded_click", target="the Edit draft button")
    assert desk.vision_calls == 3
    desk.click("the Edit button in the Shipping section")
    desk.wait_for_hits("shipping")


def test_a_covered_control_is_not_clicked_and_does_not_rival_its_twin(desk):
    desk.show("""<button onclick="hit('under')">Save</button>
        <button onclick="hit('delete')">Delete</button>
        <div onclick="hit('veil')" style="position:fixed; inset:0; background:#0006"></div>
        <div style="position:fixed; inset:30%; background:white">
        <button onclick="hit('over')">Save</button></div>""")
    assert 'button "Delete"' not in desk.fails("grounded_click", target="the Delete button")
    desk.click("the Save button")
    desk.wait_for_hits("over")


def test_a_control_out_of_view_is_reached_by_scrolling_its_list(desk):
    desk.show("""<section aria-label=Terms style="height:150px; width:300px; overflow:auto">
        <p style="height:500px">Read on.</p><button onclick="hit('agreed')">Agree</button>
        </section><p style="height:1200px"></p><button onclick="hit('end')">Finish</button>""")
    assert "off the screen" in desk.fails("grounded_click", target="the Agree button")
    assert "Scroll down" in desk.fails("grounded_click", target="the Finish button")
    assert desk.vision_calls == 0
    desk.do("scroll", direction="down", target="the Terms section", amount=4)
    desk.click("the Agree button")
    desk.do("scroll", direction="down", amount=15)
    desk.click("the Finish button")
    desk.wait_for_hits("agreed end")


def test_buttons_counts_dropdowns_and_drags_reach_the_page(desk):
    desk.show("""<button ondblclick="hit('double')" oncontextmenu="hit('right'); return false">
        Photo</button> <label>Size <select onchange="hit(value)"><option>Small<option>Large
        </select></label> <p draggable=true style="width:99px">Invoice</p>
        <section aria-label=Done style="height:150px; border:solid" ondragover="return false"
        ondrop="hit('dropped'); return false"><h2>Done</h2></section>""")
    desk.click("the Photo button", count=2)
    desk.click("the Photo button", button="right")
    desk.click("the Size dropdown")
    desk.click("the Large option")
    desk.do("drag", source="Invoice", target="the Done section")
    desk.wait_for_hits("double right Large dropped")
    assert desk.vision_calls == 0


@pytest.mark.parametrize("first", ["It is over there.", '{"found": true, "x": 5000, "y": 9}'])
def test_a_canvas_is_clicked_only_where_the_vision_model_clearly_says(desk, model, first):
    model.helper.then(Reply(text=first), point_at_magenta)
    desk.show(CANVAS)
    assert "vision model" in desk.fails("grounded_click", target="the magenta square")
    desk.click("the magenta square")
    desk.wait_for_hits("true")


def test_a_page_of_50000_elements_costs_one_call_at_most(desk):
    desk.show("""<button onclick="hit('top')">Archive</button><script>
        document.write(Array.from({length: 50000}, (_, n) => `<p>Line ${n}</p>`).join(''))
        </script>""")
    result = desk.call("grounded_click", target="the Archive button")
    if result.is_error:
        assert "too many elements" in result.text or "not responding" in result.text
    until(lambda: desk.hits() == ("" if result.is_error else "top"), "the page to agree")
    assert "art_" in desk.do("screenshot")


def test_a_call_aimed_at_chromium_is_judged_by_its_page(desk):
    desk.show(TWINS)
    desk.rule("deny", "browser", match={"origin": "file://"})
    assert "denied" in desk.fails("grounded_click", target="the first Edit button")
    assert "denied" in desk.fails("hotkey", keys="Tab Return")
    assert "denied" in desk.fails("open_app", name=f"file:///home/bot/{desk.page}.html")
    # The page is still in view behind the editor.
    desk.edit()
    desk.do("type", text="Notes")
    desk.click("the Search menu")
    desk.do("hotkey", keys="Escape")
    desk.do("switch_app", name="browser")
    assert desk.hits() == ""


def test_a_page_is_outside_unless_the_guest_serves_it(desk):
    def is_outside(*origins):
        return places.any_outside(desk.guest, never, origins)

    assert not is_outside("file://", "about:blank", f"http://localhost:{protocol.PORT}")
    assert is_outside("http://localhost:8765") and is_outside("file://", "https://shop.test")


def test_a_paste_is_waited_for_and_text_that_a_field_drops_is_reported(desk):
    # Like a busy machine, the page lets a second go by before it reads the clipboard.
    desk.show("""<form onsubmit="hit(city.value); return false"><button>Send</button>
        <label>City <input id=city></label><label>Code <input maxlength=4></label></form><script>
        onpaste = () => { for (const end = Date.now() + 1500; Date.now() < end; ); }</script>""")
    desk.do("type", target="the City field", text=WORLD, enter=True)
    desk.wait_for_hits(WORLD)
    told = desk.fails("type", target="the Code field", text="ABCDEF", enter=True)
    assert "does not hold all of it" in told and desk.hits() == WORLD
