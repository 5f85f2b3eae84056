"""The limits of the rows that `run` misses: programs that do only what no collector can avoid."""

import shutil
from pathlib import Path

from bench_shapes import RELEASE, released_gcdafs
from measure import compare, cost
from support import GCC, run
from workloads import HELPERS, Workload, other_large_objects, small_objects, three_programs


def bare_counters(scratch, workload, jobs=2):
    """All processes but one only add up their counters. That one writes the files."""
    scratch.mkdir()
    sums = scratch / "sums"
    with sums.open("wb") as file:
        file.truncate(1 << 28)
    preloaded = ("env", f"LD_PRELOAD={HELPERS / 'bare-counters.so'}", f"BARE_COUNTERS={sums}")

    def bare():
        workload.repeat(jobs, preloaded, count=workload.count - 1)
        workload.repeat(1, into=scratch / "bare", count=1)

    row = compare(f"bare adding of counters, {workload.name}, {jobs} at a time", "plain directory",
                  lambda: cost(bare, per=workload.count),
                  lambda: cost(lambda: workload.repeat(jobs, into=scratch / "plain"), per=workload.count),
                  cpu=True, as_speedup=True)
    assert any(sums.open("rb").read(1 << 20))
    return row


def bare_store(scratch, workload):
    """A plain run, and then the least that a store takes."""
    plain, kept, released = scratch / "plain", scratch / "kept", scratch / "released"
    notes = ["/" + str(path).removesuffix(".gcda") + ".gcno" for path in workload.one_run(plain)]
    notes = [path for path in notes if Path(path).exists()]  # A PGO build has none.

    def run_plain():
        run(*workload.command, env={"GCOV_PREFIX": plain})

    def run_and_keep(*files):
        run_plain()
        run(HELPERS / "bare-store", kept, *files)

    def first(action):
        for directory in (plain, kept, released):
            shutil.rmtree(directory, ignore_errors=True)
        kept.mkdir()
        return cost(action)

    yield compare(f"bare storing of the first process, {workload.name}", f"gcdafs {RELEASE}",
                  lambda: first(lambda: run_and_keep(*notes)),
                  lambda: first(lambda: run(released_gcdafs(), "run", released, "--", *workload.command)),
                  cpu=True, as_speedup=True)
    yield compare(f"bare storing of each process, {workload.name}", "plain directory",
                  lambda: cost(run_and_keep), lambda: cost(run_plain), cpu=True)


def empty_library(scratch, jobs=2):
    library, shell = scratch / "empty.so", Workload("", ("/bin/sh", "-c", ":"), 1500)
    run(GCC.cc, "-shared", "-nostdlib", "-xc", "/dev/null", "-o", library)
    return compare(f"an empty preloaded library, `sh -c :`, {jobs} at a time", "no preload",
                   lambda: cost(lambda: shell.repeat(jobs, ("env", f"LD_PRELOAD={library}")), per=shell.count),
                   lambda: cost(lambda: shell.repeat(jobs, ("env",)), per=shell.count), cpu=True)


def rows(scratch):
    large = [workload for workload in other_large_objects() if "clang" not in workload.name]
    for number, workload in enumerate([small_objects(), small_objects(times=10), *large]):
        yield bare_counters(scratch / f"counters-{number}", workload)
    for number, workload in enumerate(three_programs()):
        yield from bare_store(scratch / f"store-{number}", workload)
    yield empty_library(scratch)
