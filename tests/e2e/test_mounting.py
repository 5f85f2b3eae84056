"""Starting and stopping, the directory at rest, and snapshots."""

import os
import re
import signal
import sqlite3
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import gcda
from support import GCDAFS, SAMPLES, dump, eventually, gcdafs, profiles, run, sample

A, B, C, ABC = (sample(name) for name in ("run-a", "run-b", "run-c", "native-abc"))
COMMANDS = ["mount", "unmount", "status", "snapshot", "snapshots", "set", "reset", "restore"]


def test_help_and_version():
    assert re.fullmatch(r"gcdafs \d+\.\d+\S*\n", gcdafs("--version").stdout)
    overview = gcdafs("--help").stdout
    for command in COMMANDS:
        assert command in overview
        assert f"gcdafs {command}" in gcdafs(command, "--help").stdout


@pytest.mark.parametrize("arguments", [[], ["mountain"], ["mount"], ["status", "--loud", "x"],
                                       ["unmount", "x", "y"]], ids=" ".join)
def test_wrong_usage_exits_with_2(arguments, tmp_path):
    result = gcdafs(*arguments, status=2, cwd=tmp_path)
    assert result.stderr and not result.stdout
    assert os.listdir(tmp_path) == []


def test_mount_creates_the_directory_and_answers_at_once(mounts):
    mount = mounts("new/deep dir, with comma").start()
    assert os.path.ismount(mount) and os.listdir(mount) == []


def test_status_counts_what_happened(mount, program):
    for label in ("one", "two", "two"):
        program.run(into=mount, label=label)
    mount.snapshot("first")
    expected = {"objects": 1, "runs": 3, "rejected": 0, "labels": 2, "snapshots": 1}
    assert mount.status().items() >= (expected | {"mounted": True, "dumps": 3}).items()
    assert str(mount) in mount.command("status").stdout
    mount.unmount()
    assert mount.status().items() >= (expected | {"mounted": False}).items()


@pytest.mark.parametrize("how", ["unmount", "SIGTERM", "SIGINT", "fusermount3"])
def test_every_orderly_end_leaves_a_plain_directory(mount, how):
    (mount / "sub").mkdir()
    for image in (A, B, C):
        dump(mount / "sub/x.gcda", image)
    if how == "unmount":
        mount.command("unmount")
        assert profiles(mount) == {"sub/x.gcda": ABC}
    elif how == "fusermount3":
        run("fusermount3", "-u", mount)
    else:
        os.kill(mount.pid, signal.Signals[how])
    mount.wait()
    assert not os.path.ismount(mount)
    assert sorted(os.listdir(mount)) == [".gcdafs", "sub"]
    assert profiles(mount) == {"sub/x.gcda": ABC}

    assert "3 runs" in mount.start().started.stdout
    assert profiles(mount) == {"sub/x.gcda": ABC}
    assert profiles(next((mount / ".snapshots").iterdir())) == {"sub/x.gcda": ABC}


def test_foreground_mount_stays_until_it_is_unmounted(mounts):
    mount = mounts()
    with subprocess.Popen([GCDAFS, "mount", "-f", mount], stdout=subprocess.PIPE) as daemon:
        try:
            assert daemon.stdout.readline()
            dump(mount.watch() / "x.gcda", A)
            assert daemon.poll() is None
            mount.unmount()
            assert daemon.wait() == 0
        finally:
            daemon.kill()
    assert profiles(mount) == {"x.gcda": A}


def test_mount_works_with_its_standard_streams_closed(mounts):
    mount = mounts()
    run("sh", "-c", '"$0" mount "$1" <&- >&- 2>&-', GCDAFS, mount)
    dump(mount.watch() / "x.gcda", A)
    mount.kill(signal.SIGTERM)
    assert profiles(mount) == {"x.gcda": A}


def test_a_busy_mount_is_not_unmounted(mount):
    dump(mount / "x.gcda", A)
    with open(mount / "x.gcda", "rb") as file:
        assert re.search("busy|in use", mount.command("unmount", status=1).stderr)
        assert file.read() == A


@contextmanager
def other_namespace():
    """Yields the root directory of a mount namespace that has copies of the present mounts."""
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", "echo; read line"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield f"/proc/{holder.pid}/root"


