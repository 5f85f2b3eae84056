"""Labels that nothing uses any more are freed, and their numbers go to new ones."""

import errno
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from offline import which
from support import eventually, gcdafs, run


def labels_in(store_directory):
    """By number from 1 on, with None for one that is free."""
    with closing(sqlite3.connect(f"file:{store_directory}/store.db?mode=ro", uri=True)) as store:
        rows = store.execute("SELECT id, name FROM label ORDER BY id").fetchall()
    assert [number for number, _ in rows] == list(range(1, len(rows) + 1))
    assert len({name for _, name in rows}) == len(rows)
    return [name if isinstance(name, str) else None for _, name in rows]


def run_as(program, mount, **odd_rounds):
    for label, rounds in odd_rounds.items():
        program.run(2 * rounds, into=mount, label=label)


def drop_for_good(mount, *labels):
    mount.command("reset", *(f"--label={label}" for label in labels))
    mount.command("prune", "--keep-last=0")


def test_a_label_lasts_as_long_as_anything_uses_it(mount, program):
    run_as(program, mount, frozen=1)
    mount.snapshot("kept")
    run_as(program, mount, gone=2, live=3, last=4)
    drop_for_good(mount, "frozen", "gone", "last")
    mount.unmount()
    assert labels_in(mount / ".gcdafs") == ["frozen", None, "live"]

    run_as(program, mount.start(), new=5, gone=6)
    mount.unmount()
    assert labels_in(mount / ".gcdafs") == ["frozen", "new", "live", "gone"]
    assert which(mount, "on_odd") == {"live": 3, "new": 5, "gone": 6}
    assert which(f"{mount}@kept", "on_odd") == {"frozen": 1}
    mount.command("prune", "kept")
    assert labels_in(mount / ".gcdafs") == [None, "new", "live", "gone"]
    mount.command("verify")


def test_new_labels_for_each_run_do_not_pile_up(mounts, program, tmp_path):
    mount = mounts().start("--store", tmp_path / "store")
    for job, tests in (("first", 20), ("second", 50)):
        run("sh", "-ec", 'for test in $(seq $2); do GCDAFS_LABEL=$1/$test "$0"; done', program.path,
            job, tests, env={"GCOV_PREFIX": mount})
        if job == "first":
            mount.command("reset")
            [snapshot] = (mount / ".snapshots").iterdir()
            snapshot.rmdir()
    expected = [f"second/{test}" for test in range(1, 51)]
    eventually(lambda: sorted(filter(None, labels_in(tmp_path / "store"))) == sorted(expected))


def test_reused_numbers_survive_a_crash(mounts, program, tmp_path):
    mount, other = mounts().start(), mounts("other").start()
    run_as(program, other, imported=7)
    run_as(program, mount, a=1, b=2, c=3)
    drop_for_good(mount, "a", "b")
    mount.command("import", other)
    run_as(program, mount, d=4, e=5)
    mount.kill(signal.SIGKILL)
    assert which(mount.start(), "on_odd") == {"c": 3, "d": 4, "e": 5, "imported": 7}


def test_a_label_that_an_import_must_leave_out_is_kept(mount, program, tmp_path):
    run_as(program, mount, old=1)
    gcdafs("export", mount, "-o", tmp_path / "shard.gcdafs")
    drop_for_good(mount, "old")
    run_as(program, mount, new=2)
    mount.command("import", tmp_path / "shard.gcdafs")
    assert which(mount, "on_odd") == {"new": 2}


def test_the_directory_of_a_freed_label_does_not_show_its_successor(mount, program):
    run_as(program, mount, old=1)
    directory = os.open(program.gcda(mount / ".labels/old").parent, os.O_RDONLY)
    try:
        drop_for_good(mount, "old")
        run_as(program, mount, new=2)
        assert program.lines(mount / ".labels/new")["on_odd();"] == 2
        with pytest.raises(OSError) as refusal:
            os.close(os.open("branches.gcda", os.O_RDONLY, dir_fd=directory))
        assert refusal.value.errno in (errno.ESTALE, errno.ENOENT)
    finally:
        os.close(directory)


def test_a_store_at_the_limit_gets_room_again(mount, program):
    mount.unmount()
    with closing(sqlite3.connect(mount / ".gcdafs/store.db")) as store, store:
        store.execute("""WITH RECURSIVE all_ids (id) AS
                         (SELECT 1 UNION ALL SELECT id + 1 FROM all_ids WHERE id < 999999)
                         INSERT INTO label SELECT id, 'old/' || id FROM all_ids""")
    mount.command("prune", "--keep-last=0")
    assert labels_in(mount / ".gcdafs") == []
    run_as(program, mount.start(), new=1)
    assert which(mount, "on_odd") == {"new": 1}
