"""Snapshots, references and what can be done with them."""

import re

from tests.browser.surfer import elsewhere

FORM = """<title>Order</title><h1>New order</h1><p>Ships in two days.</p>
<form onsubmit="log.textContent = 'sent ' + [...new FormData(this).values()]; return false">
<label>City <input name=city value=Oslo></label>
<label>Size <select name=size><option value=s>Small<option value=l>Large</select></label>
<label><input type=checkbox name=gift> Gift</label>
<button>Send</button></form><p id=log></p>"""


def test_a_form_is_read_filled_and_sent(surfer):
    page = surfer.opens(FORM)
    assert "Title: Order" in page and "Ships in two days." in page
    assert re.search(r'^ *- button "Send" \[ref=e\d+\]$', page, re.MULTILINE)
    send = surfer.ref("Send")
    surfer.does("fill", "City", text='Malmö 你好 😀 "<b>')
    assert "It has: Small, Large." in surfer.fails("select", "Size", text="Huge")
    surfer.does("select", "Size", text="large")
    assert 'checkbox "Gift" [checked]' in surfer.does("click", "Gift")
    assert surfer.ref("Send") == send
    assert "Unknown key" in surfer.fails("press", text="Hyperspace")
    assert 'sent Malmö 你好 😀 "<b>,l,on' in surfer.does("press", "City", text="enter")


def test_a_field_keeps_its_value_rather_than_take_one_that_it_would_change(surfer):
    surfer.opens(
        """<label>Due <input type=date value=2027-01-02></label>
        <label>Level <input type=range max=10 value=3></label>
        <label>Code <input maxlength=4 value=AB></label>"""
    )
    assert "like 2027-03-31" in surfer.fails("fill", "Due", text="4 March")
    assert "from 0 to 10" in surfer.fails("fill", "Level", text="11")
    assert "at most 4" in surfer.fails("fill", "Code", text="ABCDE")
    assert "Nothing on the page changed" in surfer.does("press", "Code", text="ctrl + Page_Down")
    surfer.does("fill", "Level", text="7")
    surfer.does("fill", "Due", text="2027-03-04")
    assert re.findall(r"\]: (.+)", surfer.does("snapshot"))[-3:] == ["2027-03-04", "7", "AB"]


def test_a_reference_is_stale_once_its_element_changes_or_its_page_goes(surfer):
    html = """<button onclick="this.textContent = 'Delete all'; log.append('+')">Archive</button>
    <button onclick="this.remove()">Hide</button><p id=log>clicks</p>"""
    surfer.opens(html)
    archive, hide = surfer.ref("Archive"), surfer.ref("Hide")
    surfer.does("click", ref=archive)
    assert "is stale" in surfer.fails("click", ref=archive)
    assert surfer.does("click", ref=hide).endswith('Gone:\n- button "Hide"')
    assert "clicks+\n" in surfer.does("snapshot") + "\n"
    assert "is stale" in surfer.fails("click", ref=hide)
    delete = surfer.ref("Delete all")
    surfer.opens(html)
    for ref in (archive, delete, "e99999999", "css=button"):
        assert "is stale" in surfer.fails("click", ref=ref)
    assert "clicks+" not in surfer.does("snapshot")


def test_an_element_that_a_person_could_not_use_is_left_alone(surfer):
    surfer.opens(
        """<button disabled>Pay</button><label>Total <input readonly value=9></label>
        <label>Post <select><option>Slow<option disabled>Fast</select></label>
        <p style="position:relative"><button onclick="document.title = 'hit'">Under</button>
        <span style="position:absolute;inset:0"></span></p>"""
    )
    assert "disabled" in surfer.fails("click", "Pay")
    assert "read-only" in surfer.fails("fill", "Total", text="1")
    assert "option is disabled" in surfer.fails("select", "Post", text="Fast")
    assert "covers the element" in surfer.fails("click", "Under")
    assert "Title: hit" not in surfer.does("snapshot")


