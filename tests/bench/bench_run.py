"""`gcdafs run` without a mount beside a plain directory, from its start to the written files."""

from dataclasses import replace

import gcda
from measure import compare, cost
from support import CLANG, GCDAFS, profiles
from workloads import (HELPERS, Workload, check_counts, flushing, large_objects, objdump,
                       other_large_objects, small_objects)

JOBS = (1, 2, 8)


def beside_plain(scratch, workload, jobs, within=None, **target):
    """With `within`, the target is also met by taking at most that many times as long as no dump."""
    one_run = workload.one_run(scratch / "one")
    ours, theirs = scratch / "ours", scratch / "theirs"
    turns = []

    def timed(*wrapper, **where):
        return cost(lambda: workload.repeat(jobs, wrapper, **where), per=workload.count)

    def through_run():
        turns.append(workload.count)
        return timed(GCDAFS, "run", ours, "--")

    beside = "plain directory" if one_run else "no preload"
    row = compare(f"`run`, {workload.name}, {jobs} at a time", beside, through_run,
                  lambda: timed(into=theirs), cpu=True, **target)
    if within:
        limit = compare("", "", through_run, lambda: timed("env", f"LD_PRELOAD={HELPERS / 'no-dumps.so'}"),
                        cpu=True, at_most=within)
        row = replace(row, result=f"{row.result}; beside no dump {limit.result}",
                      target=f"{row.target}, or {within}x no dump", met=row.met or limit.met)
    check_counts(ours, one_run, sum(turns))
    return row


def flushes(scratch, name, call, count=1000, **target):
    ours, theirs = flushing(call, count), flushing("__gcov_dump(); __gcov_reset()", count)
    row = compare(f"`gcdafs_flush`, {small_objects().name}, {name}", "`__gcov_dump`",
                  lambda: cost(lambda: ours.repeat(1, (GCDAFS, "run", scratch / "ours", "--")), per=count),
                  lambda: cost(lambda: theirs.repeat(1, into=scratch / "theirs"), per=count),
                  cpu=True, **target)
    arcs = [{path: gcda.parse(image).arcs for path, image in profiles(scratch / side).items()}
            for side in ("ours", "theirs")]
    assert arcs[0] == arcs[1]
    return row


def rows(scratch):
    small, large = {"faster": 4.5, "within": 1.15}, {"faster": 3, "within": 1.3}
    cases = [(small_objects(), small), (small_objects(times=10), small), (objdump(), large),
             (large_objects(), large),
             *((each, {"faster": 1} if "clang" in each.name else large) for each in other_large_objects()),
             (small_objects(CLANG), {"faster": 1}),
             (Workload("`sh -c :`", ("/bin/sh", "-c", ":"), 1500), {"at_most": 1.1})]
    for number, (workload, target) in enumerate(cases):
        for jobs in JOBS:
            yield beside_plain(scratch / f"{number}-{jobs}", workload, jobs, **target)
    yield flushes(scratch / "flush", "one label", 'gcdafs_flush("all")', faster=10)
    yield flushes(scratch / "cases", "a label each", "gcdafs_flush(label)", faster=10)
