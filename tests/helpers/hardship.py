"""Crashes, load and full disks, in any size: the quick tests and the long ones share them."""

import errno
import fcntl
import json
import os
import random
import select
import signal
import struct
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import gcda
from support import GCC, GCDAFS, Mount, dump, profiles, run, sample

SEED = int(os.environ.get("GCDAFS_SEED", 1))
HEAD = struct.pack("<8I", gcda.MAGIC, 0x4232322A, 7, 9, gcda.SUMMARY, 8, 1, 0)  # GCC 12, one run


@pytest.fixture(scope="session")
def dump_load(tmp_path_factory):
    """The path of dump_load.c, built."""
    return GCC.build(tmp_path_factory.mktemp("load"), "dump_load.c", flags=("-O1", "-pthread")).path


class Load:
    """A run of dump_load. Counts are Counters by (object, slot)."""

    def __init__(self, program, directory, count, *, first=0, writers=4, objects=4, slots=600):
        self.first, self.objects, self.slots = first, objects, slots
        self.process = subprocess.Popen(
            [str(word) for word in (program, directory, first, count, writers, objects, slots)],
            stdout=subprocess.PIPE, bufsize=0)
        assert self.process.stdout.readline() == b"ready\n"

    def finish(self, early=False):
        if early:
            self.process.terminate()
        told = json.loads(self.process.communicate()[0])
        self.slowest = told["slowest"]
        self.tried = self._cells(range(self.first, self.first + told["tried"]))
        self.acknowledged = self.tried - self._cells(told["failed"])
        self.failures = len(told["failed"])
        return self

    def _cells(self, numbers):
        return Counter((n % self.objects, n // self.objects % self.slots) for n in numbers)

    def explains(self, counts):
        """Whether those are all acknowledged dumps, perhaps some others, and none twice."""
        return self.acknowledged <= counts <= self.tried


def counts_in(view):
    counts = Counter()
    for path, image in profiles(view).items():
        profile = gcda.parse(image)
        assert profile.runs == sum(profile.arcs), f"{path} holds part of a dump"
        number = int(Path(path).stem)
        counts.update({(number, slot): count for slot, count in enumerate(profile.arcs) if count})
    return counts


def quietly(*command):
    return subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                            stderr=subprocess.DEVNULL)


class KillRounds:
    """Kills the daemon under load and in the middle of a command, then checks all that it holds."""

    DUMPS = 2400  # at most, in a round; one for each counter

    def __init__(self, mount, program):
        self.mount, self.program = mount, program
        self.random = random.Random(SEED)
        self.live, self.snapshots = Counter(), {}
        self.figures = Counter()
        self.reach = 0.04  # of the pause; it adapts until half of the commands are cut off

    def play(self, rounds):
        self.mount.start("--set", "snapshot-keep=2")
        for number in range(rounds):
            self.round(f"s{number}")
        assert self.mount.json("verify")["damage"] == []
        self.mount.unmount()
        assert counts_in(self.mount) == self.live
        return self.figures

    def round(self, new_name):
        mount, pause = self.mount, self.random.uniform(0.2, 1) * self.reach
        verb = self.random.choice(["sync", "snapshot", "snapshot", "restore", "prune", "prune"])
        if not self.snapshots:
            verb = "snapshot"
        elif len(self.snapshots) >= 3 and verb == "snapshot":
            verb = "prune"
        name = new_name if verb == "snapshot" else self.random.choice(sorted(self.snapshots))
        older = set(os.listdir(mount / ".snapshots"))

        load = Load(self.program, mount, self.DUMPS)
        command = quietly("sync", mount) if verb == "sync" else quietly(GCDAFS, verb, mount, name)
        time.sleep(pause)
        mount.kill()
        load.finish()
        # It may have outlived the daemon, and then have run the engine itself.
        confirmed = command.wait() == 0
        self.reach *= 0.8 if confirmed else 1.25
        self.interrupt_recovery()
        mount.start()

        self.figures.update({"dumps": load.acknowledged.total(), "unanswered commands": not confirmed})
        before, self.live = self.live, counts_in(mount)
        present = set(os.listdir(mount / ".snapshots"))
        if verb == "restore":
            self.check_restore(load, before, name, confirmed, present - older)
        else:
            assert before <= self.live and load.explains(self.live - before)
        if verb == "snapshot" and (confirmed or name in present):
            self.snapshots[name] = counts_in(mount / ".snapshots" / name)
            assert name in present and before <= self.snapshots[name] <= self.live
        if verb == "prune" and (confirmed or name not in present):
            assert name not in present
            del self.snapshots[name]
        for kept, counts in self.snapshots.items():
            assert kept in present and counts_in(mount / ".snapshots" / kept) == counts

    def check_restore(self, load, before, name, confirmed, new_snapshots):
        """The dumps from before the restore are in the snapshot that it took."""
        if not confirmed and before <= self.live and load.explains(self.live - before):
            return
        restored = self.snapshots[name]
        assert restored <= self.live
        taken = [counts_in(self.mount / ".snapshots" / new) for new in new_snapshots]
        assert any(before <= undo and load.explains((undo - before) + (self.live - restored))
                   for undo in [before, *taken])

    def interrupt_recovery(self):
        if self.random.random() < 0.3:
            daemon = quietly(GCDAFS, "mount", "-f", self.mount)
            time.sleep(self.random.uniform(0, self.reach))
            daemon.kill()
            daemon.wait()
            self.figures["kills during a start"] += 1
            # Its worker dies with it, a moment later.
            run("fusermount3", "-uz", self.mount, status=None)


def crash_worker(mount, pause=0):
    worker = os.pidfd_open(mount.status()["worker_pid"])
    time.sleep(pause)
    signal.pidfd_send_signal(worker, signal.SIGKILL)
    select.select([worker], [], [])
    os.close(worker)


def crash_workers(mount, program, crashes, writers=8):
    """Returns how many dumps were tried, how many failed, and how many of those were lost."""
    pauses = random.Random(SEED)
    load = Load(program, mount, 10_000_000, writers=writers, objects=16)
    for _ in range(crashes):
        crash_worker(mount, pauses.uniform(0, 0.03))
    assert mount.status()["restarts"] == crashes
    load.finish(early=True)
    counts = counts_in(mount)
    assert load.explains(counts)
    assert load.failures <= crashes * writers, "more than those in flight"
    return load.tried.total(), load.failures, (load.tried - counts).total()


def resident_bytes(mount):
    pages = Path(f"/proc/{mount.status()['worker_pid']}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGESIZE")


def load_in_passes(mount, program, passes, dumps, writers, objects):
    """Beside a snapshot that comes and goes. Yields memory, store size and the slowest dump."""
    expected = Counter()
    for number in range(passes):
        load = Load(program, mount, dumps, first=number * dumps, writers=writers, objects=objects,
                    slots=8)
        mount.snapshot("busy")
        mount.command("prune", "busy")
        assert load.finish().failures == 0
        expected += load.tried
        run("sync", mount)
        yield resident_bytes(mount), mount.status()["store_bytes"], load.slowest
    assert counts_in(mount) == expected and expected.total() == passes * dumps


def image_claiming(zeros, functions=1):
    """A small file of GCC 12 whose functions each claim that many counters, all zero."""
    return HEAD + b"".join(struct.pack("<6Ii", gcda.FUNCTION, 12, ident, 2, 3, gcda.ARCS, -8 * zeros)
                           for ident in range(functions)) + bytes(4)


def image_of(*functions):
    """A file of GCC 12 with these lists of arc counters."""
    return HEAD + b"".join(
        struct.pack(f"<7I{len(arcs)}q", gcda.FUNCTION, 12, ident, 2, 3, gcda.ARCS, 8 * len(arcs), *arcs)
        for ident, arcs in enumerate(functions)) + bytes(4)


def times(image, factor):
    return [arc * factor for arc in gcda.parse(image).arcs]


@contextmanager
def half_a_dump(path, image):
    """Holds the runtime's lock in mid-dump, and finishes on leaving."""
    with open(os.open(path, os.O_RDWR | os.O_CREAT), "r+b", buffering=0) as file:
        # Unlike the runtime's own, this kind also stops the process that holds it.
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hh4x3q", fcntl.F_WRLCK, 0, 0, 0, 0))
        assert os.fstat(file.fileno()).st_size == 0
        file.write(image[:len(image) // 2])
        yield file
        file.write(image[len(image) // 2:])


@contextmanager
def small_disk(path, *arguments):
    """Takes the options and the source for mount(8)."""
    path.mkdir()
    run("mount", *arguments, path)
    try:
        yield path
    finally:
        run("umount", "-l", path)


def fill(disk):
    """Takes all the room that there is, and returns the file that has it."""
    with open(disk / "filler", "ab", buffering=0) as file:
        for size in (1 << 16, 512):
            with pytest.raises(OSError) as refusal:
                while True:
                    file.write(bytes(size))
            assert refusal.value.errno == errno.ENOSPC
            os.fsync(file.fileno())
    return disk / "filler"


def dump_until_refused(path, image, error):
    accepted = 0
    with pytest.raises(OSError) as refusal:
        while True:
            dump(path(accepted), image)
            accepted += 1
    assert refusal.value.errno == error
    return accepted


def await_health(mount):
    """The daemon tries again each second, and has no event to wait on."""
    while mount.json("status", status=None)["problem"]:
        time.sleep(0.05)


def write_until_full(mount, disk):
    """Leaves the journal with more than the store has room for. Returns the accepted dumps."""
    filler = fill(disk)
    os.truncate(filler, filler.stat().st_size - (3 << 20))
    accepted = 0
    with suppress(OSError), open(mount / "noise", "wb", buffering=0) as file:
        while True:
            file.write(os.urandom(1 << 14))
            dump(mount / "x.gcda", sample("run-a"))
            accepted += 1
    assert accepted > 10
    return accepted + dump_until_refused(lambda _: mount / "x.gcda", sample("run-a"), errno.ENOSPC)


def check_full_disk_loses_nothing(disk):
    with Mount(disk / "prof") as mount:
        mount.start()
        dump(mount / "x.gcda", sample("run-a"))
        runs = 1 + write_until_full(mount, disk)
        assert "No space left" in mount.json("status", status=1)["problem"]
        assert "No space left" in mount.command("snapshot", status=1).stderr
        assert gcda.read(mount / "x.gcda").runs == runs

        mount.kill()
        fill(disk)
        assert "the journal keeps" in mount.command("unmount", status=1).stderr
        assert not os.path.ismount(mount)
        fill(disk)
        assert mount.json("status", status=1)["runs"] == runs

        (disk / "filler").unlink()
        mount.start()
        dump(mount / "x.gcda", sample("run-a"))
        mount.unmount()
        assert gcda.read(mount / "x.gcda").runs == runs + 1
        mount.command("verify")


def check_prune_makes_room(disk, mounted):
    with Mount(disk / "prof") as mount:
        mount.start()
        (mount / "large").write_bytes(os.urandom(12 << 20))
        mount.snapshot("large")
        (mount / "large").unlink()
        dump(mount / "x.gcda", sample("run-a"))
        kept = profiles(mount.snapshot("kept"))
        runs = 1 + write_until_full(mount, disk)
        assert "No space left" in mount.json("status", status=1)["problem"]
        if not mounted:
            mount.kill()
            run("fusermount3", "-u", mount)
        fill(disk)
        assert "large" in [row["name"] for row in mount.json("snapshots")]

        fill(disk)
        assert mount.json("prune", "large")["freed_bytes"] > 2 << 20
        if not mounted:
            mount.start()
        await_health(mount)
        dump(mount / "x.gcda", sample("run-a"))
        assert gcda.read(mount / "x.gcda").runs == runs + 1
        assert profiles(mount / ".snapshots/kept") == kept
        mount.unmount()
        if mounted:
            assert "dumps were refused" in mount.command("log", "--kind", "reject").stdout
        mount.command("verify")
