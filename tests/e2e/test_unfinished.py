"""Processes that never dump leave the counts of a program that was patched to dump at that point."""

import os
import signal
import sys

import pytest

import gcda
from running import host_of, shell_under_run, started_run, under_run
from serving import AFTER_THE_END, EVEN, ODD, build_server, no_core_dumps, optimise_with, patched, serving
from support import CLANG, COVERAGE, GCC, GCCS, PGO, gcdafs, run

RECENT_GCCS = [compiler for compiler in GCCS if compiler.major >= 9]
EXACT = ["_exit", "quick_exit", "exit_group", "exec", "abort", "assert", "handler-returns+abort",
         "term", "handler-exits+term", "handler-raises+term", "kill", "pipe", "alarm",
         "sleeper+_exit", "sleeper+alarm"]
INTERRUPTED = ["fault", "handler-exits+fault", "timer", "double-free", "spinner+_exit"]


@pytest.fixture
def server(tmp_path):
    return build_server(GCC, tmp_path / "build")


def run_each(program, endings, directory, **options):
    """Each ending gets a label. Returns the exit status of each, and what `run` said."""
    script = 'for how in "$@"; do GCDAFS_LABEL=$how "$PROGRAM" "$how" 2>/dev/null && echo 0 || echo $?; done'
    result = shell_under_run(directory, script, *endings, env={"PROGRAM": program.path},
                             preexec_fn=no_core_dumps, **options)
    return [int(word) for word in result.stdout.split()], result.stderr


def of_label(program, directory, label, scratch):
    gcdafs("merge", "-o", scratch, directory / ".labels" / label)
    return gcda.read(program.gcda(scratch))


@pytest.mark.parametrize("compiler", RECENT_GCCS, ids=str)
@pytest.mark.parametrize("flags", [COVERAGE, PGO], ids=["coverage", "pgo"])
def test_each_way_to_end_inside_calls(compiler, flags, tmp_path):
    program = build_server(compiler, tmp_path / "build", flags, link=["-s"])
    statuses, _ = run_each(program, EXACT, tmp_path / "prof", options=["--strict"])
    for how, status in zip(EXACT, statuses, strict=True):
        expected, plain_status = patched(program, how, tmp_path / "plain" / how)
        assert status == (plain_status if plain_status >= 0 else 128 - plain_status), how
        assert of_label(program, tmp_path / "prof", how, tmp_path / "ours" / how) == expected, how
    if flags == PGO:
        optimise_with(program, tmp_path / "prof")
    else:
        lines = program.lines(tmp_path / "prof")
        assert lines[ODD] == 5 * len(EXACT) and not any(lines[line] for line in AFTER_THE_END)


def test_the_setting_chooses_what_is_shown_of_earlier_runs(server, mount):
    statuses, said = run_each(server, ["return", "_exit", *INTERRUPTED], mount)
    assert statuses == [0, 3, 128 + signal.SIGSEGV, signal.SIGSEGV, 128 + signal.SIGVTALRM,
                        128 + signal.SIGABRT, 3]
    for how in INTERRUPTED:
        assert f"label {how}: it " in said
    assert said.count("they need unfinished=all") == len(INTERRUPTED)
    shown = {}
    for value in ("exact", "all", "none", "exact"):
        mount.command("set", f"unfinished={value}")
        shown[value] = gcda.read(server.gcda(mount)).runs
    assert shown == {"exact": 2, "all": 2 + len(INTERRUPTED), "none": 1}
    assert [row["label"] for row in mount.json("which", "on_odd")["labels"]] == ["_exit", "return"]


def test_hidden_counts_stay_hidden_in_another_store(server, tmp_path):
    run_each(server, ["return", "_exit", "fault"], tmp_path / "shard")
    gcdafs("export", tmp_path / "shard", "-o", tmp_path / "shard.gcdafs")
    for _ in range(2):
        gcdafs("import", tmp_path / "all", tmp_path / "shard.gcdafs")
    assert gcda.read(server.gcda(tmp_path / "all")).runs == 2
    gcdafs("set", tmp_path / "all", "unfinished=all")
    assert gcda.read(server.gcda(tmp_path / "all")).runs == 3
    gcdafs("verify", tmp_path / "all")


def test_a_crash_alone_leaves_no_file(server):
    result = under_run(server.directory, server.path, "fault", status=-signal.SIGSEGV,
                       preexec_fn=no_core_dumps)
    assert "was killed by signal 11" in result.stderr and not server.gcda("/").exists()
    gcdafs("set", server.directory, "unfinished=all")
    assert server.lines("/")[ODD] == 5


def test_none_names_what_it_hides(server):
    result = under_run(server.directory, server.path, "exec", status=125,
                       options=["--strict", "--set", "unfinished=none"])
    assert "called exec, and unfinished=none hides its counts" in result.stderr


def test_a_process_goes_on_after_a_failed_exec(server, tmp_path):
    under_run(tmp_path / "prof", server.path, "failed-exec", options=["--strict"])
    server.run("failed-exec")
    assert server.lines(tmp_path / "prof") == server.lines("/")


