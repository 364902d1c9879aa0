from guests.browser.hiding import Hider
from guests.browser.outline import Node
from guests.browser.snapshots import Snapshot


def test_a_paged_snapshot_says_how_to_ask_for_the_next_page_of_the_same_thing():
    rows = [Node("text", f"Order {number}") for number in range(40)]
    snapshot = Snapshot("page", [Node("table", children=rows, ref="e7")], Hider(str), 300)
    assert snapshot.whole().endswith("snapshot with page 2.")
    assert snapshot.part("e7", 1).endswith("snapshot with ref e7 and page 2.")
