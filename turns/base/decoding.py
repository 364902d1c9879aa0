"""Which encoding a file's text is in."""

import chardet

# What editors, spreadsheets and Windows save today. With DOS and mainframe code pages in the
# running, a short file is often taken for one of those.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8-r"),
    *("cp932", "euc-jp", "gb18030", "big5", "cp949"),
)


def encoding_of(data: bytes) -> str:
    """Return the name of a Python codec. Plain ASCII is UTF-8."""
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=ENCODINGS, compat_names=False
    )["encoding"]
    return "utf-8" if found is None or found == "ascii" else found
