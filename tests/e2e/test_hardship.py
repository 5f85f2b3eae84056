"""Crashes, load, full disks and limits. tests/soak has the long versions."""

import errno
import fcntl
import os
import resource
import signal
import struct
import subprocess

import pytest

import gcda
import hardship
from hardship import dump_load, dump_until_refused, image_claiming
from skipping import require
from support import GCC, GCDAFS, SAMPLES, dump, profiles, run, sample

__all__ = ["dump_load"]


def test_a_killed_daemon_keeps_each_acknowledged_dump_once(mounts, dump_load):
    hardship.KillRounds(mounts(), dump_load).play(12)


@pytest.mark.threads
def test_a_crashed_worker_costs_only_the_dumps_in_flight(mount, dump_load):
    hardship.crash_workers(mount, dump_load, 5)


@pytest.mark.threads
def test_many_writers_give_exact_counts(mount, dump_load):
    assert len(list(hardship.load_in_passes(mount, dump_load, 2, 2000, 256, 500))) == 2


@pytest.fixture
def disk(tmp_path, mounts):
    require(os.geteuid() == 0, "root, to mount a small disk")
    with hardship.small_disk(tmp_path / "disk", "-t", "tmpfs", "-o", "size=48m", "tmpfs") as path:
        yield path


def test_a_full_disk_loses_nothing_that_was_accepted(disk):
    hardship.check_full_disk_loses_nothing(disk)


@pytest.mark.parametrize("mounted", [True, False])
def test_prune_makes_room_on_a_full_disk(disk, mounted):
    hardship.check_prune_makes_room(disk, mounted)


@pytest.mark.threads
def test_a_stopped_writer_holds_up_no_snapshot_and_no_command(mount):
    image = sample("run-a")
    dump(mount / "x.gcda", image)
    writer = subprocess.Popen(
        ["/usr/bin/python3", "-c",
         "import fcntl, os, signal, sys; fd = os.open(sys.argv[1], os.O_RDWR);"
         "fcntl.lockf(fd, fcntl.LOCK_EX); image = sys.stdin.buffer.read(); os.write(fd, image[:40]);"
         "signal.raise_signal(signal.SIGSTOP); os.write(fd, image[40:])", mount / "x.gcda"],
        stdin=subprocess.PIPE)
    try:
        writer.stdin.write(image)
        writer.stdin.close()
        os.waitid(os.P_PID, writer.pid, os.WSTOPPED)
        snapshot = mount.snapshot("during")
        with open(snapshot / "x.gcda", "rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            assert file.read() == image
        for command in ("status", "show", "verify", "log", "reset"):
            mount.command(command, timeout=60)
    finally:
        writer.send_signal(signal.SIGCONT)
        assert writer.wait() == 0
    assert (mount / "x.gcda").read_bytes() == image


@pytest.mark.parametrize("case", ["gcc12/coverage", "clang19/coverage"])
@pytest.mark.threads
def test_a_writer_whose_other_threads_map_a_file_of_the_mount_does_not_hang_it(mount, tmp_path, case):
    program = GCC.build(tmp_path / "build", "map_and_dump.c", flags=(), link=["-pthread"])
    (mount / "data").write_bytes(bytes(1 << 20))
    run(program.path, mount / "data", mount / "x.gcda", SAMPLES / case / "run-a.gcda", 5000)
    assert gcda.read(mount / "x.gcda").runs == 5000


def test_a_tiny_file_that_claims_many_counters_takes_no_memory(mount):
    before = hardship.resident_bytes(mount)
    for number in range(100):  # 25 GB of counters
        dump(mount / f"{number}.gcda", image_claiming(1 << 25))
    assert profiles(mount.snapshot("all"))["7.gcda"] == image_claiming(1 << 25)
    assert hardship.resident_bytes(mount) < before + (128 << 20)


@pytest.mark.parametrize("image", [image_claiming((1 << 25) + 1), image_claiming(1 << 25, 100)],
                         ids=["one more", "billions"])
def test_a_dump_past_the_limit_of_counters_is_refused(mount, image):
    with pytest.raises(OSError):
        dump(mount / "x.gcda", image)
    assert profiles(mount) == {}
    assert "limit" in mount.command("log", "--kind", "reject").stdout


def test_a_dump_past_the_limit_of_size_is_refused_with_all_that_follows(mount):
    with open(os.open(mount / "x.gcda", os.O_RDWR | os.O_CREAT), "r+b", buffering=0) as file:
        file.write(image_claiming(1)[:-8] + struct.pack("<I", 1 << 30))
        for piece in (bytes(1 << 20), bytes(4)):
            with pytest.raises(OSError) as refusal:
                while True:
                    file.write(piece)
            assert refusal.value.errno == errno.EFBIG
    assert profiles(mount) == {}
    assert "256 MiB" in mount.command("log", "--kind", "reject").stdout


@pytest.mark.parametrize("limit", ["AS", "DATA"])
def test_under_a_memory_cap_dumps_are_refused_and_none_is_lost(mounts, limit):
    # A sanitizer maps terabytes, so there the cap is the one that the kernel does not enforce.
    sanitized = "san.so" in run("ldd", GCDAFS).stdout
    kind, cap = getattr(resource, f"RLIMIT_{'RSS' if sanitized else limit}"), 256 << 20
    capped = {"preexec_fn": lambda: resource.setrlimit(kind, (cap, cap))}
    mount = mounts().start(**capped)
    counters = 1 << 16
    image = image_claiming(1)[:-8] + struct.pack("<I", 8 * counters) + b"\1\0\0\0\0\0\0\0" * counters
    image += bytes(4)
    accepted = dump_until_refused(lambda number: mount / f"{number}.gcda", image, errno.ENOMEM)
    assert accepted >= 10

    status = mount.json("status", status=None)
    assert (status["objects"], status["restarts"]) == (accepted, 0)
    mount.unmount()
    assert list(profiles(mount).values()) == [image] * accepted
    assert "memory budget" in (mount / ".gcdafs/daemon.log").read_text()
    assert "dumps were refused" in mount.command("log", "--kind", "reject").stdout

    mount.start(**capped).command("reset")
    assert profiles(mount) == {}
