"""A damaged store: verify names the damage, which is never served and leaves the rest readable."""

import errno
import os
import sqlite3
import zlib
from contextlib import closing

import pytest

from support import dump, profiles, run, sample

OF_NODE = "version IN (SELECT version FROM node WHERE name = '{}')"
OF_BLOB = f"digest IN (SELECT digest FROM reference WHERE {OF_NODE.format('text')})"
FLIPPED = "CAST(substr(data, 1, 9) || '?' || substr(data, 11) AS BLOB)"
OTHER_TEXT = zlib.compress(b"more words\n" * 100)


@pytest.fixture
def stored(mount):
    """A store with a snapshot, whose daemon was killed: the plain directory cannot mend it."""
    (mount / "d").mkdir()
    dump(mount / "d/x.gcda", sample("run-a"))
    dump(mount / "y.gcda", sample("run-b"))
    (mount / "text").write_text("some words\n" * 100)
    mount.snapshot("one")
    mount.kill()
    run("fusermount3", "-u", mount)
    return mount


def tamper(mount, statement):
    with closing(sqlite3.connect(mount / ".gcdafs/store.db", isolation_level=None)) as database:
        assert database.execute(statement).rowcount > 0


def files_of(directory):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns)
            for path in directory.rglob("*") if path.is_file() and path.name != "store.db-shm"}


def test_a_whole_store_passes_and_stays_untouched(stored):
    before = files_of(stored.path)
    assert stored.json("verify") == {
        "records": 5, "blobs": 1, "snapshots": 1, "journal_entries": 0, "damage": []}
    assert files_of(stored.path) == before

    stored.start()
    assert "0 problems" in stored.command("verify").stdout
    stored.unmount()
    (stored / "y.gcda").unlink()
    before = files_of(stored.path)
    stored.command("verify")
    assert files_of(stored.path) == before


@pytest.mark.parametrize("statement, path", [
    (f"UPDATE record SET data = {FLIPPED} WHERE {OF_NODE.format('x.gcda')}", "d/x.gcda"),
    (f"UPDATE record SET size = 1 << 50 WHERE {OF_NODE.format('x.gcda')}", "d/x.gcda"),
    (f"DELETE FROM record WHERE {OF_NODE.format('x.gcda')}", "d/x.gcda"),
    ("UPDATE node SET name = 'z.gcda' WHERE name = 'x.gcda'", "d/z.gcda"),
    (f"UPDATE blob SET data = {FLIPPED} WHERE {OF_BLOB}", "text"),
    (f"UPDATE blob SET data = x'{OTHER_TEXT.hex()}' WHERE {OF_BLOB}", "text"),
    (f"DELETE FROM blob WHERE {OF_BLOB}", "text"),
], ids=["record", "size", "no record", "name", "blob", "other blob", "no blob"])
def test_damage_is_named_and_gives_eio(stored, statement, path):
    tamper(stored, statement)
    [damage] = stored.json("verify", status=1)["damage"]
    assert (damage["path"], damage["live"], damage["snapshots"]) == (path, True, ["one"])

    stored.start()
    assert f"{path}: " in stored.command("verify", status=1).stdout
    for view in (stored.path, stored / ".snapshots/one"):
        with pytest.raises(OSError) as refusal:
            (view / path).read_bytes()
        assert refusal.value.errno == errno.EIO
        assert (view / "y.gcda").read_bytes() == sample("run-b")

    (stored / path).unlink()
    stored.unmount()
    stored.command("prune", "one", "--keep-last", 0)
    stored.command("verify")


@pytest.mark.parametrize("statement, cause", [
    ("DELETE FROM node WHERE name = 'd'", "its directory is missing"),
    ("DELETE FROM node WHERE name = 'y.gcda'", "lost the entry"),
    ("UPDATE reference SET version = 99", "reference to a blob is missing"),
    ("UPDATE snapshot SET settings = x'ff'", "the settings are damaged (@one)"),
])
def test_broken_references_are_found(stored, statement, cause):
    tamper(stored, statement)
    assert cause in stored.command("verify", status=1).stdout


def test_the_plain_directory_mends_a_damaged_record(stored):
    stored.start().unmount()
    tamper(stored, f"UPDATE record SET data = {FLIPPED} WHERE {OF_NODE.format('x.gcda')}")
    assert "d/x.gcda is mended" in stored.start().started.stderr
    assert profiles(stored)["d/x.gcda"] == sample("run-a")


def test_damage_in_the_journal_is_found(stored):
    # Checkpoints must fail, so that the dumps stay in the journal.
    with closing(sqlite3.connect(stored / ".gcdafs/store.db", isolation_level=None)) as database:
        database.execute("CREATE TRIGGER refuse BEFORE INSERT ON node BEGIN SELECT RAISE(FAIL, 'no'); END")
    stored.start()
    for _ in range(3):
        dump(stored / "y.gcda", sample("run-b"))
    stored.kill()
    run("fusermount3", "-u", stored)
    assert stored.json("verify")["journal_entries"] >= 3

    with open(min((stored / ".gcdafs").glob("journal-*")), "r+b") as journal:
        os.pwrite(journal.fileno(), b"\xff\xff\xff\xff", 16)
    assert "of the journal is damaged" in stored.command("verify", status=1).stdout
