"""DIR's files when others use them: inside the command, beside it, and between runs."""

import os
import signal

import pytest

import gcda
from running import WORK, host_of, runs_by_label, runs_in, shell_under_run, started_run, under_run
from support import GCC, GCDAFS, PROGRAMS, eventually, gcdafs, profiles, run


def edit_and_rebuild(program):
    source = program.directory / "branches.c"
    source.write_text(source.read_text().replace("sink += 2;", "if (sink) sink += 2;"))
    GCC.build(program.directory, "branches.c")


def test_labels_and_weights_survive_a_program_started_by_hand(program):
    under_run(program.directory, program.path, 2, options=["--label", "a", "--set", "weight.a=10"])
    for by_hand in (1, 2, 3):
        program.run(2)
        under_run(program.directory, program.path, 2, options=["--label", "b"])
        assert program.lines("/")[WORK] == 10 + 2 * by_hand
    assert runs_by_label(program.directory) == {"a": 1, "b": 3, "default": 3}


@pytest.mark.parametrize("by_hand", [False, True], ids=["under run", "by hand"])
def test_a_run_onto_a_copy_is_imported_once(program, tmp_path, by_hand):
    under_run(program.directory, program.path, 2, options=["--label", "before"])
    run("cp", "-a", program.directory, tmp_path / "copy")
    env = {"GCOV_PREFIX": tmp_path / "copy", "GCOV_PREFIX_STRIP": 99}
    run(*([] if by_hand else [GCDAFS, "run", tmp_path / "copy", "--"]), program.path, 2, env=env)
    for _ in range(2):
        gcdafs("import", program.directory, tmp_path / "copy")
        assert runs_by_label(program.directory) == {"before": 1, "default": 1}
        assert runs_in(program) == 2


def test_commands_that_read_change_no_file(program, tmp_path):
    under_run(program.directory, program.path, 2)
    run("cp", "-a", program.directory, tmp_path / "copy")
    before = profiles(tmp_path)
    edit_and_rebuild(program)
    for directory in (program.directory, tmp_path / "copy"):
        for verb in ("status", "show", "log", "snapshots", "check"):
            gcdafs(verb, directory, status=None)
    assert profiles(tmp_path) == before


def test_run_says_when_it_removes_the_counts_of_an_earlier_build(program):
    program.run(2)
    edit_and_rebuild(program)
    result = under_run(program.directory, "true")
    assert profiles(program.directory) == {} and "removed 1 file" in result.stderr


@pytest.mark.parametrize("use", ["lcov -q -z -d .", "rm *.gcda", "tar cf all.tar *.gcda"])
def test_a_file_that_is_listed_after_a_rebuild_can_be_used(program, use):
    script = f'./branches; echo "int more(void) {{}}" >>branches.c; "$1" --coverage -c branches.c; {use}'
    result = shell_under_run(program.directory, script, GCC.cc, cwd=program.directory)
    assert all(line.startswith("gcdafs: ") for line in result.stderr.splitlines())


def test_a_file_that_is_moved_takes_its_counts_along(program):
    shell_under_run(program.directory, "./branches; ./branches; mv branches.gcda first; ./branches",
                    cwd=program.directory)
    assert (gcda.read(program.directory / "first").runs, runs_in(program)) == (2, 1)


def test_the_directories_of_a_prefix_are_there_at_once(program):
    script = 'GCOV_PREFIX="$PWD/one" ./branches; mv one two; tar cf - two | tar xOf - >seen'
    shell_under_run(program.directory, script, cwd=program.directory)
    assert gcda.read(program.directory / "seen").runs == 1
    assert not (program.directory / "one").exists()


def test_a_listing_shows_a_dump_without_the_engine(program):
    script = 'echo; read -r go; ./branches; ls *.gcno; find . -name "*.gcda"; echo *.gcda'
    with started_run(program.directory, "sh", "-c", script, cwd=program.directory) as process:
        with host_of(program.directory) as host:
            os.kill(host, signal.SIGSTOP)
            try:
                print(file=process.stdin, flush=True)
                listed = [process.stdout.readline() for _ in range(3)]
            finally:
                os.kill(host, signal.SIGCONT)
    assert listed == ["branches.gcno\n", "./branches.gcda\n", "branches.gcda\n"]
    assert runs_in(program) == 1


def test_a_reader_outside_the_command_sees_the_dumps_soon(program):
    with started_run(program.directory, "sh", "-c", '"$0"; echo; cat', program.path):
        eventually(lambda: program.gcda("/").stat().st_size > 0)
        assert runs_in(program) == 1


def test_a_removal_from_outside_the_command_resets(program):
    script = '"$0"; "$0"; echo; cat; "$0"'
    with started_run(program.directory, "sh", "-c", script, program.path) as process:
        program.gcda("/").unlink()
        process.communicate()
    assert runs_in(program) == 1


def test_commands_look_at_the_files_while_a_daemon_keeps_the_engine(program):
    read_end, write_end = os.pipe()
    shell_under_run(program.directory, 'exec 3<&0; "$1"; cat <&3 >/dev/null 2>&1 &', program.path,
                    stdin=read_end)
    with host_of(program.directory), open(read_end), open(write_end):
        program.run()
        assert runs_by_label(program.directory) == {"default": 2}
        program.run()
        under_run(program.directory, program.path, options=["--fresh"])
        assert runs_in(program) == 1


def test_writes_within_one_tick_of_the_clock_are_told_apart(as_root, tmp_path):
    script = """
        mkdir coarse; mount -t ramfs coarse coarse; cd coarse
        "$1" --coverage -c "$2"; "$1" --coverage branches.o -o a; "$1" --coverage -static branches.o -o b
        "$0" run . -- sh -c 'for i in $(seq 50); do GCDAFS_LABEL=a ./a; ./b; done'
        cp -a . ../copy"""
    run("unshare", "--mount", "sh", "-ec", script, GCDAFS, GCC.cc, PROGRAMS / "branches.c", cwd=tmp_path)
    assert gcda.read(tmp_path / "copy/branches.gcda").runs == 100
    assert runs_by_label(tmp_path / "copy") == {"a": 50, "default": 50}
