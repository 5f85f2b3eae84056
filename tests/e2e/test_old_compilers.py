"""What is special about GCC 8 and older and about clang's 402*, with their runtimes as the oracle."""

import random
import re
import shutil

import pytest

import gcda
from offline import build, gcov_lines, train, which
from running import runs_by_label, shell_under_run, summary, under_run
from skipping import require
from support import (CLANG, COVERAGE, GCC, GCCS, PGO, PROGRAMS, SAMPLES, dump, gcdafs, gcdafs_json,
                     profiles, run, run_all, sample)

STEPS = 24

# Each step is called about half as often as the one before, so some always lie near the threshold.
LADDER = "volatile long sink;\n" + "".join(
    f"__attribute__((noinline)) void step{n}(long i) {{ if (i % {n + 2}) sink += i; }}\n"
    for n in range(STEPS)) + "void climb(long rounds, int from) {\n" + "".join(
    f"    if (from <= {n}) for (long i = 0; i < rounds >> ({n} - from); i++) step{n}(i);\n"
    for n in range(STEPS)) + "}\n"
MAIN = """#include <stdlib.h>
void climb(long, int);
int main(int argc, char **argv) { climb(atol(argv[1]), %s); return 0; }
"""


@pytest.fixture(params=[gcc for gcc in GCCS if gcc.has_histogram], ids=str)
def old_gcc(request):
    require(shutil.which(request.param.cc), f"{request.param}, which `tools/dev test` installs")
    return request.param


def two_programs(compiler, directory, flags=PGO):
    """They share ladder.o."""
    first = build(directory, {"ladder.c": LADDER, "one.c": MAIN % "atoi(argv[2])"}, compiler, flags)
    (directory / "two.c").write_text(MAIN % "argc > 9 ? 0 : atoi(argv[2]) + 2")
    run(compiler.cc, *flags, "-c", "two.c", cwd=directory)
    run(compiler.cc, *flags, "ladder.o", "two.o", "-o", "two", cwd=directory)
    return first, directory / "two"


def training(first, second, runs, seed=0):
    chance = random.Random(seed)
    return [(chance.choice([first.path, second]), int(10 ** chance.uniform(2, 5)),
             chance.randrange(3)) for _ in range(runs)]


def temperatures(program, view, needed=("hot", "unlikely")):
    """The section that the compiler gives each step."""
    assembly = run(program.compiler.cc, "-O2", *program.use_flags(view), "-ffunction-sections", "-S",
                   "ladder.c", cwd=program.directory)
    assert assembly.stderr == ""
    found = {step: section or "normal" for section, step in
             re.findall(r"\.section\s+\.text\.(?:(\w+)\.)?(step\d+),",
                        (program.directory / "ladder.s").read_text())}
    assert len(found) == STEPS and set(needed) <= set(found.values())
    return found


def test_programs_that_share_an_object_get_the_runtimes_bytes(mount, old_gcc, tmp_path):
    first, second = two_programs(old_gcc, tmp_path / "build", COVERAGE)
    commands = training(first, second, 40)
    run_all(commands, 1, env={"GCOV_PREFIX": tmp_path / "plain"})
    native = gcda.trimmed(profiles(tmp_path / "plain"))
    assert len(gcda.read(first.gcda(tmp_path / "plain")).programs) == 2

    run_all(commands[:20], 1, env={"GCOV_PREFIX": mount})
    mount.kill()
    run_all(commands[20:], 1, env={"GCOV_PREFIX": mount.start()})
    assert profiles(mount) == profiles(mount.snapshot("kept")) == native
    shell_under_run(tmp_path / "run", "\n".join(" ".join(map(str, words)) for words in commands))
    assert profiles(tmp_path / "run") == native

    gcdafs("merge", "-o", tmp_path / "merged", mount)
    assert profiles(tmp_path / "merged") == native
    gcdafs("diff", mount, tmp_path / "plain")
    gcdafs("check", tmp_path / "plain")
    shown = gcdafs_json("show", first.gcda(mount))["file"]["records"]["summary"]
    assert {row["checksum"]: row["sum_all"] for row in shown} == {
        checksum: program.sum_all
        for checksum, program in gcda.read(first.gcda(mount)).programs.items()}
    assert "sum_all" in gcdafs("show", first.gcda(mount)).stdout


