"""`read` and `edit` in a real sandbox."""

import gzip

from tests.harness.standin import call, together

TABLE = "name;city\r\nJosé García;Zürich\r\nRenée Müller;Besançon\r\n"


def results(bot, *calls):
    """One reply for each call, since a failure skips the rest of its reply."""
    bot.run(*calls, seconds=120)
    told = [request.results for request in bot.script.requests if request.results]
    return [one[0] for one in told[-len(calls) :]]


def download(bot, path):
    return bot.api.http.get(f"{bot.path}/computer/files/", params={"path": path}).content


def test_an_edit_keeps_the_encoding_or_changes_nothing(bot):
    bot.allow("edit")
    encodings = "cp1252", "utf-16", "utf-8-sig"
    for encoding in encodings:
        bot.upload(encoding, TABLE.encode(encoding))
    bot.upload("ascii", b"size\n")
    bot.upload("mac", "Zu\u0308rich\rBern\r".encode())
    bot.upload("odd", odd := TABLE.encode("utf-16") + b"\0")
    *edits, shown, foreign, lossy = results(
        bot,
        *(call("edit", path=one, old="city\nJosé", new="Größe\nJosé") for one in encodings),
        call("edit", path="ascii", old="size", new="Größe"),
        call("edit", path="mac", old="Zürich\nBern", new="Basel\nBern"),
        call("read", path="cp1252", offset=2, limit=1),
        call("edit", path="cp1252", old="Zürich", new="東京"),
        call("edit", path="odd", old="city", new="town"),
    )
    assert not any(edit.is_error for edit in edits)
    assert shown.text == "José García;Zürich\r\n[Decoded as cp1252.]"
    assert foreign.is_error and "in cp1252, which has no '東'" in foreign.text
    assert lossy.is_error and download(bot, "odd") == odd
    assert (bot.file("ascii"), bot.file("mac")) == ("Größe\n", "Basel\rBern\r")
    for encoding in encodings:
        assert download(bot, encoding) == TABLE.replace("city", "Größe").encode(encoding)


def test_a_secret_is_masked_in_any_encoding(bot, api):
    api.post(f"{bot.path}/secrets/", name="KEY", value="heron-4471-plum")
    bot.upload("settings", "key=heron-4471-plum\r\n".encode("utf-16"))
    assert bot.do(call("read", path="settings")).text.startswith("key=[secret:KEY]")


def test_folders_binary_files_and_large_logs(bot):
    bot.upload("work/data.gz", gzip.compress(b"x" * 999))
    bot.upload("work/data.bin", bytes(range(256)) * 40)
    make = "mkdir work/sub; seq 9000000 > log; head -c 9000000 /dev/zero | tr '\\0' x > line"
    _, folder, packed, unknown, start, middle, end, past, line = results(
        bot.allow("shell"),
        call("shell", command=make),
        call("read", path="work"),
        call("read", path="work/data.gz"),
        call("read", path="work/data.bin"),
        call("read", path="log"),
        call("read", path="log", offset=8_000_000, limit=2),
        call("read", path="log", offset=8_999_999),
        call("read", path="log", offset=9_000_005),
        call("read", path="line"),
    )
    assert folder.text.startswith("work is a folder with 3 entries.\nsub/\ndata.bin (10,240 bytes")
    assert packed.is_error and "application/gzip" in packed.text
    assert unknown.is_error and "binary data" in unknown.text
    assert start.text.startswith("1\n2\n") and "\n50\n[Lines 1 to 50 of" in start.text
    assert (middle.text, end.text) == ("8000000\n8000001", "8999999\n9000000")
    assert past.is_error and "only 9,000,000 lines" in past.text
    assert "Line 1 goes on" in line.text


def test_a_sandbox_does_office_work_with_no_network_and_says_what_it_has(new_bot, api):
    program = """
import docx, openpyxl, matplotlib.pyplot as plt
plt.bar(["bolts"], [3]); plt.savefig("chart.png")
book = openpyxl.Workbook(); book.active.append(["bolts", 9157]); book.save("s.xlsx")
letter = docx.Document(); letter.add_paragraph("Dear Kestrel"); letter.save("l.docx")
"""
    bot = new_bot().allow("shell", "open_app")
    work = f"python3 -c '{program}' && git init -q && git add s.xlsx && git commit -qm Stock"
    bot.run(
        together(
            call("shell", command=work),
            *(call("read", path=path) for path in ("s.xlsx", "l.docx", "chart.png")),
            call("open_app", name=".git/index"),
        ),
        seconds=120,
    )
    made, sheet, letter, chart, opened = bot.told()
    assert made.text.startswith("Exit code 0."), made.text
    assert "bolts | 9157" in sheet.text and letter.text == "Dear Kestrel"
    assert not chart.is_error and len(bot.script.requests[-1].images) == 1
    assert opened.is_error and "No program on this desktop opens index" in opened.text
    news = bot.script.requests[0].news
    assert "openpyxl, docx" in news and "pdftotext" in news and "can reach no host" in news

    api.patch(f"{bot.path}/", egress=["pypi.invalid"])
    bot.run()
    first, last = bot.script.requests[0], bot.script.requests[-1]
    assert "can reach only pypi.invalid." in last.news
    assert last.body["system"] == first.body["system"]
