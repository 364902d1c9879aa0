"""Snapshots of a real sandbox's home, and undoing what lies between two of them."""

import os
import random
import shutil
import signal
import uuid

import pytest

from guests import change_sets, files, jobs, lifecycle
from guests.host.confinement import guest_uid
from guests.host.disk import Disk
from guests.host.snapshots import orders, store
from guests.host.snapshots.restoring import carry_out
from guests.models import ChangeSet, Guest
from tests.guests.hosts import out, reaches, sh
from tests.harness.waiting import until

SURVEY = r"""{ find . -mindepth 1 -name '[._]*' -prune -o -printf '%y %m %p %l\n'
grep -rs -D skip . -- *; } | cat -v | sort"""


def turn(guest, command):
    change_sets.begin(guest, name := uuid.uuid4())
    assert sh(guest, command).exit_code == 0
    change_sets.end(name)
    return change_sets.when_closed(name)


def listed(change_set):
    return {one.path: one.change for one in change_set.files.all() if one.path[0] != "."}


def undo(change_set, force=False):
    outcome = change_sets.undo(change_set, force=force)
    lifecycle.wake(change_set.guest)
    return outcome


def test_every_kind_of_change_is_listed_undone_and_done_again(guest):
    sh(guest, "mkdir -p tree/sub empty was_folder; echo a > tree/sub/a; echo b > was_folder/b")
    sh(guest, "echo one > text; echo x > tool; echo f > was_file; ln -s text link; mkfifo pipe")
    sh(
        guest,
        "echo odd > $'-odd\\n\\xff name'; echo hidden > shut; chmod 0 shut; touch -d @99 text",
    )
    before = out(guest, SURVEY)
    assert "tree/sub/a:a" in before
    done = turn(
        guest,
        """rm -r -- tree empty was_folder was_file pipe -odd* link; rm -f shut
        echo two > text; chmod +x tool; ln -s tool link; echo now > was_folder
        mkdir -p was_file new/__pycache__ .cache
        touch was_file/in new/n new/__pycache__/c .cache/c""",
    )
    assert listed(done) == {
        **dict.fromkeys(["tree/sub/a", "empty", "was_folder/b", "pipe", "shut"], "removed"),
        **dict.fromkeys(["text", "tool", "link", "was_folder", "was_file"], "changed"),
        "-odd\n\\xff name": "removed",
        "was_file/in": "added",
        "new/n": "added",
    }
    assert done.files.get(path="text").diff == "@@ -1 +1 @@\n-one\n+two"
    assert not done.files.filter(path__contains="cache")
    after, undone = out(guest, SURVEY), undo(done)
    assert undone.step == "closed" and out(guest, SURVEY) == before
    assert out(guest, "stat -c %Y text; chmod 600 shut; cat shut; chmod 0 shut") == "99\nhidden"
    assert undo(done).step == "refused"
    assert undo(undone).step == "closed" and out(guest, SURVEY) == after


def test_an_edit_that_leaves_size_and_time_alone_is_seen(guest):
    mapper = """import mmap, os, time
memory = mmap.mmap(os.open("mapped", os.O_RDWR), 0); memory[0] = 98; open("/tmp/ready", "w")
while not os.path.exists("/tmp/go"): time.sleep(.02)
memory[0] = 99; open("/tmp/done", "w"); time.sleep(600)"""
    sh(guest, f"echo a | tee plain > mapped; touch -d @9 plain; python3 -c '{mapper}' &")
    sh(guest, f"until [ -e /tmp/ready ]; do sleep .02; done; sleep {store.SETTLING_SECONDS}")
    edit = "echo b > plain; touch -d @9 plain /tmp/go; until [ -e /tmp/done ]; do sleep .02; done"
    assert listed(turn(guest, edit)) == {"plain": "changed", "mapped": "changed"}


def test_later_work_is_named_and_only_force_overwrites_it(guest):
    sh(guest, "echo old > plan; echo f > grew")
    done = turn(guest, "echo new > plan; rm grew; mkdir grew made; touch made/own")
    sh(guest, "echo later > plan; touch made/later grew/later")
    doubted = undo(done)
    assert (doubted.step, doubted.conflicts) == ("doubted", ["grew/later", "plan"])
    assert out(guest, "cat plan") == "later" and Guest.objects.get(pk=guest.pk).boot == 1
    forced = undo(done, force=True)
    assert out(guest, "cat plan grew; ls made") == "old\nf\nlater"
    undo(forced)
    assert out(guest, "cat plan; ls grew") == "later\nlater"


def test_no_link_leads_a_snapshot_or_an_undo_out_of_the_home(guest, tmp_path):
    (tmp_path / "file").write_text("the server's")
    sh(guest, "mkdir folder; echo mine > folder/file")
    done = turn(guest, f"rm folder/file; ln -s {tmp_path}/file link")
    sh(guest, f"rmdir folder; ln -s {tmp_path} folder")
    assert "server" not in "".join(done.files.values_list("diff", flat=True))
    assert undo(done).conflicts == ["folder"]
    undo(done, force=True)
    assert out(guest, "cat folder/file") == "mine"
    assert (tmp_path / "file").read_text() == "the server's"


