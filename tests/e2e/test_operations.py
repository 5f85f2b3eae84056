"""What each system call means on a mount."""

import errno
import fcntl
import mmap
import os
import shutil
import struct

import pytest

import gcda
from support import GCC, PGO, dump, profiles, run, sample

A, B, C, ABC = (sample(name) for name in ("run-a", "run-b", "run-c", "native-abc"))


@pytest.fixture
def merged(mount):
    """An object that holds the three sample runs."""
    for image in (A, B, C):
        dump(mount / "x.gcda", image)
    return mount / "x.gcda"


def snapshotted(mount, name):
    return [path.read_bytes() for path in (mount / ".snapshots").glob(f"*/{name}")]


def test_a_dumper_sees_an_empty_file(merged):
    with open(merged, "r+b", buffering=0) as file:
        assert os.fstat(file.fileno()).st_size == 0
        assert file.read() == b""
    assert merged.read_bytes() == ABC
    assert merged.stat().st_size == len(ABC)


def test_a_reader_keeps_the_file_as_it_was_at_open(mount):
    dump(mount / "x.gcda", A)
    with open(mount / "x.gcda", "rb", buffering=0) as file:
        head = file.read(100)
        dump(mount / "x.gcda", B)
        dump(mount / "x.gcda", C)
        assert os.fstat(file.fileno()).st_size == len(A)
        assert head + file.read() == A
    assert (mount / "x.gcda").read_bytes() == ABC


def test_interleaved_dumps_stay_apart(mount):
    files = [os.open(mount / "x.gcda", os.O_RDWR | os.O_CREAT) for _ in range(3)]
    for offset in range(0, len(ABC), 50):
        for file, image in zip(files, (A, B, C)):
            os.write(file, image[offset:offset + 50])
    for file in files:
        os.close(file)
    assert (mount / "x.gcda").read_bytes() == ABC


@pytest.mark.parametrize("image", [
    A[:-4], A[:101], b"not a profile at all",
    A.replace(struct.pack("<I", gcda.ARCS), struct.pack("<I", 0x01FF0000)),
], ids=["unterminated", "cut", "text", "unknown-counter"])
def test_an_invalid_dump_is_counted_and_changes_nothing(mount, merged, image):
    for path in (merged, mount / "new.gcda"):
        try:
            dump(path, image)
        except OSError as error:
            assert error.errno == errno.EINVAL
    assert mount.status()["rejected"] == 2
    assert profiles(mount) == {"x.gcda": ABC}
    assert not (mount / "new.gcda").exists()


@pytest.mark.parametrize("command", [["cp"], ["mv"], ["rsync", "-I"], ["install", "-m644"]],
                         ids=lambda command: command[0])
def test_copying_replaces_after_a_snapshot(mount, merged, tmp_path, command):
    (tmp_path / "x.gcda").write_bytes(B)
    run(*command, tmp_path / "x.gcda", merged)
    assert profiles(mount) == {"x.gcda": B}
    assert ABC in snapshotted(mount, "x.gcda")
    dump(merged, A)
    dump(merged, C)
    assert merged.read_bytes() == ABC


def test_an_invalid_replacement_is_refused(mount, merged):
    (mount / "junk").write_bytes(A[:-8])
    for attempt in (lambda: merged.write_bytes(b"junk" * 9), lambda: merged.write_bytes(A[:-8]),
                    lambda: (mount / "junk").rename(merged)):
        with pytest.raises(OSError) as refusal:
            attempt()
        assert refusal.value.errno == errno.EINVAL
        assert merged.read_bytes() == ABC
    assert (mount / "junk").read_bytes() == A[:-8]


def test_unlink_resets_after_a_snapshot(mount, merged):
    merged.unlink()
    assert not merged.exists()
    assert snapshotted(mount, "x.gcda") == [ABC]
    dump(merged, B)
    assert merged.read_bytes() == B


def test_resetting_many_objects_takes_one_snapshot(mount, program):
    program.run(4, into=mount, label="test")
    for number in range(20):
        dump(mount / f"{number}.gcda", A)
    run("lcov", "-q", "-z", "-d", mount)
    assert profiles(mount) == {} and os.listdir(mount / ".labels") == []
    [snapshot] = (mount / ".snapshots").iterdir()
    assert len(profiles(snapshot)) == 21


def test_renames_keep_the_counts(mount):
    (mount / "old").mkdir()
    dump(mount / "old/x.gcda", A)
    (mount / "old").rename(mount / "new")
    dump(mount / "new/x.gcda", B)
    (mount / "new/x.gcda").rename(mount / "y.gcda")
    dump(mount / "y.gcda", C)
    assert profiles(mount) == {"y.gcda": ABC}
    mount.kill()
    assert profiles(mount.start()) == {"y.gcda": ABC}


def test_a_profile_renamed_to_an_ordinary_name_keeps_its_bytes(mount, merged):
    run("mv", merged, mount / "x.saved")
    assert (mount / "x.saved").read_bytes() == ABC
    assert profiles(mount) == {}


def test_directories_behave_as_usual(mount):
    (mount / "a/b").mkdir(parents=True)
    dump(mount / "a/b/x.gcda", A)
    for attempt, code in [((mount / "a/b").rmdir, errno.ENOTEMPTY),
                          ((mount / "a").mkdir, errno.EEXIST),
                          ((mount / "a/b/x.gcda/c").mkdir, errno.ENOTDIR),
                          (lambda: dump(mount / "missing/x.gcda", A), errno.ENOENT)]:
        with pytest.raises(OSError) as refusal:
            attempt()
        assert refusal.value.errno == code
    names = {f"{number:0100}" for number in range(300)}
    for name in names:
        (mount / "a" / name).touch()
    assert sorted(os.listdir(mount / "a")) == sorted(names | {"b"})
    run("rm", "-r", mount / "a")
    assert os.listdir(mount) == []


