"""Cases that have no target, to show where gcdafs gains less or loses."""

import shutil
from dataclasses import replace

from bench_mount import beside_null
from bench_run import beside_plain
from measure import compare, cost
from support import GCDAFS, run
from workloads import HELPERS, check_counts, other_large_objects, three_programs


def limit(scratch, workload):
    """How much faster the program is if its dumps are thrown away."""
    def timed(**where):
        return lambda: cost(lambda: workload.repeat(2, **where), per=workload.count)

    wrapper = ("env", f"LD_PRELOAD={HELPERS / 'no-dumps.so'}")
    return compare("", "", timed(wrapper=wrapper), timed(into=scratch), faster=1).result


def single_run(scratch, workload, first):
    """One process under a `run` of its own. The first into a directory also stores the notes."""
    one_run, peaks = workload.one_run(scratch / "one"), []

    def timed(directory, action):
        if first:
            shutil.rmtree(directory, ignore_errors=True)
        return cost(action)

    def through_run():
        result = run("time", "-f%M", GCDAFS, "run", scratch / "ours", "--", *workload.command)
        peaks.append(int(result.stderr.split()[-1]) * 1024 / 1e6)

    def plain():
        run("time", *workload.command, env={"GCOV_PREFIX": scratch / "theirs"})

    row = compare(f"a `run` for {'the first' if first else 'each'} process, {workload.name}",
                  "plain directory", lambda: timed(scratch / "ours", through_run),
                  lambda: timed(scratch / "theirs", plain))
    check_counts(scratch / "ours", one_run, 1 if first else len(peaks))
    return replace(row, result=f"{row.result}, peak {max(peaks):.0f} MB") if first else row


def rows(scratch):
    for number, workload in enumerate(other_large_objects()):
        row = beside_plain(scratch / f"run-{number}", workload, 2, faster=1)
        best = limit(scratch / f"limit-{number}", workload)
        yield replace(row, result=f"{row.result}; without dumps {best}", target="", met=True)
        for row in beside_null(scratch, f"mount-{number}", workload, [2]):
            yield replace(row, target="", met=True)
    for number, workload in enumerate(three_programs()):
        for first in (True, False):
            yield single_run(scratch / f"single-{number}-{first}", workload, first)