def test_hot_and_cold_are_the_runtimes_under_labels_weights_and_shards(mounts, old_gcc, tmp_path):
    first, second = two_programs(old_gcc, tmp_path / "build")
    long = training(first, second, 12)
    short = [(path, rounds // 50, start + 9) for path, rounds, start in long[:4]]
    mount = mounts().start()
    run_all(long, 1, env={"GCOV_PREFIX": mount, "GCDAFS_LABEL": "long"})
    run_all(short, 1, env={"GCOV_PREFIX": mount, "GCDAFS_LABEL": "short"})
    run_all(long + short, 1, env={"GCOV_PREFIX": tmp_path / "plain"})
    unweighted = temperatures(first, tmp_path / "plain")
    assert temperatures(first, mount) == unweighted

    other = mounts("other").start()
    mount.command("export", "-o", tmp_path / "shard")
    other.command("import", tmp_path / "shard")
    assert temperatures(first, other) == unweighted

    mount.command("set", "weight.short=20")
    run_all(short * 19, 1, env={"GCOV_PREFIX": tmp_path / "plain"})
    hot = [{step for step, section in found.items() if section == "hot"} for found in
           (unweighted, temperatures(first, mount), temperatures(first, tmp_path / "plain"))]
    assert hot[0] != hot[1] == hot[2]


def test_reproducible_hides_the_order_of_runs_and_programs(mounts, old_gcc, tmp_path):
    first, second = two_programs(old_gcc, tmp_path / "build")
    commands = training(first, second, 20)
    raw, stable = set(), set()
    for order in range(3):
        with mounts(f"order-{order}").start() as mount:
            random.Random(order).shuffle(commands)
            for label, part in enumerate((commands[:7], commands[7:])):
                run_all(part, 1, env={"GCOV_PREFIX": mount, "GCDAFS_LABEL": label})
            raw.add(repr(gcda.read(first.gcda(mount)).programs))
            mount.command("set", "reproducible=yes")
            stable.add(first.gcda(mount).read_bytes())
            assert temperatures(first, mount)["step0"] == "hot"
    assert len(raw) > 1 and len(stable) == 1


def test_what_the_runtime_adds_between_two_commands_counts_once(old_gcc, tmp_path):
    first, second = two_programs(old_gcc, tmp_path / "build")
    commands = [(first.path, 9000, 0), (first.path, 5000, 1), (second, 700, 0), (second, 800, 2)]
    under_run(tmp_path / "prof", *commands[0])
    run_all(commands[1:3], 1, env={"GCOV_PREFIX": tmp_path / "prof"})
    under_run(tmp_path / "prof", *commands[3])
    run_all(commands, 1, env={"GCOV_PREFIX": tmp_path / "plain"})
    ours, native = (gcda.without_histograms(profiles(tmp_path / name)) for name in ("prof", "plain"))
    assert ({name: profile.programs for name, profile in ours.items()}
            == {name: profile.programs for name, profile in native.items()})
    assert temperatures(first, tmp_path / "prof") == temperatures(first, tmp_path / "plain")


def test_forks_execs_and_resets_get_the_runtimes_bytes(mount, old_gcc, tmp_path):
    program = old_gcc.build(tmp_path / "build", "lifecycle.c", "multiples.c")
    commands = [(program.path, mode, 10 + len(mode)) for mode in ("exit", "fork", "exec", "reset")]
    run_all(commands, 1, env={"GCOV_PREFIX": mount})
    run_all(commands, 1, env={"GCOV_PREFIX": tmp_path / "plain"})
    shell_under_run(tmp_path / "run", "\n".join(" ".join(map(str, words)) for words in commands))
    native = gcda.trimmed(profiles(tmp_path / "plain"))
    assert profiles(mount) == profiles(tmp_path / "run") == native


def test_counts_without_a_summary_get_one_that_the_compiler_takes(old_gcc, tmp_path):
    first, _ = two_programs(old_gcc, tmp_path / "build")
    path = first.gcda(train(first, tmp_path / "bare", "50000 0"))
    expected, image = temperatures(first, tmp_path / "bare"), path.read_bytes()
    path.write_bytes(image[:12] + image[20 + 4 * int.from_bytes(image[16:20], "little"):])
    gcdafs("merge", "-o", "out", "bare", cwd=tmp_path)
    [program] = gcda.read(first.gcda(tmp_path / "out")).programs.values()
    assert program.sum_all == sum(bucket[2] for bucket in program.histogram) > 0
    assert temperatures(first, tmp_path / "out", ["hot"])["step0"] == expected["step0"] == "hot"


@pytest.mark.parametrize("case", ["gcc7/coverage", "clang9/coverage"])
def test_a_mount_takes_no_cut_dump(mount, case):
    image = sample("run-a", case)
    cuts = range(12, len(image) - 8, 4)
    for size in cuts:
        dump(mount / "x.gcda", image[:size])
    dump(mount / "x.gcda", image)
    assert profiles(mount) == {"x.gcda": image}
    assert mount.status()["rejected"] == len(cuts)


def test_run_takes_the_dumps_of_a_runtime_without_a_destructor(tmp_path):
    directory = tmp_path / "prof"
    directory.mkdir()
    shutil.copy(SAMPLES / "gcc7/coverage/sample.gcno", directory)
    run(GCC.cc, f'-DPROFILE="{directory}/sample.gcda"', PROGRAMS / "old_runtime.c", "-o", "old",
        cwd=tmp_path)
    result = shell_under_run(directory, 'for r in a b c; do GCDAFS_LABEL=x ./old "$1/run-$r.gcda"; done',
                             SAMPLES / "gcc7/coverage", cwd=tmp_path)
    assert summary(result) == (3, 1, 0, 0)
    assert profiles(directory) == {"sample.gcda": sample("native-abc", "gcc7/coverage")}
    assert runs_by_label(directory) == {"x": 3}


@pytest.mark.parametrize("version", ["402*", "407*", "A75*", "A85*"])
def test_clang_with_an_old_version_word(mount, tmp_path, version):
    flags = (*COVERAGE, "-Xclang", f"-coverage-version={version}")
    program = CLANG.build(tmp_path / "build", "branches.c", flags=flags)
    for directory in (mount, tmp_path / "plain"):
        train(program, directory, "7", "12 word")
    assert profiles(mount) == profiles(tmp_path / "plain")
    assert gcdafs_json("show", mount)["compilers"] == ["clang"]
    lines = gcov_lines(CLANG, program.gcda(mount), "branches.c", program.directory)
    assert lines and lines == {line: which(mount, f"branches.c:{line}").get("default", 0)
                               for line in lines}
