"""Counters that are read from memory give the very files that the runtime's own dumps give."""

import os
import signal

import pytest

import gcda
from running import WORK, host_of, shell_under_run, started_run, summary, under_run
from serving import build_server
from support import CLANG, COVERAGE, GCC, GCCS, GCDAFS, PGO, SAMPLES, gcdafs, profiles, run

RECENT_GCCS = [compiler for compiler in GCCS if compiler.major >= 9]

# It prints a dot for each file that the runtime writes.
SPY = """#include <unistd.h>
void *__real_fdopen(int, const char *);
void *__wrap_fdopen(int fd, const char *mode) { write(1, ".", 1); return __real_fdopen(fd, mode); }
"""
LAST_WORDS = "volatile int ends; __attribute__((destructor(101))) static void end(void) { ends++; }"


def build_sample(compiler, directory, flags, link=()):
    directory.mkdir()
    (directory / "last.c").write_text(LAST_WORDS if "-DLATE" in flags else "int last(void) { return 0; }")
    run(compiler.cc, "-xc", "-c", "-fPIC", "-o", "spy.o", "-", input=SPY, cwd=directory)
    return compiler.build(directory, SAMPLES / "src/sample.c", "multiples.c", "last.c", flags=flags,
                          link=["spy.o", "-Wl,--wrap=fdopen", *link])


def compare_with_runtime(program, mount, directory):
    """Returns how many files the runtime wrote in each run under the library."""
    script = '"$1" 100 3 7 0; "$1" 70000 40 300 1; "$1" 9 2 70000 2'
    run("sh", "-ec", script, "sh", program.path, env={"GCOV_PREFIX": mount})
    result = shell_under_run(directory, script, program.path, options=["--strict"])
    theirs, ours = profiles(mount), profiles(directory)
    assert len(ours) == 3 and ours.keys() == theirs.keys()
    for name in ours:  # Addresses differ from run to run.
        assert without_addresses(ours[name]) == without_addresses(theirs[name])
    return result.stdout.count(".") // 3


def without_addresses(image):
    profile = gcda.parse(image)
    found = [function.counters.pop(gcda.IOR, None) for function in profile.functions.values()]
    return profile if any(counters and any(counters) for counters in found) else image


@pytest.mark.parametrize("compiler", RECENT_GCCS, ids=str)
@pytest.mark.parametrize("flags", [COVERAGE, PGO], ids=["coverage", "pgo"])
def test_every_version_and_kind_of_counter(compiler, flags, mount, tmp_path):
    more = ["-fcondition-coverage"] * (compiler.major >= 14) + ["-fpath-coverage"] * (compiler.major >= 15)
    program = build_sample(compiler, tmp_path / "build", (*flags, "-fPIE", *more), ["-pie", "-s"])
    assert compare_with_runtime(program, mount, tmp_path / "run") == 0


@pytest.mark.parametrize("flags, link, files", [
    (["-fno-pie"], ["-no-pie"], 2),
    (["-DLATE"], [], 2),
    (["-frandom-seed=1"], [], 0),
    (["-fdata-sections", "-fno-zero-initialized-in-bss"], ["-fuse-ld=gold", "-Wl,--gc-sections"], 0),
    (["-flto"], [], 2),
], ids=["no-pie", "destructor", "fixed-stamp", "gold", "lto"])
def test_however_it_is_linked(flags, link, files, mount, tmp_path):
    """Where more code may run before the dump, the runtime starts it, and writes two empty files."""
    program = build_sample(GCC, tmp_path / "build", (*PGO, *flags), link)
    assert compare_with_runtime(program, mount, tmp_path / "run") <= files


@pytest.mark.parametrize("variables", [
    {"GCOV_PREFIX": "{}/a/"}, {"GCOV_PREFIX": "{}", "GCOV_PREFIX_STRIP": " 2x"},
    {"GCOV_PREFIX_STRIP": "99"}, {"GCOV_PREFIX": "rel", "GCOV_PREFIX_STRIP": "-1"},
    {"GCOV_PREFIX": "{}/%q{{JOB}}-%q{{UNSET}}-100%", "JOB": "seven"},
], ids=str)
def test_a_process_that_never_dumps_aims_where_its_runtime_would(variables, tmp_path):
    program = build_server(GCC, tmp_path / "build")
    for name, wrapper in (("plain", run), ("run", lambda *words, **more: under_run(".", *words, **more))):
        (tmp_path / name).mkdir()
        env = {key: value.format(tmp_path / name) for key, value in variables.items()}
        wrapper(program.path, "_exit", cwd=tmp_path / name, status=3,
                env=env | ({"DUMP_FIRST": 1} if name == "plain" else {}))
    assert profiles(tmp_path / "run") == profiles(tmp_path / "plain") != {}


def test_libraries_of_several_compilers_in_one_process(compilers, tmp_path):
    libraries = [compiler.build(tmp_path / compiler.name, "multiples.c", flags=(*COVERAGE, "-fPIC"),
                                link=["-shared", "-Wl,--exclude-libs,ALL"], name="library.so")
                 for compiler in (GCC, compilers["gcc-11"], CLANG)]
    script = ("import ctypes, os, sys\n"
              "for path in sys.argv[1:]: ctypes.CDLL(path).count_multiples(9)\n"
              "os._exit(0)")
    under_run(tmp_path / "prof", "/usr/bin/python3", "-c", script, *(each.path for each in libraries),
              options=["--strict", "--set", "unfinished=all"])
    assert [each.lines(tmp_path / "prof")["count++;"] for each in libraries] == [3, 3, 3]


def test_an_engine_that_takes_over_knows_what_was_described(program, tmp_path):
    """The later processes name their objects by a key alone, and the engine never sees that."""
    script = '"$1" 2; "$2" status . >/dev/null; echo; read -r _; "$1" 2; "$1" 2; echo; read -r _'
    with started_run(program.directory, "sh", "-c", script, "sh", program.path,
                     GCDAFS, cwd=program.directory) as process:
        with host_of(program.directory) as host:
            os.kill(host, signal.SIGSTOP)
            print(file=process.stdin, flush=True)
            process.stdout.readline()
            os.kill(host, signal.SIGKILL)
        process.communicate("\n")
    assert program.lines("/")[WORK] == 3


def test_counters_that_the_program_has_overwritten_are_rejected(program):
    run("objcopy", "--globalize-symbol=__gcov0.main", "branches.o", "open.o", cwd=program.directory)
    run(GCC.cc, "open.o", "-xc", "-", "-lgcov", "-o", "wild", cwd=program.directory, input=(
        'extern long counter __asm__("__gcov0.main");\n'
        "__attribute__((destructor)) static void end(void) { counter = -5; }"))
    result = shell_under_run(program.directory, "./branches 2; ./wild 2; ./branches 2",
                             cwd=program.directory)
    assert summary(result)[2] == 1 and program.lines("/")[WORK] == 2
    assert "negative" in gcdafs("log", program.directory).stdout
