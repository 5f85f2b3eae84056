"""Helpers for the tests of `gcdafs run`."""

import os
import re
import select
import subprocess
from contextlib import contextmanager

from support import COVERAGE, GCDAFS, gcdafs, gcdafs_json

WORK = "sink += 1;"  # the line of habits.c that counts calls to work(), and of on_odd() in branches.c


def under_run(directory, *command, options=(), **keywords):
    return gcdafs("run", directory, *options, "--", *command, **keywords)


def shell_under_run(directory, script, *arguments, **keywords):
    return under_run(directory, "sh", "-ec", script, "sh", *arguments, **keywords)


def summary(result):
    """The last line's runs, objects, rejected dumps and objects without notes."""
    line = re.fullmatch(r"gcdafs: (\d+) runs?, (\d+) objects?, (\d+) rejected dumps?, "
                        r"(\d+) objects? without notes", result.stderr.splitlines()[-1])
    assert line, result.stderr
    return tuple(map(int, line.groups()))


def build_habits(compiler, directory, flags=COVERAGE):
    return compiler.build(directory, "habits.c", flags=flags, link=["-pthread", "-ldl"])


@contextmanager
def started_run(directory, *command, **options):
    """A `run` with pipes, whose command has printed its first line. Its input ends on leaving."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([GCDAFS, "run", directory, "--", *command], text=True, **pipes,
                          **options) as process:
        assert process.stdout.readline(), process.stderr.read()
        yield process


@contextmanager
def host_of(directory):
    """Yields the id of the process that hosts the engine, and waits for its end on leaving."""
    pid = gcdafs_json("status", directory)["pid"]
    process = os.pidfd_open(pid)
    try:
        yield pid
        assert select.select([process], [], [], 60)[0], "the host did not end"
    finally:
        os.close(process)
