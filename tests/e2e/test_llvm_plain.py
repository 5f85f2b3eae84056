"""LLVM's profiles in a directory that is not mounted."""

import os
import shutil
import signal

import pytest

from llvm import IR, LLVM_19, RAW, raw_files, runs_of, train
from support import GCDAFS, gcdafs, gcdafs_json, run

PGO = runs_of("clang19-pgo")


def assert_holds(directory, *runs):
    """Both the index and a script that merges all raw files have each run once."""
    assert (LLVM_19.text(directory / "default.profdata") == LLVM_19.text(*raw_files(directory))
            == LLVM_19.text(*runs))


def copy_in(directory, *files):
    """As programs that the library cannot reach leave them."""
    return gcdafs("run", directory, "--", "cp", *files, directory)


def test_run_leaves_one_file_for_each_module(tmp_path):
    program = LLVM_19.build(tmp_path / "program", *IR, "-static")
    train(program, tmp_path / "alone/%p.profraw", 1, 2, 3, 4)
    prof = tmp_path / "prof"
    for pattern, arguments in (("%p.profraw", "1 2"), ("%m.profraw", "3"), ("%m.profraw", "4")):
        result = gcdafs("run", prof, "--", "sh", "-c", f'for n in {arguments}; do "$0" $n; done', program,
                        env={"LLVM_PROFILE_FILE": prof / pattern})
        assert "no dump arrived" not in result.stderr and len(raw_files(prof)) == 1
    assert_holds(prof, *raw_files(tmp_path / "alone"))
    assert gcdafs_json("show", prof)["runs"] == 4


def test_runs_at_rest_count_once_and_looking_changes_nothing(mount):
    shutil.copy(PGO[0], mount)
    mount.unmount()
    prof = mount.path
    assert_holds(prof, PGO[0])
    shutil.copy(PGO[1], prof)
    before = {path: path.read_bytes() for path in prof.glob("*.prof*")}
    assert gcdafs_json("show", prof)["runs"] == 2
    gcdafs("status", prof)
    assert before == {path: path.read_bytes() for path in prof.glob("*.prof*")}
    mount.command("snapshot", "two")
    assert len(raw_files(prof)) == 1
    assert_holds(prof, *PGO[:2])
    shutil.copy(PGO[2], prof)
    assert_holds(mount.start().path, *PGO)
    mount.unmount()

    mount.command("reset")
    assert os.listdir(prof) == [".gcdafs"]
    mount.command("restore", "two")
    assert_holds(prof, *PGO[:2])
    (prof / "default.profdata").unlink()
    gcdafs("run", prof, "--", "true")
    assert_holds(prof, *PGO[:2])
    raw_files(prof)[0].unlink()
    copy_in(prof, PGO[2])
    assert_holds(prof, PGO[2])


@pytest.mark.parametrize("calls", ["renameat,renameat2", "unlinkat", "write,pwrite64", "fsync,fdatasync"])
def test_a_kill_while_files_are_folded_in_loses_and_repeats_nothing(calls, tmp_path):
    """The engine runs in the command's own process, which is killed at each of these calls in turn."""
    copy_in(tmp_path / "start", PGO[0])
    for file in PGO[1:]:
        shutil.copy(file, tmp_path / "start")
    expected, kills = LLVM_19.text(*PGO), 0
    for number in (1, 2, 3, 4, 6, 9):
        prof = shutil.copytree(tmp_path / "start", tmp_path / str(number))
        result = run("strace", "-fo", tmp_path / "trace", f"-einject={calls}:signal=KILL:when={number}",
                     GCDAFS, "snapshot", prof, "cut", status=None, env={"LSAN_OPTIONS": "detect_leaks=0"})
        if result.returncode == 0:
            break
        assert result.returncode == -signal.SIGKILL
        kills += 1
        assert gcdafs_json("show", prof)["runs"] == 3
        gcdafs("run", prof, "--", "true")
        assert len(raw_files(prof)) == 1
        assert LLVM_19.text(prof / "default.profdata") == LLVM_19.text(*raw_files(prof)) == expected
    assert kills >= 2


def test_other_files_are_left_alone(tmp_path):
    prof = tmp_path / "prof"
    shutil.copytree(RAW / "clang19-pgo", prof / "fixtures")
    (tmp_path / "cut.profraw").write_bytes(PGO[1].read_bytes()[:500])
    shutil.copy(runs_of("clang19-temporal")[0], tmp_path / "temporal.profraw")
    stderr = copy_in(prof, PGO[0], tmp_path / "cut.profraw", tmp_path / "temporal.profraw").stderr
    assert "cut.profraw: cut short" in stderr and "temporal traces" in stderr
    assert sorted(os.listdir(prof / "fixtures")) == sorted(os.listdir(RAW / "clang19-pgo"))
    for name in ("cut.profraw", "temporal.profraw"):
        assert (prof / name).read_bytes() == (tmp_path / name).read_bytes()
    assert LLVM_19.text(prof / "default.profdata") == LLVM_19.text(PGO[0])

    LLVM_19.merge(prof / "default.profdata", PGO[2])
    assert "remove it" in copy_in(prof, PGO[1]).stderr
    assert LLVM_19.text(prof / "default.profdata") == LLVM_19.text(PGO[2])


def test_a_file_that_is_still_open_waits(tmp_path):
    prof = tmp_path / "prof"
    copy_in(prof, PGO[0])
    with open(prof / "open.profraw", "ab", buffering=0) as file:
        file.write(PGO[1].read_bytes())
        gcdafs("run", prof, "--", "true")
        file.write(PGO[2].read_bytes())
    gcdafs("run", prof, "--", "true")
    assert_holds(prof, *PGO)


def test_a_merged_or_copied_directory_goes_on(tmp_path):
    gcdafs("merge", "-o", tmp_path / "prof", PGO[0])
    copy_in(tmp_path / "prof", PGO[1])
    assert_holds(tmp_path / "prof", *PGO[:2])
    shutil.copytree(tmp_path / "prof", tmp_path / "copy")
    copy_in(tmp_path / "copy", PGO[2])
    assert_holds(tmp_path / "copy", *PGO)


def test_show_diff_and_check_name_functions():
    one, two, _ = runs_of("clang19-cov")
    hottest = gcdafs_json("show", one)["hottest_functions"]
    assert {row["function"]: row["calls"] for row in hottest}["twice"] == 900
    stdout = gcdafs("diff", one, two, status=1).stdout
    assert "square" in stdout and "negate" in stdout and "ident" not in stdout
    gcdafs("diff", one, one)
    assert "square x100" in gcdafs("show", PGO[0]).stdout
    assert "Overlap: 100.0%" in gcdafs("diff", RAW / "clang14-cov", RAW / "clang19-cov", status=1).stdout
    assert "sample::main" in gcdafs("show", RAW / "rustc1.95-cov").stdout
    gcdafs("check", RAW / "clang19-shared")


def test_two_kinds_of_instrumentation_are_kept_apart(tmp_path):
    prof = tmp_path / "prof"
    copy_in(prof, PGO[0])
    front_end = runs_of("clang19-cov")[0]
    assert "only the kind of instrumentation that ran last" in copy_in(prof, front_end).stderr
    assert LLVM_19.text(prof / "default.profdata") == LLVM_19.text(front_end)
    assert "mixed-instrumentation" in gcdafs("check", prof, status=1).stdout
