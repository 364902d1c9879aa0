"""Small documents, made by the programs that make real ones. `samples/` has those we cannot."""

import io
import subprocess
import zipfile
from pathlib import Path

SAMPLES = Path(__file__).parent / "samples"
WORD = """
import docx
document = docx.Document()
document.sections[0].header.paragraphs[0].text = "Contract 77"
document.add_heading("Terms")
document.add_paragraph("Größe: 12 < 13")
table = document.add_table(2, 2)
for cell, text in zip(table._cells, ["Part", "Count", "bolts", "9157"]):
    cell.text = text
document.add_paragraph("Pay in 45 days", style="List Bullet")
document.save(out)
"""
PDF = """
from reportlab.pdfgen.canvas import Canvas
pdf = Canvas(out, pagesize=(400, 200), encrypt={password!r})
pdf.drawString(20, 100, "Invoice for Zürich")
pdf.acroForm.textfield(name="payee", value="Kestrel", x=20, y=20)
pdf.showPage()
pdf.setFillColor("blue")
pdf.rect(0, 0, 400, 200, fill=1)
pdf.save()
"""


def made_by(program):
    """Run it with the libraries that a sandbox has, and return what it saved to `out`."""
    whole = (
        f"import io, sys\nout = io.BytesIO()\n{program}\nsys.stdout.buffer.write(out.getvalue())"
    )
    return subprocess.run(["/usr/bin/python3", "-c", whole], capture_output=True, check=True).stdout


def saved(thing, *arguments, **options):
    thing.save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()