def test_unmount_ends_the_copy_in_another_namespace(as_root, mount):
    dump(mount / "x.gcda", A)
    with other_namespace() as root:
        dump(f"{root}{mount}/x.gcda", B)
        dump(f"{root}{mount}/x.gcda", C)
        unfinished = os.open(f"{root}{mount}/y.gcda", os.O_RDWR | os.O_CREAT)
        os.write(unfinished, A[:100])
        said = mount.command("unmount", timeout=30).stderr
        assert "namespace" in said and "dumps were lost" in said
        assert profiles(mount) == {"x.gcda": ABC}
        with pytest.raises(OSError, match="not connected"):
            dump(f"{root}{mount}/x.gcda", A)
        with suppress(OSError):
            os.close(unfinished)
    [rejected] = mount.json("log", "--kind", "reject")
    assert rejected["detail"].startswith("y.gcda: the mount ended")


def test_umount_saves_while_another_namespace_has_a_copy(as_root, mount):
    dump(mount / "x.gcda", A)
    with other_namespace():
        run("umount", mount)
        mount.wait()
    assert profiles(mount) == {"x.gcda": A}
    assert "namespace" in (mount / ".gcdafs/daemon.log").read_text()


def test_unmount_ends_a_bind_mount_and_spares_the_filesystem_below(as_root, tmp_path):
    script = """mkdir prof copy; mount -t tmpfs below prof; "$0" mount prof; mount --bind prof copy
        cp "$1" copy/x.gcda; timeout 30 "$0" unmount prof; cmp "$1" prof/x.gcda; mountpoint prof"""
    result = run("unshare", "--mount", "sh", "-ec", script, GCDAFS,
                 SAMPLES / "gcc12/coverage/run-a.gcda", cwd=tmp_path)
    assert "another place" in result.stderr


def test_mount_takes_in_existing_profiles(mounts):
    mount = mounts()
    (mount / "sub").mkdir(parents=True)
    (mount / "sub/x.gcda").write_bytes(A)
    assert "1 run" in mount.start().started.stdout
    dump(mount / "sub/x.gcda", B)
    dump(mount / "sub/x.gcda", C)
    assert profiles(mount) == {"sub/x.gcda": ABC}


def test_changes_made_at_rest_are_followed(mount, program):
    program.run(10, into=mount)
    for name in ("removed", "replaced", "kept"):
        dump(mount / f"{name}.gcda", A)
    mount.unmount()
    program.run(10, into=mount)
    (mount / "removed.gcda").unlink()
    (mount / "replaced.gcda").write_bytes(B)
    at_rest = profiles(mount)
    assert profiles(mount.start()) == at_rest
    assert program.lines(mount)["on_odd();"] == 10


def test_a_damaged_file_at_rest_is_named_and_costs_no_counts(mount):
    dump(mount / "x.gcda", A)
    mount.unmount()
    (mount / "x.gcda").write_bytes(A[:100])
    started = mount.start().started
    assert "x.gcda" in started.stdout + started.stderr
    assert (mount / "x.gcda").read_bytes() == A


def test_removing_the_directory_at_rest_cleans(mount):
    dump(mount / "x.gcda", A)
    mount.unmount()
    run("rm", "-rf", mount)
    assert profiles(mount.start()) == {} and os.listdir(mount / ".snapshots") == []


def test_mount_refuses_to_hide_other_files(mounts):
    mount = mounts()
    mount.path.mkdir()
    (mount / "thesis.tex").write_text("precious")
    assert "thesis.tex" in mount.command("mount", status=1).stderr
    assert os.listdir(mount) == ["thesis.tex"]


def test_mount_names_the_cause_of_its_failure(mounts):
    mount = mounts()
    mount.path.write_text("a file")
    assert "directory" in mount.command("mount", status=1).stderr


def test_a_store_in_use_is_refused(mounts, tmp_path):
    first = mounts("first").start("--store", tmp_path / "store")
    dump(first / "x.gcda", A)
    assert "in use" in mounts("second").command("mount", "--store", tmp_path / "store",
                                                status=1).stderr
    assert "already" in first.command("mount", status=1).stderr
    first.unmount()
    assert sorted(os.listdir(first)) == [".gcdafs", "x.gcda"] and (first / ".gcdafs").is_symlink()
    assert profiles(first.start("--store", tmp_path / "store")) == {"x.gcda": A}


@pytest.mark.parametrize("store", ["prof/.gcdafs", "elsewhere"])
def test_git_leaves_the_store_alone(mounts, tmp_path, store):
    def untracked():
        return run("git", "ls-files", "--others", "--exclude-standard", cwd=tmp_path).stdout.split()

    run("git", "init", "-q", tmp_path)
    linked = store == "elsewhere"
    mount = mounts().start(*["--store", tmp_path / store] * linked)
    mount.snapshot("kept")
    mount.unmount()
    assert untracked() == ["prof/.gcdafs"] * linked
    (tmp_path / store / ".gitignore").unlink()  # as in a store of an earlier version
    mount.command("snapshot", "later")
    assert untracked() == ["prof/.gcdafs"] * linked
    run("git", "clean", "-fd", cwd=tmp_path)
    assert (mount.start("--store", tmp_path / store) / ".snapshots/kept").is_dir()


