"""Real programs, compiled by every compiler and run. The trees are kept in the cache."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from support import CACHE, TESTS, Compiler, run

sys.path += [str(TESTS / "binutils"), str(TESTS / "projects")]
import binutils
import sources

MACHINE = os.uname().machine
# binutils was configured for this system's C library, which conda's compilers do not use.
SYSTEM = (f"-std=gnu17 --sysroot=/ -isystem /usr/include/{MACHINE}-linux-gnu "
          f"-B/usr/lib/{MACHINE}-linux-gnu")


@dataclass(frozen=True, repr=False)
class Suite(Compiler):
    cxx: str
    fortran: str = ""


def gcc(major):
    if major in (11, 12):
        return Suite(f"gcc-{major}", f"gcc-{major}", (f"gcov-{major}",), f"g++-{major}",
                     f"gfortran-{major}")
    home = CACHE / f"full-gcc-{major}"
    prefix, libraries = f"{home}/bin/{MACHINE}-conda-linux-gnu-", f"-Wl,-rpath,{home}/lib"
    linker = " -B/usr/bin" * (major < 15)  # An old one cannot read today's C library.
    return Suite(f"gcc-{major}", f"{prefix}gcc {SYSTEM}{linker}", (f"{prefix}gcov",),
                 f"{prefix}g++ {libraries}", f"{prefix}gfortran {libraries}")


def clang(major):
    if major in (14, 19):
        return Suite(f"clang-{major}", f"clang-{major}", (f"llvm-cov-{major}", "gcov"),
                     f"clang++-{major}")
    home = CACHE / f"clang-{major}"
    return Suite(f"clang-{major}", f"{home}/bin/clang {SYSTEM}", (f"{home}/bin/llvm-cov", "gcov"),
                 f"{home}/bin/clang++ -Wl,-rpath,{home}/lib")


SOURCES = {
    "fortran": lambda: TESTS,
    "googletest": lambda: "/usr/src/googletest/googletest",
    "yaml-cpp": lambda: sources.source("yaml-cpp"),
    "binutils": lambda: binutils.instrumented("report") and binutils.ROOT / "report",
}
SUITES = [*map(gcc, range(8, 17)), *map(clang, (14, 19, 21))]
CASES = [(program, suite, level) for program in SOURCES for suite in SUITES
         for level in ("-O0", "-O2") if program != "fortran" or suite.fortran]


def tree(program, suite, level):
    directory = (CACHE / "oracle" / f"{program}-{suite}{level}").resolve()
    if not (directory / "finished").exists():
        run(Path(__file__).with_name("build"), program, SOURCES[program](), directory, level,
            env={"CC": suite.cc, "CXX": suite.cxx, "FC": suite.fortran})
    return directory
