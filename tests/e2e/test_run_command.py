"""The command under `gcdafs run` cannot tell, and what `run` itself says and returns."""

import os
import pty
import signal
import subprocess

import pytest

from installing import stage
from running import WORK, build_habits, shell_under_run, started_run, summary, under_run
from support import COVERAGE, GCC, GCDAFS, gcdafs, profiles, run

LIBRARY = GCDAFS.parent / "preload/libgcdafs-preload.so"


def test_streams_descriptors_signal_settings_and_status_are_the_commands(tmp_path):
    script = "cat; ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; echo oops >&2; exit 7"
    ignoring = ("env", "--ignore-signal=HUP,CHLD", "--block-signal=USR1")
    alone = run(*ignoring, "bash", "-c", script, input="typed\n", status=7)
    result = run(*ignoring, GCDAFS, "run", tmp_path, "--", "bash", "-c", script, input="typed\n",
                 status=7)
    assert result.stdout == alone.stdout
    assert result.stderr.startswith("oops\n")


def test_closed_streams_stay_closed(program, tmp_path):
    run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", GCDAFS, "run", tmp_path / "prof", "--",
        "sh", "-c", 'test ! -e /proc/$$/fd/0 -a ! -e /proc/$$/fd/2 && "$0" 2', program.path)
    assert program.lines(tmp_path / "prof")[WORK] == 1


def test_a_command_that_cannot_start(tmp_path):
    assert "No such file" in under_run(tmp_path, tmp_path / "missing", status=127).stderr
    assert "Permission denied" in under_run(tmp_path, "/dev/null", status=126).stderr


def test_its_own_failures(tmp_path):
    (tmp_path / "file").touch()
    assert "Not a directory" in under_run(tmp_path / "file", "true", status=125).stderr
    assert "label" in under_run(tmp_path, "true", options=["--label", "x" * 5000], status=2).stderr
    gcdafs("run", tmp_path, status=2)
    assert "put -- before the command" in gcdafs("run", tmp_path, "make", "-j8", status=2).stderr


def test_it_says_why_no_dump_may_have_arrived(tmp_path):
    assert "--coverage" in under_run(tmp_path, "true").stderr
    assert "--coverage" in under_run(tmp_path, "true", options=["--strict"], status=125).stderr
    under_run(tmp_path, "false", options=["--strict"], status=1)


def test_it_prints_one_line_when_all_is_well(program):
    for _ in range(2):
        result = under_run(program.directory, program.path, options=["--strict"])
        assert result.stderr == "gcdafs: 1 run, 1 object, 0 rejected dumps, 0 objects without notes\n"


def test_fresh_resets_first(program, tmp_path):
    for options, count in (([], 1), ([], 2), (["--fresh"], 1)):
        under_run(tmp_path / "prof", program.path, 2, options=options)
        assert program.lines(tmp_path / "prof")[WORK] == count


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_run_reaches_the_command(tmp_path, number):
    program = build_habits(GCC, tmp_path / "build")
    with started_run(tmp_path / "prof", program.path, "wait") as process:
        process.send_signal(number)
        assert process.stdout.read() == ""
    assert process.returncode == -number
    under_run(tmp_path / "prof", "true")
    assert program.lines(tmp_path / "prof")[WORK] == 1


def test_the_terminal_is_the_commands_and_interrupts_it_once(tmp_path):
    script = ("import os, signal; signal.pthread_sigmask(signal.SIG_BLOCK, {2, 10}); "
              "print(os.tcgetpgrp(0) == os.getpgrp(), flush=True); "
              "print(signal.sigwait({2}).name, flush=True); print(signal.sigwait({2, 10}).name)")
    controller, terminal = pty.openpty()
    command = ["setsid", "-c", GCDAFS, "run", tmp_path, "--", "/usr/bin/python3", "-Sc", script]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "True\n"
        os.write(controller, b"\x03")
        assert process.stdout.readline() == "SIGINT\n"
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "SIGUSR1\n"
    os.close(controller)
    os.close(terminal)
    assert process.returncode == 0


def test_a_programs_own_gcda_files_are_left_to_it(each_runtime, tmp_path):
    program, own = build_habits(each_runtime, tmp_path / "build"), tmp_path / "own.gcda"
    result = shell_under_run(tmp_path / "prof", 'echo shell 1<>"$2"; "$1" own-file "$2"',
                             program.path, own)
    assert (own.read_text(), result.stdout) == ("shell\nmine", "3\n")
    assert summary(result) == (1, 1, 0, 0)


def test_gcov_tool_writes_its_output_where_it_is_told(program, tmp_path):
    program.run(2)
    under_run(tmp_path / "prof", "gcov-tool-12", "merge", "build", "build", "-o", "sum", cwd=tmp_path)
    assert list(profiles(tmp_path / "sum")) == ["branches.gcda"]


def test_a_program_with_its_own_getenv(each_runtime, tmp_path):
    (tmp_path / "own.c").write_text("char *getenv(const char *name) { return 0; }\n")
    program = each_runtime.build(tmp_path, "branches.c", "own.c", flags=(*COVERAGE, "-fno-builtin"))
    assert summary(under_run(tmp_path / "prof", program.path, 2))[:3] == (1, 2, 0)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitized_programs(each_runtime, tmp_path, sanitizer):
    flags = (*COVERAGE, f"-fsanitize={sanitizer}")
    program = each_runtime.build(tmp_path, "branches.c", flags=flags)
    shell_under_run(tmp_path / "prof", '"$1" 2; ASAN_OPTIONS=detect_leaks=1 "$1" 2', program.path)
    assert program.lines(tmp_path / "prof")[WORK] == 2


def test_an_existing_preload_stays(program, tmp_path):
    other = GCC.build(tmp_path / "other", "multiples.c", flags=["-fPIC"], link=["-shared"]).path
    env = {"LD_PRELOAD": other,
           "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    result = shell_under_run(tmp_path / "prof", '"$1"; cat /proc/self/maps', program.path, env=env)
    assert str(other) in result.stdout and summary(result)[0] == 1


def test_the_library_needs_no_other():
    assert "NEEDED" not in run("readelf", "-d", LIBRARY).stdout


def test_no_system_call_per_file(each_runtime, tmp_path):
    sources = [f"part{number}.c" for number in range(10)]
    for name in sources:
        (tmp_path / name).write_text(f"void {name[:-2]}(void) {{}}\n")
    few = build_habits(each_runtime, tmp_path)
    many = each_runtime.build(tmp_path, "habits.c", *sources, name="many")

    def calls(program):
        trace = under_run(tmp_path, "strace", "-o", "/dev/stdout", program.path, "often", 100)
        return len(trace.stdout.splitlines())

    # Each round of dumps looks at its directory, and so does each tick of the clock.
    assert calls(many) - calls(few) < 100 * len(sources)


def test_a_damaged_library_is_named(tmp_path):
    installed = stage(tmp_path)
    next(installed.rglob(LIBRARY.name)).write_text("not a library")
    refused = run(installed / "bin/gcdafs", "run", tmp_path / "prof", "--", "true", status=125)
    verdict = run(installed / "bin/gcdafs", "doctor", status=1).stdout
    assert all("install gcdafs again" in text for text in (refused.stderr, verdict))


def test_installed_under_an_awkward_prefix(program, tmp_path):
    installed = stage(tmp_path / "a b:c") / "bin/gcdafs"
    assert summary(run(installed, "run", tmp_path / "prof", "--", program.path))[0] == 1
