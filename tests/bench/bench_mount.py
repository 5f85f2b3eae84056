"""Dumps through the mount beside a FUSE server that does nothing: time, requests and memory."""

import re
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from measure import Row, compare, cost, daemon_pids, peak_megabytes
from support import GCDAFS, Mount
from workloads import HELPERS, check_counts, small_objects, three_programs


@contextmanager
def null_server(directory):
    directory.mkdir(exist_ok=True)
    with subprocess.Popen([HELPERS / "null-server", directory], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline() == b"mounted\n"
            yield server.pid
        finally:
            server.terminate()
        assert int(server.stdout.readline()) > 0


def beside_null(scratch, name, workload):
    one_run = workload.one_run(scratch / "one")
    workload = replace(workload, count=max(workload.count // 12, 16))
    turns = []
    with Mount(scratch / name, patience=3600).start() as mount, null_server(scratch / "null") as null:
        pids = daemon_pids(mount)
        for jobs in (1, 2, 8):
            def ours():
                turns.append(workload.count)
                return cost(lambda: workload.repeat(jobs, into=mount), pids, workload.count)

            def theirs():
                return cost(lambda: workload.repeat(jobs, into=scratch / "null"), [null],
                            workload.count)

            yield compare(f"mount, {workload.name}, {jobs} at a time", "idle FUSE server", ours,
                          theirs, at_most=1.15, cpu=True)
        check_counts(mount, one_run, sum(turns))


def blocking_requests(workload, directory, pid, files):
    """Each request is one read by the server. All but a file's RELEASE keep the writer waiting."""
    def reads():
        return int(re.search(r"syscr: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])

    workload.repeat(1, into=directory, count=2)
    before, runs = reads(), 10
    workload.repeat(1, into=directory, count=runs)
    return round((reads() - before) / runs / files - 1, 1)


def requests(scratch):
    workload = small_objects()
    files = len(workload.one_run(scratch / "one"))
    with Mount(scratch / "requests").start() as mount, null_server(scratch / "null") as null:
        ours = blocking_requests(workload, mount, mount.status()["worker_pid"], files)
        theirs = blocking_requests(workload, scratch / "null", null, files)
    return Row("mount, blocking requests per small file", "idle FUSE server", f"{ours}", f"{theirs}",
               f"{ours}", "at most 4", ours <= 4)


def memory(scratch, name, workload):
    """Most runs go through `run`, because that makes many of them affordable."""
    one_run = workload.one_run(scratch / "one")
    tallies = sum(map(len, one_run.values())) / 1e6
    runs = 8 * workload.count
    with Mount(scratch / name, patience=3600).start() as mount:
        workload.repeat(8, into=mount, count=16)
        workload.repeat(8, (GCDAFS, "run", mount, "--"), count=runs)
        mount.snapshot("trained")
        check_counts(mount, one_run, runs + 16)
        peak, limit = peak_megabytes(daemon_pids(mount)), 20 + 3 * tallies
    return Row(f"daemon's peak memory, {workload.name}, {runs + 16} runs", "the merged files",
               f"{peak:.1f} MB", f"{tallies:.1f} MB", f"{peak:.1f} MB", f"under {limit:.1f} MB",
               peak < limit)


def rows(scratch):
    for number, workload in enumerate(three_programs()):
        yield from beside_null(scratch, f"time-{number}", workload)
    yield requests(scratch)
    for number, workload in enumerate(three_programs()):
        yield memory(scratch, f"memory-{number}", workload)
