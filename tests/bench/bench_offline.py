"""`merge` beside gcov-tool, `show`, `check` and `diff` beside cat, and `which` beside gcov."""

import re
import shutil
import subprocess

import gcda
from bench_labels import build_program
from measure import SCALE, Row, compare, cost
from support import GCC, GCDAFS, gcdafs, gcdafs_json, profiles, run, run_all

INPUTS, LABELS, GCOV_LABELS = 50 * SCALE, 10_000, 100


def timed(*command, status=0, **options):
    def action():
        result = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
        assert result.returncode == status, command

    return lambda: cost(action)


def flat(program, directory):
    """The environment in which the program writes its files straight into `directory`."""
    return {"GCOV_PREFIX": directory, "GCOV_PREFIX_STRIP": len(program.directory.parts) - 1}


def train_directories(program, root, first_seed):
    directories = [root / f"shard-{number}" for number in range(INPUTS)]
    for number, directory in enumerate(directories):
        run_all([(program.path, first_seed + 10 * number + turn) for turn in range(10)], 1,
                env=flat(program, directory))
    return directories


def peak_megabytes(*arguments):
    return int(run("/usr/bin/time", "-f", "%M", GCDAFS, *arguments).stderr) * 1024 / 1e6


def merging(scratch, inputs):
    ours, theirs = scratch / "ours", scratch / "theirs"

    def at_once():
        shutil.rmtree(ours, ignore_errors=True)
        return timed(GCDAFS, "merge", "-o", ours, *inputs)()

    def pair_by_pair():
        for number, directory in enumerate(inputs[1:]):
            run("gcov-tool-12", "merge", "-o", theirs, theirs if number else inputs[0], directory)

    yield compare(f"`merge`, {INPUTS} directories of 401 objects", "gcov-tool, pair by pair",
                  at_once, lambda: cost(pair_by_pair), faster=10)
    arcs = [{path: gcda.parse(image).arcs for path, image in profiles(side).items()}
            for side in (ours, theirs)]
    assert arcs[0] == arcs[1]
    few, many = (peak_megabytes("merge", "-o", ours, *inputs * times) for times in (1, 20))
    yield Row(f"`merge`, peak memory, {20 * INPUTS} inputs", f"{INPUTS} inputs", f"{many:.1f} MB",
              f"{few:.1f} MB", f"{many / few:.2f}x", "at most 1.2x", many <= 1.2 * few)


def cat(scratch, *roots, pattern="*.gcda"):
    listing = scratch / f"list-{len(roots)}{pattern[-2:]}"
    listing.write_text("".join(f"{path}\0" for root in roots for path in root.rglob(pattern)))
    return timed("xargs", "-0", "-a", listing, "cat")


def reading(scratch, program, a, b):
    objects = gcdafs_json("show", a)["objects"]
    assert objects == 401 * INPUTS
    yield compare(f"`show`, {objects} objects", "cat", timed(GCDAFS, "show", a), cat(scratch, a), at_most=2)
    yield compare(f"`diff`, twice {objects} objects", "cat", timed(GCDAFS, "diff", a, b, status=1),
                  cat(scratch, a, b), at_most=2)
    yield compare(f"`check`, {objects} objects", "cat", timed(GCDAFS, "check", a), cat(scratch, a), at_most=2)
    for directory in a.iterdir():
        for notes in program.directory.glob("*.gcno"):
            shutil.copy(notes, directory)
    assert gcdafs_json("check", a)["objects_without_notes"] == 0
    yield compare(f"`check`, {objects} objects and their notes", "cat", timed(GCDAFS, "check", a),
                  cat(scratch, a, pattern="*.gc??"), at_most=2)


def named(scratch, program):
    """The same program, built for PGO without notes, so that only it can name its functions."""
    trainer = GCC.build(scratch / "pgo", *program.directory.glob("*.c"), flags=("-O0", "-fprofile-generate"),
                        name="trainer")
    a, b = scratch / "pgo-a", scratch / "pgo-b"
    for root, first_seed in ((a, 0), (b, 10 * INPUTS)):
        train_directories(trainer, root, first_seed)
        gcdafs("import", f"{root}.store", root, "--binary", trainer.path)
    for ending, source, options in (("", "`--binary`", ["--binary", trainer.path]), (".store", "the store", [])):
        first, second = f"{a}{ending}", f"{b}{ending}"
        shown = gcdafs_json("show", first, *options)
        changed = gcdafs_json("diff", first, second, *options, status=1)["functions"]["hotter"]["top"]
        assert shown["objects"] == 401 * INPUTS and changed
        assert not any(row["function"].startswith("ident") for row in shown["hottest_functions"] + changed)
        yield compare(f"`show`, {shown['objects']} objects, names from {source}", "cat",
                      timed(GCDAFS, "show", first, *options), cat(scratch, a), at_most=2)
        yield compare(f"`diff`, twice {shown['objects']} objects, names from {source}", "cat",
                      timed(GCDAFS, "diff", first, second, *options, status=1), cat(scratch, a, b), at_most=2)


