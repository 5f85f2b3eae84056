"""`run` names each instrumented process that left no counts, and says when DIR lacks some."""

import fcntl
import os
import re
import signal

import pytest

import gcda
from running import WORK, host_of, runs_by_label, runs_in, shell_under_run, under_run
from support import CLANG, COVERAGE, GCC, GCDAFS, gcdafs, run

ENDINGS = {
    "raise(SIGRTMIN)": f"was killed by signal {signal.SIGRTMIN:d}",
    "*(volatile int *)0 = 0": "was killed by signal 11 (Segmentation fault); its counts may show",
    "syscall(SYS_exit, 0)": "ended by a signal, or by an exit that does not dump",
    "if (fork()) wait(0); else syscall(SYS_tkill, getpid(), SIGKILL)": "was killed by signal 9",
}


def build_quitter(directory, statements, compiler=GCC, link=()):
    """A program that runs the statement whose number it is given."""
    headers = ("signal", "stdio", "stdlib", "sys/syscall", "sys/wait", "unistd")
    (directory / "quitter.c").write_text(
        "".join(f"#include <{name}.h>\n" for name in headers) + "int main(int argc, char **argv) {\n"
        + "".join(f"if (atoi(argv[1]) == {number}) {{ {statement}; }}\n"
                  for number, statement in enumerate(statements)) + "}\n")
    return compiler.build(directory, "quitter.c", flags=(*COVERAGE, "-fno-builtin"), link=link)


def losses(result):
    rows = re.findall(r"missing from (\d+) process(?:es)? of quitter, label (.*?): it (.*)",
                      result.stderr)
    return {label: (int(count), cause) for count, label, cause in rows}


@pytest.mark.parametrize("where", ["plain", "mounted"])
def test_each_is_named_with_its_label_and_cause(tmp_path, request, where):
    directory = request.getfixturevalue("mount") if where == "mounted" else tmp_path
    program = build_quitter(tmp_path, ENDINGS)
    script = f'for n in $(seq 0 {len(ENDINGS)}) 2; do GCDAFS_LABEL=test$n "$1" $n || :; done'
    found = losses(shell_under_run(directory, script, program.path, options=["--strict"], status=125))
    log = gcdafs("log", directory, "--kind", "lost").stdout
    assert len(found) == len(ENDINGS)
    for number, cause in enumerate(ENDINGS.values()):
        count, said = found[f"test{number}"]
        assert count == (2 if number == 2 else 1) and said.startswith(cause)
        assert len(re.findall(f"test{number} .*{re.escape(cause)}", log)) == count, log


def test_the_command_itself_is_named_and_keeps_its_status(tmp_path):
    program = build_quitter(tmp_path, ENDINGS)
    result = under_run(tmp_path, program.path, 0, options=["--strict"], status=-signal.SIGRTMIN)
    assert losses(result)["default"][1].startswith(ENDINGS["raise(SIGRTMIN)"])
    assert losses(under_run(tmp_path, program.path, 2)).keys() == {"default"}


def test_starting_other_programs_is_no_loss(tmp_path):
    statements = ['system("true")', 'pclose(popen("true", "r"))', 'execl("/missing", "", NULL)',
                  'if (fork()) wait(0); else execlp("true", "", NULL)',
                  'if (vfork()) wait(0); else _exit(0)']
    program = build_quitter(tmp_path, statements)
    result = shell_under_run(tmp_path, f'for n in $(seq 0 {len(statements) - 1}); do "$1" $n; done',
                             program.path, options=["--strict"])
    assert len(result.stderr.splitlines()) == 1


def test_a_daemon_carries_its_parents_counts_on(tmp_path):
    program = build_quitter(tmp_path, ["daemon(1, 1)"])
    shell_under_run(tmp_path, '"$1" 0 | cat', program.path, options=["--strict"])
    assert runs_by_label(tmp_path) == {"default": 1}


def test_a_process_that_is_still_running(tmp_path):
    program = build_quitter(tmp_path, ['puts(""); fclose(stdout); fclose(stderr); getchar()'])
    read_end, write_end = os.pipe()
    result = shell_under_run(tmp_path, 'exec 3<&0; { "$1" 0 <&3 & } | head -1', program.path,
                             stdin=read_end, options=["--strict"], status=125)
    assert losses(result) == {"default": (1, "is still running, and has not dumped yet")}
    with host_of(tmp_path):
        os.close(read_end)
        os.close(write_end)
    assert runs_in(program) == 1


def test_a_long_list_ends_in_the_log(tmp_path):
    program = build_quitter(tmp_path, ["_exit(0)"], CLANG, link=["-s"])
    result = shell_under_run(tmp_path, 'for n in $(seq 25); do GCDAFS_LABEL=t$n "$1" 0; done',
                             program.path)
    assert losses(result)["t1"] == (1, "ended by _exit, and its counters were out of reach")
    assert len(losses(result)) == 10 and "and from 15 more" in result.stderr
    assert gcdafs("log", tmp_path, "--kind", "lost").stdout.count("_exit") == 25


def test_a_write_out_that_failed_is_made_up_for(as_root, program, tmp_path):
    script = """
        mkdir small; mount -t tmpfs -o size=64k small small
        cat /dev/zero >small/full 2>/dev/null || :
        "$0" run small --store store -- "$1" 2 || echo $?
        rm small/full
        "$0" run small -- true
        cp -r small copy"""
    result = run("unshare", "--mount", "sh", "-ec", script, GCDAFS, program.path, cwd=tmp_path)
    assert result.stdout == "125\n" and "No space left" in result.stderr
    assert program.lines(tmp_path / "copy")[WORK] == 1


def test_a_writer_that_keeps_its_lock_holds_nothing_up(program):
    under_run(program.directory, program.path)
    with open(program.gcda("/"), "r+b") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)  # as a runtime that was stopped in mid-dump
        gcdafs("snapshot", program.directory, "meanwhile")
        result = under_run(program.directory, program.path, status=125)
        assert "branches.gcda" in result.stderr
    under_run(program.directory, "true")
    assert runs_in(program) == 2


def test_a_stopped_process_holds_up_no_other(tmp_path):
    program = build_quitter(tmp_path, [], CLANG)  # GCC's runtime writes no files here.
    run(CLANG.cc, "--coverage", "quitter.o", "-xc", "-", "-Wl,--wrap=fclose", "-o", "stops", cwd=tmp_path,
        input="int raise(int), __real_fclose(void *);\n"
              f"int __wrap_fclose(void *file) {{ static int n; n++ || raise({signal.SIGSTOP:d}); "
              "return __real_fclose(file); }")
    script = """./stops & until grep -q stopped /proc/$!/status; do :; done
                ./quitter; "$1" snapshot . meanwhile; cp quitter.gcda seen; kill -CONT $!; wait"""
    shell_under_run(tmp_path, script, GCDAFS, cwd=tmp_path, options=["--strict"])
    assert (gcda.read(tmp_path / "seen").runs, runs_in(program)) == (1, 2)
