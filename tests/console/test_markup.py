import re
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botsite.console.diffs import diff
from botsite.console.markup import Attached, markdown, revealed


@pytest.mark.parametrize(
    "text",
    [
        "[a](javascript:alert(1))",
        "[a](JaVaScRiPt&#58;alert(1))",
        "[a](data:text/html,x)",
        "[a](/api/v1/me/)",
        "[a](//example.com)",
        "![a](data:image/png;base64,AAAA)",
        "<a href='example.com'>",
        "setup.py and notes.md",
    ],
)
def test_only_a_whole_web_address_becomes_a_link(text):
    assert not re.search(r"<img|<a [^>]*href", markdown(text))


@pytest.mark.parametrize(
    "text",
    [
        "Delete __init__.py, or __main__?",
        "_config_.yml",
        "src/*.py, lib/*.js",
        "**/build/** and src/*/tests/*",
        "2*3*4 and 2**3 + 4**5",
        r"\\server\share and a\.b",
    ],
)
def test_a_name_a_pattern_or_a_path_keeps_every_character(text):
    assert markdown(text) == f"<p>{text}</p>\n"


def test_emphasis_and_its_escapes_still_work():
    html = markdown(r"_a_, *b*, **c**/**d**, **/etc/hosts**. \*e\*")
    assert re.findall(r"<(?:em|strong)>([^<]*)", html) == ["a", "b", "c", "d", "/etc/hosts"]
    assert "*e*" in html


def test_a_picture_shows_only_if_it_is_attached():
    url = f"/api/v1/files/{uuid.uuid4()}/"
    files = (Attached("my chart.png", url, is_picture=True),)
    assert f'<img src="{url}" alt="c">' in markdown("![c](~/out/my%20chart.png)", files)
    assert f'<a href="{url}" download' in markdown("[c](<my chart.png>)", files)
    assert "<img" not in markdown("![c](https://example.com/my%20chart.png)", files)
    assert markdown("![c](other.png)", files) == "<p>c (other.png, not attached)</p>\n"


def test_a_link_opens_apart_from_the_console():
    html = markdown("See https://example.com/a.")
    assert 'href="https://example.com/a"' in html and "noopener noreferrer" in html


@pytest.mark.parametrize("character", "\u202e\u2066\u200b\ufeff\r\x1b\xa0\u3164\ufe0f\U000e0041")
def test_a_hidden_character_is_shown_by_its_code(character):
    html = revealed(f"a{character}b")
    assert character not in html and f">U+{ord(character):04X}<" in html


def test_ordinary_text_in_any_script_is_left_alone():
    text = "naïve 日本語 שלום 🙂\n\tend"
    assert revealed(text) == text


@given(*[st.lists(st.sampled_from(["a", "-- b", "++", "@@", "\r", "\x0c", ""]))] * 2)
def test_a_diff_leaves_out_no_line_of_either_text(old, new):
    lines = diff(*("".join(f"{line}\n" for line in text) for text in (old, new)))
    if old != new:
        assert [line.text for line in lines if line.sign in " -"] == old
        assert [line.text for line in lines if line.sign in " +"] == new
