import pytest

from turns.base.decoding import encoding_of
from turns.documents.kinds import binary_type

TABLE = "name;city\r\nJosé García;Zürich\r\nRenée Müller;Besançon\r\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((TABLE, one) for one in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        ("Total: £5\n", "cp1252"),
        ("The price is 12 € – “as agreed”.\n", "cp1252"),
        ("Привет, это отчёт за март месяц.\n", "cp1251"),
        ("Zażółć gęślą jaźń, miasto Łódź\n", "cp1250"),
        ("名前,住所\n山田太郎,東京都\n", "cp932"),
        ("姓名,城市\n张三,北京市\n", "gb18030"),
        ("1,Bob\n" * 50_000 + "2,José\n", "utf-8"),
        ('<meta charset="iso-8859-1">é', "utf-8"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_text_comes_back_as_it_was_saved(text, encoding):
    data = text.encode(encoding)
    assert data.decode(encoding_of(data)) == text


def test_the_start_of_a_large_file_may_end_inside_a_character():
    assert encoding_of(("Zürich ✓" * 999).encode()[:-1]) == "utf-8"


@pytest.mark.parametrize(
    "data",
    [
        *(b"", b"a", b"plain text\n", b"a +AGE- ~{ab~}\n", b"\x1b[31merror\x1b[0m\n" * 9),
        b'<meta charset="iso-8859-1">',
    ],
)
def test_plain_ascii_is_utf_8(data):
    assert encoding_of(data) == "utf-8"


@pytest.mark.parametrize(
    ("data", "is_binary"),
    [
        (b"A line of a log.\n" * 9 + b"\0", False),
        (b"\x1b[31mred\x1b[0m\x07\n", False),
        (b"BMW sales\n", False),
        (TABLE.encode("utf-16"), False),
        (bytes(range(1, 256)), True),
        (bytes(999), True),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_binary_data_is_told_from_text(data, is_binary):
    text = data.decode(encoding_of(data), errors="replace")
    assert bool(binary_type(data, text)) == is_binary
