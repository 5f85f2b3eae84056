"""The log, automatic snapshots, pruning and restoring."""

import os

import pytest

from support import GCC, dump, eventually, profiles, run, sample

A, B = sample("run-a"), sample("run-b")


def names(mount):
    return [snapshot["name"] for snapshot in mount.json("snapshots")]


def test_the_log_tells_who_did_what(mount, program):
    program.run(3, "secret-argument", into=mount, label="first", env={"TOKEN": "secret-value"})
    with pytest.raises(OSError):
        dump(mount / "bad.gcda", A[:16] + b"\xff" * 8 + bytes(4))
    mount.snapshot("kept")
    program.gcda(mount).unlink()
    mount.command("restore", "kept")
    mount.kill()
    log = mount.start().json("log")
    assert [line["kind"] for line in log] == ["run", "run", "reject", "snapshot", "reset",
                                              "snapshot", "restore"]
    assert log[0].items() >= {"command": "branches", "label": "first", "objects": 1}.items()
    assert log[1]["rejected"] == 1 and log[1]["pid"] == os.getpid()
    assert "bad.gcda" in log[2]["detail"] and "branches.gcda" in log[4]["detail"]

    assert mount.json("log", "--label", "fir*") == mount.json("log", "--command", "branches") == log[:1]
    assert mount.json("log", "--kind", "snapshot", "--last", 1, "--since", "1h") == log[5:6]
    assert "reject" in mount.command("log", "--kind", "rejection", status=2).stderr
    assert len(mount.command("log").stdout.splitlines()) == 1 + len(log)
    mount.unmount()
    assert run("grep", "-r", "secret-", mount / ".gcdafs", status=1).stdout == ""


def test_snapshots_are_taken_while_data_changes_and_stay_bounded(mounts):
    mount = mounts().start("--set", "snapshot-every=1s", "--set", "snapshot-keep=2")
    dump(mount / "x.gcda", A)
    mount.snapshot("named")
    seen = set()
    for count in (1, 2, 3):
        dump(mount / "x.gcda", A)
        eventually(lambda: seen.update(os.listdir(mount / ".snapshots")) or len(seen) == 2 + count)
    eventually(lambda: len(names(mount)) == 3)
    assert [snapshot["reason"] for snapshot in mount.json("snapshots")] == ["requested", "periodic",
                                                                            "periodic"]
    assert profiles(mount / ".snapshots" / names(mount)[-1]) == profiles(mount)


def test_prune_frees_space_and_spares_named_snapshots(mount):
    mount.snapshot("named")
    for _ in range(4):
        (mount / "noise").write_bytes(os.urandom(1 << 20))
        dump(mount / "x.gcda", A)
        mount.command("reset")
    before = names(mount)
    assert mount.json("prune", "--keep-within", "1h")["deleted"] == []
    assert mount.json("prune", "--keep-last", 1, "--dry-run")["deleted"] == before[1:4]
    assert names(mount) == before
    assert mount.json("prune", "--keep-last", 1)["freed_bytes"] > 2 << 20
    assert sorted(os.listdir(mount / ".snapshots")) == [before[4], "latest", "named"]
    assert profiles(mount / ".snapshots" / before[4]) == {"x.gcda": A}

    assert "absent" in mount.command("prune", "named", "absent", status=1).stderr
    mount.command("prune", "named")
    (mount / ".snapshots" / before[4]).rmdir()
    assert names(mount) == [] and len((mount / "noise").read_bytes()) == 1 << 20
    mount.command("prune", status=2)


def test_builds_that_nothing_shows_age_out_with_the_automatic_snapshots(mount, program):
    program.run(into=mount)
    mount.unmount()
    source = program.directory / "branches.c"
    source.write_text(source.read_text().replace("argc > 2", "argc > 9"))
    GCC.build(program.directory, "branches.c").run(into=mount.start())
    mount.snapshot("both")
    assert mount.status()["builds"] == 2
    mount.command("prune", "--keep-last", 0)
    assert mount.status()["builds"] == 1
    assert len(os.listdir(program.gcda(mount / ".snapshots/both/.builds"))) == 2


def test_restore_brings_back_labels_builds_and_files(mount, program):
    program.run(10, into=mount, label="old")
    program = GCC.build(program.directory, "branches.c", flags=("-O1", "--coverage"))
    program.run(4, into=mount, label="new")
    (mount / "note.txt").write_text("first")
    snapshot = mount.snapshot("then")
    run("find", mount, "-mindepth", 1, "-delete")
    (mount / "note.txt").write_text("second, and longer")
    mount.command("restore", "then")
    for _ in range(2):
        for below in (".", ".labels", ".builds"):
            run("diff", "-r", snapshot / below, mount / below)
        mount.kill()
        mount.start()
    mount.command("restore", "--undo")
    assert os.listdir(mount) == ["note.txt"]
    assert (mount / "note.txt").read_text() == "second, and longer"


@pytest.mark.parametrize("loss", ["rm {0}/*.gcda", "cp {1} {0}/x.gcda"], ids=["reset", "replace"])
def test_undo_goes_back_to_before_a_loss(mount, tmp_path, loss):
    assert "nothing to undo" in mount.command("restore", "--undo", status=1).stderr
    (tmp_path / "other").write_bytes(B)
    for name in "xyz":
        dump(mount / f"{name}.gcda", A)
    before = profiles(mount)
    run("sh", "-c", loss.format(mount, tmp_path / "other"))
    assert profiles(mount) != before and len(names(mount)) == 1
    mount.unmount()
    mount.command("restore", "--undo")
    assert profiles(mount) == before


def test_force_replaces_a_snapshot_by_name(mount, program):
    program.run(10, into=mount)
    mount.command("snapshot", "--force", "trained")
    view = mount / ".snapshots/trained"
    first = profiles(view)
    mount.snapshot("other")
    program.run(10, into=mount)
    assert "--force" in mount.command("snapshot", "trained", status=1).stderr
    assert profiles(view) == first
    mount.command("snapshot", "--force", "trained")
    assert profiles(view) == profiles(mount) != first == profiles(mount / ".snapshots/other")
    mount.command("snapshot", "--force", "latest", status=1)
    mount.unmount()
    mount.command("snapshot", "--force", "other")
    assert [row["name"] for row in mount.json("snapshots") if not row["automatic"]] == ["trained", "other"]
    mount.command("verify")
