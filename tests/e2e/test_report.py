"""What `gcdafs report` counts, and what it leaves out."""

import os
import pty
import re
import shutil
import struct
import subprocess
from dataclasses import replace

import pytest

from gcov_oracle import compare
from offline import build, for_cxx, which
from reporting import GRADES, branch_counts, calls, line_counts, report, run_labelled, share
from support import COVERAGE, GCC, GCDAFS, PROGRAMS, SAMPLES, gcdafs, gcdafs_json, run

STACK = {
    "stack.h": """template <class T> struct Stack {
    T top{};
    void push(T value) {
        if (value > top)
            top = value;
    }
};
struct Guard { ~Guard(); };
int risky(int x);
""",
    "one.cc": """#include "stack.h"
int risky(int x) {
    Stack<long>().push(0);
    if (x > 5)
        throw x;
    return x;
}
Guard::~Guard() {}
""",
    "two.cc": """#include "stack.h"
int main(int argc, char **) {
    Stack<int>().push(1);
    try {
        Guard guard;
        risky(argc);
    } catch (int thrown) {
        argc++;
        if (thrown > 7)
            return 1;
    }
    return 0;
}
""",
}


@pytest.fixture
def grades(tmp_path):
    return build(tmp_path / "grades", GRADES)


def check_against_gcov(compiler, directory):
    differences, compared = compare(compiler, directory)
    assert differences == [] and compared["lines"] > 5 and compared["branches"] > 3
    return compared


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_counts_equal_gcov(tmp_path, compiler, level):
    has_conditions = not compiler.is_clang and compiler.major >= 14
    flags = (level, "--coverage", *["-fcondition-coverage"] * has_conditions)
    program = compiler.build(tmp_path, SAMPLES / "src/sample.c", flags=flags)
    for arguments in ("a", "b"):
        program.run(arguments, status=None)
    assert bool(check_against_gcov(compiler, tmp_path)["conditions"]) == has_conditions


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_counts_of_templates_and_exceptions_equal_gcov(tmp_path, each_runtime, level):
    program = build(tmp_path, STACK, for_cxx(each_runtime), (level, "--coverage"))
    program.run()
    program.run(*"123456")
    check_against_gcov(each_runtime, tmp_path)


def test_the_table_has_shares_and_missed_lines(grades):
    grades.run(70, 20)
    rows = [row.split() for row in gcdafs("report", grades.directory).stdout.splitlines()]
    assert rows == [
        "LINES FUNCTIONS BRANCHES FILE MISSED".split(),
        "5/9 55.6% 1/2 50.0% 3/4 75.0% grade.c 4, 9-11".split(),
        "2/2 100.0% 1/1 100.0% 2/4 50.0% grade.h".split(),
        "4/4 100.0% 1/1 100.0% 2/2 100.0% main.c".split(),
        "11/15 73.3% 3/4 75.0% 7/10 70.0% total".split()]
    assert gcdafs("report", grades.directory, "--by=directory").stdout.splitlines()[1].split() == (
        "11/15 73.3% 3/4 75.0% 7/10 70.0% ./ 3".split())


def test_every_kind_of_profile_gives_the_same_report(tmp_path, each_runtime, mount):
    program = build(tmp_path / "grades", GRADES, each_runtime)
    program.run(70, 20, into=tmp_path / "plain")
    program.run(70, 20, into=mount)
    mount.snapshot("one")
    gcdafs("export", mount, "-o", tmp_path / "one.gcdafs")
    expected = report(tmp_path / "plain")
    assert line_counts(expected["files"]["grade.h"])[2] == 3
    for profile in (mount, f"{mount}@one", mount / ".labels/default", tmp_path / "one.gcdafs"):
        assert report(profile) == expected
    mount.unmount()
    assert report(mount) == expected


def test_code_that_never_ran_counts(grades):
    assert share(report(grades.directory), "lines") == (0, 15)
    assert "has an instrumented program run" in gcdafs("report", grades.directory).stderr
    (grades.directory / "idle.c").write_text("int idle(void) {\n    return 1;\n}\n")
    run(GCC.cc, *COVERAGE, "-c", "idle.c", cwd=grades.directory)
    run_labelled(grades, {"one": "70"})
    assert line_counts(report(grades.directory)["files"]["idle.c"]) == {1: 0, 2: 0}


