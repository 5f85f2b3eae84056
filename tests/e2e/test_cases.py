"""A label per test case: <gcdafs.h>, the listeners, and the recipes of docs/cases.md."""

import shutil

import pytest

from installing import BUILD_FILES, SOURCE, Project, recipe_blocks
from reports import gcc_files
from support import CLANG, COVERAGE, GCC, PROGRAMS, gcdafs, gcdafs_json, run

pytestmark = pytest.mark.unsanitized

CASES = PROGRAMS / "cases"
INCLUDE = SOURCE / "tools/include"
STRICT = ("-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror")


def callers(profile, function):
    return {row["label"]: row["count"] for row in gcdafs_json("which", profile, function)["labels"]}


def counted_sources(notes):
    return {file["file"] for file in gcc_files(GCC, [notes]) if file["lines"]}


@pytest.fixture
def project(tmp_path, prefix, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "share/pkgconfig"))
    return Project(shutil.copytree(CASES, tmp_path / "shapes"), prefix)


def write_recipe(project, title, addition=""):
    """Returns its commands."""
    blocks = dict(recipe_blocks(title, "cases.md"))
    language, = blocks.keys() & BUILD_FILES.keys()
    (project / BUILD_FILES[language]).write_text(blocks[language] + addition)
    return blocks["sh"]


@pytest.mark.parametrize("standard", ["c89", "c2x", "c++98", "c++20"])
def test_the_header_gives_no_warning(each_runtime, standard):
    language = ("-xc++", "-Wold-style-cast") if "+" in standard else ("-xc", "-Wstrict-prototypes")
    for code in ("-fPIE", "-fno-pie"):
        for source in ("#include <gcdafs.h>\n", (CASES / "flushes.c").read_text()):
            result = run(each_runtime.cc, *language, f"-std={standard}", *STRICT, code, "-I", INCLUDE,
                         "-S", "-o-", "-", input=source)
            assert result.stderr == ""


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("kind", ["-fPIE -pie", "-fPIE -no-pie", "-fno-pie -no-pie"])
def test_flush_finds_the_library(each_runtime, tmp_path, kind, linker):
    code, link = kind.split()
    program = each_runtime.build(tmp_path, CASES / "flushes.c", flags=(*COVERAGE, code, "-I", INCLUDE),
                                 link=(link, f"-fuse-ld={linker}"))
    assert program.run(into=tmp_path.parent / f"{tmp_path.name}-plain").stdout == "0\n"
    assert gcdafs("run", tmp_path, "--label", "own", "--", program.path).stdout == "1\n"
    assert callers(tmp_path, "step") == {"first": 1, "own": 3, 'second / "one"': 3}


@pytest.mark.parametrize("code", ["-fPIE", "-fno-pie"])
def test_flush_does_nothing_in_a_static_program(each_runtime, tmp_path, code):
    program = each_runtime.build(tmp_path, CASES / "flushes.c", flags=(*COVERAGE, code, "-I", INCLUDE),
                                 link=("-static", "-Wl,--fatal-warnings"))
    assert gcdafs("run", tmp_path, "--", program.path).stdout == "0\n"
    assert sum(callers(tmp_path, "step").values()) == 7


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_the_header_adds_nothing_to_coverage(compiler, tmp_path, optimisation):
    compiler.build(tmp_path, CASES / "flushes.c",
                   flags=(optimisation, "--coverage", "-U_FORTIFY_SOURCE", "-I", INCLUDE))
    notes = (tmp_path / "flushes.gcno").read_bytes()
    assert b"flushes.c" in notes and b"gcdafs.h" not in notes


def test_googletest_with_cmake(project):
    commands = write_recipe(project, "CMake", """
        add_executable(helper helper.c)
        target_link_libraries(helper shapes)
        set_target_properties(helper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR})
        target_compile_options(tests PRIVATE -Wall -Wextra -pedantic -Werror)
        enable_testing()
        gcdafs_label_tests()
        add_test(NAME whole COMMAND tests WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
        include(GoogleTest)
        gtest_discover_tests(tests WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
    """)
    build = project / "build"
    assert "Shapes.Square" in project.shell(commands).stdout.rpartition("PASSED")[2]
    expected = {
        "square": {"Shapes.Square": 1, "Shapes.InAnotherProgram": 1},
        "cube": {"Small/Sides.Cube/0": 5, "Small/Sides.Cube/1": 7},
        "prepare": {"Shapes.*": 2},
        "give_up": {f"ShapesDeathTest.{way}": 1 for way in ("Forked", "Aborted", "StartedAgain")},
    }
    assert {function: callers(build, function) for function in expected} == expected

    # The labels are filters, and running them again changes nothing.
    again = gcdafs("run", build, "--replace", "--", build / "tests",
                   "--gtest_filter=Small/Sides.Cube/1:Shapes.Square", cwd=project.path)
    assert "PASSED  ] 2 tests" in again.stdout
    assert {function: callers(build, function) for function in expected} == expected

    project.shell("gcdafs run build --fresh -- ctest --test-dir build -R whole")
    assert callers(build, "cube") == expected["cube"]
    project.shell("gcdafs run build --fresh -- ctest --test-dir build -E whole")
    assert callers(build, "cube") == {"Small/Sides.Cube/5": 5, "Small/Sides.Cube/7": 7}
    assert callers(build, "prepare") == {"Shapes.Square": 2, "Shapes.InAnotherProgram": 2}


def test_doctest_with_meson(project):
    build = project / "build"
    assert "a square, twice" in project.shell(write_recipe(project, "meson")).stdout.splitlines()[-1]
    assert callers(build, "square") == {"a square, twice": 2}
    assert callers(build, "cube") == {"cube<int>": 1, "cube<short int>": 1}
    assert callers(build, "prepare") == {"*": 1}
    notes, = build.rglob("*gcdafs_doctest.cc.gcno")
    assert not [source for source in counted_sources(notes) if "/include/gcdafs" in source]
    assert "1 passed" in run(build / "tests", r"--test-case=a square\, twice").stdout


def test_catch2_with_pkg_config(project):
    project.shell(f"""{GCC.cc} --coverage -c shapes.c
        {CLANG.cc} {' '.join(STRICT)} -c "$(pkg-config --variable=catch2 gcdafs)"
        {CLANG.cc} -c shapes_catch2.cc
        g++ --coverage shapes.o shapes_catch2.o catch2.o -lCatch2WithMain -o tests
        gcdafs run . -- ./tests""")
    assert callers(project.path, "square") == {"a square, twice": 2}
    assert callers(project.path, "cube") == {"cube - int": 1, "cube - short": 1}
    assert callers(project.path, "prepare") == {"default": 1}
    assert "1 test case" in run(project / "tests", r"a square\, twice").stdout
