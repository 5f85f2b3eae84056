"""`gcdafs run` without a mount: in a build tree, with readers inside, and beside other runs."""

import os
import shutil

import pytest

from running import WORK, runs_in, shell_under_run, started_run, summary, under_run
from support import GCC, GCDAFS, PGO, PROGRAMS, gcdafs, gcdafs_json, lcov_report, profiles, run


def test_only_gcda_files_of_a_build_tree_are_touched(program):
    def others():
        return {path.name: path.stat().st_ctime_ns for path in program.directory.iterdir()
                if path.suffix != ".gcda" and path.name != ".gcdafs"}

    before = others()
    program.run(4)
    under_run(program.directory, program.path, 6)
    ours, report = profiles(program.directory), lcov_report(program.directory)
    assert others() == before

    run("lcov", "-q", "-z", "-d", program.directory)
    program.run(4)
    program.run(6)
    assert (ours, report) == (profiles(program.directory), lcov_report(program.directory))


def test_removing_the_files_between_runs_resets(program):
    under_run(program.directory, program.path)
    run("lcov", "-q", "-z", "-d", program.directory)
    under_run(program.directory, program.path)
    assert runs_in(program) == 1


@pytest.mark.parametrize("reset", ["lcov -q -z -d .", "rm *.gcda", "rm -f branches.gcda",
                                   "find . -name '*.gcda' -delete"])
def test_removing_the_files_inside_the_command_resets(program, reset):
    shell_under_run(program.directory, f"./branches; ./branches; {reset}; ./branches",
                    cwd=program.directory)
    assert runs_in(program) == 1


@pytest.mark.parametrize("reader, expected", [
    ("gcov-12 -t branches.c", "3:   13:"),
    ("lcov -q -c -d . -o -", "DA:13,3"),
    ("gcovr --csv", "branches.c,17,14"),
    ("test -f branches.gcda && echo found", "found"),
])
def test_readers_inside_the_command_see_every_dump(program, reader, expected):
    script = f"./branches 2; {reader}; ./branches 4; echo second; {reader}"
    result = shell_under_run(program.directory, script, cwd=program.directory)
    assert expected in result.stdout.split("second")[1]
    assert runs_in(program) == 2


@pytest.mark.parametrize("directory, option", [
    ("build", "-fprofile-use"), ("prof", "-fprofile-use"), ("prof", "-fprofile-use={}/prof")])
def test_a_pgo_build_inside_the_command_gets_its_profile(tmp_path, directory, option):
    program = GCC.build(tmp_path / "build", "branches.c", flags=PGO)
    script = './branches 1000; "$1" -O2 "$2" -Werror=missing-profile -c branches.c'
    shell_under_run(tmp_path / directory, script, GCC.cc, option.format(tmp_path),
                    cwd=program.directory)
    assert "-fprofile" not in run("nm", "branches.o", cwd=program.directory).stdout


def test_a_build_tree_that_the_compiler_knew_by_another_name(tmp_path):
    (tmp_path / "real").mkdir()
    link = tmp_path / "link"
    link.symlink_to("real")
    run(GCC.cc, "--coverage", PROGRAMS / "branches.c", "-o", link / "branches")
    under_run(link, link / "branches")
    assert list(profiles(tmp_path / "real")) == ["branches.gcda"]


def test_a_file_changed_meanwhile_replaces_the_earlier_counts(program):
    for _ in range(3):
        program.run()
    changed = (program.directory / "branches.gcda").read_bytes()
    program.run()
    with started_run(program.directory, "sh", "-c", '"$0"; echo; cat', program.path) as process:
        (program.directory / "branches.gcda").write_bytes(changed)
        messages = process.communicate()[1]
    assert runs_in(program) == 3 + 1
    assert "snapshot" in messages
    assert gcdafs_json("snapshots", program.directory)