def test_a_glob_that_matches_nothing_is_named(grades):
    run_labelled(grades, {"one": "70"})
    said = gcdafs("report", grades.directory, "--include", "*.c", "--include", "*.cc", "--exclude", "main.c",
                  "--exclude", "tests").stderr
    assert re.findall(r"--\w+ '.*'", said) == ["--include '*.cc'", "--exclude 'tests'"]


def test_a_template_counts_once(tmp_path):
    program = build(tmp_path, STACK, for_cxx(GCC))
    program.run()
    header = report(tmp_path)["files"]["stack.h"]
    assert calls(header) == {"Stack::push": 2}
    assert branch_counts(header) == {4: [1, 1]}
    apart = report(tmp_path, "--unfiltered")["files"]["stack.h"]
    assert calls(apart) == {"Stack<int>::push(int)": 1, "Stack<long>::push(long)": 1}
    assert branch_counts(apart) == {4: [1, 0, 0, 1]}


def test_functions_that_share_a_line_stay_apart(tmp_path):
    build(tmp_path, {"a.c": "int a(int x) { return x ? 2 : 7; } int b(int x) { return x ? 2 : 7; }\n"
                            "int main(void) { return a(0) + a(1) != 9; }\n"}).run()
    file = report(tmp_path)["files"]["a.c"]
    assert calls(file) == {"a": 2, "b": 0, "main": 1}
    assert branch_counts(file) == {1: [1, 1, 0, 0]}


def test_branches_for_exceptions_count_only_on_request(tmp_path, each_runtime):
    build(tmp_path, STACK, for_cxx(each_runtime)).run(*"123456")
    found = branch_counts(report(tmp_path)["files"]["two.cc"])
    assert {line: sorted(counts) for line, counts in found.items()} == {9: [0, 1]}
    assert branch_counts(report(tmp_path, "--exception-branches")["files"]["two.cc"])[6] == [0, 1]


def test_no_decision_is_taken_for_an_exception(tmp_path, each_runtime):
    build(tmp_path, {"a.cc": """volatile int more;
void drain(int x) {
    if (x > 3)
        return;
    while (more)
        more = x;
}
int sign(int x) { if (x < 0) return -1; return x ? more : 7; }
int main(int argc, char **) {
    drain(sign(argc));
    if (argc > 1) {
        more = 2;
        return 1;
    }
}
"""}, for_cxx(each_runtime))
    assert share(report(tmp_path), "branches") == (0, 10)


def test_the_root_is_gits_or_else_what_the_sources_share(tmp_path):
    project = tmp_path / "top/project"
    for name in ("include", "src", "build"):
        (project / name).mkdir(parents=True)
    (project / "include/own.h").write_text("#include <algorithm>\ninline int own() { return std::min(0, 1); }\n")
    (project / "src/main.cc").write_text('#include "own.h"\nint main() { return own(); }\n')
    (tmp_path / "link").symlink_to(project)
    run("g++-12", *COVERAGE, f"-I{tmp_path}/link/include", "../src/main.cc", cwd=project / "build")

    def names(*options):
        return list(report(project / "build", *options, cwd=tmp_path)["files"])

    assert names() == ["include/own.h", "src/main.cc"]
    run("git", "init", tmp_path / "top")
    assert names() == ["project/include/own.h", "project/src/main.cc"]
    assert names("--root", "link/src") == ["main.cc"]
    assert "Left out: 1 source outside" in gcdafs("report", project, "--root", project / "src").stdout
    assert any(name.startswith("/usr/include") for name in names("--unfiltered"))
    for glob in ("project/src", "./project/src/", "*/src/*", "*.cc", "*/project/s*", f"{project}/src"):
        assert names("--include", glob) == ["project/src/main.cc"]
        assert names("--exclude", glob) == ["project/include/own.h"]
    assert "no code" in gcdafs("report", project, "--include", "src", status=1).stderr
    assert "--map" in gcdafs("report", project, "--root", project / "build", status=1).stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_markers_exclude_lines_and_branches(tmp_path, ending):
    text = """int main(int argc, char **argv) {
    if (argc > 1) // LCOV_EXCL_BR_LINE
        return 1; /* GCOVR_EXCL_LINE */
    // LCOV_EXCL_START
    if (argc > 2)
        return 2;
    argc++; // LCOV_EXCL_STOP
    // GCOVR_EXCL_BR_START
    if (argc > 3)
        return 3;
    // GCOVR_EXCL_BR_STOP
    if (argc > 4) // LCOV_EXCL_START
        return 4; // MY_EXCL_LINE
    return 0;
}
int debug(int x) { // GCOVR_EXCL_FUNCTION
    return x + 1;
}"""
    build(tmp_path, {"a.c": text.replace("\n", ending)}).run()
    found = report(tmp_path)
    assert list(line_counts(found["files"]["a.c"])) == [1, 2, 7, 9, 10, 12, 13, 14]
    assert list(branch_counts(found["files"]["a.c"])) == [12]
    assert calls(found["files"]["a.c"]) == {"main": 1}
    assert "a.c:12: this START marker has no STOP" in gcdafs("report", tmp_path).stderr
    assert share(report(tmp_path, "--unfiltered"), "lines")[1] == 13


