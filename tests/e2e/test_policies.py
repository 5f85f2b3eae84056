"""Weights, balance, peaks and reproducible output, judged by gcov and the compiler."""

import json
import random
import re

import pytest

import gcda
from support import GCC, PGO, profiles, run, run_all

PGO_WITH_NOTES = (*PGO, "-ftest-coverage")


@pytest.fixture
def workloads(tmp_path):
    return GCC.build(tmp_path / "build", "workloads.c", flags=PGO_WITH_NOTES)


def sections(program, view):
    """Compiles with a view's profile. Returns the temperature that each function was given."""
    assembly = run(program.compiler.cc, "-O2", *program.use_flags(view), "-ffunction-sections", "-S",
                   "workloads.c", "-o", "workloads.s", cwd=program.directory)
    assert assembly.stderr == ""
    found, section = {}, None
    for line in (program.directory / "workloads.s").read_text().splitlines():
        if match := re.match(r"\s*\.section\s+\.text\.(?:(hot|unlikely|startup)\.)?", line):
            section = match[1] or "normal"
        elif match := re.fullmatch(r"([a-z]+):", line):
            found[match[1]] = section
    return found


def gcov_files(program, view):
    report = run(*program.compiler.gcov, "-b", "-j", "-t", program.gcda(view), cwd=program.directory)
    assert report.stderr == ""
    return json.loads(report.stdout)["files"]


def test_weights_apply_after_the_runs(mount, program):
    program.run(10, into=mount, label="small")
    program.run(200, into=mount, label="large")
    before = mount.snapshot("before")
    for setting, count, runs in [("weight.small=7", 135, 2), ("weight.large=0", 35, 1),
                                 ("weight.small=1", 5, 1), ("weight.large=1", 105, 2)]:
        mount.command("set", setting)
        assert program.lines(mount)["on_odd();"] == count
        assert gcda.read(program.gcda(mount)).runs == runs
        assert program.lines(before)["on_odd();"] == 105


def test_peak_takes_each_function_from_its_busiest_label(mount, workloads):
    workloads.run("a", 900, "b", 10, into=mount, label="one")
    workloads.run("a", 10, "b", 500, into=mount, label="two")
    labels = [gcda.read(workloads.gcda(mount / ".labels" / name)) for name in ("one", "two")]
    mount.command("set", "policy=peak")
    peak = gcda.read(workloads.gcda(mount))
    assert peak.runs == 1
    for ident, function in peak.functions.items():
        assert function == max((label.functions[ident] for label in labels),
                               key=lambda candidate: sum(candidate.counters[gcda.ARCS]))


def test_balanced_makes_the_short_workload_hot(mount, workloads):
    workloads.run("a", 5_000_000, into=mount, label="long")
    workloads.run("b", 200, into=mount, label="short")
    assert sections(workloads, mount)["beta"] != "hot"
    mount.command("set", "policy=balanced")
    assert sections(workloads, mount).items() >= {"alpha": "hot", "beta": "hot"}.items()


def test_balanced_goes_on_where_sum_max_is_full(mount, each_gcc, tmp_path):
    program = each_gcc.build(tmp_path / "build", "workloads.c", flags=PGO_WITH_NOTES)
    program.run("a", 1_000_000, into=mount, label="long")
    program.run("b", 100, into=mount, label="short")
    mount.command("set", "weight.long=5000", "weight.short=5000", "policy=balanced")
    assert max(gcda.read(program.gcda(mount)).arcs) > 2**32
    assert sections(program, mount).items() >= {"alpha": "hot", "beta": "hot", "unused": "unlikely"}.items()


@pytest.mark.parametrize("seed", range(2))
def test_every_policy_gives_a_consistent_profile(mount, each_gcc, tmp_path, seed):
    program = each_gcc.build(tmp_path / "build", "workloads.c", flags=PGO_WITH_NOTES)
    chance = random.Random(f"{each_gcc} {seed}")
    labels = [f"label{number}" for number in range(5)]
    run_all([(f"GCDAFS_LABEL={chance.choice(labels)}", program.path,
              *(f"{name} {int(10 ** chance.uniform(0, 5))}" for name in chance.sample("abd", 2)))
             for _ in range(30)], 4, env={"GCOV_PREFIX": mount})
    cold = {name for name, section in sections(program, mount).items() if section == "unlikely"}
    assert "unused" in cold

    weights = [f"weight.{label}={chance.randint(1, 1000)}" for label in labels]
    for settings in (["policy=balanced"], ["policy=peak"], ["policy=sum", *weights],
                     ["policy=balanced", "reproducible=yes"]):
        mount.command("set", *settings)
        placed = sections(program, mount)
        assert {name for name in placed if placed[name] == "unlikely"} <= cold, settings
        if each_gcc.major >= 11:  # older gcov has no -j for JSON
            [file] = gcov_files(program, mount)
            counts = [each["count"] for line in file["lines"] for each in (line, *line["branches"])]
            assert 0 <= min(counts) and 0 < max(counts) < 2**62, settings


def test_ten_trainings_give_one_binary(mounts, tmp_path):
    program = GCC.build(tmp_path / "build", "addresses.c", flags=PGO)
    # Few runs, or the OR of their addresses would have every random bit set.
    commands = [(program.path, number) for number in range(5)]
    optimised = tmp_path / "optimised"
    raw, files, contents, binaries = set(), set(), set(), set()
    for training in range(10):
        with mounts(f"training-{training}").start() as mount:
            random.Random(training).shuffle(commands)
            run_all(commands, 1 + training, env={"GCOV_PREFIX": mount})
            raw.add(program.gcda(mount).read_bytes())
            mount.command("set", "reproducible=yes")
            snapshot = mount.snapshot("trained")
            contents.add(mount.content_id("trained"))
            files.add(tuple(profiles(snapshot).items()))
            GCC.build(program.directory, "addresses.c", name=optimised,
                      flags=("-O2", f"-fprofile-use={snapshot}", "-Werror=missing-profile"))
            binaries.add(optimised.read_bytes())
    assert len(raw) > 1, "ASLR is off, so this shows nothing"
    assert len(files) == len(contents) == len(binaries) == 1
