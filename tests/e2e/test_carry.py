"""`carry` against a real retraining, and the compiler's verdict on what it writes."""

import re

import pytest

import gcda
from llvm import IR, LLVM_19
from offline import NOTED_PGO, build, names, profile_use, train
from support import GCC, GCCS, PGO, gcdafs, gcdafs_json, profiles, run

SOURCE = """#include <stdlib.h>
#define KEEP static __attribute__((noinline))
volatile unsigned sink;
KEEP void divide(unsigned n, unsigned d) { if (n & 7) sink += n / d; else sink += n + d; }
KEEP void edited(unsigned n) { if (n & 1) sink++; }
KEEP void target(unsigned n) { sink ^= n; }
void (*volatile pointer)(unsigned) = target;
int main(int argc, char **argv) {
    for (int i = atoi(argv[1]); i > 0; i--) { divide(i, argc + 2); edited(i); pointer(i); }
    return 0;
}
"""
EDITED = "// A comment.\n\n" + SOURCE.replace("sink++;", "sink++; else if (n & 2) sink--;")


def trained(tmp_path, name, source, rounds, compiler=GCC, flags=PGO, directory="build"):
    program = build(tmp_path / directory, {"work.c": source}, compiler, flags)
    train(program, tmp_path / name, rounds)
    return program


def test_an_edit_costs_only_the_edited_function(tmp_path, each_gcc):
    trained(tmp_path, "old", SOURCE, "1000", each_gcc)
    program = trained(tmp_path, "new", EDITED, "1", each_gcc)
    report = gcdafs_json("carry", "-o", "out", "old", "new", cwd=tmp_path)
    assert (report["functions_carried"], report["functions"]) == (3, 4)
    assert [row["reason"] for row in report["retrain"]] == ["changed"]
    assert report["counts"] - report["counts_carried"] == report["retrain"][0]["count"] > 0

    out = gcda.read(program.gcda(tmp_path / "out"))
    real = gcda.read(program.gcda(train(program, tmp_path / "real", "1000")))
    assert (out.placeholders, out.stamp, out.runs, out.sum_max) == (1, real.stamp, 1, real.sum_max)
    for ident, function in out.functions.items():
        assert function.line_checksum == real.functions[ident].line_checksum
        assert function.counters == {gcda.ARCS: real.functions[ident].counters[gcda.ARCS]}
    assert profile_use(program, tmp_path / "out", *report["flags"]) == ""
    assert re.search(r"\.text(\.hot)?\s.* edited", run("objdump", "-t", program.directory / "work.o").stdout)
    warnings = [line for line in profile_use(program, tmp_path / "out").splitlines()
                if re.search("warning|error", line)]
    assert warnings and all("edited" in line for line in warnings)


def test_value_counters_carry_only_when_asked(tmp_path):
    trained(tmp_path, "old", SOURCE, "1000")
    moved = SOURCE.replace("n / d; else sink += n + d", "n + d; else sink += n / d")
    program = trained(tmp_path, "new", moved, "1")
    assert "Carried 4 of 4" in gcdafs("carry", "-o", "out", "old", "new", cwd=tmp_path).stdout
    assert profile_use(program, tmp_path / "out") == ""
    gcdafs("carry", "--same-source", "-o", "out", "old", "new", cwd=tmp_path)
    assert "corrupted value profile" in profile_use(program, tmp_path / "out")


def test_a_moved_tree_carries_by_name_with_its_call_targets(tmp_path):
    def trained_at(name, rounds):
        (tmp_path / name).mkdir()
        (tmp_path / name / "work.c").write_text(SOURCE)
        run(GCC.cc, *NOTED_PGO, "-c", tmp_path / name / "work.c", cwd=tmp_path / name)
        run(GCC.cc, *NOTED_PGO, "work.o", cwd=tmp_path / name)
        run(tmp_path / name / "a.out", rounds)

    trained_at("old", 1000)
    trained_at("new", 1)
    assert (gcda.read(tmp_path / "old/work.gcda").functions.keys()
            != gcda.read(tmp_path / "new/work.gcda").functions.keys())
    gcdafs("carry", "--same-source", "-o", "out", "old", "new", cwd=tmp_path)
    (tmp_path / "new/work.gcda").unlink()
    run(tmp_path / "new/a.out", 1000)
    assert profiles(tmp_path / "out") == profiles(tmp_path / "new")
    assert profiles(tmp_path / "out", ".gcno") == profiles(tmp_path / "new", ".gcno")


def test_nothing_carries_from_gcc_7_whose_counters_are_on_other_arcs(tmp_path, compilers):
    trained(tmp_path, "old", SOURCE, "1000", compilers["gcc-7"], NOTED_PGO, "one")
    trained(tmp_path, "new", SOURCE, "1", GCC, NOTED_PGO, "two")
    result = gcdafs("carry", "--same-source", "-o", "out", "old", "new", cwd=tmp_path, status=1)
    assert result.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize("old, new", list(zip(GCCS[1:], GCCS[2:])), ids=str)
def test_a_compiler_upgrade(tmp_path, compilers, old, new):
    trained(tmp_path, "old", SOURCE, "1000", old, NOTED_PGO, "one")
    program = trained(tmp_path, "new", SOURCE, "1", new, NOTED_PGO, "two")
    report = gcdafs_json("carry", "--same-source", "-o", "out", "old", "new", cwd=tmp_path)
    out = gcda.read(program.gcda(tmp_path / "out"))
    real = gcda.read(program.gcda(train(program, tmp_path / "real", "1000")))
    assert out.major == new.major and len(out.functions) == report["functions_carried"] >= 2
    for ident, function in out.functions.items():
        assert function.counters[gcda.ARCS] == real.functions[ident].counters[gcda.ARCS]
    assert profile_use(program, tmp_path / "out", *report["flags"]) == ""


