"""Helpers for the tests of `gcdafs run`."""

import os
import re
import select
import subprocess
from contextlib import contextmanager
from pathlib import Path

import gcda
from support import COVERAGE, GCDAFS, gcdafs, gcdafs_json, run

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


def runs_in(program):
    """The runs in the file that a program writes without gcdafs."""
    return gcda.read(program.gcda("/")).runs


def runs_by_label(directory):
    """How often each label has called main."""
    return {row["label"]: row["count"] for row in gcdafs_json("which", directory, "main")["labels"]}


def same_as_plain(program, *command, **keywords):
    """Runs a command without gcdafs and then under `run` in the program's directory. Its output and
    the program's counts must be the same. Returns the second result."""
    plain = run(*command, cwd=program.directory, **keywords)
    expected = gcda.read(program.gcda("/")).functions
    program.gcda("/").unlink()
    result = under_run(program.directory, *command, options=["--strict", "--label", "given"],
                       cwd=program.directory, **keywords)
    assert result.stdout == plain.stdout
    assert re.sub("(?m)^gcdafs: .*\n", "", result.stderr) == plain.stderr
    assert gcda.read(program.gcda("/")).functions == expected
    return result


def build_habits(compiler, directory, flags=COVERAGE):
    return compiler.build(directory, "habits.c", flags=flags, link=["-pthread", "-ldl"])


@contextmanager
def started_run(directory, *command, options=(), **keywords):
    """A `run` with pipes, whose command has printed its first line. Its input ends on leaving."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([GCDAFS, "run", directory, *options, "--", *command], text=True, **pipes,
                          **keywords) as process:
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


def spool_of(pid):
    """The spool that a process of the test's own has mapped."""
    return Path(re.search(r"/\S+\.spool$", Path(f"/proc/{pid}/maps").read_text(), re.M)[0])