def test_rm_r_clears_a_tree_with_notes(mount, program):
    program.run(into=mount)
    run("rm", "-r", *mount.path.iterdir())
    assert os.listdir(mount) == []


def test_other_files_are_ordinary(mount):
    path = mount / "log.txt"
    path.write_bytes(b"hello world")
    with open(path, "ab") as file:
        file.write(b"!?")
    with open(path, "r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        file.truncate(12)
        with mmap.mmap(file.fileno(), 0) as mapping:
            mapping[:5] = b"HELLO"
            mapping.flush()
        os.fsync(file.fileno())
    path.chmod(0o600)
    os.utime(path, (1000, 2000))
    (mount / "link").symlink_to("log.txt")
    snapshot = mount.snapshot("kept")

    def check(view):
        assert os.readlink(view / "link") == "log.txt"
        assert (view / "link").read_bytes() == b"HELLO world!"

    check(mount)
    mount.unmount()
    check(mount)
    check(mount.start())
    assert (path.stat().st_mode & 0o777, path.stat().st_mtime) == (0o600, 2000)
    path.write_bytes(b"changed")
    check(snapshot)


def test_an_unlinked_file_lives_until_it_is_closed(mount):
    with open(mount / "scratch", "w+b", buffering=0) as file:
        (mount / "scratch").unlink()
        file.write(b"still here")
        assert os.pread(file.fileno(), 100, 0) == b"still here"
    assert os.listdir(mount) == []


def test_dot_directories_are_entered_but_not_listed(mount, merged, tmp_path):
    snapshot = mount.snapshot("one")
    for view in (mount, snapshot):
        assert os.listdir(view) == ["x.gcda"]
        assert os.listdir(view / ".labels") == ["default"]
        assert os.listdir(view / ".builds") == []
    run("cp", "-r", mount, tmp_path / "copy")
    assert profiles(tmp_path / "copy") == {"x.gcda": ABC}


@pytest.mark.parametrize("name", [".snapshots/one", ".snapshots/one/.labels/default"])
def test_frozen_views_are_read_only(mount, merged, name):
    mount.snapshot("one")
    view = mount / name
    with open(view / "x.gcda", "r+b", buffering=0) as file:
        assert file.read() == ABC
        with pytest.raises(OSError):
            file.write(A)
    for attempt in ((view / "x.gcda").unlink, (view / "new").mkdir, (view / "new").touch,
                    lambda: (view / "x.gcda").write_bytes(A),
                    lambda: (view / "x.gcda").rename(mount / "y.gcda")):
        with pytest.raises(OSError):
            attempt()
    assert profiles(view) == profiles(mount) == {"x.gcda": ABC}


@pytest.mark.parametrize("major", [11, 12])
@pytest.mark.parametrize("name", ["gcov-tool", "renamed"])
def test_gcov_tool_reads_and_writes_as_on_a_plain_directory(mount, tmp_path, major, name):
    case = f"gcc{major}/coverage"
    tool = shutil.copy(shutil.which(f"gcov-tool-{major}"), tmp_path / name)
    for root in (mount, tmp_path / "plain"):
        for side in "ab":
            (root / side).mkdir(parents=True)
            dump(root / side / "x.gcda", sample(f"run-{side}", case))
        for _ in range(2):
            run(tool, "merge", root / "a", root / "b", "-o", root / "out")
    assert len(profiles(mount)) == 3
    assert profiles(mount) == profiles(tmp_path / "plain")


def test_a_program_that_is_only_named_like_gcov_tool_dumps(mount, tmp_path, each_runtime):
    program = each_runtime.build(tmp_path / "build", "branches.c", name="test-gcov-tool")
    program.run(4, into=mount, label="first")
    program.run(6, "merge", into=mount, label="second")
    assert [program.lines(mount / ".labels" / label)["on_odd();"]
            for label in ("first", "second")] == [2, 3]


@pytest.mark.parametrize("output", ["x.o", "sub/x.o", "./x.o", "../x.o"])
@pytest.mark.parametrize("route", ["prefix", "profile-dir", "both"])
def test_profile_use_finds_what_was_trained(mount, program, route, output):
    (program.directory / "sub").mkdir()
    options = {"cwd": program.directory}
    directory = [] if route == "prefix" else [f"-fprofile-dir={mount}"]
    run(GCC.cc, *PGO, *directory, "-c", "branches.c", "-o", output, **options)
    run(GCC.cc, *PGO, output, "-o", program.path, **options)
    program.run(10, into=None if route == "profile-dir" else mount)
    assert len(profiles(mount)) == 1
    for view in (mount, mount.snapshot("trained")):
        run(GCC.cc, "-O2", f"-fprofile-use={view}", "-Werror=missing-profile", "-c", "branches.c",
            "-o", output, **options)


def test_a_prefix_on_top_of_profile_dir_is_the_same_object(mount, tmp_path):
    program = GCC.build(tmp_path / "build", "branches.c", flags=(*PGO, f"-fprofile-dir={mount}"))
    program.run()
    program.run(into=mount)
    [image] = profiles(mount).values()
    assert gcda.parse(image).runs == 2


def test_a_name_too_long_for_the_disk_stays_in_the_store(mount):
    name = "#directory" * 40 + "#x.gcda"
    dump(mount / name, A)
    result = mount.command("unmount")
    mount.wait()
    assert "too long" in result.stdout + result.stderr
    assert profiles(mount.start()) == {name: A}


def test_free_space_is_reported(mount):
    assert shutil.disk_usage(mount).free > 0
