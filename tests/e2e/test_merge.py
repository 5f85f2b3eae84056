"""`merge` against the runtime's own merging, gcov-tool and a mount."""

import shutil

import pytest

import gcda
from offline import build, train
from support import CLANG, COVERAGE, GCC, PGO, PROGRAMS, gcdafs, gcdafs_json, profiles, run

RUNS = {"long": "a 90000", "short": "b 300 a 7", "tiny": "d 20"}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """A PGO program with a directory for each of RUNS in the working directory."""
    monkeypatch.chdir(tmp_path)
    program = GCC.build(tmp_path / "build", "workloads.c", "multiples.c", flags=PGO)
    for name, arguments in RUNS.items():
        train(program, tmp_path / name, arguments)
    return program


def test_equals_the_runtime_and_keeps_the_notes(tmp_path, compiler):
    program = compiler.build(tmp_path / "build", "workloads.c", "multiples.c")
    for name, arguments in RUNS.items():
        train(program, tmp_path / name, arguments)
        train(program, tmp_path / "native", arguments)
    shutil.copy(program.directory / "workloads.gcno", program.gcda(tmp_path / "short").parent)
    gcdafs("merge", "-o", "out", *RUNS, cwd=tmp_path)
    merged, native = profiles(tmp_path / "out"), gcda.trimmed(profiles(tmp_path / "native"))
    assert merged.keys() == native.keys()
    for path, image in native.items():
        if compiler.is_clang and "multiples" in path:  # it counts later runs in one file only
            assert gcda.parse(merged[path]).functions == gcda.parse(image).functions
        else:
            assert merged[path] == image
    assert program.lines(tmp_path / "out")["alpha(rounds);"] == 2


