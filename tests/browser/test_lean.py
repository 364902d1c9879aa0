"""Results that are short, and that say what went wrong."""

import re

from tests.browser.surfer import browser, elsewhere
from tests.harness.standin import together

LINKS = "".join(f"<li><a href=/s{n}>Section {n}</a>" for n in range(200))


def test_the_main_content_comes_first_and_long_navigation_is_folded(surfer):
    page = surfer.opens(
        f"""<nav><input aria-label=Search><ul>{LINKS}</ul></nav><div><ul>{LINKS}</ul></div>
        <main><h1>Orders</h1><p>Two are <b>open</b> now.</p><table>
        <tr><td>Ana<td>12<td><button onclick="this.parentNode.append('Paid')">Pay</button>
        <tr><td>Bo<td>90<td><button onclick="this.parentNode.append('Paid')">Pay</button></table>
        <div id=more>More</div><script>more.addEventListener('click', () => {{}})</script></main>"""
    )
    assert len(page) < 1500 and page.index("Orders") < page.index('textbox "Search"')
    assert "- text: Two are open now.\n" in page and "Section 100" not in page
    assert not re.search(r"(heading|row|text)\b.*\[ref=", page) and surfer.ref("More")
    changed = surfer.does("click", ref=re.findall(r'"Pay" \[ref=(\w+)', page)[1])
    assert "Paid" in changed and "Bo | 90" in changed and "Ana" not in changed
    scoped = surfer.does("snapshot", ref=re.search(r"navigation \[ref=(\w+)", page)[1])
    assert '"Section 100"' in scoped and "/url: /s100" in scoped and "Orders" not in scoped


def test_script_errors_and_failed_requests_are_reported_once_and_without_passwords(surfer):
    surfer.opens(
        """<input type=password id=word value=swordfish>
        <button onclick="console.log('Sending', {word: word.value}); placeOrder()">Order</button>
        <button onclick="fetch('/absent?token=abc')">Check</button>"""
    )
    assert "Script error: ReferenceError: placeOrder is not" in surfer.does("click", "Order")
    checked = surfer.does("click", "Check")
    assert re.search("Request failed: .*/absent: .*404", checked) and "placeOrder" not in checked
    log = surfer.does("console")
    assert "console.log: Sending {word: [hidden]}" in log and "placeOrder" in log
    abroad = elsewhere(surfer.publish("<script>throw Error('Balance 42')</script>"))
    surfer.opens(f"<a href={abroad}>Bank</a>")
    assert "Balance" not in surfer.does("click", "Bank")
    assert "Balance 42" in surfer.does("console")


def test_an_editor_is_a_textbox_and_a_list_takes_several_options(surfer):
    page = surfer.opens(
        """<div id=note contenteditable><p><br></p></div>
        <select multiple id=tags aria-label=Tags><option>Red<option>Green<option>Blue</select>
        <select aria-label=Size><option>S<option>L</select><p id=log></p>
        <button onclick="log.append([note.role, ...[...tags.selectedOptions].map(o => o.text)])">
        Save</button>"""
    )
    surfer.does("fill", ref=re.search(r"textbox \[ref=(\w+)", page)[1], text="Tuesday suits")
    assert "]: Tuesday suits" in surfer.does("select", "Tags", options=["red", "Blue"])
    assert "exactly one" in surfer.fails("select", "Size", options=["S", "L"])
    wrong = browser("select", ref=surfer.ref("Tags"), options=["Green", "Pink"])
    surfer.run(together(wrong, browser("click", ref=surfer.ref("Save")), browser("snapshot")))
    assert [result.is_error for result in surfer.told()] == [True, True, False]
    assert "text: ,Red,Blue" in surfer.does("click", "Save")


def test_navigation_that_the_next_page_repeats_is_folded_until_it_is_asked_for(surfer):
    menu = "".join(f"<a href=/m{n}>Menu {n}</a> | " for n in range(8))
    second = surfer.publish(f"<nav>{menu}</nav><main>Second</main>")
    assert "|" not in surfer.opens(f"<nav>{menu}</nav><main><a href={second}>Next</a></main>")
    arrived = surfer.does("click", "Next")
    assert "Second" in arrived and "Menu 3" not in arrived
    assert "Menu 3" in surfer.does("snapshot", ref=re.search(r"with ref (\w+)", arrived)[1])
