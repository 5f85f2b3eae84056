"""Builds server.c, which can end in many ways or serve requests, and talks to it."""

import resource
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from subprocess import Popen

import gcda
from running import started_run
from support import COVERAGE, PROGRAMS, gcdafs, run

ODD, EVEN, AFTER_THE_END = "sink += 1;", "sink += 2;", ("sink += 3;", "sink += 4;", "sink += 5;")


def build_server(compiler, directory, flags=COVERAGE, link=()):
    directory.mkdir(parents=True, exist_ok=True)
    run(compiler.cc, "-c", PROGRAMS / "endings.c", cwd=directory)
    return compiler.build(directory, "server.c", flags=flags, link=["endings.o", "-pthread", *link])


def no_core_dumps():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def patched(program, how, into):
    """The counts and the exit status of a run without gcdafs that dumps just before its end."""
    result = run(program.path, how, env={"GCOV_PREFIX": into, "DUMP_FIRST": 1}, status=None,
                 preexec_fn=no_core_dumps)
    gcdafs("merge", "-o", f"{into}-sorted", into)  # It puts value lists in their fixed order.
    return gcda.read(program.gcda(f"{into}-sorted")), result.returncode


def optimise_with(program, view):
    """Fails unless the compiler takes the profile without a word."""
    shutil.copy(program.gcda(view), program.directory)
    run(program.compiler.cc, "-O2", "-fprofile-use", "-Werror", "-Wmissing-profile", "-c", "server.c", cwd=program.directory)


@dataclass
class Server:
    run: Popen

    def serve(self, requests):
        """Returns the server's process id, when it has done the work."""
        print(requests, file=self.run.stdin, flush=True)
        return int(self.run.stdout.readline())

    def finish(self):
        """Ends its input, and returns the exit status of `run` and what that said."""
        _, said = self.run.communicate()
        return self.run.returncode, said


@contextmanager
def serving(directory, *command, **keywords):
    with started_run(directory, *command, **keywords) as process:
        yield Server(process)