PYTHON = ("import subprocess, sys\n"
          "with subprocess.Popen(sys.argv[1:], stdin=-1, stdout=-1) as p: p.stdout.readline(); p.kill()\n"
          "assert p.returncode == -9")
KILLERS = {
    "shell": '"$1" "$2" <&3 >out & read -r pid <out; kill -9 $pid; wait $pid || [ $? = 137 ]',
    "stopped": '"$1" "$2" <&3 >out & read -r pid <out; until grep -q sleeping /proc/$pid/status; do :; done; '
               'kill -STOP $pid; /bin/kill -9 $pid; wait $pid || [ $? = 137 ]',
    "group": 'setsid "$1" "$2" <&3 >out & read -r pid <out; kill -9 -$pid; wait $pid || [ $? = 137 ]',
    "timeout": 'timeout -s KILL 100 "$1" "$2" <&3 >out & read -r _ <out; kill -ALRM $!; '
               'wait $! || [ $? = 137 ]',
    "python": f"{sys.executable} -c '{PYTHON}' \"$1\" \"$2\"",
    "ctest": 'echo "add_test(hangs sh -c [=[exec $1 $2 <>in]=])\n'
             'set_tests_properties(hangs PROPERTIES TIMEOUT 2)" >CTestTestfile.cmake; ctest | grep -q Timeout',
}


@pytest.mark.parametrize("killer", KILLERS)
def test_sigkill_from_within_the_command(killer, server, tmp_path):
    shell_under_run(tmp_path / "prof", f"mkfifo in out; exec 3<>in; {KILLERS[killer]}", server.path,
                    "sleeper+serve", cwd=tmp_path, options=["--strict"])
    lines = server.lines(tmp_path / "prof")
    assert lines[ODD] == 5 and not any(lines[line] for line in AFTER_THE_END)


def test_a_kill_does_not_wait_for_ever_on_an_engine_that_hangs(server):
    script = 'sleep 100 & echo; read -r _; kill -9 $!; echo; read -r _'
    with started_run(server.directory, "sh", "-c", script) as process, host_of(server.directory) as host:
        os.kill(host, signal.SIGSTOP)
        print(file=process.stdin, flush=True)
        assert process.stdout.readline()
        os.kill(host, signal.SIGCONT)
        process.communicate("\n")


def test_sigkill_in_running_code_is_kept_but_hidden(server, tmp_path):
    result = shell_under_run(server.directory, f"mkfifo in out; exec 3<>in; {KILLERS['shell']}",
                             server.path, "spinner+serve", cwd=tmp_path)
    assert "killed by signal 9 (Killed); its counts may show" in result.stderr
    gcdafs("set", server.directory, "unfinished=all")
    assert server.lines("/")[EVEN] >= 5


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_signal_from_outside_the_command(number, server):
    with serving(server.directory, server.path, "serve") as service:
        pid = service.serve(4)
        gcdafs("flush", server.directory)
        service.serve(6)
        run("sh", "-c", f"until grep -q sleeping /proc/{pid}/status; do :; done")
        os.kill(pid, number)
        status, said = service.finish()
    assert status == -number and ("killed by signal 9" in said) == (number == signal.SIGKILL)
    assert server.lines("/")[ODD] == (10 if number == signal.SIGTERM else 7)


@pytest.mark.parametrize("how, status", [("term", -signal.SIGTERM), ("fault", -signal.SIGSEGV)])
def test_under_valgrind(how, status, server):
    under_run(server.directory, "valgrind", "-q", "--tool=none", server.path, how, status=status,
              options=["--set", "unfinished=all"], preexec_fn=no_core_dumps)
    assert server.lines("/")[ODD] == 5


def test_a_program_sees_its_own_signal_actions_only(each_runtime, tmp_path):
    program = each_runtime.build(tmp_path, "actions.c")
    options = {"cwd": tmp_path, "preexec_fn": no_core_dumps}
    plain = run(program.path, **options).stdout
    assert under_run(tmp_path / "prof", program.path, **options).stdout == plain
    assert "informed got 11" in plain and "signal 15: status f" in plain


def test_clang_dumps_through_its_own_runtime_which_is_never_exact(tmp_path):
    program = build_server(CLANG, tmp_path / "build")
    _, said = run_each(program, EXACT, tmp_path / "prof")
    assert "need unfinished=all" in said and not program.gcda(tmp_path / "prof").exists()
    gcdafs("set", tmp_path / "prof", "unfinished=all")
    for how in EXACT:
        expected, _ = patched(program, how, tmp_path / "plain" / how)
        assert of_label(program, tmp_path / "prof", how, tmp_path / "ours" / how) == expected, how


def test_a_program_that_was_patched_to_dump_counts_once(compiler, tmp_path):
    program = build_server(compiler, tmp_path)
    under_run(tmp_path, "env", "DUMP_FIRST=1", program.path, "_exit", options=["--strict"], status=3)
    assert gcda.read(program.gcda("/")) == patched(program, "_exit", tmp_path / "plain")[0]
