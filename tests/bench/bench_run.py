"""`gcdafs run` without a mount beside a plain directory, from its start to the written files."""

from measure import compare, cost
from support import CLANG, GCDAFS
from workloads import Workload, check_counts, small_objects, three_programs


def beside_plain(scratch, workload, jobs, **target):
    one_run = workload.one_run(scratch / "one")
    ours, theirs = scratch / "ours", scratch / "theirs"
    turns = []

    def through_run():
        turns.append(workload.count)
        return cost(lambda: workload.repeat(jobs, (GCDAFS, "run", ours, "--")), per=workload.count)

    def plain():
        return cost(lambda: workload.repeat(jobs, into=theirs), per=workload.count)

    beside = "plain directory" if one_run else "no preload"
    row = compare(f"`run`, {workload.name}, {jobs} at a time", beside, through_run, plain, cpu=True,
                  **target)
    check_counts(ours, one_run, sum(turns))
    return row


def rows(scratch):
    targets = [{"faster": 2}, {"faster": 1.6}, {"faster": 2}, {"at_most": 1.2}]
    workloads = [*three_programs(), Workload("`sh -c :`", ("/bin/sh", "-c", ":"), 1500)]
    for number, (workload, target) in enumerate(zip(workloads, targets)):
        for jobs in (1, 2, 8):
            yield beside_plain(scratch / f"{number}-{jobs}", workload, jobs, **target)
    yield beside_plain(scratch / "clang", small_objects(CLANG), 2, faster=2)