def test_a_checkbox_that_the_page_draws_itself_is_clicked_by_its_label(surfer):
    surfer.opens(
        """<input type=checkbox id=agree style="position:absolute;z-index:-1;opacity:0">
        <label for=agree style="display:block;padding:9px">I agree</label>"""
    )
    assert '"I agree" [checked]' in surfer.does("click", "I agree")


def test_frames_of_any_origin_and_shadow_roots_are_part_of_the_page(surfer):
    def button(name):
        return f"<button onclick=\"this.after('{name} was hit')\">{name}</button>"

    inner = surfer.publish(button("Inner"))
    foreign = elsewhere(surfer.publish(f"{button('Foreign')}<iframe src={inner}></iframe>"))
    surfer.opens(
        f"""<iframe src={foreign} width=600 height=300></iframe>
        <iframe srcdoc="{button("Inline").replace('"', "&quot;")}"></iframe>
        <div><template shadowrootmode=open>{button("Shadow")}</template></div>"""
    )
    for name in ("Foreign", "Inner", "Inline", "Shadow"):
        assert f"{name} was hit" in surfer.does("click", name)


def test_a_dialog_gets_cancel_unless_the_call_accepts_it(surfer):
    surfer.opens(
        """<button onclick="log.append(' sure=' + confirm('Really?'))">Ask</button>
        <button onclick="alert('Careful'); log.append(' name=' + prompt('Who?'))">Name</button>
        <script>onbeforeunload = event => event.preventDefault()</script><p id=log></p>"""
    )
    refused = surfer.does("click", "Ask")
    assert '"Really?", and got Cancel' in refused and "sure=false" in refused
    assert "sure=true" in surfer.does("click", "Ask", accept_dialog=True)
    named = surfer.does("click", "Name", dialog_text="Åsa")
    assert 'an alert: "Careful"' in named and "name=Åsa" in named
    left = surfer.opens("<script>alert('Welcome')</script>Arrived")
    assert "unsaved changes" in left and "Welcome" in left and "Arrived" in left


def test_a_link_opens_a_tab_that_can_be_left_and_closed(surfer):
    terms = surfer.publish("<title>Terms</title>Small print")
    surfer.opens(f"<title>Shop</title><a href={terms} target=_blank>Read</a>")
    read = surfer.ref("Read")
    assert "Small print" in surfer.does("click", ref=read)
    assert "another tab" in surfer.fails("click", ref=read)
    tabs = {title: tab for tab, title in re.findall(r"- (\w+): (\w+) <", surfer.does("tabs"))}
    assert "Title: Shop" in surfer.does("switch_tab", tab=tabs["Shop"])
    assert "Terms" not in surfer.does("close_tab", tab=tabs["Terms"])
    assert "No tab" in surfer.fails("switch_tab", tab=tabs["Terms"])
    assert "about:blank" in surfer.does("close_tab")


def test_back_and_forward_follow_a_tabs_history(surfer):
    second = surfer.publish("Second page")
    surfer.does("new_tab", url=surfer.publish(f"First page <a href={second}>Next</a>"))
    assert "Second page" in surfer.does("click", "Next")
    assert "First page" in surfer.does("back")
    assert "Second page" in surfer.does("forward")
    assert "no later page" in surfer.fails("forward")
    surfer.does("close_tab")


def test_a_click_waits_for_what_it_fetches_and_a_hover_opens_a_menu(surfer):
    stock = surfer.site.put("/stock", b"12 in stock")
    surfer.opens(
        f"""<style>nav:not(:hover) a {{ display: none }}</style>
        <nav><button>Menu</button>
        <a href=# onclick="fetch('{stock}').then(r => r.text()).then(t => log.append(t))">Check</a>
        </nav><p id=log></p>"""
    )
    assert "Check" not in surfer.page
    surfer.does("hover", "Menu")
    assert "12 in stock" in surfer.does("click", "Check")
