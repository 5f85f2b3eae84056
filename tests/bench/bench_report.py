"""`report` on binutils and on ten times as much, beside gcov, grcov and lcov."""

import gzip
import itertools
import json
import os
import shutil

import binutils
from measure import Cost, Row, compare, cost
from support import GCC, GCDAFS, gcdafs, run, run_all

TREE = binutils.ROOT / "report"
LABELS = 1000


def copy_of_sources(number):
    """A directory that can stand for binutils.ROOT in the notes, since its name is as long."""
    directory = binutils.ROOT.with_name(f"copy-{number:03}")
    if not (directory / "report").exists():
        directory.mkdir(exist_ok=True)
        run("cp", "-al", binutils.ROOT / "source", TREE, directory)
    return directory


def trained(scratch, copies):
    """A plain directory with the notes and counts of that many copies, each of its own sources."""
    counts = scratch / "counts"
    if not counts.exists():
        run_all(binutils.training(binutils.instrumented("report")), 2, env={"GCOV_PREFIX": counts})
    profile = scratch / f"copies-{copies}"
    for number in range(copies):
        tree = shutil.copytree(counts / TREE.relative_to("/"), profile / f"copy-{number}")
        names = bytes(binutils.ROOT), bytes(copy_of_sources(number))
        for notes in TREE.rglob("*.gcno"):
            copy = tree / notes.relative_to(TREE)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(notes.read_bytes().replace(*names))
    return profile


def gcov_on_all_cores(profile, output):
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    notes = sorted(map(str, profile.rglob("*.gcno")))
    return cost(lambda: run("xargs", "-P", os.cpu_count(), "-n", 32, *GCC.gcov, "-bx", "--json-format",
                            input="\n".join(notes), cwd=output))


def check_against_gcov(tracefile, output):
    expected = 0
    for path in output.iterdir():
        for file in json.loads(gzip.decompress(path.read_bytes()))["files"]:
            if not file["file"].startswith("/usr/"):
                expected += sum(max(line["count"], 0) for line in file["lines"])
    assert sum_of_lines(tracefile) == expected > 0


def sum_of_lines(tracefile):
    return int(run("awk", "-F,", '/^DA:/ { sum += $2 } END { printf "%.0f", sum }', tracefile).stdout)


def peak_megabytes(*command):
    return int(run("time", "-f", "%M", *command).stderr.split()[-1]) * 1024 / 1e6


def memory_row(work, ours, theirs):
    our_peak, their_peak = peak_megabytes(*ours), peak_megabytes(*theirs)
    return Row(f"peak memory of {work}", "grcov", f"{our_peak:.0f} MB", f"{their_peak:.0f} MB",
               f"{our_peak / their_peak:.2f}x the memory", "at most 1x", our_peak <= their_peak)


def html_rows(scratch, profile, size, tracefile):
    ours = (GCDAFS, "report", profile, "--html", scratch / "html")
    grcov = ("grcov", profile, "--branch", "-t", "html", "-s", binutils.ROOT.parent, "-o", scratch / "grcov")
    yield compare(f"`report --html`, {size}", "grcov", lambda: cost(lambda: run(*ours)),
                  lambda: cost(lambda: run(*grcov)), faster=10, rounds=3)
    yield memory_row(f"`report --html`, {size}", ours, grcov)
    lines = tracefile.read_text()
    assert f" of {lines.count(chr(10) + 'DA:')} lines ran" in (scratch / "html/index.html").read_text()
    assert len(list((scratch / "grcov").rglob("*.c.html"))) > lines.count(".c\n") / 2


def size_rows(scratch, copies):
    profile, trace, output = trained(scratch, copies), scratch / "trace.info", scratch / "gcov"
    size = f"binutils{f' {copies} times over' * (copies > 1)}, {len(list(profile.rglob('*.gcno')))} objects"
    ours = (GCDAFS, "report", profile, "--lcov", trace)
    grcov = ("grcov", profile, "--branch", "-t", "lcov", "-o", scratch / "grcov.info")
    yield compare(f"`report --lcov`, {size}", "`gcov --json-format` on all cores",
                  lambda: cost(lambda: run(*ours)), lambda: gcov_on_all_cores(profile, output), faster=5)
    check_against_gcov(trace, output)
    yield compare(f"`report --lcov`, {size}", "grcov", lambda: cost(lambda: run(*ours)),
                  lambda: cost(lambda: run(*grcov)), faster=25, rounds=3)
    # grcov drops some of the sources that are named by relative paths.
    assert sum_of_lines(scratch / "grcov.info") > 0.9 * sum_of_lines(trace)
    yield memory_row(f"`report --lcov`, {size}", ours, grcov)
    yield from html_rows(scratch, profile, size, trace)


def train_labels(store):
    commands = itertools.cycle(binutils.training(binutils.instrumented("report")))
    lines = "".join(f"GCDAFS_LABEL=test_{number} {use} {file}\n"
                    for number, (use, file) in zip(range(LABELS), commands))
    run(GCDAFS, "run", store, "--", "sh", "-c", "xargs -P2 -L1 env >/dev/null", input=lines)


def per_label_row(scratch):
    """lcov would take an hour for all labels, so each round captures one, in a plain directory."""
    store, trace, one = scratch / "labels", scratch / "labels.info", scratch / "one.info"
    train_labels(store)
    numbers = itertools.count(0, 7)

    def capture():
        label = f"test_{next(numbers)}"
        gcdafs("merge", "-o", scratch / label, store / ".labels" / label)
        took = cost(lambda: run("lcov", "-q", "-c", "-d", scratch / label, "-t", label, "--rc",
                                "lcov_branch_coverage=1", "-o", one))
        assert sum_of_lines(one) > 0
        return Cost(took.wall * LABELS, took.cpu * LABELS)

    row = compare(f"`report --lcov --per-label`, binutils, {LABELS} labels",
                  f"`lcov -c` of one label, times {LABELS}",
                  lambda: cost(lambda: gcdafs("report", store, "--lcov", trace, "--per-label")),
                  capture, faster=100, rounds=3)
    gcdafs("report", store, "--lcov", one)
    assert sum_of_lines(trace) == sum_of_lines(one)
    assert len(set(run("grep", "^TN:.", trace).stdout.split())) == LABELS
    return row


def rows(scratch):
    for copies in (1, 10):
        yield from size_rows(scratch, copies)
    yield per_label_row(scratch)
