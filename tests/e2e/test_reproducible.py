"""With reproducible=yes, a profile tells nothing of when or where it was trained."""

import shutil

import pytest

import gcda
from installing import Project
from offline import NOTED_PGO
from sharding import export
from support import COVERAGE, GCC, PGO, gcdafs, gcdafs_json, profiles, run


def trained(directory, compiler=GCC, flags=PGO, runs=(("small", 10), ("large", 1000))):
    """Builds a program in `directory`, which also collects its runs."""
    program = compiler.build(directory, "branches.c", flags=flags)
    script = "; ".join(f"GCDAFS_LABEL={label} ./branches {rounds}" for label, rounds in runs)
    gcdafs("run", ".", "--", "sh", "-c", script, cwd=directory)
    gcdafs("set", directory, "reproducible=yes")
    return program


def results(directory):
    """The exported files, the content id and the archive."""
    gcdafs("snapshot", directory, "trained")
    return (profiles(export(directory, f"{directory}-files/"), ""),
            gcdafs_json("snapshots", directory)[-1]["content_id"],
            export(directory, directory.with_suffix(".gcdafs")).read_bytes())


def runs_in(profile):
    return {row["label"]: row["runs"] for row in gcdafs_json("show", profile)["labels"]}


@pytest.mark.parametrize("name", ["gcc-7", "gcc-11", "gcc-12", "clang-14"])
def test_two_directories_give_the_same_files_content_id_and_archive(tmp_path, compilers, name):
    flags = (*PGO, "-frandom-seed=1") if compilers[name].has_histogram else PGO
    trained(tmp_path / "one", compilers[name], flags)
    trained(tmp_path / "other", compilers[name], flags, [("large", 1000), ("small", 10)])
    files, *rest = results(tmp_path / "one")
    assert files and (files, *rest) == results(tmp_path / "other")
    assert runs_in(tmp_path / "one.gcdafs") == {"small": 1, "large": 1}
    gcdafs("diff", tmp_path / "one.gcdafs", tmp_path / "one")
    assert export(tmp_path / "one.gcdafs", tmp_path / "again").read_bytes() == rest[1]


def test_a_recompile_leaves_no_trace_and_the_compiler_takes_the_files(tmp_path):
    trained(tmp_path / "one")
    trained(tmp_path / "other", runs=[("small", 10)])
    trained(tmp_path / "other", runs=[("large", 1000)])
    assert profiles(tmp_path / "one") == profiles(tmp_path / "other")
    assert results(tmp_path / "one") == results(tmp_path / "other")
    run(GCC.cc, "-O2", "-fprofile-use", "-Werror=missing-profile", "-c", "branches.c", cwd=tmp_path / "one")


@pytest.mark.parametrize("name", ["gcc-11", "gcc-12"])
def test_a_run_without_gcdafs_still_adds_to_the_files(tmp_path, compilers, name):
    trained(tmp_path / "one", compilers[name]).run(5)
    assert runs_in(tmp_path / "one") == {"small": 1, "large": 1, "default": 1}


@pytest.mark.parametrize("flags", [COVERAGE, NOTED_PGO], ids=["coverage", "pgo"])
def test_notes_keep_the_stamp_that_gcov_needs(tmp_path, flags):
    program = trained(tmp_path / "one", flags=flags)
    export(program.directory, tmp_path / "one.gcdafs")
    export(tmp_path / "one.gcdafs", f"{tmp_path}/files/")
    assert "mismatch" not in GCC.annotate(tmp_path / "files/branches.gcda", program.directory).stderr


def test_counts_whose_notes_are_elsewhere_keep_their_stamp_and_others_lose_it_in_a_merge(tmp_path):
    stamps = {}
    for name, flags in (("coverage", COVERAGE), ("pgo", PGO)):
        program = GCC.build(tmp_path / name, "branches.c", flags=flags)
        program.run(10, into=tmp_path / f"{name}-runs")
        shutil.rmtree(program.directory)
        gcdafs("merge", "--set", "reproducible=yes", "-o", f"{name}-out", f"{name}-runs", cwd=tmp_path)
        stamps[name] = [gcda.read(program.gcda(tmp_path / f"{name}-{side}")).stamp for side in ("runs", "out")]
    assert stamps["coverage"][0] == stamps["coverage"][1] and stamps["pgo"][1] == 0xFFFFFFFF


