"""The work that `run` leaves out, and what it must still notice."""

import os
import re

import pytest

from running import WORK, runs_by_label, under_run
from support import GCC, GCDAFS, eventually, gcdafs, profiles, run


def counts_opened(directory, *command):
    """The .gcda files that any process of a `run` opens."""
    trace = run("strace", "-fe", "trace=open,openat,openat2", GCDAFS, "run", directory, "--", *command,
                env={"LSAN_OPTIONS": "detect_leaks=0"}).stderr  # which cannot work under strace
    return set(re.findall(r'(\w+)\.gcda"', trace))


def test_only_the_files_of_objects_that_run_are_opened(tmp_path):
    one, other = (GCC.build(tmp_path / name, f"{name}.c") for name in ("branches", "habits"))

    def opened_after_both_ran():
        under_run(tmp_path, "sh", "-c", '"$0" 2; "$1" often 1', one.path, other.path)
        return counts_opened(tmp_path, one.path, 2)

    # A command that pauses has its files written early, and those are read once more.
    eventually(lambda: opened_after_both_ran() == {"branches"})


def test_a_file_that_grows_and_keeps_its_size_and_time_is_taken_in(program):
    under_run(program.directory, program.path, 2, options=["--label", "unit"])
    written = program.gcda("/").stat()
    program.run(2)
    os.utime(program.gcda("/"), ns=(written.st_atime_ns, written.st_mtime_ns))
    assert program.gcda("/").stat().st_size == written.st_size
    assert runs_by_label(program.directory) == {"unit": 1, "default": 1}


def test_a_snapshot_keeps_its_counts_while_later_runs_add_theirs(program):
    for number in range(4):
        under_run(program.directory, program.path, 2)
        if number == 1:
            gcdafs("snapshot", program.directory, "two")
    assert program.lines("/")[WORK] == 4
    gcdafs("restore", program.directory, "two")
    assert program.lines("/")[WORK] == 2
    gcdafs("verify", program.directory)


@pytest.mark.threads
def test_large_notes_come_back_from_the_journal(tmp_path, mount):
    (tmp_path / "wide.c").write_text(
        "int main(int count, char **words) {\n"
        + "".join(f"if (count == {-number}) return 1;\n" for number in range(4000)) + "}\n")
    program = GCC.build(tmp_path, "wide.c")
    notes = (tmp_path / "wide.gcno").read_bytes()
    assert len(notes) > 256 << 10
    program.run(into=mount)
    assert list(profiles(mount, ".gcno").values()) == [notes]
    mount.kill()
    (tmp_path / "wide.gcno").unlink()
    mount.start()
    assert list(profiles(mount, ".gcno").values()) == [notes]
    mount.command("verify")


def test_stand_ins_are_made_only_while_something_may_look_for_them(program, tmp_path):
    def changes_build_tree(*command):
        os.utime(program.directory, (0, 0))
        under_run(tmp_path / "prof", *command, cwd=program.directory)
        return program.directory.stat().st_mtime != 0

    assert not changes_build_tree("./branches", 2)
    assert not changes_build_tree("sh", "-c", "exec ./branches 2")
    assert changes_build_tree("sh", "-c", "./branches 2; test -s branches.gcda")
    assert changes_build_tree("sh", "-c", '"$0" run "$1" -- ./branches 2; test -s branches.gcda',
                              GCDAFS, tmp_path / "prof")
    assert program.lines(tmp_path / "prof")[WORK] == 4
