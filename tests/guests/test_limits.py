"""Memory and disk are limited for a whole guest, however it spreads or hides what it holds."""

import shlex

import pytest
from django.contrib.auth.models import User

from guests import lifecycle
from guests.host.census import Unexplained
from guests.host.disk import Disk
from guests.models import DiscardedDisk, Guest
from policy.plumbing.waiting import never
from tests.guests.hosts import GuestHostProcess, out, sh
from tests.harness.waiting import until
from turns.actions import attachments
from turns.actions.bots import create_bot
from turns.base.errors import CallFailed
from turns.models import Attachment, Row

MEMORY_MB, DISK_MB = 300, 40
PRELUDE = """
import ctypes, mmap, os, socket, threading, time
libc, MB = ctypes.CDLL(None), 2**20
libc.mmap.restype = libc.shmat.restype = ctypes.c_void_p
def fill(file, mb):
    for _ in range(mb): os.write(file, b"x" * MB)
    return file
def deleted():
    return os.open(".", os.O_TMPFILE | os.O_RDWR)
def send_away(file):
    global pair
    pair = socket.socketpair(); socket.send_fds(pair[0], [b"."], [file]); os.close(file)
"""


@pytest.fixture(scope="module")
def host(db):
    limits = {"BOTSITE_GUEST_MEMORY_MB": str(MEMORY_MB), "BOTSITE_GUEST_DISK_MB": str(DISK_MB)}
    with GuestHostProcess(**limits) as host:
        yield host
        for guest in Guest.objects.all():
            lifecycle.destroy(guest)
        until(lambda: not DiscardedDisk.objects.exists(), "disks to be removed")


@pytest.fixture(autouse=True)
def quiet_disk(host):
    """The removal of an earlier test's guest could hide this one's growth for minutes."""
    until(lambda: not DiscardedDisk.objects.exists(), "disks to be removed")


def holding(program):
    """A command that runs the program, and then keeps what it took."""
    return f"python3 -c {shlex.quote(f'{PRELUDE}{program}{chr(10)}time.sleep(100)')}"


MEMORY_HOGS = {
    "many processes": "os.fork(); os.fork(); os.fork(); held = b'x' * 50 * MB",
    "tmpfs": "for at in '/tmp/a', '/dev/shm/a': fill(os.open(at, os.O_CREAT | os.O_RDWR), 180)",
    "memfd": "fill(os.memfd_create('a'), 360)",
    "memfd in a socket": "send_away(fill(os.memfd_create('a'), 180))\n"
    "kept = pair; send_away(fill(os.memfd_create('b'), 280))",
    "shared memory, unmapped but for a page": """
for _ in range(9):
    at = libc.mmap(None, 40 * MB, 3, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS, -1, 0)
    ctypes.memset(at, 1, 40 * MB); libc.munmap(ctypes.c_void_p(at), 40 * MB - 4096)""",
    "System V segments": """
for _ in range(9):
    at = libc.shmat(libc.shmget(0, 40 * MB, 0o600), None, 0)
    ctypes.memset(at, 1, 40 * MB); libc.shmdt(ctypes.c_void_p(at))""",
    "threads whose main thread has ended": """
os.fork(); os.fork()
def hold(): time.sleep(.2); held = b'x' * 90 * MB; time.sleep(100)
threading.Thread(target=hold).start(); libc.pthread_exit(0)""",
}


@pytest.mark.parametrize("hog", MEMORY_HOGS)
def test_a_guest_that_passes_its_memory_is_restarted(guest, hog):
    assert sh(guest, holding(MEMORY_HOGS[hog]), 90).lost
    assert guest.out_of_memory_at and out(guest, "echo back") == "back"


def test_memory_that_forks_share_counts_once(guest):
    program = "held = b'x' * 100 * MB; os.fork(); os.fork(); os.fork(); time.sleep(1.5); exit()"
    assert sh(guest, holding(program)).exit_code == 0


def test_a_guest_cannot_make_room_that_is_not_measured(guest):
    assert out(guest, "unshare -Un echo allowed") == "allowed"
    assert "not permitted" in out(guest, "unshare -Urm mount -t tmpfs none /tmp")
    assert "not permitted" in out(guest, "unshare -Ui true")


DISK_HOGS = {
    "a deleted file": "fill(deleted(), 60)",
    "a deleted file that is only mapped": """
for _ in range(3):
    file = fill(deleted(), 20); libc.mmap(None, 4096, 1, mmap.MAP_SHARED, file, 0)
    os.close(file)""",
    "a deleted file in a thread's own table": """
def hold(): libc.unshare(0x400); fill(deleted(), 60); time.sleep(100)
threading.Thread(target=hold).start()""",
    "empty files": "for n in range(12_000): open(str(n), 'w')",
    "deep and unreadable folders": """
for _ in range(1500): os.mkdir('folder'); os.chdir('folder')
fill(os.open('big', os.O_CREAT | os.O_RDWR), 38); os.chmod('/home/bot/folder', 0)""",
}


@pytest.mark.parametrize("hog", DISK_HOGS)
def test_a_guest_that_passes_its_disk_is_restarted(guest, hog):
    assert sh(guest, holding(DISK_HOGS[hog]), 90).lost
    assert not guest.out_of_memory_at
    assert bool(guest.excess_mb) == ("deleted" not in hog)


def test_growth_that_no_measure_explains_is_charged_only_to_a_guest_that_hides_something():
    ledger = {}
    hider, other = Unexplained(ledger, "hider"), Unexplained(ledger, "other")
    assert [one.charge(1000, 0, False) for one in (hider, other)] == [0, 0]
    assert other.charge(1500, 200, False) == 0
    assert hider.charge(1500, 50, True) == 250
    assert hider.charge(1500, 50, False) == 0


def test_a_guest_that_grows_on_past_its_limit_can_only_delete_until_it_fits(guest):
    assert sh(guest, "fallocate -l 45M one; sleep 100", 90).lost
    assert sh(guest, "fallocate -l 60M two; sleep 100", 90).lost
    assert guest.may_only_delete
    assert sh(guest, "head -c 1M /dev/zero >> one || head -c 1M /dev/zero > three").exit_code
    assert sh(guest, "fallocate -l 60M /var/lib/botsite/stash; sleep 100", 90).lost
    assert not (Disk(guest.disk).folder / "state/stash").exists()
    assert sh(guest, "rm one two; sleep 100", 90).lost
    assert (guest.may_only_delete, guest.excess_mb) == (False, 0)
    assert out(guest, "echo written > new; cat new") == "written"


def test_files_that_a_bot_sends_count_toward_its_limit(host, settings):
    settings.GUEST_DISK_MB = DISK_MB
    bot = create_bot(owner := User.objects.create(username="sender"), name="Sender")
    lifecycle.wake(guest := bot.guest)
    sh(guest, "head -c 11M /dev/zero > report")
    row = Row.objects.create(bot=bot, kind=Row.Kind.MESSAGE, text="Here.")
    attachments.attach(row, attachments.fetch(bot, ["report"] * 2, never))
    with pytest.raises(CallFailed, match=r"sent \(22 MB\) would pass their limit of 40 MB"):
        attachments.fetch(bot, ["report"] * 2, never)
    assert not Attachment.objects.filter(row=None)
    assert sh(guest, "cp report copy; sleep 100", 90).lost and guest.excess_mb
    attachments.discard(row.files.first())
    until(Guest.objects.filter(pk=guest.pk, sent_mb=11, excess_mb=0).exists, "the room to return")
    owner.delete()
    Attachment.objects.all().delete()
