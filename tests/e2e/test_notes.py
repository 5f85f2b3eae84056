"""Coverage tools run straight on views, and count the code that never ran."""

import shutil

import pytest

from support import COVERAGE, GCC, PROGRAMS, gcovr_report, lcov_report, profiles, run


@pytest.fixture
def project(program):
    """A program whose build directory also holds an object that is never linked."""
    shutil.copy2(PROGRAMS / "multiples.c", program.directory)
    run(GCC.cc, *COVERAGE, "-c", "multiples.c", cwd=program.directory)
    return program


def reports(directory, build):
    return (lcov_report(directory), lcov_report(directory, "--initial"),
            gcovr_report(directory, build, "--object-directory", build))


def test_reports_on_every_view_equal_those_of_the_build_tree(mount, project):
    for into in (mount, None):
        project.run(7, into=into)
    expected = reports(project.directory, project.directory)
    assert [len(report) for report in expected] == [1, 2, 2]
    assert reports(mount, project.directory) == expected
    snapshot = mount.snapshot("old")

    GCC.build(project.directory, "branches.c", flags=("-O1", "--coverage")).run(3, into=mount)
    assert reports(snapshot, project.directory) == expected


def test_gcov_works_on_snapshots_and_at_rest(mount, compiler, tmp_path):
    program = compiler.build(tmp_path / "build", "branches.c")
    program.run(7, into=mount)
    snapshot = mount.snapshot("kept")
    expected = {"on_even();": 4, "on_odd();": 3, "on_word();": 0}.items()
    assert program.lines(mount).items() >= expected
    mount.unmount()
    assert program.lines(mount).items() >= expected
    mount.start()
    (program.directory / "branches.gcno").unlink()
    assert program.lines(snapshot).items() >= expected


def test_notes_are_found_through_profile_dir(mount, compiler, tmp_path):
    build = tmp_path / "build"
    compiler.build(build, "branches.c", flags=(*COVERAGE, f"-fprofile-dir={mount}")).run(7)
    if compiler.name == "clang-14":  # whose names do not say where the object was compiled
        mount.command("set", f"notes={build}")
    [name] = profiles(mount)
    assert (mount / name).with_suffix(".gcno").read_bytes() == (build / "branches.gcno").read_bytes()


def test_status_names_the_directories_searched_for_notes(mount, project):
    project.run(into=mount)
    assert str(project.directory) in mount.command("status").stdout


def test_the_notes_setting_names_the_directory_to_search(mount, program, tmp_path):
    elsewhere = GCC.build(tmp_path / "elsewhere", "workloads.c")
    program.run(into=mount)
    notes = (elsewhere.directory / "workloads.gcno").read_bytes()
    assert notes not in profiles(mount, ".gcno").values()
    mount.command("set", f"notes={elsewhere.directory}")
    assert notes in profiles(mount, ".gcno").values()
