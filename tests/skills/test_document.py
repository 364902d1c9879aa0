import pytest
from django.core.exceptions import ValidationError

from turns.skills.document import Document, parse

CLEAN = "---\nname: weekly\ndescription: Write the report.\n---\nCount.\n\n---\nMore.\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("\n", " \n"),
        CLEAN.replace("name", "Name"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("Write the", ">\n  Write\n  the"),
        CLEAN.replace("name", "allowed-tools: [Read]\nmetadata:\n  since: 2026-13-45\nname"),
        CLEAN.replace("name", "argument-hint: [week] [format]\nname"),
    ],
)
def test_a_file_is_read_however_it_was_saved(content):
    assert parse(content) == Document("weekly", "Write the report.")


@pytest.mark.parametrize(
    "description",
    [
        "Plan it. Use for: ferns, moss",
        "Use it for:",
        "It's for: ferns\n  and: moss",
        "\n  Use for: ferns",
        "[beta] Plans it",
        '"Ferns" and: moss',
        "`plan` waters ferns",
        "**Plans** it",
        "Fixes issue #12 too",
    ],
)
def test_a_description_needs_no_quotes(description):
    content = CLEAN.replace("Write the report.", description)
    assert parse(content).description == " ".join(description.split())


@pytest.mark.parametrize("name", ["no", "2026", "1.10"])
def test_a_name_stays_text(name):
    assert parse(CLEAN.replace("weekly", name)).name == name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "starts with front matter"),
        ("# Title\n" + CLEAN, "starts with front matter"),
        ("---\nname: weekly\n", "not closed"),
        ("---\n- a list\n---\n", "must be YAML keys"),
        ("---\nname: weekly\n---\n", "needs a description"),
        (CLEAN.replace("weekly", "[a, b]"), "needs a name"),
        (CLEAN.replace("weekly", "w" * 65), "needs a name"),
        (CLEAN.replace("weekly", '"\\0"'), "needs a name"),
        (CLEAN.replace("weekly", '"\\ud800"'), "needs a name"),
        (CLEAN.replace("description:", "description"), "not valid YAML at line 3"),
        (CLEAN.replace("weekly", "[" * 600), "needs a name"),
        (CLEAN.replace("Write", "\x1b[1mWrite"), "control character at line 3"),
        (CLEAN + "\0", "NUL"),
        (CLEAN + "x" * 100_000, "at most 100,000"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(ValidationError, match=cause):
        parse(content)
