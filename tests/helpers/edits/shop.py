"""The programs of tests/programs/shop, with a label for each test."""

import shutil

from edits.patching import Suite
from support import GCC, PROGRAMS, run

C_TESTS = {"grade": (1, 3, 7, 20), "price": (0, 1, 2, 3), "total": (-1, 0, 3), "check": (0, 1),
           "code": (1, 2), "leave": (0, 1, 2), "where": (0, 1), "half": (-1, 4)}
CXX_TESTS = {"f": (1, 9), "i": (1,), "l": (1,), "a": (1, 2), "s": (1,)}


def shop(directory, compiler=GCC, level="-O0", cxx=False, plain=()):
    """Builds it in directory/tree, and runs its tests. The sources in `plain` get no counters."""
    tree = shutil.copytree(PROGRAMS / "shop", directory / "tree",
                           ignore=shutil.ignore_patterns(*(["*.[ch]"] if cxx else ["*.cc"])))
    sources = sorted(path.name for path in tree.glob("*.c*"))
    built = {}

    def make():
        for name in sources:
            text = [path.read_text() for path in (tree / name, *tree.glob("*.h"))]
            if text != built.get(name):
                built.pop(name, None)
                if run(compiler.cc, level, *([] if name in plain else ["--coverage"]), "-Werror=return-type",
                       *(["-std=c++17"] if cxx else []), "-c", name, cwd=tree, status=None).returncode:
                    return False
                built[name] = text
        return run(compiler.cc, "--coverage", *sorted(tree.glob("*.o")), *(["-lstdc++"] if cxx else []),
                   "-o", tree / "shop", status=None).returncode == 0

    assert make()
    tests = {f"{name}{number}": f"./shop {name} {number}"
             for name, numbers in (CXX_TESTS if cxx else C_TESTS).items() for number in numbers}
    return Suite(tree, directory, compiler, tests, make)
