"""Who may do what, tried as real other users."""

import json
import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from installing import AS_NOBODY, NOBODY, isolated, private_devices
from skipping import require
from support import GCC, GCDAFS, Mount, dump, profiles, run, sample

ALICE, BOB, TEAM = 60001, 60002, 60010
ODD = "on_odd();"


def as_user(uid, *command, groups=(), **options):
    return run(*command, user=uid, group=uid, extra_groups=list(groups), cwd="/", **options)


def refused(uid, *command, **options):
    return as_user(uid, *command, status=None, **options).returncode != 0


@pytest.fixture
def public(mounts):
    """A directory that every user can reach, with a copy of gcdafs in it."""
    require(os.geteuid() == 0, "root, to act as other users")
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        shutil.copy(GCDAFS, name)
        yield Path(name)


@pytest.fixture
def shared(public):
    """A mount that admits everyone."""
    (public / "prof").mkdir()
    (public / "prof").chmod(0o777)
    with Mount(public / "prof") as mount:
        yield mount.start("--allow-other")


@pytest.fixture
def branches(public):
    return GCC.build(public / "build", "branches.c")


def test_every_user_adds_counts_whatever_the_first_umask(shared, public, each_runtime):
    program = each_runtime.build(public / "build", "branches.c")
    for uid in (ALICE, BOB, 0, BOB):
        result = as_user(uid, program.path, 10, umask=0o077,
                         env={"GCOV_PREFIX": shared, "GCDAFS_LABEL": f"user{uid}"})
        assert result.stderr == ""
    assert program.lines(shared)[ODD] == 20
    assert program.lines(shared / f".labels/user{BOB}")[ODD] == 10
    assert as_user(BOB, "cmp", program.gcda(shared), program.gcda(shared / ".labels/..")).stdout == ""


@pytest.mark.parametrize("style", ["redis", "nginx"])
def test_a_retitled_worker_that_drops_root_keeps_its_label(shared, public, each_runtime, style):
    program = each_runtime.build(public / "build", "retitle.c")
    program.run(style, ALICE, into=shared, label="server")
    assert os.listdir(shared / ".labels") == ["server"]
    assert [run["label"] for run in shared.json("log")] == ["server"] * 2


def test_a_daemon_that_is_not_root_takes_labels_from_the_path(public, each_runtime):
    program = each_runtime.build(public / "build", "branches.c")
    (public / "prof").mkdir()
    (public / "prof").chmod(0o777)
    os.chown(public / "prof", NOBODY, NOBODY)
    (public / "fuse.conf").write_text("user_allow_other\n")
    setup = private_devices(666) + f"; mount --bind {public}/fuse.conf /etc/fuse.conf"
    script = f"""owner="{" ".join(AS_NOBODY)} ./gcdafs"
        bob="setpriv --reuid={BOB} --regid={BOB} --clear-groups"
        $owner mount --allow-other prof >/dev/null; trap '$owner unmount prof >/dev/null' EXIT
        GCOV_PREFIX=$PWD/prof/.labels/bob $bob "$0" 4
        GCOV_PREFIX=$PWD/prof GCDAFS_LABEL=lost $bob "$0" 4
        $owner log --json prof"""
    result = run(*isolated(setup), "sh", "-ec", script, program.path, cwd=public)
    assert [line["label"] for line in json.loads(result.stdout)] == ["bob", "(unknown)"]
    assert "1 dump went under 'default'" in result.stderr
    assert program.lines(public / "prof")[ODD] == 4


def test_the_mode_of_the_directory_decides_who_is_admitted(shared, branches):
    os.chown(shared, 0, TEAM)
    os.chmod(shared, 0o770)
    env = {"GCOV_PREFIX": shared}
    assert as_user(ALICE, branches.path, 10, env=env, groups=[TEAM]).stderr == ""
    # By now the kernel knows every name, and asks only about the open.
    assert "Cannot" in as_user(BOB, branches.path, 10, env=env).stderr
    snapshot = shared.snapshot("one")
    assert branches.lines(snapshot)[ODD] == 5
    for view in (shared, snapshot, shared / ".labels/default"):
        assert refused(BOB, "cat", branches.gcda(view))
        assert refused(BOB, "ls", branches.gcda(view).parent)
    assert refused(BOB, "rm", "-f", branches.gcda(shared)) or branches.gcda(shared).exists()
    assert refused(BOB, "mkdir", shared / ".snapshots/two")
    assert (shared / ".gcdafs/daemon.log").read_text().count(f"user {BOB} may not enter") == 1
    assert branches.lines(shared)[ODD] == 5


