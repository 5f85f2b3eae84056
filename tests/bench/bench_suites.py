"""Suites that look at the build tree after each test, under one `run` on that tree and without."""

import clones
from measure import SCALE, compare, cost
from support import GCDAFS, profiles, run
from workloads import check_counts

FEW, MANY = 300, 30_000 * SCALE
TESTS = {1: 400, FEW: 400, MANY: 20}  # in one suite, by the program's objects
LOOKS = {"`ls`": "ls", "`cat` of a .gcda": "cat main.gcda"}
SHELL, STATIC_SHELL = ("sh",), ("busybox", "sh")


class Trees:
    """Two equal build trees, one for each side. Each program has a directory, and has run once."""

    def __init__(self, scratch, objects):
        self.ours, self.theirs = scratch / "ours", scratch / "theirs"
        self.one_run, self.runs = {}, {}
        self.add(objects)

    def add(self, objects):
        for tree in (self.ours, self.theirs):
            clones.build(tree / str(objects), objects)
        run(GCDAFS, "run", self.ours, "--", self.ours / str(objects) / "program")
        run(self.theirs / str(objects) / "program")
        self.one_run[objects], self.runs[objects] = profiles(self.theirs / str(objects)), 1
        assert len(self.one_run[objects]) == objects

    def row(self, objects, look, shell=SHELL, **target):
        tests, others = TESTS[objects], sum(self.one_run) - objects
        suite = (*shell, "-ec", f"for test in $(seq {tests}); do ./program; {LOOKS[look]} >/dev/null; done")

        def timed(tree, *wrapper):
            return cost(lambda: run(*wrapper, *suite, cwd=tree / str(objects)), per=tests)

        def through_run():
            self.runs[objects] += tests
            return timed(self.ours, GCDAFS, "run", self.ours, "--")

        work = (f"`run`, {look} after each of {tests} tests, {objects:,} object{'s' * (objects > 1)}"
                + (f" among {others:,} others" if others else "")
                + (", static shell" if shell == STATIC_SHELL else ""))
        row = compare(work, "plain directory", through_run, lambda: timed(self.theirs), cpu=True, **target)
        for program, one_run in self.one_run.items():
            check_counts(self.ours / str(program), one_run, self.runs[program])
        return row

    def fixed_cost(self):
        """Any `run` has to look at each file of the tree, as `du` does."""
        return compare(f"a `run` of `true` among {sum(self.one_run):,} objects", "`du`",
                       lambda: cost(lambda: run(GCDAFS, "run", self.ours, "--", "true")),
                       lambda: cost(lambda: run("du", "-s", self.theirs)), cpu=True)


def rows(scratch):
    small = Trees(scratch / "small", FEW)
    for look in LOOKS:
        yield small.row(FEW, look, at_most=1)
        yield small.row(FEW, look, STATIC_SHELL)
    large = Trees(scratch / "large", MANY)
    for look in LOOKS:
        yield large.row(MANY, look, at_most=1)
    yield large.fixed_cost()
    for objects, target in ((FEW, {"at_most": 1}), (1, {})):
        large.add(objects)
        for look in LOOKS:
            yield large.row(objects, look, **target)
