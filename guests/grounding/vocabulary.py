"""The kinds of things on a screen, and the English that names them and their places."""

from typing import TypeVar

from guests.grounding.words import Words

T = TypeVar("T")
Kinds = frozenset[str]


def kinds(names: str) -> Kinds:
    return frozenset(names.split())


def table(rows: dict[str, T]) -> dict[Words, T]:
    """Give each of a row's comma-separated phrases its own entry."""
    return {tuple(p.split()): value for phrases, value in rows.items() for p in phrases.split(",")}


# A role that is not listed is a plain block.
KIND_OF_ROLE = table({
    "push button, button, push button menu": "button",
    "toggle button, switch": "toggle",
    "link": "link",
    "entry, textbox, searchbox, date editor": "field",
    "password text": "password",
    "spin button, spinbutton": "number",
    "combo box, combobox": "combo",
    "check box, checkbox": "checkbox",
    "radio button, radio": "radio",
    "slider": "slider",
    "terminal": "terminal",
    "page tab, tab": "tab",
    "menu": "menu",
    "menu item, menuitem, check menu item, radio menu item, option": "option",
    "list item, listitem, tree item, treeitem": "item",
    "table cell, cell, gridcell, row header, rowheader": "cell",
    "column header, table column header, columnheader": "header",
    "icon, image, img, canvas": "icon",
    "heading": "heading",
    "static, label, text, caption": "text",
    "table row, row": "row",
    "table, tree table, grid": "table",
    "list, list box, listbox, tree, layered pane": "list",
    "dialog, alertdialog, file chooser, color chooser, font chooser": "dialog",
    "alert, notification, info bar": "alert",
    "frame, window": "window",
    "document web, document": "page",
    "internal frame": "frame",
    "tool bar, toolbar": "toolbar",
    "menu bar, menubar": "menubar",
    "page tab list, tablist": "tabs",
    "status bar, statusbar": "statusbar",
    "form": "form",
    "region, group, grouping, tabpanel": "section",
    "article": "article",
    "navigation": "navigation",
    "banner, header": "banner",
    "contentinfo, footer": "footer",
    "complementary": "sidebar",
    "main": "main",
    "search": "search",
    "scroll bar, separator": "nothing",
})  # fmt: skip

TEXT_FIELDS = kinds("field textarea password number")
FIELDS = TEXT_FIELDS | kinds("combo slider")
CHOICES = kinds("checkbox radio")
BUTTONS = kinds("button toggle")
CONTROLS = FIELDS | CHOICES | BUTTONS | kinds("link tab menu option terminal")
TEXTS = kinds("text heading cell header")
# What is one of several alike, and is told from the others by what it says.
ITEMS = kinds("row item article")
SECTIONS = kinds("section block form article navigation sidebar search alert list table toolbar")
HOLDERS = SECTIONS | ITEMS | kinds(
    "line headers column dialog window page frame menu menubar tab tabs statusbar banner footer "
    "main combo"
)  # fmt: skip
CARDS = ITEMS | kinds("line block section")

# Words for what a row or a card stands for: "invoice 1042", "the Pro plan".
SUBJECTS = kinds(
    "order invoice ticket task product plan user customer contact account project file folder "
    "document message email post comment result record job issue event booking flight tier"
)
# And for what a section holds: "the Shipping address".
TOPICS = kinds("settings options details information info address")

