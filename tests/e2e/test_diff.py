"""`diff`: what changed, and the overlap."""

import os
import re
import shutil

import pytest

import gcda
from offline import names, train
from support import GCC, PGO, SAMPLES, conda_gcc, gcdafs, gcdafs_json, run


def diff(a, b, *options):
    return gcdafs_json("diff", a, b, *options, status=1)


def kinds(report):
    return [row["kind"] for row in report["differences"]]


def two_trainings(directory, compiler=GCC):
    program = compiler.build(directory / "build", "workloads.c", "multiples.c")
    return (train(program, directory / "a", "a 900 b 100 d 7"),
            train(program, directory / "b", "a 200", "b 1500 u 40"))


def test_gained_lost_hotter_colder(tmp_path):
    a, b = two_trainings(tmp_path)
    report = diff(a, b)
    changes = {key: names(value["top"]) for key, value in report["functions"].items()}
    assert (changes["gained"], changes["lost"]) == (["unused"], ["delta"])
    assert (changes["hotter"][0], changes["colder"][0]) == ("beta", "alpha")
    assert kinds(report) == ["arcs", "runs", "sum_max"]
    assert "Functions gained" in gcdafs("diff", a, b, status=1).stdout

    next(b.rglob("multiples.gcda")).unlink()
    assert diff(a, b)["objects"]["lost"]["top"][0]["object"].endswith("multiples.gcda")
    assert diff(b, a)["objects"]["gained"]["total"] == 1


def test_overlap_by_its_definition(tmp_path):
    a, b = two_trainings(tmp_path)
    x, y = ([arc for path in sorted(side.rglob("*.gcda")) for arc in gcda.read(path).arcs]
            for side in (a, b))
    expected = sum(min(p / sum(x), q / sum(y)) for p, q in zip(x, y))
    assert 0.1 < expected < 0.9 and diff(a, b)["overlap"] == pytest.approx(expected, abs=1e-6)
    assert gcdafs_json("diff", a, a)["overlap"] == 1


# Since GCC 9, `gcov-tool overlap` divides by totals that it never computes.
if os.environ.get("GCDAFS_COMPILERS") == "all":
    def test_overlap_equals_gcov_tool(tmp_path):
        old = conda_gcc(8)
        text = run(old.gcov[0] + "-tool", "overlap", *two_trainings(tmp_path / "8", old)).stdout
        expected = float(re.search(r"overlap result is ([\d.]+)%", text)[1])
        assert 100 * diff(*two_trainings(tmp_path))["overlap"] == pytest.approx(expected, abs=0.006)


def test_only_the_first_run_times_differ(tmp_path):
    program = GCC.build(tmp_path / "build", "workloads.c", flags=PGO)
    report = diff(train(program, tmp_path / "a", "a 50 b 50"),
                  train(program, tmp_path / "b", "b 50 a 50"))
    assert kinds(report) == ["first-run-time"] and report["overlap"] == 1


def test_stamps_and_the_order_of_values_do_not_count(tmp_path):
    case = SAMPLES / "gcc12/profile-generate"
    gcdafs("merge", "-o", tmp_path / "x.gcda", *case.glob("run-?.gcda"))
    image = bytearray((tmp_path / "x.gcda").read_bytes())
    image[8] ^= 1
    (tmp_path / "x.gcda").write_bytes(image)
    assert "equal" in gcdafs("diff", tmp_path / "x.gcda", case / "native-abc.gcda").stdout


def test_two_builds_compare_by_name_and_calls(tmp_path):
    one = GCC.build(tmp_path / "one", "workloads.c", "multiples.c", flags=("-O1", "--coverage"))
    two = GCC.build(tmp_path / "two", "workloads.c", flags=("-O3", "--coverage", "-Dunused=spare"))
    a, b = train(one, tmp_path / "a", "a 10 u 1"), train(two, tmp_path / "b", "a 30 u 1")
    functions = diff(a, b)["functions"]
    assert [(row["function"], row["calls_a"], row["calls_b"])
            for row in functions["other_calls"]["top"]] == [("shared", 6, 16)]
    assert sorted(names(functions["same_calls"]["top"])) == ["alpha", "main"]
    assert sorted(names(functions["in_one_build"]["top"])) == ["spare", "unused"]


def test_says_what_cannot_be_compared_without_notes(tmp_path):
    for name, level in (("a", "-O0"), ("b", "-O3")):
        train(GCC.build(tmp_path / "build", "branches.c", flags=(level, "-fprofile-arcs")),
              tmp_path / name, "5")
    assert "without notes" in gcdafs("diff", tmp_path / "a", tmp_path / "b", status=1).stdout
    shutil.copy(SAMPLES / "gcc12/coverage/sample.gcno", tmp_path / "a/bad.gcda")
    assert "bad.gcda" in gcdafs("diff", tmp_path / "a", tmp_path / "b", status=1).stderr


def test_snapshots_tell_runs_content_and_overlap(mounts, program):
    mount, twin = mounts().start(), mounts("twin").start()
    for name, arguments in (("one", "100"), ("two", "7 word"), ("three", "100")):
        program.run(*arguments.split(), into=mount, label=name)
        mount.snapshot(name)
    train(program, twin, "7 word", "100")
    twin.snapshot("other-order")

    rows = mount.json("snapshots")
    assert [row["runs"] for row in rows] == [1, 2, 3]
    assert len({row["content_id"] for row in rows}) == 3
    assert rows[1]["content_id"] == twin.json("snapshots")[0]["content_id"]
    assert [row["overlap"] for row in rows] == [
        None, *(diff(f"{mount}@{a}", f"{mount}@{b}")["overlap"]
                for a, b in (("one", "two"), ("two", "three")))]
    assert mount.json("snapshots") == rows
    assert rows[2]["content_id"] in mount.command("snapshots").stdout
    (mount / ".snapshots/two").rmdir()
    assert mount.json("snapshots")[1]["overlap"] == diff(f"{mount}@one", mount)["overlap"]
