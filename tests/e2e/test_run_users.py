"""`gcdafs run` among other users, and with processes that cannot reach it."""

import os

import pytest

from installing import AS_NOBODY, NOBODY, isolated, private_devices, public_directory, stage
from running import (WORK, host_of, runs_by_label, runs_in, shell_under_run, spool_of, started_run,
                     summary, under_run)
from support import GCC, run

STRICT = ("--strict", "--label", "given")


@pytest.fixture
def public(as_root):
    """A directory that anyone can write."""
    with public_directory() as path:
        path.chmod(0o777)
        yield path


def test_an_ordinary_user_with_no_fuse_device(prefix, public):
    program = GCC.build(public / "build", "branches.c")
    result = run(*isolated(private_devices(None)), *AS_NOBODY, prefix / "bin/gcdafs", "run",
                 public / "prof", "--", program.path, 4)
    assert summary(result) == (1, 1, 0, 0)
    assert program.lines(public / "prof")[WORK] == 2


def test_another_user_reaches_a_shared_mount_by_plain_writes(prefix, public, mounts):
    program = GCC.build(public / "build", "branches.c")
    with mounts(public / "prof").start("--allow-other") as mount:
        mount.path.chmod(0o777)
        result = run(*AS_NOBODY, prefix / "bin/gcdafs", "run", mount, "--", program.path, 4)
        assert program.lines(mount)[WORK] == 2, result.stderr


@pytest.mark.parametrize("where", ["around", "inside"])
def test_fakeroot(prefix, public, where):
    program = GCC.build(public, "branches.c")
    ours = (prefix / "bin/gcdafs", "run", public, *STRICT, "--")
    start = ("fakeroot", *ours) if where == "around" else (*ours, "fakeroot")
    script = "./branches; chown 7 branches.gcda; ./branches; stat -c %u branches.gcda; id -u"
    env = {"ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    result = run(*AS_NOBODY, *start, "sh", "-ec", script, cwd=public, env=env)
    assert (result.stdout, summary(result)) == ("7\n0\n", (2, 1, 0, 0))
    assert runs_in(program) == 2


@pytest.mark.parametrize("directory", ["build", "far"])
def test_a_process_that_changes_user_keeps_handing_over(prefix, public, each_runtime, directory):
    program = each_runtime.build(public / "build", "errands.c", "multiples.c")
    script = f'"$0" 1 drop; "$0" 1 fork drop; {" ".join(AS_NOBODY)} env -i "$0" 1'
    result = run(prefix / "bin/gcdafs", "run", public / directory, *STRICT, "--", "sh", "-ec", script,
                 program.path)
    assert len(result.stderr.splitlines()) == 1, result.stderr
    view = "/" if directory == "build" else public / "far"
    assert program.lines(view, "multiples")["return count;"] == 3
    assert runs_by_label(public / directory).keys() == {"given"}


def test_a_user_who_cannot_read_the_library_goes_the_plain_way(public, tmp_path):
    program = GCC.build(public, "branches.c")
    hidden = stage(tmp_path / "closed")
    (tmp_path / "closed").chmod(0o700)
    result = run(hidden / "bin/gcdafs", "run", public, "--", *AS_NOBODY, "env", program.path)
    assert "ld.so" not in result.stderr and runs_by_label(public) == {"default": 1}


def test_a_setuid_program_goes_the_plain_way(public):
    program = GCC.build(public, "branches.c")
    os.chown(program.path, NOBODY, NOBODY)
    program.path.chmod(0o4755)
    result = under_run(public, program.path, options=STRICT)
    assert "ld.so" not in result.stderr and runs_by_label(public) == {"default": 1}


def test_an_unrelated_user_finds_no_way_in(prefix, public):
    program = GCC.build(public / "build", "branches.c")

    def as_stranger(*command):
        return run(*AS_NOBODY, *command, status=None)

    with started_run(program.directory, "sh", "-c", '"$0"; echo; cat', program.path, umask=0) as process:
        with host_of(program.directory) as host:
            spool = spool_of(host)
            assert "Permission denied" in as_stranger("ls", spool.parent).stderr
            assert "Permission denied" in as_stranger("cat", f"/proc/{host}/maps").stderr
            assert as_stranger("grep", "-rlaF", spool.stem, program.directory).stdout == ""
            for command in (["reset"], ["snapshot"], ["run", "--", "true"]):
                assert as_stranger(prefix / "bin/gcdafs", command[0], program.directory,
                                   *command[1:]).returncode != 0
            process.communicate()
    assert runs_in(program) == 1 and not spool.parent.exists()


def test_a_process_on_another_host_goes_the_plain_way_and_counts_once(as_root, program):
    elsewhere = isolated("mount -t tmpfs shm /dev/shm")
    result = shell_under_run(program.directory, 'for i in 1 2 3; do ./branches; "$@" ./branches; done',
                             *elsewhere, options=STRICT, cwd=program.directory)
    assert summary(result) == (3, 1, 0, 0) and runs_in(program) == 6
    assert runs_by_label(program.directory) == {"given": 3, "default": 3}
