"""The commands in the manual, run as they are printed, and the helpers that they use."""

import os
import re
import shutil

import pytest

from installing import BUILD_FILES, Project, job_script, recipe, recipe_blocks
from llvm import LLVM_19
from manual import DOCS
from serving import build_server
from skipping import require
from support import GCC, gcdafs_json


@pytest.fixture
def project(tmp_path, prefix):
    return Project(tmp_path / "calc", prefix)


def callers(profile, function):
    return {row["label"]: row["count"] for row in gcdafs_json("which", profile, function)["labels"]}


def functions_hit(trace):
    record, = (part for part in trace.read_text().split("SF:") if part.split("\n")[0].endswith("calc.c"))
    return {name for count, name in re.findall(r"FNDA:(\d+),(\w+)", record) if int(count)}


def is_printed_in(page, output):
    """Whether the page's first example of output has only lines that the output has, but for spacing."""
    example = re.search(r"\n\n((?:    .*\n)+)", (DOCS / page).read_text())[1]
    return all(line.split() in map(str.split, output.splitlines()) for line in example.splitlines())


def test_coverage_then_other_reports(project):
    assert is_printed_in("coverage.md", project.follow("Coverage of an existing build", "coverage.md").stdout)
    assert (project / "coverage/index.html").exists()

    assert "test_" not in project.follow("Choose what to report", "coverage.md").stdout
    assert functions_hit(project / "coverage.info") == {"twice", "negate"}

    project.follow("With lcov", "coverage.md")
    assert functions_hit(project / "calc.info") == {"twice", "negate"}
    assert "66.7" in next((project / "html").rglob("calc.c.gcov.html")).read_text()

    project.follow("With gcovr", "coverage.md")
    assert "66.7" in next((project / "html").glob("index.calc.c*.html")).read_text()


def test_labels_by_hand(project):
    output = project.follow("Coverage per test, and reruns after an edit", "per-test.md").stdout
    assert re.search(r"2/6 .* calc\.c", output) and output.split()[-2:] == ["1", "negate"]

    project.commit()
    assert "\n    2  negate\n" in project.follow("Use", "../README.md").stdout
    assert callers(project.path, "negate") == {"negate": 2}


def test_make_then_a_snapshot(project):
    assert "test_negate" in project.follow("make", "per-test.md").stdout.splitlines()[-1]
    assert callers(project.path, "twice") == {"test_twice": 1}

    project.follow("Snapshots, and undoing a loss", "snapshots.md")
    assert callers(project.path, "twice") == {"test_twice": 1}


def test_mounting(project, mounts):
    assert re.search(r"4/6 .* calc\.c", project.follow("Mounting", "mount.md").stdout)

    project.follow("lcov and gcovr for one test", "mount.md")
    assert functions_hit(project / "negate.info") == {"negate"}
    assert "33.3" in next((project / "html").rglob("calc.c.gcov.html")).read_text()
    assert "33.3" in next((project / "html").glob("gcovr.calc.c*.html")).read_text()


