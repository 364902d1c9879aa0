"""The text of Word, Excel and PowerPoint files. Each parser is imported only when it is needed."""

import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from typing import Any
from zipfile import ZipFile

from turns.web.extract import html_text, parse_html

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
WORD_MARGIN = re.compile(r"word/(header|footer)\d*\.xml")
TABLE_CELL = re.compile(r"<t[dh]\b.*?</t[dh]>")
# Set by programs that write formulas without working them out.
UNCALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def word_lines(data: bytes) -> Iterator[str]:
    import lxml.etree
    import mammoth

    html = mammoth.convert_to_html(
        io.BytesIO(data),
        style_map="comment-reference => sup",
        convert_image=mammoth.images.img_element(lambda one: {"alt": one.alt_text or "picture"}),
    ).value
    # Links within the document only lead to its footnotes and headings.
    html = re.sub(r' href="#[^"]*"', "", html)
    html = TABLE_CELL.sub(_on_one_line, html)
    yield re.sub(r"\n\n+", "\n", html_text(parse_html(html.encode()), ""))
    archive, margins = ZipFile(io.BytesIO(data)), []
    for part in filter(None, map(WORD_MARGIN.fullmatch, archive.namelist())):
        for paragraph in lxml.etree.fromstring(archive.read(part[0])).iter(f"{WORD}p"):
            runs = paragraph.iter(f"{WORD}t", f"{WORD}tab")
            if text := "".join(run.text or " " for run in runs).strip():
                margins.append(f"[Page {part[1]}] {text}")
    yield from dict.fromkeys(margins)


def _on_one_line(cell: re.Match[str]) -> str:
    return re.sub("</?p>", "", re.sub("</p><p>|<br />", r"\\n", cell[0]))


def workbook_lines(data: bytes) -> Iterator[str]:
    import openpyxl

    saved, typed = (
        openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=data_only)
        for data_only in (True, False)
    )
    is_stale = UNCALCULATED.search(ZipFile(io.BytesIO(data)).read("xl/workbook.xml"))

    def shown(cell: Any, source: Any) -> object:
        is_missing = cell.data_type == "n" and (cell.value is None or (is_stale and not cell.value))
        if source.data_type == "f" and is_missing:
            return f"{getattr(source.value, 'text', source.value)} (not calculated)"
        if cell.data_type == "n" and cell.value is not None:
            if cell.number_format.endswith("%"):
                return f"{cell.value * 100:.15g}%"
            if re.fullmatch("00+", cell.number_format) and isinstance(cell.value, int):
                return str(cell.value).zfill(len(cell.number_format))  # Such as a postal code.
        return cell.value

    for sheet, sources in zip(saved.worksheets, typed.worksheets, strict=True):
        # Some programs state a wrong size, and the rows past it would be left out.
        sheet.reset_dimensions()
        sources.reset_dimensions()
        rows = (map(shown, *pair) for pair in zip(sheet.rows, sources.rows, strict=True))
        yield from _sheet_lines(sheet.title, sheet.sheet_state == "visible", rows)


def other_workbook_lines(data: bytes) -> Iterator[str]:
    """Of an .xls, .xlsb or .ods file."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for sheet in book.sheets_metadata:
        rows = book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
        yield from _sheet_lines(sheet.name, sheet.visible == SheetVisibleEnum.Visible, rows)


def _sheet_lines(name: str, is_visible: bool, rows: Iterable[Iterable[object]]) -> Iterator[str]:
    yield f"[{'Sheet' if is_visible else 'Hidden sheet'} {name}, as row: A | B | …]"
    for number, row in enumerate(rows, 1):
        if line := _row(row):
            yield f"{number}: {line}"


def _row(values: Iterable[object]) -> str:
    cells = [_cell(value) for value in values]
    while cells and not cells[-1]:
        cells.pop()
    return " | ".join(cells)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that a spreadsheet keeps.
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    text = "" if value is None else re.sub(r"\r?\n|\v", r"\\n", str(value))
    # Quoted, not escaped: an escape inside a secret would keep it from being masked.
    return f'"{text}"' if "|" in text else text


def slide_lines(data: bytes) -> Iterator[str]:
    from pptx.package import Package

    # pptx.Presentation would refuse a slide show (.ppsx) or a template (.potx).
    main: Any = Package.open(io.BytesIO(data)).main_document_part
    for number, slide in enumerate(main.presentation.slides, 1):
        yield f"[Slide {number}]"
        yield from _shape_lines(slide.shapes)
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes and notes.text.strip():
            yield f"Speaker's notes: {notes.text}"


def _shape_lines(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shape_lines(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield from (_row(cell.text for cell in row.cells) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart_lines(shape.chart)
        elif shape.has_text_frame and shape.text_frame.text.strip():
            yield shape.text_frame.text.replace("\v", "\n")
        elif hasattr(type(shape), "image"):
            yield "[picture]"


def _chart_lines(chart: Any) -> Iterator[str]:
    try:
        for plot in chart.plots:
            yield _row(["[chart]", *plot.categories])
            yield from (_row([series.name, *series.values]) for series in plot.series)
    except (ValueError, NotImplementedError):  # A kind of chart that the library does not know.
        yield "[chart]"
