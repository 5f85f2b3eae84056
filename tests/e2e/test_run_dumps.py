"""Dumps through the preload library: the same counts as ever, and none lost."""

import itertools
import os
import signal

import pytest

import gcda
from running import (WORK, build_habits, host_of, runs_by_label, shell_under_run, spool_of,
                     started_run, summary, under_run)
from support import CLANG, COVERAGE, GCC, PGO, gcdafs_json, profiles, run, run_all

FIRST_HEAD = 72  # the offset of rings[0].head in a SpoolHeader


@pytest.fixture(params=["mounted", "plain"])
def directory(request, tmp_path):
    return request.getfixturevalue("mount").path if request.param == "mounted" else tmp_path / "prof"


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    return build_habits(GCC, tmp_path_factory.mktemp("habits"))


def test_every_compiler_gives_its_runtimes_own_file(compiler, tmp_path):
    program = compiler.build(tmp_path / "build", "branches.c", "multiples.c")
    script = 'for n in 1 2 3 4 5; do "$1" $n; done'
    result = shell_under_run(tmp_path / "prof", script, program.path)
    run("sh", "-c", script, "sh", program.path, env={"GCOV_PREFIX": tmp_path / "plain"})
    assert summary(result) == (5, 2, 0, 0)
    ours, native = profiles(tmp_path / "prof"), gcda.trimmed(profiles(tmp_path / "plain"))
    if compiler.is_clang:  # whose runtime counts a run in only one of its objects
        ours, native = ([gcda.parse(files[name]).functions for name in sorted(files)]
                        for files in (ours, native))
    assert ours == native
    assert profiles(program.directory) == {}


@pytest.mark.threads
def test_forks_and_execs_in_parallel_equal_the_mount(mount, each_runtime, tmp_path):
    program = each_runtime.build(tmp_path / "build", "lifecycle.c", "multiples.c")
    modes = itertools.cycle(["exit", "fork", "exec", "reset", "dump"])
    commands = [(program.path, mode, number % 97) for number, mode in zip(range(200), modes)]
    run_all(commands, 16, env={"GCOV_PREFIX": mount})
    lines = "".join(f"{mode} {rounds}\n" for _, mode, rounds in commands)
    result = under_run(tmp_path / "run", "xargs", "-P16", "-L1", program.path, input=lines)
    assert summary(result)[1:] == (2, 0, 0)
    assert profiles(tmp_path / "run") == profiles(mount)


def test_value_profiles_equal_the_mount(mount, tmp_path):
    program = GCC.build(tmp_path / "build", "branches.c", flags=PGO)
    program.run(7, into=mount)
    assert summary(under_run(tmp_path / "run", program.path, 7)) == (1, 1, 0, 1)
    assert profiles(tmp_path / "run") == profiles(mount)


@pytest.mark.parametrize("mode, status", [("_exit", 0), ("exec", 0), ("abort", -signal.SIGABRT),
                                          ("kill", -signal.SIGKILL)])
def test_a_finished_dump_survives_what_comes_next(habits, tmp_path, mode, status):
    under_run(tmp_path / "prof", habits.path, mode, status=status, cwd=tmp_path)
    assert habits.lines(tmp_path / "prof")[WORK] == 1


@pytest.mark.threads
def test_the_mount_shows_a_dump_while_its_process_lives(habits, mount):
    assert not habits.gcda(mount).exists() and os.listdir(mount) == []
    with started_run(mount, habits.path, "wait"):
        assert len(profiles(mount)) == 1
        assert habits.lines(mount)[WORK] == 1
        early = mount.snapshot("early")
    assert (habits.lines(early)[WORK], habits.lines(mount)[WORK]) == (1, 2)


def test_a_writer_killed_in_mid_dump_is_rejected(directory, tmp_path):
    program = CLANG.build(tmp_path / "build", "branches.c")  # GCC's runtime writes no files here.
    run(CLANG.cc, "--coverage", "branches.o", "-xc", "-", "-Wl,--wrap=fclose", "-o", "dies",
        cwd=program.directory, input="int raise(int); int __wrap_fclose() { return raise(9); }")
    result = shell_under_run(directory, '"$1" 2; "$2" 2 || "$1" 2; "$2" 2 || :', program.path,
                             program.directory / "dies", options=["--strict"], status=125)
    assert summary(result)[1:3] == (1, 2)
    assert program.lines(directory)[WORK] == 2


def test_threads_write_their_own_streams_during_dumps(each_runtime, tmp_path):
    program = build_habits(each_runtime, tmp_path / "build")
    assert under_run(tmp_path / "prof", program.path, "threads").stdout == "abc\n" * 6000
    assert program.lines(tmp_path / "prof")[WORK] == 50