def test_a_user_dumps_below_a_directory_of_their_own(shared, public, each_runtime):
    program = each_runtime.build(public / "build", "branches.c")
    os.chmod(shared, 0o711)
    own, labelled = shared / "own", shared / ".labels/mine/own"
    own.mkdir()
    os.chown(own, ALICE, ALICE)
    for prefix in (own, own, labelled):
        assert as_user(ALICE, program.path, 10, env={"GCOV_PREFIX": prefix}, umask=0o022).stderr == ""
    assert (program.lines(own)[ODD], program.lines(labelled)[ODD]) == (15, 5)
    as_user(ALICE, "cp", program.gcda(own), program.gcda(own).with_suffix(".gcno"), own)
    assert shared.json("log", "--kind", "reject") == []

    attempts = [(BOB, own), (BOB, labelled), (BOB, shared / ".labels/new"), (ALICE, shared),
                (ALICE, shared / ".labels/mine")]
    for uid, prefix in attempts:
        as_user(uid, program.path, 10, env={"GCOV_PREFIX": prefix})
    assert program.lines(own)[ODD] == 15 and len(profiles(shared)) == 2
    assert [line["detail"].split(": ")[1] for line in shared.json("log", "--kind", "reject")] == [
        f"user {uid} may not write there" for uid, _ in attempts]


def test_only_the_owner_and_root_manage_the_store(shared, public):
    dump(shared / "x.gcda", sample("run-a"))
    shared.snapshot("kept")
    for command in (["set", "policy=peak"], ["restore", "kept"], ["prune", "kept"], ["reset"],
                    ["unmount"], ["unmount", "--force"]):
        assert refused(ALICE, public / "gcdafs", command[0], shared, *command[1:]), command
    assert refused(ALICE, "rmdir", shared / ".snapshots/kept")
    assert refused(ALICE, "mv", shared / ".snapshots/kept", shared / ".snapshots/other")
    assert refused(ALICE, "rm", shared / ".snapshots/kept/x.gcda")
    assert refused(ALICE, "ls", shared / ".gcdafs/")
    assert refused(ALICE, "chmod", "700", shared)
    as_user(ALICE, "mkdir", shared / ".snapshots/mine")
    assert shared.status()["settings"]["all"]["policy"] == "sum"
    assert profiles(shared / ".snapshots/kept") == profiles(shared) == {"x.gcda": sample("run-a")}
    shared.unmount()
    assert refused(ALICE, public / "gcdafs", "prune", shared, "kept")
    assert refused(ALICE, "ls", shared / ".gcdafs")


def test_without_allow_other_nobody_else_gets_in(public):
    (public / "prof").mkdir()
    (public / "prof").chmod(0o777)
    with Mount(public / "prof") as mount:
        mount.start("--store", public / "store")
        assert refused(ALICE, "ls", mount)
        assert refused(ALICE, "ls", public / "store")
        assert refused(ALICE, public / "gcdafs", "status", mount)
        # Even with the store thrown open, the socket answers only its owner.
        (public / "store").chmod(0o755)
        (public / "store/socket").chmod(0o777)
        ask = ("import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]);"
               "s.send(b'{\"verb\": \"status\"}\\n'); sys.exit(not s.recv(1))")
        assert refused(ALICE, "/usr/bin/python3", "-c", ask, public / "store/socket")
        with socket.socket(socket.AF_UNIX) as own:
            own.connect(str(public / "store/socket"))
            own.send(b'{"verb": "status"}\n')
            assert json.loads(own.makefile().readline())["result"]["mounted"]


def test_ordinary_files_keep_their_usual_permissions(shared):
    os.chmod(shared, 0o1777)
    as_user(ALICE, "sh", "-ec", 'cd "$1"; mkdir -m 700 private; echo a > private/a; umask 077; '
            "echo b > b; umask 022; echo c > c", "sh", shared)
    assert as_user(BOB, "cat", shared / "c").stdout == "c\n"
    for command in (["cat", shared / "private/a"], ["ls", shared / "private"], ["cat", shared / "b"],
                    ["truncate", "-s0", shared / "c"], ["chmod", "666", shared / "c"],
                    ["chown", BOB, shared / "c"], ["rm", "-f", shared / "c"],
                    ["mv", shared / "c", shared / "d"],
                    ["cat", shared.snapshot("all") / "private/a"]):
        assert refused(BOB, *command), command
    as_user(ALICE, "chmod", "4755", shared / "c")
    shared.unmount()
    assert (shared / "c").stat().st_uid == ALICE and not (shared / "c").stat().st_mode & 0o4000