def test_a_path_too_long_for_the_kernel_is_listed_and_removed(guest):
    done = turn(guest, "for n in {1..50}; do mkdir $(printf %0200d 0); cd 0*; done; echo x > f")
    assert list(listed(done).values()) == ["added"]
    assert undo(done).step == "closed" and out(guest, "ls") == ""


def test_an_undo_does_not_let_a_command_run_again(guest):
    change_sets.begin(guest, name := uuid.uuid4())
    jobs.run(guest, "once", "touch ran", timeout_seconds=30)
    change_sets.end(name)
    undo(change_sets.when_closed(name))
    jobs.run(guest, "once", "touch ran", timeout_seconds=30)
    assert out(guest, "ls") == ""


def test_an_undo_works_on_a_packed_home(guest):
    done = turn(guest, "touch junk")
    Guest.objects.filter(pk=guest.pk).update(wanted="archived")
    reaches(guest, "archived")
    assert undo(done).step == "closed" and out(guest, "ls") == ""


class Crash(BaseException):
    pass


def test_an_undo_that_a_crash_cut_short_is_finished_before_the_guest_starts(
    guest, host, monkeypatch
):
    sh(guest, "echo old | tee one > two")
    done = turn(guest, "echo new | tee one two > junk")
    host.stop(signal.SIGKILL)

    def crash_before_writing(plan, store):
        carry_out(type(plan)(plan.remove, {}, [], []), store)
        raise Crash

    monkeypatch.setattr(orders, "carry_out", crash_before_writing)
    order = done.undos.create(guest=guest, step="undoing")
    with pytest.raises(Crash):
        orders.Orders(guest.disk, lambda: None, lambda: None).carry_out()
    assert not (Disk(guest.disk).home / "one").exists()
    host.start()
    lifecycle.wake(guest)
    assert out(guest, "grep . *") == "one:old\ntwo:old"
    assert listed(order) == {"one": "changed", "two": "changed", "junk": "removed"}


def scramble(home, chance):
    """Put files, folders and links in each other's places, among a few names."""
    for _ in range(12):
        path = home
        while path == home or (path.is_dir() and not path.is_symlink() and chance.random() < 0.7):
            path /= chance.choice(["a", "a b", "b", ".config"])
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        kind = chance.choice(["nothing", "file", "link", "folder", "folder", "folder"])
        if kind == "file":
            path.write_text(chance.choice("xyz"))
        elif kind == "link":
            path.symlink_to(chance.choice(["a", "b", "."]))
        elif kind == "folder":
            path.mkdir()
        if kind != "nothing":
            os.lchown(path, guest_uid(), -1 if os.geteuid() else guest_uid())


def tree(home):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_dir() or path.read_text()

    found = {str(path.relative_to(home)): content(path) for path in home.rglob("*")}
    return {name: value for name, value in found.items() if (name, value) != (".config", True)}


