"""The daemon's memory with 10,000 labels over 400 objects, and what a rebuild costs then."""

from measure import Row, cost, daemon_pids, duration_text, peak_megabytes
from support import COVERAGE, GCC, GCDAFS, Mount, gcdafs, gcdafs_json, run

LABELS, OBJECTS, FUNCTIONS_PER_OBJECT, LIMIT_MB = 10_000, 400, 20, 500


def build_program(directory):
    """A program that calls a scattered 5% of its functions, chosen by its argument."""
    directory.mkdir()
    names, sources = [], [directory / "main.c"]
    for number in range(OBJECTS):
        functions = [f"f{number}_{index}" for index in range(FUNCTIONS_PER_OBJECT)]
        names += functions
        sources.append(directory / f"object{number}.c")
        sources[-1].write_text("".join(
            f"int {name}(int x) {{ int sum = 0; for (int i = 0; i < x % 50; i++) "
            "if (i % 3) sum += i; else if (i % 5) sum--; return sum; }\n" for name in functions))
    sources[0].write_text(
        "#include <stdlib.h>\n" + "".join(f"int {name}(int);\n" for name in names)
        + f"int (*const functions[])(int) = {{{', '.join(names)}}};\n"
        + "int main(int argc, char **argv) { srand(atoi(argv[1]) + 1);\n"
        + f"for (int i = 0; i < {len(names)}; i++) if (rand() % 20 == 0) functions[i](rand()); }}\n")
    return GCC.build(directory, *sources)


def train(mount, program, labels, *options):
    lines = "".join(f"GCDAFS_LABEL={label} {program.path} {label.removeprefix('test-')}\n"
                    for label in labels)
    run(GCDAFS, "run", mount, *options, "--", "xargs", "-P", 4, "-L", 1, "env", input=lines)


def edit_one_function(program):
    source = program.directory / "object0.c"
    source.write_text(source.read_text().replace("sum--", "sum -= 2", 1))
    run(GCC.cc, *COVERAGE, "-c", source.name, cwd=program.directory)
    run(GCC.cc, *COVERAGE, *program.directory.glob("*.o"), "-o", program.path)


def time_stale(mount, expected, state):
    answers = []
    took = cost(lambda: answers.extend(gcdafs("stale", mount).stdout.split())).wall
    assert answers == expected
    return Row(f"`stale` after an edit, {LABELS} labels over {OBJECTS} objects, {state}", "",
               duration_text(took), "", f"{len(answers)} labels", "at most 1 s", took <= 1)


def time_identifying(scratch, program):
    """Compares a look at a tree that was all compiled again with one at the same tree unchanged."""
    sources = sorted(path.name for path in program.directory.glob("*.c"))
    run(GCDAFS, "run", scratch / "small", "--", program.path, 0)
    compiling = cost(lambda: run(GCC.cc, *COVERAGE, "-c", *sources, cwd=program.directory)).cpu
    first, second = (cost(lambda: gcdafs("stale", scratch / "small")).cpu for _ in range(2))
    status = gcdafs_json("status", scratch / "small")
    assert (status["objects"], status["stale_labels"]) == (OBJECTS + 1, 0)
    share = (first - second) / compiling
    return Row(f"identifying a full rebuild of {OBJECTS} objects, CPU time", "compiling them at `-O0`",
               duration_text(first - second), duration_text(compiling), f"{share:.1%}", "under 3%",
               share < 0.03)


def rows(scratch):
    program = build_program(scratch / "build")
    with Mount(scratch / "prof", patience=3600).start() as mount:
        train(mount, program, [f"test-{number}" for number in range(LABELS)])
        mount.snapshot("trained")
        assert mount.status()["labels"] == LABELS
        peaks = {"training and a snapshot": peak_megabytes(daemon_pids(mount))}
        expected = sorted(row["label"] for row in mount.json("which", "f0_0")["labels"])
        mount.unmount()
        mount.start()
        assert any(program.lines(mount / ".labels/test-0").values())
        peaks["mounting again"] = peak_megabytes(daemon_pids(mount))

        edit_one_function(program)
        yield time_stale(mount, expected, "mounted")
        peaks["`stale`"] = peak_megabytes(daemon_pids(mount))
        mount.unmount()
        yield time_stale(mount, expected, "not mounted")
        mount.start()
        took = cost(lambda: train(mount, program, expected, "--replace")).wall
        assert mount.status()["stale_labels"] == 0
        yield Row(f"`run --replace` of those {len(expected)} labels", "", duration_text(took), "", "")
        peaks["`run --replace`"] = peak_megabytes(daemon_pids(mount))
    for phase, peak in peaks.items():
        yield Row(f"daemon's peak memory, {LABELS} labels over {OBJECTS} objects, {phase}", "",
                  f"{peak:.0f} MB", "", "", f"under {LIMIT_MB} MB", peak < LIMIT_MB)
    yield time_identifying(scratch, program)