ROLES: dict[Words, Kinds] = table({
    "button, push button, btn, icon button, cta button": BUTTONS,
    "link, hyperlink, text link": kinds("link"),
    "field, form field, input, input field, input box, entry field": FIELDS,
    "text field, textfield, text box, textbox, text input, text input field, text entry, edit box":
        TEXT_FIELDS | {"combo"},
    "box": FIELDS | CHOICES | kinds("section block"),
    "bar": kinds("field toolbar navigation banner alert"),
    "text area, textarea, editing area, editor area, editor, text editor, text editing area, "
    "document area, multiline field": kinds("textarea"),
    "password field, password box, password input": kinds("password"),
    "number field, number input, spin button, spin box, spinner, stepper": kinds("number"),
    "dropdown, dropdown menu, dropdown list, dropdown box, combo, combo box, combobox, select, "
    "select box, select menu, selector, picker, filter dropdown": kinds("combo opener"),
    "filter": kinds("combo opener field section"),
    "checkbox, check box, tick box, tickbox": kinds("checkbox"),
    "radio, radio button, radio option": kinds("radio"),
    "toggle, switch, toggle switch, toggle button, on off switch": kinds("toggle checkbox"),
    "slider": kinds("slider"),
    "terminal, terminal window, console, command line, command prompt": kinds("terminal"),
    "tab": kinds("tab section"),
    "menu": kinds("menu combo opener navigation menubar"),
    "menu button": kinds("opener menu"),
    "submenu, context menu, popup menu, open menu": kinds("menu"),
    "menu item, menu entry, menu option, command": kinds("option menu link"),
    "option, choice, setting": CHOICES | kinds("option item toggle menu"),
    "item, entry, list item, list entry, tree item":
        ITEMS | kinds("option menu cell icon link line block"),
    "entry": ITEMS | TEXT_FIELDS | kinds("option menu cell icon link line block"),
    "file, folder, directory, file icon, folder icon, attachment": kinds("cell icon item link row"),
    "icon, symbol": BUTTONS | kinds("icon link"),
    "image, picture, photo, logo, thumbnail, canvas": kinds("icon"),
    "question, faq question, accordion, expander, disclosure": kinds("toggle heading"),
    "chip, tag, pill, badge": BUTTONS | kinds("link"),
    "control, element, one": CONTROLS,
    "cell, table cell": kinds("cell"),
    "column header, column heading, header cell": kinds("header"),
    "table header, header row": kinds("headers header"),
    "heading, title, headline, section heading": kinds("heading header"),
    "header": kinds("banner heading header"),
    "text, label, word, words, caption": TEXTS,
    "row, table row, line": kinds("row item line"),
    "column": kinds("column section block"),
    "table, grid": kinds("table"),
    "list, list box, listbox, tree": kinds("list table section"),
    "card, tile, listing, article, " + ", ".join(SUBJECTS - {"file", "folder"}): CARDS,
    "section, group, fieldset, panel, pane, area, region, block, part, widget": SECTIONS,
    ", ".join(TOPICS): SECTIONS,
    "form": kinds("form section search"),
    "dialog, dialog box, dialog window, dialogue, modal, modal dialog, popup, pop up, prompt, "
    "confirmation dialog, confirm dialog, file chooser, file dialog": kinds("dialog"),
    "alert, notice, notification, warning": kinds("alert dialog section block line"),
    "banner": kinds("banner alert dialog section block line"),
    "window, app, application, program": kinds("window dialog"),
    "page, web page, webpage, site, website": kinds("page"),
    "frame, iframe, embedded frame": kinds("frame"),
    "toolbar, tool bar": kinds("toolbar"),
    "menu bar, menubar": kinds("menubar"),
    "tab bar, tab strip, tab list, tabs": kinds("tabs"),
    "status bar, statusbar": kinds("statusbar"),
    "navigation, nav, navbar, nav bar, navigation bar, navigation menu, nav menu":
        kinds("navigation"),
    "pagination, pagination bar, pagination controls, pager": kinds("pagination"),
    "page header, site header, top bar, header bar": kinds("banner"),
    "footer, page footer, site footer": kinds("footer"),
    "sidebar, side bar, side panel, side pane, aside": kinds("sidebar"),
    "main content, main area, main content area, content area, main section, main region":
        kinds("main"),
})  # fmt: skip
MAX_PHRASE = 4

# Between a role and a name: "the button labelled Save", "the field for the city".
NAMING = table({
    "labelled, labeled, labelled as, labeled as, named, called, titled, entitled, marked, reading, "
    "saying, showing, that says, which says, that reads, with text, with label, with name, "
    "with title, with placeholder, with placeholder text, with value, containing, for, to, with, "
    "with subject, next to, beside, to enable, to turn on, to choose, to select, to enter, "
    "for entering, to go to": True,
})  # fmt: skip

