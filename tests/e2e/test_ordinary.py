"""The mount as a filesystem like any other, under tools that check what they read back."""

import os
import shutil

import pytest

from skipping import require
from support import GCC, PGO, dump, profiles, run, sample


def installed(tool):
    require(shutil.which(tool), tool)
    return tool


@pytest.mark.parametrize("job", [
    ["--rw=randwrite", "--bsrange=512-200k", "--ioengine=psync", "--fsync=32"],
    ["--rw=randrw", "--bs=4k", "--ioengine=mmap"],
], ids=["random", "mapped"])
def test_fio_verifies_its_data_also_after_a_crash(mount, tmp_path, job):
    fio = [installed("fio"), "--name=job", f"--directory={mount}", "--size=6m", "--numjobs=2",
           "--verify=crc32c", "--verify_fatal=1", "--end_fsync=1", *job]
    run(*fio, cwd=tmp_path)
    written = profiles(mount, ".0")
    assert len(written) == 2
    mount.kill()
    assert profiles(mount.start(), ".0") == written
    mount.unmount()
    assert profiles(mount, ".0") == written


@pytest.mark.parametrize("stressor", [
    "hdd 1 --hdd-bytes 2m --hdd-opts wr-rnd,rd-rnd --hdd-ops 100",
    "dir 1 --dir-dirs 64 --dir-ops 200", "dentry 1 --dentries 64 --dentry-ops 200",
    "rename 1 --rename-ops 100", "chmod 1 --chmod-ops 3", "utime 1 --utime-ops 20",
    "seek 1 --seek-size 2m --seek-ops 200", "lockf 1 --lockf-ops 200", "flock 1 --flock-ops 200",
    "mmap 1 --mmap-file --mmap-bytes 256k --mmap-ops 2", "msync 1 --msync-bytes 1m --msync-ops 20",
], ids=lambda stressor: stressor.split()[0])
def test_stress_ng_finds_no_fault(mount, stressor):
    result = run(installed("stress-ng"), "--verify", "--timeout=60", f"--temp-path={mount}",
                 *f"--{stressor}".split())
    assert "successful run" in result.stderr and "fail:" not in result.stderr, result.stderr
    assert os.listdir(mount) == []


@pytest.fixture
def trained(mount, program):
    """A profile tree with counts, notes of an object that never ran, and other files."""
    GCC.build(program.directory / "idle", "branches.c")
    program.run(10, into=mount / "tree")
    (mount / "tree/report.txt").write_text("text")
    (mount / "tree/link").symlink_to("report.txt")
    (mount / "tree/empty").mkdir()
    assert len(profiles(mount, ".gcno")) == 2
    return mount / "tree"


@pytest.mark.parametrize("copy", [
    'cp -a "$1" "$2"', 'rsync -a "$1/" "$2"', 'mkdir "$2"; tar -C "$1" -c . | tar -C "$2" -x',
], ids=lambda copy: copy.split()[0])
def test_trees_are_copied_out_back_and_within(mount, trained, program, tmp_path, copy):
    for source, target in ((trained, tmp_path / "out"), (tmp_path / "out", mount / "back"),
                           (trained, mount / "within")):
        assert run("sh", "-ec", copy, "sh", source, target).stderr == ""
        run("diff", "-r", "--no-dereference", trained, target)
    program.run(10, into=mount / "back")
    assert program.lines(mount / "back")["on_odd();"] == 10


def test_trees_are_moved_and_removed(mount, trained, tmp_path):
    run("cp", "-a", trained, tmp_path / "expected")
    for source, target in ((trained, mount / "moved"), (mount / "moved", tmp_path / "out"),
                           (tmp_path / "out", mount / "back")):
        assert run("mv", source, target).stderr == ""
        run("diff", "-r", "--no-dereference", tmp_path / "expected", target)
        assert not source.exists()
    assert run("rm", "-r", mount / "back").stderr == ""
    assert os.listdir(mount) == []
    mount.command("restore", "--undo")
    assert profiles(mount / "back") == profiles(tmp_path / "expected")


def test_mangled_names_of_1000_bytes(mount, tmp_path):
    directory = tmp_path.joinpath(*["d" * 200] * 4)
    directory /= "e" * (1000 - len(f"{directory}//branches.gcda"))
    program = GCC.build(directory, "branches.c", flags=[*PGO, f"-fprofile-dir={mount}"])
    program.run(10)
    [name] = os.listdir(mount)
    assert len(name) == 1000
    dump(mount / "short.gcda", sample("run-a"))
    assert "too long" in mount.command("unmount").stderr
    mount.wait()
    assert list(profiles(mount)) == ["short.gcda"]
    snapshot = mount.start().snapshot("long")
    run(GCC.cc, "-O2", f"-fprofile-use={snapshot}", "-Werror=missing-profile", "-c", "branches.c",
        cwd=directory)
