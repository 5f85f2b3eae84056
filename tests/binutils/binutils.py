"""GNU binutils as a real workload. Its build trees are kept in the cache between runs."""

import shutil
from pathlib import Path

from support import CACHE, COVERAGE, PGO, run

ROOT = (CACHE / "binutils").resolve()
PROGRAMS = ("objdump", "readelf", "nm-new", "size", "strings")
FLAGS = {"coverage": COVERAGE, "pgo": PGO, "report": COVERAGE}  # no test recompiles the last


def compile_tree(name, *flags):
    """Recompiles the tree ROOT/name, and returns the compiler's messages."""
    return run(Path(__file__).with_name("compile"), ROOT / name, " ".join(flags),
               env={"LC_ALL": "C"}).stderr


def keep_programs(name, directory):
    """Copies a tree's programs out of the way of its next compilation."""
    directory.mkdir(exist_ok=True)
    for program in PROGRAMS:
        shutil.copy(ROOT / name / "binutils" / program, directory)
    return directory


def instrumented(name):
    """The directory of the programs built with FLAGS[name]. Builds them the first time."""
    directory = ROOT / f"{name}-bin"
    if not (directory / PROGRAMS[-1]).exists():
        compile_tree(name, *FLAGS[name])
        keep_programs(name, directory)
    return directory


def differing(a, b):
    """The keys at which two dicts differ. pytest would take minutes to explain a failed `==`."""
    return sorted(key for key in a.keys() | b.keys() if a.get(key) != b.get(key))


def training(directory):
    """Sixty deterministic command lines for the programs in a directory."""
    inputs = [shutil.which(name) for name in ("cat", "ls", "sed", "gzip", "xargs", "sort")]
    uses = ["objdump -d", "objdump -x", "objdump -s", "objdump -h", "objdump -TRC", "readelf -aW",
            "readelf -wf", "nm-new -D", "size -A", "strings -d"]
    return [(f"{directory}/{use}", file) for use in uses for file in inputs]
