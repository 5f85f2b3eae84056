"""gcov and the compiler reading a snapshot, beside a copy of it in a plain directory."""

import itertools
import shutil

import binutils
from measure import compare, cost, daemon_pids
from support import GCC, PGO, Mount, run, run_all
from workloads import object_source, small_objects


class Trained:
    """A mount that has counts, with a plain copy of them."""

    def __init__(self, mount, below=""):
        self.mount, self.below, self.numbers = mount, below, itertools.count()
        self.plain = shutil.copytree(self.unread(), mount.path.with_suffix(".plain"))
        self.objects = sorted(path.relative_to(self.plain) for path in self.plain.rglob("*.gcda"))

    def unread(self):
        """A new snapshot, of which the kernel has nothing cached."""
        return self.mount.snapshot(f"number-{next(self.numbers)}") / self.below

    def compare(self, work, read, snapshot=None, **target):
        """`read(view)` returns what it found, which must be the same on both sides."""
        found, daemons = set(), daemon_pids(self.mount)

        def timed(view):
            return cost(lambda: found.add(read(view)), daemons)

        row = compare(work, "plain directory", lambda: timed(snapshot or self.unread()),
                      lambda: timed(self.plain), cpu=True, **target)
        assert len(found) == 1
        return row


def each(command, arguments, jobs, **options):
    """One process for each argument. Returns what they print, interleaved."""
    lines = "\n".join(map(str, arguments))
    return run("xargs", "-n1", "-P", jobs, *command, input=lines, **options).stdout


def gcov_on_binutils(scratch):
    """A process for each object, as lcov and gcovr start them."""
    with Mount(scratch / "binutils", patience=3600).start() as mount:
        run_all(binutils.training(binutils.instrumented("report")), 2, env={"GCOV_PREFIX": mount})
        trained = Trained(mount, (binutils.ROOT / "report").relative_to("/"))

        def row(option, jobs, **target):
            def read(view):
                paths = [view / name for name in trained.objects]
                text = each((*GCC.gcov, option), paths, jobs)
                assert "100.00%" in text or "#####" in text
                return text.count("\n"), text.count("#")

            work = f"`gcov {option}` on each object of binutils in a snapshot, {jobs} at a time"
            return trained.compare(work, read, **target)

        for jobs in (1, 2, 8):
            yield row("-t", jobs, at_most=1.1)
        yield row("-n", 2)


def one_gcov_on_small_objects(scratch):
    """The worst case: gcov has next to nothing to do between two opens."""
    workload = small_objects()
    build = workload.command[0].parent
    with Mount(scratch / "small", patience=3600).start() as mount:
        workload.repeat(2, into=mount, count=4)
        trained = Trained(mount, build.relative_to("/"))

        def read(view):
            text = run(*GCC.gcov, "-t", *(view / name for name in trained.objects), cwd=build).stdout
            assert "        4:" in text
            return text

        work = f"one gcov on all {workload.name} in a snapshot"
        yield trained.compare(work, read)
        yield trained.compare(work + ", read before", read, trained.unread())


def compiler(scratch, objects=24):
    build = scratch / "build"
    build.mkdir()
    names = [f"object{number}.c" for number in range(objects)]
    for number, name in enumerate(names):
        (build / name).write_text(object_source(number, 6, 4))
    (build / "main.c").write_text("int entry0(int); int main(void) { entry0(1); }\n")
    with Mount(scratch / "pgo").start() as mount:
        GCC.build(build, "main.c", *names, flags=(*PGO, f"-fprofile-dir={mount}")).run()
        trained = Trained(mount)
        for jobs in (1, 2, 8):
            def read(view):
                each((GCC.cc, "-O2", f"-fprofile-use={view}", "-Werror=missing-profile", "-c"), names,
                     jobs, cwd=build)
                return (build / "object0.o").read_bytes()

            yield trained.compare(
                f"`-fprofile-use` on {objects} small objects in a snapshot, {jobs} at a time", read,
                at_most=1.1)


def rows(scratch):
    for measure in (gcov_on_binutils, one_gcov_on_small_objects, compiler):
        yield from measure(scratch)
