"""A parked call records its element, and Allow acts on that element or on nothing."""

import io
import json
import re

from PIL import Image, ImageColor

from guests.desktop.elements import MARK_COLOUR
from tests.browser.surfer import browser
from tests.harness.waiting import until


def park(surfer, action, **arguments):
    rule = surfer.rule("ask", "browser", match={"action": action})
    turn = surfer.start(browser(action, **arguments))
    approval = surfer.approval()
    surfer.api.ask("DELETE", f"/rules/{rule['id']}/")
    return turn, approval


def settle(surfer, turn, approval, decision="allow"):
    surfer.decide(approval, decision)
    surfer.finish(turn)
    return surfer.told()[0]


def test_a_twin_is_named_by_its_row_and_is_not_clicked_once_that_changes(surfer, site):
    price = site.put("/price", b"$90")
    page = surfer.opens(
        f"""<p style="height:1500px"></p><div>Rent $9,000 <button>Pay</button></div>
        <div>Paper <span id=cost>$90</span> <button onclick="log.append('paid;')">Pay</button></div>
        <p id=log></p><script>setInterval(async () => {{
          cost.textContent = await (await fetch('{price}')).text();
          if (cost.textContent != '$90') fetch('/raised');
        }}, 300)</script>"""
    )
    pay = re.findall(r'"Pay" \[ref=(\w+)', page)[1]
    turn, approval = park(surfer, "click", ref=pay)
    assert approval["elements"][0]["row"] == "Paper $90 Pay" and approval["facts"]["outside"]
    png = surfer.api.http.get(f"/artifacts/{approval['picture']}/").content
    colours = {colour for _, colour in Image.open(io.BytesIO(png)).getcolors(2**24)}
    assert ImageColor.getrgb(MARK_COLOUR) in colours
    named = 'button "Pay" in the row "Paper $90 Pay"'
    assert f"Clicked {named}." in settle(surfer, turn, approval).text
    assert surfer.api.all(f"/turns/{turn}/calls/")[0]["element"] == named

    turn, approval = park(surfer, "click", ref=pay)
    site.put("/price", b"$900")
    until(lambda: any(visit.path == "/raised" for visit in site.visits), "the new price")
    assert "Nothing was done" in settle(surfer, turn, approval).text
    assert surfer.does("snapshot").count("paid;") == 1


def test_a_form_is_recorded_with_its_values_and_a_link_with_its_destination(surfer, site):
    surfer.store("CARD", "4111-1111-2222")
    surfer.opens(
        """<form><p>Total 12 EUR</p><label>City <input></label><label>Card <input></label>
        <label>Word <input type=password value=swordfish></label><label>Fax <input></label>
        <label>Post <select><option>Slow</select></label><input type=submit value=Order></form>
        <a href="/terms?v=2"><b>Terms</b></a>"""
    )
    surfer.does("fill", "Card", secret="CARD")
    surfer.does("fill", "City", text="Malmö")
    filled = [["City", "Malmö"], ["Card", "[hidden]"], ["Word", "[hidden]"], ["Post", "Slow"]]
    asked = [
        ("press", {"text": "Enter"}, {"role": "textbox", "name": "City", "fields": filled}),
        ("click", {"ref": surfer.ref("Order")}, {"form": "Total 12 EUR", "fields": filled}),
        ("click", {"ref": surfer.ref("Terms")}, {"destination": f"{site.url}/terms?v=2"}),
    ]
    for action, arguments, expected in asked:
        turn, approval = park(surfer, action, **arguments)
        assert approval["elements"][0].items() >= expected.items()
        assert not re.search("swordfish|4111-", json.dumps(approval))
        settle(surfer, turn, approval, "deny")
    surfer.rule("ask", "browser", match={"action": "click"})
    assert "is stale" in surfer.fails("click", ref="e99999999")
