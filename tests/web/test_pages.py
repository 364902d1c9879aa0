import io

import pypdf
import pytest

from turns.web import pages
from turns.web.http import WebError

PDF = b"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 200 200] /Contents 4 0 R
  /Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>>> endobj
4 0 obj <</Length 39>> stream
BT /F 12 Tf 20 100 Td (High tide) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
startxref
0
%%EOF
"""


@pytest.fixture
def read(site):
    def read(body, media_type="text/html", status=200):
        headers = {"Content-Type": media_type} if media_type else {}
        return pages.fetch(site.put("/page", body, status, headers)).text

    return read


def test_a_page_keeps_its_title_text_tables_and_links_and_loses_its_code(read, site):
    text = read(
        b"<!doctype html><title>Tides</title><script>hidden()</script><style>p{}</style>"
        b'<h1>Harbour</h1><p>See <a href="/week">the week</a> for more_than a day.</p>'
        b"<table><tr><th>Day<th>Height<tr><td>Monday<td>4.2</table>"
    )
    for part in ("Tides", "Harbour", f"{site.url}/week", "more_than", "Monday | 4.2"):
        assert part in text
    assert "hidden" not in text and "p{}" not in text


@pytest.mark.parametrize(
    "page",
    [
        b"<script>a()</script><main>Noon.</main>",
        b"<body></body></html><p>Noon.",
        b"<font>" * 1500 + b"Noon.",
        b'<p style="margin-top: auto; margin-left: 9999999999px">Noon.<ol><li value="x">',
        b'<table><tr><td colspan="999999999">Noon.',
        b'<a href="http://[">Noon.</a>',
        b"<p>\0\x0b<a href='/\x01'>Noon.</a>",
    ],
    ids=lambda page: page[:12].decode(),
)
def test_untidy_markup_loses_no_text(read, page):
    assert "Noon." in read(page)


def test_what_a_browser_shows_apart_stays_apart(read):
    text = read(
        b"<section>1</section><section>2</section><dl><dt>3<dd>4</dl>5<hr>6"
        b"<details><summary>7</summary>8</details><select><option>9<option>10</select>"
        b"<button>11</button><button>12</button><table><caption>13</caption><tr><td>14</table>"
    )
    assert text.split() == [str(number) for number in range(1, 15)]


def test_preformatted_text_keeps_its_spaces_and_a_picture_its_description(read):
    text = read(b'<pre>a    4\n  b  5</pre><img src="tick.png" alt="In stock">')
    assert text == "a    4\n  b  5\n[In stock]"


def test_a_page_that_is_only_a_list_of_links_keeps_them(read, site):
    items = "".join(f'<li><a href="/{n}">Report {n}</a></li>' for n in range(40))
    text = read(f"<body><p>Our reports, newest first.</p><ul>{items}</ul></body>".encode())
    assert "Report 39" in text and f"{site.url}/39" in text


@pytest.mark.parametrize(
    ("word", "encoding", "head", "media_type"),
    [
        ("Прилив", "koi8-r", "", "text/html; charset=KOI8-R"),
        ("満潮", "shift_jis", '<meta charset="Shift_JIS">', "text/html"),
        ("“marée”", "cp1252", '<meta charset="utf-8">', "text/html; charset=iso-8859-1"),
        ("marée", "utf-16", "", "text/html"),
        ("marée", "utf-8", "", "text/html; charset=nonsense"),
        ("marée", "latin-1", '<?xml version="1.0" encoding="latin-1"?>', "application/xhtml+xml"),
        ("marée", "latin-1", "", "text/plain; charset=latin-1"),
        ("Прилив", "koi8-r", '<?xml version="1.0" encoding="koi8-r"?>', "application/rss+xml"),
        ("満潮", "iso-2022-jp", "", "text/plain; charset=iso-2022-jp"),
        ("marée", "utf-16", "", "text/csv"),
        ("marée", "utf-8", 'Write <meta charset="koi8-r"> first.', "text/plain"),
    ],
)
def test_a_declared_encoding_is_honoured(read, word, encoding, head, media_type):
    assert word in read(f"{head}<p>{word}</p>".encode(encoding), media_type)


@pytest.mark.parametrize("media_type", ["application/pdf", "application/octet-stream"])
def test_a_pdf_is_read_by_the_page(read, media_type):
    assert read(PDF, media_type) == "[Page 1]\nHigh tide"


def test_a_pdf_is_refused_only_if_opening_it_takes_a_password(read):
    def locked(password):
        writer = pypdf.PdfWriter()
        writer.add_page(pypdf.PdfReader(io.BytesIO(PDF)).pages[0])
        writer.encrypt(password, "only for changes", algorithm="AES-128")
        return writer.write(io.BytesIO())[1].getvalue()

    assert "High tide" in read(locked(""), "application/pdf")
    with pytest.raises(WebError, match="password-protected"):
        read(locked("sesame"), "application/pdf")


@pytest.mark.parametrize("media_type", ["text/plain", "application/json", ""])
def test_text_is_returned_as_it_is(read, media_type):
    assert read(b'\xef\xbb\xbf{"a": "<b>"}\n', media_type) == '{"a": "<b>"}\n'


@pytest.mark.parametrize(
    ("body", "media_type", "status", "cause"),
    [
        (b"%PDF-1.4 torn", "application/pdf", 200, "PDF could not be read"),
        (b"GIF89a", "image/gif", 200, "image/gif"),
        (b"PK\3\4\0\0", "application/zip", 200, "application/zip"),
        (b"Gone", "text/html", 404, "404 Not Found"),
    ],
)
def test_what_cannot_be_read_is_an_error_that_names_the_cause(
    read, body, media_type, status, cause
):
    with pytest.raises(WebError, match=cause):
        read(body, media_type, status)


def test_a_parser_that_takes_too_long_is_killed(read, monkeypatch, tmp_path):
    (spinner := tmp_path / "spin.py").write_text("while True: pass")
    monkeypatch.setenv("PYTHONPATH", str(spinner.parent))
    monkeypatch.setattr(pages.extract, "__name__", spinner.stem)
    monkeypatch.setattr(pages, "EXTRACT_SECONDS", 0.2)
    with pytest.raises(WebError, match=r"took over 0\.2 seconds"):
        read(b"<p>Slow</p>")


@pytest.mark.parametrize(
    "tag",
    [
        '<meta http-equiv="refresh" content="0; url=/onward?a=1&amp;b=2">',
        "<META CONTENT=\"3;URL='onward'\" HTTP-EQUIV=Refresh>Moved.",
        "<meta http-equiv=refresh content='0.5 ; url = \"/onward\"'>",
        '<meta http-equiv=refresh content="0; /onward">',
        '<meta http-equiv=refresh content="1, URL=/onward">',
        '<base href="/onward"><meta http-equiv=refresh content="0;url=?a=1&b=2">',
    ],
)
def test_a_meta_refresh_is_followed(read, site, tag):
    for path in ("/onward", "/onward?a=1&b=2"):
        site.put(path, b"<p>Arrived")
    assert read(tag.encode()) == "Arrived"


def test_a_page_that_leaves_much_later_is_read_and_says_where_to(read, site):
    text = read(b'<meta http-equiv=refresh content="30; url=/new"><p>We have moved.')
    assert text == f"We have moved.\n\n[After 30 seconds it leads to {site.url}/new ]"


@pytest.mark.parametrize(
    "content", ["5", "5;", "0; url=", "0; url=/page#top", "0; url=javascript:go()", "0; //["]
)
def test_a_page_that_reloads_or_leads_nowhere_is_read(read, content):
    assert read(f'<meta http-equiv=refresh content="{content}"><p>Scores'.encode()) == "Scores"


def test_a_meta_refresh_is_guarded_and_limited_like_a_redirect(read, site, private_site):
    def onward(url):
        return f'<meta http-equiv=refresh content="0; url={url}">'.encode()

    with pytest.raises(WebError, match="not a public address"):
        read(onward(private_site.url))
    assert private_site.visits == []
    for number in range(6):
        site.put(f"/hop{number}", onward(f"/hop{number + 1}"))
    with pytest.raises(WebError, match="more than 5 times"):
        read(onward("/hop0"))


@pytest.mark.parametrize(
    ("html", "needs_browser"),
    [
        ("<nav>Home, prices, about us and contact</nav><div id=root></div><script></script>", True),
        ("<p>Loading…<script>draw()</script>", True),
        ("<noscript>Please enable JavaScript to use this app.</noscript><script></script>", True),
        ("<p>High tide is at 14:05 today.<script src=count.js></script>", False),
        ("<p>Closed.", False),
    ],
)
def test_a_page_that_its_scripts_draw_is_known(site, html, needs_browser):
    assert pages.fetch(site.put("/drawn", html.encode())).needs_browser == needs_browser