def test_a_library_dumps_at_each_dlclose(habits, tmp_path):
    library = GCC.build(tmp_path / "lib", "multiples.c", flags=(*COVERAGE, "-fPIC"),
                        link=["-shared"], name="libmultiples.so")
    assert summary(under_run(tmp_path / "prof", habits.path, "dlopen", library.path))[:2] == (1, 2)
    assert library.lines(tmp_path / "prof")["count++;"] == 6


def test_a_daemon_that_outlives_the_command_is_stored(habits, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    under_run(tmp_path / "prof", habits.path, "daemon", tmp_path / "fifo")
    with host_of(tmp_path / "prof"), open(tmp_path / "fifo", "w"):
        assert habits.lines(tmp_path / "prof")[WORK] == 0
    assert habits.lines(tmp_path / "prof")[WORK] == 1


@pytest.mark.threads
def test_more_dumps_than_the_spool_holds(habits, directory):
    shell_under_run(directory, '"$1" often 40000 & "$1" often 40000; wait', habits.path)
    assert habits.lines(directory)[WORK] == 80000


@pytest.mark.threads
def test_killing_the_engine_loses_and_repeats_nothing(tmp_path):
    program = build_habits(GCC, tmp_path)
    script = '"$0" often 20000; "$0" wait; "$0" _exit'
    with started_run(tmp_path, "sh", "-c", script, program.path) as process:
        with host_of(tmp_path) as pid:
            os.kill(pid, signal.SIGKILL)
        assert "engine" in process.communicate()[1]
    assert program.lines("/")[WORK] == 20003  # with no engine, the library steps aside


def test_a_mount_recovers_what_its_killed_daemon_had_not_read(habits, mount):
    script = 'echo; read -r go; "$0" _exit; echo dumped; cat'
    with started_run(mount, "sh", "-c", script, habits.path) as process:
        worker = mount.status()["worker_pid"]
        os.kill(worker, signal.SIGSTOP)
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "dumped\n"
        mount.kill()
    assert habits.lines(mount.start())[WORK] == 1


def test_the_label_is_that_of_the_last_exec(habits, mount):
    script = '"$1" relabel late; GCDAFS_LABEL=own "$1" _exit; env -u GCDAFS_LABEL "$1" _exit'
    shell_under_run(mount, script, habits.path, options=["--label", "given"])
    assert runs_by_label(mount) == {"given": 2, "own": 1}


def test_a_label_past_the_limit_is_rejected(each_runtime, tmp_path):
    program = each_runtime.build(tmp_path / "build", "branches.c")
    result = under_run(tmp_path / "prof", "env", "GCDAFS_LABEL=" + "x" * 5000, program.path)
    assert summary(result)[1:3] == (0, 1)
    assert gcdafs_json("status", tmp_path / "prof")["rejected"] == 1


def test_a_dump_aimed_below_the_directory_keeps_its_path(directory, tmp_path):
    flat = GCC.build(tmp_path / "flat", "branches.c", flags=(*PGO, f"-fprofile-dir={directory}/p"))
    relative = GCC.build(tmp_path / "relative", "branches.c", flags=(*PGO, "-fprofile-dir=r"))
    (tmp_path / "link").symlink_to(directory)
    shell_under_run(directory, 'GCOV_PREFIX="$3/prof" "$1"; "$1"; "$2"; '
                    'GCOV_PREFIX="$3/link/g" GCOV_PREFIX_STRIP=99 "$1"',
                    flat.path, relative.path, tmp_path, cwd=tmp_path)
    parents = {os.path.dirname(path) for path in profiles(directory)}
    assert parents == {"p", "g", str(tmp_path.relative_to("/") / "r")}


def test_programs_that_miss_the_library_count_if_they_write_below_the_directory(directory, tmp_path):
    program = GCC.build(tmp_path / "build", "branches.c")
    static = GCC.build(tmp_path / "build", "branches.c", link=["-static"], name="static")
    run(GCC.cc, "--coverage", "branches.o", "-o", program.path, cwd=program.directory)
    script = 'GCOV_PREFIX="$3" "$2" 2; "$1" 2; env -i GCOV_PREFIX="$3" "$1" 2'
    shell_under_run(directory, script, program.path, static.path, directory)
    assert program.lines(directory)[WORK] == 3
    under_run(directory, static.path, 2, env={"GCOV_PREFIX": directory}, options=["--strict"])
    assert program.lines(directory)[WORK] == 4


def test_a_damaged_spool_is_reported_and_skipped(habits, tmp_path):
    directory = tmp_path / "prof"
    with started_run(directory, habits.path, "wait") as process:
        with host_of(directory) as pid:
            spool = spool_of(pid)
            os.kill(pid, signal.SIGKILL)
        process.kill()
        assert process.stdout.read() == ""  # so the command has died too
    with open(spool, "r+b") as file:
        file.seek(FIRST_HEAD)
        file.write((1 << 40).to_bytes(8, "little"))
    assert "damaged" in under_run(directory, habits.path).stderr
    assert habits.lines(directory)[WORK] == 2
    assert not spool.parent.exists()
