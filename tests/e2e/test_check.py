"""`check` finds each fault, and nothing in a healthy profile."""

import os
import shutil
import struct
from pathlib import Path

import pytest

from offline import NOTED_PGO, build, train
from running import shell_under_run, started_run, under_run
from support import COVERAGE, GCC, PGO, SAMPLES, dump, gcdafs, gcdafs_json, run, sample

HOT = {"main.c": "long hot(long); int main(void) { return hot(3000) < 0; }",
       "hot.c": "long hot(long n) { long s = 0; while (n--) s += n & 1 ? n : 1; return s; }",
       "idle.c": "int idle(int x) { return x ? 1 : 2; }"}


def findings(profile, *options, fault=True):
    """The faults, or else the notes, as (kind, file name)."""
    result = gcdafs("check", profile, *options, status=None)
    report = gcdafs_json("check", profile, *options, status=result.returncode)
    assert result.returncode == (report["faults"] > 0)
    for row in report["findings"]:
        assert all(text in result.stdout for text in (row["object"].replace("#", "/"), row["cause"], row["remedy"]))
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


@pytest.mark.parametrize("pgo", [False, True])
def test_lost_updates_imply_a_negative_flow_which_only_a_compiler_refuses(tmp_path, pgo):
    """A race cannot be had on demand, so this takes updates off each counter in turn."""
    program = GCC.build(tmp_path, "branches.c", flags=(*NOTED_PGO, "-O0") if pgo else COVERAGE)
    program.run(1000)
    path = program.directory / "branches.gcda"
    image, verdicts = path.read_bytes(), set()
    for offset in range(0, len(image) - 8, 4):
        if struct.unpack_from("<q", image, offset)[0] in (500, 1000):
            path.write_bytes(image[:offset] + struct.pack("<q", 3) + image[offset + 8:])
            negative = "corrupted profile info" in run(
                GCC.cc, "-fbranch-probabilities", *["-fprofile-values"] * pgo, "-c", "branches.c", cwd=program.directory,
                status=None).stderr
            assert findings(path, fault=pgo) == [("negative-flow", path.name)] * negative
            assert findings(path, fault=not pgo) == []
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


def build_tests_with_one_main(directory, flags):
    """Each of six programs links the one main, its own test, and some of the library."""
    sources = {"main.c": "int test(void); int main(void) { return test(); }", "hot.c": HOT["hot.c"],
               "idle.c": HOT["idle.c"]}
    sources |= {f"test{n}.c": f"long hot(long); int test(void) {{ return hot({500 * n}) < 0; }}"
                for n in range(1, 7)}
    directory.mkdir()
    for name, text in sources.items():
        (directory / name).write_text(text)
    run(GCC.cc, *flags, "-c", *sources, cwd=directory)
    for n in range(1, 7):
        run(GCC.cc, *flags, "main.o", f"test{n}.o", "hot.o", *["idle.o"] * (n % 3 == 0), "-o",
            f"test{n}", cwd=directory)
    return "; ".join(f"./test{n}" for n in (1, 2, 2, 3, 4, 4, 4, 5, 6, 6))


@pytest.mark.parametrize("flags", [COVERAGE, PGO], ids=["coverage", "pgo"])
def test_programs_that_share_objects_and_one_main_are_healthy(tmp_path, flags):
    top = tmp_path / "build"
    suite = build_tests_with_one_main(top, flags)
    run("sh", "-ec", suite, cwd=top)
    for _ in range(2):  # as plain files, then in a store
        assert findings(top) == []
        assert findings(top, fault=False) == [("all-zero", "idle.gcda")]
        assert ("train" in gcdafs("check", top).stdout.lower()) == (flags == PGO)
        (tmp_path / "part").mkdir(exist_ok=True)
        for name in ("main", "idle", "test1", "test2"):
            shutil.copy(top / f"{name}.gcda", tmp_path / "part")
        assert findings(tmp_path / "part") == []
        assert ("odd-run-count", "main.gcda") in findings(tmp_path / "part", fault=False)
        shell_under_run(top, suite, cwd=top)


# The object to lose is not the hottest, so the files alone cannot tell.
MILD = HOT | {"main.c": "long hot(long); int idle(int); int main(void) { return hot(3000) < idle(1); }"}


@pytest.mark.parametrize("flags", [COVERAGE, PGO], ids=["coverage", "pgo"])
@pytest.mark.parametrize("snapshot", [False, True])
def test_a_store_knows_an_object_that_was_overwritten(tmp_path, flags, snapshot):
    top = tmp_path / "build"
    program = build(top, MILD, flags=flags)
    shell_under_run(top, '"$1"; "$1"; "$1"', program.path)
    if snapshot:
        gcdafs("snapshot", top, "trained")
    build(top, {"tool.c": "int main(void) {}", "idle.c": "\n" + HOT["idle.c"]}, flags=flags)
    if flags == COVERAGE:  # or the run would add to the earlier counts
        (top / "idle.gcda").unlink()
    run(top / "tool")
    assert findings(top) == [("wiped", "idle.gcda")]
    assert ("train " in gcdafs("check", top, status=1).stdout) == (flags == PGO)
    gcdafs("reset", top)
    under_run(top, top / "tool")
    assert findings(top) == []


@pytest.mark.parametrize("pgo", [False, True])
def test_a_store_knows_an_object_that_was_reset_alone(mount, tmp_path, pgo):
    program = build(tmp_path / "build", MILD, flags=PGO if pgo else COVERAGE)
    other = GCC.build(tmp_path / "build", "branches.c", flags=PGO if pgo else COVERAGE)
    train(program, mount, "", "", "")
    train(other, mount, "7", "8")
    other.gcda(mount).unlink()  # all of one program
    train(other, mount, "7")
    assert findings(mount) == findings(mount, fault=False) == []
    program.gcda(mount, "idle").unlink()
    train(program, mount, "")
    assert findings(mount, fault=pgo) == [("run-count" if pgo else "odd-run-count", "idle.gcda")]
    assert findings(mount, fault=not pgo) == []


@pytest.mark.parametrize("edited", [False, True])
def test_coverage_builds_rightly_take_turns_only_after_an_edit(mount, tmp_path, edited):
    top = tmp_path / "build"
    sources = MILD | {"idle.c": "int idle(int x) {\n#ifdef MORE\nif (x > 7) x--;\n#endif\nreturn x; }"}
    program = build(top, sources)
    program.run(into=mount)
    build(top, {"tool.c": "int main(void) {}", "idle.c": "\n" * edited + sources["idle.c"]},
          flags=(*COVERAGE, "-DMORE")).run(into=mount)
    assert ("hidden-counts", "idle.gcda") in findings(mount, fault=False)
    program.run(into=mount)
    assert ("alternating-builds", "idle.gcda") in findings(mount, fault=not edited)
    assert (findings(mount) == []) == edited


def test_builds_of_two_compilers_in_their_own_directories_are_a_note(tmp_path, compilers):
    for name in ("gcc-11", "gcc-12"):
        compilers[name].build(tmp_path / name, "branches.c").run()
    assert findings(tmp_path) == []
    assert findings(tmp_path, fault=False) == [("mixed-compilers", "branches.gcda")]


def test_a_file_that_a_run_has_not_filled_yet_is_no_damage(program):
    path = program.directory / "branches.gcda"
    with started_run(program.directory, "sh", "-c", '"$0" >/dev/null; echo; cat', program.path):
        os.close(os.open(path, os.O_CREAT))
        assert findings(path) == findings(program.directory) == []
