"""Reports stay true in build trees as people have them: recursive, cleaned, moved and cached."""

import shutil
import time

import pytest

import gcda
from support import COVERAGE, GCC, PROGRAMS, eventually, gcdafs, gcdafs_json, profiles, run

LIMIT = """#include <vector>
int main(int count, char **) {
    std::vector<int> items(count);
    if (items.size() > %d)
        return 0; // above
    return 0;
}
"""


def notes_in(view):
    return sorted(path.rsplit("/", 1)[-1] for path in profiles(view, ".gcno"))


def compile_only(directory, compiler=GCC):
    directory.mkdir(parents=True, exist_ok=True)
    run(compiler.cc, *COVERAGE, "-c", PROGRAMS / "multiples.c", cwd=directory)


@pytest.mark.parametrize("mark", ["Makefile", "config.status", "CMakeCache.txt"])
def test_a_directory_of_a_recursive_build_in_which_nothing_ran_counts(mount, each_runtime, tmp_path,
                                                                     mark):
    top = tmp_path / "project/build"
    program = each_runtime.build(top / "tests", "branches.c")
    compile_only(top / "library", each_runtime)
    compile_only(tmp_path / "project/other-build", each_runtime)
    for path in (top / mark, top / "Makefile", top / "tests/Makefile"):
        path.touch()
    if mark != "Makefile":
        (tmp_path / "project/Makefile").touch()
    program.run(into=mount)
    assert notes_in(mount) == ["branches.gcno", "multiples.gcno"]


@pytest.mark.parametrize("stripped", [0, 2])
def test_a_report_on_one_of_several_prefixes_has_all_the_code(mount, program, stripped):
    compile_only(program.directory)
    other = GCC.build(program.directory, "workloads.c")
    for runner, name in ((program, "unit"), (other, "system")):
        runner.run(into=mount / name, env={"GCOV_PREFIX_STRIP": stripped}, status=None)
    for view in (mount.snapshot("both"), mount):
        for name in ("unit", "system"):
            assert notes_in(view / name) == ["branches.gcno", "multiples.gcno", "workloads.gcno"]


def test_a_prefix_per_process_does_not_multiply_the_notes(mount, program):
    for _ in range(12):
        program.run(into=mount / "%p")
    compile_only(program.directory)
    assert notes_in(mount).count("multiples.gcno") == 1


@pytest.mark.parametrize("stripped", [0, 2])
def test_a_report_on_one_of_many_prefixes_has_all_the_code(mount, program, stripped):
    def sources(directory):
        gcdafs("report", directory, "--lcov", program.directory / "out.info")
        return sorted(line.removeprefix("SF:") for line in (program.directory / "out.info").read_text().split()
                      if line.startswith("SF:"))

    other = GCC.build(program.directory, "workloads.c")
    other.run(into=mount / "system", env={"GCOV_PREFIX_STRIP": stripped}, status=None)
    for number in range(12):
        program.run(into=mount / "unit" / str(number), env={"GCOV_PREFIX_STRIP": stripped})
    run(GCC.cc, *COVERAGE, "-c", shutil.copy(PROGRAMS / "multiples.c", program.directory), cwd=program.directory)
    for part in ("", "system", "unit", "unit/3", "unit/11"):
        assert sources(mount / part) == ["branches.c", "multiples.c", "workloads.c"]
    assert gcdafs_json("show", mount / "unit/3")["objects_reached"] == 1


def test_a_moved_tree_is_searched_where_it_is(mount, tmp_path):
    build = tmp_path / "build"
    compile_only(build / "library")
    (build / "objects").mkdir()
    shutil.copy2(PROGRAMS / "branches.c", build)
    run(GCC.cc, *COVERAGE, "branches.c", "-o", "objects/branches", cwd=build)
    moved = build.rename(tmp_path / "moved")
    run(moved / "objects/branches",
        env={"GCOV_PREFIX": mount, "GCOV_PREFIX_STRIP": len(build.parts) - 1})
    assert notes_in(mount) == ["branches.gcno", "multiples.gcno"]


def test_counts_do_not_add_over_an_edit_inside_the_mount(mount):
    source = mount / "limit.cc"
    for limit in (0, 9):
        source.write_text(LIMIT % limit)
        run("g++-12", *COVERAGE, source, "-o", "limit", cwd=mount)
        run(mount / "limit")
    assert gcda.read(mount / "limit.gcda").runs == 1


def test_cleaning_one_of_two_trees_keeps_its_code_that_never_ran(mount, program, tmp_path):
    compile_only(program.directory)
    program.run(into=mount)
    GCC.build(tmp_path / "other", "workloads.c").run(into=mount, status=None)
    before = notes_in(mount.snapshot("before"))
    shutil.rmtree(program.directory)
    assert notes_in(mount.snapshot("after")) == before


def test_code_that_never_ran_is_found_before_anyone_asks(mount, program):
    compile_only(program.directory)
    program.run(into=mount)
    eventually(program.gcda(mount, "multiples").with_suffix(".gcno").exists)
    shutil.rmtree(program.directory)
    assert notes_in(mount) == ["branches.gcno", "multiples.gcno"]


@pytest.mark.parametrize("noticed", [False, True])
def test_a_deleted_object_leaves_the_view_with_its_counts(mount, program, noticed):
    GCC.build(program.directory, "workloads.c").run(into=mount, status=None)
    (program.directory / "workloads.gcno").unlink()
    if noticed:
        mount.status()
    mount.command("reset")
    program.run(into=mount)
    assert notes_in(mount) == ["branches.gcno"]


def test_notes_that_come_back_from_a_cache_find_their_counts(mount, program):
    notes = program.directory / "branches.gcno"
    cached = notes.read_bytes()
    GCC.build(program.directory, "branches.c", flags=("-O1", "--coverage"), name="other")
    program.run(7, into=mount)
    notes.write_bytes(cached)
    program.run(7, into=mount)
    assert program.lines(mount)["on_even();"] == 8


def test_system_headers_do_not_vouch_for_a_source_that_is_gone(mount, tmp_path):
    for limit in (0, 9):
        source = tmp_path / "limit.cc"
        source.write_text(LIMIT % limit)
        run("g++-12", *COVERAGE, source, "-o", "limit", cwd=tmp_path)
        source.unlink()
        run(tmp_path / "limit", env={"GCOV_PREFIX": mount})
    source.write_text(LIMIT % 9)
    [name] = profiles(mount)
    report = run("gcov-12", "-t", mount / name).stdout
    assert "#####" in next(line for line in report.splitlines() if "// above" in line)


def test_a_build_directory_that_becomes_a_link_into_the_mount_does_not_stall_it(mounts, program):
    mount = mounts()
    mount.patience = 10
    program.run(into=mount.start())
    shutil.move(program.directory, mount / "moved")
    program.directory.symlink_to(mount / "moved")
    assert mount.status()["objects"] == 1


def test_a_slow_rm_r_is_not_undone_by_the_search_for_notes(mount, program):
    for number in range(4):
        compile_only(program.directory / str(number))
    program.run(into=mount)
    mount.status()
    top = program.gcda(mount).parent
    for number in range(4):
        shutil.rmtree(top / str(number))
        time.sleep(0.75)  # together, longer than a search is trusted
    assert notes_in(mount) == ["branches.gcno"]