def test_runs_at_once_share_an_engine_and_each_writes_out(program):
    with started_run(program.directory, "sh", "-c", '"$0"; echo; cat; "$0"', program.path) as first:
        assert summary(under_run(program.directory, program.path)) == (1, 1, 0, 0)
        assert runs_in(program) == 2
        gcdafs("snapshot", program.directory, "between")
        assert "2 runs, 1 object" in first.communicate()[1]
    assert runs_in(program) == 3


def test_runs_that_start_and_end_at_any_time(program):
    run("xargs", "-P", 6, "-L", 1, GCDAFS, "run", program.directory, "--strict", "--", program.path,
        input="2\n" * 18)
    assert runs_in(program) == 18


def test_nested_runs(program, tmp_path):
    script = '"$1" 2; "$2" run "$3" --label inner -- "$1" 2; "$2" run "$4" -- "$1" 2; "$1" 2'
    result = shell_under_run(tmp_path / "prof", script, program.path, GCDAFS, tmp_path / "prof",
                             tmp_path / "other")
    assert summary(result) == (3, 1, 0, 0)
    assert [program.lines(tmp_path / name)[WORK] for name in ("prof", "other")] == [3, 1]


def test_a_later_mount_has_the_labels(program, mounts):
    mount = mounts()
    under_run(mount, program.path, 2, options=["--label", "unit"])
    assert program.lines(mount.start() / ".labels/unit")[WORK] == 1


def test_a_rebuild_inside_the_command_starts_a_new_build(program, mount):
    script = ('./branches 2; sed -i "s/sink += 1;/sink += 1; sink++;/" branches.c; '
              '"$1" --coverage -c branches.c; '
              '"$1" --coverage branches.o -o branches; ./branches 4')
    shell_under_run(mount, script, GCC.cc, cwd=program.directory)
    builds = mount / ".builds" / program.gcda(mount).relative_to(mount)
    assert program.lines(mount)[f"{WORK} sink++;"] == 2
    assert len(os.listdir(builds)) == 2


def test_a_symlink_in_the_place_of_copied_notes_is_no_failure(program, tmp_path):
    prof = tmp_path / "prof"
    under_run(prof, program.path)
    top = prof / program.directory.parts[1]
    (tmp_path / "aside").mkdir()
    shell_under_run(prof, 'rm -r "$1"; ln -s "$2" "$1"', top, tmp_path / "aside")
    assert os.listdir(tmp_path / "aside") == []


def meson_project(source, build):
    (source / "meson.build").write_text(
        "project('p', 'c')\ntest('t', executable('p', 'branches.c'), args: '4')\n")
    run("meson", "setup", "-Db_coverage=true", build, source)
    run("ninja", "-C", build)

    def report():
        run("ninja", "-C", build, "coverage-text")
        return (build / "meson-logs/coverage.txt").read_text()

    return ("meson", "test", "-C", build), report, ("ninja", "-C", build, "clean-gcda")


def cmake_project(source, build):
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(p C)\ninclude(CTest)\n"
        "add_executable(p branches.c)\nadd_test(NAME t COMMAND p 4)\n")
    run("cmake", "-GNinja", "-DCMAKE_C_FLAGS=--coverage", "-S", source, "-B", build)
    run("ninja", "-C", build)

    def report():
        return run("ctest", "-T", "Coverage", cwd=build).stdout.split("Covered LOC")[1]

    return ("ctest", "--test-dir", build), report, ("lcov", "-q", "-z", "-d", build)


@pytest.mark.parametrize("project", [meson_project, cmake_project])
def test_a_build_systems_own_report_and_reset(project, tmp_path):
    shutil.copy(PROGRAMS / "branches.c", tmp_path)
    build = tmp_path / "build"
    test, report, reset = project(tmp_path, build)
    run(*test)
    native = profiles(build), report()
    assert "14" in native[1].split()  # lines that ran

    run(*reset)
    under_run(build, *test)
    run(*reset)
    assert summary(under_run(build, *test)) == (1, 1, 0, 0)
    assert (profiles(build), report()) == native
