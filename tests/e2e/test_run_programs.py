"""The preload library disturbs no program: each kind does under `run` what it does without."""

import re

import pytest

import gcda
from running import (WORK, build_habits, runs_by_label, runs_in, same_as_plain, shell_under_run,
                     summary, under_run)
from skipping import require
from support import CACHE, COVERAGE, GCC, GCDAFS, PROGRAMS, Program, gcdafs, run

OLD_ROOT = CACHE / "glibc-2.17/x86_64-conda-linux-gnu/sysroot"


def build_confined(compiler, directory):
    # Binding a function at its first call takes as much stack as the processor has registers.
    return compiler.build(directory, "confined.c", link=["-lseccomp", "-pthread", "-Wl,-z,now"])


def calls_made(*command, after, **options):
    """The system calls that a command makes, without gcdafs, after the last that matches."""
    trace = run("strace", *command, **options).stderr
    return " ".join(set(re.findall(r"^(\w+)\(", re.split(after, trace)[-1], re.M)))


@pytest.mark.parametrize("stack", ["signal-stack", "thread-stack"])
def test_a_dump_on_a_small_stack(each_runtime, tmp_path, stack):
    program = build_confined(each_runtime, tmp_path / "build")
    for directory in (program.directory, tmp_path / "far"):
        assert summary(under_run(directory, program.path, stack)) == (1, 1, 0, 0)


@pytest.mark.parametrize("how", ["prctl", "libseccomp"])
def test_a_filter_that_allows_only_the_calls_of_the_runtime(each_runtime, tmp_path, how):
    program = build_confined(each_runtime, tmp_path / "build")
    env = {"ALLOWED": calls_made(program.path, how, after="SECCOMP_.*FILTER",
                                 env={"FORBIDDEN": "reboot", "GCOV_PREFIX": tmp_path / "first"})}
    same_as_plain(program, program.path, how, env=env)
    assert runs_by_label(program.directory) == {"given": 1}
    assert summary(under_run(tmp_path / "far", program.path, how, env=env)) == (1, 1, 0, 0)


def test_a_filtered_process_waits_for_room_without_sleeping(tmp_path):
    sandbox = GCC.build(tmp_path / "sandbox", "confined.c", flags=(), link=["-lseccomp"])
    program = build_habits(GCC, tmp_path / "build")
    under_run(program.directory, sandbox.path, "prctl", program.path, "often", 20000,
              options=["--strict"], env={"FORBIDDEN": "futex nanosleep getcwd readlinkat"})
    assert program.lines("/")[WORK] == 20000


def test_a_filter_that_was_set_before_the_exec(program, tmp_path):
    sandbox = GCC.build(tmp_path / "sandbox", "confined.c", flags=(), link=["-lseccomp"])
    allowed = calls_made(program.path, after="^$", env={"GCOV_PREFIX": tmp_path / "first"})
    same_as_plain(program, sandbox.path, "libseccomp", program.path, env={"ALLOWED": allowed})
    assert runs_by_label(program.directory) == {"given": 1}


@pytest.mark.parametrize("how", ["prctl", "libseccomp"])
def test_a_filter_that_forbids_little_costs_nothing(program, tmp_path, how):
    sandbox = GCC.build(tmp_path / "sandbox", "confined.c", flags=(), link=["-lseccomp"])
    script = "export GCOV_PREFIX=relative; ./branches; rm -r relative; ./branches"
    under_run(program.directory, sandbox.path, how, "/bin/sh", "-ec", script, options=["--strict"],
              env={"FORBIDDEN": "reboot ptrace", "GCDAFS_LABEL": "given"}, cwd=program.directory)
    assert runs_by_label(program.directory) == {"given": 1}


def test_a_small_limit_on_the_size_of_files(tmp_path):
    program = build_habits(GCC, tmp_path)
    same_as_plain(program, "prlimit", "--fsize=4096", program.path, "often", 5000)
    assert runs_by_label(tmp_path).keys() == {"given"}


def test_a_limit_on_the_size_of_files_that_run_inherits(program):
    result = run("prlimit", "--fsize=4096:", GCDAFS, "run", program.directory, "--", "sh", "-c",
                 '"$0"; ulimit -f', program.path)
    assert (result.stdout, summary(result), runs_in(program)) == ("8\n", (1, 1, 0, 0), 1)
    hard = ("prlimit", "--fsize=1000000", GCDAFS)
    assert "hard limit" in run(*hard, "run", program.directory, "--", "true", status=125).stderr
    assert "ulimit -f" in run(*hard, "doctor", status=1).stdout


def test_valgrind_finds_no_leak_and_no_error(each_runtime, tmp_path):
    program = each_runtime.build(tmp_path, "branches.c")
    kinds = "definite,indirect,possible" if each_runtime.is_clang else "all"
    result = under_run(tmp_path, "valgrind", "-q", "--leak-check=full", f"--show-leak-kinds={kinds}",
                       "--track-fds=yes", program.path, 2, options=["--strict", "--label", "given"])
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert runs_by_label(tmp_path) == {"given": 1}