def test_hot_functions_are_named_and_failures_write_nothing(tmp_path):
    program = trained(tmp_path, "old", SOURCE, "1000", flags=NOTED_PGO, directory="one")
    trained(tmp_path, "new", EDITED, "1", flags=NOTED_PGO, directory="two")
    assert names(gcdafs_json("carry", "-o", "out", "old", "new", cwd=tmp_path)["retrain"]) == [
        "edited"]
    assert "-Wno-missing-profile" in gcdafs("carry", "-o", "out", "old", "new", cwd=tmp_path).stdout
    train(GCC.build(tmp_path / "other", "branches.c"), tmp_path / "unrelated", "1")
    assert "no function" in gcdafs("carry", "-o", "none", "old", "unrelated", cwd=tmp_path,
                                   status=1).stderr
    damaged = program.gcda(tmp_path / "old")
    damaged.write_bytes(damaged.read_bytes()[:50])
    assert "work.gcda: cut short" in gcdafs("carry", "-o", "none", "old", "new", cwd=tmp_path,
                                            status=1).stderr
    assert not (tmp_path / "none").exists()


def test_fill_scales_a_short_run_to_the_old_training(tmp_path):
    trained(tmp_path, "old", SOURCE, "8000")
    program = trained(tmp_path, "new", EDITED, "800")
    report = gcdafs_json("carry", "--fill", "-o", "out", "old", "new", cwd=tmp_path)
    assert (report["functions_filled"], report["fill_factor"], report["flags"]) == (1, 10, [])
    assert [row["reason"] for row in report["retrain"]] == ["changed, and filled"]
    out = gcda.read(program.gcda(tmp_path / "out"))
    real = gcda.read(program.gcda(train(program, tmp_path / "real", "8000")))
    assert ({ident: function.counters[gcda.ARCS] for ident, function in out.functions.items()}
            == {ident: function.counters[gcda.ARCS] for ident, function in real.functions.items()})
    assert profile_use(program, tmp_path / "out") == ""


@pytest.mark.parametrize("old_rounds, filled", [("1000", 0), ("0", 1)])
def test_fill_marks_a_function_cold_only_if_it_was_before(tmp_path, old_rounds, filled):
    trained(tmp_path, "old", SOURCE, old_rounds)
    program = trained(tmp_path, "new", EDITED + "void added(void) { sink++; }\n", "0")
    report = gcdafs_json("carry", "--fill", "-o", "out", "old", "new", cwd=tmp_path)
    assert report["functions_filled"] == filled and report["flags"]
    assert gcda.read(program.gcda(tmp_path / "out")).placeholders == 2 - filled


def test_a_changed_function_of_plain_files_gets_its_name_from_the_new_program(tmp_path):
    trained(tmp_path, "old", SOURCE, "1000")
    program = trained(tmp_path, "new", EDITED, "1")
    report = gcdafs_json("carry", "--binary", program.path, "-o", "out", "old", "new", cwd=tmp_path)
    assert names(report["retrain"]) == ["edited"]


def test_a_gate_that_fails_leaves_the_old_profile(tmp_path):
    trained(tmp_path, "old", SOURCE, "1000")
    trained(tmp_path, "new", EDITED, "10")
    before = profiles(tmp_path / "old")
    in_place = ("carry", "--fill", "-o", "old", "old", "new", "--fail-under")
    gcdafs(*in_place, "most", cwd=tmp_path, status=2)
    share = gcdafs_json(*in_place, "100", cwd=tmp_path, status=4)["counts_share"]
    assert "nothing was written" in gcdafs(*in_place, 100 * share + 0.01, cwd=tmp_path, status=4).stderr
    assert profiles(tmp_path / "old") == before
    gcdafs(*in_place, 100 * share, cwd=tmp_path)
    assert profiles(tmp_path / "old") != before


def test_llvm_profiles_carry_and_fill_across_programs(tmp_path):
    def trained_as(name, source, rounds):
        (tmp_path / "work.c").write_text(source)
        for program, extra in (("one", []), ("two", ["-Dtarget=other_target"])):
            LLVM_19.build(tmp_path / program, *IR, *extra, source=tmp_path / "work.c")
            run(tmp_path / program, rounds, env={"LLVM_PROFILE_FILE": tmp_path / name / "%m.profraw"})
        return LLVM_19.merge(tmp_path / f"{name}.profdata", *(tmp_path / name).iterdir())

    trained_as("old", SOURCE, 8000)
    trained_as("new", EDITED, 800)
    real = LLVM_19.text(trained_as("real", EDITED, 8000))
    for old in ("old", "old.profdata"):
        report = gcdafs_json("carry", "--fill", "-o", "out.profdata", old, "new", cwd=tmp_path)
        assert set(names(report["retrain"])) == {"edited"} and report["flags"] == []
        assert LLVM_19.text(tmp_path / "out.profdata") == real
    gcdafs("carry", "-o", "unfilled", "old", "new", cwd=tmp_path)
    unfilled = LLVM_19.text(tmp_path / "unfilled/default.profdata")
    assert "divide" in unfilled and "edited" not in unfilled