RELATIONS = table({
    "in, inside, inside of, within, on, from, of, at, and, and in": "in",
    "for, belonging to, that belongs to, associated with, corresponding to": "for",
    "with, containing, that contains, that has, showing, where, whose, about, by": "with",
    "labelled, labeled, named, called, titled, that says, that reads, with text, with label, "
    "with placeholder, with placeholder text, with value, set to, currently, currently set to, "
    "currently showing": "called",
    "next to, right next to, beside, near, alongside, adjacent to, in same row as, "
    "on same row as, on same line as": "beside",
    "under, underneath, beneath, below": "below",
    "above, over": "above",
    "left of, to left of, on left of": "left",
    "right of, to right of, on right of": "right",
    "after, following": "after",
    "before, preceding": "before",
    "between": "between",
    "closes, dismisses, to close, to dismiss": "closing",
    "outside, outside of, not in, not inside": "outside",
})  # fmt: skip
CLOSING = ("close",), ("dismiss",)
# Before a relation, these add nothing.
LINKING = kinds("that which is located found shown displayed just directly immediately")
VERBS = kinds("click press tap hit select choose pick open check tick uncheck untick toggle focus")

_COUNTING = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
ORDINALS = {word: n for n, word in enumerate(_COUNTING.split(), 1)} | {
    f"{n}{ending}": n for n in range(1, 100) for ending in ("st", "nd", "rd", "th")
}
FROM_THE_END = table({
    "last, final": -1,
    "penultimate, second last, second to last, next to last, second from last": -2,
    "third last, third to last, third from last": -3,
})  # fmt: skip

# Across and down: -1 is the left or the top, and 0 the middle.
Side = tuple[int | None, int | None]
SIDES: dict[Words, Side] = table({
    "top, upper, topmost, uppermost, highest, very top": (None, -1),
    "bottom, lower, bottommost, lowest, very bottom, end": (None, 1),
    "left, leftmost, left hand, far left": (-1, None),
    "right, rightmost, right hand, far right": (1, None),
    "top left, upper left": (-1, -1),
    "top right, upper right": (1, -1),
    "bottom left, lower left": (-1, 1),
    "bottom right, lower right": (1, 1),
    "middle, centre, center, central": (0, 0),
})  # fmt: skip
ROW_SIDES = SIDES | table({"start, beginning": SIDES["left",], "end": SIDES["right",]})
# In a name, these show that "the last page button" speaks of no order on the screen.
DIRECTIONS = kinds("first last next previous left right top bottom up down upper lower middle")

# A word, the states that bear it out, and whether the control must have one or must not.
STATES: dict[Words, tuple[Kinds, bool]] = table({
    "checked, ticked": (kinds("checked pressed"), True),
    "unchecked, unticked": (kinds("checked pressed"), False),
    "selected, current, highlighted": (kinds("selected checked pressed active"), True),
    "unselected": (kinds("selected checked pressed"), False),
    "active, focused, front": (kinds("active focused selected"), True),
    "disabled, greyed out, grayed out": (kinds("disabled"), True),
    "enabled": (kinds("disabled"), False),
    "expanded": (kinds("expanded"), True),
    "collapsed": (kinds("expanded"), False),
    "empty, blank": (kinds("filled"), False),
    "only, visible": (kinds("covered"), False),
})  # fmt: skip

COLOURS = kinds("red orange yellow green teal cyan blue purple magenta pink black white grey gray")
# Only a picture can choose by these, but they do not speak against a control that fits alone.
LOOKS = COLOURS | kinds("big large small little tiny wide round main primary")

# What people call a control that shows only a sign, or whose name nobody sees.
ALIASES: dict[Words, str] = table({
    "x": "close",
    "+": "plus",
    "-": "minus",
    "?": "help, question mark",
    "🗑": "trash, trash can, bin, delete",
    "✏, ✎": "pencil, edit",
    "⚙": "gear, cog, settings",
    "🔍": "magnifying glass, search",
    "☰": "hamburger, hamburger menu, menu",
    "🔔": "bell",
    "bookmark this tab": "star",
    "★, ☆, ⭐": "star",
    "⋮, ⋯": "more, three dots, three dots menu, three dot menu, kebab menu, overflow menu",
    "→, ›, »": "right arrow",
    "←, ‹, «": "left arrow",
    "back": "back arrow",
    "forward": "forward arrow",
    "new tab": "plus",
    "reload": "refresh",
    "parent folder": "up, up arrow",
    "folder location bar": "path, path bar, address bar, location bar",
    "address and search bar": "address bar, url bar, location bar, omnibox, url",
    "mousepad": "editor, text editor",
    "pcmanfm": "file manager, files",
    "chromium": "browser, chrome",
})  # fmt: skip
