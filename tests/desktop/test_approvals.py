"""A parked click records its control, and Allow clicks that control or nothing."""

from tests.desktop.test_pages import CANVAS
from tests.grounding.eyes import point_at_magenta
from tests.harness.standin import call
from turns.actions.approvals import decide_approval

BILLS = """<table id=bills>
<tr><td>Paper<td>$90<td><button onclick="hit('paper')">Pay</button>
<tr><td>Rent<td>$9,000<td><button onclick="hit('rent')">Pay</button></table>
<form><label>City <input value=Oslo></label><label>PIN <input type=password value=4417></label>
<label>Post <select><option>Slow</select></label><button>Order</button></form>
<a href="https://shop.test/terms">Terms</a>
<script>onkeydown = () => { bills.tBodies[0].append(bills.rows[0]); hit('swapped') }</script>"""


def park(desk, target):
    desk.run(call("grounded_click", target=target))
    return desk.approval()


def settle(desk, approval, decision="allow"):
    decide_approval(approval, decision, by=desk.owner)
    desk.broker.drain()
    return desk.told()[0]


def test_allow_clicks_the_control_that_was_shown_or_nothing(desk):
    desk.show(BILLS)
    desk.rules["grounded_click"].delete()
    approval = park(desk, "the first Pay button")
    assert approval.elements[0]["row"] == "Paper $90 Pay" and approval.picture
    assert 'Clicked button "Pay" in the row "Paper $90 Pay"' in settle(desk, approval).text
    approval = park(desk, "the first Pay button")
    desk.sh("xdotool key F8")
    desk.wait_for_hits("paper swapped")
    desk.wait_until_still()
    assert "changed while the call waited" in settle(desk, approval).text
    assert desk.hits() == "paper swapped"

    approval = park(desk, "the Order button")
    assert approval.elements[0]["fields"] == [["City", "Oslo"], ["Post", "Slow"]]
    settle(desk, approval, "deny")
    approval = park(desk, "the Terms link")
    assert approval.elements[0]["destination"] == "https://shop.test/terms"
    settle(desk, approval, "deny")
    assert park(desk, "the Pay button") is None and "2 controls fit" in desk.told()[0].text


def test_a_point_that_only_the_picture_showed_is_clicked_while_it_looks_the_same(desk, model):
    model.helper.then(point_at_magenta, point_at_magenta)
    desk.show(f"{CANVAS}<script>onkeydown = () => {{ pen.reset(); hit('wiped') }}</script>")
    desk.rules["grounded_click"].delete()
    assert not settle(desk, park(desk, "the magenta square")).is_error
    approval = park(desk, "the magenta square")
    desk.sh("xdotool key F8")
    desk.wait_for_hits("true wiped")
    desk.wait_until_still()
    assert settle(desk, approval).is_error and desk.vision_calls == 2