def test_automake(project):
    (project / "configure.ac").write_text("AC_INIT([calc], [1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\n"
                                          "AC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
    assert project.follow("automake", "per-test.md").stdout.split()[-2:] == ["1", "test_negate"]
    assert callers(project.path, "twice") == {"test_twice": 1}


def test_cmake(project):
    assert "Calc.Negate" in project.follow("CMake and CTest", "per-test.md").stdout.splitlines()[-1]
    assert callers(project / "build", "twice") == {"twice": 1, "Calc.Twice": 1}
    assert gcdafs_json("status", project / "build")["labels"] == 3


def test_cmake_reruns_what_an_edit_touched(project):
    project.follow("CMake and CTest", "per-test.md")
    source = project / "calc.c"
    source.write_text(source.read_text().replace("2 * number", "number +\nnumber + 0 * negate(1)"))
    ran = re.findall(r"Test +#\d+: (\S+)", project.follow("Rerun what an edit touched", "per-test.md").stdout)
    assert sorted(ran) == ["Calc.Twice", "twice"]
    assert callers(project / "build", "negate") == {"twice": 1, "Calc.Twice": 1, "Calc.Negate": 1}
    assert "Passed" not in project.follow("Rerun what an edit touched", "per-test.md").stdout


def test_cmake_module_leaves_the_tests_as_they_are(project):
    (project / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.19)
        project(odd NONE)
        enable_testing()
        add_subdirectory(sub)
        find_package(gcdafs REQUIRED)
        gcdafs_label_tests()
        gcdafs_label_tests()
    """)
    (project / "sub").mkdir()
    (project / "sub/show").write_text('printf "<%s>" "$GCDAFS_LABEL" "$OTHER" "$@" >>../seen; echo >>../seen')
    (project / "sub/CMakeLists.txt").write_text(r"""
        set(show sh ${CMAKE_CURRENT_SOURCE_DIR}/show)
        add_test(NAME "a b;c/[0]" COMMAND ${show} "" "x;y" "\${z}" "q\"\\" "]]")
        add_test(NAME env COMMAND ${show})
        add_test(NAME own COMMAND ${show})
        set_tests_properties(env PROPERTIES ENVIRONMENT OTHER=kept)
        set_tests_properties(own PROPERTIES ENVIRONMENT GCDAFS_LABEL=chosen)
    """)
    project.shell("cmake -B build; ctest --test-dir build; ctest --test-dir build/sub")
    assert (project / "build/seen").read_text().splitlines() == 2 * [
        '<a b;c/[0]><><><x;y><${z}><q"\\><]]>', "<env><kept>", "<chosen><>"]


def test_meson(project):
    assert project.follow("meson", "per-test.md").stdout.split()[-2:] == ["1", "negate"]
    assert callers(project / "build", "twice") == {"twice": 1}


def test_meson_wrapper_tells_similar_tests_apart(project):
    (project / "show").write_text(f'#!/bin/sh\necho "$GCDAFS_LABEL|$MODE|$*" >>{project / "seen"}\n')
    (project / "show").chmod(0o755)
    (project / "meson.build").write_text("""
        project('odd')
        show = find_program('show')
        test('bare', show)
        test('with words', show, args: ['a', 'b'])
        test('fast', show, env: ['MODE=fast'])
        test('faster', show, env: ['MODE=faster'])
        test('elsewhere', show, workdir: '/')
        test('own', show, env: ['GCDAFS_LABEL=chosen'])
        test('same', show, args: 'one', suite: 'x')
        test('same', show, args: 'two', suite: 'y')
    """)
    project.shell("meson setup build\n"
                  "GCDAFS_LABEL=all meson test -C build --wrapper gcdafs-meson-label --test-args more")
    assert sorted((project / "seen").read_text().splitlines()) == [
        "bare||more", "chosen||more", "elsewhere||more", "faster|faster|more", "fast|fast|more",
        "odd:x:same||one more", "odd:y:same||two more", "with words||a b more"]
    outside = project.shell("gcdafs-meson-label sh -c 'exit 7'", status=7)
    assert "not a test that 'meson test' started" in outside.stderr


AFFECTED = "Only the affected tests"
# The recipe with the build file, how a test that has passed shows, and those that call twice().
RUNNERS = {"CTest": ("CMake and CTest", "cmake", r"Test +#\d+: (\S+) .*Passed", {"twice", "Calc.Twice"}),
           "meson": ("meson", "meson", r"\d/\d (\w+) +OK", {"twice"}),
           "GoogleTest": ("make", "make", r"OK \] (\S+)", {"Calc.Twice"})}


@pytest.mark.parametrize("runner", RUNNERS)
def test_only_the_affected_tests(project, runner, tmp_path):
    title, language, passed, callers_of_twice = RUNNERS[runner]
    collect, select = (text for _, text in recipe_blocks(AFFECTED if runner == "CTest" else f"With {runner}",
                                                         "affected.md"))
    (project / BUILD_FILES[language]).write_text(recipe(title, "per-test.md")[language])
    project.commit()
    every_test = set(re.findall(passed, project.shell(collect).stdout))
    if runner == "CTest":  # As in CI, the change comes in another checkout, and the profile from a cache.
        project.shell("git clone . ../clone; tar c prof | tar x -C ../clone")
        shutil.rmtree(project.path)
        project.path = tmp_path / "clone"

    project.shell("sed -i 's/2 \\* number/number + number/' calc.c")
    assert set(re.findall(passed, project.shell(select).stdout)) == callers_of_twice < every_test
    if runner == "meson":
        project.shell("""echo "test('new', find_program('true'))" >>meson.build""")
        assert set(re.findall(passed, project.shell(select).stdout)) == {"new", *every_test}
    if runner == "CTest":
        assert set(re.findall(passed, project.shell("rm -r prof\n" + select).stdout)) == every_test


@pytest.mark.parametrize("service", ["GitHub Actions", "GitLab CI"])
def test_the_pipelines_have_the_commands_that_are_tested(service):
    assert [job_script(f"In {service}", job, "affected.md") for job in ("collect", "affected")] == [
        text for _, text in recipe_blocks(AFFECTED, "affected.md")]


GATE = ("A gate for pull requests", "gate.md")


def test_the_gate_wants_tests_for_changed_lines(project):
    project.commit()
    source = project / "calc.c"
    source.write_text(source.read_text().replace("    return -number;", "    if (number == 0)\n        return 0;\n"
                                                 "    return -number;"))
    result = project.follow(*GATE, status=4)
    assert "1 of 2 changed lines" in result.stderr and re.search(r"calc\.c +11\n", result.stdout)
    assert is_printed_in("gate.md", result.stdout + result.stderr)
    pattern = re.search(r"coverage: '/(.*)/'", recipe("In GitLab CI", "gate.md")["yaml"])[1]
    assert re.findall(pattern, result.stdout, re.M) == ["62.5"]
    assert 'lines-covered="5"' in (project / "coverage.xml").read_text()
    assert (project / "coverage/index.html").exists()

    (project / "test_negate.c").write_text('#include "calc.h"\nint main(void) { return negate(0) + negate(1) + 1; }\n')
    assert re.search(r"2/2 100.0% .* total of the patch", project.follow(*GATE).stdout)


@pytest.mark.parametrize("service", ["GitHub Actions", "GitLab CI"])
def test_the_pipelines_have_the_gate_that_is_tested(service):
    assert job_script(f"In {service}", "coverage", "gate.md") == recipe(*GATE)["sh"]


def test_a_server(project):
    build_server(GCC, project / "build")
    scripts = {"start-server": "exec build/server serve <>requests 1<>answers",
               "test-login": "exec <answers; read -r ready; echo 4 >requests; read -r done",
               "test-search": "echo 8 >requests; read -r pid <answers; echo $pid >pid",
               "stop-server": "kill $(cat pid)"}
    for name, script in scripts.items():
        (project / name).write_text(f"#!/bin/sh\n{script}\n")
        (project / name).chmod(0o755)
    project.shell("mkfifo requests answers")
    result = project.follow("Servers, and processes that are killed", "servers.md")
    assert "server.c" in result.stdout and "missing" not in result.stderr
    assert callers(project / "build", "on_odd") == {"login": 7, "search": 4}


def test_a_device(project):
    project.shell("make CFLAGS=--coverage LDFLAGS=--coverage")
    for runs in (1, 2):
        assert re.search(r"2/6 .* calc\.c", project.follow("Devices, kernels and bare metal", "devices.md").stdout)
        assert callers(project / "all", "twice") == {"board-a": runs}


def test_many_machines(project, tmp_path):
    require(shutil.which("rclone"), "rclone")
    work, add_up = (code for _, code in recipe_blocks("Many machines", "machines.md"))
    push, pull = (code for _, code in recipe_blocks("Through an object store", "machines.md"))
    env = {"REMOTE": tmp_path / "remote", "RCLONE_CONFIG": tmp_path / "rclone.conf"}
    project.commit()
    for job in ("twice", "negate"):
        machine = Project(tmp_path / job, project.prefix)
        machine.shell(work + push, env={"JOB": job, "MAKEFLAGS": f"TESTS=test_{job}", **env})
        shutil.move(machine / f"job-{job}.gcdafs", project.path)
        shutil.rmtree(machine.path)
    result = project.shell(add_up)
    assert functions_hit(project / "all.info") == {"twice", "negate"} and result.stderr == ""
    project.shell("rm -r all\n" + pull, env=env)
    assert callers(project / "all", "main") == {"test_twice": 1, "test_negate": 1}


def test_coverage_with_clang(project):
    (project / "bin").mkdir()
    (project / "bin/clang").symlink_to(LLVM_19.tool("clang"))
    path = f"{project / 'bin'}:{project.prefix}/bin:{os.environ['PATH']}"
    assert "calc.c" in project.follow("clang and Rust", "llvm.md", env={"PATH": path}).stdout
    assert (project / "coverage/index.html").exists() and callers(project / "prof", "negate") == {"test_negate": 1}