def test_weights_equal_gcov_tool(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    for name, rounds in (("long", "900"), ("short", "31 word"), ("tiny", "1")):
        train(program, tmp_path / name, rounds)
    run("gcov-tool-12", "merge", "-w", "2,5", "-o", "theirs", "long", "short")
    gcdafs("merge", "-o", "ours", "2,long", "5,short", "0,tiny")
    ours, theirs = (gcda.read(program.gcda(tmp_path / name)) for name in ("ours", "theirs"))
    assert ours.arcs == theirs.arcs and ours.runs == 2
    assert "whole number" in gcdafs("merge", "-o", "ours", "0.5,long", status=2).stderr


@pytest.mark.parametrize("settings", ["policy=balanced", "policy=peak weight.tiny=900",
                                      "reproducible=yes weight.long=0"])
def test_policies_equal_a_mount_with_a_label_for_each_input(mount, inputs, settings):
    options = [f"--set={setting}" for setting in settings.split()]
    for name, arguments in RUNS.items():
        inputs.run(*arguments.split(), into=mount, label=name)
    gcdafs("merge", "-o", "plain", *options, *reversed(RUNS))
    gcdafs("merge", "-o", "labelled", *options, mount)
    mount.command("set", *settings.split())
    assert profiles("plain") == profiles("labelled") == profiles(mount)


@pytest.mark.parametrize("pattern", ["%p", "run-%p"])
def test_folds_per_process_directories(tmp_path, pattern):
    flags = (*PGO, f"-fprofile-dir={tmp_path}/prof/{pattern}")
    program = GCC.build(tmp_path / "build", "branches.c", flags=flags)
    train(program, None, "1", "2", "3")
    assert gcdafs_json("merge", "-o", "out", "prof", cwd=tmp_path)["folded"] == 3
    assert [gcda.parse(image).runs for image in profiles(tmp_path / "out").values()] == [3]
    run(GCC.cc, "-O2", f"-fprofile-use={tmp_path}/out", "-Werror", "-c", "branches.c",
        cwd=program.directory)
    gcdafs("merge", "--no-fold", "-o", "apart", "prof", cwd=tmp_path)
    assert profiles(tmp_path / "apart").keys() == profiles(tmp_path / "prof").keys()


def test_a_bad_input_leaves_out_untouched(tmp_path, inputs):
    gcdafs("merge", "-o", "out", "long")
    before = profiles("out", ".*")
    damaged = inputs.gcda(tmp_path / "short")
    damaged.write_bytes(damaged.read_bytes()[:-9])
    for out in ("out", "fresh"):
        message = gcdafs("merge", "-o", out, "long", "short", "missing", status=1).stderr
        assert "workloads.gcda: cut short" in message and "missing" in message
    assert profiles("out", ".*") == before and not (tmp_path / "fresh").exists()
    gcdafs("merge", "--skip-bad", "-o", "out", "long", "short", "missing", "tiny")
    assert [gcda.read(inputs.gcda(tmp_path / "out", stem)).runs
            for stem in ("workloads", "multiples")] == [2, 3]


def test_out_may_be_an_input_but_holds_no_other_counts(tmp_path, inputs):
    gcdafs("merge", "-o", "long", "long", "short")
    assert gcda.read(inputs.gcda(tmp_path / "long")).runs == 2
    shutil.copy(inputs.gcda(tmp_path / "tiny"), "long/other.gcda")
    before = profiles("long")
    assert "other.gcda" in gcdafs("merge", "-o", "long", "short", status=1).stderr
    assert profiles("long") == before


def test_builds_that_cannot_be_added_are_not_dropped_quietly(tmp_path, inputs):
    train(GCC.build(tmp_path / "build", "workloads.c"), tmp_path / "rebuilt", "a 1")
    assert "cannot be added" in gcdafs("merge", "-o", "out", "long", "rebuilt", status=1).stderr
    gcdafs("merge", "--skip-bad", "--set", "build=busiest", "-o", "out", "long", "rebuilt")
    assert gcdafs_json("diff", "out", "long")["equal"]


def test_recompiled_code_adds_by_its_object_file_or_else_its_notes(tmp_path):
    text = (PROGRAMS / "branches.c").read_text()
    for name, source in (("a", text), ("b", text), ("c", text.replace("return 0", "\nreturn 0"))):
        build(tmp_path / name, {"branches.c": source}).run()
    gcdafs("merge", "-o", "out", "a", "b", cwd=tmp_path)
    assert gcdafs_json("check", tmp_path / "out")["faults"] == 0
    assert gcda.read(tmp_path / "out/branches.gcda").runs == 2
    gcdafs("merge", "-o", "out", "a", "c", cwd=tmp_path)
    (tmp_path / "c/branches.o").unlink()
    gcdafs("merge", "-o", "out", "a", "c", cwd=tmp_path, status=1)
    gcdafs("merge", "-o", "out", "--set", "rebuild=fresh", "a", "b", cwd=tmp_path, status=1)


@pytest.mark.parametrize("runtime, flags", [(CLANG, ()), (GCC, ("-frandom-seed=1",))], ids=str)
def test_an_equal_stamp_does_not_add_other_code(tmp_path, runtime, flags):
    text = (PROGRAMS / "branches.c").read_text()
    for name, source in (("a", text), ("b", text), ("c", text.replace("argc > 2", "argc > 9"))):
        build(tmp_path / name, {"branches.c": source}, runtime, (*COVERAGE, *flags)).run()
    assert len({gcda.read(tmp_path / name / "branches.gcda").stamp for name in "abc"}) == 1
    for other, runs in (("b", 2), ("c", 1)):
        gcdafs("import", f"imported-{other}", "a", other, cwd=tmp_path, status=int(runs == 1))
        merge = gcdafs("merge", "--skip-bad", "-o", f"merged-{other}", "a", other, cwd=tmp_path)
        assert ("cannot be added" in merge.stderr) == (runs == 1)
        for way in ("imported", "merged"):
            assert gcda.read(tmp_path / f"{way}-{other}/branches.gcda").runs == runs


def test_stores_that_saw_other_sources_do_not_add(mounts, tmp_path, compiler):
    for limit in (1, 100):
        source = f"int main(int argc, char **argv) {{ return argc > {limit} ? 1 : 0; }}\n"
        shard = mounts(f"shard-{limit}").start()
        build(tmp_path / "build", {"limit.c": source}, compiler).run(into=shard)
        shard.snapshot("ran")
        shard.unmount()
    result = gcdafs("merge", "-o", "out", "shard-1/.snapshots/ran", "shard-100", cwd=tmp_path, status=1)
    assert "cannot be added" in result.stderr
    # The live view follows the build, which was edited since.
    assert "shard-1 has stale labels" in gcdafs("merge", "-o", "out", "shard-1", "shard-100",
                                                cwd=tmp_path).stderr


@pytest.mark.parametrize("mangled", [True, False])
def test_map_lets_another_directory_use_the_profile(tmp_path, mangled):
    flags = (*PGO, f"-fprofile-dir={tmp_path}/prof") if mangled else PGO
    program = GCC.build(tmp_path / "one", "branches.c", flags=flags)
    program.run(5, into=None if mangled else tmp_path / "prof")
    moved = program.directory.rename(tmp_path / "two")
    result = gcdafs("merge", "-o", "out", "--map", f"{tmp_path}/on=/wrong", "--map",
                    f"{tmp_path}/one/={moved}", "prof", cwd=tmp_path)
    assert "gcdafs carry" in result.stderr
    if not mangled:
        shutil.copy(f"{tmp_path}/out{moved}/branches.gcda", moved)
    use = f"-fprofile-use={tmp_path}/out" if mangled else "-fprofile-use"
    run(GCC.cc, "-O2", use, "-Werror", "-c", "branches.c", cwd=moved)
    assert "matches no object" in gcdafs("merge", "-o", "none", "--map", "/no=/such", "prof",
                                         cwd=tmp_path, status=1).stderr


def test_map_cannot_leave_out(tmp_path, inputs):
    gcdafs("merge", "-o", "deep/out", "--map", f"{tmp_path}=../up", "long", status=1)
    assert not (tmp_path / "deep").exists()
