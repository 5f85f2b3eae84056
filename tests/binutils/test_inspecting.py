"""The commands that read profiles, on binutils and on the zlib in its source."""

import os
import re
import shutil

import pytest

import binutils
import gcda
from offline import NOTED_PGO, gcov_lines, profile_use, which
from support import COMPILERS, GCCS, gcdafs, gcdafs_json, parallel, run_all

ZLIB = ("minigzip adler32 compress crc32 deflate gzclose gzlib gzread gzwrite infback inffast "
        "inflate inftrees trees uncompr zutil").split()
ZLIB_FLAGS = ("-std=gnu11", "-DHAVE_UNISTD_H", "-include", "unistd.h")


def build_zlib(directory, compiler, flags):
    binutils.instrumented("pgo")  # unpacks the source
    shutil.copytree(binutils.ROOT / "source/zlib", directory)
    return compiler.build(directory, *(f"{name}.c" for name in ZLIB), flags=(*flags, *ZLIB_FLAGS))


def train_zlib(program, into):
    data = program.directory.parent / "data"
    shutil.copy(shutil.which("ls"), data)
    for level in ("-1", "-9"):
        program.run(level, data, into=into)
        program.run("-d", f"{data}.gz", into=into)
    return into


@pytest.mark.parametrize("old, new", list(zip(GCCS[1:], GCCS[2:])), ids=str)
def test_zlib_carries_over_a_compiler_upgrade(tmp_path, old, new):
    train_zlib(build_zlib(tmp_path / "one", old, NOTED_PGO), tmp_path / "old")
    program = build_zlib(tmp_path / "two", new, NOTED_PGO)
    program.run(into=tmp_path / "new", input="")
    real = train_zlib(program, tmp_path / "real")
    for out, options in (("arcs", ()), ("values", ("--same-source",))):
        report = gcdafs_json("carry", *options, "-o", out, "old", "new", cwd=tmp_path)
        for name in ZLIB:
            retrained = gcda.read(program.gcda(real, name)).functions
            for ident, function in gcda.read(program.gcda(tmp_path / out, name)).functions.items():
                assert function.counters[gcda.ARCS] == retrained[ident].counters[gcda.ARCS]
        # Not with -fprofile-correction, which would hide counts that do not agree.
        messages = parallel(lambda name: profile_use(program, tmp_path / out, *ZLIB_FLAGS,
                                                     "-Wno-missing-profile", stem=name), ZLIB, 2)
        assert not re.findall("(?:warning|error): (?!Missing counts for called).*", "".join(messages))
    print(f"\n{old} to {new}: {report['functions_share']:.0%} of the functions, "
          f"{report['counts_share']:.0%} of the counts")
    assert round(report["functions_share"], 2) >= (0.65 if new.major == old.major + 1 > 11 else 0.3)


@pytest.mark.parametrize("compiler", COMPILERS, ids=str)
def test_lines_of_zlib_equal_gcov(tmp_path, compiler):
    program = build_zlib(tmp_path / "zlib", compiler, ("-O1", "--coverage"))
    train_zlib(program, None)
    for name in ("inflate", "trees"):
        path = program.directory / f"{name}.gcda"
        expected = gcov_lines(compiler, path, f"{name}.c", program.directory)
        found = parallel(lambda line: which(path, f"{name}.c:{line}").get("default", 0), expected,
                         os.cpu_count())
        assert dict(zip(expected, found)) == expected


def test_binutils_is_healthy(tmp_path):
    run_all(binutils.training(binutils.instrumented("pgo")), 2, env={"GCOV_PREFIX": tmp_path})
    gcdafs("check", tmp_path)
