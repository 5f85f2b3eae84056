"""What `check` says when PGO goes wrong, and whether its commands put that right."""

import shutil

import pytest

from llvm import IR, LLVM_19
from offline import build, commands_of_check, follow_check
from running import shell_under_run
from support import COVERAGE, GCC, PGO, PROGRAMS, gcdafs, gcdafs_json, run

LIBRARY = {"main.c": "int work(int); int main(void) { return work(3) < 0; }",
           "work.c": "static __attribute__((noinline)) int twice(int x) { return 2 * x; }\n"
                     "int work(int x) { return twice(x) + 1; }"}


def kinds(profile, **options):
    """{(kind, subject): whether it is a fault}"""
    report = gcdafs_json("check", profile, status=None, **options)
    return {(row["kind"], row["object"].replace("#", "/").split("/")[-1]): row["fault"]
            for row in report["findings"] if row["kind"] != "all-zero"}


def shares(profile):
    return {row["label"]: (round(row["share_before"], 1), row["multiplier"], round(row["share_after"], 1))
            for row in gcdafs_json("show", profile)["labels"]}


def trained(tmp_path, program, short="short", stray="stray"):
    shell_under_run(tmp_path / "prof", 'GCDAFS_LABEL=long "$1" a 9000000; GCDAFS_LABEL="$2" "$1" b 200000;'
                    'GCDAFS_LABEL="$3" "$1" d 3', program, short, stray, cwd=tmp_path)
    return tmp_path / "prof"


@pytest.fixture
def workloads(tmp_path):
    return GCC.build(tmp_path / "build", "workloads.c", flags=PGO).path


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_advice_balances_the_workloads_and_drops_the_stray(tmp_path, workloads, compiler):
    if compiler == "clang":
        workloads = LLVM_19.build(tmp_path / "clang", *IR, source=PROGRAMS / "workloads.c")
    profile = trained(tmp_path, workloads)
    assert kinds(profile) == {("drowning-label", "long"): False}
    assert shares(profile) == {"long": (1, 1, 1), "short": (0, 1, 0), "stray": (0, 1, 0)}
    assert "TIMES" not in gcdafs("show", profile).stdout
    assert follow_check("prof", cwd=tmp_path) == ["gcdafs set prof policy=balanced", "gcdafs set prof weight.stray=0"]
    counts = {row["label"]: row["count"] for row in gcdafs_json("show", profile)["labels"]}
    assert shares(profile) == {"long": (1, 1, 0.5), "stray": (0, 0, 0),
                               "short": (0, round(counts["long"] / counts["short"]), 0.5)}
    assert "TIMES" in gcdafs("show", profile).stdout and kinds(profile) == {}


def test_the_long_workload_keeps_half_against_several_short_ones(tmp_path, workloads):
    profile = trained(tmp_path, workloads)
    gcdafs("run", profile, "--label", "third", "--", workloads, "b", 300000)
    assert follow_check("prof", cwd=tmp_path)[0] == "gcdafs set prof policy=balanced weight.long=2"
    assert shares(profile)["long"] == (1, 2, 0.5)


@pytest.mark.parametrize("label", ["it's a=b $(touch hit) *", "two\nlines\x1b[31m'\\é"])
def test_a_label_stays_one_word_of_a_command(tmp_path, workloads, label):
    directory = trained(tmp_path, workloads, stray=label).rename(tmp_path / "-my prof")
    gcdafs("set", directory, "policy=balanced")
    [command] = follow_check(directory, cwd=tmp_path)
    assert command.isprintable() and not (tmp_path / "hit").exists()
    assert shares(directory)[label][1] == 0


def test_shares_under_peak_and_with_a_weight_for_some_objects(tmp_path):
    source = "volatile int s; void one(int n) { while (n--) s++; }"
    program = build(tmp_path, {"one.c": source, "two.c": source.replace("one", "two").replace("vol", "extern vol"),
                               "main.c": "void one(int), two(int); int main(int c, char **v)"
                                         "{ one(c > 1 ? 3000 : 500); two(c > 1 ? 500 : 1000); }"}, flags=PGO)
    shell_under_run(tmp_path, 'GCDAFS_LABEL=a "$1" 1; GCDAFS_LABEL=b "$1"', program.path)
    gcdafs("set", tmp_path, "policy=peak")
    after = {row["label"]: row["share_after"] for row in gcdafs_json("show", tmp_path)["labels"]}
    assert after == pytest.approx({"a": 0.75, "b": 0.25}, abs=0.01)
    gcdafs("set", tmp_path, "policy=sum")
    gcdafs("set", tmp_path, "--match", "two.gcda", "weight.b=3")
    assert shares(tmp_path) == {"a": (0.7, 1, 0.5), "b": (0.3, None, 0.5)}


def test_coverage_and_separate_programs_do_not_compete(tmp_path, workloads):
    profile = trained(tmp_path, GCC.build(tmp_path / "coverage", "workloads.c", flags=COVERAGE).path)
    assert kinds(profile) == {}
    gcdafs("set", profile, "policy=balanced")
    assert kinds(profile) == {}
    other = GCC.build(tmp_path / "other", "workloads.c", flags=PGO).path
    shell_under_run(tmp_path / "two", 'GCDAFS_LABEL=long "$1" a 9000000; GCDAFS_LABEL=short "$2" b 200000', workloads, other)
    assert kinds(tmp_path / "two") == {}


