"""Runs a project's suite in each of three ways, and gathers what there is to compare."""

import re
import time
from collections import Counter
from dataclasses import dataclass
from subprocess import CompletedProcess

from counts import Witnessed, shown, shown_by_label
from support import GCDAFS, Mount, gcdafs, lcov_report, run
from trees import HERE, RECORDS, STAGE, TREE, overlaid

JOBS = 4
# Whatever a suite listens on or connects to, there is only loopback.
OFFLINE = ("unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh")
PATIENCE = 1800


@dataclass
class Outcome:
    tests: list
    seconds: float
    result: CompletedProcess
    witnessed: Witnessed
    total: dict = None
    lines: Counter = None
    by_label: dict = None
    check: CompletedProcess = None

    def read(self, directory):
        """Takes the merged counts, and lcov's {(source, line): count}."""
        self.total = shown(directory)
        self.lines = Counter()
        for source, records in lcov_report(directory, "--rc", "lcov_branch_coverage=0").items():
            for line, count in re.findall(r"^DA:(\d+),(-?\d+)", "\n".join(records), re.M):
                self.lines[source, int(line)] += int(count)


def run_suite(project, *wrapper, env=None, umask=0o022):
    """Runs the suite inside `wrapper`. It must pass."""
    scratch = STAGE / "tmp"
    for directory in (RECORDS, scratch):
        directory.mkdir()
        directory.chmod(0o1777)
    check = HERE / project / "check"
    tests = run(check, "--list", cwd=TREE).stdout.splitlines()
    start = time.monotonic()
    # The suite's own messages go to stdout, which leaves stderr to gcdafs.
    result = run(*OFFLINE, *wrapper, "sh", "-c", 'exec "$@" 2>&1', "sh", check, JOBS, cwd=TREE,
                 env={"HOME": scratch, "TMPDIR": scratch} | (env or {}), umask=umask)
    seconds = time.monotonic() - start
    return Outcome(tests, seconds, result, Witnessed(RECORDS))


def plain(project):
    # Only so can a process that has become another user write its counts.
    for directory in {notes.parent for notes in TREE.rglob("*.gcno")}:
        directory.chmod(0o777)
    outcome = run_suite(project, umask=0)
    outcome.read(TREE)
    return outcome


def under_run(project):
    # The witness sees only real dumps.
    outcome = run_suite(project, GCDAFS, "run", TREE, "--set", "unfinished=none", "--")
    outcome.read(TREE)
    outcome.check = gcdafs("check", TREE, status=None)
    with Mount(STAGE / "labels", PATIENCE).start() as mount:
        mount.command("set", "unfinished=none")
        mount.command("import", TREE)
        outcome.by_label = shown_by_label(mount, ".")
    return outcome


def through_mount(project):
    (STAGE / "prof").mkdir()
    (STAGE / "prof").chmod(0o777)
    below = TREE.relative_to("/")
    with Mount(STAGE / "prof", PATIENCE).start("--allow-other") as mount:
        outcome = run_suite(project, env={"GCOV_PREFIX": mount})
        outcome.read(mount / below)
        outcome.check = mount.command("check", status=None)
        outcome.by_label = shown_by_label(mount, below)
    return outcome


WAYS = {"plain": plain, "run": under_run, "mount": through_mount}


def outcome_of(project, way, tree, scratch):
    with overlaid(tree, scratch):
        return WAYS[way](project)