@pytest.mark.parametrize("way", ["linked", "preloaded", "in the program"])
def test_getenv_and_getpid_mocked(each_runtime, tmp_path, way):
    (tmp_path / "mocks.c").write_text(
        'char *getenv(const char *name) { return *name == \'X\' ? "mocked" : 0; }\n'
        "int getpid(void) { return 42; }\n")
    (tmp_path / "asks.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
        'int main(void) { printf("%s %d", getenv("X"), getpid()); }\n')
    mocks = GCC.build(tmp_path, "mocks.c", flags=["-fPIC"], link=["-shared"], name="mocks.so").path
    links = {"linked": [mocks], "preloaded": [], "in the program": ["mocks.o"]}
    program = each_runtime.build(tmp_path, "asks.c", link=links[way])
    command = f"LD_PRELOAD={mocks} ./asks" if way == "preloaded" else "./asks"
    result = same_as_plain(program, "sh", "-c", f"{command}; {command}")
    assert (result.stdout, summary(result)) == ("mocked 42" * 2, (2, 1, 0, 0))


def build_for_musl(directory, source, *flags):
    directory.mkdir(exist_ok=True)
    run("musl-gcc", *flags, "-c", PROGRAMS / source, cwd=directory)
    stem = source.removesuffix(".c")
    run("musl-gcc", *flags, f"{stem}.o", "-o", stem, cwd=directory)
    return Program(GCC, directory / stem, stem)


def build_for_old_glibc(directory, source, *flags):
    require(OLD_ROOT.exists(), "glibc 2.17, which `tools/dev test` installs")
    libraries = OLD_ROOT / "lib64"
    return GCC.build(directory, source, flags=(*flags, f"--sysroot={OLD_ROOT}"), link=[
        f"-B{OLD_ROOT}/usr/lib64", f"-L{libraries}", "-pthread", "-ldl",
        f"-Wl,--disable-new-dtags,-rpath={libraries},-I{libraries}/ld-linux-x86-64.so.2"])


OTHER_LIBCS = pytest.mark.parametrize("build", [build_for_musl, build_for_old_glibc])


@OTHER_LIBCS
def test_a_program_for_another_libc_hands_over(build, tmp_path):
    program = build(tmp_path / "build", "habits.c", *COVERAGE)
    script = "./habits often 3; ./habits exec; ./habits own-file ../own.gcda"
    result = same_as_plain(program, "sh", "-c", script)
    assert summary(result) == (3, 1, 0, 0)
    assert runs_by_label(program.directory).keys() == {"given"}


@OTHER_LIBCS
def test_a_program_for_another_libc_passes_the_library_on(build, program, tmp_path):
    starter = build(tmp_path, "starter.c")
    script = 'for how in execl execvp vfork posix_spawn system popen; do "$0" $how ./branches; done'
    same_as_plain(program, "sh", "-c", script, starter.path)
    assert runs_by_label(program.directory) == {"given": 6}


@OTHER_LIBCS
def test_a_program_for_another_libc_sees_the_environment_it_was_given(build, tmp_path):
    printer = build(tmp_path, "printer.c", *COVERAGE)
    same_as_plain(printer, "sh", "-c", "env -i A=1 LD_PRELOAD= Z=2 ./printer; env -i ./printer; :")


@pytest.mark.parametrize("flag", ["-m32", "-static", "-static-pie"])
def test_a_program_that_cannot_load_the_library_goes_the_plain_way(tmp_path, flag):
    program = GCC.build(tmp_path / "build", "branches.c", flags=(*COVERAGE, flag))
    result = same_as_plain(program, "sh", "-c", "./branches 2; env -i ./branches 4")
    assert "written without the library" in result.stderr
    assert runs_by_label(program.directory) == {"default": 2}
    far = under_run(tmp_path / "far", program.path, options=["--strict", "--label", "x"], status=125)
    assert re.search("1 process of branches, label x: .* dumped outside the directory", far.stderr)
    assert runs_in(program) == 3
    assert "cannot redirect or label" in gcdafs("doctor", program.path).stdout


def test_a_program_started_through_its_loader(program):
    same_as_plain(program, "/lib64/ld-linux-x86-64.so.2", program.path)
    assert runs_by_label(program.directory) == {"given": 1}


@pytest.mark.parametrize("link", [[], ["-static"]], ids=["dynamic", "static"])
def test_a_go_program_reads_fresh_files_and_passes_the_library_on(program, tmp_path, link):
    go = GCC.build(tmp_path / "go", "like_go.c", flags=(), link=link)
    script = '"$1"; "$2" branches.gcda >before; "$1"; "$2" branches.gcda "$1" >after'
    shell_under_run(program.directory, script, program.path, go.path, cwd=program.directory,
                    options=["--label", "given"])
    assert [gcda.read(program.directory / name).runs for name in ("before", "after")] == [1, 3]
    assert runs_by_label(program.directory) == {"given": 3}
