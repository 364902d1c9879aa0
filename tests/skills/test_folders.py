import io
import stat
import struct
import unicodedata
import zipfile

import pytest
from django.core.exceptions import ValidationError

from tests.files.making import zipped
from turns.skills import folders, repositories
from turns.skills.document import File

RECIPE = "---\nname: stock\ndescription: Zähle die Größen für später.\n---\nCount.\n"
SCRIPT = File("scripts/count.sh", b"#!/bin/sh\necho 42\n", executable=True)
REPOSITORY = {
    "kit-main/README.md": "Skills.",
    "kit-main/skills/stock/SKILL.md": RECIPE,
    "kit-main/skills/stock/scripts/count.sh": SCRIPT.data,
    "kit-main/skills/tides/SKILL.md": RECIPE.replace("stock", "tides"),
}


def read(data, folder=""):
    return folders.from_zip(io.BytesIO(data if isinstance(data, bytes) else zipped(data)), folder)


def link(path):
    part = zipfile.ZipInfo(path)
    part.external_attr = (stat.S_IFLNK | 0o777) << 16
    return part


@pytest.mark.parametrize(
    "files",
    [
        {"SKILL.md": RECIPE, "scripts/count.sh": SCRIPT.data},
        {"./a/b/skill.md": RECIPE, "./a/b/scripts/count.sh": SCRIPT.data, "a/LICENSE": ""},
        {"s\\SKILL.md": RECIPE.encode("utf-16"), "s\\scripts\\count.sh": SCRIPT.data},
        {"s/SKILL.md": RECIPE.encode("cp1252"), "s/scripts/count.sh": SCRIPT.data}
        | {"s/": "", "__MACOSX/s/SKILL.md": "", "s/.DS_Store": "", "s/.git/HEAD": ""},
        {
            "s/SKILL.md": RECIPE,
            "shared.sh": SCRIPT.data,
            link("s/scripts/count.sh"): "../../shared.sh",
        },
    ],
    ids=["bare", "nested", "windows", "mac", "link"],
)
def test_a_zip_is_read_however_it_was_made(files):
    folder = read(files)
    assert (folder.content, folder.files) == (RECIPE, [SCRIPT])


def test_a_skill_md_inside_a_skill_is_one_of_its_files():
    folder = read({"s/SKILL.md": RECIPE, "s/template/SKILL.md": "Fill in."})
    assert [file.path for file in folder.files] == ["template/SKILL.md"]


def test_one_skill_of_several_is_chosen_by_its_folder():
    with pytest.raises(ValidationError, match=r"holds 2 skills.*: stock, tides\."):
        read(REPOSITORY)
    assert read(REPOSITORY, "stock").files == [SCRIPT]


def patched(data, offset, form, value):
    """Change a field of the first file's entry in the zip's directory."""
    data = bytearray(data)
    struct.pack_into(form, data, data.index(b"PK\x01\x02") + offset, value)
    return bytes(data)


GOOD = {"s/SKILL.md": RECIPE}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a zip"),
        (zipped(GOOD)[:-30], "damaged"),
        ({"notes.md": ""}, "no SKILL.md"),
        (GOOD | {"s/../../up": ""}, "outside the skill"),
        (GOOD | {"/tmp/up": ""}, "outside the skill"),
        (GOOD | {"..\\up": ""}, "outside the skill"),
        (GOOD | {link("s/up"): "../../up"}, "is a link"),
        (GOOD | {"s/a": "", "s/a/b": ""}, "both a file and a folder"),
        (GOOD | {"s/a\nb": ""}, "control character"),
        (GOOD | {f"s/{n}": "" for n in range(1000)}, "at most 1,000 files"),
        (GOOD | {"s/zeros": bytes(26 * 2**20)}, "over 25 MB"),
        (patched(zipped(GOOD), 24, "<I", 3 * 2**30), "over 500 MB"),
        (patched(zipped(GOOD), 24, "<I", 5), "damaged"),
        (patched(zipped(GOOD), 8, "<H", 1), "password-protected"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_zip_is_refused_with_its_cause(data, cause):
    with pytest.raises(ValidationError, match=cause):
        read(data)


@pytest.mark.parametrize(
    ("address", "served", "folder"),
    [
        ("/a/kit.git", "/a/kit/archive/HEAD.zip", "stock"),
        ("/b/kit/tree/main/skills/stock", "/b/kit/archive/main.zip", ""),
        ("/c/kit/blob/fix/x/skills/stock/SKILL.md?plain=1", "/c/kit/archive/fix/x.zip", ""),
        ("/d/team/kit/-/tree/v2/skills/stock", "/d/team/kit/-/archive/v2/archive.zip", ""),
        ("/e/team/kit/", "/e/team/kit/-/archive/HEAD/archive.zip", "stock"),
        ("/f/kit/src/branch/main/skills/stock", "/f/kit/archive/main.zip", ""),
        ("/g/kit.zip", "/g/kit.zip", "stock"),
    ],
)
def test_a_skill_is_fetched_by_the_address_that_a_browser_shows(
    site, settings, address, served, folder
):
    settings.PRIVATE_HOSTS = [site.address]
    site.put(served, zipped(REPOSITORY))
    assert repositories.fetch(site.url + address, folder).files == [SCRIPT]


def test_a_repository_is_behind_the_address_guard(site, private_site, settings):
    settings.PRIVATE_HOSTS = [site.address]
    detour = site.put("/detour.zip", b"", status=302, headers={"Location": private_site.url})
    for url in (f"{private_site.url}/a/kit", detour):
        with pytest.raises(ValidationError, match="not a public address"):
            repositories.fetch(url)
    assert private_site.visits == []
    with pytest.raises(ValidationError, match=r"No public repository.*404"):
        repositories.fetch(f"{site.url}/no/kit")


@pytest.mark.parametrize("name", ["résumé.md", "参考资料.md"])
def test_names_that_a_mac_zipped_are_those_that_the_recipe_uses(name):
    stored = unicodedata.normalize("NFD", name).encode()
    # Put in afterwards, since zipfile would mark it as UTF-8.
    stand_in = "x" * len(stored)
    data = zipped({"SKILL.md": RECIPE, stand_in: "Notes."}).replace(stand_in.encode(), stored)
    assert read(data).files == [File(name, b"Notes.")]
