"""Stored data lasts."""

import json
import sqlite3
import struct
from contextlib import closing

import pytest

from stores import STORES, contents, files_below
from stores_of_run import SLOT
from support import GCC, gcdafs, gcdafs_json, profiles, run


def unpack(name, directory):
    run("tar", "-xf", STORES / name, "--no-same-owner", "-C", directory)
    return directory / "prof"


@pytest.fixture(params=sorted(path.name for path in STORES.glob("format-*.tar.xz")))
def expected(request, tmp_path):
    unpack(request.param, tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def test_a_released_store_opens_whole(expected, mounts, tmp_path):
    assert list(tmp_path.glob("prof/.gcdafs/journal-*"))
    mount = mounts("prof").start()
    assert mount.started.stderr == ""
    found = contents(mount)
    assert found["files"] == expected["files"] and found["log"] == expected["log"]
    for scope in ("all", "globs"):
        assert found["settings"][scope].items() >= expected["settings"][scope].items()
    mount.command("verify")
    mount.unmount()
    assert files_below(mount.start().path) == expected["files"]["."]


def test_a_released_archive_imports_whole(expected, mounts, tmp_path):
    gcdafs("import", tmp_path / "new", tmp_path / "shard.gcdafs")
    new, old = mounts("new").start(), mounts("prof").start() / ".snapshots/first"
    for below in (".labels", ".builds"):
        assert files_below(new / below) == files_below(old / below) != {}


def format_of(directory):
    with closing(sqlite3.connect(directory / ".gcdafs/store.db")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_format_1_becomes_format_2_at_its_first_save(tmp_path):
    prof = unpack("format-1.tar.xz", tmp_path)
    assert format_of(prof) == 1
    gcdafs("snapshot", prof, "now")
    assert format_of(prof) == 2
    gcdafs("export", tmp_path / "shard.gcdafs", "-o", tmp_path / "again.gcdafs")
    assert [(tmp_path / name).read_bytes()[8] for name in ("shard.gcdafs", "again.gcdafs")] == [1, 2]


def test_a_released_build_tree_follows_an_edit(tmp_path):
    tree = unpack("run-1-tree.tar.xz", tmp_path)
    gcdafs("run", tree, "--", "true")
    source = tree / "steps.c"
    source.write_text("\n" + source.read_text().replace("x - 1", "x ? x - 1 : 0"))
    program = GCC.build(tree, "steps.c")
    gcdafs("run", tree, "--", "true")
    lines = run(*GCC.gcov, "-t", "steps.c", cwd=program.directory).stdout
    counts = {row.split(":")[2].strip(): row.split(":")[0].strip() for row in lines.splitlines()}
    assert (counts["return x + 1;"], counts["int down(int x) {"]) == ("1", "#####")


def assert_has_each_run_once(mount, tmp_path):
    """Compares a directory of stores_of_run.py with the same runs without gcdafs."""
    mount.start()
    assert profiles(mount / ".labels") == profiles(tmp_path / "plain") != {}
    mount.command("set", "weight.b=1")
    mount.command("verify")
    mount.unmount()
    assert profiles(mount) == profiles(tmp_path / "all")
    assert not list(mount.path.glob(".gcdafs/spool"))


@pytest.mark.parametrize("first", [(), ("status",), ("run", "--", "true")],
                         ids=["mount", "status", "run"])
@pytest.mark.parametrize("name", ["run-1-spool", "run-1-grown"])
def test_what_a_released_run_left_is_taken_in_once(name, first, mounts, tmp_path):
    prof = unpack(f"{name}.tar.xz", tmp_path)
    if first:
        assert "replaced" not in gcdafs(first[0], prof, *first[1:]).stderr
    assert_has_each_run_once(mounts("prof"), tmp_path)


def test_an_unfinished_dump_in_a_released_spool_is_named(mounts, tmp_path):
    prof = unpack("run-1-spool.tar.xz", tmp_path)
    with open(prof / ".gcdafs/spool/0000", "r+b") as slot:
        number, base, head, _, tail = SLOT.unpack(slot.read(SLOT.size))
        record = struct.pack("=Q48x4H", head, 2, 4, 10, 1) + b"a\0cut\0half.gcda\0"
        slot.seek(SLOT.size + head - base)
        slot.write(record)
        slot.seek(0)
        slot.write(SLOT.pack(number, base, head, head + len(record), tail))
    assert "rejected half.gcda" in gcdafs("run", prof, "--", "true").stderr
    assert gcdafs_json("status", prof, status=None)["rejected"] == 1
    assert_has_each_run_once(mounts("prof"), tmp_path)
