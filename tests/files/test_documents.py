import io
import struct
from datetime import date

import openpyxl
import pptx
import pytest
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.opc.constants import CONTENT_TYPE

from policy.plumbing.waiting import never
from tests.files.making import PDF, SAMPLES, WORD, made_by, saved, zipped
from turns.base.errors import CallFailed
from turns.documents import reading


def read(data, page=None):
    return reading.read_document(None, "it", data, page, never)


def seen(data, page=None):
    return Image.open(io.BytesIO(read(data, page).picture))


def test_a_workbook_shows_each_cell_in_its_place():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["bolts", None, 9157, 0.1 + 0.2, date(2027, 3, 4), "a|b", "two\nlines"])
    sheet["A3"], sheet["B3"], sheet["C3"], sheet["D3"] = "=C1*2", 0.075, 2134, "#DIV/0!"
    sheet["B3"].number_format, sheet["C3"].number_format = "0.0%", "00000"
    book.create_sheet("Old").sheet_state = "hidden"
    assert read(saved(book)).text.splitlines() == [
        "[Sheet Sheet, as row: A | B | …]",
        '1: bolts |  | 9157 | 0.3 | 2027-03-04 | "a|b" | two\\nlines',
        "3: =C1*2 (not calculated) | 7.5% | 02134 | #DIV/0!",
        "[Hidden sheet Old, as row: A | B | …]",
    ]


def test_a_formula_shows_its_value_only_if_one_was_worked_out():
    import xlsxwriter

    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_formula("A1", "=6*7", None, 42)
        sheet.write_formula("B1", "=6*8")
    assert read(file.getvalue()).text.endswith("1: 42 | =6*8 (not calculated)")


def test_an_old_workbook_is_read():
    assert read((SAMPLES / "old.xls").read_bytes()).text.endswith("2:  | bolts | 9157")


def test_a_word_file_keeps_its_order_its_tables_and_its_header():
    assert [line.strip() for line in read(made_by(WORD)).text.splitlines()] == [
        *("Terms", "Größe: 12 < 13", "Part | Count", "bolts | 9157", "* Pay in 45 days"),
        "[Page header] Contract 77",
    ]


def test_slides_come_with_their_groups_charts_and_notes():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Sales"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    figures = CategoryChartData()
    figures.categories = ["May", "June"]
    figures.add_series("Bolts", [3, 4.5])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, figures)
    slide.notes_slide.notes_text_frame.text = "Go slowly."
    assert read(saved(deck)).text.splitlines() == [
        *("[Slide 1]", "Sales", "Grouped", "[chart] | May | June", "Bolts | 3 | 4.5"),
        "Speaker's notes: Go slowly.",
    ]


def test_a_slide_show_is_read_like_any_deck():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = "Sales"
    deck.part._content_type = CONTENT_TYPE.PML_SLIDESHOW_MAIN
    assert read(saved(deck)).text == "[Slide 1]\nSales"


def test_a_pdf_gives_its_text_by_page_and_a_picture_of_any_page():
    pdf = made_by(PDF.format(password=None))
    assert read(pdf).text.splitlines() == [
        *("[Page 1 of 2]", "Invoice for Zürich", "[Page 2 of 2]"),
        *("(No text. It may be a scan: see it with `page`.)", "[Form field payee] Kestrel"),
    ]
    page = seen(pdf, 2)
    assert (page.size, page.getpixel((700, 400))) == ((1568, 784), (0, 0, 255))
    with pytest.raises(CallFailed, match=r"no page 3\. Its last is page 2"):
        read(pdf, 3)


@pytest.mark.parametrize("kind", ["HEIC", "JPEG", "AVIF"])
def test_a_phones_photo_is_shown_upright(kind):
    if kind == "HEIC":
        data = (SAMPLES / "turned.heic").read_bytes()
    else:
        photo, exif = Image.new("RGB", (128, 64), "red"), Image.Exif()
        photo.paste("blue", (64, 0, 128, 64))
        exif[0x0112] = 6  # The phone was held upright.
        data = saved(photo, kind, exif=exif)
    picture = seen(data)
    assert picture.size == (64, 128) and picture.getpixel((32, 10))[0] > 200


def claiming_gigabytes():
    data = bytearray(zipped({"word/document.xml": "x"}))
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 3 * 2**30)
    return bytes(data)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: made_by(PDF.format(password="sesame")), "password-protected"),
        ((SAMPLES / "locked.xlsx").read_bytes, "password-protected"),
        (lambda: b"%PDF-1.7\nand no more", "damaged"),
        (lambda: saved(openpyxl.Workbook())[:2000], "damaged"),
        (lambda: zipped({"word/document.xml": "<w:"}), "damaged"),
        (lambda: (SAMPLES / "turned.heic").read_bytes()[:200], "damaged"),
        (lambda: zipped({"notes.txt": "x"}), "a zip archive"),
        (claiming_gigabytes, "unpacks to more than 500 MB"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(make, cause):
    with pytest.raises(CallFailed, match=cause):
        read(make())


def test_a_parser_that_overruns_is_given_up(monkeypatch):
    monkeypatch.setattr(reading, "PARSE_SECONDS", 0)
    with pytest.raises(CallFailed, match="took more than 0 seconds"):
        read(saved(openpyxl.Workbook()))


def test_a_page_of_an_office_file_is_libreoffices_if_the_computer_has_it(monkeypatch):
    workbook = saved(openpyxl.Workbook())
    monkeypatch.setattr(reading.files, "as_pdf", lambda *_, **__: None)
    with pytest.raises(CallFailed, match=r"an Excel workbook.*LibreOffice.*Leave out `page`"):
        read(workbook, 1)
    pdf = made_by(PDF.format(password=None))
    monkeypatch.setattr(reading.files, "as_pdf", lambda *_, **__: pdf)
    assert read(workbook, 2).text == "Page 2 of 2."
