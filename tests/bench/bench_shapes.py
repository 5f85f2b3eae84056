"""Where gcdafs gains less or loses: the mount with other large objects, and a `run` around one process."""

import shutil
from dataclasses import replace

from bench_mount import beside_null
from measure import compare, cost, daemon_pids
from support import CACHE, GCDAFS, TESTS, Mount, run
from workloads import check_counts, other_large_objects, three_programs

RELEASE, RELEASE_COMMIT = "0.1.0", "265943c"


def released_gcdafs():
    """Builds the last release from this repository's history, the first time."""
    tree = CACHE / f"release-{RELEASE}"
    if not (tree / "build/tools/gcdafs").exists():
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir(parents=True)
        run("git", "archive", "-o", tree / "source.tar", RELEASE_COMMIT, cwd=TESTS.parent)
        run("tar", "xf", "source.tar", cwd=tree)
        run("meson", "setup", "build", cwd=tree)
        run("ninja", "-C", "build", "tools/gcdafs", cwd=tree)
    return tree / "build/tools/gcdafs"


def single_runs(scratch, workload):
    """One process under a `run` of its own. The first into a directory also stores the notes."""
    one_run, peaks, release = workload.one_run(scratch / "one"), [], released_gcdafs()

    def ours():
        result = run("time", "-f%M", GCDAFS, "run", scratch / "ours", "--", *workload.command)
        peaks.append(int(result.stderr.split()[-1]) * 1024 / 1e6)

    def plain():
        run("time", *workload.command, env={"GCOV_PREFIX": scratch / "plain"})

    def released():
        run("time", release, "run", scratch / "released", "--", *workload.command)

    def idle(directory):
        return compare("", "", lambda: cost(lambda: run("time", GCDAFS, "run", directory, "--", "true")),
                       lambda: cost(plain)).result

    def first(action):
        shutil.rmtree(scratch / action.__name__, ignore_errors=True)
        return cost(action)

    work = f"a `run` for the first process, {workload.name}"
    yield compare(work, f"gcdafs {RELEASE}", lambda: first(ours), lambda: first(released), faster=3, cpu=True)
    row = compare(work, "plain directory", lambda: first(ours), lambda: first(plain))
    check_counts(scratch / "ours", one_run, 1)
    yield replace(row, result=f"{row.result}, peak {max(peaks):.0f} MB")
    peaks.clear()
    row = compare(f"a `run` for each process, {workload.name}", "plain directory",
                  lambda: cost(ours), lambda: cost(plain), at_most=2, cpu=True)
    check_counts(scratch / "ours", one_run, 1 + len(peaks))
    yield replace(row, result=f"{row.result}; a `run` of `true` there {idle(scratch / 'ours')}, "
                              f"and in an empty DIR {idle(scratch / 'empty')}")


def single_run_on_mount(scratch, workload):
    """There the engine stays, and no file has to be written."""
    one_run, turns = workload.one_run(scratch / "one"), []
    with Mount(scratch / "mount") as mount:
        mount.start()
        daemons = daemon_pids(mount)

        def through_run():
            turns.append(cost(lambda: run(GCDAFS, "run", mount.path, "--", *workload.command), daemons))
            return turns[-1]

        def plain():
            return cost(lambda: run(*workload.command, env={"GCOV_PREFIX": scratch / "plain"}))

        row = compare(f"a `run` for each process on a mount, {workload.name}", "plain directory",
                      through_run, plain, at_most=2, cpu=True)
        check_counts(mount.path, one_run, len(turns))
    return row


def rows(scratch):
    for number, workload in enumerate(other_large_objects()):
        for row in beside_null(scratch, f"mount-{number}", workload, [2]):
            yield replace(row, target="", met=True)
    for number, workload in enumerate(three_programs()):
        yield from single_runs(scratch / f"single-{number}", workload)
        yield single_run_on_mount(scratch / f"mounted-{number}", workload)
