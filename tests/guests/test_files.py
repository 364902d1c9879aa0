import io
import os

import pytest

from guests import files, helpers
from guests.errors import GuestError, Missing, TooLarge, Unreachable
from tests.guests.hosts import out, sh

MB = 2**20


@pytest.fixture
def guest(shared_guest):
    return shared_guest


def test_a_large_file_makes_its_folders_and_comes_back_whole(guest):
    content, sink = os.urandom(5 * MB), io.BytesIO()
    files.write(guest, "~/deep/ě r/$(data)", io.BytesIO(content))
    assert files.download(guest, "deep/../deep/ě r/$(data)", sink, max_bytes=5 * MB) == 5 * MB
    assert sink.getvalue() == content
    entry = files.stat(guest, "/home/bot/deep/ě r/$(data)")
    assert (entry.name, entry.is_folder, entry.size) == ("$(data)", False, 5 * MB)


def test_writing_keeps_the_mode_and_goes_through_a_link(guest):
    sh(guest, "echo old > tool; chmod 750 tool; ln -s tool link")
    files.write(guest, "link", b"")
    assert out(guest, "stat -c '%a %s' tool; readlink link") == "750 0\ntool"


@pytest.mark.parametrize("content", ["1", "a longer text than before"])
def test_writing_keeps_hard_links(guest, content):
    sh(guest, "echo before > one; ln -f one other")
    files.write(guest, "one", content.encode())
    assert out(guest, "stat -c %h one; cat other") == f"2\n{content}"


def test_a_full_disk_leaves_a_hard_linked_file_whole(guest):
    sh(guest, "cd /tmp; echo precious > one; ln one other; fallocate -l 244M ballast")
    with pytest.raises(GuestError, match="no space left"):
        files.write(guest, "/tmp/one", bytes(8 * MB))
    assert out(guest, "rm /tmp/ballast; cat /tmp/other") == "precious"


def test_a_full_disk_fails_the_write_and_loses_nothing(guest):
    sh(guest, "mkdir /tmp/full; echo precious > /tmp/full/file; fallocate -l 255M /tmp/ballast")
    with pytest.raises(GuestError, match="no space left"):
        files.write(guest, "/tmp/full/file", bytes(8 * MB))
    assert out(guest, "rm /tmp/ballast; ls -A /tmp/full; cat /tmp/full/file") == "file\nprecious"


def test_an_upload_that_breaks_off_loses_nothing(guest):
    class Breaking(io.BytesIO):
        def read(self, size):
            return super().read(size) or 1 / 0

    files.write(guest, "report", b"first")
    with pytest.raises(ZeroDivisionError):
        files.write(guest, "report", Breaking(b"second"))
    assert files.read(guest, "report", max_bytes=MB) == b"first"


def test_a_listing_has_broken_links_odd_names_and_odd_times(guest):
    sh(guest, r"mkdir -p odd/sub; cd odd; ln -s none broken; touch -d @99999999999999 $'\xff'")
    entries = [(entry.name, entry.is_folder) for entry in files.listing(guest, "odd")]
    assert entries == [("broken", False), ("sub", True), ("\ufffd", False)]


@pytest.mark.parametrize(
    ("path", "error", "cause"),
    [
        ("nothing", Missing, "nothing could not be read: no such file"),
        ("/etc/passwd/below", Missing, "not a directory"),
        ("/etc/passwd", TooLarge, "larger than 10 bytes"),
        ("/proc/self/status", TooLarge, "larger than 10 bytes"),
        ("/tmp/fifo", GuestError, "not a plain file"),
        ("/dev/zero", GuestError, "not a plain file"),
        ("", GuestError, "is a directory"),
        ("a\0b", GuestError, "NUL"),
        ("a\ud800", GuestError, "surrogate"),
        ("a" * 300, GuestError, "too long"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_cannot_be_read_is_refused_with_the_cause(guest, path, error, cause):
    sh(guest, "mkfifo /tmp/fifo")
    with pytest.raises(error, match=cause):
        files.read(guest, path, max_bytes=10)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/tmp/fifo", "not a plain file"),
        ("~", "it is a folder"),
        ("new/", "folder's name"),
        ("/usr/new", "read-only"),
        ("/tmp/locked", "read-only"),
        ("/tmp/locked/below", "is a file"),
    ],
)
def test_what_cannot_be_written_is_refused_with_the_cause(guest, path, cause):
    sh(guest, "mkfifo /tmp/fifo; touch /tmp/locked; chmod 444 /tmp/locked")
    with pytest.raises(GuestError, match=cause):
        files.write(guest, path, b"content")


def cut_once(monkeypatch, is_due):
    """Close the connection just before the first frame that `is_due` picks."""
    write, cuts = helpers.Helper._write, []

    def cutting(helper, data):
        if not cuts and is_due(data):
            cuts.append(helper.close())
        write(helper, data)

    monkeypatch.setattr(helpers.Helper, "_write", cutting)
    return cuts


@pytest.mark.parametrize("operation", [b"read", b"write"])
def test_a_connection_that_is_cut_before_any_bytes_move_is_made_again(
    guest, monkeypatch, operation
):
    cuts = cut_once(monkeypatch, lambda frame: operation in frame)
    files.write(guest, "cut.txt", b"whole")
    assert files.read(guest, "cut.txt", max_bytes=10) == b"whole" and cuts


def test_an_upload_that_is_cut_is_not_sent_again_from_its_middle(guest, monkeypatch):
    files.write(guest, "kept.txt", b"old")
    cut_once(monkeypatch, lambda frame: b"newer" in frame)
    with pytest.raises(Unreachable):
        files.write(guest, "kept.txt", b"newer")
    assert files.read(guest, "kept.txt", max_bytes=10) == b"old"