def test_the_log_keeps_its_newest_lines_in_bounded_space(mount):
    invalid = A[:16] + b"\xff" * 8 + bytes(4)
    for number in range(10_100):
        with pytest.raises(OSError):
            dump(mount / f"{'x' * 150}-{number}.gcda", invalid)
    store = Path(os.readlink(mount / ".gcdafs"))
    os.kill(mount.status()["worker_pid"], signal.SIGKILL)  # the supervisor writes there too
    eventually(lambda: "starting another" in (store / "daemon.log").read_text())
    logs = [(store / name).read_text() for name in ("daemon.log.old", "daemon.log")]
    assert all(len(log) < 2**20 + 1000 for log in logs)
    numbers = [int(number) for number in re.findall(r"x-(\d+)\.gcda", "".join(logs))]
    assert numbers == list(range(numbers[0], 10_100)) and 0 < numbers[0] < 8000


def test_a_newer_store_is_refused_untouched(mount):
    mount.unmount()
    [database] = [path for path in (mount / ".gcdafs").iterdir()
                  if path.is_file() and path.read_bytes().startswith(b"SQLite format")]
    connection = sqlite3.connect(database)
    connection.execute("PRAGMA user_version = 1000")
    connection.close()
    before = database.read_bytes()
    assert "newer" in mount.command("mount", status=1).stderr
    assert database.read_bytes() == before


@pytest.mark.parametrize("command", ["unmount", "status", "snapshot", "snapshots"])
def test_commands_leave_other_directories_alone(command, tmp_path):
    assert str(tmp_path) in gcdafs(command, tmp_path, status=1).stderr
    assert os.listdir(tmp_path) == []


def test_snapshots_are_frozen_and_outlive_a_crash(mount):
    snapshots = mount / ".snapshots"
    dump(mount / "x.gcda", A)
    mount.snapshot("by command")
    dump(mount / "x.gcda", B)
    dump(mount / "x.gcda", C)
    (snapshots / "by-mkdir").mkdir()
    dump(mount / "x.gcda", A)
    (mount / "x.gcda").unlink()
    for _ in range(2):
        assert os.readlink(snapshots / "latest") == "by-mkdir"
        assert profiles(snapshots / "by command") == {"x.gcda": A}
        assert profiles(snapshots / "by-mkdir") == {"x.gcda": ABC}
        assert re.search(r"by command.*by-mkdir", mount.command("snapshots").stdout, re.S)
        assert len(mount.json("snapshots")) == 3
        mount.kill()
        mount.start()


def test_a_snapshot_needs_neither_a_name_nor_a_mount(mount):
    dump(mount / "x.gcda", A)
    mount.unmount()
    mount.command("snapshot")
    assert profiles(mount.start() / ".snapshots/latest") == {"x.gcda": A}


def test_bad_snapshot_names_are_refused(mount):
    dump(mount / "x.gcda", A)
    taken = mount.snapshot("taken")
    dump(mount / "x.gcda", B)
    for name in ("taken", "latest", "", "..", "a/b", "n" * 2000):
        result = mount.command("snapshot", name, status=None)
        assert result.returncode in (1, 2) and result.stderr, name
    assert sorted(os.listdir(mount / ".snapshots")) == ["latest", "taken"]
    assert profiles(taken) == {"x.gcda": A}


def test_reset_and_restore_lose_nothing(mount):
    dump(mount / "x.gcda", A)
    mount.snapshot("first")
    mount.command("reset")
    assert profiles(mount) == {}
    dump(mount / "y.gcda", B)
    mount.command("restore", "first")
    assert profiles(mount) == {"x.gcda": A}
    mount.command("restore", "--undo")
    assert profiles(mount) == {"y.gcda": B}


def test_the_store_does_not_grow_with_runs(mount):
    def size_after(runs):
        for _ in range(runs):
            dump(mount / "x.gcda", A)
        mount.unmount()
        size = sum(path.stat().st_size for path in (mount / ".gcdafs").rglob("*"))
        mount.start()
        return size

    few, many = size_after(10), size_after(2000)
    assert gcda.read(mount / "x.gcda").runs == 2010
    assert many - few < 2000 * len(A) / 10