def sampled(scratch, program):
    sampler = GCC.build(scratch / "pg", *program.directory.glob("*.c"), flags=("-O0", "-g", "-pg"), name="sampler")
    for seed, store in enumerate("ab"):
        gcdafs("run", scratch / f"pg-{store}", "--", sampler.path, seed, cwd=sampler.directory)
    files = [scratch / f"pg-{store}/sampler/gmon.out" for store in "ab"]
    ours = {row["function"] for row in gcdafs_json("show", scratch / "pg-a", "--top", 9999)["samples"]["functions"]}
    assert ours >= set(re.findall(r"f\d+_\d+", run("gprof", "-b", "-p", sampler.path, files[0]).stdout)) != set()
    gprof = [timed("gprof", "-b", "-p", sampler.path, file) for file in files]
    yield compare("`show`, samples of 8000 functions", "gprof -p", timed(GCDAFS, "show", scratch / "pg-a"),
                  gprof[0], at_most=2)
    yield compare("`diff`, samples of 8000 functions", "gprof -p on both",
                  timed(GCDAFS, "diff", scratch / "pg-a", scratch / "pg-b", status=1),
                  lambda: cost(lambda: [each() for each in gprof]), at_most=2)


def searching(scratch, program):
    store, alone = scratch / "labels", scratch / "alone"
    lines = "".join(f"GCDAFS_LABEL=test-{number} {program.path} {number}\n"
                    for number in range(LABELS))
    gcdafs("run", store, "--", "xargs", "-P", 2, "-L", 1, "env", input=lines)
    reports = []
    for number in range(GCOV_LABELS):
        program.run(number, env=flat(program, alone / str(number)))
        for notes in program.directory.glob("*.gcno"):
            (alone / str(number) / notes.name).symlink_to(notes)
        reports.append(timed(*GCC.gcov, "-t", *(alone / str(number)).glob("*.gcda"),
                             cwd=program.directory))

    called = [f"test-{number}" for number in range(GCOV_LABELS)
              if "function f7_0 called 1" in run(*GCC.gcov, "-tb", alone / f"{number}/object7.gcda",
                                                 cwd=program.directory).stdout]
    gcov = cost(lambda: [report() for report in reports])  # too slow to repeat
    for query in ("f7_0", "object7.c:1"):
        found = {row["label"] for row in gcdafs_json("which", store, query)["labels"]}
        assert called == [f"test-{n}" for n in range(GCOV_LABELS) if f"test-{n}" in found] != []
        yield compare(f"`which {query}`, {LABELS} labels", f"gcov on {GCOV_LABELS} labels",
                      timed(GCDAFS, "which", store, query), lambda: gcov, faster=10)
    patch = scratch / "patch"
    patch.write_text(run("diff", "-u", "--label=a/object7.c", "--label=b/object7.c", "object7.c", "-", status=1,
                         input=(program.directory / "object7.c").read_text().replace("sum--", "sum++", 1),
                         cwd=program.directory).stdout)
    assert set(gcdafs("which", store, "--diff", patch).stdout.split()) == found
    yield compare(f"`which --diff`, {LABELS} labels", f"gcov on {GCOV_LABELS} labels",
                  timed(GCDAFS, "which", store, "--diff", patch, stderr=subprocess.DEVNULL), lambda: gcov,
                  faster=10)


def rows(scratch):
    program = build_program(scratch / "build")
    inputs = train_directories(program, scratch / "a", 0)
    train_directories(program, scratch / "b", 10 * INPUTS)
    yield from merging(scratch, inputs)
    yield from reading(scratch, program, scratch / "a", scratch / "b")
    yield from named(scratch, program)
    yield from sampled(scratch, program)
    yield from searching(scratch, program)