@pytest.mark.parametrize("flat", [False, True])
def test_twins_of_libtool_and_probes_are_left_out(tmp_path, flat):
    (tmp_path / ".libs").mkdir()
    (tmp_path / "lib.c").write_text(
        "int main(void) {\n#ifndef PIC\n    __builtin_puts(\"\");\n#endif\n    return 0;\n}\n")
    (tmp_path / "conftest.c").write_text("int main(void) { return 0; }\n")
    flags = (*COVERAGE, *[f"-fprofile-dir={tmp_path}/prof"] * flat)
    run(GCC.cc, *flags, "-DPIC", "-c", "lib.c", "-o", ".libs/lib.o", cwd=tmp_path)
    run(GCC.cc, *flags, "-c", "lib.c", "conftest.c", cwd=tmp_path)
    run(GCC.cc, *flags, ".libs/lib.o", "-o", "program", cwd=tmp_path)
    profile = tmp_path / "prof" if flat else tmp_path
    gcdafs("run", profile, "--", tmp_path / "program")
    found = report(profile)
    assert {name: line_counts(file) for name, file in found["files"].items()} == {"lib.c": {1: 1, 5: 1}}
    shown = gcdafs_json("show", profile)
    assert (shown["functions_reached"], shown["functions"]) == (1, 1)
    assert share(report(profile, "--unfiltered"), "lines") == (2, 4)


def test_names_of_fortran(tmp_path):
    replace(GCC, cc="gfortran-12").build(tmp_path, PROGRAMS / "heat.f90").run()
    check_against_gcov(GCC, tmp_path)
    called = calls(report(tmp_path)["files"]["heat.f90"])
    assert {"plates::step", "plates::never_called", "around", "legacy", "MAIN"} <= called.keys()
    for query in ("step", "PLATES::Step", "__plates_MOD_step"):
        assert which(tmp_path, query) == {"default": called["plates::step"]}
    assert which(tmp_path, "legacy") == {"default": called["legacy"]}


def test_names_of_ada(tmp_path):
    (tmp_path / "stacks.ads").write_text("package Stacks is\n   procedure Push;\n   procedure Push (X : Integer);\n"
                                         "   function \"+\" (X : Boolean) return Boolean;\nend Stacks;\n")
    (tmp_path / "stacks.adb").write_text(
        "package body Stacks is\n   procedure Push is\n   begin\n      null;\n   end Push;\n"
        "   procedure Push (X : Integer) is begin null; end Push;\n"
        "   function \"+\" (X : Boolean) return Boolean is begin return X; end;\nend Stacks;\n")
    (tmp_path / "demo.adb").write_text("with Stacks;\nprocedure Demo is\nbegin\n   Stacks.Push;\nend Demo;\n")
    run("gnatmake", "demo.adb", "-cargs", "--coverage", "-largs", "--coverage", cwd=tmp_path)
    run(tmp_path / "demo")
    assert {name: [function["name"] for function in file["functions"]]
            for name, file in report(tmp_path)["files"].items()} == {
        "demo.adb": ["demo"], "stacks.adb": ["stacks.push", "stacks.push", 'stacks."+"']}
    assert which(tmp_path, "Stacks.Push") == which(tmp_path, "push") == {"default": 1}


def test_names_of_c_stay_as_they_are(tmp_path):
    build(tmp_path, {"a.c": "int a__b_(void) { return 0; }\nint main(void) { return a__b_(); }\n"}).run()
    assert calls(report(tmp_path)["files"]["a.c"]) == {"a__b_": 1, "main": 1}


