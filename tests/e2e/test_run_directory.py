"""Where DIR may lie, what `run` is told about it, and what the command may do to it."""

import os

import pytest

import gcda
from installing import isolated
from running import WORK, runs_by_label, runs_in, shell_under_run, summary, under_run
from support import GCC, GCDAFS, PROGRAMS, gcdafs, lcov_report, run


def test_settings_hold_from_the_first_run_on(program, tmp_path):
    (tmp_path / "settings.ini").write_text("[*]\nweight.unit = 5\n")
    for options, count in ((["--set", "weight.unit=3", "--set", "build=oldest"], 3), ([], 6),
                           (["--config", tmp_path / "settings.ini"], 15)):
        result = under_run(program.directory, "sh", "-c", "./branches 2; cp branches.gcda seen",
                           options=["--label", "unit", *options], cwd=program.directory)
        assert program.lines("/")[WORK] == count, result.stderr
        assert gcda.read(program.directory / "seen") == gcda.read(program.gcda("/"))
    under_run(program.directory, "true", options=["--policy", "peak"])
    assert runs_in(program) == 1 and "oldest" in gcdafs("set", program.directory).stdout


@pytest.mark.parametrize("options, cause", [
    (["--policy", "most"], "most"), (["--set", "colour=red"], "colour"),
    (["--set", "weight.a=-1"], "-1"), (["--config", "missing.ini"], "missing.ini")])
def test_a_wrong_setting_starts_nothing(tmp_path, options, cause):
    assert cause in under_run("prof", "touch", "ran", options=options, cwd=tmp_path, status=2).stderr
    assert os.listdir(tmp_path) == []


def test_a_store_elsewhere_outlives_the_directory(program, tmp_path):
    options = ["--store", tmp_path / "store", "--label", "unit"]
    under_run(tmp_path / "prof", program.path, 2, options=options)
    gcdafs("snapshot", tmp_path / "prof", "kept")
    shell_under_run(tmp_path / "prof", 'rm -r "$2"; "$1" 4', program.path, tmp_path / "prof",
                    options=options)
    assert (tmp_path / "prof/.gcdafs").resolve() == tmp_path / "store"
    assert program.lines(tmp_path / "prof")[WORK] == 2
    assert "kept" in gcdafs("snapshots", tmp_path / "prof").stdout


@pytest.mark.parametrize("clean", [
    "rm -rf build", "rm -rf build/*", "git clean -qxfd", "mv build old", "busybox rm -rf build",
    "find build -mindepth 1 -delete", "cmake -E rm -rf build",
    """/usr/bin/python3 -Sc 'import shutil; shutil.rmtree("build")'"""], ids=lambda clean: clean[:20])
def test_a_command_that_cleans_the_directory(program, tmp_path, clean):
    run("git", "init", "-q", tmp_path)
    script = (f'build/branches 8; {clean}; mkdir -p build; cd build; cp "$2" .; '
              '"$1" --coverage branches.c -o branches; GCDAFS_LABEL=after ./branches 2')
    shell_under_run("build", script, GCC.cc, PROGRAMS / "branches.c", cwd=tmp_path,
                    options=["--strict", "--set", "weight.after=3"])
    assert program.lines("/")[WORK] == 3
    assert runs_by_label(program.directory) == {"after": 1}


def test_a_directory_that_the_command_removes_stays_removed(program):
    result = shell_under_run(program.directory, '"$1"; rm -r "$2"', program.path, program.directory,
                             options=["--label", "unit"])
    assert not program.directory.exists() and "labels" in result.stderr


def test_the_projects_own_clean_resets_a_directory_elsewhere(program, tmp_path):
    shell_under_run(tmp_path / "prof", "./branches 8; rm *.gcda; ./branches 2", cwd=program.directory)
    assert program.lines(tmp_path / "prof")[WORK] == 1


def test_a_program_that_came_and_went_leaves_nothing_that_stops_lcov(program, tmp_path):
    script = ('for n in 1 2 3; do mkdir ../$n; "$1" --coverage branches.c -o ../$n/t; '
              "./branches; ../$n/t; rm -r ../$n; done")
    shell_under_run(program.directory, script, GCC.cc, cwd=program.directory)
    assert list(lcov_report(program.directory)) == [str(program.directory / "branches.c")]


def test_a_directory_in_a_mount(program, mount):
    for name, rounds, options in (("a", 2, []), ("b", 8, []), ("b", 4, ["--fresh"])):
        result = under_run(mount / name, program.path, rounds, options=["--label", name, *options])
        assert summary(result) == (1, 1, 0, 0)
    mount.unmount()
    mount.start()
    assert [program.lines(mount / f".labels/{name}/{name}")[WORK] for name in "ab"] == [1, 2]


def test_a_directory_inside_another(program, tmp_path):
    under_run(program.directory, program.path, options=["--label", "inner"])
    under_run(tmp_path, program.path, options=["--label", "outer"])
    assert runs_in(program) == 2
    assert runs_by_label(program.directory) == {"inner": 1, "default": 1}
    assert runs_by_label(tmp_path) == {"outer": 1, "default": 1}
    under_run(tmp_path, program.path, options=["--fresh"])
    assert runs_in(program) == 1
    shell_under_run(tmp_path, '"$1"; "$2" run "$3" -- "$1"; "$1"', program.path, GCDAFS,
                    program.directory)
    assert runs_in(program) == 4


def test_a_subdirectory_that_the_compiler_knew_by_a_link(tmp_path):
    (tmp_path / "debug").mkdir()
    (tmp_path / "current").symlink_to("debug")
    run(GCC.cc, "--coverage", PROGRAMS / "branches.c", "-o", tmp_path / "current/branches")
    for _ in range(2):
        under_run(tmp_path, tmp_path / "current/branches", options=["--strict"])
    assert gcda.read(tmp_path / "debug/branches.gcda").runs == 2


def test_parallel_runs_on_overlayfs_are_all_kept(as_root, tmp_path):
    script = """
        mkdir lower upper work top
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work top top
        "$1" --coverage "$2" -o top/branches
        seq 600 | "$0" run top --strict -- xargs -P 8 -n 1 top/branches"""
    result = run("unshare", "--mount", "sh", "-ec", script, GCDAFS, GCC.cc, PROGRAMS / "branches.c",
                 cwd=tmp_path)
    assert summary(result) == (600, 1, 0, 0)
    profile = gcda.read(tmp_path / "upper/branches.gcda")
    assert (profile.runs, profile.sum_max) == (600, sum(range(601)))


def test_a_directory_that_is_read_only(as_root, program):
    under_run(program.directory, program.path, options=["--label", "unit"])
    gcdafs("snapshot", program.directory, "kept")
    read_only = isolated(f"mount --bind -o ro {program.directory} {program.directory}")
    for verb, view, *rest in (("status", ""), ("snapshots", ""), ("log", ""), ("show", "@kept"),
                              ("show", "/.labels/unit"), ("which", "", "main"), ("check", "")):
        command = (GCDAFS, verb, f"{program.directory}{view}", *rest)
        found, expected = run(*read_only, *command), run(*command)
        assert verb == "status" or found.stdout == expected.stdout
    refused = run(*read_only, GCDAFS, "run", program.directory, "--", "true", status=125)
    assert "Read-only" in refused.stderr
