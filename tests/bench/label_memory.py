#!/usr/bin/python3
"""Usage: label_memory.py [LABELS]. The daemon's memory with 10,000 labels over 400 objects."""

import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "e2e"))

from support import GCC, Mount, run_all

OBJECTS, FUNCTIONS_PER_OBJECT, LIMIT_MB = 400, 20, 500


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


def peak_megabytes(mount):
    status = mount.status()
    texts = [Path(f"/proc/{status[key]}/status").read_text() for key in ("pid", "worker_pid")]
    return sum(int(re.search(r"VmHWM:\s*(\d+)", text)[1]) for text in texts) * 1024 / 1e6


def main(labels=10_000):
    with tempfile.TemporaryDirectory() as scratch:
        program = build_program(Path(scratch) / "build")
        with Mount(Path(scratch) / "prof", patience=7200).start() as mount:
            started = time.monotonic()
            run_all([(f"GCDAFS_LABEL=test-{number}", program.path, number)
                     for number in range(labels)], 4, env={"GCOV_PREFIX": mount})
            print(f"{labels} labels, {OBJECTS} objects: trained in {time.monotonic() - started:.0f} s")
            mount.snapshot("trained")
            assert mount.status()["labels"] == labels
            peaks = {"training and a snapshot": peak_megabytes(mount)}
            mount.unmount()
            mount.start()
            assert any(program.lines(mount / ".labels/test-0").values())
            peaks["mounting again and reading a label"] = peak_megabytes(mount)
    for phase, megabytes in peaks.items():
        print(f"{phase}: at most {megabytes:.0f} MB (limit {LIMIT_MB})")
    return max(peaks.values()) > LIMIT_MB


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
