"""No run is counted twice or lost, whatever is imported, how often, and in what order."""

import itertools
import shutil

import pytest

import gcda
from sharding import ODD, collect, export
from support import COVERAGE, GCC, PGO, PROGRAMS, gcdafs, gcdafs_json, profiles, run


def test_later_exports_in_any_order(program, tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    early = export(collect(a, program, 2, label="x"), tmp_path / "early")
    late = export(collect(a, program, 20, label="x"), tmp_path / "late")
    other = export(collect(b, program, 200, label="a"), tmp_path / "other")
    results = set()
    for number, order in enumerate(itertools.permutations((early, late, other))):
        total = tmp_path / f"total-{number}"
        gcdafs("import", total, *order, *order)
        results.add(export(total, tmp_path / "result").read_bytes())
    assert len(results) == 1
    assert program.lines(total)[ODD] == 111
    assert gcdafs_json("import", total, a, b, total, tmp_path / "result")["new"] == 0
    assert program.lines(export(total, f"{tmp_path}/x/", "--label", "x"))[ODD] == 11


def test_a_snapshot_from_amid_an_origin(mount, program, tmp_path):
    program.run(2, into=mount)
    mount.snapshot("s")
    program.run(20, into=mount)
    for number, order in enumerate(itertools.permutations((f"{mount}@s", mount))):
        gcdafs("import", tmp_path / str(number), *order)
        assert program.lines(tmp_path / str(number))[ODD] == 11


def test_copies_of_a_store_are_different_shards(program, tmp_path):
    original = collect(tmp_path / "original", program, 2)
    copy = shutil.copytree(original, tmp_path / "copy")
    gcdafs("import", tmp_path / "all", collect(original, program, 20), collect(copy, program, 20))
    assert program.lines(tmp_path / "all")[ODD] == 21


def test_runs_that_no_command_saw_before_a_copy_count_once(program, tmp_path):
    original, copy, second = (tmp_path / name for name in ("original", "copy", "second"))
    collect(original, program, 2)
    program.run(20, into=original)
    for target in (copy, second):
        run("cp", "-a", original, target)
    gcdafs("import", tmp_path / "all", original, copy, second)
    assert program.lines(tmp_path / "all")[ODD] == 11
    for directory in (original, copy, second):
        program.run(200, into=directory)
    gcdafs("import", tmp_path / "all", original, copy, second)
    assert program.lines(tmp_path / "all")[ODD] == 311


def test_an_import_survives_the_death_of_the_daemon(mount, program, tmp_path):
    shard = export(collect(tmp_path / "shard", program, 20, label="far"), tmp_path / "s.gcdafs")
    program.run(2, into=mount)
    mount.command("import", shard)
    program.run(2, into=mount)
    mount.kill()
    mount.start()
    assert program.lines(mount)[ODD] == 12
    assert program.lines(mount / ".labels/far")[ODD] == 10
    assert "s.gcdafs" in mount.command("log").stdout


def test_a_reset_is_not_undone_by_an_import(mount, program, tmp_path):
    shard = collect(tmp_path / "shard", program, 2)
    program.run(20, into=mount, label="own")
    own = export(mount, tmp_path / "own")
    mount.command("import", shard)
    mount.command("reset", "--label", "own")
    assert "--revive" in mount.command("import", own, shard).stderr
    assert program.lines(mount)[ODD] == 1

    program.gcda(mount).unlink()
    mount.kill()
    mount.start()
    assert mount.json("import", own, collect(shard, program, 200))["left_out"] == 2
    assert program.lines(mount)[ODD] == 100
    mount.command("import", "--revive", own, shard)
    assert program.lines(mount)[ODD] == 111
    assert mount.command("import", own, shard).stderr == ""


@pytest.mark.parametrize("flags", [COVERAGE, PGO], ids=["coverage", "pgo"])
def test_runs_onto_the_plain_files_between_exports(tmp_path, flags):
    program = GCC.build(tmp_path / "build", "branches.c", flags=flags)
    shard, total, single = (tmp_path / name for name in ("shard", "total", "single"))
    gcdafs("import", total, collect(shard, program, 2))
    for rounds in (20, 200):
        program.run(rounds, into=shard)
        gcdafs("import", total, shard)
        program.run(rounds, into=total)
        gcdafs("import", shard, total)
    for rounds in (2, 20, 20, 200, 200):
        program.run(rounds, into=single)
    assert profiles(total) == profiles(shard) == profiles(single)


def compile_and_run_apart(compiler, tmp_path, rounds, edit=("", "")):
    """As a CI job does: it compiles in the same place as all others, and leaves nothing behind."""
    build = tmp_path / "build"
    source = compiler.build(build, "branches.c").directory / "branches.c"
    source.write_text(source.read_text().replace(*edit))
    program = compiler.build(build, source)
    shard = export(collect(tmp_path / f"job-{rounds}", program, rounds), tmp_path / f"{rounds}")
    shutil.rmtree(build)
    return shard


def test_shards_that_each_compiled_the_source_add_up(each_runtime, tmp_path):
    shards = [compile_and_run_apart(each_runtime, tmp_path, rounds) for rounds in (2, 20, 200)]
    for name, order in (("forth", shards), ("back", shards[::-1])):
        assert gcdafs("import", tmp_path / name, *order).stderr == ""
    assert profiles(tmp_path / "forth") == profiles(tmp_path / "back")

    program = each_runtime.build(tmp_path / "build", "branches.c")
    assert program.lines(tmp_path / "forth")[ODD] == 111
    assert program.lines(collect(tmp_path / "forth", program, 2000))[ODD] == 1111


def test_a_shard_of_other_source_is_reported(tmp_path):
    old = compile_and_run_apart(GCC, tmp_path, 2)
    new = compile_and_run_apart(GCC, tmp_path, 20, ("argc > 2", "argc > 9"))
    program = GCC.build(tmp_path / "build", "branches.c")
    for name, order in (("forth", (old, new)), ("back", (new, old))):
        assert "branches.gcda" in gcdafs("import", tmp_path / name, *order, status=1).stderr
        assert "shard-left-out" in gcdafs("check", tmp_path / name, "--json", status=1).stdout
        assert program.lines(tmp_path / name)[ODD] == 10
    gcdafs("set", tmp_path / "back", "rebuild=add")
    assert program.lines(tmp_path / "back")[ODD] == 11


def test_code_that_one_shard_or_none_ran(tmp_path):
    sources = ("branches.c", "second.c", "never.c")
    (tmp_path / "build").mkdir()
    for name in sources:
        shutil.copy(PROGRAMS / "branches.c", tmp_path / "build" / name)
    for job, source in enumerate(sources[:2]):
        programs = {name: GCC.build(tmp_path / "build", name) for name in sources}
        export(collect(tmp_path / f"job-{job}", programs[source], 20), tmp_path / f"{job}")
    for name, order in (("forth", "01"), ("back", "10")):
        total = tmp_path / name
        assert gcdafs("import", total, *order, cwd=tmp_path).stderr == ""
        assert (len(profiles(total)), len(profiles(total, ".gcno"))) == (2, 3)
        assert programs["branches.c"].lines(total)[ODD] == 10


def test_shards_built_under_other_paths(tmp_path):
    here, there = (GCC.build(tmp_path / name, "branches.c") for name in ("here", "there"))
    total = collect(tmp_path / "all", here, 2)
    shard = collect(tmp_path / "shard", there, 20)
    assert "no object can be" in gcdafs("import", total, shard, "--map", "/=..", status=1).stderr
    assert gcdafs("import", total, shard, "--map", f"{there.directory}={here.directory}").stderr == ""
    assert len(profiles(total)) == 1 and here.lines(total)[ODD] == 11


def test_plain_directories_without_their_sources_add_up(each_runtime, tmp_path):
    for rounds in (2, 20):
        program = each_runtime.build(tmp_path / "build", "branches.c")
        program.run(rounds)
        shutil.move(program.directory, tmp_path / f"job-{rounds}")
        (tmp_path / f"job-{rounds}/branches.c").unlink()
    total = tmp_path / "all"
    assert gcdafs("import", total, tmp_path / "job-2", tmp_path / "job-20").stderr == ""
    merged = gcda.read(total / "branches.gcda")
    assert merged.runs == 2 and 11 in merged.arcs
    assert (total / "branches.gcno").read_bytes()[8:12] == merged.stamp.to_bytes(4, "little")


def test_a_plain_directory_replaces_itself(mount, program, tmp_path):
    plain = tmp_path / "plain"
    program.run(2, into=mount)
    program.run(20, into=plain)
    gone = GCC.build(tmp_path / "other", "branches.c", flags=PGO)
    gone.run(1, into=plain)
    mount.command("import", plain)
    assert mount.json("import", plain, export(plain, tmp_path / "same"))["new"] == 0
    assert program.lines(mount)[ODD] == 11 and gone.gcda(mount).exists()

    shutil.rmtree(plain)
    program.run(200, into=plain)
    mount.command("import", plain)
    assert program.lines(mount)[ODD] == 101 and not gone.gcda(mount).exists()
    mount.command("restore", "--undo")
    assert program.lines(mount)[ODD] == 11


def test_a_new_copy_at_the_same_path_replaces_equal_counts_too(program, tmp_path):
    program.run(2, into=tmp_path / "device")
    for number in range(2):
        gcdafs("import", tmp_path / "all", shutil.copytree(tmp_path / "device", tmp_path / "copy"))
        (tmp_path / "copy").rename(tmp_path / f"done-{number}")
    assert program.lines(tmp_path / "all")[ODD] == 1


def test_plain_directories_are_told_apart_by_name_not_content(program, tmp_path):
    program.run(2, into=tmp_path / "plain")
    copy = shutil.copytree(tmp_path / "plain", tmp_path / "copy")
    for name, directory in (("one", tmp_path / "plain"), ("two", copy), ("one", copy)):
        gcdafs("import", tmp_path / "all", "--as", name, directory)
    assert program.lines(tmp_path / "all")[ODD] == 2
    gcdafs("import", tmp_path / "all", "--as", "three", copy, copy, status=2)


def test_jobs_that_export_the_same_plain_path_add_up(program, tmp_path):
    for rounds in (2, 20):
        program.run(rounds, into=tmp_path / "plain")
        gcdafs("import", tmp_path / "all", export(tmp_path / "plain", tmp_path / "shard"))
        (tmp_path / "plain").rename(tmp_path / f"done-{rounds}")
    assert program.lines(tmp_path / "all")[ODD] == 11


def test_what_cannot_be_placed_changes_nothing(mount, tmp_path):
    program = GCC.build(tmp_path / "build", "branches.c", "multiples.c")
    program.run(2)
    (mount / "multiples.gcda").mkdir()
    assert "in the way" in mount.command("import", program.directory, status=1).stderr
    assert not (mount / "branches.gcda").exists()


def test_a_directory_is_not_imported_into_itself(program, tmp_path):
    (tmp_path / "top").mkdir()
    total = collect(tmp_path / "top/all", program, 2)
    assert "a part of" in gcdafs("import", total, tmp_path / "top", status=1).stderr
    assert len(profiles(total)) == 1