class TestAtRest:
    """With no sandbox and no host process: the test plays the warden."""

    @pytest.fixture
    def home(self, db):
        self.guest = lifecycle.create_guest()
        self.orders = orders.Orders(self.guest.disk, lambda: None, lambda: None)
        disk = Disk(self.guest.disk)
        disk.prepare()
        self.objects = disk.folder / "snapshots/objects"
        yield disk.home
        disk.remove()

    def turn(self, change):
        one = ChangeSet.objects.create(guest=self.guest)
        self.orders.carry_out()
        change()
        change_sets.end(one.pk)
        self.orders.carry_out()
        return ChangeSet.objects.filter(pk=one.pk).first()

    def undo(self, change_set, **fields):
        order = change_set.undos.create(guest=self.guest, step="undoing", **fields)
        self.orders.carry_out()
        return ChangeSet.objects.get(pk=order.pk)

    def steps(self):
        return [one.step for one in self.guest.change_sets.order_by("ended_at")]

    def test_any_turn_is_undone_whole_and_so_is_a_forced_undo(self, home):
        chance = random.Random(12)
        for _ in range(6):
            before = tree(home)
            done = self.turn(lambda: scramble(home, chance))
            assert self.undo(done).step == "closed" and tree(home) == before
            scramble(home, chance)
            done = self.turn(lambda: scramble(home, chance))
            scramble(home, chance)
            later = tree(home)
            if (forced := self.undo(done, force=True)).step != "refused":
                assert forced.step == self.undo(forced).step == "closed"
            assert tree(home) == later

    def test_only_the_last_turns_are_kept_and_none_that_changed_nothing(self, home, monkeypatch):
        monkeypatch.setattr(store, "MAX_CHANGE_SETS", 2)
        for text in "abcd":
            self.turn(lambda text=text: (home / "file").write_text(text))
        assert self.turn((home / "file").touch) is None
        assert self.steps() == ["expired", "expired", "closed", "closed"]
        assert sorted(file.read_text() for file in self.objects.iterdir()) == ["b", "c", "d"]

    def test_snapshots_stay_within_their_share(self, home, settings):
        settings.GUEST_UNDO_MB = 1
        for byte in (b"a", b"b", b"c"):
            self.turn(lambda byte=byte: (home / "file").write_bytes(byte * 400_000))
        assert self.steps() == ["expired", "expired", "closed"]
        (home / "huge").write_bytes(bytes(2**21))
        done = self.turn(lambda: [(home / name).unlink() for name in ("huge", "file")])
        assert sum(file.stat().st_size for file in self.objects.iterdir()) <= 2**20
        assert "cannot be put back" in done.files.get(path="huge").note
        assert self.undo(done).conflicts == ["huge"]
        self.undo(done, force=True)
        assert [file.name for file in home.iterdir()] == ["file"]

    def test_a_mapped_file_of_the_browsers_does_not_slow_a_snapshot(self, home, monkeypatch):
        monkeypatch.setattr(store, "SETTLING_SECONDS", 0)
        (home / ".config/browser").mkdir(parents=True)
        (profile := home / ".config/browser/mapped").touch()
        (home / "file").touch()
        (snapshots := store.Store(Disk(self.guest.disk))).take(set())
        monkeypatch.setattr(store, "parse", lambda _: pytest.fail("The list was read again."))
        snapshots.take({profile.stat().st_ino})

    def test_no_undo_deletes_the_only_copy_of_a_file(self, home, settings):
        settings.GUEST_UNDO_MB = 1
        (home / "huge").write_bytes(bytes(2**21))
        (home / "box").mkdir()
        moved = self.turn(lambda: [(home / "huge").rename(home / "box/it"), (home / "a").touch()])
        assert self.undo(moved).conflicts == ["box/it", "huge"]
        assert self.undo(moved, force=True).step == "closed"
        assert tree(home).keys() == {"box", "box/it"}

        made = self.turn(lambda: [(home / name).write_bytes(bytes(2**21)) for name in "bc"])
        (home / "b").write_bytes(b"later" * 2**20)
        self.undo(made, force=True)
        assert tree(home).keys() == {"box", "box/it", "b"}

    def test_a_file_that_grows_while_it_is_copied_does_not_fail_a_snapshot(self, home, monkeypatch):
        add = store.Store._add

        def grow_and_add(*arguments, **options):
            with (home / "log").open("a") as log:
                log.write("more")
            return add(*arguments, **options)

        monkeypatch.setattr(store.Store, "_add", grow_and_add)
        done = self.turn(lambda: (home / "log").write_bytes(bytes(2**22)))
        assert (done.step, listed(done)) == ("closed", {"log": "added"})

    def test_an_undo_that_fails_half_way_is_taken_back(self, home, monkeypatch):
        (home / "file").write_text("old")
        done = self.turn(lambda: (home / "file").write_text("new"))

        def refuse(*_):
            raise OSError(28, "No space left on device")

        def run_out_of_room(plan, _):
            monkeypatch.undo()
            monkeypatch.setattr(store, "_write", refuse)
            (home / "file").unlink()
            refuse()

        monkeypatch.setattr(orders, "carry_out", run_out_of_room)
        failed = self.undo(done)
        assert failed.step == "failed" and "disk" in failed.error
        assert (home / "file").read_text() == "new"

    def test_an_undo_whose_snapshots_are_gone_changes_nothing(self, home):
        done = self.turn((home / "file").touch)
        (self.objects.parent / f"{done.pk}.changes").unlink()
        assert "no longer" in self.undo(done).error and (home / "file").exists()


def test_an_upload_waits_for_the_last_snapshot_of_a_turn_that_has_ended(guest):
    change_sets.begin(guest, name := uuid.uuid4())
    sh(guest, "touch own")
    change_sets.end(name)
    with change_sets.other_work(guest, "You uploaded a file."):
        files.write(guest, "upload", b"")
    done = change_sets.when_closed(name)
    assert (listed(done), done.overlap) == ({"own": "added"}, "")


def test_an_upload_that_ends_in_a_turn_is_other_work(guest):
    with change_sets.other_work(guest, "You uploaded a file."):
        change_sets.begin(guest, name := uuid.uuid4())
    assert ChangeSet.objects.get(pk=name).overlap == "You uploaded a file."


def test_a_program_left_running_is_other_work_only_in_a_turn_in_which_it_writes(guest):
    writer = "(until [ -e /tmp/go ]; do sleep .02; done; echo late > late; sleep 600) &"
    assert turn(guest, f"touch first; {writer}").overlap == ""
    assert turn(guest, "touch second").overlap == ""
    done = turn(guest, "touch /tmp/go; until [ -s late ]; do sleep .02; done")
    assert done.overlap == orders.LEFTOVER_WORK


def test_a_snapshot_is_prepared_without_anyone_waiting(guest):
    sh(guest, "echo copied > file")
    change_sets.prepare(guest)
    until((Disk(guest.disk).folder / "snapshots/current").exists, "the snapshot")
    assert not guest.change_sets.exists()
