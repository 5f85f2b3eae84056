"""The daemon's memory with 10,000 labels over 400 objects."""

from measure import Row, daemon_pids, peak_megabytes
from support import GCC, GCDAFS, Mount, run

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


def rows(scratch):
    program = build_program(scratch / "build")
    lines = "".join(f"GCDAFS_LABEL=test-{number} {program.path} {number}\n" for number in range(LABELS))
    with Mount(scratch / "prof", patience=3600).start() as mount:
        run(GCDAFS, "run", mount, "--", "xargs", "-P", 4, "-L", 1, "env", input=lines)
        mount.snapshot("trained")
        assert mount.status()["labels"] == LABELS
        peaks = {"training and a snapshot": peak_megabytes(daemon_pids(mount))}
        mount.unmount()
        mount.start()
        assert any(program.lines(mount / ".labels/test-0").values())
        peaks["mounting again"] = peak_megabytes(daemon_pids(mount))
    for phase, peak in peaks.items():
        yield Row(f"daemon's peak memory, {LABELS} labels over {OBJECTS} objects, {phase}", "",
                  f"{peak:.0f} MB", "", "", f"under {LIMIT_MB} MB", peak < LIMIT_MB)