def test_labels_count_alone_or_together(grades):
    run_labelled(grades, {"pass[1]": "70", "pass/2": "80 90", "fail": "20"})

    def graded(*options):
        return calls(report(grades.directory, *options)["files"]["grade.c"])["grade"]

    assert [graded(), graded("--label=pass*"), graded("--label=pass[1]", "--label=fail")] == [4, 3, 2]
    assert report(grades.directory, "--label=fail") == report(grades.directory / ".labels/fail")
    assert "no label that matches 'pas'" in gcdafs("report", grades.directory, "--label=pas", status=1).stderr


def test_counters_that_lost_a_race_give_a_warning_and_no_wild_count(tmp_path, each_runtime):
    build(tmp_path, {"a.c": "volatile int sum;\nvoid work(int i) {\n    if (i >= 3)\n        sum++;\n"
                            "    else\n        sum--;\n    if (i >= 5)\n        sum++;\n}\n"
                            "int main(void) {\n    for (int i = 0; i < 1000; i++)\n        work(i);\n}\n"},
          each_runtime).run()
    assert gcdafs("report", tmp_path).stderr == ""
    image = (tmp_path / "a.gcda").read_bytes()
    for counted in (1000, 997):
        image = image.replace(struct.pack("<Q", counted), struct.pack("<Q", 600))
    (tmp_path / "a.gcda").write_bytes(image)
    assert "work: counters contradict each other" in gcdafs("report", tmp_path).stderr
    file = report(tmp_path)["files"]["a.c"]
    assert all(0 <= count < 2000 for count in [*line_counts(file).values(), *sum(branch_counts(file).values(), [])])


@pytest.mark.parametrize("name, ran", [("grade.gcda", True), ("grade.gcno", True), ("grade.gcno", False)])
def test_a_damaged_file_is_named_and_gives_no_report(grades, name, ran):
    if ran:
        grades.run(70)
    path = grades.directory / name
    path.write_bytes(path.read_bytes()[:70])
    result = gcdafs("report", grades.directory, "--lcov", grades.directory / "out.info", status=1)
    assert f"{path}: " in result.stderr and result.stdout == ""
    assert not (grades.directory / "out.info").exists()


def test_missing_notes_and_sources_are_named(tmp_path, grades):
    grades.run(70)
    whole = report(grades.directory)
    (grades.directory / "grade.h").unlink()
    assert "grade.h: counted, but" in gcdafs("report", grades.directory).stderr
    assert report(grades.directory)["totals"] == whole["totals"]
    (tmp_path / "kept").mkdir()
    shutil.move(grades.directory / "grade.gcno", tmp_path / "kept")
    assert "grade.gcda: left out" in gcdafs("report", grades.directory, "--fail-under=1", status=3).stderr
    assert report(grades.directory, "--notes", tmp_path / "kept")["totals"] == whole["totals"]
    (grades.directory / "main.gcno").unlink()
    assert "found no .gcno file" in gcdafs("report", grades.directory, status=1).stderr


def test_sources_that_have_moved_are_found_by_a_map(tmp_path, grades):
    run_labelled(grades, {"one": "70"})
    gcdafs("export", grades.directory, "-o", tmp_path / "one.gcdafs")
    grades.directory.rename(tmp_path / "moved")
    found = report(tmp_path / "one.gcdafs", f"--map={grades.directory}={tmp_path}/moved")
    assert found["root"] == f"{tmp_path}/moved" and not any(found["doubts"].values())


def test_long_work_shows_progress_on_a_terminal(tmp_path):
    """The report goes to a pipe, which is not read until progress is due."""
    text = "".join(f"int f{number}(int x) {{ return x ? 1 : 7; }}\n" for number in range(500))
    build(tmp_path, {"a.c": text, "main.c": "int main(void) { return 0; }\n"})
    shutil.copy(tmp_path / "main.c", tmp_path / "0.c")
    run(GCC.cc, *COVERAGE, "-c", "0.c", cwd=tmp_path)
    terminal, stderr = pty.openpty()
    with subprocess.Popen([GCDAFS, "report", tmp_path, "--json"], stdout=subprocess.PIPE, stderr=stderr) as process:
        process.stdout.read(1)
        run("sleep", 0.6)
        process.stdout.read()
    os.close(stderr)
    assert b"writing: 2 of 3" in os.read(terminal, 1000)
    os.close(terminal)