def test_a_later_archive_adds_only_what_is_new(tmp_path):
    program = trained(tmp_path / "one")
    first = export(program.directory, tmp_path / "first.gcdafs")
    gcdafs("run", program.directory, "--", program.path, 10, env={"GCDAFS_LABEL": "small"})
    later = export(program.directory, tmp_path / "later.gcdafs")
    gcdafs("import", tmp_path / "all", first, later, first)
    assert runs_in(tmp_path / "all") == {"small": 2, "large": 1}


@pytest.mark.parametrize("name", ["gcc-11", "gcc-12", "clang-14"])
def test_an_archive_adds_nothing_to_its_own_directory(tmp_path, compilers, name):
    program = trained(tmp_path / "one", compilers[name])
    archive = export(program.directory, tmp_path / "one.gcdafs")
    gcdafs("run", ".", "--label", "small", "--", program.path, 7, cwd=program.directory)
    assert "not added again" in gcdafs("import", program.directory, archive).stderr
    assert runs_in(program.directory) == {"small": 2, "large": 1}
    gcdafs("reset", program.directory)
    assert gcdafs_json("import", program.directory, archive)["equal"] == 0
    assert runs_in(program.directory) == {"small": 1, "large": 1}


def test_import_tells_of_equal_counts_in_two_archives(tmp_path):
    trained(tmp_path / "one")
    trained(tmp_path / "other", runs=[("small", 10), ("large", 2000)])
    one, other = (export(tmp_path / name, tmp_path / f"{name}.gcdafs") for name in ("one", "other"))
    assert gcdafs_json("import", tmp_path / "all", one)["equal"] == 0
    assert "other.gcdafs has a label with the very counts" in gcdafs("import", tmp_path / "all", other).stderr
    assert runs_in(tmp_path / "all") == {"small": 1, "large": 2}
    gcdafs("set", tmp_path / "other", "reproducible=no")
    assert gcdafs_json("import", tmp_path / "both", one, export(tmp_path / "other", other))["equal"] == 0
    assert runs_in(tmp_path / "both") == {"small": 2, "large": 2}


def test_directories_with_equal_counts_still_add_up(tmp_path):
    shards = [trained(tmp_path / name).directory for name in ("one", "other")]
    gcdafs("import", tmp_path / "all", *shards)
    assert runs_in(tmp_path / "all") == {"small": 2, "large": 2}


@pytest.mark.parametrize("first, after_edit, checked_in", [
    ("A reproducible package", "Keep the profile over an edit", "profile"),
    ("With clang", "Over an edit with clang", "program.profdata")], ids=["gcc", "clang"])
def test_the_page_of_the_manual(tmp_path, prefix, first, after_edit, checked_in):
    def follow(project):
        project.follow(first, "reproducible.md")
        listed = project.follow("Keep the labels too", "reproducible.md").stdout
        assert "trained" in listed
        made = [(project / name).read_bytes() for name in ("test_twice", "training.gcdafs")]
        source = project / "calc.c"
        source.write_text(source.read_text().replace(
            "return 2 * number;", "static volatile int odd; if (number & 1) odd++; return 2 * number;"))
        carried = project.follow(after_edit, "reproducible.md")
        assert "Filled 1 function " in carried.stdout and "warning" not in carried.stderr
        run(project / "test_twice")
        return made, (project / "test_twice").read_bytes()

    one, other = (Project(tmp_path / name, prefix) for name in ("one", "elsewhere"))
    assert follow(one) == follow(other)
    run("diff", "-r", one / checked_in, other / checked_in)
