"""A build tree or sources on a filesystem that hangs hold up only those who need them."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from running import runs_by_label
from support import COVERAGE, GCC, GCDAFS, PROGRAMS, environment, eventually, gcdafs, run

pytestmark = pytest.mark.threads


@pytest.fixture
def remote(mounts):
    """Serves as a network filesystem."""
    return mounts("remote").start()


def waits_for_fuse(pid):
    try:
        return any(task.joinpath("wchan").read_text() == "request_wait_answer"
                   for task in Path(f"/proc/{pid}/task").iterdir())
    except (FileNotFoundError, ProcessLookupError):  # A thread has ended meanwhile.
        return False


@contextmanager
def stuck_on(remote, mount, *command, env=None, status=0):
    """Stops the remote's server, and starts a command that makes the daemon wait for it."""
    server, daemon = remote.status()["worker_pid"], mount.status()["worker_pid"]
    os.kill(server, signal.SIGSTOP)
    try:
        process = subprocess.Popen(command, env=environment(env or {}), stdout=subprocess.DEVNULL)
        eventually(lambda: waits_for_fuse(daemon))
        yield
        assert status is None or process.poll() is None
    finally:
        os.kill(server, signal.SIGCONT)
    assert status in (None, process.wait(60))


def build_partly_on(remote, part, compiler, directory):
    """Returns a local program whose sources, or else whose notes, are on the remote."""
    directory.mkdir()
    sources, objects = (remote, directory) if part == "sources" else (directory, remote)
    shutil.copy(PROGRAMS / "branches.c", sources / "far.c")
    run(compiler.cc, *COVERAGE, "-c", sources / "far.c", "-o", objects / "far.o", cwd=objects)
    run(compiler.cc, *COVERAGE, objects / "far.o", "-o", directory / "far")
    return directory / "far"


def go_on(mount, program):
    for _ in range(3):
        program.run(into=mount, label="near", timeout=60)
    return mount.command("snapshots", timeout=60)


@pytest.mark.parametrize("part", ["sources", "notes"])
def test_a_first_dump_that_hangs_holds_up_nobody(remote, mount, program, each_runtime, part, tmp_path):
    far = build_partly_on(remote, part, each_runtime, tmp_path / "far")
    with stuck_on(remote, mount, far, env={"GCOV_PREFIX": mount, "GCDAFS_LABEL": "far"}):
        assert go_on(mount, program).stderr == ""
    assert runs_by_label(mount) == {"far": 1, "near": 3}
    assert mount.status()["without_notes"] == 0


@pytest.mark.parametrize("reader", ["cat", "status"])
def test_a_look_at_notes_that_hangs_holds_up_nobody(remote, mount, program, reader, tmp_path):
    far = build_partly_on(remote, "notes", GCC, tmp_path / "far")
    run(far, env={"GCOV_PREFIX": mount, "GCDAFS_LABEL": "far"})
    counts = mount / remote.path.relative_to("/") / "far.gcda"
    with stuck_on(remote, mount, *(("cat", counts) if reader == "cat" else (GCDAFS, "status", mount))):
        go_on(mount, program)
    assert runs_by_label(mount) == {"far": 1, "near": 3}


def test_a_dump_from_run_that_hangs_is_left_out_with_a_word_and_then_taken_once(
        remote, mount, program, tmp_path):
    far = build_partly_on(remote, "sources", GCC, tmp_path / "far")
    script = f"GCDAFS_LABEL=before {program.path}; GCDAFS_LABEL=far {far}"
    with stuck_on(remote, mount, GCDAFS, "run", mount, "--", "sh", "-c", script):
        assert "left out for now" in go_on(mount, program).stderr
    assert runs_by_label(mount) == {"before": 1, "far": 1, "near": 3}
    assert gcdafs("snapshots", mount).stderr == ""


def test_a_crash_while_a_dump_from_run_hangs_repeats_none_before_it(remote, mount, program, tmp_path):
    far = build_partly_on(remote, "sources", GCC, tmp_path / "far")
    # A build's later dumps need no notes, so they share a frame with whatever comes next.
    script = (f"export GCDAFS_LABEL=before; for i in 1 2 3 4 5; do {program.path}; done;"
              f"GCDAFS_LABEL=far {far}")
    with stuck_on(remote, mount, GCDAFS, "run", mount, "--", "sh", "-c", script, status=None):
        mount.kill()
    mount.start()
    assert runs_by_label(mount) == {"before": 5, "far": 1}