def test_a_weight_for_a_label_that_does_not_exist(tmp_path, workloads):
    profile = trained(tmp_path, workloads)
    gcdafs("set", profile, "weight.Shrot=150", "weight.nightly=2")
    gcdafs("set", profile, "--match", "*.gcda", "weight.Long=1")
    assert {label for kind, label in kinds(profile) if kind == "unknown-label"} == {"Shrot", "nightly", "Long"}
    assert commands_of_check("prof", cwd=tmp_path)[-3:] == [
        "gcdafs set prof '--match=*.gcda' weight.Long= weight.long=1",
        "gcdafs set prof weight.Shrot= weight.short=150", "gcdafs set prof weight.nightly="]
    assert kinds(profile / ".labels/long") == {}


def compile_with(profile, source, output, cwd, under=None):
    command = (GCC.cc, "-O2", f"-fprofile-use={profile}" if profile else "-fprofile-use", "-c", source, "-o", output)
    return (gcdafs("run", under, "--", *command, cwd=cwd) if under else run(*command, cwd=cwd)).stderr


@pytest.mark.parametrize("output", ["use/work.o", "app-work.o", "work.pic.o", "other.o"])
def test_another_output_name_in_a_snapshot(mount, tmp_path, output):
    top = tmp_path / "build"
    build(top, LIBRARY, flags=PGO).run(into=mount)
    (top / "use").mkdir()
    snapshot = mount.snapshot("trained")
    assert "not found" in compile_with(snapshot, "work.c", output, top)
    missed = ("wrong-name", output.split("/")[-1].replace(".o", ".gcda"))
    assert kinds(mount) == kinds(snapshot) == {missed: True}
    assert ("as from -c -o work.o" in mount.command("check", status=1).stdout) == ("work" in output)
    assert commands_of_check(mount) == [], "a renamed profile would not fit the static function"
    mount.unmount()
    assert kinds(mount) == {missed: True}
    mount.start()
    assert compile_with(snapshot, "work.c", "work.o", top) == ""
    assert kinds(mount) == {("not-found", missed[1]): False}
    mount.command("reset")
    build(top, LIBRARY, flags=PGO).run(into=mount)
    assert kinds(mount) == {}


def test_a_build_that_has_moved_gets_a_renamed_profile(mount, tmp_path):
    build(tmp_path / "trained", LIBRARY, flags=PGO).run(into=mount)
    moved = shutil.copytree(tmp_path / "trained", tmp_path / "moved here")
    assert "not found" in compile_with(mount.snapshot("trained"), "work.c", "work.o", moved)
    assert len(follow_check(mount, cwd=tmp_path, rounds=1)) == 1
    assert compile_with(tmp_path / "renamed", "work.c", "work.o", moved) == ""


def test_a_snapshot_that_does_not_exist_or_came_too_early(mount, tmp_path):
    top = tmp_path / "build"
    GCC.build(top, "workloads.c", flags=PGO).run(into=mount)
    early = mount.snapshot("early")
    build(top, LIBRARY, flags=PGO).run(into=mount)
    compile_with(mount / ".snapshots/typo", "work.c", "work.o", top)
    compile_with(early, "work.c", "work.o", top)
    assert kinds(mount)["wrong-name", "typo"] and len(kinds(mount)) == 2
    compile_with(mount.snapshot("late"), "work.c", "work.o", top)
    assert kinds(mount) == {}


@pytest.mark.parametrize("in_tree", [True, False])
def test_a_miss_under_run(tmp_path, in_tree):
    top = tmp_path / "build"
    directory = top if in_tree else tmp_path / "prof"
    shell_under_run(directory, '"$1"', build(top, LIBRARY, flags=PGO).path)
    (top / "unlinked.c").write_text(LIBRARY["work.c"])
    compile_with(None, "unlinked.c", "conftest.o", top, under=directory)
    assert kinds(directory) == {}
    assert compile_with(None, "main.c", "main.o", top, under=directory) == (
        "gcdafs: the compiler found every profile that it looked for\n")
    assert "found 0 of 1 profile;" in compile_with(None, "unlinked.c", "unlinked.o", top, under=directory)
    assert kinds(directory) == {("not-found", "unlinked.gcda"): False}
    compile_with(None, "work.c", "app-work.o", top, under=directory)
    assert kinds(directory)["wrong-name", "app-work.gcda"]
    compile_with(directory / ".snapshots/unmounted", "work.c", "work.o", top, under=directory)
    assert sum(kinds(directory).values()) == 2


def test_a_file_of_another_run_that_the_compiler_reads_instead(tmp_path):
    top, profile = tmp_path / "build", tmp_path / "prof"
    program = build(top, LIBRARY, flags=PGO)
    shell_under_run(profile, '"$1"; "$2" -O2 -fprofile-use -c work.c', program.path, GCC.cc, cwd=top)
    assert kinds(profile) == {}
    program.run()
    assert "found 0 of 1" in compile_with(None, "work.c", "work.o", top, under=profile)
    assert kinds(profile) == {("shadowed", "work.gcda"): True}
    assert follow_check(profile, rounds=1) == [f"rm {top}/work.gcda"]
    compile_with(None, "work.c", "work.o", top, under=profile)
    compile_with(profile, "main.c", "main.o", top, under=profile)
    assert kinds(profile) == {}


def test_the_command_for_a_hidden_build_matches_just_that_object(mount, tmp_path):
    top = tmp_path / "odd [name]*"
    build(top, LIBRARY, flags=PGO).run(into=mount)
    build(top, {"tool.c": "int main(void) {}", "work.c": "\n" + LIBRARY["work.c"]}, flags=PGO).run(into=mount)
    assert kinds(mount) == {("hidden-counts", "work.gcda"): True}
    assert len(follow_check(mount)) == 1 and not any(kinds(mount).values())
