"""Function names for counts that have no notes. The oracle is the same build with notes."""

import shutil

import pytest

from offline import NOTED_PGO, build, for_cxx, names, which
from running import shell_under_run, under_run
from support import GCC, PGO, gcdafs, gcdafs_json, run

GRADE = """
static __attribute__((noinline)) int helper(int x) { return x % 3 ? x : 7; }
int grade(int x) { return helper(x) > 1 ? 2 : 1; }
int unused(int x) { return x ? 4 : x * x; }
"""
MAIN = """
int grade(int);
static volatile int sink;
static __attribute__((noinline)) int helper(int x) { return x & 4 ? sink : x; }
int main(int argc, char **argv) {
    for (int i = 0; i < 100; i++) sink = argc > 1 ? grade(i) : helper(i);
    return 0;
}
"""
SOURCES = {"main.c": MAIN, "grade.c": GRADE}


def hottest(profile, *options):
    rows = gcdafs_json("show", profile, *options)["hottest_functions"]
    return [(row["function"], row["count"]) for row in rows]


@pytest.fixture
def trainer(tmp_path):
    return build(tmp_path / "build", SOURCES, flags=PGO)


def test_names_are_those_of_the_notes(each_gcc, tmp_path):
    found = []
    for name, flags in (("noted", NOTED_PGO), ("bare", PGO)):
        program = build(tmp_path / name, SOURCES, each_gcc, flags)
        program.run(1, into=tmp_path / f"{name}.prof")
        found.append(hottest(tmp_path / f"{name}.prof", *(["--binary", program.path] * (name == "bare"))))
    assert found[0] == found[1] and {name for name, _ in found[1]} == {"main", "grade", "helper"}


def test_names_outlive_the_program_in_snapshots_and_archives(trainer, tmp_path):
    prof = tmp_path / "prof"
    shell_under_run(prof, 'GCDAFS_LABEL=graded "$1" 1; GCDAFS_LABEL=plain "$1"; rm "$1"', trainer.path)
    gcdafs("snapshot", prof, "kept")
    gcdafs("export", "-o", tmp_path / "shard.gcdafs", prof)
    gcdafs("import", tmp_path / "other", tmp_path / "shard.gcdafs")
    for profile in (prof, f"{prof}@kept", tmp_path / "shard.gcdafs", tmp_path / "other"):
        assert sorted(name for name, _ in hottest(profile)) == ["grade", "helper", "helper", "main"]
    assert which(prof, "grade") == {"graded": pytest.approx(100, abs=1)}  # Its largest counter.
    assert set(which(prof, "helper")) == {"graded", "plain"} and which(prof, "unused") == {}
    assert gcdafs("which", prof, "grade").stdout.split()[:2] == ["COUNT", "LABEL"]
    changes = gcdafs_json("diff", prof / ".labels/plain", prof / ".labels/graded", status=1)
    assert sorted(names(changes["functions"]["gained"]["top"])) == ["grade", "helper"]


@pytest.mark.parametrize("way", ["run", "mount"])
def test_libraries_are_named_too(way, mounts, tmp_path):
    directory = tmp_path / "build"
    build(directory, {"grade.c": GRADE}, flags=(*PGO, "-fPIC", "-shared"), name="libgrade.so")
    program = build(directory, {"main.c": MAIN}, flags=PGO, link=("-L.", "-lgrade"))
    options = {"env": {"LD_LIBRARY_PATH": "."}, "cwd": directory}
    if way == "run":
        under_run(tmp_path / "prof", program.path, 1, **options)
    else:
        mount = mounts().start()
        program.run(1, into=mount, **options)
        mount.kill()  # The names come back from the journal.
    shutil.rmtree(directory)
    if way == "mount":
        mount.start()
    assert {name for name, _ in hottest(tmp_path / "prof")} == {"main", "grade", "helper"}


def test_link_time_optimisation_and_cxx(tmp_path):
    shared = "inline int twice(int x) { return x > 3 ? 2 * x : x; }\n"
    sources = {"a.cc": shared + "int b(int); int main(int c, char **) { return twice(c) + b(c) > 9; }",
               "b.cc": shared + "namespace n { int f(long x) { return x ? 1 : 2; } }"
                                "int b(int x) { return twice(x) + n::f(x); }"}
    program = build(tmp_path / "build", sources, for_cxx(GCC), ("-O0", "-flto", "-fprofile-generate"))
    under_run(tmp_path / "prof", program.path)
    assert {name for name, _ in hottest(tmp_path / "prof")} == {"main", "twice(int)", "b(int)", "n::f(long)"}


def test_export_keeps_the_names_of_plain_files(trainer, tmp_path):
    trainer.run(1, into=tmp_path / "plain")
    gcdafs("export", "-o", tmp_path / "shard.gcdafs", tmp_path / "plain", "--binary", trainer.path)
    assert {name for name, _ in hottest(tmp_path / "shard.gcdafs")} == {"main", "grade", "helper"}


def test_a_stripped_or_other_program_gives_no_wrong_name(trainer, tmp_path):
    run("strip", "-o", tmp_path / "stripped", trainer.path)
    under_run(tmp_path / "prof", tmp_path / "stripped", 1)
    other = build(tmp_path / "other", {"main.c": "int main(void) { return 0; }"}, flags=PGO)
    shown = gcdafs("show", tmp_path / "prof", "--binary", other.path).stdout
    assert "give the program with --binary" in shown and " main\n" not in shown
    assert "main" in dict(hottest(tmp_path / "prof", "--binary", trainer.path))
    for bad, cause in (("main.o", "no whole program"), ("gone", "No such file"), (".", "no whole program")):
        refusal = gcdafs("show", tmp_path / "prof", "--binary", trainer.directory / bad, status=1)
        assert cause in refusal.stderr


def test_carry_follows_names_to_another_directory(tmp_path):
    for name, grade in (("old", GRADE), ("new", GRADE.replace("? 2 : 1", "? helper(x + 1) : x ? 1 : helper(9)"))):
        program = build(tmp_path / name, {**SOURCES, "grade.c": grade}, flags=PGO)
        under_run(tmp_path / f"{name}.prof", program.path, 1)
    report = gcdafs_json("carry", "-o", tmp_path / "out", tmp_path / "old.prof", tmp_path / "new.prof")
    assert (report["functions_carried"], names(report["retrain"])) == (4, ["grade"])


def test_tables_show_paths_and_not_flat_names(tmp_path):
    program = build(tmp_path / "build", SOURCES, flags=("-O2", f"-fprofile-generate={tmp_path}/prof"))
    under_run(tmp_path / "prof", program.path, 1)
    assert all("#" in path.name for path in (tmp_path / "prof").glob("*.gcda"))
    shown = gcdafs("show", "prof", cwd=tmp_path).stdout
    assert "#" not in shown and ["build/grade.c", "grade"] in [row.split()[-2:] for row in shown.splitlines()]
