"""The library and the label stay with the process tree, and no program sees them added."""

import signal

import pytest

from running import runs_by_label, same_as_plain, under_run
from support import GCC, run

WAYS = ("execve execvpe execle fexecve execveat execv execvp execl execlp vfork posix_spawn "
        "posix_spawnp system popen").split()
EACH_WAY = f'for how in {" ".join(WAYS)}; do "$0" $how "$@"; done'


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    return GCC.build(tmp_path_factory.mktemp("starter"), "starter.c", flags=()).path


@pytest.fixture
def printer(tmp_path):
    return GCC.build(tmp_path, "printer.c")


@pytest.mark.parametrize("variables", [
    [], ["A=1", "LD_PRELOAD=libm.so.6", "ASAN_OPTIONS=detect_leaks=0", "Z="],
    ["LD_PRELOAD=", "ASAN_OPTIONS="], [f"V{number}={'x' * 50}" for number in range(1000)],
], ids=["none", "own preload", "empty values", "many"])
def test_a_child_sees_the_environment_it_was_given_and_keeps_the_label(starter, printer, variables):
    result = same_as_plain(printer, "sh", "-c", EACH_WAY, starter, printer.path, *variables)
    assert result.stdout.count(f"status {3 << 8}, environment kept") == len(WAYS)
    assert runs_by_label(printer.directory) == {"given": len(WAYS)}


def test_a_child_can_be_given_another_label(starter, printer):
    same_as_plain(printer, "sh", "-c", EACH_WAY, starter, printer.path, "GCDAFS_LABEL=own")
    assert runs_by_label(printer.directory) == {"own": len(WAYS)}


def test_the_command_sees_only_its_label_added(tmp_path):
    alone = run("env").stdout.splitlines()
    assert under_run(tmp_path, "env").stdout.splitlines() == alone
    labelled = under_run(tmp_path, "env", options=["--label", "x"]).stdout.splitlines()
    assert labelled == [*alone, "GCDAFS_LABEL=x"]


def test_programs_that_fail_to_start_or_are_killed_end_as_ever(starter, tmp_path):
    scripts = {"no-line": "exit 4", "bad-line": "#!/missing", "killed": "#!/bin/sh\nkill -INT $$"}
    for name, text in scripts.items():
        (tmp_path / name).write_text(text + "\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "closed").touch()
    command = ("sh", "-c", f'for path; do (set -- "$path"; {EACH_WAY}); done 2>&1', starter,
               *(tmp_path / name for name in (*scripts, "closed", "missing", ".")))
    alone = run(*command).stdout
    assert f"status {signal.SIGINT:d}," in alone
    assert under_run(tmp_path / "prof", *command).stdout == alone


def test_the_shell_of_system_has_the_signal_settings_that_libc_gives_it(starter, tmp_path):
    command = ("env", "--ignore-signal=QUIT", "--block-signal=USR1", starter, "system",
               "kill -INT $PPID; exec grep -E 'Sig(Blk|Ign)' /proc/self/status")
    assert under_run(tmp_path, *command).stdout == run(*command).stdout


def test_a_thread_that_is_cancelled_in_system_leaves_nothing_behind(starter, tmp_path):
    command = (starter, "cancel", "kill -USR1 $PPID; exec sleep 100")
    assert under_run(tmp_path, *command).stdout == run(*command).stdout == "no child, SIGINT heeded\n"


@pytest.mark.parametrize("harness", [
    "env -i", "env -u GCDAFS_LABEL", "busybox env",
    """/usr/bin/python3 -Sc 'import subprocess as s, sys; s.run(sys.argv[1], env={})'""",
    """perl -e '%ENV = (LD_PRELOAD => "libm.so.6"); system @ARGV'""",
    """bash -c 'unset GCDAFS_LABEL; export LD_PRELOAD=; "$0"; :'""",
    """make -sf /dev/null --eval '.PHONY: ./branches' --eval './branches:; @./$@'""",
], ids=lambda harness: harness[:16])
def test_the_label_passes_through_a_harness(program, harness):
    same_as_plain(program, "sh", "-c", f"{harness} ./branches")
    assert runs_by_label(program.directory) == {"given": 1}
