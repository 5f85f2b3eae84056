"""Dumps through the mount beside a FUSE server that does nothing: time, requests and memory."""

import re
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from measure import ROUNDS, Row, compare, cost, daemon_pids, peak_megabytes
from support import GCDAFS, Mount, run
from workloads import HELPERS, check_counts, small_objects, three_programs

FUSE_OPEN, FUSE_RELEASE = 14, 18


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


def beside_null(scratch, name, workload, each_jobs=(1, 2, 8)):
    one_run = workload.one_run(scratch / "one")
    workload = replace(workload, count=max(workload.count // 12, 16))
    turns = []
    with Mount(scratch / name, patience=3600).start() as mount, null_server(scratch / "null") as null:
        pids = daemon_pids(mount)
        for jobs in each_jobs:
            def ours():
                turns.append(workload.count)
                return cost(lambda: workload.repeat(jobs, into=mount), pids, workload.count)

            def theirs():
                return cost(lambda: workload.repeat(jobs, into=scratch / "null"), [null],
                            workload.count)

            yield compare(f"mount, {workload.name}, {jobs} at a time", "null FUSE server", ours,
                          theirs, at_most=1.15, cpu=True, rounds=2 * ROUNDS + 1)
        check_counts(mount, one_run, sum(turns))


def blocking_requests(workload, directory, *server):
    """Traces what a server reads from the kernel. All but RELEASE keep the writer waiting."""
    trace = directory.with_suffix(".trace")
    directory.mkdir()
    command = ["strace", "-fxx", "-s8", "-etrace=read", "-P/dev/fuse", "-o", trace, *server, directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as tracer:
        try:
            tracer.stdout.readline()
            workload.repeat(1, into=directory, count=2)
            known = trace.stat().st_size
            workload.repeat(1, into=directory, count=2)
            text = trace.read_text()[known:]
        finally:
            run("fusermount3", "-uz", directory)
            tracer.communicate()
    opcodes = [int(opcode, 16) for opcode in re.findall(r'"(?:\\x..){4}\\x(..)', text)]
    return round((len(opcodes) - opcodes.count(FUSE_RELEASE)) / opcodes.count(FUSE_OPEN), 2)


def requests(scratch):
    ours = blocking_requests(small_objects(), scratch / "traced", GCDAFS, "mount")
    theirs = blocking_requests(small_objects(), scratch / "traced-null", HELPERS / "null-server")
    return Row("mount, blocking requests per small file", "null FUSE server", f"{ours}", f"{theirs}",
               f"{ours}", "at most 4", ours <= 4)


def memory(scratch, name, workload):
    """Most runs go through `run`, because that makes many of them affordable."""
    one_run = workload.one_run(scratch / "one")
    tallies = sum(map(len, one_run.values())) / 1e6
    runs = 4 * workload.count
    with Mount(scratch / name, patience=3600).start() as mount:
        pids = daemon_pids(mount)
        for name in ("first", "second"):  # by the second, the first's notes have been let go
            workload.repeat(1, into=mount, count=1)
            mount.snapshot(name)
        first_peak = peak_megabytes(pids)
        for pid in pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # the peak starts anew
        workload.repeat(8, into=mount, count=16)
        workload.repeat(8, (GCDAFS, "run", mount, "--"), count=runs - 18)
        mount.snapshot("trained")
        check_counts(mount, one_run, runs)
        peak, limit = peak_megabytes(pids), 20 + 3 * tallies
    return Row(f"daemon's peak memory, {workload.name}, {runs} runs", "the merged files",
               f"{peak:.1f} MB", f"{tallies:.1f} MB",
               f"{first_peak:.0f} MB in the first run, which stores the notes",
               f"under {limit:.1f} MB", peak < limit)


def rows(scratch):
    for number, workload in enumerate(three_programs()):
        yield from beside_null(scratch, f"time-{number}", workload)
    yield requests(scratch)
    for number, workload in enumerate(three_programs()):
        yield memory(scratch, f"memory-{number}", workload)