@pytest.mark.parametrize("hide", ["notes", "directory", "symlink"])
def test_notes_that_the_writer_cannot_read_are_not_read(shared, public, branches, hide):
    program = shutil.copy(branches.path, public)
    notes = branches.directory / "branches.gcno"
    if hide == "symlink":
        (public / "secret").mkdir(0o700)
        notes.symlink_to(notes.rename(public / "secret/branches.gcno"))
    else:
        (notes if hide == "notes" else branches.directory).chmod(0o700)
    as_user(ALICE, program, env={"GCOV_PREFIX": shared})
    assert len(profiles(shared)) == 1 and profiles(shared, ".gcno") == {}


def test_the_search_for_other_notes_is_the_writers_too(shared, branches):
    for name, mode in (("open", 0o644), ("closed", 0o600)):
        GCC.build(branches.directory / name, "branches.c")
        (branches.directory / name / "branches.gcno").chmod(mode)
    as_user(ALICE, branches.path, env={"GCOV_PREFIX": shared})
    assert {Path(name).parent.name for name in profiles(shared, ".gcno")} == {"build", "open"}


def test_writing_out_follows_no_symlink(mount, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (mount / "link").symlink_to(tmp_path / "elsewhere")
    mount.unmount()
    (mount.start() / "link").unlink()
    (mount / "link").mkdir()
    dump(mount / "link/x.gcda", sample("run-a"))
    mount.unmount()
    assert os.listdir(tmp_path / "elsewhere") == []
    assert profiles(mount) == {"link/x.gcda": sample("run-a")}


def test_notes_that_lead_into_the_mount_do_not_stall_it(mount, program):
    notes = program.directory / "branches.gcno"
    shutil.copy(notes, mount / "copy.gcno")
    notes.unlink()
    notes.symlink_to(mount / "copy.gcno")
    program.run(into=mount, timeout=60)
    assert len(profiles(mount)) == 1


def test_writers_in_another_pid_and_mount_namespace(shared, public, branches):
    (public / "inside").mkdir()
    script = 'mount --bind "$1" "$2"; GCOV_PREFIX=$2 GCDAFS_LABEL=boxed "$3" 10'
    for _ in range(2):
        result = run("unshare", "--pid", "--mount", "--fork", "--mount-proc", "sh", "-ec", script,
                     "sh", shared, public / "inside", branches.path)
        assert result.stderr == ""
    assert branches.lines(shared / ".labels/boxed")[ODD] == 10


def test_control_characters_stay_text(mount, program, tmp_path):
    nasty = "a\x1b[2J\n\x9b\u202e\udcff'; --"
    renamed = tmp_path / nasty
    shutil.copy(program.path, renamed)
    run(renamed, env={"GCOV_PREFIX": mount, "GCDAFS_LABEL": nasty})
    with pytest.raises(OSError):
        dump(mount / f"{nasty}.gcda", sample("run-a")[:16] + b"\xff" * 8 + bytes(4))
    dump(mount / f"{nasty}.gcda", sample("run-a"))
    printed = [mount.command("snapshot", nasty).stdout,
               mount.command("snapshot", nasty, status=1).stderr,
               mount.command("set", f"weight.{nasty}=2").stdout, mount.command("set").stdout,
               mount.command("which", "main").stdout,
               (mount / ".gcdafs/daemon.log").read_text()]
    for command in ("status", "log", "snapshots", "show", "check"):
        printed.append(mount.command(command, status=None).stdout)
        as_json = mount.command(command, "--json", status=None).stdout
        assert json.loads(as_json) and as_json.isascii()
    for text in printed:
        assert all(line.isprintable() for line in text.split("\n")), text
        assert not any(line.startswith(("\\xc2\\x9b", "'; --")) for line in text.split("\n"))
    assert program.lines(mount / ".snapshots" / nasty)["on_even();"] == 1
    assert program.lines(mount)["on_even();"] == 2
