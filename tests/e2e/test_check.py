"""`check` finds each fault, and nothing in a healthy profile."""

import shutil
import struct
from pathlib import Path

from offline import build, train
from support import GCC, PGO, SAMPLES, dump, gcdafs, gcdafs_json, run, sample

HOT = {"main.c": "long hot(long); int main(void) { return hot(3000) < 0; }",
       "hot.c": "long hot(long n) { long s = 0; while (n--) s += n & 1 ? n : 1; return s; }",
       "idle.c": "int idle(int x) { return x ? 1 : 2; }"}


def findings(profile, *options, fault=True):
    """The faults, or else the notes, as (kind, file name)."""
    result = gcdafs("check", profile, *options, status=None)
    report = gcdafs_json("check", profile, *options, status=result.returncode)
    assert result.returncode == (report["faults"] > 0)
    for row in report["findings"]:
        assert all(row[key] in result.stdout for key in ("object", "cause", "remedy"))
    return [(row["kind"], Path(row["object"]).name) for row in report["findings"]
            if row["fault"] == fault]


def test_a_healthy_profile_of_several_programs(tmp_path, each_runtime):
    for main, runs in (("branches.c", ["1"] * 2), ("workloads.c", ["a 9"] * 3)):
        program = each_runtime.build(tmp_path / "build", main)
        if main == "branches.c":
            shutil.copy(SAMPLES.parent / "programs/multiples.c", program.directory)
            run(each_runtime.cc, "--coverage", "-c", "multiples.c", cwd=program.directory)
        run(each_runtime.cc, "--coverage", f"{program.stem}.o", "multiples.o", "-o", program.path,
            cwd=program.directory)
        train(program, tmp_path / "prof", *runs)
    assert findings(tmp_path / "prof") == []
    assert findings(tmp_path / "prof", fault=False) == [("all-zero", "multiples.gcda")]


def test_a_hot_object_overwritten_by_a_build_that_does_nothing(tmp_path):
    program = build(tmp_path / "build", HOT, flags=PGO)
    profile = train(program, tmp_path / "prof", "", "", "")
    assert findings(profile) == []
    tool = build(tmp_path / "build", {"tool.c": "int main(void) {}", "hot.c": "\n" + HOT["hot.c"]},
                 flags=PGO)
    run(tool.path, env={"GCOV_PREFIX": profile})
    assert findings(profile) == [("wiped", "hot.gcda")]
    tool.gcda(profile).unlink()
    assert findings(profile) == [("wiped", "hot.gcda")]


def test_an_object_that_missed_runs(tmp_path):
    program = build(tmp_path / "build", HOT, flags=PGO)
    profile = train(program, tmp_path / "prof", "", "", "")
    program.gcda(profile, "hot").unlink()
    assert findings(train(program, profile, "")) == [("run-count", "hot.gcda")]


def test_damage_and_mixed_compilers(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.gcda").write_bytes(sample("run-a"))
    (tmp_path / "cut.gcda").write_bytes(sample("run-a")[:100])
    (tmp_path / "empty.gcda").touch()
    (tmp_path / "old.gcda").write_bytes(sample("run-a", "gcc11/coverage"))
    (tmp_path / "a.gcno").write_text("not notes at all")
    assert findings(tmp_path) == [("damaged", "cut.gcda"), ("damaged", "empty.gcda"),
                                  ("mixed-compilers", "old.gcda"), ("damaged-notes", "a.gcda")]


def test_notes_of_another_compilation(tmp_path, program):
    program.run()
    profile = train(program, tmp_path / "prof", "1")
    assert findings(program.directory) == findings(profile) == []
    GCC.build(program.directory, "branches.c")
    assert findings(program.directory) == findings(profile) == [("stamp-mismatch", "branches.gcda")]


def test_lost_updates_imply_a_negative_flow(tmp_path, program):
    """A race cannot be had on demand, so this takes updates off each counter in turn."""
    program.run(1000)
    path = program.directory / "branches.gcda"
    image, verdicts = path.read_bytes(), set()
    for offset in range(0, len(image) - 8, 4):
        if struct.unpack_from("<q", image, offset)[0] in (500, 1000):
            path.write_bytes(image[:offset] + struct.pack("<q", 3) + image[offset + 8:])
            negative = "corrupted profile info" in run(
                GCC.cc, "-fbranch-probabilities", "-c", "branches.c", cwd=program.directory,
                status=None).stderr
            assert findings(path) == [("negative-flow", path.name)] * negative
            verdicts.add(negative)
    assert verdicts == {True, False}


def test_fork_setjmp_and_exit_are_no_negative_flow(tmp_path, each_gcc):
    source = """#include <setjmp.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static jmp_buf back;
        static void jump(int n) { if (n < 3) longjmp(back, 1); }
        static int split(void) { return fork(); }
        int main(void) { static int n; setjmp(back); jump(n++); if (split()) wait(0); exit(0); }"""
    program = build(tmp_path / "build", {"twice.c": source}, each_gcc)
    assert findings(train(program, tmp_path / "prof", "")) == []


def test_lossy_value_lists_are_a_note():
    path = SAMPLES / "gcc12/topn-overflow/native-abc.gcda"
    assert findings(path) == [] and findings(path, fault=False) == [("lossy-values", path.name)]


def test_two_builds_at_one_name(mount, tmp_path):
    program = build(tmp_path / "build", HOT, flags=PGO)
    tool = build(tmp_path / "build", {"tool.c": "int main(void) {}", "hot.c": "\n" + HOT["hot.c"]},
                 flags=PGO)
    program.run(into=mount)
    assert findings(mount) == []
    tool.run(into=mount)
    assert findings(mount) == [("hidden-counts", "hot.gcda")]
    program.run(into=mount)
    mount.unmount()
    assert findings(mount) == [("alternating-builds", "hot.gcda")]


def test_a_rejected_dump(mount):
    dump(mount / "x.gcda", sample("run-a"))
    dump(mount / "x.gcda", sample("run-a")[:100])
    assert findings(mount) == [("rejected-dump", "x.gcda")]


def test_a_compiler_that_looks_for_the_wrong_name(mount, tmp_path):
    program = build(tmp_path / "trained", HOT, flags=PGO)
    program.run(into=mount)
    (program.directory / "unlinked.c").write_text(HOT["idle.c"])
    run(GCC.cc, "-O2", f"-fprofile-use={mount}", "-c", "hot.c", "unlinked.c", cwd=program.directory)
    assert findings(mount) == []
    moved = program.directory.rename(tmp_path / "moved")
    run(GCC.cc, "-O2", f"-fprofile-use={mount}", "-c", "hot.c", cwd=moved)
    [fault] = [row for row in mount.json("check", status=1)["findings"] if row["fault"]]
    assert fault["kind"] == "wrong-name" and fault["object"].endswith("moved#hot.gcda")
    assert "trained/hot.gcda" in fault["cause"]
